"""Stand-ins for the kubelets of all nodes, so that the real controllers see pods start, fail and end.

    with Kubelets(cluster.api, ready_after=0.5) as kubelets:
        ...
        assert kubelets.rejected == []

They follow one watch of the bound pods, and judge each pod in the order of the bindings. As a real kubelet
does (pkg/kubelet/lifecycle/predicate.go), they reject a pod whose requests do not fit beside those of the
pods that run or are still terminating on its node. They check nothing else, and run no container.
"""

import heapq
import itertools
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from ipaddress import IPv4Address
from typing import Self

import urllib3
from kubernetes.utils import parse_quantity

from testbed.client import ApiError, Client, Object

Delay = float | Callable[[Object], float | None] | None
"""Seconds, or a function that gives them for a pod. None means never."""

_FIRST_POD_IP = IPv4Address("10.128.0.1")
_WATCH_SECONDS = 30
_RETRY_SECONDS = 0.2
_WRITERS = 4


class Kubelets:
    """Runs inside a `with`. The three delays are attributes, and may be changed while it runs.

    - `ready_after`: from a pod's admission until it is Ready. A pod with None runs, but is never Ready:
      `ready_after=lambda pod: None if pod["metadata"]["name"].startswith("web-") else 0`.
    - `succeed_after`: from a pod's admission until it has Succeeded, as a Job's pod does.
    - `stop_after`: from a pod's graceful deletion until it is gone.

    `admitted` and `rejected` list the pods as they were when they were bound, in that order.
    """

    def __init__(
        self, api: Client, *, ready_after: Delay = 0.0, succeed_after: Delay = None, stop_after: Delay = 0.0
    ) -> None:
        self.ready_after, self.succeed_after, self.stop_after = ready_after, succeed_after, stop_after
        self.admitted: list[Object] = []
        self.rejected: list[Object] = []
        self._api = api
        self._allocatable: dict[str, Counter[str]] = {}
        self._used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._judged: set[str] = set()
        self._running: dict[str, Object] = {}
        self._stopping: set[str] = set()
        self._timers = _Timers()
        self._closed = False

    def __enter__(self) -> Self:
        self._timers.start()
        for kind, on_list, on_event, query in (
            ("Node", self._nodes_listed, self._node_changed, {}),
            ("Pod", self._pods_listed, self._pod_changed, {"fieldSelector": "spec.nodeName!="}),
        ):
            version = self._list(kind, on_list, query)
            arguments = (kind, version, on_list, on_event, query)
            threading.Thread(target=self._follow, args=arguments, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._timers.stop()

    def _list(self, kind: str, on_list: Callable[[list[Object]], None], query: Object) -> str:
        reply = self._api.request("GET", self._api.path(kind), **query)
        on_list(reply["items"])
        return str(reply["metadata"]["resourceVersion"])

    def _follow(
        self,
        kind: str,
        version: str | None,
        on_list: Callable[[list[Object]], None],
        on_event: Callable[[Object, bool], None],
        query: Object,
    ) -> None:
        """Watch until closed, through restarts of the API server."""
        while not self._closed:
            try:
                version = version or self._list(kind, on_list, query)
                for event in self._api.watch(kind, timeout=_WATCH_SECONDS, resourceVersion=version, **query):
                    if self._closed or event["type"] == "ERROR":
                        version = None
                        break
                    on_event(event["object"], event["type"] == "DELETED")
                    version = event["object"]["metadata"]["resourceVersion"]
            except (ApiError, urllib3.exceptions.HTTPError):
                version = None
                time.sleep(_RETRY_SECONDS)

    def _nodes_listed(self, nodes: list[Object]) -> None:
        self._allocatable = {node["metadata"]["name"]: _allocatable(node) for node in nodes}

    def _node_changed(self, node: Object, deleted: bool) -> None:
        if deleted:
            self._allocatable.pop(node["metadata"]["name"], None)
        else:
            self._allocatable[node["metadata"]["name"]] = _allocatable(node)

    def _pods_listed(self, pods: list[Object]) -> None:
        present = {pod["metadata"]["uid"] for pod in pods}
        for uid in self._running.keys() - present:
            self._release(uid)
        # Pods that have ended give up their room, and those that run keep theirs, before new ones are judged.
        for pod in sorted(pods, key=lambda pod: (not _has_ended(pod), pod["status"]["phase"] != "Running")):
            self._pod_changed(pod, deleted=False)

    def _pod_changed(self, pod: Object, deleted: bool) -> None:
        uid = pod["metadata"]["uid"]
        if deleted or _has_ended(pod):
            self._release(uid)
        elif uid not in self._judged:
            self._judge(pod)
        if deleted:
            self._judged.discard(uid)
            self._stopping.discard(uid)
        elif pod["metadata"].get("deletionGracePeriodSeconds") and uid not in self._stopping:
            self._stopping.add(uid)
            self._after(self.stop_after, pod, self._remove)

    def _judge(self, pod: Object) -> None:
        node = pod["spec"]["nodeName"]
        is_new = pod["status"]["phase"] != "Running"
        lacking = self._lacking(node, requests(pod)) if is_new else None
        self._judged.add(pod["metadata"]["uid"])
        if lacking:
            self.rejected.append(pod)
            self._after(0, pod, partial(self._reject, resource=lacking))
            return
        self._running[pod["metadata"]["uid"]] = pod
        self._used[node].update(requests(pod))
        if is_new:
            self.admitted.append(pod)
            start = partial(self._start, address=str(_FIRST_POD_IP + len(self.admitted)))
            delay = _seconds(self.ready_after, pod)
            self._after(0, pod, partial(start, ready_after=delay))
        else:
            self._after(self.succeed_after, pod, self._succeed)

    def _lacking(self, node: str, wanted: Counter[str]) -> str | None:
        """A resource that the node has too little of. A node that does not exist has no kubelet to object."""

        def first_short(allocatable: Counter[str]) -> str | None:
            used = self._used[node]
            return next((name for name in +wanted if used[name] + wanted[name] > allocatable[name]), None)

        known = self._allocatable.get(node)
        if known is not None and not first_short(known):
            return None
        current = self._api.find("Node", node)  # The watch of nodes may be behind that of pods.
        return first_short(_allocatable(current)) if current else None

    def _release(self, uid: str) -> None:
        if pod := self._running.pop(uid, None):
            self._used[pod["spec"]["nodeName"]].subtract(requests(pod))

    def _after(self, delay: Delay, pod: Object, write: Callable[[Object], None]) -> None:
        if (seconds := _seconds(delay, pod)) is not None:
            self._timers.add(seconds, partial(self._attempt, write, pod))

    def _attempt(self, write: Callable[[Object], None], pod: Object) -> None:
        try:
            write(pod)
        except ApiError as error:
            if error.status not in (404, 409, 422):  # Otherwise the pod is gone, or another has its name.
                self._after(_RETRY_SECONDS, pod, write)
        except urllib3.exceptions.HTTPError:
            self._after(_RETRY_SECONDS, pod, write)

    def _start(self, pod: Object, address: str, ready_after: float | None) -> None:
        status = {"phase": "Running", "startTime": _now(), "podIP": address, "podIPs": [{"ip": address}]}
        self._write_status(pod, status, ready=ready_after == 0)
        if ready_after != 0:
            self._after(ready_after, pod, self._become_ready)
        self._after(self.succeed_after, pod, self._succeed)

    def _become_ready(self, pod: Object) -> None:
        if pod["metadata"]["uid"] in self._running:
            self._write_status(pod, {}, ready=True)

    def _succeed(self, pod: Object) -> None:
        if pod["metadata"]["uid"] in self._running:
            self._write_status(pod, {"phase": "Succeeded"}, ready=False)

    def _reject(self, pod: Object, resource: str) -> None:
        message = f"Pod was rejected: Node didn't have enough resource: {resource}"
        status = {"phase": "Failed", "reason": f"OutOf{resource}", "message": message}
        self._write_status(pod, status, ready=False)

    def _remove(self, pod: Object) -> None:
        """The pod's containers are killed, and then the pod is deleted for good."""
        meta = pod["metadata"]
        # A finalizer, such as a Job's, keeps the pod until its controller has seen it end.
        if meta.get("finalizers") and meta["uid"] in self._running:
            self._write_status(pod, {"phase": "Failed"}, ready=False)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
        self._api.request("DELETE", self._api.path("Pod", meta["name"], meta["namespace"]), options)

    def _write_status(self, pod: Object, status: Object, ready: bool) -> None:
        meta = pod["metadata"]
        conditions = [
            {"type": kind, "status": str(ready), "lastTransitionTime": _now()}
            for kind in ("ContainersReady", "Ready")
        ]
        patch = {"metadata": {"uid": meta["uid"]}, "status": {**status, "conditions": conditions}}
        self._api.patch("Pod", meta["name"], patch, meta["namespace"], "status", type="strategic")


class _Timers:
    """Calls functions after a delay, on a few threads."""

    def __init__(self) -> None:
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Drop the calls that are not yet due, and wait for the others."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def add(self, seconds: float, call: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), call))
            self._changed.notify()

    def _run(self) -> None:
        with ThreadPoolExecutor(_WRITERS) as writers, self._changed:
            while not self._stopped:
                wait = self._due[0][0] - time.monotonic() if self._due else None
                if wait is not None and wait <= 0:
                    writers.submit(heapq.heappop(self._due)[2])
                else:
                    self._changed.wait(wait)


def requests(pod: Object) -> Counter[str]:
    """What a pod takes of a node, in thousandths (`PodRequests` in component-helpers/resource)."""
    spec = pod["spec"]
    sidecars: Counter[str] = Counter()
    while_starting: Counter[str] = Counter()
    for container in spec.get("initContainers", []):
        while_starting |= sidecars + _requests_of(container)
        if container.get("restartPolicy") == "Always":
            sidecars += _requests_of(container)
    total = sum(map(_requests_of, spec["containers"]), sidecars) | while_starting
    total = Counter({**total, **_requests_of(spec)})
    return total + _thousandths({**spec.get("overhead", {}), "pods": 1})


def _requests_of(holder: Object) -> Counter[str]:
    return _thousandths(holder.get("resources", {}).get("requests", {}))


def _allocatable(node: Object) -> Counter[str]:
    return _thousandths(node["status"].get("allocatable", {}))


def _thousandths(quantities: Mapping[str, str | int]) -> Counter[str]:
    return Counter({name: int(parse_quantity(amount) * 1000) for name, amount in quantities.items()})


def _has_ended(pod: Object) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def _seconds(delay: Delay, pod: Object) -> float | None:
    return delay(pod) if callable(delay) else delay


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
