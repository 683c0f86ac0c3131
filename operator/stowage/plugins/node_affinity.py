"""The pod's `nodeSelector` and node affinity, and the affinity that its policy adds."""

from collections.abc import Iterator

import msgspec
import numpy as np

from stowage.model import node_selection
from stowage.model.node_selection import PreferredNodes, named_nodes
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.base import Filter, Reason, Refusal, Rejected
from stowage.plugins.scaling import of_highest
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

UNSELECTED = Reason("node(s) didn't match Pod's node affinity/selector", Change.NODE, local=True)
OUTSIDE_POLICY = Reason("node(s) didn't match scheduler-enforced node affinity", Change.NODE, local=True)
UNNAMED = Reason("node(s) didn't satisfy plugin(s) [NodeAffinity]", Change.NODE, local=True)
CONFLICTING = Reason("pod affinity terms conflict", 0)


class NamedNodes(Filter):
    """Runs first, as kube-scheduler sets aside the nodes that a pod does not name before any filter."""

    name = "NodeAffinity"

    def __init__(self, cluster: Cluster) -> None:
        self._matching = cluster.matching

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        if pod.rules.required_nodes and (names := named_nodes(pod.rules.required_nodes)) is not None:
            if not names:
                raise Rejected(CONFLICTING)
            yield Refusal(UNNAMED, ~self._matching.named(names))


class NodeAffinity(Filter):
    name = "NodeAffinity"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._nodes, self._matching = cluster.nodes, cluster.matching
        added = (
            spec.added_affinity.model_dump(by_alias=True, exclude_none=True) if spec.added_affinity else {}
        )
        self._added = msgspec.convert(added, node_selection.NodeAffinity)
        self._liking = cluster.nodes.memo(self._sum_weights)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        rules = pod.rules
        if self._added.required:
            yield Refusal(OUTSIDE_POLICY, ~self._matching.selected(self._added.required))
        if rules.node_selector.requirements or rules.required_nodes:
            yield Refusal(UNSELECTED, ~self._matching.required(rules.node_selector, rules.required_nodes))

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        terms = self._added.preferred + pod.rules.preferred_nodes
        return of_highest(self._liking(terms).take(rows)) if terms else None

    def _sum_weights(self, terms: tuple[PreferredNodes, ...]) -> Floats:
        total = np.zeros(len(self._nodes))
        for term in self._matching.counted(terms):
            total += term.weight * self._matching.term(term.preference)
        return total
