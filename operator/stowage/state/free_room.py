"""What some nodes have free, and which of a set of pod shapes fit each, at a cost that no shape adds to."""

from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stowage.state.arrays import Floats, Ints
from stowage.state.supply import Supply

MAX_SHAPES = 64
ShapeSets = NDArray[np.uint64]
"""For each node a set of shapes, one bit a shape."""

_LEVELS = 4096
"""Amounts are compared in steps of this share of the largest node. That is exact for whole units."""
_BIT = np.uint64(1) << np.arange(MAX_SHAPES, dtype=np.uint64)
_BITS_OF_BYTE = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(np.float64)
_BYTE_OFFSETS = 256 * np.arange(8)[:, None]


class FreeRoom(dict[str, Floats]):
    """By resource, a column of free amounts. Each is worked out when it is first asked for."""

    def __init__(self, supply: Supply, column: Callable[[str], Floats]) -> None:
        self._supply, self._column = supply, column
        self._levels: dict[str, Ints] = {}
        self._lowest: dict[str, int] = {}

    @classmethod
    def now(cls, supply: Supply) -> "FreeRoom":
        def column(resource: str) -> Floats:
            counts = supply.counts(resource)
            return np.maximum(counts.allocatable - counts.requested, 0)

        return cls(supply, column)

    def __missing__(self, resource: str) -> Floats:
        column = self[resource] = self._column(resource)
        return column

    def on(self, indexes: Ints) -> "FreeRoom":
        return FreeRoom(self._supply, lambda resource: self[resource].take(indexes))

    def less(self, needs: Mapping[str, int]) -> "FreeRoom":
        def column(resource: str) -> Floats:
            need = needs.get(resource)
            return np.maximum(self[resource] - float(need), 0) if need else self[resource]

        return FreeRoom(self._supply, column)

    def levels(self, resource: str) -> Ints:
        if resource not in self._levels:
            self._levels[resource] = _levels(self[resource], self._supply.offer(resource).largest)
        return self._levels[resource]

    def lowest_level(self, resource: str) -> int:
        if resource not in self._lowest:
            self._lowest[resource] = int(self.levels(resource).min(initial=_LEVELS))
        return self._lowest[resource]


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
        # A resource of which every node has enough for the largest shape, as is usual for `pods`, bars none.
        scarce = [each for each in self._tables.items() if free.lowest_level(each[0]) < len(each[1]) - 1]
        tables = scarce or islice(self._tables.items(), 1)
        first, *others = (table.take(free.levels(name), mode="clip") for name, table in tables)
        for each in others:
            first &= each
        return first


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
