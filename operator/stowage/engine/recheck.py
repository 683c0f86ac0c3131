"""Whether a node still suits a pod for which it was chosen some time ago."""

from functools import partial

from stowage.engine.cycle import refusals_in
from stowage.engine.effort import TURN, in_one_turn
from stowage.model.pod import Pod
from stowage.plugins.base import Reason, Rejected, Unevaluable
from stowage.plugins.inter_pod_affinity import ALONE
from stowage.plugins.pod_topology_spread import SKEWED
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster
from stowage.state.overlay import Without

_DEPEND_ON_ORDER = ALONE, SKEWED
"""A gang's member met these rules when it was placed, and need not meet them beside the members after it."""


def spoiled(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> str:
    """Why the pod must not be bound there after all, if so."""
    unchecked = f"node {node} could not be checked again in time before the pod was bound"
    return in_one_turn(cluster, partial(_spoiled, cluster, profile, pod, node), unchecked, 2 * TURN)


def is_beyond_cure(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> bool:
    """Whether the node now refuses a preemptor for a reason that no eviction cures.

    A gang's member may need devices or neighbours that only its gang brings, so for it only the node's labels
    and taints count.
    """

    def check() -> bool:
        view = View(cluster, pod, cluster.matching.named((node,)), preempting=True, keeps_promises=False)
        if pod.gang:
            refusals = (each for plugin in profile.node_filters for each in plugin.filter(pod, view))
            return any(each.rows[cluster.nodes.rows[node]] for each in refusals)
        return not all(reason.curable for reason in _reasons(cluster, profile, pod, view, node))

    return not cluster.nodes.get(node) or in_one_turn(cluster, check, True, 2 * TURN)


def _spoiled(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> str:
    row = cluster.nodes.rows[node]
    slot = cluster.nodes.slots[row]
    if slot.node is None:
        return f"node {node} was deleted before the pod could be bound"
    itself = Without(len(cluster.nodes), row, [slot.pods[pod.key]])
    # The pod left room for all earlier promises when it was judged, and later ones have left room for it.
    view = View(cluster, pod, cluster.matching.named((node,)), itself, keeps_promises=False)
    if reasons := _reasons(cluster, profile, pod, view, node):
        return f"node {node} ceased to suit the pod before it could be bound: {reasons[0].message}"
    return ""


def _reasons(cluster: Cluster, profile: Profile, pod: Pod, view: View, node: str) -> list[Reason]:
    """Why the filters refuse the node, in their order."""
    row = cluster.nodes.rows[node]
    try:
        reasons = [each.reason for each in refusals_in(cluster, profile, pod, view) if each.rows[row]]
    except (Rejected, Unevaluable) as refused:
        reasons = [refused.reason]
    return [each for each in reasons if not (pod.gang and each in _DEPEND_ON_ORDER)]
