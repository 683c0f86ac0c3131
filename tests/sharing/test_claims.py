"""Giving way, for pods that need a volume or a device as well as room."""

import pytest

from e2e.differential import dra, storage
from stowage.engine.sharing.giving_way import PATIENCE
from testbed import node
from tests.preemption.full_stage import FullStage
from tests.sharing.shared_stage import SharedStage, rival
from tests.volumes.storage_rig import local, user

CLAIMING = {
    "a device": [dra.resource_slice("a", 1), dra.claim("ours"), dra.user("ours", cpu=1)],
    "a volume": [local("disk", "a"), storage.claim("ours", "local"), user("ours", "ours", cpu=1)],
}


class SharedFullStage(FullStage, SharedStage):
    pass


@pytest.mark.parametrize("objects", CLAIMING.values(), ids=CLAIMING)
@pytest.mark.parametrize("is_taken", [False, True])
def test_nothing_is_written_for_a_claim_until_the_room_is_ours(objects, is_taken):
    stage = SharedFullStage(node("a", 1), rival(), *objects)
    assert stage.step() == stage.step(PATIENCE / 2) == []
    if is_taken:
        stage.they_bind("rival", "a")
        assert {write.kind.name for write in stage.step(PATIENCE)} == {"Pod"}
    else:
        stage.run(PATIENCE)
        stage.settle()
        assert stage.pod("ours")["spec"]["nodeName"] == "a"
