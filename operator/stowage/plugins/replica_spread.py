"""Keeps packing from putting most of a service on one node. It only scores, and refuses no node."""

import numpy as np

from stowage.model.cost import is_gpu
from stowage.model.pod import Pod
from stowage.plugins.base import MAX_SCORE
from stowage.plugins.least_stranded import RowsToAvoid
from stowage.state.arrays import Floats, Ints
from stowage.state.cluster import Cluster

_FEW = 3
"""A service of up to this many replicas always has them on a node each."""


class ReplicaSpread:
    name = "ReplicaSpread"

    def __init__(
        self, cluster: Cluster, wasteful: RowsToAvoid, virtual: RowsToAvoid, *, spares_whole_nodes: bool
    ) -> None:
        """`wasteful` nodes are used only if they are already in use, and `virtual` ones never by choice."""
        self._cluster, self._wasteful, self._virtual = cluster, wasteful, virtual
        self._spares_whole_nodes = spares_whole_nodes

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        """0 for a node that would hold over half of the replicas, unless every node that fits would.

        That may start an empty node. Otherwise, as nodes fill one by one, each service would land whole on
        the one node in use that has room. But it never starts a node that the strategy finds wasteful.
        """
        peers = self._cluster.replicas.of(pod)
        if peers is None:
            return None
        counts = peers.counts
        # The controller may be unknown or out of date, but there are at least as many replicas as we see.
        controller = self._cluster.workloads.controller(pod)
        replicas = max(int(counts.sum()) + 1, controller.replicas if controller else 0)
        half = replicas // 2
        if counts.max() < half:
            return MAX_SCORE
        held = peers.dense(len(self._cluster.nodes)).take(rows)
        in_use = self._cluster.replicas.in_use().take(rows)
        usable = np.ones(len(rows), dtype=np.bool_)
        if (wasteful := self._wasteful(pod, rows)) is not None:
            usable = ~wasteful | in_use
        if (virtual := self._virtual(pod, rows)) is not None:
            usable = usable & ~virtual if (usable & ~virtual).any() else ~virtual
        if replicas > _FEW and self._is_worth_sparing(pod) and not (held[usable & in_use] < half).any():
            half = replicas - half
        return np.where(held < max(half, held[usable].min() + 1), float(MAX_SCORE), 0.0)

    def _is_worth_sparing(self, pod: Pod) -> bool:
        """Whether an empty node for this pod is too dear to start for the odd replica: it has whole GPUs."""
        return self._spares_whole_nodes and (pod.claims is not None or any(map(is_gpu, pod.demand.requests)))
