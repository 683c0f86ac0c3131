"""The volumes that any claim may take, and the space from which more can be made, by storage class.

Both are laid out as columns when a pod first asks. Adding a volume, taking one or reporting another size
changes one entry; the layout is made again only when nodes come, go or change their labels.
"""

from bisect import bisect_left
from collections.abc import Container, Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np

from stowage.model.selectors import Selector
from stowage.model.storage.claims import PersistentVolumeClaim, Traits
from stowage.model.storage.csi import Capacity
from stowage.model.storage.volumes import PersistentVolume
from stowage.state.arrays import Ints, Mask, clamp
from stowage.state.earmarks import Holders
from stowage.state.interned import Interned
from stowage.state.storage.topology import NONE, AccessIndex, Topology

_order = attrgetter("size", "key")


class ClassVolumes:
    """One class's free volumes, the smallest first, among some that have been taken since it was made."""

    def __init__(
        self, reach: Topology, volumes: dict[str, PersistentVolume], earmarked: Container[str]
    ) -> None:
        self.volumes = sorted(volumes.values(), key=_order)
        self._free = np.array([volume.key not in earmarked for volume in self.volumes], dtype=np.bool_)
        self._layout = AccessIndex(reach, [volume.area for volume in self.volumes])
        self._traits = Interned(volume.traits for volume in self.volumes)
        self._labels = Interned(volume.labels for volume in self.volumes)
        self._suiting = lru_cache(64)(self._find_suiting)

    def put(self, volume: PersistentVolume, free: bool) -> None:
        """It goes ahead of any taken entry of its name and size, so that `mark` finds it."""
        position = self._position(volume)
        self.volumes.insert(position, volume)
        self._free = np.insert(self._free, position, free)
        self._layout.insert(position, volume.area)
        self._traits.insert(position, volume.traits)
        self._labels.insert(position, volume.labels)
        self._suiting.cache_clear()

    def mark(self, volume: PersistentVolume, free: bool) -> None:
        self._free[self._position(volume)] = free

    def smallest(self, claim: PersistentVolumeClaim, selector: Selector, taken: Sequence[Ints]) -> Ints:
        """For each row, the position of the volume that the claim would get beside those `taken`."""
        usable = self._free & self._suiting(claim.traits, selector)
        usable[: bisect_left(self.volumes, claim.size, key=attrgetter("size"))] = False
        return self._layout.first(usable, taken)

    def _position(self, volume: PersistentVolume) -> int:
        return bisect_left(self.volumes, _order(volume), key=_order)

    def _find_suiting(self, wanted: Traits, selector: Selector) -> Mask:
        suiting = self._traits.where(wanted.met_by)
        return suiting & self._labels.where(selector.matches) if selector.requirements else suiting


class FreeVolumes:
    def __init__(self, reach: Topology) -> None:
        self._topology = reach
        self.free: dict[str, dict[str, PersistentVolume]] = {}
        self._earmarked = Holders()
        self._shelves: dict[str, ClassVolumes] = {}

    def add(self, volume: PersistentVolume) -> None:
        self.free.setdefault(volume.storage_class, {})[volume.key] = volume
        if shelf := self._shelves.get(volume.storage_class):
            shelf.put(volume, volume.key not in self._earmarked)

    def earmark(self, name: str, volume: PersistentVolume | None, sign: int) -> None:
        self._earmarked.add(name, sign)
        shelf = volume and self._shelves.get(volume.storage_class)
        if volume and shelf and name in self.free[volume.storage_class]:
            shelf.mark(volume, name not in self._earmarked)

    def discard(self, volume: PersistentVolume) -> None:
        name = volume.storage_class
        volumes = self.free.get(name, {})
        if not volumes.pop(volume.key, None):
            return
        if not volumes:
            del self.free[name]
        if shelf := self._shelves.get(name):
            shelf.mark(volume, False)
            if len(shelf.volumes) > 2 * len(volumes):  # Mostly taken, so make it afresh when next asked.
                del self._shelves[name]

    def shelf(self, storage_class: str) -> ClassVolumes | None:
        if storage_class not in self._shelves and storage_class in self.free:
            self._shelves[storage_class] = ClassVolumes(
                self._topology, self.free[storage_class], self._earmarked
            )
        return self._shelves.get(storage_class)


class _Pools:
    """One class's capacity reports."""

    def __init__(self, reach: Topology, reports: dict[str, Capacity]) -> None:
        self.positions = {key: position for position, key in enumerate(reports)}
        self.largest = np.array([clamp(each.largest) for each in reports.values()], dtype=np.int64)
        self.layout = AccessIndex(reach, [each.area for each in reports.values()])


class Space:
    def __init__(self, reach: Topology) -> None:
        self._topology = reach
        self._reports: dict[str, dict[str, Capacity]] = {}
        self._pools: dict[str, _Pools] = {}

    def replace(self, old: Capacity | None, new: Capacity | None) -> None:
        if old and new and old.same_pool(new):
            self._reports[new.storage_class][new.key] = new
            if pool := self._pools.get(new.storage_class):
                pool.largest[pool.positions[new.key]] = clamp(new.largest)
            return
        if old:
            del self._reports[old.storage_class][old.key]
            if not self._reports[old.storage_class]:
                del self._reports[old.storage_class]
            self._pools.pop(old.storage_class, None)
        if new:
            self._reports.setdefault(new.storage_class, {})[new.key] = new
            self._pools.pop(new.storage_class, None)

    def enough(self, claim: PersistentVolumeClaim) -> Mask:
        """The rows that reach a pool with room for the claim's volume."""
        name = claim.storage_class
        if name not in self._reports:
            return self._topology.mask(())
        if name not in self._pools:
            self._pools[name] = _Pools(self._topology, self._reports[name])
        pools = self._pools[name]
        mask: Mask = pools.layout.first(pools.largest >= clamp(claim.size)) != NONE
        return mask
