"""Keeps pods off cordoned nodes."""

from collections.abc import Iterator

from stowage.model.pod import Pod
from stowage.model.taints import Taint, Toleration, tolerated
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

CORDONED = Reason("node(s) were unschedulable", Change.NODE, local=True)
_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(Filter):
    name = "NodeUnschedulable"

    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes
        self._closed = cluster.nodes.memo(self._closed_to)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        closed = self._closed(pod.rules.tolerations)
        if closed is not None:
            yield Refusal(CORDONED, closed)

    def _closed_to(self, tolerations: tuple[Toleration, ...]) -> Mask | None:
        cordoned = self._nodes.column("cordoned", lambda node: node.unschedulable or None).ids > 0
        return cordoned if cordoned.any() and not tolerated(_CORDON, tolerations) else None
