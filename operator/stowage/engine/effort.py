"""Long work for one pod, done a turn at a time and given up at a limit.

`state/work.py` counts the work. When a turn is over, the work stops where it is and other pods go first. The
next turn starts again from the top, against the cluster as it is by then, and gets further because of what
the earlier turns have left in caches. So no verdict ever mixes two states of the cluster.
"""

from collections import Counter
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from stowage.plugins.base import Unevaluable
from stowage.plugins.steps import Pause, Step
from stowage.state.cluster import Cluster
from stowage.state.work import INDEXING, TurnOver

Result = TypeVar("Result")

# All in microseconds of counted work.
TURN = 120_000
SHORT_TURN = 20_000
"""What an attempt gets while the driver makes up for the long turns that went before."""
LIMIT = 3_000_000
LIMIT_A_NODE = 2_000
LIMIT_A_POD = 50
"""The limit grows with the cluster, as an ordinary pod may be the first to need an index of all of it."""


class TooCostly(Unevaluable):
    """The work has passed the limit. The message names what most of it went on."""


def _pause() -> Generator[Step, Any, None]:
    yield Pause()


def in_one_turn(
    cluster: Cluster, work: Callable[[], Result], otherwise: Result, allowance: float = SHORT_TURN
) -> Result:
    """For a question that cannot wait, and has a safe answer to fall back on."""
    try:
        return cluster.work.within(allowance, work)
    except TurnOver:
        return otherwise


class Effort:
    """The turns that one piece of work has used up."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.spent = 0.0
        self._causes: Counter[str] | None = None
        self.problem = ""
        """Set once the limit has been passed."""

    def take_turn(self, work: Callable[[], Result], allowance: float = TURN) -> Result:
        """Raises `TurnOver` if the work needs another turn, and `TooCostly` if it will get none."""
        if self.problem:
            raise TooCostly(self.problem)
        meter = self._cluster.work
        began = meter.spent
        try:
            result = meter.within(allowance, work)
        except TurnOver as over:
            if over.cause != INDEXING:
                self._used_up(meter.spent - began, over.cause)
            raise
        self.spent, self._causes = 0.0, None
        return result

    def finish(self, work: Callable[[], Result]) -> Result:
        """For a command, which keeps nobody waiting: every turn at once. Raises `TooCostly`."""
        while True:
            try:
                return self.take_turn(work)
            except TurnOver:
                continue

    def _used_up(self, spent: float, cause: str) -> None:
        self.spent += spent
        self._causes = self._causes or Counter()
        self._causes[cause] += 1
        cluster = self._cluster
        if self.spent > LIMIT + LIMIT_A_NODE * cluster.nodes.count + LIMIT_A_POD * len(cluster.pods.placed):
            ((cause, _),) = self._causes.most_common(1)
            self.problem = (
                f"it takes more work than one pod is allowed, most of it in {cause or 'preemption'}"
            )
            raise TooCostly(self.problem) from None


class Pacer:
    """Keeps a task that judges many pods, such as the search for a gang's place, to short turns.

        judge = partial(transaction.judge, pod, profile)
        verdict = yield from pacer.run(judge, transaction.let_pods_go_first)

    The limit holds for each call of `run` by itself. The task must bound the number of calls.
    """

    def __init__(self, cluster: Cluster, turn: float = TURN) -> None:
        self._cluster, self._turn = cluster, turn
        self._turn_began = cluster.work.spent

    def run(
        self, work: Callable[[], Result], pause: Callable[[], Generator[Any, Any, None]] = _pause
    ) -> Generator[Any, Any, Result]:
        """Yields what `pause` does, after which `work` must be right to call again. Raises `TooCostly`."""
        meter, effort = self._cluster.work, Effort(self._cluster)
        while True:
            if meter.spent - self._turn_began > self._turn / 2:
                yield from pause()
                self._turn_began = meter.spent
            try:
                return effort.take_turn(work, self._turn)
            except TurnOver:
                continue
