"""One view of node resources and DRA device classes, so that a class scores as an extended resource."""

import heapq
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from stowage.model.devices.classes import RESOURCE_PREFIX
from stowage.model.pod import Pod
from stowage.model.quantity import is_extended
from stowage.state.arrays import Floats
from stowage.state.devices import Devices
from stowage.state.devices.class_counts import Counts as DeviceCounts
from stowage.state.nodes import Nodes

MAX_CHIEF = 64


class Counts(Protocol):
    @property
    def allocatable(self) -> Floats: ...

    @property
    def requested(self) -> Floats: ...


class Offer(NamedTuple):
    """What the nodes that have a resource offer."""

    total: float
    largest: float
    cpu: float
    memory: float
    nodes: int


def is_device_class(resource: str) -> bool:
    return resource.startswith(RESOURCE_PREFIX)


def is_countable(resource: str) -> bool:
    return is_extended(resource) or is_device_class(resource)


class Supply:
    def __init__(self, nodes: Nodes, devices: Devices) -> None:
        self._nodes, self._devices = nodes, devices
        self._extended = nodes.memo(self._find_extended)
        self._chief_extended = nodes.memo(self._find_chief_extended)
        self._offer = nodes.memo(self._sum_up)

    def countable(self) -> list[str]:
        """The extended resources and device classes that some node offers."""
        return list(dict.fromkeys([*self._extended(), *sorted(self._devices.countable())]))

    def chief(self) -> list[str]:
        """Those of `countable` that are worth work for every pod. In a real cluster, that is all of them."""
        classes = sorted(self._devices.countable())[:MAX_CHIEF]
        return list(dict.fromkeys([*self._chief_extended(), *classes]))

    def with_devices(self, pod: Pod, amounts: Mapping[str, int]) -> Mapping[str, int]:
        """Some amounts from the pod's demand, together with the devices that its claims ask for.

        Each class's devices are under the name that `countable` has for it, however the pod asks for them.
        """
        devices = self._devices
        backed = devices.backed_resources(pod)
        if not (pod.claims or backed):
            return amounts
        total = Counter(devices.wanted(pod))
        for name, amount in amounts.items():
            total[devices.resource_of(devices.class_of_resource[name]) if name in backed else name] += amount
        return dict(total)

    def name_of(self, resource: str) -> str:
        """The name that `with_devices` uses for a resource that a policy names."""
        device_class = self._devices.class_of_resource.get(resource)
        return self._devices.resource_of(device_class) if device_class else resource

    def counts(self, resource: str) -> Counts:
        """Where a class stands behind an extended resource, a node with a device plugin counts by that."""
        if is_device_class(resource):
            return self._devices.counts(resource)
        listed = self._nodes.resource(resource)
        if resource not in self._devices.class_of_resource:
            return listed
        devices, has_plugin = self._devices.counts(resource), listed.allocatable > 0
        return DeviceCounts(
            np.where(has_plugin, listed.allocatable, devices.allocatable),
            np.where(has_plugin, listed.requested, devices.requested),
        )

    def offer(self, resource: str) -> Offer:
        return self._sum_up(resource) if self._has_devices(resource) else self._offer(resource)

    def scored(self, resource: str) -> tuple[Floats, Floats]:
        """What each node offers, and how much of that the strategies see as used."""
        if self._has_devices(resource):
            counts = self.counts(resource)
            return counts.allocatable, counts.requested
        columns = self._nodes.resource(resource)
        return columns.allocatable, columns.scored

    def _has_devices(self, resource: str) -> bool:
        return is_device_class(resource) or resource in self._devices.class_of_resource

    def _sum_up(self, resource: str) -> Offer:
        units = self.counts(resource).allocatable
        cpu, memory = (float(self.counts(name).allocatable @ (units > 0)) for name in ("cpu", "memory"))
        return Offer(float(units.sum()), float(units.max()), cpu, memory, int(np.count_nonzero(units)))

    def _find_chief_extended(self) -> list[str]:
        """Each node shares one vote among its resources, so one that lists thousands displaces no other's."""
        if len(self._extended()) <= MAX_CHIEF:
            return self._extended()
        votes = dict.fromkeys(self._extended(), 0.0)
        for slot in self._nodes.slots:
            offered = [name for name in slot.node.allocatable if name in votes] if slot.node else []
            for name in offered:
                votes[name] += 1 / len(offered)
        return sorted(heapq.nlargest(MAX_CHIEF, votes, key=votes.__getitem__))

    def _find_extended(self) -> list[str]:
        offered = {
            name
            for slot in self._nodes.slots
            if slot.node
            for name, amount in slot.node.allocatable.items()
            if amount > 0
        }
        return sorted(filter(is_extended, offered))
