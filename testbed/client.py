"""A small synchronous API client that speaks plain dictionaries, and shares no code with the product."""

from __future__ import annotations

import builtins
import json
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

Object = dict[str, Any]

_BULK_CONNECTIONS = 16
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class ApiError(Exception):
    """The server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class _Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool


def _root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


class Client:
    """Objects are named by kind (`"Pod"`); `Event` is that of `events.k8s.io`. Threads may share a client.

    The namespace is `default` unless given, except that `list` and `watch` span all namespaces.
    Extra keyword arguments become query parameters: `labelSelector="a=b"`, `dryRun="All"`.
    """

    def __init__(self, server: str, token: str | None = None, **tls: str) -> None:
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._server = server
        self._pool = urllib3.PoolManager(maxsize=_BULK_CONNECTIONS, retries=False, timeout=120, **tls)
        self._resources: dict[str, _Resource] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str = "application/json",
        **query: Any,
    ) -> Any:
        """Any request. A JSON reply is decoded, and any other is returned as text."""
        response = self._send(method, path, body, content_type, query)
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        return response.json() if is_json else response.data.decode()

    def create(self, obj: Object, **query: Any) -> Object:
        path = self.path(obj["kind"], namespace=obj["metadata"].get("namespace", "default"))
        created = self.request("POST", path, obj, **query)
        if obj["kind"] == "PriorityClass" and "dryRun" not in query:
            self._await_admission(created)
        return created

    def create_all(self, objects: Iterable[Object]) -> builtins.list[Object]:
        """Create many objects over several connections, in no particular order."""
        with ThreadPoolExecutor(_BULK_CONNECTIONS) as threads:
            return list(threads.map(self.create, objects))

    def apply(self, obj: Object, **query: Any) -> Object:
        """Server-side apply, taking over any field that another manager holds."""
        query = {"fieldManager": "testbed", "force": "true", **query}
        return self.request("PATCH", self._path_of(obj), obj, "application/apply-patch+yaml", **query)

    def replace(self, obj: Object, subresource: str = "") -> Object:
        return self.request("PUT", self._path_of(obj, subresource), obj)

    def get(self, kind: str, name: str, namespace: str = "default") -> Object:
        return self.request("GET", self.path(kind, name, namespace))

    def find(self, kind: str, name: str, namespace: str = "default") -> Object | None:
        """Like `get`, with None for an object that does not exist."""
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind: str, namespace: str | None = None, **query: Any) -> builtins.list[Object]:
        """The items, each with its `kind` and `apiVersion` filled in."""
        reply = self.request("GET", self.path(kind, namespace=namespace), **query)
        return [{"apiVersion": reply["apiVersion"], "kind": kind, **item} for item in reply["items"]]

    def patch(
        self,
        kind: str,
        name: str,
        patch: object,
        namespace: str = "default",
        subresource: str = "",
        type: str = "merge",
    ) -> Object:
        """`type` is `merge`, `strategic` or `json`."""
        return self.request("PATCH", self.path(kind, name, namespace, subresource), patch, _PATCH_TYPES[type])

    def delete(self, kind: str, name: str, namespace: str = "default", grace: int | None = 0) -> Object:
        """Delete at once. With `grace=None` or above 0, a bound pod stays terminating."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        return self.request("DELETE", self.path(kind, name, namespace), options)

    def delete_all(self, kind: str, namespace: str = "default", **query: Any) -> None:
        """Delete at once every object of a kind in one namespace."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.request("DELETE", self.path(kind, namespace=namespace), options, **query)

    def watch(
        self, kind: str, namespace: str | None = None, timeout: int = 60, **query: Any
    ) -> Iterator[Object]:
        """`{"type": ..., "object": ...}` events for `timeout` seconds. The watch is open when this returns.

        Without `resourceVersion=`, each existing object comes first as `ADDED`.
        """
        query = {"watch": "true", "resourceVersion": "0", "timeoutSeconds": timeout, **query}
        path = self.path(kind, namespace=namespace)
        response = self._send(
            "GET", path, None, "application/json", query, preload_content=False, timeout=None
        )

        def events() -> Iterator[Object]:
            with response:
                yield from map(json.loads, response)

        return events()

    def path(self, kind: str, name: str = "", namespace: str | None = None, subresource: str = "") -> str:
        if not self.serves(kind):
            raise ApiError(404, f"the server has no kind {kind}")
        api_version, plural, namespaced = self._resources[kind]
        scope = f"namespaces/{namespace}" if namespaced and namespace else ""
        return "/".join(filter(None, (_root(api_version), scope, plural, name, subresource)))

    def serves(self, kind: str) -> bool:
        if kind not in self._resources:
            self._resources = self._discover()
        return kind in self._resources

    def _await_admission(self, priority_class: Object) -> None:
        """Admission learns of a new class from a watch, and refuses its pods until then."""
        name, containers = priority_class["metadata"]["name"], [{"name": "main", "image": "none"}]
        spec = {"priorityClassName": name, "containers": containers}
        probe = {"kind": "Pod", "metadata": {"name": "priority-probe"}, "spec": spec}
        for _ in range(3000):
            try:
                if self.create(probe, dryRun="All")["spec"]["priority"] == priority_class["value"]:
                    return
            except ApiError as error:
                if "no PriorityClass" not in error.message:
                    return  # A later step of admission, such as a quota, has refused the probe.
            time.sleep(0.02)
        raise TimeoutError(f"admission has not learnt of the PriorityClass {name}")

    def _discover(self) -> dict[str, _Resource]:
        groups = self.request("GET", "/apis")["groups"]
        # Later entries win, and a group lists its preferred version first.
        versions = ["v1", *(v["groupVersion"] for group in groups for v in reversed(group["versions"]))]
        return {
            entry["kind"]: _Resource(version, entry["name"], entry["namespaced"])
            for version in versions
            for entry in self.request("GET", _root(version))["resources"]
            if "/" not in entry["name"]
        }

    def _path_of(self, obj: Object, subresource: str = "") -> str:
        meta = obj["metadata"]
        return self.path(obj["kind"], meta["name"], meta.get("namespace", "default"), subresource)

    def _send(
        self, method: str, path: str, body: object, content_type: str, query: Object, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        response = self._pool.request(
            method,
            f"{self._server}{path}?{urlencode(query)}",
            body=None if body is None else json.dumps(body, separators=(",", ":")).encode(),
            headers={**self._headers, "Content-Type": content_type},
            **options,
        )
        if response.status >= 400:
            text = response.data.decode()
            raise ApiError(response.status, json.loads(text)["message"] if text.startswith("{") else text)
        return response
