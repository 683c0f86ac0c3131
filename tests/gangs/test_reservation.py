"""A gang that has waited too long has room reserved for it."""

import pytest

from testbed import policy
from testbed.gangs import GPU, RACK, gang, gpu_node, gpu_pod
from tests.gangs.gang_rig import GangRig, on_nodes, racks
from tests.preemption.stage import DENIED


def busy(nodes, **spec):
    return [
        gpu_pod(f"{node}-task-{number}", 4, nodeName=node, **spec) for node in nodes for number in range(2)
    ]


def reserving(after="0s"):
    return policy(strategy="MostAllocated", gangs={"reserveAfter": after})


def reserved(rig):
    return sorted(promise.node_name for promise in rig.engine.cluster.gang_room.by_pod.values())


def test_a_gang_starts_in_bounded_time_although_small_tasks_take_each_freed_gpu():
    running = busy(["a0", "a1", "a2"])
    rig = GangRig(reserving("1m"), *racks(a=3), *running, *gang("job", 2))
    rig.put(*(gpu_pod(f"queued-{number}", 4) for number in range(40)))
    running, started, tasks = [each["metadata"]["name"] for each in running], None, 0
    for round_number in range(20):
        rig.set_phase("Succeeded", running.pop(0))
        bound = rig.settle(15)
        running += [name for name in bound if name.startswith("queued")]
        tasks += sum(name.startswith("queued") for name in bound)
        if "job-0" in bound:
            started = round_number
            break
    assert 4 <= started <= 10
    assert tasks >= 4
    assert reserved(rig) == []


def test_by_default_nothing_is_reserved_for_five_minutes():
    rig = GangRig(*racks(a=2), *busy(["a0"]), *gang("job", 2))
    rig.run()
    rig.run(290)
    assert reserved(rig) == []
    rig.run(15)
    assert reserved(rig) == ["a0", "a1"]
    assert "Room is reserved for it" in rig.message("job-0")
    assert not rig.nominated("job-0")  # An autoscaler must still add a node.
    assert rig.engine.gangs.kept.idle() == {GPU: 8}


def test_room_is_not_collected_from_pods_that_never_end():
    rig = GangRig(reserving(), *racks(a=2), *busy(["a0"], restartPolicy="Always"), *gang("job", 2))
    rig.settle()
    rig.put(gpu_pod("task"))
    assert rig.run() == {"task": "a1"}


def test_only_what_the_gang_needs_is_kept_and_higher_priorities_may_still_take_it():
    rig = GangRig(reserving(), *racks(a=3, b=1), *busy(["a0", "a1", "b0"]), *gang("job", 2, required=RACK))
    rig.settle()
    assert "a2" in reserved(rig)
    rig.set_phase("Succeeded", "b0-task-0")
    rig.put(
        gpu_pod("first", 4),
        gpu_pod("second", 4),
        gpu_pod("web", 0, nodeSelector={"kubernetes.io/hostname": "a2"}),
    )
    assert rig.run() == {"first": "b0", "web": "a2"}
    rig.put(gpu_pod("important", 8, priority=10, preemptionPolicy="Never"))
    assert rig.run() == {"important": "a2"}


def test_the_oldest_gang_that_could_fit_goes_first_and_the_next_follows():
    rig = GangRig(reserving(), *racks(a=2), *busy(["a0", "a1"]))
    for members in gang("impossible", 3), gang("older", 2), gang("younger", 1):
        rig.put(*members)
        rig.settle()
    rig.put(*gang("youngest", 2, gpus=4))
    rig.delete("younger-0")
    rig.set_phase("Succeeded", "a0-task-0", "a0-task-1")
    assert rig.settle() == {}
    rig.set_phase("Succeeded", "a1-task-0", "a1-task-1")
    assert rig.settle().keys() == {"older-0", "older-1"}
    assert "Room is reserved" in rig.message("youngest-0")


def test_a_running_gang_is_one_job_to_wait_for():
    rig = GangRig(reserving(), *racks(a=3, b=3), *(gpu_pod(f"t{n}", nodeName=f"a{n}") for n in range(3)))
    rig.put(*on_nodes(gang("running", 3), "b0", "b1", "b2"), *gang("job", 3, required=RACK))
    rig.settle()
    assert reserved(rig) == ["b0", "b1", "b2"]


def test_the_room_is_given_back_when_the_gang_leaves_or_can_no_longer_fit():
    for spoil in (
        lambda rig: rig.delete("job-0"),
        lambda rig: rig.put(gpu_node("a0", "a", unschedulable=True)),
    ):
        rig = GangRig(reserving(), *racks(a=2), *busy(["a0"]), *gang("job", 2))
        rig.settle()
        rig.put(gpu_pod("task"))
        assert rig.settle() == {}
        spoil(rig)
        assert rig.settle() == {"task": "a1"}


def test_a_gang_takes_other_nodes_that_come_free_first():
    rig = GangRig(reserving(), *racks(a=2), *busy(["a0"]), *gang("job", 2))
    rig.settle()
    rig.put(gpu_node("new"))
    assert set(rig.run().values()) == {"a1", "new"}
    assert reserved(rig) == []


def test_a_pod_that_waits_beside_reserved_room_is_told_for_which_gang():
    rig = GangRig(reserving(), *racks(a=2), *busy(["a0"]), *gang("job", 2))
    rig.settle(15)
    rig.put(gpu_pod("task", 4))
    rig.run()
    assert "free room is kept for gang default/job until it starts" in rig.message("task")


def test_a_large_gang_of_small_members_does_not_wait_for_itself():
    nodes = racks(a=70)
    running = [gpu_pod(f"t{number}", nodeName=f"a{number}") for number in range(70)]
    rig = GangRig(reserving(), *nodes, *running, *gang("job", 140, gpus=4))
    rig.settle(30)  # The search pauses several times.
    assert len(set(reserved(rig))) == 70


def test_a_member_that_lost_its_node_after_a_failed_binding_still_gets_a_reservation():
    rig = GangRig(reserving("1m"), *racks(a=2), *gang("job", 2))
    rig.refuse = lambda write: (
        DENIED if (write.key, write.subresource) == ("default/job-1", "binding") else None
    )
    rig.run()
    (other,) = {"a0", "a1"} - {rig.pod("job-0")["spec"]["nodeName"]}
    rig.put(*busy([other]))
    rig.settle(200)
    assert reserved(rig) == [other]


def test_a_gang_with_a_reservation_still_takes_one_rack_if_one_is_free():
    rig = GangRig(reserving(), *racks(a=1, b=1), *busy(["a0"]), *gang("job", 2, preferred=RACK))
    rig.settle()
    rig.delete("a0-task-0", "a0-task-1")
    rig.put(*racks(c=2))
    assert rig.spread(rig.run()) == {"c": 2}


def test_a_gang_that_can_follow_a_running_gang_keeps_no_other_node_idle():
    rig = GangRig(reserving(), *racks(a=1, b=2), *on_nodes(gang("running", 2), "b0", "b1"), *gang("job", 2))
    rig.settle()
    rig.put(gpu_pod("task"))
    assert rig.run() == {"task": "a0"}
    rig.put(gpu_pod("later"))
    rig.set_phase("Succeeded", "running-0")
    assert rig.settle() == {}
    rig.set_phase("Succeeded", "running-1")
    assert rig.settle().keys() == {"job-0", "job-1"}


@pytest.mark.parametrize("other_nodes", [0, 30])
def test_free_nodes_are_collected_only_by_a_small_gang_and_if_they_are_half_of_what_it_lacks(other_nodes):
    services = [gpu_pod(f"s{n}", nodeName=f"c{n}", restartPolicy="Always") for n in range(other_nodes)]
    tasks = [gpu_pod(f"t{number}", nodeName=f"a{number}") for number in range(3)]
    large = on_nodes(gang("large", 4), "b0", "b1", "b2", "b3")
    rig = GangRig(reserving(), *racks(a=3, b=4, c=other_nodes), *services, *tasks, *large, *gang("job", 4))
    rig.settle()
    rig.put(*gang("small", 2, gpus=4), *gang("pair", 2))
    rig.settle()
    rig.set_phase("Succeeded", "t0")
    assert rig.settle().keys() == {"small-0", "small-1"}
    assert reserved(rig) == ["b0", "b1", "b2", "b3"]
    rig.set_phase("Succeeded", "t1", "t2")
    assert rig.settle().keys() == (set() if other_nodes else {"pair-0", "pair-1"})
    assert ({"a1", "a2"} < set(reserved(rig))) == bool(other_nodes)


def test_one_reservation_after_another_does_not_starve_a_lone_pod():
    running = [*on_nodes(gang("g0", 2), "a0", "a1"), *on_nodes(gang("g1", 2), "a2", "a3")]
    rig, bound = GangRig(reserving(), *racks(a=4), *running, gpu_pod("lone")), {}
    for number in range(2):
        rig.put(*gang(f"g{number + 2}", 2))
        rig.settle()
        rig.set_phase("Succeeded", f"g{1 - number}-0", f"g{1 - number}-1")
        bound |= rig.settle()
    assert "lone" in bound


def test_a_reservation_shifts_to_the_nodes_that_come_free_first():
    running = [gpu_pod(f"on-a{number}", nodeName=f"a{number}") for number in range(4)]
    rig = GangRig(reserving(), *racks(a=4), *running, *gang("job", 2))
    rig.settle()
    rig.put(gpu_pod("task"))
    first, second = sorted({f"a{number}" for number in range(4)} - set(reserved(rig)))
    rig.set_phase("Succeeded", f"on-{first}")
    assert rig.settle() == {}
    rig.set_phase("Succeeded", f"on-{second}")
    assert sorted(rig.settle().values()) == [first, second]
