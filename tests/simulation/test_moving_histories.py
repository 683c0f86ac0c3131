"""Moves keep their promises through random histories, and the checks catch faults planted in them."""

import re
from collections import Counter

import pytest

from stowage.engine.consolidation.active_move import ActiveMove
from stowage.engine.consolidation.consolidation import Consolidation
from tests.simulation.history import Broken
from tests.simulation.moving_history import MovingHistory


def test_no_history_loses_capacity_or_leaves_a_mark():
    seen = Counter()
    for seed in range(15):
        try:
            seen += MovingHistory(seed).run()
        except Broken as broken:
            broken.add_note(f"Run it again with: python -m tests.simulation --moves {seed} 1")
            raise
    noted = "given to a Deployment", "given to a ReplicaSet", "nodes emptied", "leader changes in mid-move"
    assert min(seen[each] for each in noted) >= 3, seen


PLANTED = {
    "the old pod goes first": ("short of Ready pods", ActiveMove, "_all_replicas_ready", lambda self: True),
    "marks are not taken over": ("left detached", Consolidation, "_take_over_marks", lambda self: None),
    "nothing is undone": ("left detached|never comes to rest", ActiveMove, "_undo", lambda self: iter(())),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    symptom, *replacement = PLANTED[fault]
    monkeypatch.setattr(*replacement)
    for seed in range(100):
        try:
            MovingHistory(seed).run()
        except Broken as broken:
            if re.search(symptom, str(broken)):
                return
    pytest.fail(f"no history showed: {symptom}")
