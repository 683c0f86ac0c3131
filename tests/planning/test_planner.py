"""The planner and its validation, on small clusters whose right answer is plain."""

import pytest

from stowage.engine.planning.plan import Options
from stowage.engine.planning.planner import find_plan
from stowage.engine.planning.simulation import Simulation
from stowage.engine.planning.validation import validate
from testbed import node, pod, policy
from testbed.gangs import RACK, gang
from tests.core.rig import Rig
from tests.gangs.gang_rig import GangRig
from tests.offline.manifests import GPU, ZONE, claim, meta, mounting, volume
from tests.planning.builders import (
    HOSTNAME,
    POLICIES,
    anchor,
    budget,
    nodes,
    plan_of,
    readiness,
    required,
    service,
    spread,
)


def singles(homes, cpu="1", **fields):
    return [each for index, home in enumerate(homes) for each in service(f"s{index}", [home], cpu, **fields)]


def targets(plan):
    return {move.pod.name: move.target for move in plan.moves}


def reasons(plan, name):
    return [each.reason for each in plan.blocked[name]]


def test_the_node_with_most_pods_is_kept():
    plan = plan_of(Rig(*nodes("abc"), *singles("abbbc")))
    assert targets(plan) == {"s0-0": "b", "s4-0": "b"}
    assert reasons(plan, "b") == ["receives-pods"]


def test_the_dear_node_is_freed():
    plan = plan_of(Rig(node("large", "64", "256Gi"), *nodes("a"), *singles(["large", "large", "a"])))
    assert [drain.node for drain in plan.drains] == ["large"]


def test_an_empty_node_is_started_only_if_that_is_cheaper():
    objects = [*nodes("a"), node("large", "64", "256Gi")]
    (drain,) = plan_of(Rig(*objects, *singles(["large"]))).drains
    assert (drain.starts, drain.saving) == (("a",), pytest.approx(56 * 0.032 + 224 * 0.004))
    assert not plan_of(Rig(*objects, *singles("a"))).drains


def test_no_pod_leaves_a_node_that_cannot_be_emptied():
    plan = plan_of(Rig(*nodes("ab"), anchor("a", "5"), *singles("bb", "2")))
    assert not plan.moves
    assert reasons(plan, "b") == ["no-room"]


def test_gpus_are_gathered_into_whole_nodes():
    machines = nodes("abcd", "96", "768Gi", resources={GPU: 8})
    plan = plan_of(Rig(*machines, *singles("aabbccdd", resources={GPU: 2})))
    assert (len(plan.drains), len(plan.moves)) == (2, 4)


def test_a_pod_without_gpus_keeps_away_from_free_ones():
    objects = [node("gpu", "8", "32Gi", resources={GPU: 1}), *nodes("ab"), anchor("gpu", "6"), anchor("a")]
    assert targets(plan_of(Rig(*objects, *singles("b")))) == {"s0-0": "a"}


@pytest.mark.parametrize("wanted", "ab")
def test_a_stated_preference_chooses_among_the_nodes_that_stay(wanted):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [wanted]}]}
    prefers = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    objects = [*nodes("abc"), anchor("a"), anchor("b"), *singles("c", affinity={"nodeAffinity": prefers})]
    assert targets(plan_of(Rig(*objects))) == {"s0-0": wanted}


def test_no_node_comes_to_hold_over_half_of_a_service():
    plan = plan_of(Rig(*nodes("abcd"), *service("web", "abcd")))
    assert len(plan.drains) == 2
    assert len(set(targets(plan).values())) == 2


def test_a_service_of_two_zones_keeps_two():
    objects = [*nodes("ab", zone="one"), *nodes("c", zone="two"), anchor("a"), anchor("b")]
    plan = plan_of(Rig(*objects, *service("web", "ac")))
    assert not plan.drains
    assert "all of its replicas would be in one zone" in plan.blocked["c"][0].message


@pytest.mark.parametrize(("homes", "max_skew"), [("abc", 1), ("aaabc", 2)])
def test_leaving_a_zone_may_not_break_hard_spreading(homes, max_skew):
    zones = [*nodes("a", zone="1"), *nodes("bd", zone="2"), *nodes("c", zone="3")]
    objects = [*zones, *map(anchor, "abd"), *service("web", homes, **spread("web", max_skew))]
    assert reasons(plan_of(Rig(*objects)), "c") == ["constraints"]
    plan = plan_of(Rig(*objects, *nodes("e", zone="3"), anchor("e")))
    assert list(targets(plan).values()) == ["e"]


def test_the_old_pod_counts_against_its_replacement():
    objects = [
        *nodes("ab", zone="1"),
        anchor("a"),
        *service("web", "b", **required("podAntiAffinity", "web", ZONE)),
    ]
    assert "while the old pod runs" in plan_of(Rig(*objects)).blocked["b"][0].message


def test_a_pod_follows_the_one_that_it_must_be_near():
    near = service("app", "c", "2", **required("podAffinity", "cache", HOSTNAME))
    plan = plan_of(Rig(*nodes("ac"), anchor("a"), *near, *service("cache", "c")))
    assert list(targets(plan).items()) == [("cache-0", "a"), ("app-0", "a")]


def test_a_pod_is_not_taken_from_one_that_must_be_near_it():
    near = pod("app", "8", nodeName="b", **required("podAffinity", "cache", ZONE))
    objects = [*nodes("a", zone="1"), *nodes("bc", zone="2"), anchor("a"), near, *service("cache", "c")]
    assert "requires it nearby" in plan_of(Rig(*objects)).blocked["c"][0].message


def test_a_pod_goes_to_another_architecture_only_if_it_is_known_to_run_there():
    arch = "kubernetes.io/arch"
    objects = [
        *(node(name, labels={arch: "arm64"}) for name in "ab"),
        node("x", labels={arch: "amd64"}),
        anchor("a"),
    ]
    assert "kubernetes.io/arch" in plan_of(Rig(*objects, *singles("x"))).blocked["x"][0].message
    assert targets(plan_of(Rig(*objects, anchor("b"), *service("web", "xb")))) == {"web-0": "a"}
    term = {"matchExpressions": [{"key": arch, "operator": "In", "values": ["amd64", "arm64"]}]}
    either = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    assert targets(plan_of(Rig(*objects, *singles("x", affinity={"nodeAffinity": either})))) == {"s0-0": "a"}


def test_a_pod_moves_within_the_zone_of_its_volume():
    bound = {"namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    disk = meta(claim("data", volumeName="data"), **bound), volume("data", ZONE, "2")
    *owners, first, second = service("db", "ac", kind="StatefulSet")
    second["spec"]["volumes"] = mounting("data")
    objects = [*nodes("a", zone="1"), *nodes("bc", zone="2"), *nodes("d", zone="3"), *map(anchor, "abd")]
    (move,) = plan_of(Rig(*objects, *disk, *owners, first, second)).moves
    assert (move.target, move.method) == ("b", "evict")


def test_a_freed_node_that_a_pending_pod_would_take_is_reported():
    objects = [
        *nodes("ab", resources={GPU: 8}),
        *singles("aab", resources={GPU: 1}),
        pod("train", resources={GPU: 8}),
    ]
    assert plan_of(Rig(*objects)).pending_on_freed == {"default/train": "b"}
    assert plan_of(Rig(*objects, node("spare", resources={GPU: 8}, cpu="99"))).pending_on_freed == {}


def test_a_workload_that_is_too_costly_to_judge_stays_and_the_rest_moves(monkeypatch):
    rig, real = Rig(*nodes("abcd"), anchor("a"), *service("costly", "bc"), *singles("d")), Simulation.remove

    def remove(self, pod, profile, among):
        feasible = real(self, pod, profile, among)
        self._cluster.work.spend(1e6 * pod.name.startswith("costly"), "its terms")
        return feasible

    monkeypatch.setattr(Simulation, "remove", remove)
    plan = plan_of(rig)
    assert targets(plan).keys() == {"s0-0"}
    assert "unreadable" in reasons(plan, "b") + reasons(plan, "c")


def test_a_pending_pod_comes_before_a_move():
    objects = [*nodes("ab"), anchor("a", "3"), *singles("b", "4")]
    assert plan_of(Rig(*objects, pod("too-large", "9"))).drains
    assert not plan_of(Rig(*objects, pod("waiting", "5"))).drains


@pytest.mark.parametrize(("headroom", "freed"), [(0, 3), (0.1, 2), (0.5, 2), (0.6, 1), (0.8, 0)])
def test_headroom_stays_free(headroom, freed):
    assert len(plan_of(Rig(*nodes("abcd"), *singles("abcd", "2")), headroom=headroom).drains) == freed


def test_a_plan_can_be_limited():
    rig = Rig(*nodes("abcd"), *singles("abc"), *service("theirs", "d", scheduler="default-scheduler"))
    assert reasons(plan_of(rig), "d") == ["other-scheduler"]
    assert len(plan_of(rig).drains) == 3
    assert len(plan_of(rig, max_nodes=1).drains) == 1
    assert targets(plan_of(rig, may_empty=lambda node: node.key == "b")).keys() == {"s1-0"}
    assert set(targets(plan_of(rig, may_receive=lambda node: node.key == "a")).values()) == {"a"}


def test_moves_under_way_keep_their_room():
    rig = Rig(*nodes("abc"), anchor("a", "2"), *singles("bc", "5"))
    first = plan_of(rig)
    assert len(first.moves) == 1
    assert not plan_of(rig, under_way=first.moves).drains


def test_the_cluster_is_untouched_and_may_change_during_the_search():
    rig = Rig(*nodes("abc"), *singles("abc"))
    cluster = rig.engine.cluster
    expected = dict(cluster.pods.placed)
    for step, _ in enumerate(find_plan(cluster, Options(POLICIES))):
        assert cluster.pods.placed == expected
        if step == 5:
            rig.drop("Pod", "default/s0-0")
            rig.drop("Node", "a")
            del expected["default/s0-0"]
    assert step > 5


CHANGES = {
    "nothing": (lambda rig: None, None),
    "target filled": (lambda rig: rig.put(pod("late", "6", nodeName="a")), "no-room"),
    "target tainted": (
        lambda rig: rig.put(*nodes("a", taints=[{"key": "x", "effect": "NoSchedule"}])),
        "constraints",
    ),
    "target gone": (lambda rig: rig.drop("Node", "a"), "changed"),
    "pod gone": (lambda rig: rig.drop("Pod", "default/s1-0"), "changed"),
    "pod made again": (lambda rig: rig.put(meta(rig.pod("s1-0"), uid="other")), "changed"),
    "pod unwell": (lambda rig: rig.put(rig.pod("s1-0") | readiness(False)), "not-ready"),
    "new budget": (lambda rig: rig.put(budget("x", "s1", 0)), "budget"),
}


@pytest.mark.parametrize(("change", "reason"), CHANGES.values(), ids=CHANGES)
def test_validation_sees_what_has_changed(change, reason):
    rig = Rig(*nodes("ab"), anchor("a"), *singles("bb"))
    (drain,), cluster = plan_of(rig).drains, rig.engine.cluster
    change(rig)
    before = dict(cluster.pods.placed)
    blocker = validate(cluster, rig.engine.policies.profiles, drain.moves)
    assert (blocker and blocker.reason) == reason
    assert cluster.pods.placed == before


def test_a_node_stays_for_a_preemptor_whose_victim_is_still_terminating():
    victim = pod("victim", 6, nodeName="a")
    victim["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    urgent = pod("urgent", 6, scheduler="default-scheduler") | {"status": {"nominatedNodeName": "a"}}
    plan = plan_of(Rig(*nodes("ab"), anchor("b", 4), *service("web", "a"), victim, urgent))
    assert (plan.drains, plan.blocked["a"][0].reason) == ([], "pending-pod")


def test_a_node_stays_while_room_is_reserved_there_for_a_gang():
    rack = [node(name, 8, "32Gi", labels={RACK: name[0]}) for name in ("a0", "a1", "b0", "c0")]
    others = [pod("task", 8, nodeName="a1", restartPolicy="Never"), *service("web", ["a0"])]
    others += [pod(f"{home}-{number}", "100m", nodeName=home) for home in ("b0", "c0") for number in range(2)]
    members = gang("job", 2, gpus=0, cpu=6, required=RACK)
    rig = GangRig(policy(gangs={"reserveAfter": "0s"}), *rack, *others, *members)
    rig.settle()
    assert "Room is reserved" in rig.message("job-0")
    plan = plan_of(rig)
    assert (plan.drains, plan.blocked["a0"][0].reason) == ([], "pending-pod")
