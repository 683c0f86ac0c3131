"""A sparse count per row that changes in constant time and reads as arrays."""

from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from stowage.state.arrays import Floats, Ints


class Tally:
    __slots__ = ("_counts", "_rows", "_slots")

    def __init__(self) -> None:
        self._slots: dict[int, int] = {}
        self._rows = array("q")
        self._counts = array("d")

    def __len__(self) -> int:
        """How many rows have a count."""
        return len(self._slots)

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __getitem__(self, row: int) -> int:
        slot = self._slots.get(row)
        return 0 if slot is None else int(self._counts[slot])

    def add(self, row: int, count: int) -> None:
        slot = self._slots.get(row)
        if slot is None:
            self._slots[row] = len(self._rows)
            self._rows.append(row)
            self._counts.append(count)
        elif self._counts[slot] + count:
            self._counts[slot] += count
        else:
            del self._slots[row]
            last_row, last_count = self._rows.pop(), self._counts.pop()
            if last_row != row:
                self._slots[last_row] = slot
                self._rows[slot], self._counts[slot] = last_row, last_count

    def less(self, others: Iterable["Tally"]) -> "Tally":
        """A new tally, without the counts of some parts of this one."""
        rest = Tally()
        rest._slots, rest._rows, rest._counts = self._slots.copy(), self._rows[:], self._counts[:]
        for other in others:
            for row, count in zip(other._rows, other._counts, strict=True):
                rest.add(row, -int(count))
        return rest

    def times(self, factor: int) -> "Tally":
        scaled = self.less(())
        scaled._counts = array("d", (self.counts * factor).tobytes())
        return scaled

    @property
    def rows(self) -> Ints:
        return np.array(self._rows)

    @property
    def counts(self) -> Floats:
        return np.array(self._counts)

    def dense(self, size: int) -> Floats:
        column = np.zeros(size)
        column[self.rows] = self.counts
        return column


def joined(tallies: Sequence[Tally]) -> tuple[Ints, Floats]:
    """The rows and counts of all the tallies, end to end. A row may come more than once."""
    rows, counts = array("q"), array("d")
    for tally in tallies:
        rows += tally._rows
        counts += tally._counts
    return np.asarray(rows), np.asarray(counts)


K = TypeVar("K", bound=Hashable)


class Tallies(dict[K, Tally]):
    """A tally for each key that is in use, freed with its last count."""

    def add(self, key: K, row: int, count: int) -> None:
        tally = self.get(key)
        if tally is None:
            tally = self[key] = Tally()
        tally.add(row, count)
        if not tally:
            del self[key]
