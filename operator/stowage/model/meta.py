"""What all API objects share, and how one kind of them is read.

A `Wire` struct names only the fields that we use, so that the rest (environment, arguments, annotations)
is skipped by the decoder and never reaches our memory or our logs. A `Record` is what is kept of an
object: two records are equal exactly when nothing that we read differs.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import msgspec


class Wire(msgspec.Struct, rename="camel", frozen=True, gc=False, omit_defaults=True):
    """Part of an object as the API server sends it."""


class Value(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """An immutable value that serves as a key."""


class Record(msgspec.Struct, frozen=True, gc=False):
    key: str
    """`namespace/name`, or the name alone where the kind has no namespace."""

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


class Owner(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class Identity(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Metadata(Identity, frozen=True):
    labels: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: str | None = None
    generation: int = 0

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return share(owner)
        return None


class Object(Wire, frozen=True):
    """The base of each kind's top-level struct. A subclass may narrow `metadata` to a richer type."""

    metadata: Metadata


class BadObject(ValueError):
    """An object that cannot be read. The message names the field."""


R = TypeVar("R", bound=Record, covariant=True)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    api_version: str
    """The version that we prefer, with its group: `apps/v1`."""
    plural: str
    namespaced: bool
    wire: type[Object]
    read: Callable[[Any], R]
    """From a `wire` struct to its record. Raises `ValueError` for what no API server would admit."""
    optional: bool = False
    """A server may not serve this kind, and then has no such objects."""
    field_selector: str = ""
    older_versions: tuple[str, ...] = ()
    """Other versions of the same group that `wire` also reads, best first: `("v1beta1", "v1alpha1")`.

    A server is read and written through the best version that it serves. A file may have any of them.
    """

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def api_versions(self) -> tuple[str, ...]:
        """Every `apiVersion` that we read, best first."""
        return self.api_version, *(f"{self.group}/{version}" for version in self.older_versions)

    def path(self, key: str = "", api_version: str = "") -> str:
        """The URL path of one object, or with no key that of the whole collection."""
        api_version = api_version or self.api_version
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        namespace, _, name = key.rpartition("/")
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}{scope}/{self.plural}/{name}".removesuffix("/")

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Object]:
        return msgspec.json.Decoder(self.wire)

    def decode(self, json: bytes | msgspec.Raw) -> R:
        try:
            return self.read(self._decoder.decode(json))
        except (ValueError, msgspec.DecodeError) as error:
            raise BadObject(str(error)) from error


H = TypeVar("H", bound=Hashable)


@lru_cache(16384, typed=True)
def _shared(value: Hashable) -> Any:
    return value


share: Callable[[H], H] = _shared
"""An equal value seen lately, or else this one: thousands of objects then hold a single copy."""
