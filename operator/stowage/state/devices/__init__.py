"""Devices, and the claims that hold them."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from operator import attrgetter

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
from stowage.state.devices.inventory import DeviceInventory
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
        self.classes: Table[DeviceClass] = Table(self._class_changed)
        self.class_of_resource: dict[str, str] = {}
        """By extended resource, the class whose devices a node with no device plugin for it can give."""
        self.tracker = ClaimTracker(feed)
        self.inventory: DeviceInventory = DeviceInventory(
            nodes, matching, self.tracker.use, self.tracker.earmarked_use
        )
        rules: Table[TaintRule] = Table(self._rules_changed)
        self.taints = Taints(self.classes, rules)
        self.allocator = lru_cache(_MAX_ALLOCATORS)(self._allocator)
        """The allocator for claims with these specs. Every class that they name must exist."""
        self._class_counts = ClassCounts(nodes, self.inventory, self.classes)
        self.times_freed = 0
        """Rises with every change that may let a claim be allocated which could not be before."""
        feed.device_use_changed.follow(self.inventory.use_changed)
        feed.changed.react(self._count_freed)
        self.stores: dict[Kind[Record], Store] = {
            CLASSES: self.classes,
            SLICES: Table(self._slice_changed),
            CLAIMS: self.tracker.claims,
            TAINT_RULES: rules,
        }

    def backed_resources(self, pod: Pod) -> list[str]:
        """The extended resources that the pod asks for and that a class stands behind."""
        if not (pod.demand.containers and self.class_of_resource):
            return []
        return [name for name in pod.demand.requests if name in self.class_of_resource]

    def may_need_devices(self, pod: Pod) -> bool:
        return bool(pod.claims or self.backed_resources(pod))

    def resource_of(self, device_class: str) -> str:
        """The one name under which strategies and metrics count a class's devices."""
        found = self.classes.get(device_class)
        if found and self.class_of_resource.get(found.extended_resource) == device_class:
            return found.extended_resource
        return RESOURCE_PREFIX + device_class

    def wanted(self, pod: Pod) -> Amounts:
        """How many devices of each class the pod's own claims ask for first, by the class's resource."""
        amounts: Amounts = {}
        for use in pod.claims.uses if pod.claims else ():
            claim = self.tracker.claims.get(f"{pod.namespace}/{use.claim}")
            for first, *_ in claim.spec.requests if claim else ():
                if not first.admin:
                    name = self.resource_of(first.device_class)
                    amounts[name] = amounts.get(name, 0) + (first.number or 1)
        return amounts

    def countable(self) -> Collection[str]:
        """The resources of the classes that have devices local to some node."""
        return list(map(self.resource_of, self._class_counts.offered())) if self.classes else ()

    def counts(self, resource: str) -> Counts:
        device_class = self.class_of_resource.get(resource) or resource.removeprefix(RESOURCE_PREFIX)
        return self._class_counts.counts(device_class)

    def subjects(self, device: DeviceId) -> Iterator[Subject]:
        """The changes after which a nominated pod that was to get this device must choose again."""
        yield from (*self.taken_with(device), ("slices", (device.driver, device.pool)), _RULES)

    def taken_with(self, device: DeviceId) -> Iterator[Subject]:
        yield "device", device
        if (member := self.inventory.find(device)) and member.counters:
            yield "counters", (device.driver, device.pool)

    def _allocator(self, claims: tuple[ClaimSpec, ...]) -> Allocator:
        return Allocator(
            self._nodes, self.inventory, RequestSet(claims, self.classes, self.taints, self._nodes.work)
        )

    def _slice_changed(self, old: Slice | None, new: Slice | None) -> None:
        self.inventory.replace(old, new)
        for each in filter(None, (old, new)):
            self._feed.note(subject=("slices", (each.driver, each.pool)))
        self._feed.note(Change.DEVICES, FREED)

    def _class_changed(self, old: DeviceClass | None, new: DeviceClass | None) -> None:
        """Of two classes that name one extended resource, the newer has it, or else the first by name."""
        by_name = sorted(self.classes.values(), key=attrgetter("key"), reverse=True)
        self.class_of_resource = {}
        for each in sorted(by_name, key=attrgetter("created")):
            self.class_of_resource[RESOURCE_PREFIX + each.key] = each.key
            if each.extended_resource:
                self.class_of_resource[each.extended_resource] = each.key
        self._rules_changed()
        self._nodes.delegate(self.class_of_resource)

    def _rules_changed(self, *_: object) -> None:
        self.taints.forget()
        self.allocator.cache_clear()
        self._class_counts.forget()
        self._feed.note(subject=_RULES)
        self._feed.note(Change.DEVICES, FREED)

    def _count_freed(self, change: Changed) -> None:
        self.times_freed += change.subject is FREED
