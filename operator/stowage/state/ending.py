"""What each node would get back if its pods that end by themselves, or are terminating, were gone."""

import numpy as np

from stowage.model.pod import Pod
from stowage.state.arrays import Ints, clamp
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes

_MAX_COLUMNS = 32


def will_end(pod: Pod) -> bool:
    return pod.ends or pod.terminating


class Ending:
    """Only a gang that reserves room asks, so nothing is kept or followed until then."""

    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self._columns: dict[str, Ints] = {}
        self._stale: set[int] | None = None

    def requested(self, resource: str) -> Ints:
        size = len(self._nodes)
        if self._stale is None:
            stale = self._stale = set[int]()
            self._feed.pod_counted.follow(lambda row, pod, sign: stale.add(row))
        if len(self._columns) > _MAX_COLUMNS or any(len(each) != size for each in self._columns.values()):
            self._columns.clear()
        for name, column in self._columns.items():
            for row in self._stale:
                column[row] = self._sum(row, name)
        self._stale.clear()
        if resource not in self._columns:
            self._columns[resource] = np.array(
                [self._sum(row, resource) for row in range(size)], dtype=np.int64
            )
        return self._columns[resource]

    def _sum(self, row: int, resource: str) -> int:
        pods = self._nodes.slots[row].pods.values()
        return clamp(sum(pod.demand.requests.get(resource, 0) for pod in pods if will_end(pod)))
