"""The scoring strategies of NodeResourcesFit: how full a node would be, and whether that is good."""

from collections.abc import Mapping, Sequence

import numpy as np

from stowage.model.pod import Pod
from stowage.model.policy import ScoringStrategy, ShapePoint
from stowage.plugins.base import MAX_SCORE
from stowage.state.arrays import Floats, Ints
from stowage.state.cluster import Cluster
from stowage.state.supply import is_countable, is_device_class

ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")
"""Any other resource is scored only for a pod that asks for it."""
_SHAPE_SCALE = 10


def shape_at(points: Sequence[tuple[int, int]], x: int) -> int:
    """A broken line through the points, flat beyond its ends."""
    x0, y0 = points[0]
    if x <= x0:
        return y0
    for x1, y1 in points[1:]:
        if x <= x1:
            return y0 + int((y1 - y0) * (x - x0) / (x1 - x0))
        x0, y0 = x1, y1
    return y0


def shape_table(shape: Sequence[ShapePoint]) -> Floats:
    """The score, from 0 to 100, at each whole percent of use."""
    points = [(point.utilization, point.score * _SHAPE_SCALE) for point in shape]
    return np.array([shape_at(points, x) for x in range(MAX_SCORE + 1)], dtype=np.float64)


class Strategy:
    name = "NodeResourcesFit"

    def __init__(self, cluster: Cluster, strategy: ScoringStrategy) -> None:
        self._nodes, self._supply = cluster.nodes, cluster.supply
        self._weights = tuple((each.name, each.weight or 1) for each in strategy.resources or ())
        self._classes = [resource for resource, _ in self._weights if is_device_class(resource)]
        self._weight_offered = cluster.nodes.memo(self._sum_weights)
        self._divisor = cluster.nodes.memo(self._at_least_one)

    def _wanted(self, pod: Pod) -> Mapping[str, int]:
        wanted = self._supply.with_devices(pod, pod.demand.scored_incoming)
        if not self._classes:
            return wanted
        return {**wanted, **{name: wanted.get(self._supply.name_of(name), 0) for name in self._classes}}

    def _used(self, resource: str) -> Floats:
        return self._supply.scored(resource)[1]

    def _weighed(self, wanted: Mapping[str, int]) -> tuple[tuple[str, int], ...]:
        return tuple(each for each in self._weights if each[0] in ALWAYS_SCORED or wanted.get(each[0]))

    def _percentage(self, resource: str, wanted: Mapping[str, int], *, of_free: bool = False) -> Floats:
        """How much of it would be used, or free, with the pod; 0 where a node has none of it.

        This is for every row: arithmetic on a whole column costs less than picking rows out of it.
        """
        allocatable = self._supply.counts(resource).allocatable
        part = self._used(resource) + float(wanted.get(resource, 0))
        np.minimum(part, allocatable, out=part)
        if of_free:
            np.subtract(allocatable, part, out=part)
        part *= MAX_SCORE
        part /= self._divisor(resource)
        return np.floor(part, out=part)

    def _mean(self, pod: Pod, rows: Ints, *, of_free: bool) -> Floats:
        total, wanted = None, self._wanted(pod)
        weights = self._weighed(wanted)
        for resource, weight in weights:
            percentage = self._percentage(resource, wanted, of_free=of_free)
            if weight != 1:
                percentage *= weight
            total = percentage if total is None else np.add(total, percentage, out=total)
        if total is None:
            return np.zeros(len(rows))
        total /= self._weight_offered(weights)
        return np.floor(total, out=total).take(rows)

    def _at_least_one(self, resource: str) -> Floats:
        return np.maximum(self._supply.counts(resource).allocatable, 1)

    def _sum_weights(self, weights: tuple[tuple[str, int], ...]) -> Floats | float:
        """Per node, the weight of the resources that it has; one number if all nodes agree."""
        total = np.zeros(len(self._nodes))
        for resource, weight in weights:
            total += weight * (self._supply.counts(resource).allocatable > 0)
        np.maximum(total, 1, out=total)
        highest = float(total.max())
        return highest if (total[self._nodes.present] == highest).all() else total


class LeastAllocated(Strategy):
    def score(self, pod: Pod, rows: Ints) -> Floats:
        return self._mean(pod, rows, of_free=True)


class MostAllocated(Strategy):
    def score(self, pod: Pod, rows: Ints) -> Floats:
        return self._mean(pod, rows, of_free=False)


class RequestedToCapacityRatio(Strategy):
    def __init__(self, cluster: Cluster, strategy: ScoringStrategy, shape: Sequence[ShapePoint]) -> None:
        super().__init__(cluster, strategy)
        self._table = shape_table(shape)

    def score(self, pod: Pod, rows: Ints) -> Floats:
        total, weights, wanted = np.zeros(len(rows)), np.zeros(len(rows)), self._wanted(pod)
        for resource, weight in self._weighed(wanted):
            percentage = self._percentage(resource, wanted).take(rows)
            scores = self._table.take(percentage.astype(np.int64), mode="clip")
            scores *= self._supply.counts(resource).allocatable.take(rows) > 0
            total += weight * scores
            weights += weight * (scores > 0)  # A resource that scores 0 drops out of the mean.
        return np.floor(total / np.maximum(weights, 1) + 0.5)


class Fullness(Strategy):
    """Settles ties between scores, which are whole numbers and so cannot tell a small pod from none."""

    def __init__(self, cluster: Cluster, strategy: ScoringStrategy, *, fuller: bool) -> None:
        super().__init__(cluster, strategy)
        self._sign = 1 if fuller else -1

    def score(self, pod: Pod, rows: Ints) -> Floats | None:
        """By the countable resources that the pod wants. With none, only packing cares: by the scored."""
        wanted = self._wanted(pod)
        weights = tuple((name, 1) for name, amount in wanted.items() if amount and is_countable(name))
        if not weights and self._sign < 0:
            return None
        total = np.zeros(len(rows))
        for resource, weight in weights or self._weighed(wanted):
            offered = self._supply.counts(resource).allocatable.take(rows)
            used = self._used(resource).take(rows) + float(wanted.get(resource, 0))
            total += self._sign * weight * np.minimum(used, offered) / np.maximum(offered, 1)
        return total
