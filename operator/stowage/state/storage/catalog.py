"""Claims, volumes and classes as the API server has them, with our assumptions laid over that.

As in kube-scheduler's assume cache, a claim is assumed to have its volume or node from the moment that we
choose it until the watch shows the outcome. Pods may share a claim, so one assumption may be made several
times.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.classes import StorageClass
from stowage.model.storage.in_tree import DRIVER_OF, Handle
from stowage.model.storage.volumes import PersistentVolume
from stowage.state.changes import Change
from stowage.state.earmarks import Holders
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.storage.free_volumes import FreeVolumes
from stowage.state.storage.indexes import Referrers
from stowage.state.table import Table

_Versioned = TypeVar("_Versioned", PersistentVolumeClaim, PersistentVolume)


def only_version_differs(old: _Versioned | None, new: _Versioned | None) -> bool:
    return bool(old and new and msgspec.structs.replace(old, resource_version=new.resource_version) == new)


class Catalog:
    def __init__(self, free_volumes: FreeVolumes, feed: Feed) -> None:
        self._free_volumes, self._feed = free_volumes, feed
        self.claims: Table[PersistentVolumeClaim] = Table(self._claim_changed)
        self.volumes: Table[PersistentVolume] = Table(self._volume_changed)
        self.classes: Table[StorageClass] = Table(self._class_changed)
        self.earmarked = Holders()
        """The claims that are kept for nominated pods."""
        self._watchers: dict[str, list[Callable[[], None]]] = {}
        self._claims_naming = Referrers()
        """For each volume, the claims whose `volumeName` it is."""
        self._volumes_naming = Referrers()
        """For each claim, the volumes whose `claimRef` it is."""
        self._assumed_volumes_of_claim = Referrers()
        self._assumed_claims_of_volume: dict[str, list[str]] = {}
        self._assumed_nodes_of_claim: dict[str, list[str]] = {}

    def handle(self, claim_key: str) -> Handle | None:
        """The driver and volume under which the claim counts against a node's limit of attachments.

        Until the claim has a volume, its class gives the driver and its own key stands for the volume.
        """
        claim = self.claims.get(claim_key)
        if claim is None:
            return None
        if volume := self.volumes.get(claim.volume):
            return volume.handle
        if found := self.classes.get(claim.storage_class):
            return DRIVER_OF.get(found.provisioner, found.provisioner), f"\0{claim_key}"
        return None

    def selected_node(self, claim: PersistentVolumeClaim) -> str | None:
        assumed = self._assumed_nodes_of_claim.get(claim.key)
        return assumed[-1] if assumed and claim.selected_node is None else claim.selected_node

    def set_aside(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """A volume that will do for the claim, and that a user, a provisioner or we have given to it."""
        names = self._volumes_naming.get(claim.key, set()) | self._assumed_volumes_of_claim.get(
            claim.key, set()
        )
        for volume in filter(None, map(self.volumes.get, sorted(names))):
            if (
                (volume.claim is None or volume.claim.names(claim))
                and volume.storage_class == claim.storage_class
                and volume.size >= claim.size
                and claim.traits.same_sort(volume.traits)
                and not volume.deleting
            ):
                return volume
        return None

    def assume_volume(self, name: str, claim_key: str) -> None:
        claims = self._assumed_claims_of_volume.setdefault(name, [])
        if claim_key not in claims:
            self._assumed_volumes_of_claim.move(name, "", claim_key)
        claims.append(claim_key)
        self._free_volumes.discard(self.volumes[name])
        self._feed.note(subject=("volume", name))
        self._feed.note(Change.STORAGE, ("claim", claim_key))

    def forget_volume(self, name: str, claim_key: str) -> None:
        ungroup(self._assumed_claims_of_volume, name, claim_key)
        if claim_key not in self._assumed_claims_of_volume.get(name, ()):
            self._assumed_volumes_of_claim.move(name, claim_key, "")
            self._feed.note(Change.STORAGE, ("claim", claim_key))
        if self._offer(self.volumes.get(name)):
            self._feed.note(Change.STORAGE, ("class", self.volumes[name].storage_class))

    def assume_node(self, claim_key: str, node: str) -> None:
        self._assumed_nodes_of_claim.setdefault(claim_key, []).append(node)
        self._feed.note(Change.STORAGE, ("claim", claim_key))

    def forget_node(self, claim_key: str, node: str) -> None:
        ungroup(self._assumed_nodes_of_claim, claim_key, node)
        self._feed.note(Change.STORAGE, ("claim", claim_key))

    def earmark(self, claims: Iterable[str], volumes: Iterable[str], sign: int) -> None:
        for key in claims:
            self.earmarked.add(key, sign)
        for name in volumes:
            self._free_volumes.earmark(name, self.volumes.get(name), sign)

    def announce(self, claims: Iterable[str], volumes: Iterable[str]) -> None:
        """Wake the pods that wait for these claims or volumes, which are no longer earmarked."""
        for key in claims:
            self._feed.note(Change.STORAGE, ("claim", key))
        for volume in filter(None, map(self.volumes.get, volumes)):
            if volume.key in self._free_volumes.by_class.get(volume.storage_class, ()):
                self._feed.note(Change.STORAGE, ("class", volume.storage_class))

    def watch(self, claim_key: str, watcher: Callable[[], None]) -> None:
        """Call the watcher on each new version of the claim, or of a volume that may become its own."""
        self._watchers.setdefault(claim_key, []).append(watcher)

    def unwatch(self, claim_key: str, watcher: Callable[[], None]) -> None:
        ungroup(self._watchers, claim_key, watcher)

    def _offer(self, volume: PersistentVolume | None) -> bool:
        if volume and volume.available and volume.key not in self._assumed_claims_of_volume:
            self._free_volumes.add(volume)
            return True
        return False

    def _claim_changed(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        claim = new or old
        if claim is None:
            return
        self._tell_watchers(claim.key)
        if not only_version_differs(old, new):
            self._claims_naming.move(claim.key, old.volume if old else "", new.volume if new else "")
            self._feed.note(Change.STORAGE, ("claim", claim.key))
            self._feed.handle_changed.publish(claim.key)

    def _volume_changed(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if old:
            self._free_volumes.discard(old)
        offered = self._offer(new)
        volume = new or old
        if volume is None:
            return
        was_for, is_for = (each.claim.key if each and each.claim else "" for each in (old, new))
        claimants = [*filter(None, (was_for, is_for)), *self._assumed_claims_of_volume.get(volume.key, ())]
        self._tell_watchers(*claimants, *self._claims_naming.get(volume.key, ()))
        if only_version_differs(old, new):
            return
        self._volumes_naming.move(volume.key, was_for, is_for)
        self._feed.note(Change.STORAGE, ("volume", volume.key))
        if offered:
            self._feed.note(Change.STORAGE, ("class", volume.storage_class))
        for key in claimants:
            self._feed.note(Change.STORAGE, ("claim", key))
        for key in self._claims_naming.get(volume.key, ()):
            self._feed.handle_changed.publish(key)
        self._feed.volume_changed.publish(volume.key)

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if changed := new or old:
            self._feed.note(Change.STORAGE, ("class", changed.key))
            for claim in self.claims.values():
                if claim.storage_class == changed.key:
                    self._feed.handle_changed.publish(claim.key)

    def _tell_watchers(self, *claim_keys: str) -> None:
        for key in claim_keys:
            for watcher in self._watchers.get(key, ()):
                watcher()
