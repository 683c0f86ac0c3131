"""Finds, for every node at once, whether a set of claims can be allocated there.

An `Allocator` is kept for all pods whose claims ask the same. It looks again only at the locations whose
devices have changed since it was last asked, and nodes with equal candidates share one search. Whatever it
has worked out is kept when its turn is over, so the next call goes on from there.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stowage.model.meta import Value, share
from stowage.state.arrays import Ints, Mask
from stowage.state.devices.inventory import (
    DeviceGroup,
    DeviceInventory,
    Location,
    SharedAccess,
    SharedLocation,
)
from stowage.state.devices.partitions import least_blocking_first
from stowage.state.devices.pools import PoolDevice
from stowage.state.devices.requests import Candidate, ClaimOption, Match, RequestSet
from stowage.state.devices.search import Pick, Search, SearchResult
from stowage.state.interned import Interned
from stowage.state.nodes import Nodes

_UNSEARCHED = -1
_MAX_RESULTS = 1024


class _Available(Value, frozen=True):
    """What one location has for the requests at present."""

    candidates: tuple[Candidate, ...]
    pool_problem: str


class _Selection(NamedTuple):
    """The devices of a group that the requests select. It stays valid as those are allocated and freed."""

    group: DeviceGroup
    members: tuple[PoolDevice, ...]
    unused: tuple[Candidate, ...]
    """What each is as a candidate while nothing uses it."""


class _Solution(NamedTuple):
    result: SearchResult
    picks: tuple[Pick, ...]


class Allocator:
    def __init__(self, nodes: Nodes, inventory: DeviceInventory, requests: RequestSet) -> None:
        self._nodes, self._inventory, self._requests = nodes, inventory, requests
        self._version = 0
        self._outdated_rows: dict[int, None] = {}
        self._outdated_shared: dict[SharedLocation, None] = {}
        self._selections: dict[Location, _Selection] = {}
        self._local: dict[int, _Available] = {}
        self._shared: dict[SharedLocation, _Available] = {}
        self._numbered = True
        """Whether local devices' attributes may be numbered, since no shared device must match them."""
        self._access: SharedAccess | None = None
        self._local_column: Interned[_Available] = Interned(())
        self._solutions: dict[tuple[_Available | None, ...], _Solution] = {}
        self._result_ids: dict[SearchResult, int] = {}
        self._result_of_row: Ints = np.zeros(0, dtype=np.int64)

    def results(self, among: Mask) -> Iterator[tuple[SearchResult, Mask]]:
        """Each distinct result on these rows, with the rows that have it."""
        access = self._catch_up()
        if len(self._result_ids) > _MAX_RESULTS:
            self._result_ids.clear()
            self._result_of_row.fill(_UNSEARCHED)
        unsearched = (among & (self._result_of_row == _UNSEARCHED)).nonzero()[0]
        if len(unsearched):
            self._search_rows(unsearched, access)
        found = [
            (result, among & (self._result_of_row == number)) for result, number in self._result_ids.items()
        ]
        return ((result, rows) for result, rows in found if rows.any())

    def devices(self, row: int) -> list[tuple[ClaimOption, PoolDevice, Match]]:
        """The devices that one node would give, if it can meet the requests."""
        access = self._catch_up()
        locations: tuple[Location, ...] = (row, *access.locations[access.set_of_row[row]])
        solution = self._solve(self._available_to(row, access))
        selections = filter(None, map(self._selections.get, locations))
        listed = [pair for selection in selections for pair in self._with_use(selection)]
        listed.sort(key=lambda pair: pair[1].tried_last)
        if any(member.counters for member, _ in listed):
            reordered = [listed[position] for position in least_blocking_first([it for it, _ in listed])]
            better = self._search([candidate for _, candidate in reordered], "")
            if better.result == solution.result:  # The node was scored by that result, so keep to it.
                listed, solution = reordered, better
        return [
            (self._requests.options[option], listed[at][0], match) for option, at, match in solution.picks
        ]

    def _available_to(self, row: int, access: SharedAccess) -> tuple[_Available | None, ...]:
        return self._local.get(row), *map(self._shared.get, access.locations[access.set_of_row[row]])

    def _search_rows(self, rows: Ints, access: SharedAccess) -> None:
        if len(self._solutions) > 64 + 2 * len(self._nodes):
            self._solutions.clear()  # Most are for states that no node is in any more.
        states = access.set_of_row.take(rows) * len(self._local_column) + self._local_column.ids.take(rows)
        if len(rows) == 1:
            self._result_of_row[rows] = self._result_id(int(rows[0]), access)
            return
        _, examples, state_of_row = np.unique(states, return_index=True, return_inverse=True)
        numbers = np.full(len(examples), _UNSEARCHED)
        try:
            for state, row in enumerate(rows.take(examples).tolist()):
                numbers[state] = self._result_id(row, access)
        finally:
            self._result_of_row[rows] = numbers.take(state_of_row)

    def _result_id(self, row: int, access: SharedAccess) -> int:
        result = self._solve(self._available_to(row, access)).result
        return self._result_ids.setdefault(result, len(self._result_ids))

    def _solve(self, available: tuple[_Available | None, ...]) -> _Solution:
        solution = self._solutions.get(available)
        if solution is None:
            candidates = [each for part in available if part for each in part.candidates]
            candidates.sort(key=lambda each: each.tried_last)
            problem = max((part.pool_problem for part in available if part), default="")
            search = Search(self._requests, candidates, problem)
            solution = self._solutions[available] = _solution(search)
            self._nodes.work.spend(20 + len(candidates) + 2 * search.steps)
        return solution

    def _search(self, candidates: Sequence[Candidate], pool_problem: str) -> _Solution:
        return _solution(Search(self._requests, candidates, pool_problem))

    def _catch_up(self) -> SharedAccess:
        version = self._inventory.version()
        for location in self._inventory.changed_since(self._version):
            if isinstance(location, int):
                self._outdated_rows[location] = None
            else:
                self._outdated_shared[location] = None
        self._version = version
        if len(self._result_of_row) != len(self._nodes):
            self._local_column = Interned(map(self._local.get, range(len(self._nodes))))
            self._result_of_row = np.full(len(self._nodes), _UNSEARCHED)
        self._catch_up_on_shared()
        for row in list(self._outdated_rows):
            available = self._available(row, numbered=self._numbered)
            if available != self._local.get(row):
                self._local_column.set(row, available)
                self._result_of_row[row] = _UNSEARCHED
                self._local.pop(row, None)
                self._local.update({row: available} if available else {})
            del self._outdated_rows[row]
            self._nodes.work.spend(10 + len(self._inventory.group(row).members) // 2)
        access = self._inventory.shared_access(tuple(self._shared))
        if self._shared and access is not self._access:  # A node has changed, and may match other selectors.
            self._result_of_row.fill(_UNSEARCHED)
        self._access = access
        return access

    def _catch_up_on_shared(self) -> None:
        self._outdated_shared |= {
            location: None for location in self._shared if location not in self._inventory
        }
        if not self._outdated_shared:
            return
        for location in list(self._outdated_shared):
            available = self._available(location, numbered=False)
            if available != self._shared.get(location):
                self._result_of_row.fill(_UNSEARCHED)
                if available:
                    self._shared[location] = available
                else:
                    del self._shared[location]
            del self._outdated_shared[location]
        shared = (each for location in self._shared for each in self._selections[location].unused)
        numbered = not any(any(candidate.values) for candidate in shared)
        if numbered != self._numbered:
            self._numbered = numbered
            self._outdated_rows |= dict.fromkeys(self._local)
            for row in self._local:
                self._selections.pop(row, None)

    def _available(self, location: Location, *, numbered: bool) -> _Available | None:
        """`None` if the location has no bearing on the requests."""
        group, selection = self._inventory.group(location), self._selections.get(location)
        problem = group.problem if self._requests.wants_all else ""
        if selection is None or selection.group is not group:
            found = self._requests.candidates(group, numbered=numbered)
            if not any(found) and not problem:
                self._selections.pop(location, None)
                return None
            members = group.members if all(found) else tuple(compress(group.members, found))
            selection = self._selections[location] = _Selection(
                group, members, share(tuple(filter(None, found)))
            )
        return share(_Available(tuple([candidate for _, candidate in self._with_use(selection)]), problem))

    def _with_use(self, selection: _Selection) -> Iterator[tuple[PoolDevice, Candidate]]:
        """The selected devices as they are used now, less those that can have no bearing on the search."""
        uses, earmarked = self._inventory.use, self._inventory.earmarked
        sees_taken = self._requests.sees_taken
        for member, candidate in zip(selection.members, selection.unused, strict=True):
            use = uses.get(member.id)
            if earmarked and (kept := earmarked.get(member.id)):
                use = use + kept if use else kept
            if use and (use.owners or not candidate.shareable):
                if not sees_taken:
                    continue
                candidate = replace(candidate, taken=True)
            if candidate.shareable:
                consumed, capacities = use.consumed if use else {}, member.device.capacities.items()
                room = tuple((name, each.value - consumed.get(name, 0)) for name, each in capacities)
                candidate = replace(candidate, room=room)
            if member.counters and not use:
                left, pool = member.pool.left(less_earmarks=True), _pool_alias(member)
                if not sees_taken and any(need > left[counter] for counter, need in member.counters):
                    continue
                counters = tuple(
                    [((pool, counter), need, left[counter]) for counter, need in member.counters]
                )
                candidate = share(replace(candidate, counters=counters))
            yield member, candidate


def _solution(search: Search) -> _Solution:
    result = search.run()
    return _Solution(result, tuple(search.picks) if result.found else ())


def _pool_alias(member: PoolDevice) -> Hashable:
    """Tells apart the pools of one node, and is equal on all nodes where a pool is named after its node."""
    driver, pool, _ = member.id
    return driver, "" if len(member.pool.node_selections) == 1 and member.nodes == pool else pool
