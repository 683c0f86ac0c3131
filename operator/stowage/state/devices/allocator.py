"""One question answered for every node, and kept up to date by looking only at the shelves that changed."""

from collections.abc import Hashable, Iterator
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from stowage.model.meta import Value, share
from stowage.model.node_selection import NodeSelector
from stowage.state.arrays import Ints, Mask
from stowage.state.devices.inventory import DeviceGroup, Inventory, Place, Zones
from stowage.state.devices.pools import PoolDevice
from stowage.state.devices.requests import Ask, Candidate, Offer, RequestSet
from stowage.state.devices.search import Answer, Pick, Search
from stowage.state.interned import Interned
from stowage.state.nodes import Nodes

MAX_STEPS = 20_000
"""Devices tried in one search."""
_STEPS_A_POD = 100_000
_STEPS_THEREAFTER = 100
"""Once the searches for one pod have taken the first, each of the rest gets only the second."""
_P = TypeVar("_P", bound=Place)


class _View(Value, frozen=True):
    """A shelf, as the question sees it."""

    candidates: tuple[Candidate, ...]
    flaw: str


class _Reading(NamedTuple):
    shelf: DeviceGroup
    selected: tuple[PoolDevice, ...]
    unused: tuple[Candidate, ...]
    """What each selected device is as a candidate while nothing uses it."""


class _Solution(NamedTuple):
    answer: Answer
    picks: tuple[Pick, ...]


class Allocator:
    def __init__(self, nodes: Nodes, inventory: Inventory, question: RequestSet) -> None:
        self._nodes, self._inventory, self._question = nodes, inventory, question
        self._time = 0
        self._readings: dict[Place, _Reading] = {}
        self._local: dict[int, _View] = {}
        self._shared: dict[NodeSelector | None, _View] = {}
        self._column: Interned[_View] = Interned(())
        self._solutions: dict[tuple[_View | None, ...], _Solution] = {}
        self._steps = 0

    def answers(self, among: Mask) -> Iterator[tuple[Answer, Mask]]:
        """The nodes asked about by answer, but for those that have the devices at no cost."""
        self._catch_up()
        zones = self._inventory.zones(tuple(self._shared))
        sights = [tuple(self._shared[place] for place in places) for places in zones.places]
        kinds, number = self._kinds(zones, sights)
        if len(self._solutions) > 64 + 2 * number:
            self._solutions.clear()  # Most are for states that no node is in any more.
        examples, rows = np.full(number, -1), among.nonzero()[0]
        examples[kinds.take(rows)] = rows
        groups: dict[Answer, list[int]] = {}
        for kind, row in enumerate(examples.tolist()):
            if row >= 0:
                answer = self._solve((self._local.get(row), *sights[zones.of_row[row]])).answer
                if answer.takes or not answer.found:
                    groups.setdefault(answer, []).append(kind)
        for answer, members in groups.items():
            chosen = np.zeros(number, dtype=np.bool_)
            chosen[members] = True
            yield answer, chosen.take(kinds) & among

    def devices(self, row: int) -> list[tuple[Ask, PoolDevice, Offer]]:
        """The devices that one node would give, if it can meet the question."""
        self._catch_up()
        zones = self._inventory.zones(tuple(self._shared))
        shared = zones.places[zones.of_row[row]]
        solution = self._solve((self._local.get(row), *(self._shared[place] for place in shared)))
        readings = [self._readings[place] for place in (row, *shared) if place in self._readings]
        stock = [each for reading in readings for each, _ in self._in_play(reading)]
        return [(self._question.asks[ask], stock[place], offer) for ask, place, offer in solution.picks]

    def _kinds(self, zones: Zones, sights: list[tuple[_View, ...]]) -> tuple[Ints, int]:
        """A number for each row, equal where the rows see the same, and a bound on these numbers."""
        if len(sights) == 1:
            return self._column.ids, len(self._column)
        alike: dict[tuple[_View, ...], int] = {}
        shared = np.array([alike.setdefault(sight, len(alike)) for sight in sights]).take(zones.of_row)
        pairs, kinds = np.unique(shared * len(self._column) + self._column.ids, return_inverse=True)
        return kinds, len(pairs)

    def _solve(self, views: tuple[_View | None, ...]) -> _Solution:
        solution = self._solutions.get(views)
        if solution is None:
            candidates = [each for view in views if view for each in view.candidates]
            flaw = max((view.flaw for view in views if view), default="")
            limit = MAX_STEPS if self._steps < _STEPS_A_POD else _STEPS_THEREAFTER
            search = Search(self._question, candidates, flaw, limit)
            answer = search.run()
            self._steps += search.steps
            solution = _Solution(answer, tuple(search.picks) if answer.found else ())
            if limit == MAX_STEPS or not answer.exhausted:
                self._solutions[views] = solution
        return solution

    def _catch_up(self) -> None:
        then, self._time, self._steps = self._time, self._inventory.now(), 0
        if len(self._column.ids) != len(self._nodes):
            self._column = Interned(map(self._local.get, range(len(self._nodes))))
        for gone in [place for place in self._shared if place not in self._inventory]:
            del self._shared[gone], self._readings[gone]
        for place, shelf in self._inventory.changed_since(then):
            view = self._view(place, shelf)
            if isinstance(place, int):
                self._column.set(place, view)
                _store(self._local, place, view)
            else:
                _store(self._shared, place, view)

    def _view(self, place: Place, shelf: DeviceGroup) -> _View | None:
        reading = self._readings.pop(place, None)
        if reading is None or reading.shelf is not shelf:
            reading = self._read(shelf)
        flaw = shelf.flaw if self._question.wants_all else ""
        if not reading.selected and not flaw:
            return None
        self._readings[place] = reading
        return share(_View(tuple([candidate for _, candidate in self._in_play(reading)]), flaw))

    def _read(self, shelf: DeviceGroup) -> _Reading:
        found = list(map(self._question.candidate, shelf.stock))
        selected = shelf.stock if all(found) else tuple(compress(shelf.stock, found))
        return _Reading(shelf, selected, share(tuple(filter(None, found))))

    def _in_play(self, reading: _Reading) -> Iterator[tuple[PoolDevice, Candidate]]:
        uses, earmarked, sees_taken = (
            self._inventory.use,
            self._inventory.earmarked,
            self._question.sees_taken,
        )
        for stock, candidate in zip(reading.selected, reading.unused, strict=True):
            use = uses.get(stock.id)
            if earmarked and (kept := earmarked.get(stock.id)):
                use = use + kept if use else kept
            if use and (use.owners or not candidate.shareable):
                if not sees_taken:
                    continue
                candidate = replace(candidate, taken=True)
            if candidate.shareable:
                consumed, capacities = use.consumed if use else {}, stock.device.capacities.items()
                room = tuple((name, each.value - consumed.get(name, 0)) for name, each in capacities)
                candidate = replace(candidate, room=room)
            if stock.counters and not use:
                left, pool = stock.pool.left(less_earmarks=True), _pool_alias(stock)
                counters = tuple(((pool, counter), need, left[counter]) for counter, need in stock.counters)
                candidate = replace(candidate, counters=counters)
            yield stock, candidate


def _store(views: dict[_P, _View], place: _P, view: _View | None) -> None:
    if view:
        views[place] = view
    else:
        views.pop(place, None)


def _pool_alias(stock: PoolDevice) -> Hashable:
    """Tells apart the pools of one node, and is equal on all nodes where a pool is named after its node."""
    driver, pool, _ = stock.id
    return driver, "" if len(stock.pool.reaches) == 1 and stock.nodes == pool else pool
