"""The moves of all the nodes that are being emptied: which may start, and the room that is kept for them.

The room is not promised, as a preemptor's is. Other pods keep out of it while they fit elsewhere and take it
when they do not, because pending pods come before moves.
"""

from collections import Counter

from stowage.engine.consolidation.active_move import ActiveMove, workload_uid
from stowage.engine.planning.plan import Method
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster
from stowage.state.grouping import ungroup

MOST_RUNNING = 100
"""Moves at once in the whole cluster. It bounds the extra pods, and the time that we spend polling."""


class UnderWay:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_pod: dict[str, ActiveMove] = {}
        """By the old pod's UID. They are running, or wait to start."""
        self.running: dict[ActiveMove, None] = {}
        self._by_workload: dict[str, list[ActiveMove]] = {}
        self._kept_for: dict[ActiveMove, dict[str, int]] = {}
        self.kept_on: dict[str, Counter[str]] = {}
        """By node, what the replacements that are still to come will request."""

    def add(self, move: ActiveMove, requests: dict[str, int]) -> None:
        self.by_pod[move.pod.uid] = move
        self._by_workload.setdefault(workload_uid(move.pod), []).append(move)
        self._kept_for[move] = requests
        self.kept_on.setdefault(move.target, Counter()).update(requests)

    def start(self, move: ActiveMove) -> None:
        self.running[move] = None

    def remove(self, move: ActiveMove) -> None:
        self.release_room(move)
        self.running.pop(move, None)
        del self.by_pod[move.pod.uid]
        ungroup(self._by_workload, workload_uid(move.pod), move)

    def release_room(self, move: ActiveMove) -> None:
        if requests := self._kept_for.pop(move, None):
            self.kept_on[move.target] -= Counter(requests)
            if not self.kept_on[move.target]:
                del self.kept_on[move.target]

    def leaves_room(self, node: str, requests: dict[str, int]) -> bool:
        """Whether the room that is kept on the node is still there if these requests are added to it."""
        nodes, kept = self._cluster.nodes, self.kept_on.get(node, Counter())
        if not nodes.get(node):
            return False
        slot = nodes.slots[nodes.rows[node]]
        # A resource that the node does not list comes from devices, for which no room is kept.
        return all(
            kept[resource] + requests.get(resource, 0) <= slot.free(resource)
            for resource in kept.keys() | requests.keys()
            if slot.allocatable(resource)
        )

    def of_workload(self, pod: Pod) -> list[ActiveMove]:
        """The moves of the pods of this one's controller."""
        return self._by_workload.get(workload_uid(pod), [])

    def is_next(self, move: ActiveMove) -> bool:
        """A workload's pods move one at a time and in the plan's order, on which their spreading depends."""
        first, *later = self.of_workload(move.pod)
        if first is not move or any(each in self.running for each in later):
            return False
        if len(self.running) >= MOST_RUNNING:
            return False
        in_namespace = [each for each in self.running if each.pod.namespace == move.pod.namespace]
        return not (self._budget_is_in_use(move, in_namespace) or self._quota_is_in_use(move, in_namespace))

    def _budget_is_in_use(self, move: ActiveMove, running: list[ActiveMove]) -> bool:
        """Whether a pod under the same disruption budget has been evicted first, and is not yet replaced."""
        evicted = [each.pod for each in running if each.method is Method.EVICT]
        budgets = self._cluster.workloads.budgets(move.pod)
        return any(budget.selector.matches(pod.labels) for budget in budgets for pod in evicted)

    def _quota_is_in_use(self, move: ActiveMove, running: list[ActiveMove]) -> bool:
        """Whether a quota may have no room for this move's extra pod beside those of the running moves.

        Its status may not count those pods yet, so each of them is tried as if all were as large.
        """
        surging = [each for each in running if each.method is Method.SURGE]
        quotas = self._cluster.workloads.quotas(move.pod.namespace) if surging else []
        return not all(
            quota.admits(each.pod, len(surging) + 1) for quota in quotas for each in (move, *surging)
        )
