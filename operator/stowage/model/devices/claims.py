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
    binding_conditions: tuple[str, ...] = ()
    """All must be true in the claim's status before a pod is bound (KEP-5007)."""
    binding_failure_conditions: tuple[str, ...] = ()


class Allocation(NamedTuple):
    results: tuple[Result, ...]
    nodes: NodeSelector | None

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
    binding_failure_conditions: tuple[str, ...] = ()

    def read(self) -> Result:
        device = DeviceId(share(self.driver), share(self.pool), share(self.device))
        consumed = tuple((name, max(nanos(amount), 0)) for name, amount in self.consumed_capacity.items())
        admin, conditions = (
            bool(self.admin_access),
            (self.binding_conditions, self.binding_failure_conditions),
        )
        return Result(
            share(self.request), device, admin, self.share_id, consumed, self.tolerations, *conditions
        )


class _Results(Wire, frozen=True):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire, frozen=True):
    devices: _Results = _Results()
    node_selector: NodeSelector | None = None

    def read(self) -> Allocation:
        return Allocation(tuple(each.read() for each in self.devices.results), share(self.node_selector))


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class _DeviceStatus(Wire, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    share_id: str | None = msgspec.field(default=None, name="shareID")
    conditions: tuple[_Condition, ...] | None = None


class _Status(Wire, frozen=True):
    devices: tuple[_DeviceStatus, ...] = ()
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
    awaited: str = ""
    """A binding condition of an allocated device that is not true yet, if there is any."""
    binding_failure: str = ""
    """A binding failure condition that is true, with the driver's reason, if there is any."""

    def reserved_for(self, uid: str) -> bool:
        return any(consumer.uid == uid for consumer in self.consumers)


def version_of(resource_version: str) -> int:
    return int(resource_version) if resource_version.isdecimal() else 0


def _binding_state(allocation: Allocation | None, statuses: tuple[_DeviceStatus, ...]) -> tuple[str, str]:
    """What is awaited and what has failed: `isClaimReadyForBinding` in dynamicresources.go."""
    awaited = ""
    for result in allocation.results if allocation else ():
        if not result.binding_conditions:
            continue
        true = {
            condition.type: condition
            for each in statuses
            if (each.driver, each.pool, each.device) == result.device
            and each.share_id in (None, result.share_id)
            for condition in each.conditions or ()
            if condition.status == "True"
        }
        if failed := next(filter(None, map(true.get, result.binding_failure_conditions)), None):
            return "", f"{failed.type} on device {result.device}: {failed.reason}: {failed.message}"[:500]
        if not awaited and (missing := [name for name in result.binding_conditions if name not in true]):
            awaited = f"{missing[0]} on device {result.device}"
    return awaited, ""


def _read(wire: ClaimObject) -> ResourceClaim:
    meta, status = wire.metadata, wire.status
    spec, config = read_spec(bytes(wire.spec))
    allocation = status.allocation.read() if status.allocation else None
    awaited, binding_failure = _binding_state(allocation, status.devices)
    return ResourceClaim(
        meta.key,
        uid=meta.uid,
        version=version_of(meta.resource_version),
        controller_uid=next((owner.uid for owner in meta.owner_references if owner.controller), ""),
        finalizers=share(meta.finalizers),
        deleting=meta.deletion_timestamp is not None,
        spec=spec,
        config=config,
        allocation=allocation,
        consumers=status.reserved_for,
        awaited=awaited,
        binding_failure=binding_failure,
    )


CLAIMS = Kind("ResourceClaim", API_VERSION, "resourceclaims", True, ClaimObject, _read, optional=True)
