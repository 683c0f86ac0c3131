"""Refuses nodes that lack the cpu, memory or hugepages that a pod's devices would take (KEP-5517).

A pod takes what each claim maps, its overhead for the pod, and its overhead for each container that names the
claim. A pod-level request replaces the containers and claims in that sum, and must cover them. A claim with a
mapping serves one pod. One with only overhead may be shared, and each pod pays its own.

A bound pod is charged by its `status.nodeAllocatableResourceClaimStatuses`, also during a resize, when its
claims count once. Scores count the claims of the pods on a node, but only the spec of the incoming pod.
"""

from collections.abc import Iterator
from operator import attrgetter

from stowage.model.demand import overrun
from stowage.model.pod import Pod, decode_containers
from stowage.model.pod_claims import ClaimCost
from stowage.model.policy import PolicySpec
from stowage.plugins.base import Reason, Refusal
from stowage.plugins.devices.claims import WAKES
from stowage.plugins.node_resources_fit import NodeResourcesFit
from stowage.plugins.view import View
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

FEATURE = "DRANodeAllocatableResources"
UNDECLARED = Reason(f"node(s) didn't declare the feature {FEATURE}", WAKES)


class DeviceCosts:
    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._nodes, self._fit = cluster.nodes, NodeResourcesFit(cluster, spec)

    def filter(self, pod: Pod, costs: tuple[ClaimCost, ...], rows: Mask, view: View) -> Iterator[Refusal]:
        """Refuses those of the rows that cannot bear these costs."""
        paying = pod.paying(costs)
        if paying.claims is None:
            return
        features = self._nodes.column("declared features", attrgetter("declared_features"))
        yield Refusal(UNDECLARED, rows & ~features.where(lambda declared: FEATURE in declared))
        if resource := overrun(decode_containers(paying.claims.containers), costs):
            message = f"containers and devices need more {resource} than the pod-level request"
            yield Refusal(Reason(message, WAKES), rows)
        rows = rows & view.open
        for short in self._fit.filter(paying, view):
            reason = Reason(short.reason.message, Change.ROOM | WAKES, curable=True, cumulative=True)
            yield Refusal(reason, short.rows & rows, None, short.hopeless)
