"""Checks moves again on the cluster as it is now, just before they are carried out."""

from collections.abc import Mapping, Sequence

from stowage.engine.planning.movability import can_receive, how_to_move, node_blocker, still_running
from stowage.engine.planning.plan import Blocker, Move
from stowage.engine.planning.simulation import Simulation
from stowage.engine.transaction import Transaction
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster


def validate(cluster: Cluster, profiles: Mapping[str, Profile], moves: Sequence[Move]) -> Blocker | None:
    """Why these moves cannot be made in this order, or `None` if they can. The cluster is left as it was."""
    with Transaction(cluster) as transaction:
        for move in moves:
            if blocker := _changed(cluster, move) or _make(cluster, transaction, profiles, move):
                return blocker
    return None


def _changed(cluster: Cluster, move: Move) -> Blocker | None:
    """What has come to forbid the move, apart from the filters."""
    pod, source = still_running(cluster, move.pod), cluster.nodes.get(move.source)
    if pod is None or source is None:
        return Blocker("changed", f"Pod {move.pod.key}", f"has left {move.source}")
    method = node_blocker(cluster, source) or how_to_move(cluster, pod)
    if isinstance(method, Blocker):
        return method
    if method is not move.method:
        return Blocker("changed", f"Pod {pod.key}", f"must now move by {method}, and not by {move.method}")
    return None


def _make(
    cluster: Cluster, transaction: Transaction, profiles: Mapping[str, Profile], move: Move
) -> Blocker | None:
    pod, target = still_running(cluster, move.pod), cluster.nodes.get(move.target)
    profile = profiles.get(move.pod.scheduler_name)
    if pod is None or profile is None:
        return Blocker("changed", f"Pod {move.pod.key}", "is no longer ours to move")
    if target is None or not can_receive(target):
        return Blocker("changed", f"Node {move.target}", "can no longer receive pods")
    simulation, only_target = Simulation(cluster, transaction), cluster.matching.named((move.target,))
    savepoint = transaction.savepoint()
    if simulation.remove(pod, profile, only_target).any():
        simulation.place(pod, profile, cluster.nodes.rows[move.target])
        return None
    transaction.rollback(savepoint)
    return simulation.why_not(pod, profile, only_target)
