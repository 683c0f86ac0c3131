"""Control planes that start with a workload already in place, and watches that time what happens on them."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from benchmarks.contenders import settle
from testbed import Client, ControlPlane, policy
from testbed.client import Object


def seed(snapshot: Path, batches: Iterable[Iterable[Object]], strategy: str = "LeastAllocated") -> Path:
    """Create the objects once, and save etcd's data for every run to start from."""
    if snapshot.exists():
        return snapshot
    with ControlPlane() as cluster:
        cluster.install()
        cluster.api.create(policy(strategy=strategy))
        for batch in batches:
            cluster.api.create_all(batch)
        cluster.save(snapshot)
    return snapshot


@contextmanager
def restored(snapshot: Path) -> Iterator[ControlPlane]:
    with ControlPlane(snapshot=snapshot) as cluster:
        settle(cluster.apiserver, cluster.etcd)
        yield cluster


def _resumed(api: Client, kind: str, events: Iterator[Object], version: str) -> Iterator[Object]:
    """The API server ends a watch that falls behind for a moment, as any may on a busy machine."""
    while True:
        for event in events:
            version = event["object"]["metadata"]["resourceVersion"]
            yield event
        events = api.watch(kind, timeout=3600, resourceVersion=version)


class Sightings:
    """When a watch first showed each object that passes a test, and a reading taken at the first of them."""

    def __init__(
        self,
        api: Client,
        kind: str,
        test: Callable[[Object], object],
        reading: Callable[[], float] = float,
    ) -> None:
        self.times: dict[str, float] = {}
        self.first_reading = 0.0
        self.latest = time.monotonic()
        version = api.request("GET", api.path(kind), limit=1)["metadata"]["resourceVersion"]
        events = _resumed(api, kind, api.watch(kind, timeout=3600, resourceVersion=version), version)
        threading.Thread(target=self._follow, args=(events, test, reading), daemon=True).start()

    def _follow(self, events: Iterator[Object], test: Callable, reading: Callable[[], float]) -> None:
        try:
            for event in events:
                name = event["object"]["metadata"].get("name")
                if name not in self.times and test(event["object"]):
                    self.latest = time.monotonic()
                    self.first_reading = self.first_reading if self.times else reading()
                    self.times[name] = self.latest
        except urllib3.exceptions.HTTPError:
            return  # The control plane has been stopped.

    def wait(self, count: int, patience: float) -> None:
        """Until there are that many, or `patience` seconds pass with no new one."""
        began = time.monotonic()
        while len(self.times) < count and time.monotonic() - max(self.latest, began) < patience:
            time.sleep(0.01)

    def rate(self) -> float:
        """Objects a second, from the first to the last."""
        times = list(self.times.values())
        return (len(times) - 1) / (times[-1] - times[0])


def is_bound(pod: Object) -> bool:
    return "nodeName" in pod["spec"]
