"""Keeps an object that breaks the caches from breaking them again each time that they are rebuilt.

Only a bug of ours can do that. The first failure may be down to earlier damage, so the object gets a second
try.
"""

import time

from msgspec.structs import replace

from stowage.model.meta import Kind, Record
from stowage.model.pod import Pod
from stowage.model.rules import Rules
from stowage.model.selectors import EVERYTHING
from stowage.model.stored_policy import Policy

_TRIES = 2
_LASTS = 3600.0
"""Seconds after which a new version of the object is tried again."""
_PROBLEM = "an internal error arose in reading it; see Stowage's log"
_NO_RULES = Rules(EVERYTHING, None, (), (), (), (), (), (), _PROBLEM)


class Quarantine:
    def __init__(self) -> None:
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}
        """By kind and key: how often the object has failed, and when it last did."""

    def blame(self, kind: Kind[Record], key: str) -> None:
        self._failures[kind.name, key] = self._count(kind, key) + 1, time.monotonic()

    def forget(self, kind: Kind[Record], key: str) -> None:
        self._failures.pop((kind.name, key), None)

    def admit(self, kind: Kind[Record], record: Record) -> Record | None:
        """What to give the engine for this object, if anything.

        A bound pod must still take its room, a pending one must say why it waits, and the pods of a policy
        must not be placed without it. So those are first tried in a form that leaves out all the rest.
        """
        failures = self._count(kind, record.key) if self._failures else 0
        if failures < _TRIES:
            return record
        if failures == _TRIES and isinstance(record, Pod):
            return replace(record, rules=_NO_RULES, volumes=(), claims=None, problem=_PROBLEM)
        if failures == _TRIES and isinstance(record, Policy):
            return replace(record, spec=None, problem=_PROBLEM)
        return None

    def _count(self, kind: Kind[Record], key: str) -> int:
        count, last = self._failures.get((kind.name, key), (0, 0.0))
        return count if time.monotonic() < last + _LASTS else 0
