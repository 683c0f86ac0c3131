"""Holds keep their promises through random histories, and the checks catch faults planted in them."""

import re
from collections import Counter

import pytest
from msgspec.structs import replace

from stowage.engine.sharing import holds, taints
from stowage.engine.sharing.holds import Holds
from tests.simulation.history import Broken
from tests.simulation.shared_history import SharedHistory


def test_no_history_leaves_a_taint_or_evicts_without_a_hold():
    seen = Counter()
    for seed in range(0, 120, 3):  # In these, most of our pods preempt.
        try:
            seen += SharedHistory(seed).run()
        except Broken as broken:
            broken.add_note(f"Run it again with: python -m tests.simulation --shared {seed} 1")
            raise
    noted = "taints put on", "taints taken off", "their victims", "leader changes", "stops"
    assert min(seen[each] for each in noted) >= 10, seen


def names_no_version(node, purpose, request=taints._request):
    write = request(node, purpose)
    return replace(write, body={"spec": write.body["spec"]})


PLANTED = {
    "a taint that is found is kept": ("with no pod waiting", holds, "_UNCLAIMED", 1e9),
    "a leader that stops keeps its holds": ("has stopped", Holds, "close", lambda self: None),
    "a hold is in force before it is written": ("never held", Holds, "in_force", lambda self, node: True),
    "a write names no version": ("changed more", taints, "_request", names_no_version),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    symptom, *replacement = PLANTED[fault]
    monkeypatch.setattr(*replacement)
    for seed in range(0, 1200, 3):
        try:
            SharedHistory(seed).run()
        except Broken as broken:
            if re.search(symptom, str(broken)):
                return
    pytest.fail(f"no history showed: {symptom}")
