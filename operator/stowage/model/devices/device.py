"""One device of a ResourceSlice."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from stowage.model.devices.capacity import Capacity, StatedCapacity
from stowage.model.devices.fields import read_strictly
from stowage.model.meta import Value, Wire, share
from stowage.model.node_selection import NodeSelector
from stowage.model.pod_claims import Take
from stowage.model.quantity import NANO, Quantity, is_hugepages, nanos, whole
from stowage.model.taints import Taint


class DeviceId(NamedTuple):
    driver: str
    pool: str
    device: str

    def __str__(self) -> str:
        return "/".join(self)


class Attribute(Wire, frozen=True, cache_hash=True):
    """Exactly one field is set, so two attributes are equal only if their types are."""

    number: int | None = msgspec.field(default=None, name="int")
    flag: bool | None = msgspec.field(default=None, name="bool")
    string: str | None = None
    version: str | None = None
    ints: tuple[int, ...] | None = None
    bools: tuple[bool, ...] | None = None
    strings: tuple[str, ...] | None = None
    versions: tuple[str, ...] | None = None

    def value(self) -> object:
        return next((value for value in msgspec.structs.astuple(self) if value is not None), None)

    def elements(self) -> list[Hashable]:
        """What constraints compare: each value with its type. A single value is a list of one (KEP-5491)."""
        if self.string is not None:
            return [self.string]
        kinds = (self.number, self.ints), (self.flag, self.bools), (self.version, self.versions)
        typed = [
            (kind, value)
            for kind, (single, listed) in enumerate(kinds)
            for value in (listed or () if single is None else (single,))
        ]
        return [*typed, *(self.strings or ())]


class _Counter(Wire, frozen=True):
    value: Quantity


class Counters(Wire, frozen=True):
    """A slice's counter set, which has a `name`, or what a device consumes of a `counter_set`."""

    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Counter] = {}

    def amounts(self) -> dict[str, int]:
        return {name: nanos(counter.value) for name, counter in self.counters.items()}


class _Taint(Wire, frozen=True):
    key: str
    effect: str = ""
    value: str = ""
    time_added: str | None = None


class _Mapping(Wire, frozen=True):
    device_multiplier: Quantity | None = None
    capacity_key: str | None = None
    capacity_multiplier: Quantity | None = None


class _Overhead(Wire, frozen=True):
    per_pod: Quantity | None = None
    per_container: Quantity | None = None


class _NodeResource(Wire, frozen=True):
    mapping: _Mapping | None = None
    overhead: _Overhead | None = None


NodeSelection = str | NodeSelector | None
"""The nodes that can use a device: one by name, those selected, or all."""


class StatedNodes(Wire, frozen=True):
    node_name: str | None = None
    node_selector: NodeSelector | None = None
    all_nodes: bool | None = None

    def nodes(self) -> NodeSelection:
        """With none of the fields set, no node can use the device."""
        return share(self.node_name or self.node_selector or (None if self.all_nodes else NodeSelector()))


class _Device(StatedNodes, frozen=True):
    """All of a device but its name and attributes."""

    capacity: dict[str, StatedCapacity] = {}
    consumes_counters: tuple[Counters, ...] = ()
    taints: tuple[_Taint, ...] = ()
    binds_to_node: bool | None = None
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool | None = None
    node_allocatable_resources: dict[str, _NodeResource] = {}


class _Cost(NamedTuple):
    fixed: Take
    capacity: str | None
    multiplier: int


class _Hardware(Value, frozen=True):
    traits: tuple[object, ...]


class Device(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Compared by identity. Devices that read the same, as on the nodes of one type, are one object."""

    name: str
    driver: str
    attributes: dict[str, Attribute]
    """By full name: a slice may leave out the driver's own domain."""
    capacities: dict[str, Capacity]
    counters: tuple[tuple[str, str, int], ...]
    """What it consumes of shared counters: the set, the counter's name and the amount."""
    taints: tuple[Taint, ...]
    nodes: NodeSelection
    """Counts only in a slice with `perDeviceNodeSelection`."""
    binds_to_node: bool
    binding_conditions: tuple[str, ...]
    binding_failure_conditions: tuple[str, ...]
    shareable: bool
    costs: tuple[_Cost, ...]
    unsupported: str
    hardware: _Hardware
    """Equal for devices that serve a request alike as long as the attributes that it reads are equal."""

    def takes(self, consumed: Mapping[str, int]) -> tuple[Take, ...]:
        """What one allocation takes from the node. An exclusive one consumes every capacity in full."""
        takes = []
        for take, capacity, multiplier in self.costs:
            if capacity:
                amount = consumed.get(capacity, self.capacities[capacity].value)
                take = take._replace(mapped=_rounded(take.resource, -(-amount * multiplier // NANO)))
            takes.append(take)
        return tuple(takes)


def _rounded(resource: str, billionths: int) -> int:
    """Rounds up to a millicore or a byte, so that the pod's status can say it exactly."""
    return whole(resource, max(billionths, 0)) * (NANO // 1000 if resource == "cpu" else NANO)


def _cost(resource: str, stated: _NodeResource, capacities: Mapping[str, Capacity]) -> _Cost | None:
    mapping, overhead = stated.mapping or _Mapping(device_multiplier=0), stated.overhead or _Overhead()
    by_capacity = mapping.capacity_key in capacities and mapping.capacity_multiplier is not None
    if by_capacity == (mapping.device_multiplier is not None):
        return None
    if resource not in ("cpu", "memory") and not is_hugepages(resource):
        return None
    amounts = mapping.device_multiplier, overhead.per_pod, overhead.per_container
    fixed = Take(resource, *(_rounded(resource, nanos(amount or 0)) for amount in amounts))
    return _Cost(
        fixed, mapping.capacity_key if by_capacity else None, nanos(mapping.capacity_multiplier or 0)
    )


@lru_cache(4096)
def read_device(driver: str, json: bytes) -> Device:
    """GPUs differ in their UUIDs and in little else, so each part is read once for all that share it."""
    fields = _decode_fields(json)
    name = _decode_name(fields.pop("name", b'""'))
    stated = _decode_fields(fields.pop("attributes", b"null"))
    device = _read_other_fields(driver, msgspec.json.encode(fields))
    attributes, unsupported = {}, device.unsupported
    for stated_name, value in stated.items():
        full_name, attribute, unknown = _read_attribute(driver, stated_name, bytes(value))
        if "/" in stated_name or full_name not in attributes:
            attributes[full_name] = attribute
        unsupported = unsupported or unknown
    return msgspec.structs.replace(device, name=share(name), attributes=attributes, unsupported=unsupported)


_decode_name = msgspec.json.Decoder(str).decode
_decode_optional_fields = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode


def _decode_fields(json: bytes | msgspec.Raw) -> dict[str, msgspec.Raw]:
    return _decode_optional_fields(json) or {}


@lru_cache(8192)
def _read_attribute(driver: str, name: str, json: bytes) -> tuple[str, Attribute, str]:
    return share(name if "/" in name else f"{driver}/{name}"), *read_strictly(json, Attribute)


@lru_cache(4096)
def _read_other_fields(driver: str, json: bytes) -> Device:
    wire, unsupported = read_strictly(json, _Device)
    capacities = {share(name): share(each.read()) for name, each in wire.capacity.items()}
    costs = [_cost(*entry, capacities) for entry in wire.node_allocatable_resources.items()]
    taints = tuple(Taint(each.key, each.effect, each.value) for each in wire.taints)
    shareable = bool(wire.allow_multiple_allocations)
    return Device(
        name="",
        driver=share(driver),
        attributes={},
        capacities=capacities,
        counters=share(
            tuple((each.counter_set, *it) for each in wire.consumes_counters for it in each.amounts().items())
        ),
        taints=taints,
        nodes=wire.nodes(),
        binds_to_node=bool(wire.binds_to_node),
        binding_conditions=wire.binding_conditions,
        binding_failure_conditions=wire.binding_failure_conditions,
        shareable=shareable,
        costs=tuple(filter(None, costs)),
        unsupported=unsupported or ("" if all(costs) else "malformed nodeAllocatableResources"),
        hardware=share(_Hardware((driver, tuple(capacities.items()), taints, shareable, tuple(costs)))),
    )
