"""The three ways to declare a gang, and what is said when a declaration is wrong."""

import pytest

from testbed import node, policy
from testbed.gangs import GPU, RACK, gpu_pod, group_member, member, pod_group
from tests.gangs.gang_rig import GangRig, racks, upstream_group

LWS = "leaderworkerset.sigs.k8s.io"


def owned(name, size, kind="Job", owner="job", **spec):
    made = member(name, "", size, **spec)
    version = "batch/v1" if kind == "Job" else "apps/v1"
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": version, "kind": kind, "name": owner, "uid": owner, "controller": True}
    ]
    return made


def stateful_set(replicas, **spec):
    metadata = {"name": "set", "namespace": "default"}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": metadata,
        "spec": {"replicas": replicas, **spec},
    }


def upstream(count, **spec):
    return [gpu_pod(f"m{number}", schedulingGroup={"podGroupName": "g"}, **spec) for number in range(count)]


def test_without_a_name_the_members_are_the_pods_of_one_controller():
    rig = GangRig(*racks(a=4), owned("one-0", 2, owner="one"), owned("two-0", 2, owner="two"))
    assert rig.settle() == {}
    assert "unless Job one has a parallelism, and any completions, of at least 2" in rig.message("one-0")
    rig.put(owned("two-1", 2, owner="two"))
    assert rig.run().keys() == {"two-0", "two-1"}


def test_a_name_does_not_reach_across_namespaces():
    assert GangRig(*racks(a=2), member("a", "job", 2), member("b", "job", 2, namespace="other")).run() == {}


def of_job(name, owner, size=2, **spec):
    made = owned(name, size, owner=owner, **spec)
    made["metadata"]["annotations"]["scheduling.stowage.io/gang"] = "nightly"
    return made


def test_an_earlier_job_of_the_same_name_does_not_count_as_a_start():
    rig = GangRig(*racks(a=2), of_job("monday-0", "monday"), of_job("monday-1", "monday"))
    rig.run()
    rig.set_phase("Succeeded", "monday-0", "monday-1")
    rig.put(of_job("tuesday-0", "tuesday"))
    assert rig.settle() == {}


def test_nor_does_it_when_the_later_job_has_failed_and_starts_again():
    rig = GangRig(*racks(a=2))
    for day, phase in ("monday", "Succeeded"), ("tuesday", "Failed"):
        rig.put(of_job(f"{day}-0", day), of_job(f"{day}-1", day))
        rig.run()
        rig.set_phase(phase, f"{day}-0", f"{day}-1")
    rig.put(of_job("again-0", "tuesday"))
    assert rig.settle() == {}


def test_nor_does_a_whole_earlier_run_of_pods_without_a_controller():
    rig = GangRig(*racks(a=2), member("monday-0", "nightly", 2), member("monday-1", "nightly", 2))
    rig.run()
    rig.set_phase("Succeeded", "monday-0", "monday-1")
    rig.put(member("tuesday-0", "nightly", 2))
    assert rig.settle() == {}


@pytest.mark.parametrize("job_set", [False, True])
def test_a_member_is_made_again_after_those_of_another_controller_have_succeeded(job_set):
    """A pod that is deleted leaves no trace, so then only a JobSet's label ties the new pod to the others."""

    def made(name, owner):
        labels = {"jobset.sigs.k8s.io/jobset-uid": "u"} if job_set else {}
        return of_job(name, owner, 3, required=RACK, labels=labels)

    rig = GangRig(*racks(big=3, tiny=1), made("chief", "chief"), made("w0", "workers"), made("w1", "workers"))
    rig.run()
    rig.set_phase("Succeeded", "w0", "w1")
    rig.delete("chief") if job_set else rig.set_phase("Failed", "chief")
    rig.put(made("chief-again", "chief"))
    assert rig.spread(rig.run()) == {"big": 1}


def test_a_leader_worker_sets_groups_are_gangs_across_its_stateful_sets():
    def of_group(name, group, owner):
        labels = {f"{LWS}/name": "llm", f"{LWS}/group-index": group, f"{LWS}/group-key": f"key{group}"}
        return owned(name, 2, "StatefulSet", owner, labels=labels)

    rig = GangRig(*racks(a=4), of_group("llm-0", "0", "llm"), of_group("llm-1", "1", "llm"))
    assert rig.settle() == {}
    assert "Gang default/llm-0 " in rig.message("llm-0")
    assert "LeaderReady" in rig.message("llm-0")
    rig.put(of_group("llm-1-1", "1", "llm-1"))
    assert rig.run().keys() == {"llm-1", "llm-1-1"}


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (stateful_set(4), "podManagementPolicy OrderedReady"),
        (stateful_set(3, podManagementPolicy="Parallel"), "has 3 replicas"),
    ],
)
def test_it_says_when_the_members_can_never_all_exist(controller, cause):
    rig = GangRig(*racks(a=4), controller, owned("set-0", 4, "StatefulSet", "set"))
    rig.settle()
    assert rig.condition("set-0")["reason"] == "Unschedulable"
    assert "can never all exist" in rig.message("set-0")
    assert cause in rig.message("set-0")


def test_a_member_with_another_scheduler_is_named():
    rig = GangRig(*racks(a=2), member("ours", "job", 2), member("theirs", "job", 2, scheduler="volcano"))
    assert rig.settle() == {}
    assert "1 more have the schedulerName volcano" in rig.message("ours")


@pytest.mark.parametrize("size", ["2", " 2\n", "02", "+2", "2.0"])
def test_other_spellings_of_the_size_mean_the_same(size):
    assert len(GangRig(*racks(a=2), member("a", "job", size), member("b", "job", 2)).run()) == 2


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([member("a", "job", "two")], "gang-size is 'two'"),
        ([member("a", "job", "0")], "from 1 to 50000"),
        ([member("a", "job", "9" * 5000)], "from 1 to 50000"),
        ([member("a", "job", "")], "but not scheduling.stowage.io/gang-size"),
        ([member("a", "", "", required=RACK)], "but not scheduling.stowage.io/gang-size"),
        ([member("a", "", 2)], "no controller"),
        ([member("a", "job", 1, required="rack,block")], "not the key of one node label"),
        (
            [member("a", "job", 2), member("b", "job", 3)],
            "disagree on scheduling.stowage.io/gang-size: 2 and 3",
        ),
        ([member("a", "job", 2, required="x"), member("b", "job", 2, required="y")], "disagree"),
    ],
)
def test_a_declaration_that_cannot_be_read_is_named_and_stops_no_other_pod(members, cause):
    rig = GangRig(*racks(a=3), *members, gpu_pod("lone"))
    assert rig.settle().keys() == {"lone"}
    assert rig.condition("a")["reason"] == "SchedulerError"
    assert cause in rig.message("a")


def test_a_corrected_annotation_takes_effect():
    rig = GangRig(*racks(a=2), member("a", "job", "two"), member("b", "job", 2))
    rig.settle()
    pod = rig.pod("a")
    pod["metadata"]["annotations"]["scheduling.stowage.io/gang-size"] = "2"
    rig.put(pod)
    assert len(rig.run()) == 2


def test_pods_that_come_before_their_pod_group_are_bound_when_it_does():
    rig = GangRig(*racks(a=2), group_member("a", "g"), group_member("b", "g"))
    assert rig.settle() == {}
    assert "waits for its PodGroup (scheduling.x-k8s.io)" in rig.message("a")
    rig.put(pod_group("g", 2))
    assert len(rig.run(0)) == 2


def test_a_pod_groups_status_follows_its_members():
    rig = GangRig(*racks(a=2), pod_group("g", 2), group_member("a", "g"))

    def status():
        rig.settle()
        return tuple(rig.group_status("g")[field] for field in ("phase", "running", "succeeded", "failed"))

    assert status() == ("Pending", 0, 0, 0)
    rig.put(group_member("b", "g"))
    assert status() == ("Scheduling", 0, 0, 0)
    rig.set_phase("Running", "a", "b")
    assert status() == ("Running", 2, 0, 0)
    rig.set_phase("Succeeded", "a")
    assert status() == ("Running", 1, 1, 0)
    rig.set_phase("Succeeded", "b")
    assert status() == ("Finished", 0, 2, 0)
    assert sum(write.kind.name == "PodGroup" for write in rig.writes) == 5


def test_another_schedulers_pod_group_is_left_alone():
    rig = GangRig(*racks(a=2), pod_group("g", 1), group_member("a", "g", scheduler="coscheduling"))
    rig.settle()
    assert rig.writes == []


def test_min_resources_admits_only_the_drivers_whose_executors_will_have_room():
    rig = GangRig(node("n", cpu=16))
    for app in "first", "second":
        rig.put(pod_group(app, 1, {"cpu": 10}), group_member(f"{app}-driver", app, gpus=0, cpu=2))
    assert rig.settle().keys() == {"first-driver"}
    assert "minResources asks for 10 cpu where 6 is free" in rig.message("second-driver")
    rig.put(*(group_member(f"executor-{number}", "first", gpus=0, cpu=4) for number in range(2)))
    assert rig.settle().keys() == {"executor-0", "executor-1"}
    rig.delete("executor-0", "executor-1", "first-driver")
    assert rig.settle().keys() == {"second-driver"}


def test_min_resources_that_the_members_cover_ask_for_nothing_more():
    rig = GangRig(*racks(a=2), pod_group("g", 2, {GPU: 16}), group_member("a", "g"), group_member("b", "g"))
    assert len(rig.run()) == 2


@pytest.mark.parametrize("priority", [0, 100])
def test_min_resources_a_little_above_the_members_stops_neither_reservation_nor_preemption(priority):
    """An MPIJob counts its launcher, which may not exist yet."""
    rig = GangRig(policy(gangs={"reserveAfter": "0s"}), *racks(a=2), gpu_pod("task", nodeName="a0"))
    rig.put(pod_group("g", 2, {GPU: 16, "cpu": 184}))
    rig.put(*(group_member(name, "g", cpu=90, priority=priority) for name in "xy"))
    rig.settle()
    rig.put(gpu_pod("later"))
    assert rig.settle() == {}
    assert rig.evicted == ["task"] * bool(priority)
    rig.delete("task")
    assert rig.settle().keys() == {"x", "y"}


def test_upstreams_pod_group_gives_the_size_the_topology_and_a_condition():
    constraints = {"topology": [{"key": RACK}]}
    rig = GangRig(*racks(a=1, b=2), upstream_group("g", 3, schedulingConstraints=constraints), *upstream(3))
    assert rig.settle() == {}
    (condition,) = rig.group_status("g")["conditions"]
    assert (condition["type"], condition["status"], condition["reason"]) == (
        "PodGroupInitiallyScheduled",
        "False",
        "Unschedulable",
    )
    rig.put(upstream_group("g", 2, schedulingConstraints=constraints))  # minCount is mutable.
    assert rig.spread(rig.settle()) == {"b": 2}
    assert rig.group_status("g")["conditions"][0]["status"] == "True"


def test_upstreams_basic_policy_places_each_pod_alone():
    assert len(GangRig(*racks(a=2), upstream_group("g", 0), *upstream(3)).run()) == 2


def test_upstreams_priority_counts_for_preemption():
    rig = GangRig(
        *racks(a=2),
        gpu_pod("low", nodeName="a0", priority=5),
        upstream_group("g", 2, priority=10),
        *upstream(2),
    )
    rig.run()
    assert rig.evicted == ["low"]
    assert len(rig.finish()) == 2
    rig.put(gpu_pod("middling", priority=7))
    rig.settle()
    assert rig.evicted == ["low"]


def test_a_part_of_upstreams_pod_group_that_is_not_supported_is_named():
    rig = GangRig(*racks(a=2), upstream_group("g", 2, resourceClaims=[{"name": "shared"}]), *upstream(2))
    assert rig.settle() == {}
    assert rig.condition("m0")["reason"] == "SchedulerError"
    assert "spec.resourceClaims" in rig.message("m0")
