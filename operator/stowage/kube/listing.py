"""A consistent list of one kind, a page at a time, in the best version that the server serves."""

import asyncio
import time
from collections.abc import AsyncGenerator

import msgspec

from stowage.kube.answers import Answer, ApiError, Right
from stowage.kube.client import Client
from stowage.kube.nesting import at_any_depth
from stowage.model.meta import Kind, Record, Wire

PAGE_SIZE = 500
_PAGE_BYTES = 4 * 2**20
"""Later pages of small objects are about this large, because etcd counts all that is left for each page."""


class _ListMeta(Wire, frozen=True):
    resource_version: str
    more: str = msgspec.field(default="", name="continue")


class Page(Wire, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


_decode_page = at_any_depth(msgspec.json.Decoder(Page).decode)


async def first_page(client: Client, kind: Kind[Record], limit: int = PAGE_SIZE) -> Page:
    """Asks for each version of the kind in turn, and tells the client which one the server serves.

    That takes one request on an up-to-date server. Discovery would take two, and can lag behind a new CRD.
    """
    *better, last = kind.api_versions
    for api_version in better:
        try:
            return await _page(client, kind, api_version, limit)
        except ApiError as error:
            if error.answer.status != 404:
                raise
    return await _page(client, kind, last, limit)


async def _page(client: Client, kind: Kind[Record], api_version: str, limit: int, token: str = "") -> Page:
    right = Right.to("list", kind)
    query: dict[str, str | int] = {"limit": limit, "continue": token, "fieldSelector": kind.field_selector}
    body = await client.get(right, kind.path(api_version=api_version), query)
    client.served_versions[kind] = api_version
    try:
        return _decode_page(body)
    except ValueError as error:
        raise ApiError(right, Answer(502, f"the reply is not a list: {error}")) from None


class Listing:
    """A list that begins at once. Pages are read ahead of their use, so that both sides work at a time."""

    def __init__(self, client: Client, kind: Kind[Record], pages_ahead: int = 1) -> None:
        self.began = time.monotonic()
        self._read: asyncio.Queue[Page | Exception] = asyncio.Queue(pages_ahead)
        self._reading = asyncio.create_task(self._read_pages(client, kind))

    async def pages(self) -> AsyncGenerator[Page, None]:
        """Raises `ApiError`."""
        try:
            while not isinstance(page := await self._read.get(), Exception):
                yield page
                if not page.metadata.more:
                    return
            raise page
        finally:
            self._reading.cancel()

    async def _read_pages(self, client: Client, kind: Kind[Record]) -> None:
        try:
            page = await first_page(client, kind)
            await self._read.put(page)
            while token := page.metadata.more:
                page = await _page(client, kind, client.served_version(kind), _next_limit(page), token)
                await self._read.put(page)
        except Exception as error:
            await self._read.put(error)


def _next_limit(page: Page) -> int:
    sizes = [len(item) for item in page.items or ()]
    return max(PAGE_SIZE, _PAGE_BYTES * len(sizes) // sum(sizes)) if sizes else PAGE_SIZE


def unserved(kind: Kind[Record], error: ApiError) -> bool:
    return kind.optional and error.answer.status == 404
