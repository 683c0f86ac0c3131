"""Prefers nodes that already hold a pod's images."""

import numpy as np

from stowage.model.pod import Pod
from stowage.plugins.base import MAX_SCORE
from stowage.state.arrays import Floats, Ints
from stowage.state.cluster import Cluster

_LEAST = 23 * 2**20
_MOST_A_CONTAINER = 1000 * 2**20


class ImageLocality:
    name = "ImageLocality"

    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes

    def score(self, pod: Pod, rows: Ints) -> Floats | float:
        images = self._nodes.images
        held = [name for name in pod.demand.images + pod.demand.image_volumes if name in images.sizes]
        if not held:
            return 0
        total = np.zeros(len(self._nodes))
        for name in held:
            holders = images.holders(name, len(total))
            # An image that few nodes hold counts for little, or its pods would all crowd onto those.
            total += holders * float(
                int(images.sizes[name] * (np.count_nonzero(holders) / self._nodes.count))
            )
        # As in kube-scheduler 1.36, an image volume adds to the sum and not to the ceiling.
        most = _MOST_A_CONTAINER * len(pod.demand.images)
        above: Floats = total.take(rows).clip(_LEAST, most) - _LEAST
        return np.floor(above * MAX_SCORE / (most - _LEAST))
