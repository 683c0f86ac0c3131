"""Keeps a preemptor's place in its zone's count while its victims leave.

A spreading constraint binds only the pod that states it. So a pod that the constraint selects, and that does
not spread by the same rules, could be bound in the preemptor's zone meanwhile. The preemptor would then be
one too many there, and its victims would have been evicted in vain. The same follows if another preemptor
evicts selected pods from the emptiest zone. kube-scheduler allows both.
"""

from collections.abc import Iterator

import numpy as np

from stowage.model.pod import Pod
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.counting import POD_MOVES, Matching
from stowage.plugins.pod_topology_spread import Count, PodTopologySpread, skewed_rows
from stowage.plugins.view import View
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

PLACE_KEPT = Reason(
    "node(s) would break the topology spread constraints of a nominated pod",
    Change.NODE | Change.WORKLOAD | POD_MOVES,
    curable=True,
)


class NomineeSpreading(Filter):
    name = "PodTopologySpread"

    def __init__(self, cluster: Cluster, spreading: PodTopologySpread) -> None:
        self._cluster, self._nominees, self._spreading = cluster, cluster.spreading_nominees, spreading

    def applies(self, pod: Pod) -> bool:
        return bool(self._nominees.groups)

    def looks_beyond_node(self, pod: Pod) -> bool:
        return True

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for group in self._nominees.groups.values() if view.promised else ():
            nominee = self._cluster.nominations.by_pod[next(iter(group))].pod
            if nominee.priority < pod.priority or nominee.namespace != pod.namespace:
                continue
            rows = [row for key, row in group.items() if key != pod.key]
            defaults = self._nominees.defaults.get(nominee.scheduler_name, ())
            for count in self._spreading.hard_counts(nominee, defaults) if rows else ():
                measure = Matching(self._cluster.pods.census, count.match)
                removed = view.removed.total(measure) if view.removed else None
                if measure(pod) or (removed is not None and removed.any()):
                    change = np.full(len(view.open), measure(pod)) + (0 if removed is None else removed)
                    # The search for victims begins by taking all lower pods off a node. For a pod that is
                    # nominated already, it only confirms the node, and those pods will stay.
                    if pod.key in self._cluster.nominations.by_pod:
                        change = change.clip(0)
                    yield Refusal(
                        PLACE_KEPT, self._spoiling(count, rows, change, view.our_preemptors(measure))
                    )

    def _spoiling(self, count: Count, nominated: list[int], change: Ints, coming: Ints | None) -> Mask:
        """The rows on which this change in the selected pods would leave a nominee's domain too far ahead."""
        layout, spread = count.layout, count.spread
        totals = layout.adding(layout.totals(self._cluster.pods.census.count(count.match)), coming)
        domains = layout.domain.take(nominated)
        too_full = np.isin(layout.domain, domains) & (change > 0)
        too_full &= skewed_rows(layout, totals, change, spread.max_skew, spread.min_domains)
        too_empty = (change < 0) & (
            totals.take(layout.domain) + change < totals[domains].max() - spread.max_skew
        )
        spoiling: Mask = (too_full | too_empty) & (layout.counted_in < layout.size)
        return spoiling
