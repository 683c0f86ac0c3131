"""Pod affinity and anti-affinity: the incoming pod's terms, and those of placed pods that select it."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from stowage.model.meta import Value
from stowage.model.node import HOSTNAME
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.selectors import Labels
from stowage.model.topology import PodTerm
from stowage.plugins.base import Filter, Obstacle, Reason, Refusal, Trigger
from stowage.plugins.counting import POD_MOVES, Matching, MayRecount
from stowage.plugins.scaling import across_range
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.census import Match
from stowage.state.changes import REPELLING, Change, interest
from stowage.state.cluster import Cluster
from stowage.state.overlay import Measure, Overlay
from stowage.state.tally import Tally, joined

_MAP = Change.NODE | Change.NAMESPACE
ALONE = Reason("node(s) didn't match pod affinity rules", _MAP | POD_MOVES)
CROWDED = Reason("node(s) didn't match pod anti-affinity rules", _MAP | Change.POD_LEFT, curable=True)
UNWELCOME = Reason(
    "node(s) didn't satisfy existing pods anti-affinity rules", _MAP | Change.POD_LEFT, curable=True
)
_MAY_WELCOME = interest([REPELLING], _MAP)
_RESELECTED = ((Change.NAMESPACE, None),)
"""A namespace's labels decide which terms select a pod."""


class _Repelling(Value, frozen=True):
    """Measures a pod by its anti-affinity terms of one topology key that select the incoming pod."""

    cluster: Cluster
    topology_key: str
    namespace: str
    labels: Labels

    def __call__(self, pod: Pod) -> int:
        terms, matches = pod.rules.anti_affinity, self.cluster.namespaces.matches
        self.cluster.work.count(len(terms))
        return sum(
            term.topology_key == self.topology_key and matches(term.query, self.namespace, self.labels)
            for term in terms
        )

    def rows(self) -> list[int]:
        carried = self.cluster.pods.repelling.selecting(self.namespace, self.labels)
        return [row for term, tally in carried if term.topology_key == self.topology_key for row in tally]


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
            yield from self._affinity(pod, view)
        if rules.anti_affinity:
            yield from self._anti_affinity(pod, view)
        yield from self._unwelcome(pod, view)

    def obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        lifted_by: tuple[Trigger, ...]
        if terms := pod.rules.anti_affinity:
            lifted_by = tuple((CROWDED.wakes, MayRecount(_match(term))) for term in terms)
            yield Obstacle((CROWDED,), terms, partial(self._anti_affinity, pod), lifted_by)
        elif carried := self._cluster.pods.repelling.few_selecting(pod.namespace, pod.labels):
            # A pod with terms of its own is nearly always repelled by the same pods that it avoids.
            refusals, lifted_by = partial(self._repelled, pod, carried), ((UNWELCOME.wakes, _MAY_WELCOME),)
            yield Obstacle((UNWELCOME,), (carried, pod.namespace), refusals, lifted_by, _RESELECTED)
        if terms := pod.rules.affinity:
            # Promised pods can count in a pod's favour, and which of them it sees depends on its priority.
            match = _match(*terms)
            key = terms, pod.namespace, self._census.matches(match, pod), pod.priority
            lifted_by = ((ALONE.wakes, MayRecount(match)),)
            yield Obstacle((ALONE,), key, partial(self._affinity, pod), lifted_by, _RESELECTED)

    def _repelled(self, pod: Pod, carried: frozenset[PodTerm], view: View) -> Iterator[Refusal]:
        """It answers for all pods that the terms select, so no other term may count, placed or promised."""
        selecting = self._cluster.pods.repelling.few_selecting(pod.namespace, pod.labels)
        if selecting and selecting <= carried:
            yield from self._unwelcome(
                pod, View(self._cluster, pod, view.open, view.removed, keeps_promises=False)
            )

    def _affinity(self, pod: Pod, view: View) -> Iterator[Refusal]:
        yield Refusal(ALONE, self._alone(pod, view), MayRecount(_match(*pod.rules.affinity)))

    def _anti_affinity(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for term in pod.rules.anti_affinity:
            match = _match(term)
            pods, measure = self._census.count(match), Matching(self._census, match)
            near = self._in_the_way(term.topology_key, pods.rows, pods.counts, measure, view)
            yield Refusal(CROWDED, near, MayRecount(match))

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        pods = self._cluster.pods
        if not pod.rules.preferred_pods and (
            self._own_terms_only or not (pods.preferring or pods.attracting)
        ):
            return None
        pulls: dict[str, dict[int, list[Tally]]] = {}
        for term, tally, weight in self._pulls(pod):
            if tally:
                pulls.setdefault(term.topology_key, {}).setdefault(weight, []).append(tally)
        if not pulls:
            return None
        raw = np.zeros(len(rows))
        for key in filter(self._nodes.has_label, pulls):
            domains = self._nodes.label(key)
            totals = np.zeros(len(domains))
            for weight, tallies in pulls[key].items():
                totals += weight * domains.totals(*joined(tallies))
            totals[0] = 0
            raw += totals.take(domains.ids.take(rows))
        return across_range(raw)

    def _pulls(self, pod: Pod) -> Iterator[tuple[PodTerm, Tally, int]]:
        """Each group of placed pods that draws this one or pushes it away, and how strongly."""
        pods = self._cluster.pods
        for term in pod.rules.preferred_pods:
            yield term, self._census.count(self._preferred_match(term)), term.weight
        for term, carriers in pods.preferring.selecting(pod.namespace, pod.labels):
            yield term, carriers, term.weight
        if self._hard_weight:
            for term, carriers in pods.attracting.selecting(pod.namespace, pod.labels):
                yield term, carriers, self._hard_weight

    def _preferred_match(self, term: PodTerm) -> Match:
        return _match(term)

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

    def _unwelcome(self, pod: Pod, view: View) -> Iterator[Refusal]:
        """A placed pod may carry thousands of terms, so the columns are worked on once a topology key."""
        if not (self._cluster.pods.repelling or view.overlay):
            return
        carried: dict[str, list[Tally]] = {}
        for term, carriers in self._cluster.pods.repelling.selecting(pod.namespace, pod.labels):
            carried.setdefault(term.topology_key, []).append(carriers)
        for term in view.overlay.repelling_terms() if view.overlay else ():
            if term.topology_key not in carried and self._cluster.namespaces.matches(
                term.query, pod.namespace, pod.labels
            ):
                carried[term.topology_key] = []
        unwelcome = None
        for key in filter(self._nodes.has_label, carried):
            measure = _Repelling(self._cluster, key, pod.namespace, pod.labels)
            near = self._in_the_way(key, *joined(carried[key]), measure, view)
            unwelcome = near if unwelcome is None else unwelcome | near
        if unwelcome is not None:
            yield Refusal(UNWELCOME, unwelcome, _MAY_WELCOME)

    def _in_the_way(self, key: str, rows: Ints, counts: Floats, measure: Measure, view: View) -> Mask:
        """The nodes that have one of the pods in their domain, or a preemptor of that sort on its way."""
        near = self._nearby(key, rows, counts, self._change(view.overlay, measure)) > 0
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
