"""What CSI drivers report: their attach limits, their attachments and their free space."""

import msgspec

from stowage.model.meta import Kind, Metadata, Object, Record, Wire, share
from stowage.model.quantity import Quantity
from stowage.model.selectors import BadSelector, LabelSelector, selector_of
from stowage.model.storage.areas import Area
from stowage.model.storage.claims import size_of

_API = "storage.k8s.io/v1"
UNLIMITED = 2**63


class Driver(Record, frozen=True):
    reports_capacity: bool
    must_be_installed: bool
    """A pod with one of its volumes may go only to a node whose CSINode lists it (KEP-5030)."""


class _DriverSpec(Wire, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class _DriverObject(Object, frozen=True):
    spec: _DriverSpec = _DriverSpec()


def _read_driver(wire: _DriverObject) -> Driver:
    return Driver(wire.metadata.name, wire.spec.storage_capacity, wire.spec.prevent_pod_scheduling_if_missing)


class CsiNode(Record, frozen=True):
    limits: dict[str, int]
    """By driver, how many volumes the node can have attached."""
    migrated_plugins: frozenset[str]
    drivers: frozenset[str]


class _Allocatable(Wire, frozen=True):
    count: int | None = None


class _NodeDriver(Wire, frozen=True):
    name: str = ""
    allocatable: _Allocatable = _Allocatable()


class _NodeSpec(Wire, frozen=True):
    drivers: tuple[_NodeDriver, ...] | None = None


class _NodeAnnotations(Wire, frozen=True):
    migrated: str = msgspec.field(default="", name="storage.alpha.kubernetes.io/migrated-plugins")


class _NodeMetadata(Metadata, frozen=True):
    annotations: _NodeAnnotations = _NodeAnnotations()


class _NodeObject(Object, frozen=True):
    metadata: _NodeMetadata
    spec: _NodeSpec = _NodeSpec()


def _read_node(wire: _NodeObject) -> CsiNode:
    counts = ((driver.name, driver.allocatable.count) for driver in wire.spec.drivers or ())
    return CsiNode(
        wire.metadata.name,
        {share(name): count for name, count in counts if count is not None},
        share(frozenset(filter(None, wire.metadata.annotations.migrated.split(",")))),
        share(frozenset(driver.name for driver in wire.spec.drivers or ())),
    )


class Attachment(Record, frozen=True):
    driver: str
    node: str
    volume: str


class _AttachmentSource(Wire, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: _AttachmentSource = _AttachmentSource()


class _AttachmentObject(Object, frozen=True):
    spec: _AttachmentSpec = _AttachmentSpec()


def _read_attachment(wire: _AttachmentObject) -> Attachment:
    spec = wire.spec
    volume = spec.source.persistent_volume_name
    return Attachment(wire.metadata.name, share(spec.attacher), share(spec.node_name), volume)


class Capacity(Record, frozen=True):
    storage_class: str
    area: Area
    largest: int
    """The size of the largest volume that can be made there."""
    total: int
    """The space that all new volumes there can take together."""

    def same_pool(self, other: "Capacity") -> bool:
        return self.storage_class == other.storage_class and self.area == other.area


class _CapacityObject(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


def _read_capacity(wire: _CapacityObject) -> Capacity:
    try:
        area: Area = (selector_of(wire.node_topology),)
    except BadSelector:
        area = ()
    largest = size_of((wire.capacity or 0) if wire.maximum_volume_size is None else wire.maximum_volume_size)
    # Kubernetes takes maximumVolumeSize for the more precise figure, so one volume of that size always fits.
    total = UNLIMITED if wire.capacity is None else max(size_of(wire.capacity), largest)
    return Capacity(wire.metadata.key, share(wire.storage_class_name), area, largest, total)


DRIVERS = Kind("CSIDriver", _API, "csidrivers", False, _DriverObject, _read_driver)
CSI_NODES = Kind("CSINode", _API, "csinodes", False, _NodeObject, _read_node)
ATTACHMENTS = Kind("VolumeAttachment", _API, "volumeattachments", False, _AttachmentObject, _read_attachment)
CAPACITIES = Kind("CSIStorageCapacity", _API, "csistoragecapacities", True, _CapacityObject, _read_capacity)
