"""What the pods below some priority request on each node: the most that a preemptor could free there."""

import numpy as np

from stowage.model.pod import Pod
from stowage.state.arrays import Ints, clamp
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes

_MAX_COLUMNS = 128


class Outranked:
    """A row is added up only when it is asked about, and again only if its pods have changed since."""

    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes = nodes
        self._changed: set[int] = set()
        self._editions: Ints = np.zeros(0, dtype=np.int64)
        self._columns: dict[tuple[int, str], tuple[Ints, Ints]] = {}
        """By priority and resource: the totals, and the edition of each row that they were made from."""
        feed.pod_counted.follow(self._pod_counted)

    def requests(self, priority: int, resource: str, rows: Ints) -> Ints:
        slots = self._nodes.slots
        if len(self._editions) != len(slots):
            self._editions = np.ones(len(slots), dtype=np.int64)
            self._columns.clear()
        if self._changed:
            self._editions[list(self._changed)] += 1
            self._changed.clear()
        if (priority, resource) not in self._columns:
            if len(self._columns) >= _MAX_COLUMNS:
                del self._columns[next(iter(self._columns))]
            self._columns[priority, resource] = np.zeros_like(self._editions), np.zeros_like(self._editions)
        totals, editions = self._columns[priority, resource]
        for row in rows[editions.take(rows) != self._editions.take(rows)].tolist():
            pods = slots[row].pods.values()
            total = sum(pod.demand.requests.get(resource, 0) for pod in pods if pod.priority < priority)
            totals[row], editions[row] = clamp(total), self._editions[row]
            self._nodes.work.count(1 + len(pods) / 10)
        return totals.take(rows)

    def _pod_counted(self, row: int, pod: Pod, sign: int) -> None:
        self._changed.add(row)
