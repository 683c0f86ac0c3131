"""Which claims, disks and attach slots are in use on which node.

Pods, claims, volumes and attachments arrive in any order, so what each use was counted as is remembered, and
counted again when the objects behind it change.
"""

from collections.abc import Iterator

from stowage.model.pod import Pod
from stowage.model.pod_volumes import Disk
from stowage.model.storage.csi import Attachment
from stowage.model.storage.in_tree import Handle
from stowage.state.changes import Change
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes
from stowage.state.storage.attach_slots import AttachSlots
from stowage.state.storage.catalog import Catalog
from stowage.state.storage.indexes import Referrers, Uses
from stowage.state.table import Table


class Usage:
    def __init__(self, nodes: Nodes, catalog: Catalog, feed: Feed) -> None:
        self._nodes, self._catalog, self._feed = nodes, catalog, feed
        self.claims: Uses[str] = Uses()
        self.disks: Uses[Disk] = Uses()
        self.slots = AttachSlots(nodes, feed)
        self.attachments: Table[Attachment] = Table(self._attachment_changed)
        self._attachments_of = Referrers()
        self._claims_counted: dict[str, Handle] = {}
        self._attachments_counted: dict[str, tuple[Handle, int]] = {}
        feed.pod_counted.follow(self._account)
        feed.handle_changed.follow(self._recount_claim)
        feed.volume_changed.follow(self._recount_attachments)

    def handles(self, pod: Pod) -> Iterator[Handle]:
        """One for each of the pod's volumes that takes an attach slot."""
        for volume in pod.volumes:
            key = volume.claim_key(pod.key)
            if handle := self._catalog.handle(key) if key else volume.handle({}):
                yield handle

    def _account(self, row: int, pod: Pod, sign: int) -> None:
        for volume in pod.volumes:
            if key := volume.claim_key(pod.key):
                handle = self._use_claim(key, row, sign)
            else:
                handle = volume.handle({})
                for disk in volume.disks():
                    self.disks.add(disk, row, sign)
                    if sign < 0:
                        self._feed.note(subject=("disk", disk.address))
            if handle and self.slots.count(self.slots.mounted, handle, row, sign):
                self._feed.note(subject=("driver", handle[0]))
            elif handle and sign > 0:
                self._feed.note(subject=("mount", handle))

    def _use_claim(self, key: str, row: int, sign: int) -> Handle | None:
        self.claims.add(key, row, sign)
        if sign < 0:
            self._feed.note(subject=("claim", key))
        if key not in self.claims:
            return self._claims_counted.pop(key, None)
        if handle := self._catalog.handle(key):
            self._claims_counted[key] = handle
        return handle

    def _recount_claim(self, key: str) -> None:
        if key not in self.claims or (new := self._catalog.handle(key)) == self._claims_counted.get(key):
            return
        old = self._claims_counted.pop(key, None)
        if new:
            self._claims_counted[key] = new
        for handle, sign in (old, -1), (new, 1):
            if handle:
                self._feed.note(Change.STORAGE, ("driver", handle[0]))
                for row, count in self.claims[key].items():
                    self.slots.count(self.slots.mounted, handle, row, sign * count)

    def _attachment_changed(self, old: Attachment | None, new: Attachment | None) -> None:
        if new:
            self._nodes.retain(new.node)
        if changed := new or old:
            self._attachments_of.move(changed.key, old.volume if old else "", new.volume if new else "")
            self._recount_attachment(changed.key)
        if old:
            self._nodes.release(old.node)

    def _recount_attachments(self, volume: str) -> None:
        for key in self._attachments_of.get(volume, ()):
            self._recount_attachment(key)

    def _recount_attachment(self, key: str) -> None:
        old = self._attachments_counted.pop(key, None)
        attachment = self.attachments.get(key)
        volume = self._catalog.volumes.get(attachment.volume) if attachment else None
        if attachment and volume and volume.is_csi and volume.handle:
            new = (attachment.driver, volume.handle[1]), self._nodes.rows[attachment.node]
            self._attachments_counted[key] = new
            self.slots.count(self.slots.attached, *new, 1)
        if old and self.slots.count(self.slots.attached, *old, -1):
            self._feed.note(Change.STORAGE, ("driver", old[0][0]))
