"""A depth-first search for a set of one node's devices that meets every request.

It first goes through the requests and devices in kube-scheduler's order (structured/internal in
k8s.io/dynamic-resource-allocation), and so finds the same devices. Unlike kube-scheduler, it tries each set
of devices only once, and passes over a device that is just like one which has led nowhere.

That order can still take for ever when an early request takes the devices that a late one needs. So after a
few steps the search starts again with the request that has the least choice, and looks ahead after each
device. The order in which a claim lists its requests then no longer matters.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from stowage.model.devices.claim_spec import MAX_DEVICES
from stowage.model.pod_claims import Take, summed
from stowage.state.devices.bounds import can_be_shared_out, narrow_by_constraints
from stowage.state.devices.requests import Candidate, Match, RequestSet, Values

MAX_PICKS = 256
MAX_REQUESTS = 128
"""The most devices and requests of one pod. They keep the recursion within Python's limit."""
MAX_STEPS = 50_000
"""Devices tried on one node, beyond a few passes over them all."""
_STEPS_IN_LISTED_ORDER = 500
_MAX_SUBREQUESTS = 8


class Pick(NamedTuple):
    option: int
    candidate: int
    match: Match


class SearchResult(NamedTuple):
    """What the filter and the scorer need to know of a search."""

    found: bool = False
    takes: tuple[tuple[Take, ...], ...] = ()
    """For each claim, what the devices found take from the node. Empty if none takes anything."""
    preference: int = 0
    """The sum of `subrequest_score` over the `firstAvailable` subrequests that were chosen."""
    problem: str = ""
    """Why some devices could not be considered, such as an incomplete pool."""
    timed_out: bool = False
    failure: tuple[int, Match] | None = None
    """A claim, and the match whose selector failed."""


def subrequest_score(rank: int) -> int:
    """As `computeScore` in kube-scheduler's dynamicresources.go: 8 for a first choice, 7 for a second."""
    return _MAX_SUBREQUESTS - rank


class _Stop(Exception):
    def __init__(self, result: SearchResult) -> None:
        self.result = result


class _OutOfSteps(Exception):
    pass


class Search:
    def __init__(self, requests: RequestSet, candidates: Sequence[Candidate], pool_problem: str) -> None:
        """`pool_problem` says that the candidates may not be all there are."""
        self._requests, self._options = requests, requests.options
        self._candidates, self._pool_problem = candidates, pool_problem
        self.steps = 0
        self.picks: list[Pick] = []
        self._selected = {
            option: [position for position, each in enumerate(candidates) if each.matches[option]]
            for option in {each.twin for each in self._options}
        }
        """The candidates that each option selects. Options that are twins share the first one's entry."""
        self._one_pass = sum(len(self._selected[each.twin]) for each in self._options)
        """The steps that it takes to look at each request's candidates once, as any search may."""
        self._limit = MAX_STEPS + 4 * self._one_pass
        self._order: Sequence[range] = requests.requests
        self._looks_ahead = False
        self._sizes = [0] * requests.claims
        self._users: dict[int, list[int]] = {}
        """The claims for which each candidate has been picked."""
        self._spent: Counter[Hashable] = Counter()
        self._values: list[list[Values]] = [[] for _ in requests.constraints]
        """For each constraint, after each pick: the values that all picks share, or that any of them has."""

    def run(self) -> SearchResult:
        try:
            if self._requests.wants_all:
                self._check_all_are_known()
            if self._is_plausible() and self._search():
                self.picks.sort(key=lambda pick: pick.option)
                ranks = (self._options[option].rank for option in {pick.option for pick in self.picks})
                preference = sum(subrequest_score(rank) for rank in ranks if rank >= 0)
                return SearchResult(found=True, takes=self._takes(), preference=preference)
        except _Stop as stop:
            return stop.result
        except _OutOfSteps:
            return SearchResult(timed_out=True)
        return SearchResult(problem=max([each.problem for each in self._candidates], default=""))

    def _is_plausible(self) -> bool:
        """A selector that fails must be reported if the search gets to it, so nothing is ruled out then."""
        if any(self._match(option, it).failure for option, found in self._selected.items() for it in found):
            return True
        return narrow_by_constraints(self._requests, self._candidates, self._selected) and (
            len(self._order) == 1 or can_be_shared_out(self._demands(0))
        )

    def _search(self) -> bool:
        limit, self._limit = self._limit, self.steps + _STEPS_IN_LISTED_ORDER + 2 * self._one_pass
        try:
            return self._meet(0)
        except _OutOfSteps:
            while self.picks:
                self._pop()
        self._order, self._limit = sorted(self._order, key=self._least_choice_first), limit
        self._looks_ahead = True
        return self._meet(0)

    def _least_choice_first(self, request: range) -> tuple[object, ...]:
        """A sort key. Requests with subrequests stay first and in order, which keeps their preferences."""
        if len(request) > 1:
            return (0,)
        each = self._options[request[0]]
        selected, count = self._selected[each.twin], each.option.number
        return 1, len(selected) / count if count else 0, selected, len(each.constraints), each.twin

    def _check_all_are_known(self) -> None:
        """A request for `All` cannot be met while a pool is incomplete or a selector fails on any device."""
        if self._pool_problem:
            raise _Stop(SearchResult(problem=self._pool_problem))
        for each in self._options:
            for position in self._selected[each.twin] if each.option.number is None else ():
                if (match := self._match(each.twin, position)).failure:
                    raise _Stop(SearchResult(failure=(each.claim, match)))

    def _takes(self) -> tuple[tuple[Take, ...], ...]:
        by_claim: list[list[Take]] = [[] for _ in self._sizes]
        for pick in self.picks:
            by_claim[self._options[pick.option].claim] += pick.match.takes
        return tuple(map(summed, by_claim)) if any(by_claim) else ()

    def _meet(self, turn: int, start: int = 0) -> bool:
        """Meet this request of the order and all later ones. On failure the picks are left as they were.

        `start` is where the request before left off in its candidates. A request that is its twin goes on
        from there, since exchanging their devices would change nothing.
        """
        if turn == len(self._order):
            return True
        request, before = self._order[turn], self._order[turn - 1]
        if len(request) + len(before) > 2 or self._options[request[0]].twin != self._options[before[0]].twin:
            start = 0
        for option in request:
            each = self._options[option]
            if each.option.number is None:
                if self._take_all(turn, option):
                    return True
            elif self._sizes[each.claim] + each.option.number <= MAX_DEVICES:
                if self._take_some(turn, option, start, each.option.number):
                    return True
                for position in self._selected[each.twin]:
                    if self._match(option, position).failure:
                        self._admits(option, position)  # With no device found, this is an error.
        return False

    def _take_all(self, turn: int, option: int) -> bool:
        each, before = self._options[option], len(self.picks)
        wanted = [it for it in self._selected[each.twin] if self._has_room(option, it, {})]
        if 0 < len(wanted) <= MAX_DEVICES - self._sizes[each.claim]:
            for position in wanted:
                if not self._admits(option, position):
                    break
                self._push(option, position)
            else:
                if self._meet(turn + 1):
                    return True
        while len(self.picks) > before:
            self._pop()
        return False

    def _take_some(self, turn: int, option: int, start: int, count: int) -> bool:
        if not count:
            return self._meet(turn + 1, start)
        selected = self._selected[self._options[option].twin]
        if self._looks_ahead:
            own = self._demand(count, [(option, selected[start:])])
            if not can_be_shared_out([own, *self._demands(turn + 1)]):
                return False
        fruitless: set[Candidate] = set()
        for index in range(start, len(selected)):
            position = selected[index]
            candidate, untouched = self._candidates[position], position not in self._users
            if not self._admits(option, position) or (untouched and candidate in fruitless):
                continue
            self._push(option, position)
            if self._take_some(turn, option, index if candidate.shareable else index + 1, count - 1):
                return True
            self._pop()
            if untouched:
                fruitless.add(candidate)
        return False

    def _demands(self, turn: int) -> Iterator[tuple[int, list[int]]]:
        """The least that the requests from this turn on need. Twins are one demand."""
        counts = Counter[tuple[int, ...]]()
        for request in self._order[turn:]:
            options = [self._options[option] for option in request]
            counts[tuple(each.twin for each in options)] += min(each.option.number or 1 for each in options)
        for twins, count in counts.items():
            yield self._demand(count, [(option, self._selected[option]) for option in twins])

    def _demand(self, count: int, selections: list[tuple[int, list[int]]]) -> tuple[int, list[int]]:
        """How many devices of its own a request needs, and those that it could still have."""
        found: dict[int, None] = {}
        for option, selected in selections:
            for position in selected:
                if self._is_free(option, position) and self._fits(option, position):
                    if self._candidates[position].shareable or self._options[option].option.admin:
                        return 0, []
                    found[position] = None
        return count, list(found)

    def _match(self, option: int, position: int) -> Match:
        match = self._candidates[position].matches[option]
        assert match
        return match

    def _admits(self, option: int, position: int) -> bool:
        """Whether the option can have this candidate next. A selector that failed on it ends the search."""
        if not self._is_free(option, position):
            return False
        if (match := self._match(option, position)).failure:
            raise _Stop(SearchResult(failure=(self._options[option].claim, match)))
        return self._fits(option, position)

    def _is_free(self, option: int, position: int) -> bool:
        """Whether no claim is in the way. Each call is one step of the search."""
        self.steps += 1
        if self.steps > self._limit or len(self.picks) >= MAX_PICKS:
            raise _OutOfSteps
        each, candidate = self._options[option], self._candidates[position]
        claims = () if candidate.shareable else self._users.get(position, ())
        return each.claim not in claims if each.option.admin else not (candidate.taken or claims)

    def _fits(self, option: int, position: int) -> bool:
        candidate, spent = self._candidates[position], self._spent
        if not self._match(option, position).usable:
            return False
        for constraint in self._options[option].constraints:
            if not self._agrees(constraint, candidate.values[constraint]):
                return False
        if position not in self._users:
            for key, need, left in candidate.counters:
                if spent.get(key, 0) + need > left:
                    return False
        return not candidate.shareable or self._has_room(option, position, spent)

    def _has_room(self, option: int, position: int, spent: dict[Hashable, int]) -> bool:
        consumed, room = self._match(option, position).consumed, self._candidates[position].room
        return all(
            spent.get((position, name), 0) + amount <= left
            for (name, amount), (_, left) in zip(consumed, room, strict=False)
        )

    def _agrees(self, constraint: int, values: Values) -> bool:
        earlier = self._values[constraint]
        if not values or not earlier:
            return bool(values)
        must_differ = bool(self._requests.constraints[constraint].distinct_attribute)
        return values.isdisjoint(earlier[-1]) == must_differ

    def _push(self, option: int, position: int) -> None:
        each, pick = self._options[option], Pick(option, position, self._match(option, position))
        self._spend(pick, 1)
        self.picks.append(pick)
        self._sizes[each.claim] += 1
        self._users.setdefault(position, []).append(each.claim)
        for constraint in each.constraints:
            values, earlier = self._candidates[position].values[constraint], self._values[constraint]
            if earlier:
                must_differ = self._requests.constraints[constraint].distinct_attribute
                values = values | earlier[-1] if must_differ else values & earlier[-1]
            earlier.append(values)

    def _pop(self) -> None:
        pick = self.picks.pop()
        each = self._options[pick.option]
        self._sizes[each.claim] -= 1
        self._users[pick.candidate].pop()
        if not self._users[pick.candidate]:
            del self._users[pick.candidate]
        for constraint in each.constraints:
            self._values[constraint].pop()
        self._spend(pick, -1)

    def _spend(self, pick: Pick, sign: int) -> None:
        for name, amount in pick.match.consumed:
            self._spent[pick.candidate, name] += sign * amount
        if pick.candidate not in self._users:
            for key, need, _ in self._candidates[pick.candidate].counters:
                self._spent[key] += sign * need
