"""Scores nodes by the share of their storage that a pod's unbound claims would use (KEP-4049).

As in kube-scheduler's volume_binding.go, a node on which any claim gets an existing volume is scored by those
volumes, and another node by the space that its drivers report. Each storage class has an equal say.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from stowage.model.policy import ShapePoint
from stowage.plugins.base import MAX_SCORE
from stowage.plugins.strategies import shape_at
from stowage.plugins.volumes.pod_volumes import PodVolumes
from stowage.state.arrays import Floats, Ints
from stowage.state.storage.topology import NONE

_SHAPE_SCALE = 10


class CapacityScore:
    def __init__(self, shape: Sequence[ShapePoint]) -> None:
        points = [(point.utilization, point.score * _SHAPE_SCALE) for point in shape]
        self._table = np.array([shape_at(points, x) for x in range(MAX_SCORE + 1)], dtype=np.float64)

    def score(self, volumes: PodVolumes, rows: Ints) -> Floats | None:
        by_volumes: dict[str, Floats] = {}
        by_reports: dict[str, Floats] = {}
        for claim, listed, sizes, positions in volumes.static:
            if listed:
                amounts = _amounts(claim.size, sizes, positions.take(rows))
                by_volumes[claim.storage_class] = by_volumes.get(claim.storage_class, 0) + amounts
        for claim, capacity, positions, _ in volumes.provisioned:
            amounts = _amounts(claim.size, capacity.free, positions.take(rows))
            if (earlier := by_reports.get(claim.storage_class)) is not None:
                amounts[:2] += earlier[:2]  # Claims add up, but they draw on the same space.
                amounts[2] = np.where(amounts[2] > 0, amounts[2], earlier[2])
            by_reports[claim.storage_class] = amounts
        if not (by_volumes or by_reports):
            return None
        static, classes = self._mean(by_volumes.values(), len(rows))
        return np.where(classes > 0, static, self._mean(by_reports.values(), len(rows))[0])

    def _mean(self, by_class: Iterable[Floats], size: int) -> tuple[Floats, Floats]:
        """The mean score of the classes that each row uses, and their number."""
        total, classes = np.zeros(size), np.zeros(size)
        for claims, requested, capacity in by_class:
            percent = np.where(capacity > 0, requested * MAX_SCORE // np.maximum(capacity, 1), MAX_SCORE)
            total += (claims > 0) * self._table.take(np.minimum(percent, MAX_SCORE).astype(np.int64))
            classes += claims > 0
        return np.floor(total / np.maximum(classes, 1) + 0.5), classes


def _amounts(size: int, capacities: Ints, positions: Ints) -> Floats:
    """Three columns, all zero where the claim has no position: one claim, its size, and the capacity."""
    found = positions != NONE
    return np.array([found, found * float(size), found * capacities.take(positions, mode="clip")], np.float64)
