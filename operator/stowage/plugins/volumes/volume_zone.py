"""Keeps a pod in the zones and regions that its volumes' labels name."""

from collections.abc import Iterator

import numpy as np

from stowage.model.pod import Pod
from stowage.model.storage.volumes import ZONE_LABELS, Zones
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.plugins.volumes.claims import about_claims, rejected
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

OTHER_ZONE = Reason("node(s) had no available volume zone", Change.NODE | Change.STORAGE)


class VolumeZone(Filter):
    name = "VolumeZone"

    def __init__(self, cluster: Cluster) -> None:
        self._nodes, self._catalog = cluster.nodes, cluster.storage.catalog
        self._outside = cluster.nodes.memo(self._nodes_outside)

    def applies(self, pod: Pod) -> bool:
        return bool(pod.volumes)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for each in pod.volumes:
            claim = self._catalog.claims.get(each.claim_key(pod.key)) if each.claim else None
            if claim is None or not claim.volume:
                continue
            volume = self._catalog.volumes.get(claim.volume)
            if volume is None:
                raise rejected(self._catalog, pod, f'persistentvolume "{claim.volume}" not found')
            if volume.zones:
                hint = about_claims(self._catalog, pod, Change.NODE)
                yield Refusal(OTHER_ZONE, self._outside(volume.zones), hint)

    def _nodes_outside(self, zones: Zones) -> Mask:
        """A node with no zone or region label at all is taken to be in a cluster of one zone."""
        label = self._nodes.label
        inside = np.ones(len(self._nodes), dtype=np.bool_)
        for key, values in zones:
            inside &= np.where(
                label(key).ids > 0, label(key).among(values), label(ZONE_LABELS[key]).among(values)
            )
        outside: Mask = np.any([label(key).ids > 0 for key in ZONE_LABELS], axis=0) & ~inside
        return outside
