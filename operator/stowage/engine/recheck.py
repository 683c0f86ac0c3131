"""Whether a node still suits a pod whose room on it was taken some time ago."""

from collections.abc import Iterable

import numpy as np

from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.plugins.base import Rejected, Unevaluable, View
from stowage.plugins.profile import Profile
from stowage.state.arrays import Ints, clamp
from stowage.state.cluster import Cluster
from stowage.state.overlay import Measure


class _Without:
    """The overlay that takes one pod off its row."""

    def __init__(self, size: int, row: int, pod: Pod) -> None:
        self._size, self._row, self._pod = size, row, pod

    def total(self, measure: Measure) -> Ints:
        column = np.zeros(self._size, dtype=np.int64)
        column[self._row] = clamp(-measure(self._pod))
        return column

    def pods(self, rows: list[int]) -> Iterable[tuple[int, Pod, int]]:
        return [(self._row, self._pod, -1)] * (self._row in rows)

    def repelling_terms(self) -> Iterable[PodTerm]:
        return ()


def spoiled(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> str:
    """Why the pod must not be bound there after all, if so. Later nominations have allowed for it."""
    row = cluster.nodes.rows[node]
    slot = cluster.nodes.slots[row]
    if slot.node is None:
        return f"node {node} was deleted before the pod could be bound"
    assumed = slot.pods[pod.key]
    for resource, _ in profile.fit.requests(assumed):
        if slot.free(resource) < 0:
            return f"node {node} ran out of {resource} before the pod could be bound"
    if pod.volumes or pod.claims:
        cluster.nominations.earmarks.show(pod)
    view = View(cluster.matching.named((node,)), _Without(len(cluster.nodes), row, assumed))
    filters = (plugin for plugin in profile.filters(pod) if plugin is not profile.fit)
    try:
        refusals = (each for plugin in filters for each in plugin.filter(pod, view))
        reason = next((each.reason for each in refusals if each.rows[row]), None)
    except (Rejected, Unevaluable) as refused:
        reason = refused.reason
    return f"node {node} ceased to suit the pod before it could be bound: {reason.message}" if reason else ""
