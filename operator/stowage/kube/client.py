"""Requests to the API server. Each write is sent once: whoever asks for it decides about retries.

Lists and watches share one HTTP/2 connection, which saves a TLS handshake for each kind at the start.
Other requests use HTTP/1.1. So writes spread over the API servers behind a load balancer, a renewal of the
Lease never queues behind a list, and a connection that is closed puts the fate of only one write in doubt.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Self
from urllib.parse import urlencode
from weakref import WeakSet

import msgspec
import structlog

from stowage.kube.answers import Answer, ApiError, Right, refusal
from stowage.kube.connections import Connections, Request, Response, Unanswered
from stowage.kube.credentials import Credentials, KubeError, Source
from stowage.kube.gate import CLOSED, Gate
from stowage.kube.protobuf import PROTOBUF, with_finalizers
from stowage.model.meta import Kind, Record
from stowage.model.pod import PODS
from stowage.model.writes import Clock, Write

JSON = "application/json"
_CHEAPEST = f"{PROTOBUF};as=PartialObjectMetadata;g=meta.k8s.io;v=v1, {PROTOBUF}, {JSON}"
"""The form of reply that costs the API server least, for where we do not read the object."""
WRITE_TIMEOUT = 30.0
_READ_TIMEOUT = 70.0
_RELOAD_PAUSE = 1.0
_REFRESH_PERIOD = 60.0
_VERBS = {"POST": "create", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}

log = structlog.get_logger()


def timestamp(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _encode_clock(value: object) -> str:
    if isinstance(value, Clock):
        return timestamp(time.time())
    raise NotImplementedError(type(value).__name__)


encode = msgspec.json.Encoder(enc_hook=_encode_clock).encode
_right_to = lru_cache(None)(Right.to)


class Client:
    """Used inside `async with`. `failed` is told of every request that does not succeed."""

    def __init__(self, source: Source) -> None:
        self.credentials = source.load()
        self.failed: Callable[[Right, Answer], None] = lambda *_: None
        self._source = source.pinned_to(self.credentials)
        self.headers = self.credentials.headers()
        self._doubted = asyncio.Event()
        self.served_versions: dict[Kind[Record], str] = {}
        """The `apiVersion` in which each kind was last listed. Watches and writes use the same."""
        self._pools: WeakSet[Connections] = WeakSet()
        """The two in use, and earlier ones whose requests have not ended."""
        self._make_pools()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for pool in self._pools:
            await pool.close()

    def served_version(self, kind: Kind[Record]) -> str:
        return self.served_versions.get(kind, kind.api_version)

    async def keep_credentials_fresh(self) -> None:
        """Runs for ever."""
        if self.credentials.problem:
            log.warning("the credentials cannot be loaded", error=self.credentials.problem)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._doubted.wait(), _REFRESH_PERIOD)
            earlier = self.credentials
            try:
                self.credentials, self.headers = await asyncio.to_thread(self._fresh_credentials)
            except KubeError as error:
                log.warning("the credentials cannot be reloaded", error=str(error))
            if self.credentials is not earlier:
                await self.renew_connections()
            await asyncio.sleep(_RELOAD_PAUSE)
            self._doubted.clear()

    async def renew_connections(self) -> None:
        """Later requests get new connections. Those that are under way keep theirs."""
        retired = self._for_lists, self._for_others
        self._make_pools()
        for pool in retired:
            await pool.retire()

    def _make_pools(self) -> None:
        self._for_lists = Connections(self.credentials, multiplexed=True)
        self._for_others = Connections(self.credentials, multiplexed=False)
        self._pools.update((self._for_lists, self._for_others))

    def _fresh_credentials(self) -> tuple[Credentials, list[tuple[str, str]]]:
        stale = self._doubted.is_set() or self.credentials.expiring
        credentials = self._source.load() if stale else self.credentials
        if credentials.problem:
            raise KubeError(credentials.problem)
        return credentials, credentials.headers()

    async def request(
        self,
        right: Right,
        method: str,
        target: str,
        body: object = None,
        timeout: float = _READ_TIMEOUT,
        accept: str = JSON,
    ) -> Answer:
        """`target` is a path and query, already escaped. A failure is an `Answer` too."""
        content = None if body is None else encode(body)
        request = Request(method, target, self._header_lines(accept), timeout, content)
        return await self._fetch(self._for_others, right, request)

    async def get(self, right: Right, path: str, query: Mapping[str, str | int]) -> bytes:
        request = Request("GET", _target(path, query), self._header_lines(), _READ_TIMEOUT)
        answer = await self._fetch(self._for_lists, right, request)
        if not answer.ok:
            raise ApiError(right, answer)
        return answer.body

    async def stream(
        self, right: Right, path: str, query: Mapping[str, str | int], timeout: float
    ) -> AsyncGenerator[bytes, None]:
        """Whole lines, as many at a time as have come. That may be none, as when the server has agreed."""
        pool, rest = self._for_lists, b""
        request = Request("GET", _target(path, query), self._header_lines(), timeout)
        try:
            async with aclosing(pool.follow(request)) as responses:
                async for response in responses:
                    if response.status >= 300:
                        raise ApiError(right, self._refused(right, response))
                    lines, _, rest = (rest + response.body).rpartition(b"\n")
                    yield lines
        except Unanswered as error:
            raise ApiError(right, await self._unanswered(pool, right, error)) from None

    async def send(
        self,
        gate: Gate,
        right: Right,
        method: str,
        path: str,
        body: object,
        content_type: str = JSON,
        accept: str = _CHEAPEST,
    ) -> Answer:
        """A write, which leaves only while the gate is open."""
        now = time.monotonic()
        if now >= gate.closes:
            return Answer(0, CLOSED)
        patience = min(gate.expires - now, WRITE_TIMEOUT)
        # By default the server looks for unknown fields, only to warn of them.
        target = f"{path}?timeout={patience:.1f}s&fieldValidation=Ignore"
        headers = self._header_lines(accept, content_type)
        content = body if isinstance(body, bytes) else encode(body)
        return await self._fetch(
            self._for_others, right, Request(method, target, headers, WRITE_TIMEOUT, content, gate)
        )

    async def write(self, gate: Gate, write: Write) -> Answer:
        verb = write.verb
        right = _right_to(_VERBS[verb.method], write.kind, write.subresource)
        path = write.path(self.served_version(write.kind))
        accept = _CHEAPEST if write.kind is PODS else JSON
        answer = await self.send(gate, right, verb.method, path, write.body, verb.content_type, accept)
        if (
            answer.status == 422
            and isinstance(meta := write.body.get("metadata"), dict)
            and "finalizers" in meta
        ):
            return await self._update_finalizers(gate, write, meta)
        return answer

    async def _update_finalizers(self, gate: Gate, write: Write, metadata: Mapping[str, object]) -> Answer:
        """For an object that no patch can change. `protobuf` says why there are such."""
        get, update = _right_to("get", write.kind), _right_to("update", write.kind)
        path = write.path(self.served_version(write.kind))
        stored = await self.request(get, "GET", path, timeout=WRITE_TIMEOUT, accept=f"{PROTOBUF}, {JSON}")
        if not stored.ok:
            return stored
        try:
            body = with_finalizers(stored.body, metadata)
        except ValueError as error:
            return Answer(406, str(error))
        return await self.send(gate, update, "PUT", path, body, PROTOBUF, JSON)

    def _header_lines(self, accept: str = JSON, content_type: str = JSON) -> list[bytes]:
        headers = [("Accept", accept), ("Content-Type", content_type), *self.headers]
        return [f"{name}: {value}".encode() for name, value in headers]

    async def _fetch(self, pool: Connections, right: Right, request: Request) -> Answer:
        try:
            response = await pool.fetch(request)
        except Unanswered as error:
            return await self._unanswered(pool, right, error)
        if response.status < 300:
            return Answer(response.status, "", response.body)
        return self._refused(right, response)

    def _refused(self, right: Right, response: Response) -> Answer:
        answer = refusal(*response)
        if answer.unauthenticated:
            self._doubted.set()
        self.failed(right, answer)
        return answer

    async def _unanswered(self, pool: Connections, right: Right, error: Unanswered) -> Answer:
        if error.needs_new_connections and pool in (self._for_lists, self._for_others):
            await self.renew_connections()  # If one has gone silent, all may have.
            self._doubted.set()
        answer = Answer(0, str(error))
        self.failed(right, answer)
        return answer


def _target(path: str, query: Mapping[str, str | int]) -> str:
    stated = {name: value for name, value in query.items() if value != ""}
    return f"{path}?{urlencode(stated)}"
