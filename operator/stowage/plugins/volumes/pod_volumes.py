"""How a pod's unbound claims would get their volumes, on every node at once.

The claims choose from the smallest to the largest, each taking the smallest free volume that suits it. One
that finds none has a volume provisioned, if its class can do that there.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.volumes import PersistentVolume
from stowage.plugins.base import Unevaluable
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.storage.topology import NONE


class _Match(NamedTuple):
    claim: PersistentVolumeClaim
    volumes: list[PersistentVolume]
    positions: Ints
    """Per row, where in `volumes` the claim's volume is, or `NONE`."""


class PodVolumes:
    def __init__(self, cluster: Cluster, claims: list[PersistentVolumeClaim]) -> None:
        self._storage, self._size = cluster.storage, len(cluster.nodes)
        self.no_volume = np.zeros(self._size, dtype=np.bool_)
        self.no_space = np.zeros(self._size, dtype=np.bool_)
        self._matches: list[_Match] = []
        self._taken: dict[str, list[Ints]] = {}
        undecided = []
        for claim in claims:
            if (node := self._storage.catalog.selected_node(claim)) is None:
                undecided.append(claim)
            else:
                self.no_volume |= ~cluster.matching.named((node,))
                self._matches.append(self._unmatched(claim))
        self._matches += map(self._match, sorted(undecided, key=attrgetter("size")))
        for match in self._matches:
            self._provision(match.claim, match.positions == NONE)

    def on(self, row: int) -> Iterator[tuple[PersistentVolumeClaim, PersistentVolume | None]]:
        """Each claim with its volume, or with none where one is to be provisioned."""
        for claim, volumes, positions in self._matches:
            yield claim, None if positions[row] == NONE else volumes[positions[row]]

    def _unmatched(self, claim: PersistentVolumeClaim) -> _Match:
        return _Match(claim, [], np.full(self._size, NONE))

    def _match(self, claim: PersistentVolumeClaim) -> _Match:
        if claim.selector is None:
            raise Unevaluable(f'persistentvolumeclaim "{claim.name}" has an invalid selector', Change.STORAGE)
        if volume := self._storage.catalog.set_aside(claim):
            reached = self._storage.topology.mask(volume.area)
            # Once its binding has begun, a second volume would be lost.
            if volume.claim is None or volume.claim.uid:
                self.no_volume |= ~reached
            return _Match(claim, [volume], np.where(reached, 0, NONE))
        shelf = self._storage.free_volumes.shelf(claim.storage_class)
        if shelf is None:
            return self._unmatched(claim)
        taken = self._taken.setdefault(claim.storage_class, [])
        taken.append(shelf.smallest(claim, claim.selector, taken))
        return _Match(claim, shelf.volumes, taken[-1])

    def _provision(self, claim: PersistentVolumeClaim, rows: Mask) -> None:
        """A row is refused for the first claim that fails on it."""
        rows &= ~(self.no_volume | self.no_space)
        storage_class = self._storage.catalog.classes[claim.storage_class]
        allowed = self._storage.topology.mask(storage_class.area)
        self.no_volume |= rows & ~allowed
        driver = self._storage.drivers.get(storage_class.provisioner)
        if driver and driver.reports_capacity and claim.size:
            self.no_space |= rows & allowed & ~self._storage.space.enough(claim)
