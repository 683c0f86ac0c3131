"""Which promises of room keep a pod from a node that would otherwise do."""

import numpy as np

from stowage.engine.cycle import refusals_in
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.node_hold import RESERVED
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster
from stowage.state.promised_room import Promise, PromisedRoom


def promises_in_the_way(cluster: Cluster, profile: Profile, pod: Pod, room: PromisedRoom) -> list[Promise]:
    """For a pod that fits nowhere: the promises in `room` on the nodes that it would otherwise fit."""
    if not room.by_pod:
        return []
    rows = np.zeros_like(cluster.nodes.present)
    rows[list(room.by_row)] = True
    rows &= cluster.nodes.present
    view = View(cluster, pod, rows, keeps_promises=False)
    try:
        for refusal in refusals_in(cluster, profile, pod, view):
            if refusal.reason is not RESERVED:  # That hold only backs up a promise to a gang.
                rows &= ~refusal.rows
    except (Rejected, Unevaluable):
        return []
    kept_from_pod = View(cluster, pod, rows).promised
    keys = (
        (other.key for _, other, _ in kept_from_pod.pods(rows.nonzero()[0].tolist())) if kept_from_pod else ()
    )
    return [room.by_pod[key] for key in keys if key in room.by_pod]
