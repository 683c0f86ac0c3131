"""The overlay through which the filters see a node without a preemptor's victims."""

from collections.abc import Iterator

import numpy as np

from stowage.engine.preemption.lineup import Lineup
from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.state.arrays import Ints, Mask
from stowage.state.overlay import Measure


def _amounts(sums: Ints, seats: Ints) -> Ints:
    """What the pod in each seat holds, from the running sums."""
    return sums[1:].take(seats) - sums.take(seats)


class Removal:
    """An overlay that takes off each row the first pods of its lineup, and the victims singled out so far."""

    def __init__(self, lineup: Lineup, among: Mask) -> None:
        self._lineup, self._among = lineup, among
        self.first: Ints = lineup.outranked * among
        """Per row, how many of the first pods of its lineup are taken off."""
        self._victims: list[tuple[Ints, Ints]] = []
        self._known: dict[Measure, tuple[Ints, Ints]] = {}
        """Each measure's running sums, and by row what the victims change."""

    def single_out(self, rows: Ints) -> Ints:
        """On these rows, keep off the pod that comes just after the first ones. Returns the seats."""
        seats: Ints = (self._lineup.first_seat + self.first).take(rows)
        self._victims.append((rows, seats))
        for sums, change in self._known.values():
            change[rows] -= _amounts(sums, seats)
        return seats

    def victims(self, row: int) -> list[Pod]:
        pods, first_seat = self._lineup.pods[row], self._lineup.first_seat[row]
        return [pods[seat - first_seat] for rows, seats in self._victims for seat in seats[rows == row]]

    def total(self, measure: Measure) -> Ints:
        sums, change = self._known.get(measure) or self._learn(measure)
        total: Ints = change - sums.take(self._lineup.first_seat + self.first)
        return total

    def pods(self, rows: list[int]) -> Iterator[tuple[int, Pod, int]]:
        lineup, asked = self._lineup, np.zeros_like(self._among)
        asked[rows] = True
        for row in (self.first * asked).nonzero()[0].tolist():
            for pod in lineup.pods[row][: self.first[row]]:
                yield row, pod, -1
        for hit, seats in self._victims:
            places = np.column_stack((hit, seats - lineup.first_seat[hit]))
            for row, index in places[asked[hit]].tolist():
                yield row, lineup.pods[row][index], -1

    def repelling_terms(self) -> tuple[PodTerm, ...]:
        return ()

    def _learn(self, measure: Measure) -> tuple[Ints, Ints]:
        sums, change = self._lineup.sums(measure, self._among), np.zeros_like(self.first)
        for rows, seats in self._victims:
            change[rows] -= _amounts(sums, seats)
        self._known[measure] = sums, change
        return sums, change
