"""An engine fed by one informer a kind. A standby runs this and nothing else.

If an update of the engine fails half way, the engine is replaced and every kind is listed again.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

import structlog

from stowage.controller.metrics import Metrics
from stowage.controller.quarantine import Quarantine
from stowage.engine.engine import Engine
from stowage.kube.client import Client
from stowage.kube.informer import Informer
from stowage.kube.listing import Listing
from stowage.model.kinds import WATCHED
from stowage.model.meta import Kind, Record
from stowage.model.pod import PODS, Pod
from stowage.model.stored_policy import POLICIES

_WRITTEN = {"pods", "persistentvolumes", "persistentvolumeclaims", "resourceclaims", POLICIES.plural}
_DAMAGED = "an internal error damaged the caches, which are being rebuilt"
_REBUILD_PAUSE = 1.0

log = structlog.get_logger()


class Caches:
    def __init__(self, client: Client, metrics: Metrics, watch_timeout: int) -> None:
        self._client, self._metrics, self._watch_timeout = client, metrics, watch_timeout
        self._quarantine = Quarantine()
        self._start_afresh()
        self.current = asyncio.Event()
        """Set while every kind is listed and watched."""
        self.changed = asyncio.Event()
        """Set when the engine has been told something. The driver clears it."""
        self.policy_changed: Callable[[], None] = lambda: None

    def begin_with(self, lists: Mapping[Kind[Record], Listing]) -> None:
        for informer in self._informers:
            informer.early_list = lists.get(informer.kind)

    async def run(self) -> None:
        while True:
            async with asyncio.TaskGroup() as tasks:
                watches = [tasks.create_task(informer.run()) for informer in self._informers]
                await self.damaged.wait()
                await asyncio.sleep(_REBUILD_PAUSE)
                while any(informer.problem for informer in self._informers):
                    await asyncio.sleep(_REBUILD_PAUSE)  # One list finds all the objects that fail.
                for watch in watches:
                    watch.cancel()
            self._start_afresh()

    async def reconnect(self) -> None:
        """Go on with every watch on a new connection."""
        await self._client.renew_connections()
        for informer in self._informers:
            informer.reconnect()

    def damaged_by(self, record: Record | None) -> None:
        """Work for this object has damaged the engine. Later faults of the same engine blame nothing."""
        if isinstance(record, Pod) and not self.damaged.is_set():
            self._quarantine.blame(PODS, record.key)
        self._check_for_damage()

    def _check_for_damage(self) -> None:
        if self.engine.cluster.damaged and not self.damaged.is_set():
            log.error(_DAMAGED)
            self.current.clear()
            self.damaged.set()

    async def barrier(self, since: float) -> None:
        """Return once the engine has seen all that an earlier leader wrote before that time."""
        await self.current.wait()
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                if informer.kind.plural in _WRITTEN:
                    tasks.create_task(informer.barrier(since))

    def problems(self) -> list[str]:
        found = [informer.problem for informer in self._informers if informer.problem]
        return [*found, _DAMAGED] if self.damaged.is_set() else found

    def put(self, kind: Kind[Record], record: Record) -> None:
        try:
            if admitted := self._quarantine.admit(kind, record):
                self.engine.put(kind, admitted, time.monotonic())
        except Exception as error:
            self._fault(kind, record.key, error)
        self._told(kind)

    def drop(self, kind: Kind[Record], key: str) -> None:
        self._quarantine.forget(kind, key)
        try:
            self.engine.drop(kind, key, time.monotonic())
        except Exception as error:
            self._fault(kind, key, error)
        self._told(kind)

    def informer_changed(self) -> None:
        if self.problems():
            self.current.clear()
        else:
            served = {informer.kind.name for informer in self._informers if informer.served}
            log.info("the caches are up to date", not_served=sorted({kind.name for kind in WATCHED} - served))
            self._keep_series()
            self.current.set()
            self.changed.set()

    def _start_afresh(self) -> None:
        self.engine = Engine()
        self.damaged = asyncio.Event()
        """Set when this engine can no longer be trusted. The next engine has an event of its own."""
        self._informers = [Informer(self._client, kind, self, self._watch_timeout) for kind in WATCHED]

    def _told(self, kind: Kind[Record]) -> None:
        self.changed.set()
        if kind is POLICIES:
            self._keep_series()
            self.policy_changed()

    def _keep_series(self) -> None:
        policies = self.engine.policies
        self._metrics.keep_policies({*policies.profiles, *policies.stored})

    def _fault(self, kind: Kind[Record], key: str, error: Exception) -> None:
        self._metrics.internal_errors.inc()
        log.error("internal error", kind=kind.name, key=key, exc_info=error)
        self._quarantine.blame(kind, key)
        self._check_for_damage()
