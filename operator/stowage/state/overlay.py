"""What-ifs, asked of all nodes at once.

An overlay adds pods to rows or takes pods off them, and each row is judged as if only its own changes had
been made. That is how kube-scheduler treats both nominated pods and the victims of preemption, so a filter
that honours an overlay serves both, and the state itself is never changed for a question.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.state.arrays import LIMIT, Ints, clamp

Measure = Callable[[Pod], int]
"""Overlays cache by measure, so it must be hashable and equal for equal questions, such as a `Value`."""


@runtime_checkable
class Located(Protocol):
    """A measure that knows where to look, so that a new one is not tried on every placed pod."""

    def rows(self) -> Iterable[int]:
        """On all others it is zero for every placed pod."""


class Overlay(Protocol):
    def total(self, measure: Measure) -> Ints | None:
        """Per row, the measure of the pods added less that of the pods removed. `None` stands for zeros."""

    def pods(self, rows: list[int]) -> Iterable[tuple[int, Pod, int]]:
        """Each change on these rows as its row, its pod, and 1 for an addition or -1 for a removal."""

    def repelling_terms(self) -> Iterable[PodTerm]:
        """The required anti-affinity terms of the pods that are added."""


class Without:
    """Takes the given pods off one row."""

    def __init__(self, size: int, row: int, pods: Sequence[Pod]) -> None:
        self._size, self._row, self._pods = size, row, pods

    def total(self, measure: Measure) -> Ints:
        column = np.zeros(self._size, dtype=np.int64)
        column[self._row] = clamp(-sum(map(measure, self._pods)))
        return column

    def pods(self, rows: list[int]) -> Iterable[tuple[int, Pod, int]]:
        return [(self._row, pod, -1) for pod in self._pods] if self._row in rows else ()

    def repelling_terms(self) -> Iterable[PodTerm]:
        return ()


def both(first: Overlay | None, second: Overlay | None) -> Overlay | None:
    return _Both(first, second) if first and second else first or second


class _Both:
    """Two overlays at once."""

    def __init__(self, first: Overlay, second: Overlay) -> None:
        self._first, self._second = first, second

    def total(self, measure: Measure) -> Ints | None:
        first, second = self._first.total(measure), self._second.total(measure)
        if first is None or second is None:
            return second if first is None else first
        total: Ints = first + second
        return np.minimum(np.maximum(total, -LIMIT, out=total), LIMIT, out=total)

    def pods(self, rows: list[int]) -> Iterator[tuple[int, Pod, int]]:
        yield from self._first.pods(rows)
        yield from self._second.pods(rows)

    def repelling_terms(self) -> Iterator[PodTerm]:
        yield from self._first.repelling_terms()
        yield from self._second.repelling_terms()
