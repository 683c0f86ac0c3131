"""Limits how many preemptors evict at a time, so that a burst of them does not hold up scheduling.

Each has one write in flight, and together they fill half of the API client. So pods are still judged and
bound while the rest wait here. Upstream also evicts apart from its scheduling cycle (KEP-4832).
"""

import heapq
from collections.abc import Callable
from itertools import count

from stowage.plugins.steps import Task, UntilCalled

MAX_EVICTING = 16


class EvictionSlots:
    def __init__(self) -> None:
        self._free = MAX_EVICTING
        self._waiting: list[tuple[int, int, Callable[[], None]]] = []
        self._order = count()

    def take(self, priority: int) -> Task:
        """Wait for a slot. The highest priority goes first."""

        def enlist(resume: Callable[[], None]) -> None:
            heapq.heappush(self._waiting, (-priority, next(self._order), resume))

        if self._free:
            self._free -= 1
        else:
            yield UntilCalled(enlist)

    def give_back(self) -> None:
        if self._waiting:
            _, _, resume = heapq.heappop(self._waiting)
            resume()
        else:
            self._free += 1
