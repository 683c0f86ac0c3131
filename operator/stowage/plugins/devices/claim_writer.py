"""Sends the writes to one ResourceClaim, and keeps track of whether any may still land.

A write names the claim's resourceVersion. So even if its reply is lost, its fate is settled once the watch
shows any later version.
"""

from collections.abc import Generator
from typing import Any

import msgspec

from stowage.model.devices.claims import ResourceClaim, version_of
from stowage.model.meta import Identity, Wire
from stowage.model.writes import Reply, Write
from stowage.plugins.steps import WATCH_TIMEOUT, Step, Until
from stowage.state.devices.tracker import ClaimTracker


class _Written(Wire, frozen=True):
    metadata: Identity


_decode_written = msgspec.json.Decoder(_Written).decode


def version_in(reply: Reply) -> int:
    return version_of(_decode_written(reply.body).metadata.resource_version)


class ClaimWriter:
    def __init__(self, tracker: ClaimTracker, claim: ResourceClaim) -> None:
        self._tracker, self._key, self._uid = tracker, claim.key, claim.uid
        self.reached = claim.version
        """The server is known to be at this version or beyond."""
        self._in_doubt = -1
        """The version named by the last write that was not answered."""

    def current(self) -> ResourceClaim | None:
        claim = self._tracker.claims.get(self._key)
        return claim if claim and claim.uid == self._uid else None

    def settled(self) -> bool:
        """Whether no write of ours can still change the claim from what the watch shows."""
        claim = self.current()
        return claim is None or (claim.version >= self.reached and claim.version > self._in_doubt)

    def write(self, write: Write, version: int | None) -> Generator[Step, Any, Reply]:
        """`version` is the one that the write names, if any."""
        earlier = self._in_doubt
        self._in_doubt = max(earlier, -1 if version is None else version)  # The task may be closed here.
        reply: Reply = yield write
        if not reply.unknown:
            self._in_doubt = earlier
        if reply.ok:
            self.reached = max(self.reached, version_in(reply))
        elif reply.stale and version is not None:
            self.reached = max(self.reached, version + 1)
        return reply

    def caught_up(self) -> Until:
        return Until(self._is_caught_up, WATCH_TIMEOUT)

    def _is_caught_up(self) -> bool:
        claim = self.current()
        return claim is None or claim.version >= self.reached
