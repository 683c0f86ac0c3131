"""Keeps a pod off nodes whose kubelet has not declared a feature that the pod relies on."""

from collections.abc import Iterator
from operator import attrgetter

from stowage.model.pod import Pod
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster


class NodeDeclaredFeatures(Filter):
    name = "NodeDeclaredFeatures"

    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for feature in pod.demand.features:
            reason = Reason(f"node(s) didn't declare the feature {feature}", Change.NODE)
            yield Refusal(reason, ~self._declaring(feature))

    def _declaring(self, feature: str) -> Mask:
        column = self._nodes.column("declared features", attrgetter("declared_features"))
        return column.where(lambda declared: feature in declared)
