"""What a claim's spec asks for. Claims from one template share a single `ClaimSpec`."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from stowage.model.devices.classes import Config, StatedSelector, expressions
from stowage.model.devices.fields import read_strictly
from stowage.model.meta import Value, Wire, share
from stowage.model.quantity import Quantity, nanos
from stowage.model.taints import Toleration

MAX_DEVICES = 32
"""The API's limit on the devices in one claim's allocation."""


class DeviceToleration(Toleration, frozen=True):
    toleration_seconds: int | None = None


class _CapacityRequests(Wire, frozen=True):
    requests: dict[str, Quantity] = {}


class _Option(Wire, frozen=True):
    name: str = ""
    device_class_name: str = ""
    selectors: tuple[StatedSelector, ...] = ()
    allocation_mode: str = ""
    count: int = 0
    admin_access: bool | None = None
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: _CapacityRequests | None = None


class _Request(Wire, frozen=True):
    name: str = ""
    exactly: _Option | None = None
    first_available: tuple[_Option, ...] = ()


class Constraint(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str | None = None
    distinct_attribute: str | None = None

    @property
    def attribute(self) -> str:
        return self.match_attribute or self.distinct_attribute or ""


class _Devices(Wire, frozen=True):
    requests: tuple[_Request, ...] | None = None
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Config, ...] = ()


class _Spec(Wire, frozen=True):
    devices: _Devices | None = None


class Option(NamedTuple):
    """One way to meet a request."""

    name: str
    """`request`, or `request/subrequest`."""
    device_class: str
    selectors: tuple[str, ...]
    number: int | None
    """How many devices, or `None` for all that match."""
    admin: bool
    tolerations: tuple[DeviceToleration, ...]
    capacities: tuple[tuple[str, int], ...]

    @property
    def is_subrequest(self) -> bool:
        return "/" in self.name

    def is_among(self, requests: tuple[str, ...]) -> bool:
        """Whether a constraint or configuration for these requests applies. None listed means all."""
        return not requests or self.name in requests or self.name.partition("/")[0] in requests


class ClaimSpec(Value, frozen=True):
    requests: tuple[tuple[Option, ...], ...] = ()
    """For each request, its options in order of preference."""
    constraints: tuple[Constraint, ...] = ()
    problem: str = ""
    """Why the claim cannot be allocated by us, if so."""


def _option(name: str, wire: _Option) -> Option:
    if wire.allocation_mode not in ("", "ExactCount", "All"):
        raise ValueError(f"request {name}: unsupported count mode {wire.allocation_mode[:40]}")
    if wire.count < 0 or not wire.device_class_name:
        raise ValueError(f"request {name}: it needs a deviceClassName and a positive count")
    capacities = wire.capacity.requests if wire.capacity else {}
    return Option(
        name=name,
        device_class=wire.device_class_name,
        selectors=expressions(wire.selectors),
        number=None if wire.allocation_mode == "All" else wire.count or 1,
        admin=bool(wire.admin_access),
        tolerations=wire.tolerations,
        capacities=tuple((name, max(nanos(amount), 0)) for name, amount in capacities.items()),
    )


def _options(wire: _Request) -> tuple[Option, ...]:
    if bool(wire.exactly) == bool(wire.first_available):
        raise ValueError(f"request {wire.name}: it needs either exactly or firstAvailable")
    if wire.exactly:
        return (_option(wire.name, wire.exactly),)
    return tuple(_option(f"{wire.name}/{each.name}", each) for each in wire.first_available)


def _claim_spec(wire: _Devices) -> ClaimSpec:
    requests = tuple(map(_options, wire.requests or ()))
    least = sum(min(option.number or 1 for option in options) for options in requests)
    if least > MAX_DEVICES:
        raise ValueError(f"number of requested devices {least} exceeds the claim limit of {MAX_DEVICES}")
    if any(bool(each.match_attribute) == bool(each.distinct_attribute) for each in wire.constraints):
        raise ValueError("a constraint needs either matchAttribute or distinctAttribute")
    return share(ClaimSpec(requests, wire.constraints))


@lru_cache(1024)
def read_spec(json: bytes) -> tuple[ClaimSpec, tuple[Config, ...]]:
    """Never fails: a claim that we cannot allocate may still hold devices."""
    try:
        spec, unsupported = read_strictly(json, _Spec)
        if unsupported:
            raise ValueError(f"it sets {unsupported}, which Stowage does not support")
        devices = spec.devices or _Devices()
        return _claim_spec(devices), devices.config
    except (ValueError, msgspec.DecodeError) as error:
        return ClaimSpec(problem=str(error)), ()
