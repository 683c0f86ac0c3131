"""Kopf, in a thread and event loop of its own, since it cancels every task of the loop that it stops in.

It only reads. What it finds is handed to the main loop, whose writes pass the gate.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from itertools import chain, repeat
from typing import Any

import aiohttp
import kopf
import structlog

from stowage.kube.client import Client
from stowage.model.policy import GROUP, PLURAL, VERSION

Reconcile = Callable[[Mapping[str, Any]], Coroutine[None, None, None]]

_IDENTITY: Any = "stowage"
"""Unused without peering. Left to itself, Kopf asks for the user's name, and the image's user has none."""

log = structlog.get_logger()


@asynccontextmanager
async def watching_policies(client: Client, reconcile: Reconcile) -> AsyncIterator[None]:
    """Calls `reconcile` on the caller's loop with each version of each policy. Its errors are raised here."""
    loop, registry = asyncio.get_running_loop(), kopf.OperatorRegistry()
    stop: Future[None] = Future()
    pauses = chain([0], repeat(2))  # Kopf logs in again after each 401, with no pause of its own.
    calls: set[asyncio.Task[None]] = set()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        await asyncio.sleep(next(pauses))
        return _session(client)

    @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
    async def policy_seen(event: kopf.RawEvent, **_: Any) -> None:
        if event["type"] != "DELETED":
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(hand_over(event["object"]), loop))

    async def hand_over(body: Mapping[str, Any]) -> None:
        if not stop.done():
            call = tasks.create_task(reconcile(body))
            calls.add(call)
            await asyncio.wait([call])
            calls.discard(call)

    async with asyncio.TaskGroup() as tasks:
        threading.Thread(target=_run, args=(registry, stop), name="kopf", daemon=True).start()
        try:
            yield
        finally:
            stop.set_result(None)
            for call in calls:
                call.cancel()


def _run(registry: kopf.OperatorRegistry, stop: Future[None]) -> None:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 310
    settings.watching.reconnect_backoff = 1
    try:
        kopf.run(
            registry=registry,
            settings=settings,
            identity=_IDENTITY,
            standalone=True,
            clusterwide=True,
            stop_flag=stop,
        )
    except Exception as error:  # It is started again when it is next needed.
        log.warning("Kopf has stopped", error=type(error).__name__)


def _session(client: Client) -> kopf.AiohttpSession:
    async def sign(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.server_hostname = credentials.tls_server_name
        request.headers.extend(client.headers)
        return await send(request)

    credentials = client.credentials
    connector = aiohttp.TCPConnector(ssl=credentials.tls.context)
    proxy = str(credentials.proxy) if credentials.proxy else None
    session = aiohttp.ClientSession(connector=connector, proxy=proxy, middlewares=[sign])
    return kopf.AiohttpSession(server=credentials.server, aiohttp_session=session)
