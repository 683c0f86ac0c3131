"""What the pods below some priority hold on each node: the most that a preemptor could free there."""

from collections.abc import Iterator

import numpy as np

from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.state.arrays import Ints, clamp
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes
from stowage.state.overlay import Located, Measure

_MAX_COLUMNS = 128


class Outranked:
    """A row is added up only when it is asked about, and again only if its pods have changed since."""

    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self.nodes = nodes
        self._changed: set[int] = set()
        self._editions: Ints = np.zeros(0, dtype=np.int64)
        self._columns: dict[tuple[int, Measure], tuple[Ints, Ints]] = {}
        """By priority and measure: the totals, and the edition of each row that they were made from."""
        feed.pod_counted.follow(self._pod_counted)
        feed.namespaces_changed.follow(self._columns.clear)  # A measure may read a namespace's labels.

    def totals(self, priority: int, measure: Measure, rows: Ints) -> Ints:
        slots = self.nodes.slots
        if len(self._editions) != len(slots):
            self._editions = np.ones(len(slots), dtype=np.int64)
            self._columns.clear()
        if self._changed:
            self._editions[list(self._changed)] += 1
            self._changed.clear()
        if (priority, measure) not in self._columns:
            if len(self._columns) >= _MAX_COLUMNS:
                del self._columns[next(iter(self._columns))]
            self._columns[priority, measure] = np.zeros_like(self._editions), np.zeros_like(self._editions)
        totals, editions = self._columns[priority, measure]
        for row in rows[editions.take(rows) != self._editions.take(rows)].tolist():
            pods = slots[row].pods.values()
            total = sum(measure(pod) for pod in pods if pod.priority < priority)
            totals[row], editions[row] = clamp(total), self._editions[row]
            self.nodes.work.spend(1 + len(pods) / 5)
        return totals.take(rows)

    def _pod_counted(self, row: int, pod: Pod, sign: int) -> None:
        self._changed.add(row)


class WithoutOutranked:
    """The overlay that takes all the pods below a priority off some rows."""

    def __init__(self, outranked: Outranked, priority: int, rows: Ints) -> None:
        self._outranked, self._priority, self._rows = outranked, priority, rows

    def total(self, measure: Measure) -> Ints:
        column, rows = np.zeros(len(self._outranked.nodes), dtype=np.int64), self._rows
        if isinstance(measure, Located):
            rows = rows[np.isin(rows, list(measure.rows()))]
        column[rows] = -self._outranked.totals(self._priority, measure, rows)
        return column

    def pods(self, rows: list[int]) -> Iterator[tuple[int, Pod, int]]:
        for row in np.intersect1d(rows, self._rows).tolist():
            pods = self._outranked.nodes.slots[row].pods.values()
            yield from ((row, pod, -1) for pod in pods if pod.priority < self._priority)

    def repelling_terms(self) -> tuple[PodTerm, ...]:
        return ()
