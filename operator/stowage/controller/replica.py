"""One process's life: load the caches, stand by, lead, and on a signal hand over.

A leader that loses its Lease throws its engine away, with every pod that it had assumed, and starts again
from a fresh list as a standby.
"""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

import structlog

from stowage.controller.admission_check import check_admission_in_bursts
from stowage.controller.caches import Caches
from stowage.controller.driver import Driver
from stowage.controller.events import Events
from stowage.controller.failed_requests import FailedRequests
from stowage.controller.head_start import HeadStart
from stowage.controller.metrics import Leading, Metrics
from stowage.controller.policy_status import PolicyStatuses
from stowage.kube.client import WRITE_TIMEOUT

_DRAIN_SECONDS = 10
_FLUSH_SECONDS = 5

log = structlog.get_logger()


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
    def __init__(self, head_start: HeadStart) -> None:
        self._head_start, self._options, self._identity = head_start, head_start.options, head_start.identity
        self._client, self._election, self._stopping = (
            head_start.client,
            head_start.election,
            head_start.stopping,
        )
        self._metrics = Metrics()
        self._client.failed = FailedRequests(self._metrics)
        self._caches = self._new_caches()
        self._metrics.ready.set_function(lambda: not self._problems())
        self._settled = True
        """No write of this term can still land."""

    async def run(self) -> None:
        endpoints = self._head_start.endpoints.serving(self._metrics.registry, self._problems)
        async with endpoints, _beside(self._client.keep_credentials_fresh()):
            credentials = self._client.credentials
            context = {"context": credentials.context.name} if credentials.context.name else {}
            log.info("starting", identity=self._identity, server=credentials.server, **context)
            await _first(self._take_over_lists(), self._stopping.wait())
            await self._term()
            while not self._stopping.is_set():
                log.warning("the Lease is lost; standing by with fresh caches")
                self._caches = self._new_caches()
                gc.unfreeze()
                gc.collect()
                await _first(self._election.try_to_lead(), self._stopping.wait())
                await self._term()
        log.info("stopped")

    async def _take_over_lists(self) -> None:
        self._caches.begin_with(await self._head_start.lists)

    def _new_caches(self) -> Caches:
        return Caches(self._client, self._metrics, self._options.watch_timeout)

    def _problems(self) -> list[str]:
        own = [self._election.problem, "stopping" if self._stopping.is_set() else ""]
        return [*self._caches.problems(), *filter(None, own)]

    async def _term(self) -> None:
        """Returns on a signal, or when the Lease has been held and lost."""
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
        await self._caches.reconnect()  # The leader may have gone with the API server that our watches use.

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
                driver.run(),
                statuses.run(events.bindings_done),
                statuses.consolidation.run(),
                check_admission_in_bursts(self._client, caches.engine.preemption),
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
