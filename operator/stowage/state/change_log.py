"""Lets a cache bring itself up to date by looking again only at what has changed since it last looked."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class ChangeLog(Generic[K]):
    """The version at which each key last changed. A key has one entry, however often it changes."""

    __slots__ = ("_changed_at", "version")

    def __init__(self) -> None:
        self.version = 0
        """Rises with every change."""
        self._changed_at: dict[K, int] = {}
        """Oldest first."""

    def add(self, key: K) -> None:
        self.version += 1
        self._changed_at.pop(key, None)
        self._changed_at[key] = self.version

    def forget(self, key: K) -> None:
        del self._changed_at[key]

    def since(self, version: int) -> Iterator[K]:
        """The keys that have changed after that version, newest first."""
        for key, changed_at in reversed(self._changed_at.items()):
            if changed_at <= version:
                return
            yield key
