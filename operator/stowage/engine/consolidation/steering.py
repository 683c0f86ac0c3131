"""Brings each replacement to its planned node, and keeps other pods out of the room that is meant for it."""

from collections.abc import Callable, Iterable
from random import Random

from stowage.engine.consolidation.relocation import Cause, Relocation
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
        relocation = self._relocation_of(verdict.pod)
        if relocation is None or relocation.move.method is not Method.SURGE:
            return False
        if verdict.rejection and not relocation.stopped:  # Its claims are still being created, say.
            return False
        if not relocation.stopped and self._places(relocation, verdict) is not None:
            return False
        cause = Cause.CHANGE if verdict.pod.demand == relocation.move.pod.demand else Cause.REPLACEMENT
        relocation.stop(cause, f"the replacement of pod {relocation.move.pod.key} fits no node that stays")
        is_first_time = relocation.replacement is None
        relocation.replacement = verdict.pod
        return is_first_time

    def choose(self, verdict: Verdict, lots: Random) -> int:
        """As `cycle.choose`."""
        cluster, under_way = self._cluster, self._under_way
        if relocation := self._relocation_of(verdict.pod):
            relocation.replacement = verdict.pod
            under_way.release_room(relocation)
            return choose(cluster, verdict, lots, self._places(relocation, verdict))
        best = choose(cluster, verdict, lots)
        node = cluster.nodes.slots[verdict.rows[best]].name if under_way.kept_on else ""
        if node not in under_way.kept_on or under_way.leaves_room(node, verdict.pod.demand.requests):
            return best
        elsewhere = ~self._crowded(verdict.pod)
        return choose(cluster, verdict, lots, elsewhere) if elsewhere.take(verdict.rows).any() else best

    def _relocation_of(self, pod: Pod) -> Relocation | None:
        """A controller's pods are alike, so the first that comes is taken for the replacement."""
        for each in self._under_way.of_workload(pod):
            if each.replacement and each.replacement.uid == pod.uid:
                return each
            if each.expects_replacement and not each.replacement and not each.is_placed:
                return each
        return None

    def _places(self, relocation: Relocation, verdict: Verdict) -> Mask | None:
        """The planned node. Failing that, the nodes of its zone that stay, if the pod fits one of them.

        A replacement may differ from the old pod, as when an admission webhook has raised its requests.
        """
        cluster, target = self._cluster, relocation.move.target
        planned = cluster.matching.named((target,))
        if planned.take(verdict.rows).any():
            return planned
        if not cluster.nodes.get(target):
            return None
        zones = cluster.nodes.label(ZONE).ids
        leaving = cluster.matching.named((*cluster.held.emptying, *self._next_nodes()))
        staying: Mask = (zones == zones[cluster.nodes.rows[target]]) & cluster.replicas.in_use() & ~leaving
        staying &= ~self._crowded(verdict.pod)
        return staying if staying.take(verdict.rows).any() else None

    def _crowded(self, pod: Pod) -> Mask:
        """The nodes on which the pod would take room that is kept."""
        under_way = self._under_way
        full = (node for node in under_way.kept_on if not under_way.leaves_room(node, pod.demand.requests))
        return self._cluster.matching.named(tuple(full))
