"""The topology domains of the nodes: the sets that share one value of a label, such as a rack or a block."""

import numpy as np

from stowage.state.arrays import Ints
from stowage.state.nodes import Nodes

_AWS, _GKE = "topology.k8s.aws/network-node-layer-", "cloud.google.com/gce-topology-"
_PARENTS = {
    f"{_AWS}3": (f"{_AWS}2", f"{_AWS}1"),
    f"{_AWS}2": (f"{_AWS}1",),
    f"{_GKE}host": (f"{_GKE}subblock", f"{_GKE}block"),
    f"{_GKE}subblock": (f"{_GKE}block",),
}


class Domains:
    """Each method gives every node's domain as a small number, or 0 for a node without the label."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._combined = nodes.memo(self._combine)

    def of(self, label: str, levels: tuple[str, ...] = ()) -> Ints:
        """A rack's name may repeat in another block, so the labels above this one tell domains apart too.

        Those are the labels after it in `levels`, and the ones that are known to be above it in a cloud's
        network.
        """
        above = levels[levels.index(label) + 1 :] if label in levels else ()
        return self._combined((label,), (*above, *_PARENTS.get(label, ())))

    def shared(self, labels: tuple[str, ...]) -> Ints:
        """Of nodes that agree on all of the labels, which is how pod affinity compares them."""
        return self._combined(labels, ())

    def are_single_nodes(self, label: str) -> bool:
        return bool(np.bincount(self.shared((label,)))[1:].max(initial=1) == 1)

    def _combine(self, needed: tuple[str, ...], optional: tuple[str, ...]) -> Ints:
        ids = self._nodes.label(needed[0]).ids.copy()
        for label in dict.fromkeys((*needed[1:], *optional)):
            other = self._nodes.label(label)
            known = (ids > 0) & ((other.ids > 0) | (label not in needed))
            ids = (np.unique(ids * len(other) + other.ids, return_inverse=True)[1] + 1) * known
        return ids
