"""Room that is kept for a DaemonSet's pending pod is worth no eviction to a pod that outranks it."""

import pytest

from testbed import node, pod
from tests.packing.test_daemon_room import daemon
from tests.preemption.stage import Stage, running, urgent


def kept(*objects):
    stage = Stage(node("new"), *objects)
    stage.run()
    return stage


@pytest.mark.parametrize(
    "others",
    [[running("low", "new", 2)], [running("peer", "new", 2, 100), node("old"), running("low", "old", 4)]],
)
def test_a_pod_that_fits_as_things_stand_takes_the_room(others):
    stage = kept(*others, daemon(priority=-5))
    stage.put(urgent(cpu=2))
    assert (stage.run(), stage.evicted) == ({"urgent": "new"}, [])


def test_only_its_own_need_is_evicted_for():
    stage = kept(running("p", "new", 1), running("q", "new", 2, 1), daemon(priority=-5))
    stage.put(urgent(cpu=2))
    stage.run()
    assert (stage.finish(), stage.evicted) == ({"urgent": "new"}, ["p"])


def test_the_lowest_daemon_alone_gives_way():
    stage = kept(running("low", "new", 1), daemon("lowest", priority=-5), daemon(priority=5))
    stage.put(urgent(cpu=2))
    assert (stage.run(), stage.evicted) == ({"urgent": "new"}, [])
    assert list(stage.engine.cluster.daemon_room.by_pod) == ["default/agent"]


@pytest.mark.parametrize("priority", [100, 200])
def test_a_daemon_that_is_not_outranked_keeps_its_room(priority):
    stage = kept(running("low", "new", 2), daemon(priority=priority))
    stage.put(urgent(cpu=2))
    assert (stage.run(), stage.evicted) == ({}, ["low"])
    assert stage.finish() == {"urgent": "new"}


@pytest.mark.parametrize(("spec", "bound"), [({"preemptionPolicy": "Never"}, {}), ({}, {"urgent": "spare"})])
def test_a_pod_that_does_not_preempt_leaves_the_room(spec, bound):
    stage = kept(running("low", "new", 2), daemon(priority=-5), *map(node, bound.values()))
    stage.put(urgent(cpu=2, **spec))
    assert stage.run() == bound


def test_the_room_is_kept_again_when_the_preemptor_is_gone():
    stage = kept(running("p", "new", 1), running("q", "new", 2, 1), daemon(priority=-5))
    stage.put(urgent(cpu=2))
    stage.run()
    stage.drop("Pod", "default/urgent")
    stage.put(pod("later", 1))
    assert stage.run() == {}
