"""Keeps pods off nodes with hard taints, and steers them from nodes with soft ones."""

from collections.abc import Iterator

from stowage.model.pod import Pod
from stowage.model.taints import Toleration
from stowage.plugins.base import MAX_SCORE, Filter, Reason, Refusal
from stowage.plugins.scaling import of_highest
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

TAINTED = Reason("node(s) had untolerated taint(s)", Change.NODE, local=True)


class TaintToleration(Filter):
    name = "TaintToleration"

    def __init__(self, cluster: Cluster) -> None:
        self._matching = cluster.matching
        self._soft_taints = cluster.nodes.memo(self._count_soft_taints)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        yield Refusal(TAINTED, self._matching.repelled(pod.rules.tolerations))

    def score(self, pod: Pod, rows: Ints) -> Floats | float:
        counts = self._soft_taints(pod.rules.tolerations)
        return MAX_SCORE if counts is None else MAX_SCORE - of_highest(counts.take(rows))

    def _count_soft_taints(self, tolerations: tuple[Toleration, ...]) -> Floats | None:
        untolerated = self._matching.untolerated(tolerations)
        counts = self._matching.taints().map(
            lambda taints: sum(each.effect == "PreferNoSchedule" for each in untolerated(taints))
        )
        return counts if counts.any() else None
