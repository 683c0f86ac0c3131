"""NodeResourcesFit for a policy that packs by cost.

Sending each pod to the fullest node frees few nodes of a mixed cluster: small nodes look full, dear ones are
as good as cheap ones, and CPU runs out beside idle memory. So new pods are steered to a cheap set of nodes
that can hold the whole workload, and the other nodes drain as their pods are replaced.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.packing.pools import Pools
from stowage.plugins.strategies import Fullness, Strategy, shape_table
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster
from stowage.state.supply import is_countable


class Role(StrEnum):
    KEPT = "kept"
    SPARE = "spare"
    """In use, but the workload could do without it."""
    EMPTY = "empty"
    VIRTUAL = "virtual"


class _Band(NamedTuple):
    lowest: int
    highest: int

    def at(self, merit: Floats) -> Floats:
        return self.lowest + merit * (self.highest - self.lowest)


# The gap below the kept nodes is wider than the mildest pull of implied spreading over zones.
BANDS = {Role.KEPT: _Band(61, 100), Role.SPARE: _Band(21, 40), Role.EMPTY: _Band(1, 20)}
_NOISE = 1e-9
_MAX_COUNTABLE = 8
_LESSER = 1e-6
"""The weight of a tie-break that counts only where the one before it is level."""


class PackingByCost(Strategy):
    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        strategy = spec.scoring_strategy
        super().__init__(cluster, strategy)
        self._occupancy = cluster.occupancy
        self._past_peak: Floats | None = None
        """For a shape that falls again, the share of its score that a node keeps at each percent of use."""
        peak = 100
        if strategy.type == "RequestedToCapacityRatio" and strategy.requested_to_capacity_ratio:
            table = shape_table(strategy.requested_to_capacity_ratio.shape)
            peak = int((table == table.max()).nonzero()[0][-1])
            if peak < 100:
                self._past_peak = np.where(np.arange(len(table)) > peak, table / table.max(), 1)
        self.pools = Pools(cluster, spec, ceiling=peak / 100)

    def score(self, pod: Pod, rows: Ints) -> Floats:
        wanted = self._wanted(pod)
        standing = self.pools.standing(pod, self._countable(wanted))
        paid_for = self.pools.paid_for()
        scores = np.where(
            paid_for, BANDS[Role.SPARE].at(standing.spare_merit), BANDS[Role.EMPTY].at(standing.empty_merit)
        )
        kept = rows[(standing.kept & paid_for).take(rows)]
        scores[kept] = BANDS[Role.KEPT].at(self._match(wanted, kept))
        if self._past_peak is not None:
            fullest = np.max([self._percentage(name, wanted) for name, _ in self._weighed(wanted)], axis=0)
            scores = 1 + (scores - 1) * self._past_peak.take(fullest.astype(np.int64), mode="clip")
        scores[self.pools.virtual()] = 0
        return np.floor(scores.take(rows) + _NOISE)

    def roles(self, pod: Pod, rows: Ints) -> list[Role]:
        kept = self.pools.standing(pod, self._countable(self._wanted(pod))).kept
        paid_for, virtual = self.pools.paid_for(), self.pools.virtual()

        def role(row: int) -> Role:
            if virtual[row]:
                return Role.VIRTUAL
            if not paid_for[row]:
                return Role.EMPTY
            return Role.KEPT if kept[row] else Role.SPARE

        return [role(row) for row in rows.tolist()]

    def virtual(self, pod: Pod, rows: Ints) -> Mask | None:
        """Which of the rows are virtual nodes, if the pod has both those and machines to choose from."""
        virtual = self.pools.virtual().take(rows)
        return virtual if virtual.any() and not virtual.all() else None

    def _used(self, resource: str) -> Floats:
        return self._occupancy.used(resource)

    def _countable(self, wanted: Mapping[str, int]) -> tuple[str, ...]:
        """The extended resources and device classes that the pod wants and some node offers."""
        names = [name for name, amount in wanted.items() if amount and is_countable(name)]
        return (
            tuple(sorted(set(names).intersection(self._supply.countable()))[:_MAX_COUNTABLE]) if names else ()
        )

    def _match(self, wanted: Mapping[str, int], rows: Ints) -> Floats:
        """How alike in shape the pod and each node's free room are, from 0 to 1, by the angle between them.

        A pod that is heavy on memory thus goes where memory is left over, and a node's resources run out
        together. Amounts are shares of the node. This is the dearest part of a score, so it is worked out
        only for the given rows.
        """
        product, pod_length, room_length = np.zeros((3, len(rows)))
        weights = dict.fromkeys(self._countable(wanted), 1) | dict(self._weighed(wanted))
        for resource, weight in weights.items():
            offered = self._supply.counts(resource).allocatable.take(rows)
            whole = np.maximum(offered, 1)
            asked = float(wanted.get(resource, 0)) / whole
            free = np.maximum(offered - self._used(resource).take(rows), 0) / whole
            product += weight * asked * free
            pod_length += weight * asked * asked
            room_length += weight * free * free
        cosine = (product + _NOISE**2) / (np.sqrt(pod_length * room_length) + _NOISE**2)
        # Cosines of small angles would all round to one score. The root grows about as the angle does.
        match: Floats = 1 - np.sqrt(np.maximum(1 - cosine - _NOISE, 0))
        return match


class FullnessWithoutTerminating(Fullness):
    """Settles ties by fullness, to which terminating pods add nothing."""

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        super().__init__(cluster, spec.scoring_strategy, fuller=True)
        self._occupancy = cluster.occupancy

    def score(self, pod: Pod, rows: Ints) -> Floats | None:
        """Of nodes that would be equally full of GPUs, the one with least CPU and memory to spare wins.

        The roles give all empty GPU nodes one score, and the best fed must be left for pods that need it.
        """
        fullness = super().score(pod, rows)
        if fullness is None or not any(map(is_countable, self._wanted(pod))):
            return fullness
        return fullness + _LESSER * self._mean(pod, rows, of_free=False)

    def _used(self, resource: str) -> Floats:
        return self._occupancy.used(resource)
