"""The engine keeps its promises through random histories, and the checks catch faults planted in it."""

import re
from collections import Counter

import pytest

from stowage.engine import placements, requests
from stowage.engine.placements import Placements
from stowage.engine.preemption import eviction, slots
from stowage.engine.preemption.eviction import Eviction
from stowage.engine.preemption.lineup import Lineup
from stowage.engine.preemption.search import Search
from stowage.engine.preemption.victims import Victims
from stowage.engine.waiting import Waiting
from stowage.model.writes import Reply
from stowage.plugins.node_ports import NodePorts
from stowage.state.devices.tracker import ClaimTracker
from stowage.state.nominations import Nominations
from tests.simulation.history import Broken, History


def test_no_history_breaks_a_promise():
    seen = Counter()
    for seed in range(100):
        try:
            seen += History(seed).run()
        except Broken as broken:
            broken.add_note(f"Run it again with: python -m tests.simulation {seed} 1")
            raise
    faults = "gaps", "leader changes", "lost replies", "refusals", "restores", "strays", "victims"
    writes = "DELETE Pod", "PATCH PersistentVolume", "PATCH PersistentVolumeClaim", "PATCH ResourceClaim"
    assert min(seen[each] for each in ("bindings", *faults, *writes)) >= 10, seen


def test_no_history_breaks_a_promise_when_preemptors_wait_for_one_slot(monkeypatch):
    monkeypatch.setattr(slots, "MAX_EVICTING", 1)
    assert sum(History(seed).run()["victims"] for seed in range(100, 140)) >= 10


def always(value):
    return lambda *_: value


def nothing_fits(search, rows, first, fits=Search._fits):
    return fits(search, rows, first) & False


def outranks_equals(lineup, priority, among, prepare=Lineup.prepare):
    prepare(lineup, priority + 1, among)


def takes_as_bound(eviction, run=Eviction.run):
    eviction._placements = NoPlacements()
    return run(eviction)


class NoPlacements(frozenset):
    def recall(self, key):
        return False

    is_sent = recall


OVERFILLED = "landed on|given twice"
STUCK = "left waiting|still held|not marked"
PLANTED = {
    "a lost reply counts as a refusal": (OVERFILLED, Reply, {"unknown": False}),
    "a write names no version": (
        f"{OVERFILLED}|not marked|taken from a bound pod",
        requests,
        {"_preconditions": lambda pod: {"uid": pod.uid}},
    ),
    "a new leader skips the barrier": (OVERFILLED, History, {"pass_barrier": always(None)}),
    "a binding is sent again unchecked": ("against a rule", placements, {"spoiled": always("")}),
    "host ports are not checked": ("host port", NodePorts, {"filter": always(())}),
    "chosen devices are not held": (
        "given twice",
        ClaimTracker,
        {"assume": always(None), "is_assumed": always(True), "forget": always(None)},
    ),
    "a lost binding is awaited for ever": (STUCK, placements, {"_LONGEST_WAIT": 1e9}),
    "a pod's new version is ignored": (STUCK, Placements, {"changed": always(None)}),
    "no change wakes a pod": (STUCK, Waiting, {"take_up": always(0)}),
    "a victim's binding is not awaited": ("while it is not bound", Eviction, {"run": takes_as_bound}),
    "every outranked pod is evicted": ("not needed", Search, {"_fits": nothing_fits}),
    "a pod evicts its equals": ("does not rank below", Lineup, {"prepare": outranks_equals}),
    "a victim is taken to be leaving for ever": ("none is leaving", Victims, {"follow_watch": always(None)}),
    "a lost deletion is not sent again": ("none is leaving", eviction, {"WATCH_TIMEOUT": 1e9}),
    "nominations are never cleared": (f"differ from a rebuild|{STUCK}", Nominations, {"clear": always(None)}),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    symptom, target, replacements = PLANTED[fault]
    for name, value in replacements.items():
        monkeypatch.setattr(target, name, value)
    for seed in range(1500):
        try:
            History(seed).run()
        except Broken as broken:
            if re.search(symptom, str(broken)):
                return
    pytest.fail(f"no history showed: {symptom}")
