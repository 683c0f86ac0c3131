"""The cluster may change between the choice of victims and the moment that their node is held."""

import pytest

from stowage.engine.sharing.holds import SETTLING
from stowage.model.writes import Write
from testbed import node, pod
from tests.preemption.full_stage import FullStage
from tests.preemption.test_contention import with_new_volume, with_volume
from tests.sharing.shared_stage import OTHER, SharedStage, full
from tests.volumes.storage_rig import local


class SharedFullStage(FullStage, SharedStage):
    pass


def cordon(stage):
    current = stage.objects["Node", "a"]
    stage.put(current | {"spec": current["spec"] | {"unschedulable": True}})


def delete_the_volume(stage):
    stage.drop("PersistentVolume", "v")


@pytest.mark.parametrize(
    ("change", "evicted"), [(cordon, []), (delete_the_volume, []), (lambda stage: None, ["a0", "a1"])]
)
def test_nobody_is_evicted_from_a_node_that_has_ceased_to_suit_the_preemptor(change, evicted):
    stage = SharedFullStage(
        *full("a", scheduler=OTHER), local("v", "a"), *with_volume("u", cpu=2, priority=9)
    )
    stage.run(0)
    assert (stage.held(), stage.evicted) == ({"a": "waiting-pod"}, [])
    change(stage)
    # While other pods are ready, the preemptor backs off and is not judged again.
    stage.put(*(pod(f"queued{number}", 50) for number in range(20)))
    stage.now += SETTLING
    for _ in range(15):
        for effect in stage.engine.step(stage.now, 1):
            if isinstance(effect, Write):
                stage.accept(effect)
    assert sorted(stage.evicted) == evicted


def test_no_further_victim_is_evicted_once_the_volume_is_gone():
    stage = FullStage(*full("a"), local("v", "a"), *with_volume("u", cpu=2, priority=9))
    while not stage.evicted:
        for write in stage.step():
            stage.accept(write)
    delete_the_volume(stage)
    for _ in range(15):  # No pod is judged, as when the preemptor backs off in a long queue.
        for effect in stage.engine.step(stage.now, 0):
            if isinstance(effect, Write):
                stage.accept(effect)
    assert len(stage.evicted) == 1


def test_the_hold_ends_once_the_preemptor_is_assumed_on_another_node():
    stage = SharedFullStage(*full("a", scheduler=OTHER), *with_new_volume("u", cpu=2, priority=9))
    stage.after(1)
    assert stage.held() == {"a": "waiting-pod"}
    stage.put(node("b", 2))
    stage.after(10)
    assert stage.engine.cluster.pods.placed["default/u"].node_name == "b"
    assert "default/u" in stage.engine.placements, "it still waits for its volume"
    assert stage.held() == {}
