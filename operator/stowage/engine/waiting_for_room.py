"""The pods that wait for room, as columns, so that a freed GPU costs the same however many pods want one.

When a node gains room, no pod is woken. The queue asks instead for the first waiting pod that the changed
nodes could hold, and judges it. Then it asks again. Once that pod has taken the room, one look at the columns
rules out all the others.

The nodes must also pass the pod's obstacles, such as its host ports or its anti-affinity. If one of those is
in the way, all the pods that have the same obstacle are ruled out together. Some changes lift an obstacle
from nodes that have not changed themselves: a DRA device or a volume comes free, or a pod leaves a zone. The
pods with that obstacle are then checked on all nodes.
"""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from stowage.engine.vacancy import Vacancy
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change, Changes

Item = TypeVar("Item")
_RULED_OUT = np.iinfo(np.int64).max
_MAX_RESOURCES = 16
"""Columns. A resource that gets none rules out no pod but the one that is being looked at."""
_NODE_RULES = "node rules"


def _keys(vacancy: Vacancy) -> dict[Hashable, Hashable]:
    """The pod's node rules and the keys of its obstacles, each under the name of its column."""
    return {_NODE_RULES: vacancy.node_rules} | {each.reasons: each.key for each in vacancy.obstacles}


class WaitingForRoom(Generic[Item]):
    def __init__(self) -> None:
        self._items: list[tuple[Item, Vacancy]] = []
        self._places: dict[Item, int] = {}
        self._rank: Ints = np.zeros(0, dtype=np.int64)
        self._candidates: Ints = np.zeros(0, dtype=np.int64)
        """The ranks of the pods that the changed nodes may yet hold."""
        self._evicts: Mask = np.zeros(0, dtype=np.bool_)
        self._on_all_rows: Mask = np.zeros(0, dtype=np.bool_)
        """The candidates that any node may hold, and not only a changed one."""
        self._groups: Ints = np.zeros(0, dtype=np.int64)
        """For `lift`."""
        self._alike: dict[Hashable, Ints] = {}
        """For node rules and each sort of obstacle, a number that is equal for pods with equal keys, or 0."""
        self._numbers: dict[Hashable, tuple[int, int]] = {}
        """That number by key, and how many times it is in use."""
        self._next_number = 1
        self._requests: dict[str, Ints] = {}
        self._changed_rows: Ints | None = None
        """Those that some pod may yet be found for."""

    def concerned_by(self, kinds: int) -> bool:
        return bool(self._items and kinds & (Change.NODE | Change.ROOM))

    @property
    def is_open(self) -> bool:
        return self._changed_rows is not None

    def add(self, item: Item, vacancy: Vacancy, order: int, group: int) -> None:
        """Pods of one priority are found by `order`. The pod is a candidate only after the next change."""
        place = self._places[item] = len(self._items)
        self._items.append((item, vacancy))
        if place == len(self._rank):
            self._grow()
        for column in self._alike.values():
            column[place] = 0
        for name, key in _keys(vacancy).items():
            number, users = self._numbers.get(key, (self._next_number, 0))
            self._numbers[key], self._next_number = (number, users + 1), self._next_number + 1
            if name not in self._alike:
                self._alike[name] = np.zeros_like(self._rank)
            self._alike[name][place] = number
        self._rank[place] = _first_rank(vacancy.priority) + order % 2**31
        self._candidates[place], self._evicts[place] = _RULED_OUT, vacancy.evicts
        self._on_all_rows[place], self._groups[place] = False, group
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
        for key in _keys(self._items[place][1]).values():
            number, users = self._numbers.pop(key)
            if users > 1:
                self._numbers[key] = number, users - 1
        last = self._items.pop()
        if place < len(self._items):
            self._items[place], self._places[last[0]] = last, place
            for column in (
                self._rank,
                self._candidates,
                self._evicts,
                self._on_all_rows,
                self._groups,
                *self._alike.values(),
                *self._requests.values(),
            ):
                column[place] = column[len(self._items)]
        elif not self._items:
            self._requests, self._changed_rows = {}, None

    def open(self, changes: Changes) -> None:
        """Take up the rows that have gained room or changed their labels or taints."""
        if changes.roomier:
            changed, earlier = np.fromiter(changes.roomier, np.int64), self._changed_rows
            self._changed_rows = changed if earlier is None else np.union1d(earlier, changed)
            self._candidates[:] = self._rank

    def lift(self, groups: list[int]) -> None:
        """An obstacle of the pods in these groups may have gone from any node."""
        lifted = np.isin(self._groups, groups)
        self._on_all_rows |= lifted
        np.copyto(self._candidates, self._rank, where=lifted)
        if self._items and self._changed_rows is None:
            self._changed_rows = np.zeros(0, dtype=np.int64)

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
        if self._on_all_rows[place]:
            rows = np.arange(len(vacancy.cluster.nodes))
        admitted = vacancy.admitted(rows)
        room = vacancy.room(admitted)
        fits, in_the_way = vacancy.holds_pod(room, len(admitted)), list[Hashable]([_NODE_RULES])
        for obstacle in vacancy.obstacles:
            if fits.any() and (fits & (blocked := vacancy.blocked(obstacle, admitted))).any():
                admitted, fits, room = admitted[~blocked], fits[~blocked], [free[~blocked] for free in room]
                in_the_way.append(obstacle.reasons)
        if fits.any():
            return False
        ruled_out = self._asking_more(vacancy, room) | self._asking_as_much(vacancy) | (not len(admitted))
        for column in map(self._alike.__getitem__, in_the_way):
            ruled_out &= column[:size] == column[place]
        ruled_out |= self._asking_more(vacancy, vacancy.room(rows))
        # The remaining candidates have no higher priority, so they are no better off, unless they alone
        # evict or are to be checked on more rows.
        for flags in self._evicts, self._on_all_rows:
            ruled_out &= flags[:size] <= flags[place]
        ruled_out[place] = True
        np.putmask(self._candidates[:size], ruled_out, _RULED_OUT)
        self._on_all_rows[:size] &= ~ruled_out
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
        self._evicts, self._on_all_rows = np.pad(self._evicts, extra), np.pad(self._on_all_rows, extra)
        self._groups = np.pad(self._groups, extra)
        self._alike = {name: np.pad(column, extra) for name, column in self._alike.items()}
        self._requests = {resource: np.pad(column, extra) for resource, column in self._requests.items()}


def _first_rank(priority: int) -> int:
    return -priority * 2**31
