"""Pod affinity and anti-affinity: the incoming pod's terms, and those of placed pods that select it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import numpy as np

from stowage.model.meta import Value
from stowage.model.node import HOSTNAME
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.topology import PodTerm
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.counting import POD_MOVES, Matching, may_recount
from stowage.plugins.scaling import across_range
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.census import Match
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.overlay import Measure, Overlay
from stowage.state.tally import Tally

_MAP = Change.NODE | Change.NAMESPACE
ALONE = Reason("node(s) didn't match pod affinity rules", _MAP | POD_MOVES)
CROWDED = Reason("node(s) didn't match pod anti-affinity rules", _MAP | Change.POD_LEFT, curable=True)
UNWELCOME = Reason(
    "node(s) didn't satisfy existing pods anti-affinity rules", _MAP | Change.POD_LEFT, curable=True
)


class _Carrying(Value, frozen=True):
    term: PodTerm

    def __call__(self, pod: Pod) -> int:
        return pod.rules.anti_affinity.count(self.term)


@lru_cache(4096)
def _match(*terms: PodTerm) -> Match:
    return Match(tuple(term.query for term in terms), with_terminating=True)


class InterPodAffinity(Filter):
    name = "InterPodAffinity"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._nodes, self._census = cluster, cluster.nodes, cluster.pods.census
        self._hard_weight = spec.hard_pod_affinity_weight or 0
        self._own_terms_only = bool(spec.ignore_preferred_terms_of_existing_pods)

    def may_rely_on_pods(self, pod: Pod) -> bool:
        return bool(pod.rules.affinity)

    def looks_beyond_node(self, pod: Pod) -> bool:
        return bool(pod.rules.affinity or pod.rules.anti_affinity)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        rules = pod.rules
        if rules.affinity:
            yield Refusal(ALONE, self._alone(pod, view), partial(may_recount, _match(*rules.affinity)))
        for term in rules.anti_affinity:
            match = _match(term)
            near = self._in_the_way(term, self._census.count(match), Matching(self._census, match), view)
            yield Refusal(CROWDED, near, partial(may_recount, match))
        if (unwelcome := self._unwelcome(pod, view)) is not None:
            yield Refusal(UNWELCOME, unwelcome)

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        if self._own_terms_only and not pod.rules.preferred_pods:
            return None
        by_key: dict[str, Floats] = {}
        for term, tally, weight in self._pulls(pod):
            if tally:
                totals = self._nodes.label(term.topology_key).totals(tally.rows, weight * tally.counts)
                by_key[term.topology_key] = by_key.get(term.topology_key, 0) + totals
        if not by_key:
            return None
        raw = np.zeros(len(rows))
        for key, totals in by_key.items():
            totals[0] = 0
            raw += totals.take(self._nodes.label(key).ids.take(rows))
        return across_range(raw)

    def _pulls(self, pod: Pod) -> Iterator[tuple[PodTerm, Tally, int]]:
        """Each group of placed pods that draws this one or pushes it away, and how strongly."""
        pods = self._cluster.pods
        for term in pod.rules.preferred_pods:
            yield term, self._census.count(_match(term)), term.weight
        for term, carriers in pods.preferring.selecting(pod):
            yield term, carriers, term.weight
        if self._hard_weight:
            for term, carriers in pods.attracting.selecting(pod):
                yield term, carriers, self._hard_weight

    def _alone(self, pod: Pod, view: View) -> Mask:
        """The nodes that have no pod nearby which meets all of the required terms together."""
        match = _match(*pod.rules.affinity)
        measure, tally = Matching(self._census, match), self._census.count(match)
        rows, counts, change = tally.rows, tally.counts, self._change(view.overlay, measure)
        keys = {term.topology_key for term in pod.rules.affinity}
        near = np.logical_and.reduce([self._nearby(key, rows, counts, change) > 0 for key in keys])
        if self._census.matches(match, pod):
            # The first of a group that only wants to be together may start it on any node with the labels.
            labelled = np.array([self._nodes.label(key).ids > 0 for key in keys])
            anywhere = (counts * labelled.any(axis=0).take(rows)).sum()
            first = labelled.all(axis=0) & (anywhere + (0 if change is None else change) <= 0)
            coming = view.our_preemptors(measure)
            if coming is not None and (coming * labelled).any():  # A preemptor has chosen where it starts.
                first &= np.logical_and.reduce([self._coming_near(key, coming) for key in keys])
            near |= first
        alone: Mask = ~near
        return alone

    def _unwelcome(self, pod: Pod, view: View) -> Mask | None:
        carried: dict[PodTerm, Tally] = defaultdict(Tally, self._cluster.pods.repelling.selecting(pod))
        terms: Iterable[PodTerm] = carried
        if overlay := view.overlay:
            matches = self._cluster.namespaces.matches
            added = (
                term for term in overlay.repelling_terms() if matches(term.query, pod.namespace, pod.labels)
            )
            terms = {*carried, *added}
        unwelcome = None
        for term in terms:
            near = self._in_the_way(term, carried[term], _Carrying(term), view)
            unwelcome = near if unwelcome is None else unwelcome | near
        return unwelcome

    def _in_the_way(self, term: PodTerm, pods: Tally, measure: Measure, view: View) -> Mask:
        """The nodes that have one of the pods in their domain, or a preemptor of that sort on its way."""
        key = term.topology_key
        near = self._nearby(key, pods.rows, pods.counts, self._change(view.overlay, measure)) > 0
        if key != HOSTNAME and view.promised:
            # Nobody is evicted for a domain that any promised pod is about to close.
            coming = view.promised.total(measure) if view.preempting else view.our_preemptors(measure)
            if coming is not None:
                near |= self._coming_near(key, coming)
        return near

    def _coming_near(self, topology_key: str, coming: Ints) -> Mask:
        rows = coming.nonzero()[0]
        return self._nearby(topology_key, rows, np.ones(len(rows)), None) > 0

    @staticmethod
    def _change(overlay: Overlay | None, measure: Measure) -> Ints | None:
        return overlay.total(measure) if overlay else None

    def _nearby(self, topology_key: str, rows: Ints, counts: Floats, change: Ints | None) -> Floats:
        """For each node, how many of the pods are in its domain; 0 for a node that has no domain."""
        domains = self._nodes.label(topology_key)
        totals = domains.totals(rows, counts)
        totals[0] = 0
        near = totals.take(domains.ids)
        return near if change is None else near + change * (domains.ids > 0)
