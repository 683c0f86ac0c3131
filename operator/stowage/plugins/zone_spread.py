"""The spreading that a packing policy implies: over zones, with the nodes that have none as one more zone.

A stated constraint scores a node without its label 0. Implied, that would start an empty node with a zone
while one without has room.
"""

import numpy as np

from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.least_stranded import RowsToAvoid
from stowage.plugins.pod_topology_spread import PodTopologySpread
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster

_DAMPING = 5
"""Implied spreading shares its weight with a pod's own, but must not outvote what the pod asks for."""


class ZoneSpread(PodTopologySpread):
    def __init__(
        self, cluster: Cluster, spec: PolicySpec, stated: PodTopologySpread, wasteful: RowsToAvoid
    ) -> None:
        """`stated` scores the pods that have constraints of their own."""
        super().__init__(cluster, spec)
        self._stated, self._wasteful = stated, wasteful

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        if pod.rules.spreading:
            return self._stated.score(pod, rows)
        scores = super().score(pod, rows)
        if isinstance(scores, np.ndarray) and (wasteful := self._wasteful(pod, rows)) is not None:
            # No zone is worth stranding a GPU for: such a node scores no better than the worst of the others.
            scores = np.where(wasteful, np.minimum(scores, scores[~wasteful].min()), scores)
        return None if scores is None else np.floor(scores / _DAMPING)

    def _having_labels(self, keys: tuple[str, ...]) -> Mask:
        return self._nodes.present
