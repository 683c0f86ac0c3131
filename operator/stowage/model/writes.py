"""Requests to the API server, described and not sent, and the server's answers."""

from collections.abc import Mapping
from enum import Enum
from typing import Literal

import msgspec

from stowage.model.meta import Kind, Record


class Clock:
    """Stands in a body for the time of sending, which the engine does not know."""


NOW = Clock()


class Verb(Enum):
    CREATE = "POST", "application/json"
    DELETE = "DELETE", "application/json"
    MERGE = "PATCH", "application/merge-patch+json"
    STRATEGIC_MERGE = "PATCH", "application/strategic-merge-patch+json"

    def __init__(self, method: str, content_type: str) -> None:
        self.method = method
        self.content_type = content_type


class Write(msgspec.Struct, frozen=True, eq=False):
    """One request, to be sent once. Whoever asked for it decides about retries."""

    verb: Verb
    kind: Kind[Record]
    key: str
    body: Mapping[str, object]
    subresource: Literal["", "status", "binding", "eviction"] = ""

    def path(self, api_version: str) -> str:
        return f"{self.kind.path(self.key, api_version)}/{self.subresource}".removesuffix("/")


class Reply(msgspec.Struct, frozen=True):
    status: int
    """The HTTP status, or 0 if no answer came."""
    message: str = ""
    body: bytes = b""
    """The object as it now is, in JSON. A write to a pod gets none that we can read."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def unknown(self) -> bool:
        """The write may have been made, or may yet be."""
        return self.status in (0, 408) or self.status >= 500

    @property
    def transient(self) -> bool:
        """The same request may succeed later."""
        return self.unknown or self.status in (401, 429)

    @property
    def stale(self) -> bool:
        """The object has changed or gone since we saw it."""
        return self.status in (404, 409)

    @property
    def unauthenticated(self) -> bool:
        """An exec plugin that fails leaves us with no credentials, which is no 401 on most servers."""
        return self.status == 401 or (self.status == 403 and 'User "system:anonymous"' in self.message)

    @property
    def forbidden(self) -> bool:
        """Refused by RBAC. Admission refuses with the same status, in other words."""
        by_rbac = self.status == 403 and " cannot " in self.message and "is forbidden: User " in self.message
        return by_rbac and not self.unauthenticated
