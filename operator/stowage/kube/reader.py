"""A blocking view of a live cluster, for commands that look and leave. Failures raise `KubeError`."""

import asyncio
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from stowage.kube import listing
from stowage.kube.answers import ApiError, Right
from stowage.kube.client import Client
from stowage.kube.credentials import KubeError, Source
from stowage.model.meta import Kind, Record

__all__ = ["ApiError", "KubeError", "Reader", "Right"]


class Reader:
    """Used inside `with`."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._client = Client(Source(kubeconfig, context))
        self._loop = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)  # libcurl needs one on Windows.
        credentials = self._client.credentials
        self.cluster = credentials.describe()
        """Which cluster this is, for a person: `context prod at https://...`."""
        self.kubectl = credentials.kubectl()
        """How every command that we print starts, so that it runs against this cluster."""
        self.namespace = credentials.context.namespace
        """The context's default."""
        if credentials.problem:
            raise KubeError(f"cannot sign in to {self.cluster}: {credentials.problem}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.run(self._client.__aexit__())
        self._loop.close()

    def list(self, kind: Kind[Record]) -> Iterator[msgspec.Raw]:
        """Each object's JSON, for `kind.decode`. An optional kind that is not served has none."""

        async def begin() -> listing.Listing:
            return listing.Listing(self._client, kind)

        async def following() -> listing.Page | None:
            return await anext(pages, None)

        pages = self._loop.run(begin()).pages()
        try:
            while page := self._loop.run(following()):
                yield from page.items or ()
        except ApiError as error:
            if not listing.unserved(kind, error):
                raise

    def request(self, right: Right, target: str, body: object = None) -> Any:
        """GET an escaped path and query, or POST `body` to it, and decode the reply. `None` if not found."""
        method = "GET" if body is None else "POST"
        answer = self._loop.run(self._client.request(right, method, target, body))
        if answer.status == 404:
            return None
        if not answer.ok:
            raise ApiError(right, answer)
        try:
            return msgspec.json.decode(answer.body)
        except ValueError:
            raise KubeError(f"cannot {right}: the reply from {self.cluster} is not JSON") from None
