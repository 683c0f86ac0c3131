"""The PersistentVolumes that any claim may take, by storage class.

A class's volumes are put into columns when a pod first asks. Adding or taking a volume then changes one
entry.
"""

from bisect import bisect_left
from collections.abc import Container, Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np

from stowage.model.selectors import Selector
from stowage.model.storage.claims import PersistentVolumeClaim, Traits
from stowage.model.storage.volumes import PersistentVolume
from stowage.state.arrays import Ints, Mask, clamp
from stowage.state.earmarks import Holders
from stowage.state.interned import Interned
from stowage.state.storage.topology import AccessIndex, Topology

_order = attrgetter("size", "key")


class ClassVolumes:
    """One class's free volumes, the smallest first. One that is taken stays listed, but not as free."""

    def __init__(
        self, topology: Topology, volumes: dict[str, PersistentVolume], earmarked: Container[str]
    ) -> None:
        self.volumes = sorted(volumes.values(), key=_order)
        self.sizes: Ints = np.array([clamp(volume.size) for volume in self.volumes], dtype=np.int64)
        self._free = np.array([volume.key not in earmarked for volume in self.volumes], dtype=np.bool_)
        self._access = AccessIndex(topology, [volume.area for volume in self.volumes])
        self._traits = Interned(volume.traits for volume in self.volumes)
        self._labels = Interned(volume.labels for volume in self.volumes)
        self._suiting = lru_cache(64)(self._find_suiting)

    def put(self, volume: PersistentVolume, free: bool) -> None:
        """It goes ahead of any taken entry of its name and size, so that `mark` finds it."""
        position = self._position(volume)
        self.volumes.insert(position, volume)
        self.sizes = np.insert(self.sizes, position, clamp(volume.size))
        self._free = np.insert(self._free, position, free)
        self._access.insert(position, volume.area)
        self._traits.insert(position, volume.traits)
        self._labels.insert(position, volume.labels)
        self._suiting.cache_clear()

    def mark(self, volume: PersistentVolume, free: bool) -> None:
        self._free[self._position(volume)] = free

    def smallest(self, claim: PersistentVolumeClaim, selector: Selector, taken: Sequence[Ints]) -> Ints:
        """For each row, the position of the volume that the claim would get.

        `taken` has the same for each claim of the pod that has chosen already.
        """

        def is_taken(items: Ints, rows: Ints) -> Mask:
            found: Mask = np.any([column.take(rows) == items for column in taken], axis=0)
            return found

        usable = self._free & self._suiting(claim.traits, selector)
        usable[: bisect_left(self.volumes, claim.size, key=attrgetter("size"))] = False
        return self._access.first(usable, len(taken) + 1, is_taken if taken else None)

    def _position(self, volume: PersistentVolume) -> int:
        return bisect_left(self.volumes, _order(volume), key=_order)

    def _find_suiting(self, wanted: Traits, selector: Selector) -> Mask:
        suiting = self._traits.where(wanted.met_by)
        return suiting & self._labels.where(selector.matches) if selector.requirements else suiting


class FreeVolumes:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.by_class: dict[str, dict[str, PersistentVolume]] = {}
        self._earmarked = Holders()
        self._columns: dict[str, ClassVolumes] = {}

    def add(self, volume: PersistentVolume) -> None:
        self.by_class.setdefault(volume.storage_class, {})[volume.key] = volume
        if columns := self._columns.get(volume.storage_class):
            columns.put(volume, volume.key not in self._earmarked)

    def earmark(self, name: str, volume: PersistentVolume | None, sign: int) -> None:
        self._earmarked.add(name, sign)
        columns = volume and self._columns.get(volume.storage_class)
        if volume and columns and name in self.by_class[volume.storage_class]:
            columns.mark(volume, name not in self._earmarked)

    def discard(self, volume: PersistentVolume) -> None:
        name = volume.storage_class
        volumes = self.by_class.get(name, {})
        if not volumes.pop(volume.key, None):
            return
        if not volumes:
            del self.by_class[name]
        if columns := self._columns.get(name):
            columns.mark(volume, False)
            if len(columns.volumes) > 2 * len(volumes):  # Mostly taken, so make them afresh when next asked.
                del self._columns[name]

    def of_class(self, name: str) -> ClassVolumes | None:
        if name not in self._columns and name in self.by_class:
            self._columns[name] = ClassVolumes(self._topology, self.by_class[name], self._earmarked)
        return self._columns.get(name)
