"""What a move must keep that no filter checks.

The filters ask whether a new pod may join a node. A move also takes a pod away, and that can unbalance a hard
spreading constraint, leave a service in one zone, or part a pod from one that must be near it. Nor do the
filters know which processors an image was built for.
"""

from collections.abc import Iterator

import numpy as np

from stowage.model.node import ZONE
from stowage.model.pod import Pod
from stowage.plugins.pod_topology_spread import PodTopologySpread
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.census import Match
from stowage.state.cluster import Cluster

_PLATFORM_LABELS = ("kubernetes.io/arch", "kubernetes.io/os")

Restriction = tuple[str, Mask]
"""What is being kept, as words, and the rows that keep it."""


def restrictions(cluster: Cluster, profile: Profile, pod: Pod) -> Iterator[Restriction]:
    """For a pod that is still on its node."""
    row = cluster.nodes.rows[pod.node_name]
    for plugin in profile.filters(pod):
        if isinstance(plugin, PodTopologySpread):
            for key in plugin.keys_skewed_by_leaving(pod, row):
                yield "its topology spread constraints would no longer hold", _same_domain(cluster, key, row)
    yield from _same_platform(cluster, pod, row)
    yield from _replicas_apart(cluster, pod, row)
    yield from _near_dependants(cluster, pod, row)


def _same_domain(cluster: Cluster, topology_key: str, row: int) -> Mask:
    domains = cluster.nodes.label(topology_key).ids
    same: Mask = domains == domains[row]
    return same


def _same_platform(cluster: Cluster, pod: Pod, row: int) -> Iterator[Restriction]:
    """An image is known to run only where a replica runs today, unless the pod itself names its platforms."""
    for key in _PLATFORM_LABELS:
        column = cluster.nodes.label(key)
        if len(column) > 2 and not _selects_by(pod, key):  # One id stands for no label.
            replicas = cluster.replicas.of(pod)
            known = np.zeros(len(column), dtype=np.bool_)
            known[column.ids[replicas.rows if replicas else row]] = True
            yield f"no replica runs on a node with that {key}", known.take(column.ids)


def _selects_by(pod: Pod, key: str) -> bool:
    terms = pod.rules.required_nodes.terms if pod.rules.required_nodes else ()
    in_affinity = any(each.key == key for term in terms for each in term.match_expressions)
    return in_affinity or any(each.key == key for each in pod.rules.node_selector.requirements)


def _replicas_apart(cluster: Cluster, pod: Pod, row: int) -> Iterator[Restriction]:
    replicas = cluster.replicas.of(pod)
    if replicas is None:
        return
    rows, counts = replicas.rows, replicas.counts
    total = int(counts.sum())
    if total < 2:
        return
    # ReplicaSpread's rule. It is only a score for a new pod, but no saving is worth breaking it.
    crowded = rows[counts >= total // 2]
    if len(crowded):
        apart = np.ones(len(cluster.nodes), dtype=np.bool_)
        apart[crowded] = False
        yield "one node would hold over half of its replicas", apart
    zones = cluster.nodes.label(ZONE).ids
    other_zones = set(zones.take(rows[counts > (rows == row)]).tolist()) - {0}
    if len(other_zones) == 1 and zones[row] and zones[row] not in other_zones:
        yield "all of its replicas would be in one zone", (zones != other_zones.pop()) & (zones > 0)


def _near_dependants(cluster: Cluster, pod: Pod, row: int) -> Iterator[Restriction]:
    """The last pod in a domain that meets another pod's required affinity stays in that domain.

    Dependants on the pod's own node do not hold it there, since they move too and must follow it.
    """
    for term, dependants in cluster.pods.attracting.each_selecting(pod.namespace, pod.labels):
        domain = _same_domain(cluster, term.topology_key, row)
        if (domain.take(dependants.rows) & (dependants.rows != row)).any():
            matching = cluster.pods.census.count(Match((term.query,), with_terminating=False))
            if matching.counts[domain.take(matching.rows)].sum() < 2:
                yield "another pod requires it nearby", domain
