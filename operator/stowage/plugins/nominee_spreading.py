"""Keeps a preemptor's place in its zone's count while its victims leave.

A spreading constraint binds only the pod that states it. So a pod that the constraint selects, and that does
not spread by the same rules, could be bound in the preemptor's zone meanwhile. The preemptor would then be
one too many there, and its victims would have been evicted in vain. The same follows if another preemptor
evicts selected pods from the emptiest zone. kube-scheduler allows both.

It comes after the other filters, so a node that is reported under it will suit the pod once the preemptor is
bound.
"""

from collections.abc import Iterator

import numpy as np

from stowage.model.pod import Pod
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.counting import POD_MOVES, Matching
from stowage.plugins.pod_topology_spread import Count, PodTopologySpread, skewed_rows
from stowage.plugins.view import View
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.overlay import Overlay

PLACE_KEPT = Reason(
    "node(s) would break the topology spread constraints of a nominated pod",
    Change.NODE | Change.WORKLOAD | POD_MOVES,
    awaits_nominees=True,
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
        nominations = self._cluster.nominations.by_pod
        own = nominations.get(pod.key)
        # A pod that is nominated already has its victims. A search only confirms its node, and begins by
        # taking off all lower pods, which will in fact stay.
        removed = None if own else view.removed
        for group in self._nominees.groups.values() if view.promised else ():
            nominee = nominations[next(iter(group))].pod
            if nominee.priority < pod.priority or nominee.namespace != pod.namespace:
                continue
            rows = [row for key, row in group.items() if key != pod.key]
            defaults = self._nominees.defaults.get(nominee.scheduler_name, ())
            for count in self._spreading.hard_counts(nominee, defaults) if rows else ():
                spoiling = self._spoiling(count, rows, pod, view, removed)
                if spoiling is not None:
                    if own and nominee.priority == pod.priority:
                        spoiling[own.row] = False  # Whichever was nominated later has allowed for the other.
                    yield Refusal(PLACE_KEPT, spoiling)

    def _spoiling(
        self, count: Count, nominated: list[int], pod: Pod, view: View, removed: Overlay | None
    ) -> Mask | None:
        """The rows on which the pod or its victims would leave a nominee's domain too far ahead.

        Victims never count in the pod's favour: the place comes free by itself, which is worth no eviction.
        """
        census, layout, spread = self._cluster.pods.census, count.layout, count.spread
        measure = Matching(census, count.match)
        joins, leaving = measure(pod), removed.total(measure) if removed else None
        if not joins and (leaving is None or not leaving.any()):
            return None
        totals = layout.adding(layout.totals(census.count(count.match)), view.our_preemptors(measure))
        domains = layout.domain.take(nominated)
        spoiling = np.isin(layout.domain, domains) & bool(joins)
        spoiling &= skewed_rows(
            layout, totals, np.ones_like(layout.domain), spread.max_skew, spread.min_domains
        )
        if leaving is not None:
            after = totals.take(layout.domain) + leaving + joins
            spoiling |= (leaving + joins < 0) & (after < totals[domains].max() - spread.max_skew)
        spoiling &= layout.counted_in < layout.size
        return spoiling
