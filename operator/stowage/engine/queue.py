"""The pending pods that are ours: which is next, which are backing off, and what wakes the rest."""

import heapq
from collections import Counter
from enum import Enum
from itertools import count

from stowage.engine.faults import FaultBoundary
from stowage.model.pod import Condition, Pod
from stowage.plugins.base import Trigger
from stowage.state.changes import Changes

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 10.0
MAX_WAIT = 300.0
"""A waiting pod is tried again after this long even if nothing woke it."""


class Stage(Enum):
    ACTIVE = "active"
    BACKOFF = "backoff"
    WAITING = "unschedulable"
    GATED = "gated"
    TAKEN = "taken"
    """Being judged or bound."""


class Entry:
    __slots__ = (
        "arrived",
        "attempts",
        "condition",
        "first_attempt",
        "last_attempt",
        "other_conditions",
        "plugins",
        "pod",
        "ready",
        "stage",
        "ticket",
        "triggers",
        "written",
    )

    def __init__(self, pod: Pod, now: float) -> None:
        self.pod = pod
        self.stage = Stage.TAKEN
        self.arrived = now
        self.attempts = 0
        self.first_attempt = self.last_attempt = self.ready = 0.0
        self.ticket = 0
        """Names its one live place in the heaps; places under other tickets are void."""
        self.triggers: list[Trigger] = []
        self.plugins: tuple[str, ...] = ()
        """Those that refused it last."""
        self.condition: Condition | None = None
        """What its `PodScheduled` condition should say, until that has been written."""
        self.other_conditions: tuple[Condition, ...] = ()
        """To be written with it."""
        self.written: str | None = None
        """The version of the pod that the last write of a condition named."""


class _Heap:
    def __init__(self) -> None:
        self._items: list[tuple[float, int, Entry]] = []
        self._tidy_at = 1024

    def push(self, rank: float, entry: Entry) -> None:
        heapq.heappush(self._items, (rank, entry.ticket, entry))
        if len(self._items) > self._tidy_at:
            self._items = [item for item in self._items if item[1] == item[2].ticket]
            heapq.heapify(self._items)
            self._tidy_at = 1024 + 2 * len(self._items)

    def first(self) -> tuple[float, Entry] | None:
        while self._items:
            rank, ticket, entry = self._items[0]
            if ticket == entry.ticket:
                return rank, entry
            heapq.heappop(self._items)
        return None


class Queue:
    def __init__(self, faults: FaultBoundary) -> None:
        self._faults = faults
        self.entries: dict[str, Entry] = {}
        self.sizes: Counter[Stage] = Counter()
        self._tickets = count(1)
        self._active = _Heap()
        self._early = _Heap()
        """Woken pods that are still backing off. They go ahead if no active pod is left."""
        self._timers = _Heap()
        self._waiting: dict[int, dict[Entry, None]] = {}
        """By the kinds of change that may wake them."""
        self._wakes: dict[Entry, int] = {}

    def add(self, pod: Pod, now: float) -> None:
        entry = self.entries[pod.key] = Entry(pod, now)
        self.sizes[entry.stage] += 1
        self.activate(entry)

    def remove(self, key: str) -> None:
        if entry := self.entries.pop(key, None):
            self._move(entry, Stage.TAKEN)
            self.sizes[Stage.TAKEN] -= 1

    def activate(self, entry: Entry) -> None:
        if entry.pod.gates:
            self._move(entry, Stage.GATED)
        else:
            self._move(entry, Stage.ACTIVE)
            self._active.push(-entry.pod.priority, entry)

    def pop(self, now: float) -> Entry | None:
        while (timer := self._timers.first()) and timer[0] <= now:
            self.activate(timer[1])
        first = self._active.first() or self._early.first()
        if first is None:
            return None
        self.take(first[1], now)
        return first[1]

    def take(self, entry: Entry, now: float, *, is_attempt: bool = True) -> None:
        """Take a pod out of the queue, wherever it is: a gang's members are all judged when one comes up."""
        self._move(entry, Stage.TAKEN)
        if is_attempt:
            entry.first_attempt = entry.first_attempt if entry.attempts else now
            entry.attempts += 1
            entry.last_attempt = now

    def put_first(self, entry: Entry) -> None:
        """Ahead of every priority."""
        self._move(entry, Stage.ACTIVE)
        self._active.push(float("-inf"), entry)

    def back_off(self, entry: Entry, now: float) -> None:
        """After an error: try again once the backoff is over, and no sooner."""
        self._move(entry, Stage.BACKOFF)
        self._timers.push(now + _backoff(entry), entry)

    def wait(self, entry: Entry, triggers: list[Trigger], now: float, at_most: float = MAX_WAIT) -> None:
        self._move(entry, Stage.WAITING)
        entry.triggers, entry.ready = triggers, now + _backoff(entry)
        wakes = 0
        for kinds, _ in triggers:
            wakes |= kinds
        self._wakes[entry] = wakes
        self._waiting.setdefault(wakes, {})[entry] = None
        self._timers.push(now + at_most, entry)

    def wake(self, entry: Entry, now: float) -> None:
        if entry.stage is Stage.GATED:
            entry.arrived = now  # Time behind a gate is not time spent waiting for us.
        if entry.stage is Stage.GATED or (entry.stage is Stage.WAITING and entry.ready <= now):
            self.activate(entry)
        elif entry.stage is Stage.WAITING:
            self._move(entry, Stage.BACKOFF)
            self._timers.push(entry.ready, entry)
            self._early.push(-entry.pod.priority, entry)

    def wake_on(self, changes: Changes, now: float) -> int:
        """Wake the pods that the changes may help. Returns how many were looked at."""
        concerned = [
            each for kinds, group in self._waiting.items() if kinds & changes.kinds for each in group
        ]
        for entry in concerned:
            if self._faults.confine(entry.pod, _may_help, changes, entry):  # A hint that fails wakes its pod.
                self.wake(entry, now)
        return len(concerned)

    def concerned_by(self, kinds: int) -> bool:
        return any(wakes & kinds for wakes in self._waiting)

    def next_due(self, now: float) -> float | None:
        if self._active.first() or self._early.first():
            return now
        timer = self._timers.first()
        return timer[0] if timer else None

    def _move(self, entry: Entry, stage: Stage) -> None:
        if entry.stage is Stage.WAITING:
            wakes = self._wakes.pop(entry)
            del self._waiting[wakes][entry]
            if not self._waiting[wakes]:
                del self._waiting[wakes]
            entry.triggers = []
        self.sizes[entry.stage] -= 1
        self.sizes[stage] += 1
        entry.stage, entry.ticket = stage, next(self._tickets)


def _may_help(changes: Changes, entry: Entry) -> bool:
    for kinds, hint in entry.triggers:  # noqa: SIM110 - `any` is slower, and this runs for each waiting pod.
        if kinds & changes.kinds and (hint is None or hint(changes)):
            return True
    return False


def _backoff(entry: Entry) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(entry.attempts - 1, 10), MAX_BACKOFF)
