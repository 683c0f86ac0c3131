"""`explain` names the object behind a pod's wait, and does so first."""

import pytest

from stowage.model.holds import HOLD_KEY
from stowage.offline.selector_text import parse_selector, spell_selector
from testbed import node, pod, policy
from testbed.gangs import gang, gpu_pod
from tests.core.rig import Rig
from tests.gangs.gang_rig import GangRig, racks
from tests.offline.manifests import ZONE, claim, meta, mounting, served, storage_class, volume, workload

HOST = "kubernetes.io/hostname"
ZONES = [node(name, labels={ZONE: f"zone-{name}"}) for name in "ab"]


def causes(explain, objects, *args, key="default/web"):
    return [
        (each["kind"], each["message"])
        for each in explain.json(objects, *args)["pods"][key].get("causes", ())
    ]


def required(kind, key, app):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_a_pod_that_names_a_missing_policy_is_not_said_to_go_anywhere(explain):
    objects = [node("a"), policy("packed"), served(pod("web", scheduler="pakced"))]
    first, second = explain.run(objects).stdout.splitlines()[:2]
    assert first.strip() == "default/web has no scheduler serving it"
    assert "It names the scheduler pakced" in second
    ((kind, message),) = causes(explain, objects)
    assert kind == "NotServed"
    assert "one that exists: packed, stowage" in message


def refused(obj, message):
    said = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return served(obj) | {"status": {"conditions": [said]}}


def test_a_pod_that_another_scheduler_has_refused_is_not_said_to_be_unserved(explain):
    objects = [node("a"), refused(pod("web", scheduler="volcano"), "queue is full")]
    ((kind, message),) = causes(explain, objects)
    assert kind == "OtherScheduler"
    assert message.endswith("queue is full")


def test_many_pods_that_are_held_up_are_not_counted_as_fitting(explain):
    lost = [served(pod(f"web-{number}", scheduler="gone")) for number in range(40)]
    assert (
        "41 pods, each judged alone: 40 held up, 1 fit," in explain.run([node("a"), *lost, pod("x")]).stdout
    )
    assert "Total" not in explain.run([node("a"), *lost[:2]]).stdout


@pytest.mark.parametrize(
    "subject",
    [served(pod("web")), served(pod("web", scheduler="default-scheduler")), pod("web", scheduler="to-come")],
    ids=["ours", "the cluster's own scheduler's", "hand-written"],
)
def test_other_pods_have_no_cause(explain, subject):
    assert causes(explain, [node("a"), subject]) == []


def test_a_claim_that_waits_for_its_provisioner(explain):
    selected = {"volume.kubernetes.io/selected-node": "b"}
    waiting = meta(served(claim("data", storageClassName="disk")), annotations=selected, namespace="default")
    ((kind, message),) = causes(
        explain, [*ZONES, storage_class(), waiting, served(pod("web", volumes=mounting("data")))]
    )
    assert kind == "WaitingForClaim"
    assert (
        "claim default/data to get a volume on node b; the claim was created at 2025-01-01T00:00:00Z"
        in message
    )
    assert "provisioner disk.example.com" in message


def test_a_claim_that_waits_only_for_a_node_is_no_cause(explain):
    objects = [*ZONES, storage_class(), served(claim("data", storageClassName="disk"))]
    assert causes(explain, [*objects, served(pod("web", volumes=mounting("data")))]) == []


def test_a_volume_in_another_zone(explain):
    objects = [*ZONES, volume("disk-1", ZONE, "zone-c"), claim("data", volumeName="disk-1")]
    assert causes(explain, [*objects, pod("web", volumes=mounting("data"))]) == [
        (
            "VolumeTopology",
            "Claim default/data is bound to volume disk-1, which can be used only on nodes with"
            f" {ZONE}=zone-c. The cluster has no such node.",
        )
    ]


def test_anti_affinity_names_the_pods_in_the_way_and_the_key(explain):
    guard = pod("guard", nodeName="b", affinity=required("podAntiAffinity", ZONE, "web"))
    ours = pod("web", labels={"app": "web"}, affinity=required("podAntiAffinity", HOST, "db"))
    own, others = causes(explain, [*ZONES, pod("db-0", nodeName="a", labels={"app": "db"}), guard, ours])
    assert own[1].endswith(f"each {HOST} that has pods with app=db. In the way: default/db-0 (a).")
    assert others[1].endswith(f"pods with app=web out of their {ZONE}. In the way: default/guard (zone-b).")


def test_affinity_says_that_no_such_pod_runs(explain):
    ((kind, message),) = causes(explain, [*ZONES, pod("web", affinity=required("podAffinity", ZONE, "db"))])
    assert kind == "PodAffinity"
    assert "has pods with app=db. No such pod" in message


@pytest.mark.parametrize(
    ("stated", "full", "ending"),
    [
        ({}, [pod("filler", 4, nodeName="b")], "1 in zone-b, 2 in zone-a. So it may go only to zone-b."),
        ({"minDomains": 3}, [], "only 2 domains, so the emptiest counts as 0. So no domain may take it."),
    ],
)
def test_spreading_gives_the_count_in_each_domain(explain, stated, full, ending):
    web = {"app": "web"}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **stated}
    ours = pod(
        "web", 1, labels=web, topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": web}}]
    )
    running = [pod(f"web-{number}", nodeName=where, labels=web) for number, where in enumerate("aab")]
    ((kind, message),) = causes(explain, [*ZONES, *running, *full, ours])
    assert kind == "Spreading"
    assert f"over {ZONE} with maxSkew 1, counting pods with app=web" in message
    assert message.endswith(ending)


def test_a_deployment_over_its_quota(explain):
    failure = {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: compute"}
    objects = [node("a"), served(workload("Deployment", "web")) | {"status": {"conditions": [failure]}}]
    assert "A new pod of Deployment default/web cannot be created" in explain.run(objects).stdout
    assert causes(explain, objects) == [
        ("ControllerFailure", "Its controller cannot create the pod: exceeded quota: compute")
    ]


def test_room_that_is_kept_for_a_preemptor(explain):
    urgent = pod("urgent", 4, priority=9) | {"status": {"nominatedNodeName": "a"}}
    victim = meta(pod("victim", 1, nodeName="a"), deletionTimestamp="2025-01-01T00:00:00Z")
    ((kind, message),) = causes(explain, [node("a", 4), urgent, victim, pod("web", 1)])
    assert kind == "RoomKept"
    assert "on node a is kept for the nominated pod default/urgent (priority 9), until" in message
    assert "default/victim" in message
    assert "default/urgent waits for pods to leave a" in explain.run([node("a", 4), urgent, victim]).stdout


def test_room_that_the_leader_keeps_for_a_gang(explain):
    nodes, running = racks(a=2), gpu_pod("running", 8, nodeName="a0")
    rig = GangRig(policy(gangs={"reserveAfter": "0s"}), *nodes, running, *gang("job", 2))
    rig.settle(15)
    rig.put(gpu_pod("web", 4))
    rig.run()
    ((kind, message),) = causes(explain, [*nodes, running, refused(gpu_pod("web", 4), rig.message("web"))])
    assert kind == "RoomKept"
    assert "kept for gang default/job until it starts" in message


def test_a_gang_with_the_reservation_has_its_live_message_and_another_gang_is_told_of_it(explain):
    others = [*racks(a=2), gpu_pod("running", 8, nodeName="a0")]
    first, second = gang("job", 2), gang("later", 2, gpus=4)
    rig = GangRig(policy(gangs={"reserveAfter": "0s"}), *others, *first)
    rig.settle(15)
    rig.put(*second)
    rig.settle(15)
    objects = others + [refused(each, rig.message(each["metadata"]["name"])) for each in (*first, *second)]
    message = explain.json(objects)["pods"]["default/job-0"]["message"]
    assert message == rig.message("job-0")
    assert message.endswith("Room is reserved for it as other jobs end.")
    ((kind, message),) = causes(explain, objects, key="default/later-0")
    assert kind == "RoomKept"
    assert "kept for gang default/job until it starts" in message


def test_a_gang_that_waits_for_a_node_that_is_being_emptied(explain):
    emptying = node("b", 1, taints=[{"key": HOLD_KEY, "value": "emptying", "effect": "NoSchedule"}])
    ((_, message),) = causes(explain, [node("a", 1), emptying, *gang("job", 2, gpus=0)], key="default/job-0")
    assert message.startswith("Node b is being emptied by consolidation.")


@pytest.mark.parametrize(("scheduler", "kinds"), [("default-scheduler", ["RoomKept"]), ("stowage", [])])
def test_a_hold_for_our_pods_is_a_cause_only_for_another_schedulers(explain, scheduler, kinds):
    held = node("a", taints=[{"key": HOLD_KEY, "value": "waiting-pod", "effect": "NoSchedule"}])
    assert [kind for kind, _ in causes(explain, [held, served(pod("web", scheduler=scheduler))])] == kinds


def test_a_promise_on_a_node_that_would_not_do_is_no_cause(explain):
    urgent = pod("urgent", 4, priority=9) | {"status": {"nominatedNodeName": "a"}}
    assert causes(explain, [node("a", 4), urgent, pod("web", 5)]) == []


def test_a_node_that_is_being_emptied(explain):
    taint = {
        "key": HOLD_KEY,
        "value": "emptying",
        "effect": "NoSchedule",
        "timeAdded": "2025-01-01T00:00:00Z",
    }
    ((_, message),) = causes(explain, [node("a", taints=[taint]), pod("web")])
    assert message.startswith("Node a is being emptied by consolidation, since 2025-01-01T00:00:00Z.")


def test_giving_way_names_the_other_schedulers_pod(explain):
    rival = served(pod("theirs", 3, scheduler="default-scheduler"))
    ((kind, message),) = causes(explain, [node("a", 4), rival, served(pod("web", 3))])
    assert kind == "GivingWay"
    assert "default/theirs of default-scheduler. This pod lets it go first, for at most 2 seconds" in message


def test_a_pod_that_fits_shows_what_its_scheduler_last_said(explain):
    said = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "SchedulerError",
        "message": "Binding rejected: no",
    }
    ((kind, message),) = causes(explain, [node("a"), served(pod("web")) | {"status": {"conditions": [said]}}])
    assert kind == "LastVerdict"
    assert message.endswith("Binding rejected: no")


def test_the_message_is_that_of_the_live_condition(explain):
    objects = [node("a", 1), pod("web", 2)]
    rig = Rig(*objects)
    rig.run()
    assert explain.json(objects)["pods"]["default/web"]["message"] == rig.failures("web")[0].message


@pytest.mark.parametrize("text", ["a=b", "!c,a!=b", "a in (x,y),b", "a notin (x,y)"])
def test_a_selector_is_spelt_as_it_is_typed(text):
    assert spell_selector(parse_selector(text)) == text
