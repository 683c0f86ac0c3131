"""Publishes a pod's node as `nominatedNodeName` while its volumes or devices are being prepared (KEP-5278).

Until the binding, only we know that the pod has a node. An autoscaler could take that node for unused and
remove it, and kube-scheduler could give the room away. Both respect a nomination.

kube-scheduler writes it before any such wait. Most waits end within a moment, long before an autoscaler acts,
so we spare those pods the write.
"""

from collections.abc import Callable

from stowage.engine import requests
from stowage.engine.queue import Entry
from stowage.plugins.steps import Sleep, Task

DELAY = 1.0
_ATTEMPTS = 5


def nominate_if_slow(entry: Entry, node: str, is_waiting: Callable[[], bool]) -> Task:
    """A binding that crosses this write is refused for the pod's version, and is then sent again."""
    for attempt in range(_ATTEMPTS):
        yield Sleep(DELAY * 2**attempt)
        if not is_waiting() or entry.pod.nominated_node == node:
            return
        reply = yield requests.nominated(entry.pod, node)
        if not (reply.stale or reply.transient):
            return
