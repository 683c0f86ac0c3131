"""HTTP to the API server. Each request is made once: whoever asks for it decides about retries."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Self

import aiohttp
import msgspec
import structlog
from yarl import URL

from stowage.kube.answers import Answer, ApiError, Right, refusal
from stowage.kube.credentials import Credentials, KubeError, Source
from stowage.kube.gate import Gate, GatedBody
from stowage.kube.protobuf import PROTOBUF, with_finalizers
from stowage.model.meta import Kind, Record
from stowage.model.writes import Clock, Write

JSON = "application/json"
WRITE_TIMEOUT = 30.0
_RELOAD_PAUSE = 1.0
_REFRESH_PERIOD = 60.0
_VERBS = {"POST": "create", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}
_FAILURES = (aiohttp.ClientError, OSError)

log = structlog.get_logger()


def timestamp(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _encode_clock(value: object) -> str:
    if isinstance(value, Clock):
        return timestamp(time.time())
    raise NotImplementedError(type(value).__name__)


encode = msgspec.json.Encoder(enc_hook=_encode_clock).encode
_right_to = lru_cache(None)(Right.to)


@lru_cache(16)
def _limit(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, connect=10)


class Client:
    """Used inside `async with`. `failed` is told of every request that does not succeed."""

    def __init__(self, source: Source, failed: Callable[[Right, Answer], None] = lambda *_: None) -> None:
        self.credentials, self.failed = source.load(), failed
        self._source = source.pinned_to(self.credentials)
        self.headers = self.credentials.headers()
        self._doubted = asyncio.Event()
        self.served_versions: dict[Kind[Record], str] = {}
        """The `apiVersion` in which each kind was last listed. Watches and writes use the same."""

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "stowage", "Accept-Encoding": "identity"},
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def served_version(self, kind: Kind[Record]) -> str:
        return self.served_versions.get(kind, kind.api_version)

    async def keep_credentials_fresh(self) -> None:
        """Runs for ever. Loading anew also leaves behind the idle connections, which may all be dead."""
        if self.credentials.problem:
            log.warning("the credentials cannot be loaded", error=self.credentials.problem)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._doubted.wait(), _REFRESH_PERIOD)
            try:
                self.credentials, self.headers = await asyncio.to_thread(self._fresh_credentials)
            except KubeError as error:
                log.warning("the credentials cannot be reloaded", error=str(error))
            await asyncio.sleep(_RELOAD_PAUSE)
            self._doubted.clear()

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
        body: aiohttp.Payload | None = None,
        timeout: float = 70,
        accept: str = JSON,
    ) -> Answer:
        """`target` is a path and query, already escaped. A failure is an `Answer` too."""
        try:
            async with self._open(method, target, body, timeout, accept) as response:
                content = await response.read()
        except _FAILURES as error:
            return self._unanswered(right, error)
        if response.status < 300:
            return Answer(response.status, "", content)
        return self._refused(right, response, content)

    async def get(self, right: Right, path: str, query: Mapping[str, str | int]) -> bytes:
        answer = await self.request(right, "GET", _target(path, query))
        if not answer.ok:
            raise ApiError(right, answer)
        return answer.body

    async def stream(
        self, right: Right, path: str, query: Mapping[str, str | int], timeout: float
    ) -> AsyncGenerator[bytes, None]:
        """An empty piece once the server has agreed, then whole lines, as many at a time as have come."""
        try:
            async with self._open("GET", _target(path, query), None, timeout) as response:
                if response.status >= 300:
                    raise ApiError(right, self._refused(right, response, await response.read()))
                yield b""
                rest = b""
                while piece := await response.content.readany():
                    lines, _, rest = (rest + piece).rpartition(b"\n")
                    if lines:
                        yield lines
        except _FAILURES as error:
            raise ApiError(right, self._unanswered(right, error)) from None

    async def send(
        self, gate: Gate, right: Right, method: str, path: str, body: object, content_type: str = JSON
    ) -> Answer:
        """A write, which leaves only while the gate is open."""
        now = time.monotonic()
        if now >= gate.closes:
            return Answer(0, "the Lease was not renewed in time")
        patience = min(gate.expires - now, WRITE_TIMEOUT)
        payload = GatedBody(
            body if isinstance(body, bytes) else encode(body), gate, content_type=content_type
        )
        return await self.request(right, method, f"{path}?timeout={patience:.1f}s", payload, WRITE_TIMEOUT)

    async def write(self, gate: Gate, write: Write) -> Answer:
        verb = write.verb
        right = _right_to(_VERBS[verb.method], write.kind, write.subresource)
        path = write.path(self.served_version(write.kind))
        answer = await self.send(gate, right, verb.method, path, write.body, verb.content_type)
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
        return await self.send(gate, update, "PUT", path, body, PROTOBUF)

    def _open(
        self, method: str, target: str, body: aiohttp.Payload | None, timeout: float, accept: str = JSON
    ) -> Any:
        credentials = self.credentials
        return self._session.request(
            method,
            URL(credentials.server + target, encoded=True),
            data=body,
            headers=[("Accept", accept), *self.headers],
            ssl=credentials.tls,
            server_hostname=credentials.tls_server_name,
            proxy=credentials.proxy,
            timeout=_limit(timeout),
            allow_redirects=False,
        )

    def _refused(self, right: Right, response: aiohttp.ClientResponse, content: bytes) -> Answer:
        answer = refusal(response.status, content, response.headers.get("Retry-After", ""))
        if answer.unauthenticated:
            self._doubted.set()
        self.failed(right, answer)
        return answer

    def _unanswered(self, right: Right, error: Exception) -> Answer:
        if isinstance(error, TimeoutError | aiohttp.ClientSSLError):
            self._doubted.set()
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = f"cannot connect to {error.host}:{error.port}: {error.os_error}"
        else:
            cause = "timed out" if isinstance(error, TimeoutError) else f"{type(error).__name__}: {error}"
        answer = Answer(0, cause)
        self.failed(right, answer)
        return answer


def json_body(body: object) -> aiohttp.Payload:
    return aiohttp.BytesPayload(encode(body), content_type=JSON)


def _target(path: str, query: Mapping[str, str | int]) -> str:
    return URL(path).update_query({name: value for name, value in query.items() if value != ""}).raw_path_qs
