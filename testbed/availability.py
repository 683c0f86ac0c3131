"""Follows every change to the pods, to tell afterwards whether any service was ever short of Ready pods.

A service is the pods that share the label `app`. It uses none of the product's code.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import urllib3

from testbed.client import Client, Object
from testbed.waiting import condition, wait_for


def is_ready(pod: Object) -> bool:
    return condition(pod, "Ready").get("status") == "True" and "deletionTimestamp" not in pod["metadata"]


class Availability:
    """`ready` is each service's count of Ready pods now, `at_first` as it was, and `fewest` since then.

    `created` lists the pods that have been created since, each as it was last seen.
    """

    def __init__(self, api: Client) -> None:
        self._api = api
        listed = api.request("GET", api.path("Pod"))
        self._pods = {pod["metadata"]["uid"]: pod for pod in listed["items"]}
        self._created: dict[str, Object] = {}
        self.ready = Counter(map(_service, filter(is_ready, self._pods.values())))
        self.at_first, self.fewest = self.ready.copy(), self.ready.copy()
        events = api.watch("Pod", timeout=1800, resourceVersion=listed["metadata"]["resourceVersion"])
        threading.Thread(target=self._follow, args=[events], daemon=True).start()

    @property
    def created(self) -> list[Object]:
        return list(self._created.values())

    def shortfalls(self) -> dict[str, int]:
        """For each service that has ever had fewer Ready pods than at first, by how many."""

        def is_up_to_date() -> bool:
            versions = {pod["metadata"]["resourceVersion"] for pod in self._api.list("Pod")}
            return versions == {pod["metadata"]["resourceVersion"] for pod in self._pods.copy().values()}

        wait_for(is_up_to_date, "the watch of the pods to catch up")
        return dict(self.at_first - self.fewest)

    def _follow(self, events: Iterator[Object]) -> None:
        with suppress(urllib3.exceptions.HTTPError):  # The control plane has been stopped.
            for event in events:
                self._see(event["object"], event["type"])

    def _see(self, pod: Object, change: str) -> None:
        uid, service = pod["metadata"]["uid"], _service(pod)
        was_ready = uid in self._pods and is_ready(self._pods[uid])
        self.ready[service] += (change != "DELETED" and is_ready(pod)) - was_ready
        self.fewest[service] = min(self.fewest[service], self.ready[service])
        if change == "ADDED" or uid in self._created:
            self._created[uid] = pod
        if change == "DELETED":
            del self._pods[uid]
        else:
            self._pods[uid] = pod


def _service(pod: Object) -> str:
    return str(pod["metadata"].get("labels", {}).get("app", ""))
