"""A loopback proxy before a test's API server, which holds, drops, refuses or silences chosen requests.

with Proxy(cluster) as proxy, Operator(cluster, server=proxy.url):
    with proxy.hold(binding("web")) as held:
        cluster.api.create(pod("web"))
        held.wait()
    wait_bound(cluster.api, "web")
"""

import asyncio
import json
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
from aiohttp import web
from yarl import URL

from testbed.control_plane import ControlPlane
from testbed.process import free_port
from testbed.waiting import wait_for

_REQUEST_HEADERS = ("Authorization", "Content-Type", "Accept", "User-Agent")
_REPLY_HEADERS = ("Content-Type", "Retry-After")


@dataclass(eq=False)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes
    time: float
    """When it came, on the monotonic clock."""
    status: int | None = None
    """The API server's, once that has answered."""


Match = Callable[[Request], bool]


def anything(_: Request) -> bool:
    return True


def lease(request: Request) -> bool:
    return "/leases/" in request.path


def write(request: Request) -> bool:
    """Any write other than to the Lease."""
    return request.method != "GET" and not lease(request)


def binding(name: str = "") -> Match:
    return lambda request: "/pods/" in request.path and request.path.endswith(f"{name}/binding")


def _reads(request: Request, plurals: tuple[str, ...]) -> bool:
    """Pods that have finished are read with requests of their own, which this leaves out."""
    is_for_finished_pods = "status.phase!=Running" in request.query.get("fieldSelector", "")
    return request.path.rpartition("/")[2] in plurals and not is_for_finished_pods


def watch(*plurals: str) -> Match:
    return lambda request: "watch" in request.query and _reads(request, plurals)


def listing(*plurals: str) -> Match:
    return lambda request: (
        request.method == "GET" and "watch" not in request.query and _reads(request, plurals)
    )


class Rule:
    """In force until it is lifted, its `with` ends, or it has caught `times` requests."""

    def __init__(self, match: Match, act: "_Act | None", times: float) -> None:
        self.match, self.act, self.times = match, act, times
        self.caught: list[Request] = []
        self.lifted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lift()

    def lift(self) -> None:
        self.lifted = True

    def wait(self, count: int = 1) -> list[Request]:
        wait_for(lambda: len(self.caught) >= count, f"the proxy to catch {count} requests")
        return list(self.caught)

    async def until_lifted(self) -> None:
        while not self.lifted:
            await asyncio.sleep(0.02)


_Act = Callable[[Rule, Request, web.Request], Awaitable[web.StreamResponse]]
_ALWAYS = float("inf")


class Proxy:
    """Runs in a thread, inside a `with`. The oldest rule that matches a request decides its fate."""

    def __init__(self, cluster: ControlPlane) -> None:
        self._cluster, self._port = cluster, free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.requests: list[Request] = []
        self._rules: list[Rule] = []
        self._open: dict[Request, web.Request] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def seen(self, match: Match) -> list[Request]:
        return [request for request in list(self.requests) if match(request)]

    def hold(self, match: Match, times: float = _ALWAYS) -> Rule:
        """Pass requests on only when the rule is lifted, even if their sender has given up by then."""

        async def act(rule: Rule, request: Request, incoming: web.Request) -> web.StreamResponse:
            await rule.until_lifted()
            return await self._forward(request, incoming)

        return self._add(match, act, times)

    def drop(self, match: Match, times: float = _ALWAYS) -> Rule:
        """Break the connection, without passing the request on."""

        async def act(_rule: Rule, _request: Request, incoming: web.Request) -> web.StreamResponse:
            return _hang_up(incoming)

        return self._add(match, act, times)

    def lose_reply(self, match: Match, times: float = _ALWAYS) -> Rule:
        """Pass the request on, and break the connection in place of the reply."""

        async def act(_: Rule, request: Request, incoming: web.Request) -> web.StreamResponse:
            async with self._upstream(request, incoming) as reply:
                request.status = reply.status
            return _hang_up(incoming)

        return self._add(match, act, times)

    def refuse(self, match: Match, status: int, times: float = _ALWAYS, retry_after: int = 0) -> Rule:
        """Answer with a `Status`. A watch gets a 410 as the API server sends it: as an event."""
        body = {"kind": "Status", "apiVersion": "v1", "code": status, "message": "refused by the proxy"}
        headers = {"Retry-After": str(retry_after)} if retry_after else {}

        async def act(_rule: Rule, request: Request, _incoming: web.Request) -> web.StreamResponse:
            if status == 410 and "watch" in request.query:
                return web.json_response(text=json.dumps({"type": "ERROR", "object": body}) + "\n")
            return web.json_response(body, status=status, headers=headers)

        return self._add(match, act, times)

    def silence(self, match: Match) -> Rule:
        """Keep back the bodies of replies, those of open watches too, until the rule is lifted."""
        return self._add(match, None, _ALWAYS)

    def cut(self, match: Match) -> None:
        """Break the connections of requests that are open now."""

        async def hang_up() -> None:
            for request, incoming in self._open.items():
                if match(request):
                    _hang_up(incoming)

        self._call(hang_up())

    def _add(self, match: Match, act: _Act | None, times: float) -> Rule:
        rule = Rule(match, act, times)
        self._rules = [*(each for each in self._rules if not each.lifted), rule]
        return rule

    def _call(self, job: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(job, self._loop).result()

    async def _start(self) -> None:
        trusting = ssl.create_default_context(cafile=self._cluster.ca_file)
        trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(self._cluster.ca_file, self._cluster.key_file)
        connector = aiohttp.TCPConnector(ssl=trusting, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=serving).start()

    async def _stop(self) -> None:
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        headers = {name: incoming.headers[name] for name in _REQUEST_HEADERS if name in incoming.headers}
        with suppress(aiohttp.ClientError, ConnectionError):
            body = await incoming.read()
            request = Request(
                incoming.method, incoming.path, dict(incoming.query), headers, body, time.monotonic()
            )
            self.requests.append(request)
            self._open[request] = incoming
            try:
                return await self._decide(request, incoming)
            finally:
                del self._open[request]
        return _hang_up(incoming)

    async def _decide(self, request: Request, incoming: web.Request) -> web.StreamResponse:
        for rule in self._rules:
            if rule.act and not rule.lifted and len(rule.caught) < rule.times and rule.match(request):
                rule.caught.append(request)
                return await rule.act(rule, request, incoming)
        return await self._forward(request, incoming)

    def _upstream(self, request: Request, incoming: web.Request) -> Any:
        url = URL(self._cluster.server + incoming.raw_path, encoded=True)
        return self._session.request(request.method, url, data=request.body or None, headers=request.headers)

    async def _forward(self, request: Request, incoming: web.Request) -> web.StreamResponse:
        async with self._upstream(request, incoming) as reply:
            request.status = reply.status
            headers = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
            response = web.StreamResponse(status=reply.status, headers=headers)
            await response.prepare(incoming)
            async for piece in reply.content.iter_any():
                await self._keep_silent(request)
                await response.write(piece)
            await self._keep_silent(request)
            return response

    async def _keep_silent(self, request: Request) -> None:
        for rule in self._rules:
            if rule.act is None and not rule.lifted and rule.match(request):
                if request not in rule.caught:
                    rule.caught.append(request)
                await rule.until_lifted()


def _hang_up(incoming: web.Request) -> web.StreamResponse:
    if incoming.transport:
        incoming.transport.abort()
    return web.Response()
