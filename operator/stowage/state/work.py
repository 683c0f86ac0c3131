"""Counts the work that judging a pod takes, so that it can be stopped before it holds up other pods.

The core has no clock. So a loop whose length depends on what a pod, a claim or a bound pod asks calls `spend`
with an estimate, in microseconds of CPU. When the turn's allowance has run out, `spend` raises `TurnOver`,
and the engine later starts the same work again from the top (`engine/effort.py`). Two rules follow:

- Spend only where the state is whole, just after a result has been stored.
- Keep costly results in a cache that outlives the attempt, because that is how the next turn gets further.
  Work that grows with the cluster and is not kept must not be spent, or a large cluster would fail an
  ordinary pod.
"""

import math
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

INDEXING = "an index of the cluster"
"""The cause of work that serves every pod, whatever its rules. It counts towards no pod's limit."""


class TurnOver(BaseException):
    """Like `CancelledError`, this is no error, and passes through handlers of `Exception`."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        """What was being worked on, for the pod's status. If empty, the plugin's name is filled in."""


class Work:
    def __init__(self) -> None:
        self.spent = 0.0
        """Microseconds of all work so far."""
        self._turn_ends = math.inf

    def spend(self, microseconds: float, cause: str = "") -> None:
        """Outside a turn this only counts."""
        self.spent += microseconds
        if self.spent > self._turn_ends:
            raise TurnOver(cause)

    def count(self, microseconds: float) -> None:
        """For code that must not be stopped. If this uses the turn up, the next `spend` ends it."""
        self.spent += microseconds

    def within(self, microseconds: float, work: Callable[[], Result]) -> Result:
        """Run the work for one turn. Raises `TurnOver`, unless the allowance is infinite."""
        outer, self._turn_ends = self._turn_ends, self.spent + microseconds
        try:
            return work()
        finally:
            self._turn_ends = outer

    def unstopped(self, work: Callable[[], Result]) -> Result:
        """Run work that changes the state, and so must not be stopped half way."""
        return self.within(math.inf, work)
