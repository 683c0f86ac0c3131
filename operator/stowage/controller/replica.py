"""One process's life: load the caches, stand by, lead, and on a signal hand over.

A leader that loses its Lease throws its engine away, with every pod that it had assumed, and starts again
from a fresh list as a standby.
"""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import structlog

from stowage.controller.caches import Caches
from stowage.controller.driver import Driver
from stowage.controller.endpoints import serving
from stowage.controller.events import Events
from stowage.controller.lease import Election, LeaseElection, new_identity
from stowage.controller.logs import FailedRequests
from stowage.controller.metrics import Leading, Metrics
from stowage.controller.policy_status import PolicyStatuses
from stowage.kube.client import WRITE_TIMEOUT, Client
from stowage.kube.credentials import Source

_DRAIN_SECONDS = 10
_FLUSH_SECONDS = 5

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    source: Source
    host: str
    port: int
    leader_elect: bool
    lease_duration: int
    watch_timeout: int


@asynccontextmanager
async def _beside(*jobs: Coroutine[None, None, object]) -> AsyncIterator[list[asyncio.Task[object]]]:
    """Run the jobs for as long as the block. If one fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield tasks
        for task in tasks:
            task.cancel()


async def _first(*jobs: Coroutine[None, None, object]) -> None:
    async with _beside(*jobs) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


class Replica:
    def __init__(self, options: Options) -> None:
        self._options, self._identity, self._metrics = options, new_identity(), Metrics()
        self._client = Client(options.source, FailedRequests(self._metrics))
        lease = LeaseElection(self._client, self._identity, options.lease_duration)
        self._election = lease if options.leader_elect else Election()
        self._caches = self._new_caches()
        self._stopping = asyncio.Event()
        self._metrics.ready.set_function(lambda: not self._problems())
        self._settled = True
        """No write of this term can still land."""

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        endpoints = serving(self._options.host, self._options.port, self._metrics.registry, self._problems)
        async with self._client, endpoints, _beside(self._client.keep_credentials_fresh()):
            credentials = self._client.credentials
            context = {"context": credentials.context.name} if credentials.context.name else {}
            log.info("starting", identity=self._identity, server=credentials.server, **context)
            await self._term()
            while not self._stopping.is_set():
                log.warning("the Lease is lost; standing by with fresh caches")
                self._caches = self._new_caches()
                gc.unfreeze()
                gc.collect()
                await self._term()
        log.info("stopped")

    def _new_caches(self) -> Caches:
        return Caches(self._client, self._metrics, self._options.watch_timeout)

    def _problems(self) -> list[str]:
        own = [self._election.problem, "stopping" if self._stopping.is_set() else ""]
        return [*self._caches.problems(), *filter(None, own)]

    async def _term(self) -> None:
        """Returns on a signal, or when the Lease has been held and lost."""
        # With the Lease taken first, the first lists are the barrier too.
        await _first(self._election.try_to_lead(), self._stopping.wait())
        async with _beside(self._caches.run()):
            if not self._election.gate.open:
                await _first(self._stand_by(), self._stopping.wait())
            if not self._election.gate.open:
                return
            events = Events(self._client, self._election.gate, self._identity, self._metrics)
            self._settled = True
            async with _beside(events.run()):
                await _first(self._election.hold(), self._lead(events))
                if self._stopping.is_set():
                    await self._hand_over(events)

    async def _stand_by(self) -> None:
        await self._caches.current.wait()
        gc.freeze()
        log.info("standing by")
        await self._election.campaign()

    async def _lead(self, events: Events) -> None:
        """Returns on a signal, when drained."""
        since = self._election.since
        while not self._stopping.is_set():
            await _first(self._caches.current.wait(), self._stopping.wait())
            await self._drive(events, since)
            if not self._settled and not self._stopping.is_set():
                # The next engine must see the outcome of every write that this one has sent.
                await _first(asyncio.sleep(WRITE_TIMEOUT), self._stopping.wait())
            since = time.monotonic()

    async def _drive(self, events: Events, since: float) -> None:
        """Lead with one engine. Returns, when drained, on a signal or if that engine has been damaged."""
        caches, gate, damaged = self._caches, self._election.gate, self._caches.damaged
        await _first(caches.barrier(since), self._stopping.wait(), damaged.wait())
        if self._stopping.is_set() or damaged.is_set():
            return
        gc.freeze()  # The caches last, so no collection need walk them again.
        log.info("leading")
        driver = Driver(caches, self._client, gate, events, self._metrics)
        self._metrics.leading, self._settled = Leading(caches.engine, events.queue), False
        statuses = PolicyStatuses(caches, self._client, gate)
        try:
            async with _beside(
                driver.run(), statuses.run(events.bindings_done), statuses.consolidation.run()
            ):
                await _first(self._stopping.wait(), damaged.wait())
                with suppress(TimeoutError):
                    self._settled = await asyncio.wait_for(driver.drain(), _DRAIN_SECONDS)
        finally:
            self._metrics.leading = None

    async def _hand_over(self, events: Events) -> None:
        if not self._settled:
            log.warning("a write may still be under way; leaving the Lease to expire")
        elif await self._election.release():
            log.info("the Lease is released")
        with suppress(TimeoutError):  # These only report what is done, so the next leader need not wait.
            await asyncio.wait_for(events.flush(), _FLUSH_SECONDS)
