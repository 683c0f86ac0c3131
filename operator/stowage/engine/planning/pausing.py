"""The planner is a generator that yields every few milliseconds, so that its caller can let pods go first."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from stowage.engine.effort import SHORT_TURN, Pacer
from stowage.engine.transaction import Transaction
from stowage.state.cluster import Cluster

_SLICE = 200
T = TypeVar("T")
Yielded = TypeVar("Yielded")


def in_slices(items: Iterable[T]) -> Iterator[list[T]]:
    """As many objects at a time as a few milliseconds allow."""
    rest = iter(items)
    while some := list(islice(rest, _SLICE)):
        yield some


def in_turns(cluster: Cluster, transaction: Transaction, work: Callable[[], T]) -> Generator[None, None, T]:
    """Pause, and do one pod's work. What a turn leaves half done is rolled back. Raises `TooCostly`."""
    savepoint = transaction.savepoint()

    def start_again() -> Generator[None, None, None]:
        transaction.rollback(savepoint)
        yield

    yield
    return (yield from Pacer(cluster, SHORT_TURN).run(work, start_again))


def yielding(value: Yielded, steps: Generator[object, None, T]) -> Generator[Yielded, None, T]:
    """Run the steps, and yield this value at each of their pauses."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        yield value
