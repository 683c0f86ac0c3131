"""What a replica begins before its scheduler is imported: the Lease, and the lists of nodes and pods.

Importing takes about as long as the API server needs for those lists, so the two go on side by side.
That pays only while this module imports little. A test keeps NumPy and pydantic out of it.
"""

import asyncio
import signal

import msgspec

from stowage.controller.endpoints import Endpoints
from stowage.controller.lease import Election, LeaseElection, new_identity
from stowage.kube.client import Client
from stowage.kube.credentials import Source
from stowage.kube.listing import Listing
from stowage.model.meta import Kind, Record
from stowage.model.node import NODES
from stowage.model.pod import PODS

_PAGES_AHEAD = 8


class Options(msgspec.Struct, frozen=True):
    source: Source
    host: str
    port: int
    leader_elect: bool
    lease_duration: int
    watch_timeout: int


class HeadStart:
    """A request that fails here is not reported. The replica makes it again, and reports that."""

    def __init__(self, options: Options) -> None:
        self.options, self.identity, self.client = options, new_identity(), Client(options.source)
        lease = LeaseElection(self.client, self.identity, options.lease_duration)
        self.election = lease if options.leader_elect else Election()
        self.endpoints = Endpoints(options.host, options.port)
        self.stopping = asyncio.Event()

    async def begin(self) -> None:
        await self.endpoints.bind()  # First, so that a bad address leaves the Lease alone.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        self.lists = asyncio.create_task(self._begin_lists())

    async def hold_lease(self) -> None:
        """Renews the Lease until cancelled, for on a starved CPU the import may outlast it."""
        await asyncio.shield(self.lists)
        if self.election.gate.open:
            await self.election.hold()

    async def _begin_lists(self) -> dict[Kind[Record], Listing]:
        await self.election.try_to_lead()  # With the Lease taken first, the first lists are the barrier too.
        return {kind: Listing(self.client, kind, _PAGES_AHEAD) for kind in (NODES, PODS)}
