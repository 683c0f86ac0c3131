"""The strategy that places a pod where it makes the least of a countable resource, such as GPUs, unusable."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stowage.model.pod import Pod
from stowage.plugins.base import MAX_SCORE
from stowage.plugins.packing.by_cost import PackingByCost
from stowage.plugins.strategies import MostAllocated
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster

_HALF = MAX_SCORE // 2
_NOISE = 1e-9
_SLIGHT = 1e-6
"""A loss that ranks a node behind its equals, and behind no other."""

RowsToAvoid = Callable[[Pod, Ints], Mask | None]
"""Which of the rows implied spreading must not draw a pod to, if any."""


class LeastStranded:
    """The nodes that lose least share the scale's upper half by packing; the rest, the lower by loss."""

    name = "NodeResourcesFit"

    def __init__(self, cluster: Cluster, packing: MostAllocated | PackingByCost) -> None:
        self._cluster, self._nodes, self._supply = cluster, cluster.nodes, cluster.supply
        self._packing = packing
        self._last: tuple[Ints, Floats, Floats] | None = None

    def score(self, pod: Pod, rows: Ints) -> Floats:
        fullness = self._packing.score(pod, rows)
        if not self._supply.countable():
            return fullness
        harm, caution = self._losses(pod, rows)
        loss = harm + caution
        loss -= loss.min()
        worst = loss.max()
        if worst <= _NOISE:
            return fullness
        return np.floor(np.where(loss <= _NOISE, _HALF + fullness / 2, (1 - loss / worst) * (_HALF - 1)))

    def wasteful(self, pod: Pod, rows: Ints) -> Mask | None:
        """The rows on which the pod would strand something, and more than it must."""
        if not self._supply.countable():
            return None
        harm, _ = self._losses(pod, rows)
        return harm > max(harm.min(), 0) + _NOISE

    def _losses(self, pod: Pod, rows: Ints) -> tuple[Floats, Floats]:
        """Kept for the other scorers of one verdict, which alone are given the same array."""
        if self._last is None or self._last[0] is not rows:
            self._last = rows, *self._compute_losses(pod, rows)
        return self._last[1:]

    def _compute_losses(self, pod: Pod, rows: Ints) -> tuple[Floats, Floats]:
        """The harm done on each row, and what ranks the rows further but is no reason not to spread."""
        wanted = self._supply.with_devices(pod, pod.demand.requests)
        loss = self._cluster.stranding.loss(pod, rows, partial(self._is_pool, pod))
        harm, caution = loss.stranded, loss.broken
        for resource in self._supply.chief():
            if wanted.get(resource) or self._supply.offer(resource).nodes == self._nodes.count:
                continue
            spared = self._supply.counts(resource).allocatable.take(rows) > 0
            if not spared.all():
                # If other nodes will do, do not start a GPU node, or use one before any GPU pod is known.
                if loss.has_shapes.get(resource):
                    spared &= ~self._cluster.replicas.in_use().take(rows)
                losses_to_raise = harm if resource in loss.has_shapes else caution
                losses_to_raise += _SLIGHT * spared
        return harm, caution

    def _is_pool(self, pod: Pod, resource: str) -> bool:
        """Whether the pod has nodes without it. What all have and no pod asks for may never be wanted."""
        lacking = self._nodes.present & (self._supply.counts(resource).allocatable == 0)
        return bool((lacking & ~self._cluster.matching.repelled(pod.rules.tolerations)).any())
