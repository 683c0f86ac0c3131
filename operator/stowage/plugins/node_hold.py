"""Keeps our own pods off the nodes that we hold against them. Other schedulers are kept off by our taint.

It comes after kube-scheduler's filters, so a node that is reported under it suits the pod but for the hold.
"""

from collections.abc import Iterator

from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.model.taints import tolerated
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

BEING_EMPTIED = Reason("node(s) were being emptied", Change.NODE)
RESERVED = Reason("node(s) were reserved for a waiting gang", Change.NODE)


class NodeHold(Filter):
    name = "NodeHold"

    def __init__(self, cluster: Cluster) -> None:
        self._held, self._matching = cluster.held, cluster.matching

    def applies(self, pod: Pod) -> bool:
        return bool(self._held.emptying or self._held.reserved)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for admits, nodes in self._held.reserved.items():
            if not admits(pod):
                yield Refusal(RESERVED, self._matching.named(tuple(nodes)))
        if self._held.emptying and not tolerated(Purpose.EMPTYING.taint, pod.rules.tolerations):
            yield Refusal(BEING_EMPTIED, self._matching.named(tuple(self._held.emptying)))
