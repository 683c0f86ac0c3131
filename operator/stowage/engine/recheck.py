"""Whether a node still suits a pod that was assumed on it some time ago."""

from functools import partial

from stowage.engine.cycle import lifting_earmarks
from stowage.engine.effort import TURN, in_one_turn
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.inter_pod_affinity import ALONE
from stowage.plugins.pod_topology_spread import SKEWED
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster
from stowage.state.overlay import Without

_DEPEND_ON_ORDER = ALONE, SKEWED
"""A gang's member met these rules when its turn came, and need not meet them beside the members after it."""


def spoiled(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> str:
    """Why the pod must not be bound there after all, if so."""
    unchecked = f"node {node} could not be checked again in time before the pod was bound"
    return in_one_turn(cluster, partial(_spoiled, cluster, profile, pod, node), unchecked, 2 * TURN)


def _spoiled(cluster: Cluster, profile: Profile, pod: Pod, node: str) -> str:
    row = cluster.nodes.rows[node]
    slot = cluster.nodes.slots[row]
    if slot.node is None:
        return f"node {node} was deleted before the pod could be bound"
    itself = Without(len(cluster.nodes), row, [slot.pods[pod.key]])
    # The pod left room for all earlier promises when it was judged, and later ones have left room for it.
    view = View(cluster, pod, cluster.matching.named((node,)), itself, keeps_promises=False)
    try:
        with lifting_earmarks(cluster, profile, pod):
            refusals = (each for plugin in profile.filters(pod) for each in plugin.filter(pod, view))
            reasons = (each.reason for each in refusals if each.rows[row])
            reason = next((each for each in reasons if not (pod.gang and each in _DEPEND_ON_ORDER)), None)
    except (Rejected, Unevaluable) as refused:
        reason = refused.reason
    return f"node {node} ceased to suit the pod before it could be bound: {reason.message}" if reason else ""
