"""Whether a node still suits a pod that was assumed on it some time ago."""

from functools import partial

from stowage.engine.cycle import lifting_earmarks
from stowage.engine.effort import TURN, in_one_turn
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster
from stowage.state.overlay import Without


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
            reason = next((each.reason for each in refusals if each.rows[row]), None)
    except (Rejected, Unevaluable) as refused:
        reason = refused.reason
    return f"node {node} ceased to suit the pod before it could be bound: {reason.message}" if reason else ""
