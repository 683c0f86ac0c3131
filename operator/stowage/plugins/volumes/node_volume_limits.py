"""Keeps a pod off nodes that lack its volumes' CSI driver, or on which that can attach no more.

A volume counts once against a node's limit, however many pods mount it. In-tree volumes count against the CSI
drivers that replaced them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from stowage.model.pod import Pod
from stowage.model.storage.in_tree import Handle
from stowage.plugins.base import Filter, Hint, Reason, Refusal
from stowage.plugins.view import View
from stowage.plugins.volumes.claims import about_claims, changes_that_free_volumes
from stowage.plugins.volumes.slot_measures import OwnSlots, SharedSlots
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change, Subject, interest
from stowage.state.cluster import Cluster
from stowage.state.overlay import Measure, Overlay

# A pod that is placed may bring one of the waiting pod's volumes, which then needs no slot of its own.
TOO_MANY = Reason(
    "node(s) exceed max volume count", Change.POD_LEFT | Change.POD_PLACED | Change.STORAGE, curable=True
)


def _incoming_volumes(pod: Pod) -> int:
    return 0 if pod.node_name else len(pod.volumes)


class NodeVolumeLimits(Filter):
    name = "NodeVolumeLimits"

    def __init__(self, cluster: Cluster) -> None:
        self._catalog, self._usage = cluster.storage.catalog, cluster.storage.usage
        self._cluster, self._slots, self._promised = cluster, self._usage.slots, cluster.storage.promised

    def applies(self, pod: Pod) -> bool:
        return bool(pod.volumes)

    def may_rely_on_pods(self, pod: Pod) -> bool:
        """A volume that another pod mounts on the node needs no slot of its own."""
        return True

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        wanted: dict[str, set[Handle]] = {}
        for handle in self._usage.handles(pod):
            wanted.setdefault(handle[0], set()).add(handle)
        yield from self._missing_drivers(pod, wanted)
        for driver, handles in wanted.items():
            free = self._slots.free(driver)
            if free is None:
                continue
            if view.overlay:
                full = self._full_with_overlay(view.overlay, view.open, driver, handles, free)
            else:
                full = self._full(free, handles)
            if full.any():
                yield Refusal(TOO_MANY, full, self._hint(pod, view, driver, handles))

    def _missing_drivers(self, pod: Pod, drivers: Iterable[str]) -> Iterator[Refusal]:
        """`checkCSIDriverOnNode` in kube-scheduler's nodevolumelimits/csi.go."""
        storage = self._cluster.storage
        for name in drivers:
            if (driver := storage.drivers.get(name)) and driver.must_be_installed:
                reason = Reason(f"{name} CSI driver is not installed on the node", Change.STORAGE)
                hint = about_claims(self._catalog, pod, Change.NODE_ADDED, ("driver", name))
                yield Refusal(reason, ~storage.installed_drivers.rows(name), hint)

    def _hint(self, pod: Pod, view: View, driver: str, handles: set[Handle]) -> Hint:
        mounts: list[Subject] = [("mount", handle) for handle in handles]
        own = about_claims(self._catalog, pod, 0, *mounts)
        others = interest([("driver", driver)], changes_that_free_volumes(view))
        return lambda changes: own(changes) or (others(changes) and self._has_unpromised_slot(pod, driver))

    def _has_unpromised_slot(self, pod: Pod, driver: str) -> bool:
        """A nominated pod is not judged again for each slot that comes free for another."""
        nominations, free = self._cluster.nominations, self._slots.free(driver)
        if free is None or pod.key not in nominations.by_pod:
            return True
        ahead = View(self._cluster, pod, self._cluster.nodes.present).promised
        promised = ahead.total(OwnSlots(self._cluster, driver)) if ahead else None
        return bool(((free > (0 if promised is None else promised)) & self._cluster.nodes.present).any())

    def _full(self, free: Ints, handles: set[Handle]) -> Mask:
        """A volume that a pod on the node already mounts needs no slot of its own."""
        full = free < len(handles)
        if not full.any():
            return full
        needed = np.full(len(free), len(handles))
        for handle in handles:
            needed[list(self._slots.mounted.get(handle, ()))] -= 1
        return needed > np.maximum(free, 0)

    def _full_with_overlay(
        self, overlay: Overlay, rows: Mask, driver: str, handles: set[Handle], free: Ints
    ) -> Mask:
        """The rows that would be full with the overlay's pods added or taken off.

        A pod that shares no volume frees or takes its own slots, so most rows need only a sum. Rows on which
        shared volumes could change the answer are then worked out volume by volume.
        """

        def total(measure: Measure) -> Ints:
            column = overlay.total(measure)
            return np.zeros_like(free) if column is None else column

        near = rows & (free - total(_incoming_volumes) < len(handles))
        if not near.any():
            return near
        left = free - total(OwnSlots(self._cluster, driver))
        full = self._full(left, handles)
        # A shared slot comes free only when at least two pods leave.
        at_best = left + -total(SharedSlots(self._cluster, driver, placed=True)) // 2
        unsure = (full & (at_best >= len(handles))) | (
            total(SharedSlots(self._cluster, driver, placed=False)) > 0
        )
        for handle in handles:
            unsure[[*self._slots.mounted.get(handle, ()), *self._promised.mounts.get(handle, ())]] = True
        changes: dict[int, Counter[Handle]] = {
            row: Counter() for row in (unsure & near).nonzero()[0].tolist()
        }
        for row, other, sign in overlay.pods(list(changes)) if changes else ():
            for handle in self._usage.handles(other):
                if handle[0] == driver:
                    changes[row][handle] += sign
        for row, change in changes.items():
            full[row] = self._exceeds(row, int(free[row]), handles, change)
        return full

    def _exceeds(self, row: int, free: int, handles: set[Handle], change: Counter[Handle]) -> bool:
        """As in kube-scheduler, only a pod's mount makes a volume free to use: a bare attachment does not."""
        mounted = self._slots.mounted
        for handle, count in change.items():
            if not self._slots.attached.on(handle, row):
                before = mounted.on(handle, row)
                free += (before > 0) - (before + count > 0)
        needed = sum(mounted.on(handle, row) + change[handle] <= 0 for handle in handles)
        return needed > max(free, 0)
