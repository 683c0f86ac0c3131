"""/metrics, /healthz and /readyz. They share the scheduler's event loop, so a stuck loop fails its probes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp.web import Server
    from prometheus_client import CollectorRegistry


class ListenError(Exception):
    """The address cannot be served."""


class Endpoints:
    """An empty host stands for every address, IPv4 and IPv6."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._web: Server | None = None

    async def bind(self) -> None:
        """Take the address. Connections are refused until `serving`."""
        with self._naming_the_address():
            self._sockets = await asyncio.get_running_loop().create_server(
                self._accept, self._host or None, self._port, start_serving=False
            )

    @asynccontextmanager
    async def serving(
        self, registry: "CollectorRegistry", problems: Callable[[], list[str]]
    ) -> AsyncIterator[None]:
        self._registry, self._problems = registry, problems
        with self._naming_the_address():
            await self._sockets.start_serving()
        try:
            yield
        finally:
            self._sockets.close()
            if self._web:
                self._web.pre_shutdown()
                await self._web.shutdown(timeout=1)

    def _accept(self) -> asyncio.Protocol:
        """aiohttp is imported for the first connection, since the first binding does not need it."""
        self._web = self._web or _web_server(self._registry, self._problems)
        return self._web()

    @contextmanager
    def _naming_the_address(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ListenError(
                f"cannot listen on {self._host}:{self._port}: {error.strerror or error}"
            ) from None


def _web_server(registry: "CollectorRegistry", problems: Callable[[], list[str]]) -> "Server":
    from aiohttp import web
    from prometheus_client.exposition import choose_encoder

    async def answer(request: web.BaseRequest) -> web.Response:
        if request.path not in ("/metrics", "/healthz", "/readyz"):
            raise web.HTTPNotFound
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ("GET", "HEAD"))
        if request.path == "/metrics":
            encode, content_type = choose_encoder(request.headers.get("Accept", ""))
            return web.Response(body=encode(registry), headers={"Content-Type": content_type})
        found = problems() if request.path == "/readyz" else []
        return web.Response(text="\n".join(found or ["ok"]) + "\n", status=503 if found else 200)

    return web.Server(answer, access_log=None)
