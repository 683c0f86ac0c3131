"""Brings each replacement to its planned node, and keeps other pods out of the room that is meant for it."""

from collections.abc import Callable, Iterable
from random import Random

from stowage.engine.consolidation.active_move import ActiveMove
from stowage.engine.consolidation.outcomes import Cause
from stowage.engine.consolidation.under_way import UnderWay
from stowage.engine.cycle import Verdict, choose
from stowage.engine.planning.plan import Method
from stowage.model.node import ZONE
from stowage.model.pod import Pod
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster


class Steering:
    def __init__(
        self, cluster: Cluster, under_way: UnderWay, next_nodes: Callable[[], Iterable[str]]
    ) -> None:
        """`next_nodes` are those that a plan has yet to empty."""
        self._cluster, self._under_way, self._next_nodes = cluster, under_way, next_nodes

    def is_unwanted(self, verdict: Verdict) -> bool:
        """Whether the pod is a replacement that its ReplicaSet is about to delete, as its move is undone.

        Such a pod must not preempt, nor be called unschedulable, for which an autoscaler would add a node. It
        is only kept waiting once, so it is scheduled like any other if the move cannot be undone.
        """
        move = self._move_of(verdict.pod)
        if move is None or move.method is not Method.SURGE:
            return False
        pod, known, replacement = verdict.pod, move.replacement, f"the replacement of pod {move.pod.key}"
        is_new = known is None or known.uid != pod.uid
        if known and is_new:  # The kubelet has rejected the first one, say, or it has been preempted.
            move.stop(Cause.REPLACEMENT, f"{replacement} has gone")
        if not move.stopped:
            # A rejection is for all nodes and may pass, as when the pod's claims are still being created.
            if verdict.rejection or self._allowed_nodes(move, verdict) is not None:
                return False
            # If it asks for more than the old pod did, the workload's next replacement would too.
            cause = Cause.CHANGE if pod.demand == move.pod.demand else Cause.REPLACEMENT
            move.stop(cause, f"{replacement} fits no node that stays")
        move.replacement = pod
        return is_new

    def choose(self, verdict: Verdict, lots: Random) -> int:
        """As `cycle.choose`."""
        cluster, under_way = self._cluster, self._under_way
        if move := self._move_of(verdict.pod):
            move.replacement = verdict.pod
            under_way.release_room(move)
            return choose(cluster, verdict, lots, self._allowed_nodes(move, verdict))
        best = choose(cluster, verdict, lots)
        node = cluster.nodes.slots[verdict.rows[best]].name if under_way.kept_on else ""
        if node not in under_way.kept_on or under_way.leaves_room(node, verdict.pod.demand.requests):
            return best
        elsewhere = ~self._nodes_with_only_kept_room(verdict.pod)
        return choose(cluster, verdict, lots, elsewhere) if elsewhere.take(verdict.rows).any() else best

    def _move_of(self, pod: Pod) -> ActiveMove | None:
        """The move, if any, whose replacement this pending pod is."""
        return next((move for move in self._under_way.of_workload(pod) if move.is_replaced_by(pod)), None)

    def _allowed_nodes(self, move: ActiveMove, verdict: Verdict) -> Mask | None:
        """The planned node. Failing that, the nodes of its zone that stay, if the pod fits one of them.

        A replacement may differ from the old pod, as when an admission webhook has raised its requests.
        """
        cluster, target = self._cluster, move.target
        planned = cluster.matching.named((target,))
        if planned.take(verdict.rows).any():
            return planned
        if not cluster.nodes.get(target):
            return None
        zones = cluster.nodes.label(ZONE).ids
        leaving = cluster.matching.named((*cluster.held.emptying, *self._next_nodes()))
        staying: Mask = (zones == zones[cluster.nodes.rows[target]]) & cluster.replicas.in_use() & ~leaving
        staying &= ~self._nodes_with_only_kept_room(verdict.pod)
        return staying if staying.take(verdict.rows).any() else None

    def _nodes_with_only_kept_room(self, pod: Pod) -> Mask:
        """The nodes on which the pod would take room that is kept for a replacement."""
        under_way = self._under_way
        full = (node for node in under_way.kept_on if not under_way.leaves_room(node, pod.demand.requests))
        return self._cluster.matching.named(tuple(full))
