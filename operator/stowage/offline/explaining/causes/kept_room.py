"""Causes in room that is free, and is meant for another pod."""

from collections.abc import Iterator

from stowage.engine.engine import Engine
from stowage.engine.gangs.remarks import reported_on_kept_room
from stowage.engine.promises import promises_in_the_way
from stowage.engine.sharing.giving_way import PATIENCE
from stowage.model.holds import Purpose, purpose_of
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.taints import tolerated
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.words import some
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster

_SHOWN = 5
_HELD_FOR = {
    Purpose.WAITING_GANG: "Its room is kept for a gang, until that starts, leaves or can no longer fit.",
    Purpose.WAITING_POD: "Its room is kept for a pod of Stowage's, until that is bound or 5 minutes pass.",
}


def promised_to_others(cluster: Cluster, profile: Profile, pod: Pod) -> Iterator[Cause]:
    for promise in promises_in_the_way(cluster, profile, pod, cluster.nominations)[:_SHOWN]:
        others = cluster.nodes.slots[promise.row].pods.values()
        leaving = sorted(other.key for other in others if other.terminating)
        wait = f" That pod waits for {some(leaving)} to finish terminating." if leaving else ""
        yield Cause(
            "RoomKept",
            f"Room on node {promise.node_name} is kept for the nominated pod {promise.pod.key} (priority"
            f" {promise.pod.priority}), until that pod is bound or loses its nomination.{wait}",
        )
    for promise in promises_in_the_way(cluster, profile, pod, cluster.daemon_room)[:_SHOWN]:
        yield Cause(
            "RoomKept",
            f"Room on node {promise.node_name} is kept for the DaemonSet's pod {promise.pod.key}, until its"
            " own scheduler has bound it.",
        )


def kept_for_gang(pod: Pod) -> Iterator[Cause]:
    """Only the leader knows of this room, and it says so in the pod's condition."""
    if kept := reported_on_kept_room(pod):
        yield Cause(
            "RoomKept",
            f"The leader last reported that {kept}. Only a pod of higher priority may take that room.",
        )


def being_emptied(cluster: Cluster, rows: Mask) -> Iterator[Cause]:
    for row in rows.nonzero()[0][:_SHOWN].tolist():
        slot = cluster.nodes.slots[row]
        yield Cause(
            "RoomKept",
            f"Node {slot.name} is being emptied by consolidation{_since(slot.node)}. The leader gives such a"
            " node back as soon as a pod fits nowhere else.",
        )


def held_against_others(cluster: Cluster, pod: Pod, name: str) -> Iterator[Cause]:
    """For another scheduler's pod. It is judged as one of ours, which these holds do not keep off a node."""
    node = cluster.nodes.slots[cluster.nodes.rows[name]].node
    if node and node.hold in _HELD_FOR and not tolerated(node.hold.taint, pod.rules.tolerations):
        yield Cause(
            "RoomKept",
            f"Stowage's taint keeps other schedulers off node {name}{_since(node)}. {_HELD_FOR[node.hold]}",
        )


def _since(node: Node | None) -> str:
    times = [taint.time_added for taint in (node.stated_taints if node else ()) if purpose_of(taint)]
    return f", since {times[0]}" if times and times[0] else ""


def giving_way(engine: Engine, pod: Pod, node: str) -> Iterator[Cause]:
    if rivals := engine.sharing.rivals_for(pod, node):
        named = some([f"{rival.key} of {rival.scheduler_name}" for rival in rivals])
        yield Cause(
            "GivingWay",
            f"Another scheduler's pod waits for the same room on {node}: {named}. This pod lets it go first,"
            f" for at most {PATIENCE:g} seconds.",
        )
