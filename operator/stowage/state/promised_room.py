"""Room on nodes that is promised to pods which are not there yet.

A promised pod is not counted among its node's pods. Filters see it through an overlay instead, because
whether it stands in the way depends on who is asking.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.state.arrays import Ints, clamp
from stowage.state.changes import Change, Changed, pod_left
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.nodes import Nodes
from stowage.state.overlay import Measure

ANY_PRIORITY = -(2**31)
_MAX_SUMS = 64


class Promise(NamedTuple):
    pod: Pod
    node_name: str
    row: int
    needs: tuple[object, ...]
    """Those of the pod before it was charged for its devices."""


class _Sum:
    """One measure, added up on each row over the promised pods of some priority or higher."""

    def __init__(self, size: int) -> None:
        self.exact: dict[int, int] = {}
        self.column: Ints = np.zeros(size, dtype=np.int64)

    def add(self, row: int, amount: int) -> None:
        if amount:
            total = self.exact.pop(row, 0) + amount
            self.column[row] = clamp(total)
            if total:
                self.exact[row] = total


class PromisedRoom:
    """A pod may be in only one of these at a time."""

    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.by_pod: dict[str, Promise] = {}
        self.by_row: dict[int, dict[str, Promise]] = {}
        self._repelling: Counter[PodTerm] = Counter()
        self._sums: dict[tuple[int, Measure], _Sum] = {}
        self._size = len(nodes)
        # A measure may read more than the pod: its namespace's labels, our policies, or its node's volumes.
        feed.namespaces_changed.follow(self._sums.clear)
        feed.policies_changed.follow(self._sums.clear)
        feed.mounts_changed.follow(self._measure_again)

    def node_of(self, key: str) -> str:
        promise = self.by_pod.get(key)
        return promise.node_name if promise else ""

    def set(self, pod: Pod, node_name: str) -> None:
        """Promise the pod room on the node, or with no name withdraw the promise."""
        old = self.by_pod.get(pod.key)
        if not old or (old.node_name, old.needs) != (node_name, pod.needs()):
            self.clear(pod.key)
            if node_name:
                self.restore(Promise(pod, node_name, -1, pod.needs()))

    def restore(self, promise: Promise) -> None:
        """Make a promise to a pod that has none, such as one that `clear` has just withdrawn."""
        self._add(promise._replace(row=self._nodes.retain(promise.node_name)))

    def clear(self, key: str) -> None:
        if old := self.by_pod.get(key):
            self._remove(old)
            self._nodes.release(old.node_name)
            self._feed.changed.publish(pod_left(old.pod, old.row))

    def charge(self, pod: Pod) -> None:
        """Keep room also for what the promised pod's devices will take from the node."""
        old = self.by_pod[pod.key]
        if old.pod.demand != pod.demand:
            self._remove(old)
            self._add(old._replace(pod=pod))
            self._feed.changed.publish(Changed(Change.ROOM, roomier=old.row))

    def ahead_of(self, pod: Pod, lowest_priority: int) -> "Promised | None":
        """The promised pods other than this one, from that priority up."""
        others = len(self.by_pod) > (pod.key in self.by_pod)
        return Promised(self, pod.key, lowest_priority) if others else None

    def _add(self, promise: Promise) -> None:
        key = promise.pod.key
        self.by_pod[key] = self.by_row.setdefault(promise.row, {})[key] = promise
        self._account(promise, 1)

    def _remove(self, promise: Promise) -> None:
        del self.by_pod[promise.pod.key]
        ungroup(self.by_row, promise.row, promise.pod.key)
        self._account(promise, -1)

    def _account(self, promise: Promise, sign: int) -> None:
        pod = promise.pod
        for term in pod.rules.anti_affinity:
            self._repelling[term] += sign
            if not self._repelling[term]:
                del self._repelling[term]
        self._fit_sums()
        # The attach slots that a pod takes depend on which volumes it shares with the row's other pods. So
        # a pod with volumes is not added to the sums here. The storage state follows `promise_counted` and
        # publishes `mounts_changed`, on which `_measure_again` adds up the whole row.
        for (priority, measure), total in () if pod.volumes else self._sums.items():
            if pod.priority >= priority:
                total.add(promise.row, sign * measure(pod))
        self._feed.promise_counted.publish(promise.row, pod, sign)

    def _measure_again(self, row: int) -> None:
        self._fit_sums()
        pods = [promise.pod for promise in self.by_row.get(row, {}).values()]
        for (priority, measure), total in self._sums.items():
            if pods or row in total.exact:
                amount = sum(measure(pod) for pod in pods if pod.priority >= priority)
                total.add(row, amount - total.exact.get(row, 0))

    def _fit_sums(self) -> None:
        if self._size != len(self._nodes):
            self._sums.clear()
            self._size = len(self._nodes)

    def _sum(self, priority: int, measure: Measure) -> _Sum:
        self._fit_sums()
        total = self._sums.get((priority, measure))
        if total is None:
            if len(self._sums) >= _MAX_SUMS:
                del self._sums[next(iter(self._sums))]
            total = _Sum(self._size)
            for promise in self.by_pod.values():
                if promise.pod.priority >= priority:
                    total.add(promise.row, measure(promise.pod))
            self._sums[priority, measure] = total
        return total


class Promised:
    """The overlay that adds promised pods to their rows."""

    def __init__(self, room: PromisedRoom, but_for: str, lowest_priority: int) -> None:
        self._room, self._but_for, self._priority = room, but_for, lowest_priority

    def total(self, measure: Measure) -> Ints | None:
        total = self._room._sum(self._priority, measure)
        if not total.exact:
            return None
        own = self._room.by_pod.get(self._but_for)
        if own is None or own.pod.priority < self._priority:
            return total.column
        column = total.column.copy()
        column[own.row] = clamp(total.exact.get(own.row, 0) - measure(own.pod))
        return column

    def pods(self, rows: Iterable[int]) -> Iterator[tuple[int, Pod, int]]:
        for row in rows:
            for key, promise in self._room.by_row.get(row, {}).items():
                if promise.pod.priority >= self._priority and key != self._but_for:
                    yield row, promise.pod, 1

    def repelling_terms(self) -> Iterator[PodTerm]:
        return iter(self._room._repelling)
