"""Devices, and the claims that hold them."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from stowage.model.devices.claim_spec import ClaimSpec
from stowage.model.devices.claims import CLAIMS
from stowage.model.devices.classes import CLASSES, RESOURCE_PREFIX, DeviceClass
from stowage.model.devices.device import DeviceId
from stowage.model.devices.slices import SLICES, Slice
from stowage.model.devices.taint_rules import TAINT_RULES, TaintRule
from stowage.model.meta import Kind, Record
from stowage.model.pod import Pod
from stowage.model.quantity import Amounts
from stowage.state.changes import Change, Changed, Subject
from stowage.state.devices.allocator import Allocator
from stowage.state.devices.class_counts import ClassCounts, Counts
from stowage.state.devices.inventory import Inventory
from stowage.state.devices.requests import RequestSet
from stowage.state.devices.taints import Taints
from stowage.state.devices.tracker import FREED, ClaimTracker
from stowage.state.feed import Feed
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes
from stowage.state.table import Store, Table

_MAX_ALLOCATORS = 128
_RULES: Subject = ("device rules", None)


class Devices:
    def __init__(self, nodes: Nodes, matching: NodeMatching, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.classes: Table[DeviceClass] = Table(self._rules_changed)
        self.tracker = ClaimTracker(feed)
        self.inventory: Inventory = Inventory(nodes, matching, self.tracker.use, self.tracker.earmarked_use)
        rules: Table[TaintRule] = Table(self._rules_changed)
        self.taints = Taints(self.classes, rules)
        self.allocator = lru_cache(_MAX_ALLOCATORS)(self._allocator)
        """Where claims like these could be allocated. Every class that they name must exist."""
        self._class_counts = ClassCounts(nodes, self.inventory, self.classes)
        self.openings = 0
        """Rises with every change that may let a claim be allocated which could not be before."""
        feed.device_use_changed.follow(self.inventory.touch)
        feed.changed.react(self._count_opening)
        self.stores: dict[Kind[Record], Store] = {
            CLASSES: self.classes,
            SLICES: Table(self._slice_changed),
            CLAIMS: self.tracker.claims,
            TAINT_RULES: rules,
        }

    def wanted(self, pod: Pod) -> Amounts:
        """How many devices of each class the pod's claims ask for first, by the class's resource name."""
        amounts: Amounts = {}
        for use in pod.claims.uses if pod.claims else ():
            claim = self.tracker.claims.get(f"{pod.namespace}/{use.claim}")
            for first, *_ in claim.spec.requests if claim else ():
                if not first.admin:
                    name = RESOURCE_PREFIX + first.device_class
                    amounts[name] = amounts.get(name, 0) + (first.number or 1)
        return amounts

    def countable(self) -> Collection[str]:
        """The resource names of the classes that have devices local to some node."""
        return self._class_counts.offered() if self.classes else ()

    def counts(self, resource: str) -> Counts:
        return self._class_counts.counts(resource)

    def subjects(self, device: DeviceId) -> Iterator[Subject]:
        """What an earmark on the device rests on."""
        yield from (*self.taken_with(device), ("slices", (device.driver, device.pool)), _RULES)

    def taken_with(self, device: DeviceId) -> Iterator[Subject]:
        yield "device", device
        if (stock := self.inventory.find(device)) and stock.counters:
            yield "counters", (device.driver, device.pool)

    def _allocator(self, wants: tuple[ClaimSpec, ...]) -> Allocator:
        return Allocator(self._nodes, self.inventory, RequestSet(wants, self.classes, self.taints))

    def _slice_changed(self, old: Slice | None, new: Slice | None) -> None:
        self.inventory.replace(old, new)
        for each in filter(None, (old, new)):
            self._feed.note(subject=("slices", (each.driver, each.pool)))
        self._feed.note(Change.DEVICES, FREED)

    def _rules_changed(self, *_: object) -> None:
        self.taints.forget()
        self.allocator.cache_clear()
        self._class_counts.forget()
        self._feed.note(subject=_RULES)
        self._feed.note(Change.DEVICES, FREED)

    def _count_opening(self, change: Changed) -> None:
        self.openings += change.subject is FREED
