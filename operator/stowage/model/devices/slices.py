"""ResourceSlices, in which drivers publish their pools of devices."""

import msgspec

from stowage.model.devices.device import Counters, Device, NodeSelection, StatedNodes, read_device
from stowage.model.devices.fields import API_VERSION, read_strictly
from stowage.model.meta import Kind, Object, Record, Wire, share


class _Pool(Wire, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 0


class _Spec(StatedNodes, frozen=True, kw_only=True):
    driver: str
    pool: _Pool
    per_device_node_selection: bool | None = None
    shared_counters: tuple[Counters, ...] = ()
    partition_type_attribute: str | None = None
    """It only labels devices, and has no bearing on allocation."""


class SliceObject(Object, frozen=True):
    spec: dict[str, msgspec.Raw]


class Slice(Record, frozen=True):
    driver: str
    pool: str
    generation: int
    slices_in_pool: int
    nodes: NodeSelection
    devices: tuple[tuple[Device, NodeSelection], ...]
    counter_sets: dict[str, dict[str, int]]
    unsupported: str

    def node_names(self) -> set[str]:
        return {each for each in (self.nodes, *(nodes for _, nodes in self.devices)) if isinstance(each, str)}


def _read(wire: SliceObject) -> Slice:
    fields = dict(wire.spec)
    listed = msgspec.json.decode(fields.pop("devices", b"null"), type=list[msgspec.Raw] | None)
    spec, unsupported = read_strictly(msgspec.json.encode(fields), _Spec)
    devices, nodes = [read_device(spec.driver, bytes(each)) for each in listed or ()], spec.nodes()
    return Slice(
        key=wire.metadata.key,
        driver=share(spec.driver),
        pool=share(spec.pool.name),
        generation=spec.pool.generation,
        slices_in_pool=spec.pool.resource_slice_count,
        nodes=nodes,
        devices=tuple((each, each.nodes if spec.per_device_node_selection else nodes) for each in devices),
        counter_sets={each.name: each.amounts() for each in spec.shared_counters},
        unsupported=unsupported,
    )


SLICES = Kind("ResourceSlice", API_VERSION, "resourceslices", False, SliceObject, _read, optional=True)
