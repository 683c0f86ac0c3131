"""Tells when one verdict can serve many members, which is what makes a large gang quick."""

from collections.abc import Collection

from stowage.model.node import HOSTNAME
from stowage.model.pod import Pod
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster


def has_rules_about_pods(member: Pod) -> bool:
    """Whether it has required pod affinity, anti-affinity or spreading, so that other members bear on it."""
    return bool(member.rules.affinity or member.rules.anti_affinity or member.rules.spreading)


def sharing_a_verdict(cluster: Cluster, profile: Profile, members: Collection[Pod]) -> int:
    """How many of the first members pass on the same nodes, where placing one changes only its own node.

    The members have equal requests. Their labels may differ, as an Indexed Job's do, and so must not be told
    apart by any anti-affinity term.
    """
    first = next(iter(members))
    if not _affects_only_its_node(cluster, profile, first):
        return 0
    promised = View(cluster, first, cluster.nodes.present).promised
    terms = [*first.rules.anti_affinity, *(promised.repelling_terms() if promised else ())]

    def repelled_by(member: Pod) -> list[object]:
        where = member.namespace, member.labels
        placed = cluster.pods.repelling.selecting(*where)
        return [*placed, *(cluster.namespaces.matches(term.query, *where) for term in terms)]

    same = repelled_by(first)
    for count, member in enumerate(members):
        if member.rules != first.rules or repelled_by(member) != same:
            return count
    return len(members)


def _affects_only_its_node(cluster: Cluster, profile: Profile, member: Pod) -> bool:
    """Required affinity is allowed for: once a member is placed, more of them can only open nodes."""
    rules = member.rules
    if rules.spreading or rules.preferred_pods or member.volumes or profile.reservers(member):
        return False
    if profile.hard_default_spreading:
        return False
    return all(term.topology_key == HOSTNAME for term in rules.anti_affinity) and (
        not rules.anti_affinity or cluster.domains.are_single_nodes(HOSTNAME)
    )
