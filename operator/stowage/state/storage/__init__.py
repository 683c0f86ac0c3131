"""Volumes and claims, and which pods use them."""

import numpy as np

from stowage.model.meta import Kind, Record
from stowage.model.storage.claims import CLAIMS
from stowage.model.storage.classes import CLASSES
from stowage.model.storage.csi import ATTACHMENTS, CAPACITIES, CSI_NODES, DRIVERS, CsiNode, Driver
from stowage.model.storage.volumes import VOLUMES, PersistentVolume
from stowage.state.arrays import Mask
from stowage.state.changes import Change, Subject
from stowage.state.feed import Feed
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes
from stowage.state.storage.capacities import Capacities
from stowage.state.storage.catalog import Catalog
from stowage.state.storage.free_volumes import FreeVolumes
from stowage.state.storage.installed_drivers import InstalledDrivers
from stowage.state.storage.promised_mounts import PromisedMounts
from stowage.state.storage.topology import Topology
from stowage.state.storage.usage import Usage
from stowage.state.table import Store, Table

MIGRATION: Subject = ("migration", None)
"""A node has moved an in-tree volume plugin to its CSI driver, or back."""


class Storage:
    def __init__(self, nodes: Nodes, matching: NodeMatching, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.topology = Topology(nodes, matching, feed)
        self.free_volumes = FreeVolumes(self.topology)
        self.catalog = Catalog(self.free_volumes, self._feed)
        self.capacities = Capacities(self.topology, self.catalog, feed)
        self.installed_drivers = InstalledDrivers(nodes)
        self.usage = Usage(nodes, self.catalog, self._feed)
        self.promised = PromisedMounts(self.usage, feed)
        self.drivers: Table[Driver] = Table(self._driver_changed)
        self._csi_nodes: Table[CsiNode] = Table(self._csi_node_changed)
        self._migrated = nodes.memo(self._nodes_migrated)
        self.stores: dict[Kind[Record], Store] = {
            CLAIMS: self.catalog.claims,
            VOLUMES: self.catalog.volumes,
            CLASSES: self.catalog.classes,
            ATTACHMENTS: self.usage.attachments,
            DRIVERS: self.drivers,
            CSI_NODES: self._csi_nodes,
            CAPACITIES: Table(self.capacities.replace),
        }

    def can_mount(self, volume: PersistentVolume) -> Mask:
        """The rows that a bound volume's node affinity admits."""
        mask = self.topology.mask(volume.area)
        if volume.migrated:
            plugin, area = volume.migrated
            return np.where(self._migrated(plugin), self.topology.mask(area), mask)
        return mask

    def _nodes_migrated(self, plugin: str) -> Mask:
        found = (self._csi_nodes.get(slot.name) for slot in self._nodes.slots)
        return np.array([each is not None and plugin in each.migrated_plugins for each in found])

    def _csi_node_changed(self, old: CsiNode | None, new: CsiNode | None) -> None:
        name = next(each.key for each in (old, new) if each)
        before, after = (each or CsiNode(name, {}, frozenset(), frozenset()) for each in (old, new))
        row = self._nodes.rows[name] if old else self._nodes.retain(name)
        self.usage.slots.set_limits(row, before.limits, after.limits)
        for driver, limit in before.limits.items():
            if driver not in after.limits or after.limits[driver] > limit:
                self._feed.note(Change.STORAGE, ("driver", driver))
        self.installed_drivers.replace(row, before.drivers, after.drivers)
        for driver in after.drivers - before.drivers:
            self._feed.note(Change.STORAGE, ("driver", driver))
        if before.migrated_plugins != after.migrated_plugins:
            self._migrated = self._nodes.memo(self._nodes_migrated)
            self._feed.note(Change.STORAGE, MIGRATION)
        if not new:
            self._nodes.release(name)

    def _driver_changed(self, old: Driver | None, new: Driver | None) -> None:
        if old:
            self._feed.note(Change.STORAGE, ("driver", old.key))
        for each in self.catalog.classes.values():
            if old and each.provisioner == old.key:
                self._feed.note(Change.STORAGE, ("class", each.key))
