"""Causes in other pods: affinity, anti-affinity and spreading."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from stowage.model.pod import Pod
from stowage.model.topology import PodQuery, PodTerm
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.selector_text import spell_selector
from stowage.offline.words import counted, some
from stowage.plugins.pod_topology_spread import Count, PodTopologySpread
from stowage.plugins.profile import Profile
from stowage.state.census import Match
from stowage.state.cluster import Cluster
from stowage.state.tally import Tally

_SHOWN = 5
"""Terms, and pods for each."""
_DOMAINS_SHOWN = 8


def own_anti_affinity(cluster: Cluster, pod: Pod) -> Iterator[Cause]:
    def causes() -> Iterator[Cause]:
        for term in pod.rules.anti_affinity:
            match = Match((term.query,), with_terminating=True)
            if others := _matching(cluster, match, term.topology_key):
                yield Cause(
                    "PodAntiAffinity",
                    f"Its anti-affinity keeps it out of each {term.topology_key} that has"
                    f" {_pods(term.query)}. In the way: {others}.",
                )

    return islice(causes(), _SHOWN)


def others_anti_affinity(cluster: Cluster, pod: Pod) -> Iterator[Cause]:
    def causes() -> Iterator[Cause]:
        for term, carriers in cluster.pods.repelling.each_selecting(pod.namespace, pod.labels):
            if others := _carrying(cluster, term, carriers):
                yield Cause(
                    "PodAntiAffinity",
                    f"Other pods' anti-affinity keeps {_pods(term.query)} out of their {term.topology_key}."
                    f" In the way: {others}.",
                )

    return islice(causes(), _SHOWN)


def own_affinity(cluster: Cluster, pod: Pod) -> Iterator[Cause]:
    for term in pod.rules.affinity[:_SHOWN]:
        others = _matching(cluster, Match((term.query,), with_terminating=True), term.topology_key)
        found = f"Those are: {others}" if others else "No such pod is on a node that has this label"
        yield Cause(
            "PodAffinity", f"Its affinity needs a {term.topology_key} that has {_pods(term.query)}. {found}."
        )


def spreading(cluster: Cluster, profile: Profile, pod: Pod) -> Iterator[Cause]:
    plugin = next(each for each in profile.filters(pod) if isinstance(each, PodTopologySpread))
    for count in islice(plugin.hard_counts(pod, profile.hard_default_spreading), _SHOWN):
        yield Cause("Spreading", _skew(cluster, pod, count))


def _skew(cluster: Cluster, pod: Pod, count: Count) -> str:
    spread, match, layout = count
    key, query, totals = (
        spread.topology_key,
        match.queries[0],
        layout.totals(cluster.pods.census.count(match)),
    )
    pods_in: dict[str, int] = {}
    for row in (layout.counted_in < layout.size).nonzero()[0].tolist():
        pods_in[_domain(cluster, row, key) or '""'] = int(totals[layout.domain[row]])
    if not pods_in:
        return f"It must spread over {key}, and no node that it may use has that label."
    too_few = len(pods_in) < spread.min_domains
    lowest = 0 if too_few else min(pods_in.values())
    most = lowest + spread.max_skew - query.selector.matches(pod.labels)
    ordered = sorted(pods_in.items(), key=lambda each: (each[1], each[0]))
    allowed = [name for name, pods in ordered if pods <= most]
    sentences = [
        f"It must spread over {key} with maxSkew {spread.max_skew}, counting {_pods(query)}:"
        f" {some([f'{pods:,} in {name}' for name, pods in ordered], _DOMAINS_SHOWN)}."
    ]
    if too_few:
        sentences.append(
            f"minDomains is {spread.min_domains} and there are only {counted(len(pods_in), 'domain')},"
            " so the emptiest counts as 0."
        )
    sentences.append(
        f"So it may go only to {some(allowed, _DOMAINS_SHOWN)}." if allowed else "So no domain may take it."
    )
    return " ".join(sentences)


def _pods(query: PodQuery) -> str:
    selector = spell_selector(query.selector)
    return f"pods with {selector}" if selector else "any pods"


def _matching(cluster: Cluster, match: Match, key: str) -> str:
    census = cluster.pods.census
    return _named(cluster, census.count(match), key, lambda pod: census.matches(match, pod))


def _carrying(cluster: Cluster, term: PodTerm, carriers: Tally) -> str:
    return _named(cluster, carriers, term.topology_key, lambda pod: term in pod.rules.anti_affinity)


def _named(cluster: Cluster, tally: Tally, key: str, counts: Callable[[Pod], bool]) -> str:
    """The first few of the tallied pods that are in some domain, each with its domain."""
    labelled = tally.rows[cluster.nodes.label(key).ids.take(tally.rows) > 0]
    rows = sorted(labelled.tolist(), key=lambda row: cluster.nodes.slots[row].name)

    def named() -> Iterable[str]:
        for row in rows:
            for pod in filter(counts, cluster.nodes.slots[row].pods.values()):
                yield f"{pod.key} ({_domain(cluster, row, key)})"

    shown = list(islice(named(), _SHOWN))
    rest = sum(tally[row] for row in rows) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if len(shown) == _SHOWN and rest > 0 else "")


def _domain(cluster: Cluster, row: int, key: str) -> str:
    node = cluster.nodes.slots[row].node
    return node.labels.get(key, "") if node else ""
