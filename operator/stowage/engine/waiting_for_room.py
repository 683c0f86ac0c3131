"""The pods that wait for room, as columns, so that a freed GPU costs the same however many pods want one.

When a node gains room, no pod is woken. The queue asks instead for the first waiting pod that the changed
nodes could hold, and judges it. Then it asks again. Once that pod has taken the room, one look at the columns
rules out all the others.

A freed DRA device counts as room too. It names no node, so a pod with claims is then checked on all nodes.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from stowage.engine.vacancy import Vacancy, frees_devices
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change, Changes

Item = TypeVar("Item")
_RULED_OUT = np.iinfo(np.int64).max
_MAX_RESOURCES = 16
"""Columns. A resource that gets none rules out no pod but the one that is being looked at."""


class WaitingForRoom(Generic[Item]):
    def __init__(self) -> None:
        self._items: list[tuple[Item, Vacancy]] = []
        self._places: dict[Item, int] = {}
        self._rank: Ints = np.zeros(0, dtype=np.int64)
        self._candidates: Ints = np.zeros(0, dtype=np.int64)
        """The ranks of the pods that the changed nodes may yet hold."""
        self._evicts: Mask = np.zeros(0, dtype=np.bool_)
        self._has_claims: Mask = np.zeros(0, dtype=np.bool_)
        self._node_rules: Ints = np.zeros(0, dtype=np.int64)
        """A number that is equal for pods with equal node rules."""
        self._numbers: dict[object, tuple[int, int]] = {}
        """That number by node rules, and how many pods have it."""
        self._next_number = 0
        self._requests: dict[str, Ints] = {}
        self._changed_rows: Ints | None = None
        """Those that some pod may yet be found for."""
        self._has_freed_devices = False

    def concerned_by(self, kinds: int) -> bool:
        return bool(self._items and kinds & (Change.NODE | Change.ROOM | Change.DEVICES))

    @property
    def is_open(self) -> bool:
        return self._changed_rows is not None

    def add(self, item: Item, vacancy: Vacancy, order: int) -> None:
        """Pods of one priority are found by `order`. The pod is a candidate only after the next change."""
        place = self._places[item] = len(self._items)
        self._items.append((item, vacancy))
        if place == len(self._rank):
            self._grow()
        number, users = self._numbers.get(vacancy.node_rules, (self._next_number, 0))
        self._numbers[vacancy.node_rules], self._next_number = (number, users + 1), self._next_number + 1
        self._rank[place] = _first_rank(vacancy.priority) + order % 2**31
        self._candidates[place], self._evicts[place] = _RULED_OUT, vacancy.evicts
        self._node_rules[place], self._has_claims[place] = number, bool(vacancy.claims)
        requests = dict(vacancy.requests)
        for resource in requests:
            if resource not in self._requests and len(self._requests) < _MAX_RESOURCES:
                self._requests[resource] = np.zeros_like(self._rank)
        for resource, column in self._requests.items():
            column[place] = requests.get(resource, 0)

    def discard(self, item: Item) -> None:
        """The last pod takes its place, so that the columns have no gaps."""
        place = self._places.pop(item, None)
        if place is None:
            return
        node_rules = self._items[place][1].node_rules
        number, users = self._numbers.pop(node_rules)
        if users > 1:
            self._numbers[node_rules] = number, users - 1
        last = self._items.pop()
        if place < len(self._items):
            self._items[place], self._places[last[0]] = last, place
            for column in (
                self._rank,
                self._candidates,
                self._evicts,
                self._has_claims,
                self._node_rules,
                *self._requests.values(),
            ):
                column[place] = column[len(self._items)]
        elif not self._items:
            self._requests, self._changed_rows = {}, None

    def open(self, changes: Changes) -> None:
        """Take up the rows that have gained room or changed their labels or taints, and any freed devices."""
        has_freed_devices = frees_devices(changes) and bool(self._has_claims[: len(self._items)].any())
        if not (changes.roomier or has_freed_devices):
            return
        changed = np.fromiter(changes.roomier, np.int64)
        if self._changed_rows is None:
            self._changed_rows, self._has_freed_devices = changed, has_freed_devices
        else:
            self._changed_rows = np.union1d(self._changed_rows, changed)
            self._has_freed_devices |= has_freed_devices
        self._candidates[:] = self._rank

    def first(self, rules_out: Callable[[Vacancy, Callable[[], bool]], bool]) -> Item | None:
        """The first pod that a changed node may hold. It is found again until it is discarded.

        `rules_out` runs the check on a pod, and may instead let the pod through without it.
        """
        while self._changed_rows is not None:
            place = int(self._candidates[: len(self._items)].argmin())
            if self._candidates[place] == _RULED_OUT:
                self._changed_rows = None
                break
            item, vacancy = self._items[place]
            if not rules_out(vacancy, lambda: self._rule_out(place)):  # noqa: B023 - it is called at once.
                return item
        return None

    def _rule_out(self, place: int) -> bool:
        """If no changed node can hold this pod, it and all the pods that are no better off cease to count."""
        assert self._changed_rows is not None
        vacancy, rows, size = self._items[place][1], self._changed_rows, len(self._items)
        if self._has_freed_devices and vacancy.claims:
            rows = np.arange(len(vacancy.cluster.nodes))
        admitted = vacancy.admitted(rows)
        room = vacancy.room(admitted)
        if vacancy.holds_pod(room, len(admitted)).any():
            return False
        # The remaining candidates have no higher priority, so they have no more room, unless they alone
        # evict.
        no_more_room = self._evicts[:size] <= vacancy.evicts
        alike = self._node_rules[:size] == self._node_rules[place]
        if len(admitted):
            alike &= no_more_room & (self._asking_more(vacancy, room) | self._asking_as_much(vacancy))
        hopeless = no_more_room & self._asking_more(vacancy, vacancy.room(rows))
        if self._has_freed_devices and not vacancy.claims:
            hopeless &= ~self._has_claims[:size]
        np.putmask(self._candidates[:size], alike | hopeless, _RULED_OUT)
        self._candidates[place] = _RULED_OUT
        vacancy.cluster.work.count(50 + size / 100)
        return True

    def _asking_more(self, vacancy: Vacancy, room: list[Ints]) -> Mask:
        """The pods that want more of some resource than the roomiest row has."""
        more = np.zeros(len(self._items), dtype=np.bool_)
        for (resource, _), free in zip(vacancy.requests, room, strict=True):
            if resource in self._requests:
                more |= self._requests[resource][: len(more)] > free.max(initial=0)
        return more

    def _asking_as_much(self, vacancy: Vacancy) -> Mask:
        as_much = np.ones(len(self._items), dtype=np.bool_)
        for resource, amount in vacancy.requests:
            column = self._requests.get(resource)
            as_much &= column is not None and column[: len(as_much)] >= amount
        return as_much

    def _grow(self) -> None:
        extra = 0, len(self._rank) // 2 + 16
        self._rank, self._candidates = np.pad(self._rank, extra), np.pad(self._candidates, extra)
        self._evicts, self._node_rules = np.pad(self._evicts, extra), np.pad(self._node_rules, extra)
        self._has_claims = np.pad(self._has_claims, extra)
        self._requests = {resource: np.pad(column, extra) for resource, column in self._requests.items()}


def _first_rank(priority: int) -> int:
    return -priority * 2**31
