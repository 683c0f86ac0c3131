"""A pod's soft rules, met without starting more nodes than they need.

kube-scheduler's scores differ in two ways that cost nodes. They count the pods that a rollout is replacing as
neighbours to avoid, so a rollout takes twice the nodes. And soft spreading always prefers the emptiest
domain, even where `maxSkew` allows another.
"""

from collections.abc import Iterator

import numpy as np

from stowage.model.node import HOSTNAME
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.selectors import Selector
from stowage.model.topology import PodTerm, Spread
from stowage.plugins.base import MAX_SCORE
from stowage.plugins.inter_pod_affinity import InterPodAffinity
from stowage.plugins.least_stranded import RowsToAvoid
from stowage.plugins.pod_topology_spread import PodTopologySpread, spreading_match
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.census import Match
from stowage.state.cluster import Cluster
from stowage.state.tally import Tally

_BEST_WHEN_SKEWED = 80
"""The 20 points that a node loses by breaking `maxSkew` outweigh the strategy and ReplicaSpread together."""

# Implied spreading shares its weight with a pod's own, and must not outvote what the pod asks for.
_EMPTIEST_ZONE, _TOLERATED_ZONE, _BEST_CROWDED_ZONE = 20, 19, 10
_REPLICAS_A_SKEW = 6
_MAX_IMPLIED_SKEW = 4
"""kube-scheduler's own implied constraint over zones has a `maxSkew` of 5."""


class SoftAffinity(InterPodAffinity):
    """Pods that are terminating, or of an older revision of the same Deployment, repel no pod."""

    def _pulls(self, pod: Pod) -> Iterator[tuple[PodTerm, Tally, int]]:
        yield from super()._pulls(pod)
        for term, leaving in self._repelled_by_leaving(pod):
            if term.weight < 0:
                yield term, leaving, -term.weight

    def _preferred_match(self, term: PodTerm) -> Match:
        return Match((term.query,), with_terminating=term.weight > 0)

    def _repelled_by_leaving(self, pod: Pod) -> Iterator[tuple[PodTerm, Tally]]:
        matches = self._cluster.namespaces.matches
        yield from self._cluster.occupancy.terminating_terms.selecting(pod.namespace, pod.labels)
        for old, pods in self._cluster.revisions.older_than(pod):
            for carrier, other in (pod, old), (old, pod):
                for term in carrier.rules.preferred_pods:
                    if matches(term.query, other.namespace, other.labels):
                        yield term, pods


class SoftSpreading(PodTopologySpread):
    """Every node on which the pod would stay within `maxSkew` gets the full score."""

    def _evenness(
        self, pod: Pod, constraints: list[tuple[Spread, Selector]], keys: tuple[str, ...], rows: Ints
    ) -> Floats | float:
        excess = np.zeros(len(rows))
        for spread, selector in constraints:
            counts = self._counts(pod, spread, selector, keys, rows)
            skew = counts - counts.min() + selector.matches(pod.labels)
            excess += np.maximum(skew - spread.max_skew, 0)
        excess -= excess.min()
        return np.where(excess > 0, _falling(excess, _BEST_WHEN_SKEWED), MAX_SCORE)

    def _counts(
        self, pod: Pod, spread: Spread, selector: Selector, keys: tuple[str, ...], rows: Ints
    ) -> Floats:
        """For each row, the matching pods in its domain that are not being replaced."""
        match = spreading_match(selector, pod.namespace)
        peers = self._census.count(match)
        older = self._cluster.revisions.older_than(pod)
        if replaced := [pods for old, pods in older if self._census.matches(match, old)]:
            peers = peers.less(replaced)
        if spread.topology_key == HOSTNAME:
            return peers.dense(len(self._nodes)).take(rows)
        layout = self._layout_for(pod, spread, keys)
        return layout.totals(peers).take(layout.domain.take(rows))


class ImpliedZoneSpreading(SoftSpreading):
    """The spreading of a service that states none: over zones, with unlabelled nodes as one more zone.

    The first six replicas are spread evenly. After that a zone may run ahead by one replica in six, for a
    small loss of score, so that a zone whose kept nodes are full need not start another.
    """

    def __init__(self, cluster: Cluster, spec: PolicySpec, wasteful: RowsToAvoid) -> None:
        super().__init__(cluster, spec)
        self._stated, self._wasteful = SoftSpreading(cluster, spec), wasteful

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        if pod.rules.spreading:
            return self._stated.score(pod, rows)
        constraints = self._constraints(pod, hard=False)
        if not constraints:
            return None
        ((spread, selector),) = constraints
        counts = self._counts(pod, spread, selector, (), rows)
        if (wasteful := self._wasteful(pod, rows)) is not None and not wasteful.all():
            # No zone is worth using such a node for, so it counts as the most crowded of the others.
            counts = np.where(wasteful, np.maximum(counts, counts[~wasteful].max()), counts)
        ahead = counts - counts.min()
        placed = self._census.count(spreading_match(selector, pod.namespace)).counts.sum()
        tolerated = min(placed // _REPLICAS_A_SKEW, _MAX_IMPLIED_SKEW - 1)
        scores = np.where(ahead > tolerated, _falling(ahead, _BEST_CROWDED_ZONE), _TOLERATED_ZONE)
        scores[ahead == 0] = _EMPTIEST_ZONE
        return scores

    def _having_labels(self, keys: tuple[str, ...]) -> Mask:
        return self._nodes.present


def _falling(excess: Floats, best: int) -> Floats:
    """From just under `best` for the least excess down to 0 for the most."""
    scores: Floats = np.floor(best * (1 - excess / max(excess.max(), 1)))
    return scores
