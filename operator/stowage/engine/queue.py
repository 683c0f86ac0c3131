"""The pending pods that are ours: which is next, which are backing off, and what wakes the rest."""

import heapq
import math
from collections import Counter
from enum import StrEnum
from itertools import count
from typing import Generic, TypeVar

from stowage.engine.effort import Effort
from stowage.engine.faults import FaultBoundary
from stowage.engine.waiting import Waiting
from stowage.model.pod import Condition, Pod
from stowage.plugins.base import Trigger
from stowage.state.feed import Feed
from stowage.state.work import Work

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 10.0
MAX_WAIT = 300.0
"""A waiting pod is tried again after this long even if nothing woke it."""
_MAX_SET_ASIDE = 32
"""How many pods that wait for room one `pop` may send to back off."""


class Stage(StrEnum):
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
        "effort",
        "first_attempt",
        "is_resuming",
        "last_attempt",
        "other_conditions",
        "plugins",
        "pod",
        "ready",
        "reported",
        "stage",
        "ticket",
        "was_offered_room",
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
        self.effort: Effort | None = None
        """Kept while an attempt is unfinished, or after it has passed the limit."""
        self.is_resuming = False
        """Whether it was taken to go on with an unfinished attempt."""
        self.was_offered_room = False
        self.reported = -math.inf
        """When its message was last brought up to date."""
        self.plugins: tuple[str, ...] = ()
        """Those that refused it last."""
        self.condition: Condition | None = None
        """What its `PodScheduled` condition should say, until that has been written."""
        self.other_conditions: tuple[Condition, ...] = ()
        """To be written with it."""
        self.written: str | None = None
        """The version of the pod that the last write of a condition named."""


Rank = TypeVar("Rank", float, tuple[float, int, float])


class _Heap(Generic[Rank]):
    def __init__(self) -> None:
        self._items: list[tuple[Rank, int, Entry]] = []
        self._tidy_at = 1024

    def push(self, rank: Rank, entry: Entry) -> None:
        heapq.heappush(self._items, (rank, entry.ticket, entry))
        if len(self._items) > self._tidy_at:
            self._items = [item for item in self._items if item[1] == item[2].ticket]
            heapq.heapify(self._items)
            self._tidy_at = 1024 + 2 * len(self._items)

    def first(self) -> tuple[Rank, Entry] | None:
        while self._items:
            rank, ticket, entry = self._items[0]
            if ticket == entry.ticket:
                return rank, entry
            heapq.heappop(self._items)
        return None


class Queue:
    def __init__(self, faults: FaultBoundary, work: Work) -> None:
        self.entries: dict[str, Entry] = {}
        self.sizes: Counter[Stage] = Counter()
        self._tickets = count(1)
        self._active: _Heap[float] = _Heap()
        self._early: _Heap[float] = _Heap()
        """Woken pods that are still backing off. They go ahead if no active pod is left."""
        self._unfinished: _Heap[tuple[float, int, float]] = _Heap()
        """Pods whose attempt needs another turn. The one that has had the least work goes first."""
        self._timers: _Heap[float] = _Heap()
        self._overdue: _Heap[float] = _Heap()
        """The timers of `MAX_WAIT`. Nothing suggests that these pods fit now, so they go after all others."""
        self._waiting: Waiting[Entry] = Waiting(faults, work)
        self._next_look = -math.inf
        self._room_opened = 0
        """The ticket at which the present round of the pods that wait for room began."""
        self._last_for_room: Entry | None = None

    def add(self, pod: Pod, now: float) -> None:
        entry = self.entries[pod.key] = Entry(pod, now)
        self.sizes[entry.stage] += 1
        self.activate(entry)

    def remove(self, key: str) -> None:
        if entry := self.entries.pop(key, None):
            self._move(entry, Stage.TAKEN)
            self.sizes[Stage.TAKEN] -= 1
            entry.effort = None

    def activate(self, entry: Entry) -> None:
        if entry.pod.gates:
            self._move(entry, Stage.GATED)
        else:
            self._move(entry, Stage.ACTIVE)
            self._active.push(-entry.pod.priority, entry)

    def put_first(self, entry: Entry) -> None:
        """Ahead of every priority."""
        self._move(entry, Stage.ACTIVE)
        self._active.push(-math.inf, entry)

    def pop(self, now: float, *, long_turns: bool = True) -> Entry | None:
        """The pod to judge next. An unfinished attempt goes on only if it can have a long turn."""
        while (timer := self._timers.first()) and timer[0] <= now:
            self.activate(timer[1])
        if long_turns and (unfinished := self._unfinished.first()):
            self.take(unfinished[1], now, is_attempt=False)
            unfinished[1].is_resuming = True
            return unfinished[1]
        entry = self._next_for_room(now) if self._waiting.for_room.is_open else None
        if entry is None and (first := self._active.first() or self._early.first()):
            entry = first[1]
        if entry is None and (timer := self._overdue.first()) and timer[0] <= now:
            entry = timer[1]
        if entry:
            self.take(entry, now)
        return entry

    def take(self, entry: Entry, now: float, *, is_attempt: bool = True) -> None:
        """Take a pod out of the queue, wherever it is: a gang's members are all judged when one comes up."""
        self._move(entry, Stage.TAKEN)
        entry.is_resuming = False
        if is_attempt:
            entry.first_attempt = entry.first_attempt if entry.attempts else now
            entry.attempts += 1
            entry.last_attempt = now

    def resume_later(self, entry: Entry) -> None:
        """The attempt has used up its turn."""
        self._move(entry, Stage.ACTIVE)
        spent = entry.effort.spent if entry.effort else 0
        self._unfinished.push((spent, -entry.pod.priority, entry.arrived), entry)

    def back_off(self, entry: Entry, now: float) -> None:
        """After an error: try again once the backoff is over, and no sooner."""
        self._move(entry, Stage.BACKOFF)
        self._timers.push(now + _backoff(entry), entry)

    def wait(self, entry: Entry, triggers: list[Trigger], now: float, at_most: float = MAX_WAIT) -> None:
        self._move(entry, Stage.WAITING)
        entry.ready = now + _backoff(entry)
        self._waiting.add(entry, entry.pod, triggers, entry.ticket)
        if at_most < math.inf:
            (self._timers if at_most < MAX_WAIT else self._overdue).push(now + at_most, entry)

    def wake(self, entry: Entry, now: float) -> None:
        if entry.stage is Stage.GATED:
            entry.arrived = now  # Time behind a gate is not time spent waiting for us.
        if entry.stage is Stage.GATED or (entry.stage is Stage.WAITING and entry.ready <= now):
            self.activate(entry)
        elif entry.stage is Stage.WAITING:
            self._move(entry, Stage.BACKOFF)
            self._timers.push(entry.ready, entry)
            self._early.push(-entry.pod.priority, entry)

    def wake_on(self, feed: Feed, now: float) -> bool:
        """Wake the pods that the latest changes may help. Returns whether some have yet to be looked at."""
        waiting = self._waiting
        if feed.batch.kinds and now >= self._next_look and not waiting.is_asking:
            if not waiting.for_room.is_open:
                self._room_opened = next(self._tickets)
            self._next_look = now + waiting.take_up(feed.take_batch())
        if waiting.is_asking:
            for entry in waiting.helped():
                self.wake(entry, now)
        return waiting.is_asking

    def has_ready_pods(self) -> bool:
        return bool(self._active.first() or self._early.first()) or self._waiting.for_room.is_open

    def next_due(self, now: float, changed: int, *, long_turns: bool = True) -> float:
        """When `wake_on` or `pop` next has work, given the kinds of change in the feed. It may be never."""
        if self.has_ready_pods() or self._waiting.is_asking or (long_turns and self._unfinished.first()):
            return now
        times = [timer[0] for timer in (self._timers.first(), self._overdue.first()) if timer]
        if changed and self._waiting.concerned_by(changed):
            times.append(self._next_look)
        return min(times, default=math.inf)

    def _next_for_room(self, now: float) -> Entry | None:
        """The first pod that the changed nodes could hold, unless another pod is to go before it.

        Such a pod nearly always fits, so it need not back off. One that has been refused all the same does,
        or else thousands like it could keep the others waiting at every change.
        """
        last, self._last_for_room = self._last_for_room, None
        for _ in range(_MAX_SET_ASIDE):
            entry, active = self._waiting.first_for_room(), self._active.first()
            if entry is None:
                return None
            if entry.was_offered_room and entry.ready > now and (active or entry.ticket > self._room_opened):
                self.wake(entry, now)
                continue
            rank, rival = -entry.pod.priority, active or self._early.first()
            last_was_refused = last is not None and last.stage is Stage.WAITING
            if (rival and rival[0] < rank) or (active and active[0] == rank and last_was_refused):
                return None
            entry.was_offered_room, self._last_for_room = True, entry
            return entry
        return None

    def _move(self, entry: Entry, stage: Stage) -> None:
        if entry.stage is Stage.WAITING:
            self._waiting.discard(entry)
        self.sizes[entry.stage] -= 1
        self.sizes[stage] += 1
        entry.stage, entry.ticket = stage, next(self._tickets)


def _backoff(entry: Entry) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(entry.attempts - 1, 10), MAX_BACKOFF)
