"""Keeps apart pods that cannot share a disk on one node, or a ReadWriteOncePod claim anywhere."""

from collections.abc import Iterator

import numpy as np

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.model.pod_volumes import Disk
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.plugins.volumes.claims import about_claims, changes_that_free_volumes, rejected
from stowage.state.changes import Change, interest
from stowage.state.cluster import Cluster
from stowage.state.storage.usage import Usage

DISK_TAKEN = Reason("node(s) had no available disk", Change.POD_LEFT, curable=True)
CLAIM_TAKEN = Reason(
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod",
    Change.POD_LEFT | Change.STORAGE,
    curable=True,
)


class _DiskUses(Value, frozen=True):
    usage: Usage
    disks: frozenset[Disk]

    def rows(self) -> Iterator[int]:
        return (row for disk in self.disks for row in self.usage.disks.get(disk, ()))

    def __call__(self, pod: Pod) -> int:
        return sum(disk in self.disks for volume in pod.volumes for disk in volume.disks())


class _ClaimUses(Value, frozen=True):
    usage: Usage
    keys: frozenset[str]

    def rows(self) -> Iterator[int]:
        return (row for key in self.keys for row in self.usage.claims.get(key, ()))

    def __call__(self, pod: Pod) -> int:
        return sum(volume.claim_key(pod.key) in self.keys for volume in pod.volumes)


class VolumeRestrictions(Filter):
    name = "VolumeRestrictions"

    def __init__(self, cluster: Cluster) -> None:
        self._nodes, self._catalog, self._usage = (
            cluster.nodes,
            cluster.storage.catalog,
            cluster.storage.usage,
        )

    def applies(self, pod: Pod) -> bool:
        return bool(pod.volumes)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        clashing: set[Disk] = set()
        exclusive: set[str] = set()
        for volume in pod.volumes:
            if not volume.claim:
                for disk in volume.disks():
                    clashing |= {Disk(disk.address, False), Disk(disk.address, not disk.read_only)}
            elif (claim := self._catalog.claims.get(volume.claim_key(pod.key))) is None:
                message = f'persistentvolumeclaim "{volume.claim.claim_name}" not found'
                raise rejected(self._catalog, pod, message)
            elif "ReadWriteOncePod" in claim.traits.access_modes:
                exclusive.add(claim.key)
        if clashing:
            yield self._disks(frozenset(clashing), view)
        if exclusive:
            yield self._claims(pod, frozenset(exclusive), view)

    def _disks(self, clashing: frozenset[Disk], view: View) -> Refusal:
        uses = np.zeros(len(self._nodes), dtype=np.int64)
        for disk in clashing:
            if rows := self._usage.disks.get(disk):
                uses[list(rows)] += list(rows.values())
        if view.overlay and (change := view.overlay.total(_DiskUses(self._usage, clashing))) is not None:
            uses += change
        hint = interest((("disk", disk.address) for disk in clashing), changes_that_free_volumes(view))
        return Refusal(DISK_TAKEN, uses > 0, hint)

    def _claims(self, pod: Pod, keys: frozenset[str], view: View) -> Refusal:
        users = sum(sum(self._usage.claims.get(key, {}).values()) for key in keys)
        change = view.overlay.total(_ClaimUses(self._usage, keys)) if view.overlay else None
        taken = np.full(len(self._nodes), users > 0) if change is None else change > -users
        return Refusal(CLAIM_TAKEN, taken, about_claims(self._catalog, pod, changes_that_free_volumes(view)))
