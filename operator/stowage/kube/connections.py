"""Connections to the API server, kept by libcurl, which spends half of aiohttp's CPU on a request."""

import asyncio
import io
import os
from collections.abc import AsyncGenerator, Callable
from typing import Any, NamedTuple, cast

import pycurl

from stowage.kube.credentials import Credentials
from stowage.kube.gate import CLOSED, Gate
from stowage.kube.tls import Tls

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 60
_MAX_IDLE_CONNECTIONS = 100
_NOT_CONNECTED = (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_COULDNT_RESOLVE_PROXY)
_TLS_FAILED = (pycurl.E_SSL_CONNECT_ERROR, pycurl.E_SSL_CERTPROBLEM, pycurl.E_PEER_FAILED_VERIFICATION)


class Request(NamedTuple):
    method: str
    target: str
    """A path and query, already escaped."""
    headers: list[bytes]
    timeout: float
    body: bytes | None = None
    gate: Gate | None = None
    """Is looked at as the request goes on the wire, since a connection may be long in coming."""


class Response(NamedTuple):
    status: int
    body: bytes = b""
    retry_after: int = 0


class Unanswered(Exception):
    def __init__(self, cause: str, *, needs_new_connections: bool = False) -> None:
        super().__init__(cause)
        self.needs_new_connections = needs_new_connections


class Connections:
    """A pool for one set of credentials. Its methods raise `Unanswered` if no whole response comes.

    If it is `multiplexed`, its requests share one HTTP/2 connection, where the server offers that.
    """

    def __init__(self, credentials: Credentials, *, multiplexed: bool) -> None:
        self._credentials, self._multi = credentials, pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _MAX_IDLE_CONNECTIONS)
        self._options = _options(credentials, multiplexed)
        # libcurl verifies the name in the URL, so the server's own address goes in a header and an option.
        url = credentials.url
        self._url = str(url._replace(host=credentials.tls_server_name or url.host))
        self._host_header = [f"Host: {url.address}".encode()] if credentials.tls_server_name else []
        self._spare_handles: list[pycurl.Curl] = []
        self._under_way = 0
        self._is_retired = False

    async def close(self) -> None:
        await self._multi.aclose()

    async def retire(self) -> None:
        """Close once the requests that are under way have ended."""
        self._is_retired = True
        if not self._under_way:
            await self.close()

    async def _request_ended(self) -> None:
        self._under_way -= 1
        if self._is_retired and not self._under_way:
            await self.close()

    async def fetch(self, request: Request) -> Response:
        handle = self._spare_handles.pop() if self._spare_handles else self._new_handle()
        body = io.BytesIO()
        self._under_way += 1
        try:
            await self._start(handle, request, body.write)
        except pycurl.error as error:
            raise self._unanswered(handle, request, error) from None
        finally:
            await self._request_ended()
        self._spare_handles.append(handle)
        return _response(handle, body)

    async def follow(self, request: Request) -> AsyncGenerator[Response, None]:
        """An empty piece once the server has agreed, then the body as it comes. A refusal comes whole."""
        handle, arrived, body = self._new_handle(), asyncio.Event(), io.BytesIO()

        def receive(piece: bytes) -> None:
            body.write(piece)
            arrived.set()

        handle.setopt(pycurl.HEADERFUNCTION, lambda _: arrived.set())
        transfer = self._start(handle, request, receive)
        transfer.add_done_callback(lambda _: arrived.set())
        self._under_way += 1
        try:
            while not transfer.done():
                await arrived.wait()
                arrived.clear()
                if 200 <= handle.getinfo(pycurl.RESPONSE_CODE) < 300:
                    yield _response(handle, body)
            transfer.result()
            yield _response(handle, body)
        except pycurl.error as error:
            raise self._unanswered(handle, request, error) from None
        finally:
            transfer.cancel()
            await self._request_ended()

    def _new_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        for option, value in self._options.items():
            handle.setopt(option, value)
        return handle

    def _start(
        self, handle: pycurl.Curl, request: Request, receive: Callable[[bytes], object]
    ) -> asyncio.Future[pycurl.Curl]:
        has_left = False

        def may_leave(*_addresses: object) -> int:
            # If a connection that was reused breaks, libcurl sends the request again. A write may have been
            # made by then, and the refusal of its repeat would pass for proof that it has not.
            nonlocal has_left
            if (has_left and request.method != "GET") or (request.gate and not request.gate.open):
                return pycurl.PREREQFUNC_ABORT
            has_left = True
            return pycurl.PREREQFUNC_OK

        if request.body is None:
            handle.setopt(pycurl.HTTPGET, True)
        else:
            handle.setopt(pycurl.POSTFIELDS, request.body)
        handle.setopt(pycurl.CUSTOMREQUEST, request.method)
        handle.setopt(pycurl.URL, (self._url + request.target).encode())
        handle.setopt(pycurl.HTTPHEADER, request.headers + self._host_header)
        handle.setopt(pycurl.TIMEOUT_MS, round(1000 * request.timeout))
        handle.setopt(pycurl.WRITEFUNCTION, receive)
        handle.setopt(pycurl.PREREQFUNCTION, may_leave)
        return self._multi.add_handle(handle)

    def _unanswered(self, handle: pycurl.Curl, request: Request, error: pycurl.error) -> Unanswered:
        code, detail = cast(tuple[int, str], error.args)
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return Unanswered("timed out", needs_new_connections=True)
        if code == pycurl.E_ABORTED_BY_CALLBACK:
            return Unanswered(CLOSED if request.gate and not request.gate.open else "the connection broke")
        if code in _NOT_CONNECTED:  # The detail may quote the proxy's password.
            number = handle.getinfo(pycurl.OS_ERRNO)
            detail = os.strerror(number) if number else pycurl.easy_strerror(code)
        if code in _NOT_CONNECTED + _TLS_FAILED:
            way = " through the proxy" if self._credentials.proxy else ""
            detail = f"cannot connect to {self._credentials.url.address}{way}: {detail}"
        return Unanswered(detail, needs_new_connections=code in _TLS_FAILED)


def _response(handle: pycurl.Curl, body: io.BytesIO) -> Response:
    """Takes as much of the body as has come."""
    status, content = handle.getinfo(pycurl.RESPONSE_CODE), body.getvalue()
    body.seek(0)
    body.truncate()
    return Response(status, content, handle.getinfo(pycurl.RETRY_AFTER) if status >= 300 else 0)


def _options(credentials: Credentials, multiplexed: bool) -> dict[int, Any]:
    options: dict[int, Any] = {
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_2TLS if multiplexed else pycurl.CURL_HTTP_VERSION_1_1,
        pycurl.PIPEWAIT: multiplexed,
        pycurl.USERAGENT: "stowage",
        pycurl.NOSIGNAL: True,
        pycurl.CONNECTTIMEOUT: _CONNECT_SECONDS,
        pycurl.MAXAGE_CONN: _IDLE_SECONDS,
        # The credentials have settled the proxy, so libcurl must not consult the environment.
        pycurl.PROXY: str(credentials.proxy or ""),
        pycurl.NOPROXY: "",
    }
    if credentials.tls_server_name:
        options[pycurl.CONNECT_TO] = [f"::{credentials.url.address}".encode()]
    for name, value in _tls_options(credentials.tls).items():  # As in kubectl, they hold for a proxy too.
        options[getattr(pycurl, name)] = options[getattr(pycurl, f"PROXY_{name}")] = value
    return options


def _tls_options(tls: Tls) -> dict[str, object]:
    options: dict[str, object] = {"SSL_VERIFYPEER": tls.verify, "SSL_VERIFYHOST": 2 if tls.verify else 0}
    if tls.authority:  # A folder of public authorities would otherwise be trusted as well.
        options |= {"CAINFO_BLOB": tls.authority, "CAPATH": os.devnull}
    else:
        named = {"CAINFO": os.getenv("SSL_CERT_FILE"), "CAPATH": os.getenv("SSL_CERT_DIR")}
        options |= {name: os.fsencode(path) for name, path in named.items() if path}
        options["SSL_OPTIONS"] = pycurl.SSLOPT_NATIVE_CA
    if tls.certificate:
        options |= {"SSLCERT_BLOB": tls.certificate, "SSLKEY_BLOB": tls.key or tls.certificate}
    return options
