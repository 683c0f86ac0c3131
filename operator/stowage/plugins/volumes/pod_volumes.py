"""How a pod's unbound claims would get their volumes, on every node at once: `FindPodVolumes` in binder.go.

The claims choose from the smallest to the largest, each taking the smallest free volume that suits it. One
that finds none has a volume provisioned, if its class can do that there and its driver reports enough space.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.volumes import PersistentVolume
from stowage.plugins.base import Unevaluable
from stowage.state.arrays import Ints, Mask, clamp
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.storage.capacities import ClassCapacity
from stowage.state.storage.topology import NONE

_FEW = 8
"""A pod spends work only for its claims beyond this many, so that no ordinary pod meets the limit."""


class StaticChoice(NamedTuple):
    claim: PersistentVolumeClaim
    volumes: list[PersistentVolume]
    sizes: Ints
    """The size of each of the volumes."""
    positions: Ints
    """For each row, where in `volumes` the claim's volume is, or `NONE` if one must be provisioned."""


class CapacityChoice(NamedTuple):
    claim: PersistentVolumeClaim
    capacity: ClassCapacity
    positions: Ints
    """For each row, the report from whose space the claim's volume would be provisioned, or `NONE`."""
    is_new: bool
    """False if the claim has a node already, and so counts against that report as it is."""


class PodVolumes:
    def __init__(self, cluster: Cluster, claims: list[PersistentVolumeClaim]) -> None:
        self._storage, self._size, self._work = cluster.storage, len(cluster.nodes), cluster.work
        self.no_volume = np.zeros(self._size, dtype=np.bool_)
        self.no_space = np.zeros(self._size, dtype=np.bool_)
        self.static: list[StaticChoice] = []
        self.provisioned: list[CapacityChoice] = []
        self._taken: dict[str, list[Ints]] = {}
        undecided = []
        for claim in claims:
            if (node := self._storage.catalog.selected_node(claim)) is None:
                undecided.append(claim)
            else:
                self.no_volume |= ~cluster.matching.named((node,))
                self.static.append(self._unmatched(claim))
        self.static += map(self._match, sorted(undecided, key=attrgetter("size")))
        for choice in self.static:
            self._provision(choice.claim, choice.positions == NONE)

    def on(self, row: int) -> Iterator[tuple[PersistentVolumeClaim, PersistentVolume | None]]:
        """Each claim with its volume, or with none where one is to be provisioned."""
        for claim, volumes, _, positions in self.static:
            yield claim, None if positions[row] == NONE else volumes[positions[row]]

    def space_on(self, row: int) -> Iterator[tuple[str, int]]:
        """The CSIStorageCapacity objects from which the claims would newly take space, with the amounts."""
        for claim, capacity, positions, is_new in self.provisioned:
            if is_new and positions[row] != NONE:
                yield capacity.keys[positions[row]], claim.size

    def _unmatched(self, claim: PersistentVolumeClaim) -> StaticChoice:
        return StaticChoice(claim, [], np.zeros(0, dtype=np.int64), np.full(self._size, NONE))

    def _match(self, claim: PersistentVolumeClaim) -> StaticChoice:
        if claim.selector is None:
            raise Unevaluable(f'persistentvolumeclaim "{claim.name}" has an invalid selector', Change.STORAGE)
        if volume := self._storage.catalog.set_aside(claim):
            usable = self._storage.topology.mask(volume.area)
            # Once its binding has begun, a second volume would be lost.
            if volume.claim is None or volume.claim.uid:
                self.no_volume |= ~usable
            return StaticChoice(claim, [volume], np.array([clamp(volume.size)]), np.where(usable, 0, NONE))
        free = self._storage.free_volumes.of_class(claim.storage_class)
        if free is None:
            return self._unmatched(claim)
        taken = self._taken.setdefault(claim.storage_class, [])
        self._spend(len(taken), len(free.volumes))
        taken.append(free.smallest(claim, claim.selector, taken))
        return StaticChoice(claim, free.volumes, free.sizes, taken[-1])

    def _spend(self, earlier_claims: int, choices: int) -> None:
        """Each claim looks at what every earlier one has chosen."""
        if earlier_claims >= _FEW:
            self._work.spend(earlier_claims * (3 + (self._size + choices) / 500))

    def _provision(self, claim: PersistentVolumeClaim, rows: Mask) -> None:
        """A row is refused for the first claim that fails on it."""
        rows &= ~(self.no_volume | self.no_space)
        storage_class = self._storage.catalog.classes[claim.storage_class]
        allowed = self._storage.topology.mask(storage_class.area)
        self.no_volume |= rows & ~allowed
        driver = self._storage.drivers.get(storage_class.provisioner)
        if driver and driver.reports_capacity and claim.size:
            rows &= allowed
            self.no_space |= rows & ~self._find_space(claim, rows)

    def _find_space(self, claim: PersistentVolumeClaim, rows: Mask) -> Mask:
        capacity = self._storage.capacities.of_class(claim.storage_class)
        if capacity is None:
            return np.zeros_like(rows)
        if is_new := self._storage.catalog.selected_node(claim) is None:
            self._spend(len(self.provisioned), len(capacity.keys))
            earlier = (each for each in self.provisioned if each.capacity is capacity and each.is_new)
            positions = capacity.first_with_room(
                claim.size, [(it.positions, it.claim.size) for it in earlier]
            )
        else:
            positions = capacity.access.first(capacity.largest >= clamp(claim.size))
        self.provisioned.append(CapacityChoice(claim, capacity, np.where(rows, positions, NONE), is_new))
        found: Mask = positions != NONE
        return found
