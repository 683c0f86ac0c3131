"""Keeps a sink in step with every object of one kind: list, watch, and list again after a gap.

Each list finds the best version of the kind that the server serves. An optional kind that it does not serve
is asked for again every few seconds, so a CRD that is installed later needs no restart.
"""

import asyncio
import math
import random
import time
from contextlib import aclosing, suppress
from typing import Protocol

import msgspec
import structlog

from stowage.kube import listing
from stowage.kube.answers import Answer, ApiError, Right, Status
from stowage.kube.client import Client
from stowage.kube.nesting import at_any_depth
from stowage.model.meta import BadObject, Identity, Kind, Record, Wire

_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5.0
_CATCH_UP = 0.2
"""Seconds that a barrier gives the watch before it lists instead."""
_ITEMS_A_TURN = 100

log = structlog.get_logger()


class Sink(Protocol):
    def put(self, kind: Kind[Record], record: Record) -> None: ...

    def drop(self, kind: Kind[Record], key: str) -> None: ...

    def informer_changed(self) -> None:
        """Some informer's `problem` has changed."""


class _Event(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class _Identified(Wire, frozen=True):
    metadata: Identity = Identity()


_events = at_any_depth(msgspec.json.Decoder(_Event).decode_lines)
_identified = at_any_depth(msgspec.json.Decoder(_Identified).decode)


class Informer:
    def __init__(self, client: Client, kind: Kind[Record], sink: Sink, watch_timeout: int) -> None:
        self._client, self.kind, self._sink, self._watch_timeout = client, kind, sink, watch_timeout
        self._decode = at_any_depth(kind.decode)
        self._listing = f"listing {Right.to('list', kind).resource}"
        self.problem = self._listing
        """Why the sink may be out of date. Empty while the watch runs."""
        self.served = True
        self.early_list: listing.Listing | None = None
        """A list that was begun before this informer existed. It is used as the first."""
        self._keys: set[str] = set()
        self._unreadable: set[str] = set()
        self._version = ""
        """Where the watch goes on from. Empty if a list must come first."""
        self._listed_at = -math.inf
        """When the last whole list was begun."""
        self._moved = asyncio.Event()
        self._attempt: asyncio.Task[None] | None = None
        self._pause = _FIRST_PAUSE

    async def run(self) -> None:
        while True:
            self._attempt = asyncio.create_task(self._follow())
            try:
                await asyncio.wait([self._attempt])
            finally:
                self._attempt.cancel()
            if not self._attempt.cancelled():
                self._attempt.result()

    async def barrier(self, since: float) -> None:
        """Return once the sink has every write that the API server made before that time.

        A watch that has passed the server's present version shows that. One that is quiet shows nothing.
        """
        if self._listed_at >= since:
            return
        with suppress(ApiError, TimeoutError):
            probe = await listing.first_page(self._client, self.kind, limit=1)
            present = int(probe.metadata.resource_version)
            async with asyncio.timeout(_CATCH_UP):
                while int(self._version or 0) < present:
                    await self._move()
                return
        self._version = ""
        self.reconnect()
        while self._listed_at < since:
            await self._move()

    def reconnect(self) -> None:
        """Give up the request that is under way, and go on with a new one."""
        if self._attempt:
            self._attempt.cancel()

    async def _move(self) -> None:
        self._moved.clear()
        await self._moved.wait()

    async def _follow(self) -> None:
        while True:
            began = time.monotonic()
            try:
                if not self._version:
                    await self._list()
                if self.served:
                    await self._watch()
                    await asyncio.sleep(began + _FIRST_PAUSE - time.monotonic())  # If it was cut at once.
                else:
                    await asyncio.sleep(_LONGEST_PAUSE)
            except ApiError as error:
                self._report(str(error))
                if error.answer.status in (404, 410) or "Too large resource version" in error.answer.message:
                    self._version = ""
                if time.monotonic() - began > 2 * _LONGEST_PAUSE:
                    self._pause = _FIRST_PAUSE
                await asyncio.sleep(max(error.answer.retry_after, self._pause * random.uniform(0.5, 1)))
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _list(self) -> None:
        current, self.early_list = self.early_list or listing.Listing(self._client, self.kind), None
        vanished, served = set(self._keys), True
        try:
            async with aclosing(current.pages()) as pages:
                async for page in pages:
                    self._report(self.problem or self._listing)
                    for count, item in enumerate(page.items or ()):
                        if count % _ITEMS_A_TURN == 0:
                            await asyncio.sleep(0)
                        vanished.discard(self._put(item))
                    version = page.metadata.resource_version
        except ApiError as error:
            if not listing.unserved(self.kind, error):
                raise
            served, version = False, ""
        for count, key in enumerate(vanished, 1):
            self._drop(key)
            if count % _ITEMS_A_TURN == 0:
                await asyncio.sleep(0)
        if served != self.served:
            news = "a kind is now served" if served else "a kind is not served; doing without it"
            level = log.debug if self._listed_at == -math.inf else log.info
            level(news, kind=self.kind.name, api_version=self._client.served_version(self.kind))
        self.served, self._version, self._listed_at = served, version, current.began
        self._moved.set()
        if not served:
            self._report("")

    async def _watch(self) -> None:
        """The server is asked to end each watch, so one that outlasts its time has gone silent."""
        right, seconds = Right.to("watch", self.kind), self._watch_timeout
        query: dict[str, str | int] = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "fieldSelector": self.kind.field_selector,
            "timeoutSeconds": random.randint((seconds + 1) // 2, seconds),
        }
        patience = seconds + min(seconds, 10)
        path = self.kind.path(api_version=self._client.served_version(self.kind))
        async with aclosing(self._client.stream(right, path, query, patience)) as stream:
            async for lines in stream:
                self._report("")
                if failure := self._apply(lines):
                    self._client.failed(right, failure)
                    raise ApiError(right, failure)
        self._pause = _FIRST_PAUSE

    def _apply(self, lines: bytes) -> Answer | None:
        try:
            events = _events(lines)
        except ValueError as error:
            return Answer(502, f"the watch is garbled: {error}")
        for event in events:
            if event.type in ("MODIFIED", "ADDED"):
                self._put(event.object)
            elif event.type == "DELETED":
                self._drop(_identified(event.object).metadata.key)
            elif event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=Status)
                self._version = ""
                return Answer(status.code, status.message)
        if events:
            self._version = _identified(events[-1].object).metadata.resource_version
            self._moved.set()
        return None

    def _put(self, item: msgspec.Raw) -> str:
        """An object that cannot be read stays as it was last read, so that a pod keeps its room."""
        try:
            record = self._decode(item)
        except BadObject as error:
            key = _identified(item).metadata.key
            if key not in self._unreadable:
                self._unreadable.add(key)
                log.warning("skipping an unreadable object", kind=self.kind.name, key=key, error=str(error))
        else:
            key = record.key
            self._sink.put(self.kind, record)
        self._keys.add(key)
        return key

    def _drop(self, key: str) -> None:
        self._keys.discard(key)
        self._unreadable.discard(key)
        self._sink.drop(self.kind, key)

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self._sink.informer_changed()
