"""Limits how many preemptors evict at a time, so that a burst of them does not hold up scheduling.

Each has one write in flight, and together they fill half of the API client. So pods are still judged and
bound while the rest wait here. Upstream also evicts apart from its scheduling cycle (KEP-4832).
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import count

from stowage.engine.preemption.victims import Identity, identity
from stowage.model.pod import Pod
from stowage.plugins.steps import Steps, UntilCalled

MAX_EVICTING = 16


class EvictionSlots:
    def __init__(self) -> None:
        self._free = MAX_EVICTING
        self._tickets = count()
        self._waiting: dict[int, Callable[[], None]] = {}
        """What ends each wait, by its ticket."""
        self._line: list[tuple[int, int]] = []
        """A heap of tickets by priority. One that has been hurried is in it more than once."""
        self._ticket_of: dict[Identity, int] = {}
        """By victim."""

    @property
    def are_waited_for(self) -> bool:
        return bool(self._waiting)

    def take(self, priority: int, victims: Sequence[Pod]) -> Steps[bool]:
        """Wait for a slot. The highest priority goes first. Returns whether there was a wait."""
        if self._free:
            self._free -= 1
            return False
        ticket = next(self._tickets)
        heapq.heappush(self._line, (-priority, ticket))
        self._ticket_of.update((identity(victim), ticket) for victim in victims)
        yield UntilCalled(lambda resume: self._waiting.update({ticket: resume}))
        for victim in victims:
            self._ticket_of.pop(identity(victim), None)
        return True

    def hurry(self, priority: int, leaving: Iterable[Pod]) -> None:
        """A pod of this priority counts on the victims of others, which therefore wait with its priority."""
        for ticket in {self._ticket_of.get(identity(pod)) for pod in leaving}:
            if ticket is not None:
                heapq.heappush(self._line, (-priority, ticket))

    def give_back(self) -> None:
        while self._line:
            if resume := self._waiting.pop(heapq.heappop(self._line)[1], None):
                resume()
                return
        self._free += 1
