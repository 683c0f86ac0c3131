"""Causes in room that is free, and is meant for another pod."""

from collections.abc import Iterator

from stowage.engine.engine import Engine
from stowage.engine.promises import promises_in_the_way
from stowage.engine.sharing.giving_way import PATIENCE
from stowage.model.holds import purpose_of
from stowage.model.pod import Pod
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.words import some
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster

_SHOWN = 5


def promised_to_others(cluster: Cluster, profile: Profile, pod: Pod) -> Iterator[Cause]:
    for promise in promises_in_the_way(cluster, profile, pod, cluster.nominations)[:_SHOWN]:
        others = cluster.nodes.slots[promise.row].pods.values()
        leaving = sorted(other.key for other in others if other.terminating)
        wait = f" It waits for {some(leaving)} to finish terminating." if leaving else ""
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


def being_emptied(cluster: Cluster, rows: Mask) -> Iterator[Cause]:
    for row in rows.nonzero()[0][:_SHOWN].tolist():
        slot = cluster.nodes.slots[row]
        times = [
            taint.time_added for taint in (slot.node.stated_taints if slot.node else ()) if purpose_of(taint)
        ]
        since = f", since {times[0]}" if times and times[0] else ""
        yield Cause(
            "RoomKept",
            f"Node {slot.name} is being emptied by consolidation{since}. The leader gives such a node back as"
            " soon as a pod fits nowhere else.",
        )


def giving_way(engine: Engine, pod: Pod, node: str) -> Iterator[Cause]:
    if rivals := engine.sharing.rivals_for(pod, node):
        named = some([f"{rival.key} of {rival.scheduler_name}" for rival in rivals])
        yield Cause(
            "GivingWay",
            f"Another scheduler's pod waits for the same room on {node}: {named}. This pod lets it go first,"
            f" for at most {PATIENCE:g} seconds.",
        )
