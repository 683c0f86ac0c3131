"""The boundary that keeps a bug of ours from stopping the scheduler.

Work that is done for one object runs through `confine`. If it raises, the error is reported and the engine
goes on with the other objects. That is safe only while the state is whole. An error in the middle of an
update marks the cluster as damaged instead: the engine then decides nothing more, and its driver builds a new
one.
"""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from stowage.engine.effects import Effect, Fault
from stowage.model.meta import Record
from stowage.state.cluster import Cluster

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class FaultBoundary:
    def __init__(self, cluster: Cluster, outbox: list[Effect]) -> None:
        self._cluster, self._outbox = cluster, outbox

    def confine(
        self, about: Record | None, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result | Fault:
        """What the work returns, or else its fault, which has been reported."""
        try:
            return work(*arguments)
        except Exception as error:
            return self.report(about, error)

    def report(self, about: Record | None, error: Exception) -> Fault:
        fault = Fault(about, error, self._cluster.damaged)
        self._outbox.append(fault)
        return fault

    def require_no_transaction(self) -> None:
        """For the moment before other work may run, which must never see a transaction's trial state."""
        if self._cluster.feed.open_transactions:
            raise RuntimeError("a task waits while its transaction is open")


def internal_error(error: Exception) -> str:
    return f"Stowage cannot evaluate this pod: internal error ({type(error).__name__}); see its log"
