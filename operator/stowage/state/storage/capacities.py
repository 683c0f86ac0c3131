"""The space that CSI drivers report in CSIStorageCapacity objects, less what claims have been promised.

kube-scheduler checks each claim against the last report alone. A report lags by seconds or minutes, so a
scheduler that packs would send a whole burst of claims to one node, where most would then fail to
be provisioned.

So a claim counts against a report from the moment that it has a node, whichever scheduler chose that. It
stops counting when a new report shows its volume, or a minute after it was provisioned.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.csi import Capacity
from stowage.state.arrays import Ints, Mask, clamp
from stowage.state.changes import Change, Changed
from stowage.state.earmarks import Holders
from stowage.state.feed import Feed
from stowage.state.storage.catalog import Catalog
from stowage.state.storage.topology import AccessIndex, Topology

REPORT_DELAY = 60.0
"""Seconds. This is how often the external-provisioner asks its driver, unless it is told otherwise."""


class _Provisioning(NamedTuple):
    """A claim that has a node, and whose volume the reports may not show yet."""

    uid: str
    storage_class: str
    size: int
    node: str


class ClassCapacity:
    """One class's reports as columns, by name. A deleted report stays listed, with no room."""

    def __init__(self, topology: Topology, reports: Sequence[Capacity]) -> None:
        self.keys = [report.key for report in reports]
        self.largest: Ints = np.zeros(len(reports), dtype=np.int64)
        self.free: Ints = np.zeros(len(reports), dtype=np.int64)
        self.access = AccessIndex(topology, [report.area for report in reports])

    def position(self, key: str) -> int:
        return bisect_left(self.keys, key)

    def insert(self, report: Capacity) -> None:
        """It goes ahead of any deleted report of its name, so that `position` finds it."""
        position = self.position(report.key)
        self.access.insert(position, report.area)
        self.keys.insert(position, report.key)
        self.largest, self.free = np.insert(self.largest, position, 0), np.insert(self.free, position, 0)

    def first_with_room(self, size: int, earlier: Sequence[tuple[Ints, int]]) -> Ints:
        """For each row, the position of the report in which a volume of this size would be made, or `NONE`.

        `earlier` has the same, with the size, for each claim of the pod that has chosen already.
        """

        def is_used_up(items: Ints, rows: Ints) -> Mask:
            left = self.free.take(items)
            for chosen, amount in earlier:
                left -= np.where(chosen.take(rows) == items, clamp(amount), 0)
            return left < clamp(size)

        usable = (self.largest >= clamp(size)) & (self.free >= clamp(size))
        return self.access.first(usable, len(earlier) + 1, is_used_up if earlier else None)


class Capacities:
    def __init__(self, topology: Topology, catalog: Catalog, feed: Feed) -> None:
        self._topology, self._catalog, self._feed = topology, catalog, feed
        self._reports: dict[str, Capacity] = {}
        self._by_class: dict[str, dict[str, None]] = {}
        self._columns: dict[str, ClassCapacity] = {}
        self._claims: dict[str, _Provisioning] = {}
        self._uncounted: dict[str, None] = {}
        """The claims that count against no report, because none has been found for their node."""
        self._matched_at: int | None = None
        """The version of the nodes' labels at which claims were last matched to reports. `None` if a report
        has come or gone since."""
        self._counted_in: dict[str, str] = {}
        """For each claim that counts, the key of its report."""
        self._promised: dict[str, dict[str, int]] = {}
        """For each report, its claims' sizes, oldest first."""
        self._earmarked = Holders()
        """For each report, the bytes that are kept for nominated pods."""
        feed.changed.follow(self._changed)

    def of_class(self, name: str) -> ClassCapacity | None:
        if name not in self._columns and name in self._by_class:
            keys = sorted(self._by_class[name])
            self._columns[name] = ClassCapacity(self._topology, [self._reports[key] for key in keys])
            self._matched_at = None
            for key in keys:
                self._update_columns(key)
        if self._matched_at != self._topology.relabelled.version:
            self._matched_at = self._topology.relabelled.version
            self._count_again([key for key in self._counted_in if not self._node_uses_report(key)])
            for key in list(self._uncounted):
                self._count(key)
        return self._columns.get(name)

    def report_of(self, claim: PersistentVolumeClaim) -> str:
        """The key of the report that the claim counts against, or an empty one."""
        self.of_class(claim.storage_class)
        return self._counted_in.get(claim.key, "")

    def replace(self, old: Capacity | None, new: Capacity | None) -> None:
        if old and new and old.same_pool(new):
            self._reports[new.key] = new
            self._drop_reported(new.key, old.total - new.total)
        else:
            if old:
                self._remove(old)
            if new:
                self._add(new)
        if changed := new or old:
            self._update_columns(changed.key)
            self._feed.note(subject=("capacity", changed.key))
        if new and not (old and old.same_pool(new) and old.largest >= new.largest and old.total >= new.total):
            self.announce(new.key)

    def earmark(self, report: str, size: int) -> None:
        """Keep this much for a nominated pod, or with a negative size no longer."""
        self._earmarked.add(report, size)
        self._update_columns(report)

    def announce(self, report: str) -> None:
        """Wake the pods that more room in this report may help."""
        if found := self._reports.get(report):
            self._feed.note(Change.STORAGE, ("class", found.storage_class))

    def _forget(self, claim_key: str, uid: str) -> None:
        """The claim was provisioned a while ago, so an unchanged report must be taken at its word."""
        if (known := self._claims.get(claim_key)) and known.uid == uid:
            self._uncount(claim_key)

    def _add(self, report: Capacity) -> None:
        self._reports[report.key] = report
        self._by_class.setdefault(report.storage_class, {})[report.key] = None
        self._matched_at = None
        if columns := self._columns.get(report.storage_class):
            columns.insert(report)

    def _remove(self, report: Capacity) -> None:
        name = report.storage_class
        self._count_again(list(self._promised.get(report.key, ())))
        self._matched_at = None
        del self._reports[report.key], self._by_class[name][report.key]
        if columns := self._columns.get(name):
            columns.largest[columns.position(report.key)] = -1
            if len(columns.keys) > 2 * len(self._by_class[name]):
                del self._columns[name]
        if not self._by_class[name]:
            del self._by_class[name]

    def _node_uses_report(self, claim_key: str) -> bool:
        node = self._topology.nodes.get(self._claims[claim_key].node)
        area = self._reports[self._counted_in[claim_key]].area
        return node is not None and any(selector.matches(node.labels) for selector in area)

    def _count_again(self, claim_keys: list[str]) -> None:
        for key in claim_keys:
            self._uncount(key)
            if key in self._claims:
                self._uncounted[key] = None

    def _drop_reported(self, report: str, fall: int) -> None:
        """Stop counting the claims that a new report includes. `fall` is how much less space it shows.

        It includes every volume that has been provisioned. If it has fallen by more than those, the driver
        has made further volumes whose claims are not bound yet, and we take them to be the oldest.
        """
        promised = self._promised.get(report, {})
        for key in sorted(promised, key=self._is_provisioned, reverse=True):
            if fall <= 0 and not self._is_provisioned(key):
                break
            fall -= promised[key]
            self._uncount(key)

    def _is_provisioned(self, claim_key: str) -> bool:
        return bool(self._catalog.claims[claim_key].volume)

    def _changed(self, change: Changed) -> None:
        if change.subject and change.subject[0] == "claim":
            self._claim_changed(str(change.subject[1]))

    def _claim_changed(self, key: str) -> None:
        claim, old = self._catalog.claims.get(key), self._claims.get(key)
        if claim and claim.volume and old and old.uid == claim.uid and key in self._counted_in:
            self._feed.timer_set.publish(REPORT_DELAY, partial(self._forget, key, claim.uid))
            return
        new = self._provisioning(claim) if claim else None
        if new == old:
            return
        self._uncount(key)
        self._claims.pop(key, None)
        self._uncounted.pop(key, None)
        if new:
            self._claims[key], self._uncounted[key] = new, None
            self._count(key)

    def _provisioning(self, claim: PersistentVolumeClaim) -> _Provisioning | None:
        node = None if claim.volume else self._catalog.selected_node(claim)
        return _Provisioning(claim.uid, claim.storage_class, claim.size, node) if node else None

    def _count(self, key: str) -> None:
        """Count the claim against its node's first report that has room, or failing that the node's first."""
        claim = self._claims[key]
        columns, row = self._columns.get(claim.storage_class), self._topology.nodes.rows.get(claim.node)
        if columns is None or row is None:
            return
        usable = [it for it in columns.access.usable_from(row) if columns.largest[it] >= 0]
        roomy = [it for it in usable if min(columns.largest[it], columns.free[it]) >= clamp(claim.size)]
        if usable:
            report = self._counted_in[key] = columns.keys[(roomy or usable)[0]]
            del self._uncounted[key]
            self._promised.setdefault(report, {})[key] = claim.size
            self._update_columns(report)
            self._feed.note(subject=("capacity", report))

    def _uncount(self, key: str) -> None:
        report = self._counted_in.pop(key, None)
        if report is None:
            return
        del self._promised[report][key]
        if not self._promised[report]:
            del self._promised[report]
        claim = self._catalog.claims.get(key)
        if claim is None or claim.volume:
            del self._claims[key]
        self._update_columns(report)
        self.announce(report)

    def _update_columns(self, key: str) -> None:
        report = self._reports.get(key)
        if report and (columns := self._columns.get(report.storage_class)):
            taken = sum(self._promised.get(key, {}).values()) + self._earmarked.get(key, 0)
            columns.largest[columns.position(key)] = clamp(report.largest)
            columns.free[columns.position(key)] = clamp(report.total - taken)
