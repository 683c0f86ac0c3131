"""What some nodes have free, and which of a set of pod shapes fit each, at a cost that no shape adds to."""

from collections.abc import Callable, Container, Mapping
from functools import lru_cache, reduce
from operator import iand
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stowage.state.arrays import Floats, Ints
from stowage.state.supply import Supply

MAX_SHAPES = 64
ShapeSets = NDArray[np.uint64]
"""For each node a set of shapes, one bit a shape."""

Rows = Ints | None
"""`None` is all of them. Where most rows are wanted, it is quicker to work on all than to pick those out."""

_LEVELS = 4096
"""Amounts are compared in steps of this share of the largest node. That is exact for whole units."""
_Column = TypeVar("_Column", Floats, ShapeSets)
_BIT = np.uint64(1) << np.arange(MAX_SHAPES, dtype=np.uint64)
_BITS_OF_BYTE = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(np.float64)
_BYTE_OFFSETS = 256 * np.arange(8)[:, None]


def is_most(some: int, rows: int) -> bool:
    return 2 * some > rows


def pick(column: _Column, rows: Rows) -> _Column:
    return column if rows is None else column.take(rows)


@lru_cache(4)
def _zeros(length: int) -> Floats:
    return np.zeros(length)


def raise_to_zero(column: Floats) -> Floats:
    """Changes the column in place. NumPy does this twice as fast against a column as against a number."""
    return np.maximum(column, _zeros(len(column)), out=column)


def units_fed(units: Floats, free: Mapping[str, Floats], feeding: Mapping[str, float]) -> Floats:
    """How many of the units the free room can feed, given how many one of each resource feeds."""
    fed = units
    for name, units_a_one in feeding.items():
        enough_for = free[name] * units_a_one
        fed = np.minimum(fed, enough_for, out=enough_for)
    return fed


class FreeRoom(dict[str, Floats]):
    """By resource, a column of free amounts. Each is worked out when it is first asked for."""

    def __init__(self, supply: Supply, column: Callable[[str], Floats]) -> None:
        self._supply, self._column = supply, column
        self._changes: dict[str, tuple[Floats, list[int]]] = {}
        self._levels: dict[str, Ints] = {}

    @classmethod
    def now(cls, supply: Supply) -> "FreeRoom":
        def column(resource: str) -> Floats:
            counts = supply.counts(resource)
            return raise_to_zero(counts.allocatable - counts.requested)

        return cls(supply, column)

    def __missing__(self, resource: str) -> Floats:
        column = self[resource] = self._column(resource)
        return column

    def on(self, rows: Rows) -> "FreeRoom":
        return FreeRoom(self._supply, lambda resource: pick(self[resource], rows))

    def levels(self, resource: str) -> Ints:
        if resource not in self._levels:
            self._levels[resource] = _levels(self[resource], self._supply.offer(resource).largest)
        return self._levels[resource]

    def changed_rows(self, resource: str, earlier: Floats) -> list[int]:
        if resource not in self._changes or self._changes[resource][0] is not earlier:
            self._changes[resource] = earlier, (self[resource] != earlier).nonzero()[0].tolist()
        return self._changes[resource][1]

    def less(self, needs: Mapping[str, int]) -> "FreeRoom":
        def column(resource: str) -> Floats:
            need = needs.get(resource)
            return raise_to_zero(self[resource] - float(need)) if need else self[resource]

        return FreeRoom(self._supply, column)


def _levels(amounts: Floats, largest: float) -> Ints:
    return (amounts * (_LEVELS / max(largest, 1))).astype(np.int64)


class ShapeIndex:
    """For each resource a table, from an amount to the shapes that ask for no more than that."""

    def __init__(self, supply: Supply, resources: list[str], needs: Floats) -> None:
        """`needs` has a row a resource and a column a shape. No shape is larger than every node."""
        self._tables: dict[str, ShapeSets] = {}
        for resource, amounts in zip(resources, needs, strict=True):
            levels = _levels(amounts, supply.offer(resource).largest)
            table = np.zeros(levels.max(initial=0) + 1, dtype=np.uint64)
            np.bitwise_or.at(table, levels, _BIT[: len(levels)])
            self._tables[resource] = np.bitwise_or.accumulate(table)

    def fitting(self, free: FreeRoom) -> ShapeSets:
        return reduce(iand, (self._fitting_in(name, free) for name in self._tables))

    def still_fitting(self, fitting: ShapeSets, left: FreeRoom, taken: Container[str]) -> ShapeSets:
        """Those of the shapes that fit now which will once a pod has taken of these resources."""
        for name in self._tables:
            if name in taken:
                still = self._fitting_in(name, left)
                fitting = np.bitwise_and(still, fitting, out=still)
        return fitting

    def _fitting_in(self, resource: str, free: FreeRoom) -> ShapeSets:
        return self._tables[resource].take(free.levels(resource), mode="clip")


class ShapeWeights:
    """Sums a weight a shape over sets of shapes, by looking up each byte of a set."""

    def __init__(self, weights: Floats) -> None:
        padded = np.zeros(MAX_SHAPES)
        padded[: len(weights)] = weights
        self._by_byte = (padded.reshape(8, 8) @ _BITS_OF_BYTE.T).ravel()

    def sums(self, sets: ShapeSets) -> Floats:
        sums: Floats = self._by_byte.take(_bytes(sets)).sum(axis=0)
        return sums


def totals_by_shape(sets: ShapeSets, amounts: Floats) -> Floats:
    """For each shape, the sum of the amounts of the nodes whose set has it."""
    by_byte = np.bincount(_bytes(sets).ravel(), np.tile(amounts, 8), 8 * 256)
    totals: Floats = (by_byte.reshape(8, 256) @ _BITS_OF_BYTE).ravel()
    return totals


def _bytes(sets: ShapeSets) -> Ints:
    """Eight rows, one for each byte of the sets, as indexes into a table of 256 entries a byte."""
    parts = sets.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8).T
    indexes: Ints = np.add(parts, _BYTE_OFFSETS, order="C")
    return indexes
