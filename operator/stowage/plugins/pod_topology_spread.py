"""Topology spreading: the pod's own constraints, or else its policy's over its Services and controller."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from stowage.model.node import HOSTNAME, ZONE
from stowage.model.node_selection import NodeSelector
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.selectors import EVERYTHING, NOTHING, Selector
from stowage.model.taints import Toleration
from stowage.model.topology import PodQuery, Spread, SpreadConstraint
from stowage.plugins.base import MAX_SCORE, Filter, Obstacle, Reason, Refusal
from stowage.plugins.counting import POD_MOVES, Matching, MayRecount
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.census import Match
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.tally import Tally

_MESSAGE = "node(s) didn't match pod topology spread constraints"
SKEWED = Reason(_MESSAGE, Change.NODE | Change.WORKLOAD | POD_MOVES, curable=True)
UNLABELLED = Reason(f"{_MESSAGE} (missing required label)", Change.NODE | Change.WORKLOAD)
_SYSTEM = (Spread(HOSTNAME, 3, hard=False), Spread(ZONE, 5, hard=False))


class _Layout(NamedTuple):
    """One constraint's domains, which last until a node changes."""

    domain: Ints
    """Each row's. As in kube-scheduler, a node without the label shares that of the empty value."""
    labelled: Mask
    unlabelled: Mask
    counted_in: Ints
    """Each row's domain if its pods count, and otherwise `size`."""
    counted: Ints
    """The domains with a row whose pods count."""
    size: int

    def totals(self, pods: Tally) -> Floats:
        totals = np.bincount(self.counted_in.take(pods.rows), pods.counts, self.size + 1)
        return totals.astype(np.float64, copy=False)

    def adding(self, totals: Floats, by_row: Ints | None) -> Floats:
        return totals if by_row is None else totals + np.bincount(self.counted_in, by_row, self.size + 1)


class Count(NamedTuple):
    """One hard constraint of a pod: which pods it counts, and in which domains."""

    spread: Spread
    match: Match
    layout: _Layout


@lru_cache(4096)
def spreading_match(selector: Selector, namespace: str) -> Match:
    """An empty selector takes in the incoming pod, yet kube-scheduler counts no placed pod for it."""
    query = PodQuery(selector if selector.requirements else NOTHING, frozenset([namespace]))
    return Match((query,), with_terminating=False)


class PodTopologySpread(Filter):
    name = "PodTopologySpread"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._nodes, self._census = cluster, cluster.nodes, cluster.pods.census
        default = spec.default_spreading
        self._system = default is None or default.type == "System"
        listed = [
            each.model_dump(by_alias=True, exclude_none=True)
            for each in (default and default.constraints) or ()
        ]
        stated = tuple(each.read() for each in msgspec.convert(listed, list[SpreadConstraint]))
        self.defaults = _SYSTEM if self._system else stated
        self._layout = cluster.nodes.memo(self._lay_out)
        self._having = cluster.nodes.memo(self._having_labels)

    def looks_beyond_node(self, pod: Pod) -> bool:
        return bool(pod.rules.spreading)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        constraints = self._constraints(pod, hard=True)
        keys = tuple(spread.topology_key for spread, _ in constraints)
        # Preemptors that must spread over zones would all evict in the cheapest one, where only one can run.
        # So a preemptor takes the promised pods as already placed, and counts them throughout their domains.
        landed = view.promised if view.preempting and any(key != HOSTNAME for key in keys) else None
        for spread, selector in constraints:
            layout, match = self._layout_for(pod, spread, keys), spreading_match(selector, pod.namespace)
            yield Refusal(UNLABELLED, layout.unlabelled)
            measure, totals = Matching(self._census, match), layout.totals(self._census.count(match))
            allowed = spread.max_skew - selector.matches(pod.labels)
            if landed:
                totals, overlay = layout.adding(totals, landed.total(measure)), view.removed
            else:
                # Equal preemptors on one node have allowed for each other in that way. Counted on that node
                # alone, they would make its zone look too full for any of them to be bound first.
                overlay = view.overlay if view.preempting else view.without_equal_preemptors()
            change = overlay.total(measure) if overlay else None
            skewed = skewed_rows(layout, totals, change, allowed, spread.min_domains)
            # Nor may the pod be one too many in its zone once our preemptors have been bound.
            coming = None if landed or spread.topology_key == HOSTNAME else view.our_preemptors(measure)
            if coming is not None:
                skewed |= skewed_rows(
                    layout, layout.adding(totals, coming), None, allowed, spread.min_domains
                )
            yield Refusal(SKEWED, skewed, MayRecount(match))

    def obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        """Only for the pod's own constraints. Those of its policy change with its Services and controller."""
        if pod.rules.spreading and (constraints := self._constraints(pod, hard=True)):
            matches = [spreading_match(selector, pod.namespace) for _, selector in constraints]
            counted = tuple((*each, each[1].matches(pod.labels)) for each in constraints)
            # Promised pods can count in a pod's favour, and which of them it sees depends on its priority.
            key = counted, pod.namespace, pod.priority
            lifted_by = tuple((Change.NODE | POD_MOVES, MayRecount(match)) for match in matches)
            yield Obstacle((SKEWED, UNLABELLED), key, partial(self.filter, pod), lifted_by)

    def hard_counts(self, pod: Pod, defaults: tuple[Spread, ...]) -> Iterator[Count]:
        """For a pod of any policy, whose default constraints are given."""
        constraints = self._constraints(pod, hard=True, defaults=defaults)
        keys = tuple(spread.topology_key for spread, _ in constraints)
        for spread, selector in constraints:
            yield Count(spread, spreading_match(selector, pod.namespace), self._layout_for(pod, spread, keys))

    def keys_skewed_by_leaving(self, pod: Pod, row: int) -> Iterator[str]:
        """The keys of the hard constraints whose skew would pass `maxSkew` if the pod left its domain.

        The filter does not see this: it bounds only the domain that a pod joins.
        """
        constraints = self._constraints(pod, hard=True)
        keys = tuple(spread.topology_key for spread, _ in constraints)
        for spread, selector in constraints:
            layout = self._layout_for(pod, spread, keys)
            if layout.counted_in[row] < layout.size and selector.matches(pod.labels):
                totals = layout.totals(self._census.count(spreading_match(selector, pod.namespace)))
                own, counts = totals[layout.domain[row]], totals.take(layout.counted)
                if own == counts.min() and counts.max() - (own - 1) > spread.max_skew:
                    yield spread.topology_key

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        constraints = self._constraints(pod, hard=False)
        if not constraints:
            return None
        # The system's defaults still spread over hosts where nodes have no zone. Others need every label.
        lenient = self._system and not pod.rules.spreading
        keys = () if lenient else tuple(spread.topology_key for spread, _ in constraints)
        judged = self._having(keys).take(rows)
        if judged.all():
            return self._evenness(pod, constraints, keys, rows)
        scores = np.zeros(len(rows))
        if judged.any():
            scores[judged] = self._evenness(pod, constraints, keys, rows[judged])
        return scores

    def _evenness(
        self, pod: Pod, constraints: list[tuple[Spread, Selector]], keys: tuple[str, ...], rows: Ints
    ) -> Floats | float:
        crowding = np.zeros(len(rows))
        for spread, selector in constraints:
            layout, peers = (
                self._layout_for(pod, spread, keys),
                self._census.count(spreading_match(selector, pod.namespace)),
            )
            if spread.topology_key == HOSTNAME:
                counts, where, domains = peers.dense(len(self._nodes)), rows, len(rows)
            else:
                where = layout.domain.take(rows)
                counts, domains = layout.totals(peers), int(np.count_nonzero(np.bincount(where)))
            penalty = (counts * math.log(domains + 2) + (spread.max_skew - 1)).take(where)
            crowding += penalty if keys else penalty * layout.labelled.take(rows)
        crowding = np.floor(crowding + 0.5)
        highest = crowding.max()
        return np.floor((highest + crowding.min() - crowding) * MAX_SCORE / highest) if highest else MAX_SCORE

    def _constraints(
        self, pod: Pod, *, hard: bool, defaults: tuple[Spread, ...] | None = None
    ) -> list[tuple[Spread, Selector]]:
        if pod.rules.spreading:
            return [
                (each, each.selector_for(pod.labels)) for each in pod.rules.spreading if each.hard == hard
            ]
        implied = [each for each in (self.defaults if defaults is None else defaults) if each.hard == hard]
        siblings = self._cluster.workloads.siblings(pod) if implied else EVERYTHING
        return [(each, siblings) for each in implied] if siblings.requirements else []

    def _layout_for(self, pod: Pod, spread: Spread, keys: tuple[str, ...]) -> _Layout:
        rules = pod.rules
        affinity = (rules.node_selector, rules.required_nodes) if spread.honour_affinity else None
        return self._layout(
            spread.topology_key, keys, affinity, rules.tolerations if spread.honour_taints else None
        )

    def _lay_out(
        self,
        key: str,
        keys: tuple[str, ...],
        affinity: tuple[Selector, NodeSelector | None] | None,
        tolerations: tuple[Toleration, ...] | None,
    ) -> _Layout:
        eligible = self._having(keys)
        if affinity is not None:
            eligible = eligible & self._cluster.matching.required(*affinity)
        if tolerations is not None:
            eligible = eligible & ~self._cluster.matching.repelled(tolerations)
        column = self._nodes.label(key)
        labelled = column.ids > 0
        domain = np.where(column.among([""]), 0, column.ids)
        counted = np.flatnonzero(np.bincount(domain[eligible]))
        return _Layout(
            domain, labelled, ~labelled, np.where(eligible, domain, len(column)), counted, len(column)
        )

    def _having_labels(self, keys: tuple[str, ...]) -> Mask:
        having = self._nodes.present.copy()
        for key in keys:
            having &= self._nodes.label(key).ids > 0
        return having


def skewed_rows(layout: _Layout, totals: Floats, change: Ints | None, allowed: int, min_domains: int) -> Mask:
    """The rows whose domain is already more than `allowed` pods ahead of the emptiest one."""
    too_few = len(layout.counted) < max(min_domains, 1)
    if change is None:
        lowest = 0 if too_few else totals.take(layout.counted).min()
        return (totals > lowest + allowed).take(layout.domain)
    own = totals.take(layout.domain) + change * (layout.counted_in < layout.size)
    if too_few:
        return own > allowed
    # A row's change moves its own domain alone, so the emptiest is that one or the emptiest of the others.
    counts = totals.take(layout.counted)
    emptiest = counts.argmin()
    runner_up = np.delete(counts, emptiest).min(initial=np.inf)
    others = np.where(layout.domain == layout.counted[emptiest], runner_up, counts[emptiest])
    skewed: Mask = own > np.minimum(own, others) + allowed
    return skewed
