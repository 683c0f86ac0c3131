"""Keeps pods that could go anywhere out of the racks that are wholly free, while gangs want racks.

A packing strategy already prefers a node in use. But to it all empty nodes look alike, so without this it
would start nodes in every rack, and no rack would be left for a gang. This only scores, and refuses no node.
"""

import numpy as np

from stowage.model.gangs import Topology
from stowage.model.pod import Pod
from stowage.plugins.base import MAX_SCORE
from stowage.state.arrays import Floats, Ints
from stowage.state.cluster import Cluster

_MOST_LEVELS = 4


class WholeRacks:
    name = "WholeRacks"

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._gangs = cluster, cluster.gangs

    def score(self, pod: Pod, rows: Ints) -> Floats | None:
        """0 for a node in a domain where none of the resource that some gang wants is in use."""
        if not self._gangs.levels or self._gangs.topology(pod) != Topology():
            return None
        scores = np.full(len(rows), float(MAX_SCORE))
        for (label, resource), _ in self._gangs.levels.most_common(_MOST_LEVELS):
            domains, used = self._cluster.domains.of(label), self._cluster.replicas.in_use()
            if resource and (counts := self._cluster.nodes.resource(resource)).allocatable.any():
                domains, used = domains * (counts.allocatable > 0), counts.requested > 0
            whole = np.bincount(domains, used) == 0
            whole[0] = False
            scores[whole.take(domains.take(rows))] = 0
        return scores
