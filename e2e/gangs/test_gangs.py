"""Gangs under the real operator, API server and controllers, with stand-in kubelets."""

import json
from collections import Counter

import pytest
import yaml

from e2e.differential import dra
from e2e.differential.storage import claim, mounts, storage_class
from e2e.gangs import emitted
from e2e.test_volumes import provision, selected_node
from e2e.versions import needs_devices
from testbed import (
    ROOT,
    Kubelets,
    Operator,
    apply_policy,
    condition,
    policy,
    wait_bound,
    wait_for,
    wait_refused,
)
from testbed.gangs import GPU, RACK, gang, gpu_node, gpu_pod, group_member, member, pod_group
from testbed.proxy import Proxy

RECIPES = ROOT / "examples" / "gangs"
URGENT = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 1000,
}


@pytest.fixture(scope="module")
def plane(private_cluster):
    controllers = "job", "statefulset", "persistentvolume-binder", "resourceclaim-controller"
    private_cluster.start_controllers(*controllers, flags=["--kube-api-qps=200"])
    return private_cluster


@pytest.fixture
def api(plane):
    with Kubelets(plane.api):
        yield plane.api
    plane.api.delete_all("Job")
    plane.api.delete_all("Pod")
    if plane.api.serves("ResourceClaim"):
        wait_for(
            lambda: not any(each["metadata"].get("finalizers") for each in plane.api.list("ResourceClaim"))
        )
    plane.reset()


def add_racks(api, **sizes):
    api.create_all(
        gpu_node(f"{rack}{number}", rack) for rack, size in sizes.items() for number in range(size)
    )


def job(name, size, required="", gpus=8, **spec):
    made = member("", "", size, required=required, gpus=gpus, **spec)
    template = {"metadata": {"annotations": made["metadata"]["annotations"]}, "spec": made["spec"]}
    spec = {"completionMode": "Indexed", "completions": size, "parallelism": size, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def live(api, prefix=""):
    pods = (pod for pod in api.list("Pod", "default") if pod["metadata"]["name"].startswith(prefix))
    return [
        pod
        for pod in pods
        if pod["status"]["phase"] in ("Pending", "Running") and "deletionTimestamp" not in pod["metadata"]
    ]


def nodes_of(api, prefix=""):
    return [pod["spec"]["nodeName"] for pod in live(api, prefix) if "nodeName" in pod["spec"]]


def wait_all_bound(api, prefix, count):
    wait_for(lambda: len(nodes_of(api, prefix)) == count, f"{count} pods of {prefix!r} to be bound")
    return nodes_of(api, prefix)


def wait_all_refused(api, prefix, count, text):
    def refused():
        found = [condition(pod, "PodScheduled") for pod in live(api, prefix)]
        return (
            sum(each.get("reason") == "Unschedulable" and text in each["message"] for each in found) == count
        )

    wait_for(refused, f"{count} pods of {prefix!r} to be refused with {text!r}")


def finish(api, pods, phase="Succeeded"):
    for pod in pods:
        name = pod["metadata"]["name"]
        wait_for(lambda name=name: api.get("Pod", name)["status"]["phase"] == "Running")
        api.patch("Pod", name, {"status": {"phase": phase}}, subresource="status")


def recipe(name):
    return getattr(emitted, name)(*yaml.safe_load_all((RECIPES / f"{name}.yaml").read_text()))


@pytest.fixture(scope="class")
def started(plane):
    with Operator(plane) as running:
        yield running
        assert running.metrics().value("stowage_internal_errors_total") == 0, running.log()[-5000:]


@pytest.fixture
def pod_groups(plane):
    """The CRD comes after the operator has started."""
    if not plane.api.serves("PodGroup"):
        plane.kubectl("apply", "-k", ROOT / "manifests" / "podgroup-crd")
        wait_for(lambda: plane.api.serves("PodGroup"), "the CRD to be served")


@pytest.mark.usefixtures("started")
class TestWithOneOperator:
    def test_three_jobs_that_would_deadlock_run_one_after_another(self, api, started):
        add_racks(api, a=12)
        api.create_all(job(name, 8) for name in ("x", "y", "z"))
        for waiting in 16, 8, 0:
            wait_all_bound(api, "", 8)
            wait_all_refused(api, "", waiting, "4 of 8 members fit")
            running = [pod for pod in live(api) if "nodeName" in pod["spec"]]
            assert len({pod["metadata"]["labels"]["job-name"] for pod in running}) == 1
            assert (
                started.metrics().value("stowage_waiting_gangs", policy="stowage", reason="Unschedulable")
                == waiting // 8
            )
            finish(api, running)

    def test_a_gang_that_can_never_fit_evicts_nobody_and_one_that_can_evicts_a_whole_gang(self, api):
        add_racks(api, a=4)
        api.create_all([URGENT, *gang("low", 3)])
        wait_all_bound(api, "low", 3)
        api.create(job("huge", 5, priorityClassName="urgent"))
        wait_all_refused(api, "huge", 5, "would not make the whole gang fit")
        assert len(nodes_of(api, "low")) == 3
        api.create(job("small", 2, priorityClassName="urgent"))
        wait_all_bound(api, "small", 2)
        wait_for(lambda: not live(api, "low"), "the whole gang to be evicted")

    def test_a_lone_pod_is_evicted_before_a_gang(self, api):
        add_racks(api, a=3)
        api.create_all([URGENT, *gang("low", 2), gpu_pod("lone")])
        wait_all_bound(api, "lo", 3)
        api.create(gpu_pod("urgent", priorityClassName="urgent"))
        wait_bound(api, "urgent")
        assert (len(live(api, "low")), live(api, "lone")) == (2, [])

    def test_room_is_reserved_while_small_tasks_keep_coming(self, api, started):
        add_racks(api, a=2)
        apply_policy(api, policy(strategy="LeastStranded", gangs={"reserveAfter": "0s"}))
        api.create_all(gpu_pod(f"first-{number}", 4) for number in range(4))
        wait_all_bound(api, "first", 4)
        api.create(job("train", 2))
        wait_all_refused(api, "train", 2, "Room is reserved")
        api.create_all(gpu_pod(f"later-{number}", 4) for number in range(4))
        *others, last = live(api, "first")
        finish(api, others)
        wait_for(lambda: started.metrics().value("stowage_resource_idle_for_gangs", resource=GPU) == 12)
        finish(api, [last])
        wait_all_bound(api, "train", 2)
        assert nodes_of(api, "later") == []

    def test_an_ordered_stateful_set_is_told_that_its_members_can_never_all_exist(self, api):
        add_racks(api, a=3)
        template = job("", 3, restartPolicy="Always")["spec"]["template"]
        template["metadata"]["labels"] = labels = {"app": "db"}
        spec = {"replicas": 3, "selector": {"matchLabels": labels}, "template": template}
        api.create({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec})
        wait_all_refused(api, "db", 1, "OrderedReady")

    def test_kueues_gates_and_node_selectors_work_in_front_of_a_gang(self, api):
        add_racks(api, a=2, b=2)
        api.create(job("train", 2, schedulingGates=[{"name": "kueue.x-k8s.io/topology"}]))
        first, second = wait_for(lambda: len(pods := live(api)) == 2 and pods)
        let_go = {"spec": {"schedulingGates": None, "nodeSelector": {RACK: "b"}}}
        api.patch("Pod", first["metadata"]["name"], let_go)
        wait_refused(api, first["metadata"]["name"], "1 more wait behind the scheduling gate")
        api.patch("Pod", second["metadata"]["name"], let_go)
        assert sorted(wait_all_bound(api, "train", 2)) == ["b0", "b1"]

    def test_no_member_is_bound_until_every_volume_is_ready(self, api, started):
        add_racks(api, a=2)
        api.create_all([storage_class("fast"), claim("x", "fast"), claim("y", "fast")])
        api.create_all(member(name, "job", 2, volumes=mounts(name)) for name in "xy")
        selected_node(api, "y")
        provision(api, "x")
        wait_for(lambda: api.get("PersistentVolumeClaim", "x")["status"]["phase"] == "Bound")
        started.sync()
        assert nodes_of(api, "x") == []
        provision(api, "y")
        assert {wait_bound(api, name) for name in "xy"} == {"a0", "a1"}

    @needs_devices
    def test_devices_are_allocated_for_all_members_or_for_none(self, api):
        add_racks(api, a=1, b=1)
        api.create_all([dra.device_class(), dra.template("one"), dra.resource_slice("a0", 2)])
        claims = dra.user("", "one", source="resourceClaimTemplateName")["spec"]["resourceClaims"]
        api.create(job("train", 3, required=RACK, gpus=0, resourceClaims=claims))
        wait_all_refused(api, "train", 3, "2 of 3 members fit")
        assert not any(each.get("status", {}).get("allocation") for each in api.list("ResourceClaim"))
        api.create(dra.resource_slice("b0", 3))
        assert wait_all_bound(api, "train", 3) == ["b0"] * 3

    def test_pods_before_their_pod_group_and_its_crd_and_then_its_status(self, api, request):
        add_racks(api, a=2)
        api.create_all(group_member(name, "g") for name in "xy")
        wait_all_refused(api, "", 2, "waits for its PodGroup")
        request.getfixturevalue("pod_groups")
        api.create(pod_group("g", 2))

        def wait_status(**wanted):
            wait_for(
                lambda: wanted.items() <= api.get("PodGroup", "g").get("status", {}).items(), str(wanted)
            )

        wait_status(phase="Running", running=2)
        finish(api, live(api))
        wait_status(phase="Finished", running=0, succeeded=2)

    @pytest.mark.parametrize(
        ("name", "pods"), [("job", 4), ("jobset", 5), ("mpijob", 5), ("trainjob", 4), ("raycluster", 5)]
    )
    @pytest.mark.usefixtures("pod_groups")
    def test_a_recipe_waits_whole_and_then_starts_whole(self, api, name, pods):
        add_racks(api, a=3)
        for each in recipe(name):
            api.create(each)
        wait_all_refused(api, "", pods, " members fit")
        api.create(gpu_node("a3", "a"))
        assert len(set(wait_all_bound(api, "", pods))) == 4

    def test_the_leader_worker_set_recipe_gives_each_group_a_rack(self, api):
        add_racks(api, a=1, b=3)
        api.create_all(recipe("leaderworkerset"))
        wait_all_refused(api, "", 2, "1 of 2 members fit")
        api.create(gpu_node("a1", "a"))
        wait_all_bound(api, "", 4)
        groups = Counter(
            (pod["metadata"]["labels"][f"{emitted.LWS}/group-key"], pod["spec"]["nodeName"][0])
            for pod in live(api)
        )
        assert list(groups.values()) == [2, 2]

    @pytest.mark.usefixtures("pod_groups")
    def test_the_spark_recipe_starts_its_driver_only_when_the_executors_will_fit(self, api):
        add_racks(api, a=3)
        start, executors = recipe("sparkapplication")
        api.create_all(start)
        wait_all_refused(api, "", 1, "minResources asks for 364 cpu where 288 is free")
        api.create(gpu_node("a3", "a"))
        wait_all_bound(api, "", 1)
        api.create_all(executors)
        wait_all_bound(api, "", 5)


def test_every_recipe_is_tested_here():
    assert {path.stem for path in RECIPES.glob("*.yaml")} == {
        *("job", "jobset", "mpijob", "trainjob", "raycluster", "leaderworkerset", "sparkapplication")
    }


def test_a_new_leader_completes_a_half_bound_gang_and_knows_of_members_that_succeeded(plane, api):
    add_racks(api, big=4, tiny=1)

    def binds_a_late_member(request):
        return request.path.endswith("/binding") and json.loads(request.body)["metadata"]["name"].startswith(
            ("train-2", "train-3")
        )

    with (
        Proxy(plane) as proxy,
        Operator(plane, server=proxy.url),
        proxy.refuse(binds_a_late_member, 403) as rule,
    ):
        api.create(job("train", 4, required=RACK))
        rule.wait(2)
        wait_all_bound(api, "train", 2)
        api.create(URGENT | {"preemptionPolicy": "Never"})
        api.create(gpu_pod("rival", priorityClassName="urgent", nodeSelector={RACK: "big"}))
        wait_refused(api, "rival", "Insufficient")
        proxy.refuse(binds_a_late_member, 403)  # For as long as this leader runs.
    with Operator(plane):
        wait_all_bound(api, "train", 4)
        assert nodes_of(api, "rival") == []
        api.delete("Pod", "rival")
    *others, last = live(api, "train")
    finish(api, others)
    api.delete("Pod", last["metadata"]["name"])
    wait_for(lambda: [pod for pod in live(api, "train") if "nodeName" not in pod["spec"]], "a new member")
    with Operator(plane):
        assert wait_all_bound(api, "train", 1)[0].startswith("big")
