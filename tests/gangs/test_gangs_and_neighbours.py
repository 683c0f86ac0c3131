"""Gangs beside another scheduler, and gangs whose GPUs are DRA devices."""

import pytest

from e2e.differential import dra
from stowage.model.holds import HOLD_KEY
from testbed import node, policy
from testbed.gangs import RACK, gang, gpu_pod, member
from tests.devices.device_rig import DeviceRig
from tests.gangs.gang_rig import racks
from tests.sharing.shared_stage import OTHER, SharedStage, full, rival

EMPTYING = {"key": HOLD_KEY, "value": "emptying", "effect": "NoSchedule"}
RESERVING = policy(strategy="MostAllocated", gangs={"reserveAfter": "0s"})


def test_reserved_nodes_are_tainted_only_while_another_schedulers_pod_waits_for_them():
    stage = SharedStage(RESERVING, *full("ab", restartPolicy="Never"), *gang("job", 2, gpus=0, cpu=2))
    stage.after(5)
    assert stage.held() == {}
    stage.put(rival())
    stage.after(5)
    assert stage.held() == {"a": "waiting-gang", "b": "waiting-gang"}
    for name in "a0", "a1", "b0", "b1":
        stage.end(name)
    assert stage.after(5).keys() == {"job-0", "job-1"}
    stage.after(15)
    assert stage.held() == {}


def test_a_gang_that_loses_one_node_to_another_scheduler_binds_no_member():
    stage = SharedStage(node("a", 1), node("b", 1), rival(tried=False), *gang("job", 2, gpus=0))
    assert stage.after(0.5) == {}
    stage.they_bind("rival", "b")
    assert stage.after(10) == {}
    assert "1 of 2 members fit" in stage.message("job-0")
    stage.end("rival")
    assert len(stage.after(5)) == 2


def test_every_node_is_held_before_a_gang_evicts_another_schedulers_pods():
    stage = SharedStage(*full("abc", scheduler=OTHER), *gang("job", 3, gpus=0, cpu=2, priority=10))
    while not stage.evicted:
        held = stage.held()
        for write in stage.step(0.1):
            stage.accept(write)
    assert held.keys() == {"a", "b", "c"}
    stage.after(5)
    assert len(stage.finish() | stage.after(5)) == 3


def with_device(name, size):
    return dra.claim(name), member(
        name, "job", size, gpus=0, resourceClaims=dra.user(name)["spec"]["resourceClaims"]
    )


def test_devices_that_come_free_are_kept_for_a_gang_with_a_reservation():
    tasks = [
        each for name in ("t0", "t1") for each in (dra.claim(name), dra.user(name, restartPolicy="Never"))
    ]
    rig = DeviceRig(RESERVING, dra.resource_slice("a", 2), *tasks)
    rig.run()
    rig.put(*with_device("m0", 2), *with_device("m1", 2))
    rig.run()
    rig.put(dra.claim("later"), dra.user("later"))
    bound = []
    for name in "t0", "t1":
        rig.drop("Pod", f"default/{name}")
        rig.drop("ResourceClaim", f"default/{name}")
        bound.append(set(rig.run(3)))
    assert bound == [set(), {"m0", "m1"}]


def test_no_device_is_given_to_two_members():
    rig = DeviceRig(dra.resource_slice("a", 2), dra.resource_slice("b", 1))
    rig.put(*(each for name in "xyz" for each in with_device(name, 3)))
    assert len(rig.run()) == 3
    assert len({device for name in "xyz" for device in rig.given(name)}) == 3


def being_emptied(*names):
    """Idle nodes whose taint, an earlier leader's, says that consolidation is emptying them."""
    return [node(name, 2, taints=[EMPTYING]) for name in names]


@pytest.mark.parametrize("reserve_after", ["0s", "5m"])
def test_a_gang_that_fits_on_nodes_being_emptied_gets_them_back_and_evicts_nobody(reserve_after):
    ours, job = full("ab", scheduler="stowage"), gang("job", 2, gpus=0, cpu=2, priority=10)
    stage = SharedStage(policy(gangs={"reserveAfter": reserve_after}), *ours, *being_emptied("c", "d"), *job)
    stage.refuse = lambda write: (500, "busy") if write.kind.name == "Node" and stage.now < 1 else None
    bound = stage.after(5)
    assert (set(bound.values()), stage.evicted) == ({"c", "d"}, [])
    assert not stage.failures("job-0")  # An autoscaler would add a node for an unschedulable pod.


def test_a_gang_that_the_nodes_being_emptied_would_not_hold_leaves_them_alone_and_preempts():
    stage = SharedStage(*full("abc"), *being_emptied("d"), *gang("job", 3, gpus=0, cpu=2, priority=10))
    stage.after(2)
    assert len(stage.evicted) == 6
    assert stage.held()["d"] == "emptying"


def test_a_gang_gets_back_the_nodes_of_a_rack_that_is_not_the_roomiest():
    nodes, low = racks(a=3, b=2), [gpu_pod(f"low-{number}", nodeName=f"a{number}") for number in range(2)]
    for each in nodes[3:]:
        each["spec"]["taints"] = [EMPTYING]
    stage = SharedStage(*nodes, *low, *gang("job", 2, required=RACK, priority=10))
    bound = stage.after(5)
    assert (set(bound.values()), stage.evicted) == ({"b0", "b1"}, [])


def test_a_gang_that_has_long_been_refused_still_takes_a_node_back_before_it_evicts():
    busy, low = full("a", priority=10), full("b", scheduler="stowage")
    stage = SharedStage(*busy, *low, *gang("job", 2, gpus=0, cpu=2, priority=10))
    stage.after(30)
    stage.put(*being_emptied("c"))
    stage.after(3)
    stage.end("a0")
    stage.end("a1")
    bound = stage.after(5)
    assert (set(bound.values()), stage.evicted) == ({"a", "c"}, [])


def test_a_gang_gets_back_the_nodes_of_the_one_rack_among_many_that_it_may_use():
    nodes = racks(a=2, b=3, c=3, d=3, e=3, f=3, g=2)
    for each in nodes[2:]:
        each["spec"]["taints"] = [EMPTYING]
    for each in nodes[2:-2]:
        each["spec"]["taints"].append({"key": "dedicated", "effect": "NoSchedule"})
    low = [gpu_pod(f"low-{number}", nodeName=f"a{number}") for number in range(2)]
    stage = SharedStage(*nodes, *low, *gang("job", 2, required=RACK, priority=10))
    bound = stage.after(5)
    assert (set(bound.values()), stage.evicted) == ({"g0", "g1"}, [])
