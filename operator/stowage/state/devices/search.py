"""The allocator: a depth-first search for the first set of one node's devices that meets every request.

It finds what kube-scheduler's does, but tries each set of devices once and not in every order, and passes
over a device that is just like one which has led nowhere.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from stowage.model.devices.claim_spec import MAX_DEVICES
from stowage.model.devices.device import Attribute
from stowage.model.pod_claims import Take, summed
from stowage.state.devices.requests import Candidate, Offer, RequestSet

MAX_PICKS = 256
MAX_REQUESTS = 128
"""Of one pod. These two keep the recursion within Python's limit."""


class Pick(NamedTuple):
    ask: int
    candidate: int
    offer: Offer


class Answer(NamedTuple):
    """What the filter needs to know of a search."""

    found: bool = False
    takes: tuple[tuple[Take, ...], ...] = ()
    """For each claim, what the devices found take from the node. Empty if none takes anything."""
    obstacle: str = ""
    """Something beside scarcity that stood in the way."""
    exhausted: bool = False
    failure: tuple[int, Offer] | None = None
    """A claim, and the offer whose selector failed."""


class _Stop(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Search:
    def __init__(self, question: RequestSet, candidates: Sequence[Candidate], flaw: str, limit: int) -> None:
        """`flaw` says that the candidates may not be all there are. `limit` bounds the devices tried."""
        self._question, self._candidates, self._flaw, self._limit = question, candidates, flaw, limit
        self.steps = 0
        self.picks: list[Pick] = []
        self._offers = [
            [Pick(ask, place, offer) for place, each in enumerate(candidates) if (offer := each.offers[ask])]
            for ask in range(len(question.asks))
        ]
        self._failing = [[pick for pick in picks if pick.offer.failure] for picks in self._offers]
        self._sizes = [0] * question.claims
        self._users: dict[int, list[int]] = {}
        """The claims for which each candidate has been picked."""
        self._spent: Counter[Hashable] = Counter()
        self._values: list[list[Attribute | None]] = [[] for _ in question.constraints]

    def run(self) -> Answer:
        try:
            if self._question.wants_all:
                self._check_all_are_known()
            if self._meet(0):
                return Answer(found=True, takes=self._takes())
        except _Stop as stop:
            return stop.answer
        return Answer(obstacle=max((each.obstacle for each in self._candidates), default=""))

    def _check_all_are_known(self) -> None:
        if self._flaw:
            raise _Stop(Answer(obstacle=self._flaw))
        for ask, failing in zip(self._question.asks, self._failing, strict=True):
            if failing and ask.option.number is None:
                raise _Stop(Answer(failure=(ask.claim, failing[0].offer)))

    def _takes(self) -> tuple[tuple[Take, ...], ...]:
        by_claim: list[list[Take]] = [[] for _ in self._sizes]
        for pick in self.picks:
            by_claim[self._question.asks[pick.ask].claim] += pick.offer.takes
        return tuple(map(summed, by_claim)) if any(by_claim) else ()

    def _meet(self, request: int) -> bool:
        """Meet this request and all later ones. On failure the picks are left as they were."""
        if request == len(self._question.requests):
            return True
        for ask in self._question.requests[request]:
            claim, option, _ = self._question.asks[ask]
            if option.number is None:
                if self._take_all(request, ask):
                    return True
            elif self._sizes[claim] + option.number <= MAX_DEVICES:
                if self._take_some(request, self._offers[ask], 0, option.number):
                    return True
                for pick in self._failing[ask]:
                    self._admits(pick)  # With no match found, one that cannot be judged is an error.
        return False

    def _take_all(self, request: int, ask: int) -> bool:
        wanted, before = [pick for pick in self._offers[ask] if self._has_room(pick, {})], len(self.picks)
        if 0 < len(wanted) <= MAX_DEVICES - self._sizes[self._question.asks[ask].claim]:
            for pick in wanted:
                if not self._admits(pick):
                    break
                self._push(pick)
            else:
                if self._meet(request + 1):
                    return True
        while len(self.picks) > before:
            self._pop()
        return False

    def _take_some(self, request: int, offers: list[Pick], start: int, count: int) -> bool:
        if not count:
            return self._meet(request + 1)
        fruitless: set[Candidate] = set()
        for place in range(start, len(offers)):
            pick = offers[place]
            candidate = self._candidates[pick.candidate]
            untouched = pick.candidate not in self._users
            if not self._admits(pick) or (untouched and candidate in fruitless):
                continue
            self._push(pick)
            if self._take_some(request, offers, place if candidate.shareable else place + 1, count - 1):
                return True
            self._pop()
            if untouched:
                fruitless.add(candidate)
        return False

    def _admits(self, pick: Pick) -> bool:
        self.steps += 1
        if self.steps > self._limit or len(self.picks) >= MAX_PICKS:
            raise _Stop(Answer(exhausted=True))
        claim, option, constraints = self._question.asks[pick.ask]
        candidate, users = self._candidates[pick.candidate], self._users.get(pick.candidate, ())
        rivals = () if candidate.shareable else users
        if claim in rivals if option.admin else candidate.taken or rivals:
            return False
        if pick.offer.failure:
            raise _Stop(Answer(failure=(claim, pick.offer)))
        return (
            pick.offer.usable
            and self._has_room(pick, self._spent)
            and (
                bool(users) or all(self._spent[key] + need <= left for key, need, left in candidate.counters)
            )
            and all(self._agrees(each, candidate.values[each]) for each in constraints)
        )

    def _has_room(self, pick: Pick, spent: dict[Hashable, int]) -> bool:
        room = self._candidates[pick.candidate].room
        return all(
            spent.get((pick.candidate, name), 0) + amount <= left
            for (name, amount), (_, left) in zip(pick.offer.consumed, room, strict=False)
        )

    def _agrees(self, constraint: int, value: Attribute | None) -> bool:
        earlier = self._values[constraint]
        if self._question.constraints[constraint].distinct_attribute:
            return value is not None and value not in earlier
        return value is not None and (not earlier or value == earlier[0])

    def _push(self, pick: Pick) -> None:
        claim, _, constraints = self._question.asks[pick.ask]
        self._spend(pick, 1)
        self.picks.append(pick)
        self._sizes[claim] += 1
        self._users.setdefault(pick.candidate, []).append(claim)
        for each in constraints:
            self._values[each].append(self._candidates[pick.candidate].values[each])

    def _pop(self) -> None:
        pick = self.picks.pop()
        claim, _, constraints = self._question.asks[pick.ask]
        self._sizes[claim] -= 1
        self._users[pick.candidate].pop()
        if not self._users[pick.candidate]:
            del self._users[pick.candidate]
        for each in constraints:
            self._values[each].pop()
        self._spend(pick, -1)

    def _spend(self, pick: Pick, sign: int) -> None:
        for name, amount in pick.offer.consumed:
            self._spent[pick.candidate, name] += sign * amount
        if pick.candidate not in self._users:
            for key, need, _ in self._candidates[pick.candidate].counters:
                self._spent[key] += sign * need
