"""ResourceClaims: what they ask for, what they hold and who uses them."""

from typing import NamedTuple

import msgspec

from stowage.model.devices.claim_spec import ClaimSpec, DeviceToleration, read_spec
from stowage.model.devices.classes import Config
from stowage.model.devices.device import DeviceId
from stowage.model.devices.fields import API_VERSION
from stowage.model.meta import Kind, Metadata, Object, Record, Wire, share
from stowage.model.node_selection import NodeSelector
from stowage.model.quantity import Quantity, nanos

FINALIZER = "resource.kubernetes.io/delete-protection"
MAX_CONSUMERS = 256
"""In a claim's `reservedFor`: the API's limit."""


class Result(NamedTuple):
    """One device of an allocation."""

    request: str
    device: DeviceId
    admin: bool = False
    share_id: str | None = None
    consumed: tuple[tuple[str, int], ...] = ()
    """By capacity, in billionths."""
    tolerations: tuple[DeviceToleration, ...] = ()


class Allocation(NamedTuple):
    results: tuple[Result, ...]
    nodes: NodeSelector | None
    conditional: bool = False
    """A device must meet binding conditions before a pod may be bound."""

    def same_devices(self, other: "Allocation") -> bool:
        return [each[:4] for each in self.results] == [each[:4] for each in other.results]


class Consumer(Wire, frozen=True):
    uid: str = ""
    name: str = ""
    resource: str = ""
    api_group: str = ""


class _Result(Wire, frozen=True):
    driver: str
    pool: str
    device: str
    request: str = ""
    admin_access: bool | None = None
    share_id: str | None = msgspec.field(default=None, name="shareID")
    consumed_capacity: dict[str, Quantity] = {}
    tolerations: tuple[DeviceToleration, ...] = ()
    binding_conditions: tuple[str, ...] = ()

    def read(self) -> Result:
        device = DeviceId(share(self.driver), share(self.pool), share(self.device))
        consumed = tuple((name, max(nanos(amount), 0)) for name, amount in self.consumed_capacity.items())
        admin = bool(self.admin_access)
        return Result(share(self.request), device, admin, self.share_id, consumed, self.tolerations)


class _Results(Wire, frozen=True):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire, frozen=True):
    devices: _Results = _Results()
    node_selector: NodeSelector | None = None

    def read(self) -> Allocation:
        results = self.devices.results
        conditional = any(each.binding_conditions for each in results)
        return Allocation(tuple(each.read() for each in results), share(self.node_selector), conditional)


class _Status(Wire, frozen=True):
    allocation: _Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class _Metadata(Metadata, frozen=True):
    finalizers: tuple[str, ...] = ()


class ClaimObject(Object, frozen=True):
    metadata: _Metadata
    spec: msgspec.Raw = msgspec.Raw(b"{}")
    status: _Status = _Status()


class ResourceClaim(Record, frozen=True, kw_only=True):
    uid: str
    version: int
    """Its resourceVersion. Those of one kind of object rise with every write."""
    controller_uid: str
    finalizers: tuple[str, ...]
    deleting: bool
    spec: ClaimSpec
    config: tuple[Config, ...]
    allocation: Allocation | None
    consumers: tuple[Consumer, ...]

    def reserved_for(self, uid: str) -> bool:
        return any(consumer.uid == uid for consumer in self.consumers)


def version_of(resource_version: str) -> int:
    return int(resource_version) if resource_version.isdecimal() else 0


def _read(wire: ClaimObject) -> ResourceClaim:
    meta, status = wire.metadata, wire.status
    spec, config = read_spec(bytes(wire.spec))
    return ResourceClaim(
        meta.key,
        uid=meta.uid,
        version=version_of(meta.resource_version),
        controller_uid=next((owner.uid for owner in meta.owner_references if owner.controller), ""),
        finalizers=share(meta.finalizers),
        deleting=meta.deletion_timestamp is not None,
        spec=spec,
        config=config,
        allocation=status.allocation.read() if status.allocation else None,
        consumers=status.reserved_for,
    )


CLAIMS = Kind("ResourceClaim", API_VERSION, "resourceclaims", True, ClaimObject, _read, optional=True)
