"""The engine keeps its promises to gangs through random histories, and the checks catch planted faults."""

import re
from collections import Counter

import pytest

from stowage.engine.gangs import GangScheduler
from stowage.engine.preemption.gang_victims import GangVictims
from stowage.model.gangs import Topology
from stowage.state.gangs import Gangs
from tests.simulation.gang_history import GangHistory
from tests.simulation.history import Broken


def test_no_history_breaks_a_promise_to_a_gang():
    seen = Counter()
    for seed in *range(60), 1089:  # In the last, a nominated pod releases its claim while it lacks room.
        try:
            seen += GangHistory(seed).run()
        except Broken as broken:
            broken.add_note(f"Run it again with: python -m tests.simulation --gangs {seed} 1")
            raise
    happenings = (
        "gangs started",
        "gangs completed",
        "evictions for gangs",
        "evictions of gangs",
        "reservations",
    )
    assert min(seen[each] for each in happenings) >= 2, seen


PLANTED = {
    "members are judged alone": ("started with only", GangScheduler, "goes_alone", lambda *_: True),
    "topology is ignored": ("across zones", Gangs, "topology", lambda *_: Topology()),
    "a victim goes without its gang": (
        "half alive",
        GangVictims,
        "with_gangs",
        lambda _, victims: list(victims),
    ),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    symptom, target, name, replacement = PLANTED[fault]
    monkeypatch.setattr(target, name, replacement)
    for seed in range(200):
        try:
            GangHistory(seed).run()
        except Broken as broken:
            if re.search(symptom, str(broken)):
                return
    pytest.fail(f"no history showed: {symptom}")
