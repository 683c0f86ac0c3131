"""DeviceClasses, and the selectors and configuration that they have in common with claims."""

from collections.abc import Iterable
from typing import Any

import msgspec

from stowage.model.devices.fields import API_VERSION, read_strictly
from stowage.model.meta import Kind, Metadata, Object, Record, Wire

RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"
"""Before a class's name, it gives the name of the class as an extended resource."""


class _Cel(Wire, frozen=True):
    expression: str = ""


class StatedSelector(Wire, frozen=True):
    cel: _Cel | None = None


def expressions(selectors: Iterable[StatedSelector]) -> tuple[str, ...]:
    return tuple(each.cel.expression if each.cel else "" for each in selectors)


class Config(Wire, frozen=True):
    """Passed on to the driver through the allocation."""

    opaque: Any = None
    requests: tuple[str, ...] = ()


class _Spec(Wire, frozen=True):
    selectors: tuple[StatedSelector, ...] = ()
    config: tuple[Config, ...] = ()
    extended_resource_name: str | None = None


class _Metadata(Metadata, frozen=True):
    creation_timestamp: str | None = None


class ClassObject(Object, frozen=True):
    metadata: _Metadata
    spec: msgspec.Raw = msgspec.Raw(b"{}")


class DeviceClass(Record, frozen=True):
    selectors: tuple[str, ...]
    config: tuple[Config, ...]
    extended_resource: str
    created: str
    unsupported: str


def _read(wire: ClassObject) -> DeviceClass:
    spec, unknown = read_strictly(bytes(wire.spec), _Spec)
    return DeviceClass(
        wire.metadata.key,
        selectors=expressions(spec.selectors),
        config=spec.config,
        extended_resource=spec.extended_resource_name or "",
        created=wire.metadata.creation_timestamp or "",
        unsupported=unknown,
    )


CLASSES = Kind("DeviceClass", API_VERSION, "deviceclasses", False, ClassObject, _read, optional=True)
