"""The moves of all the nodes that are being emptied: whose turn it is, and the room that is kept for them.

The room is not promised, as a preemptor's is. Other pods keep out of it while they fit elsewhere and take it
when they do not, because pending pods come before moves.
"""

from collections import Counter
from collections.abc import Iterator

from stowage.engine.consolidation.relocation import Relocation
from stowage.engine.planning.plan import Method
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster

MOST_RUNNING = 100
"""Moves at once in the whole cluster. It bounds the extra pods, and our own work for each look at them."""


class UnderWay:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_pod: dict[str, Relocation] = {}
        """By the old pod's UID, in the order of the plan."""
        self.running: dict[Relocation, None] = {}
        self._by_workload: dict[str, list[Relocation]] = {}
        self._kept: dict[Relocation, dict[str, int]] = {}
        self.kept_on: dict[str, Counter[str]] = {}
        """By node, what the replacements that are still to come will request."""

    def add(self, relocation: Relocation, requests: dict[str, int]) -> None:
        self.by_pod[relocation.move.pod.uid] = relocation
        self._by_workload.setdefault(relocation.workload, []).append(relocation)
        self._kept[relocation] = requests
        self.kept_on.setdefault(relocation.move.target, Counter()).update(requests)

    def remove(self, relocation: Relocation) -> None:
        self.release_room(relocation)
        self.running.pop(relocation, None)
        del self.by_pod[relocation.move.pod.uid]
        self._by_workload[relocation.workload].remove(relocation)
        if not self._by_workload[relocation.workload]:
            del self._by_workload[relocation.workload]

    def release_room(self, relocation: Relocation) -> None:
        target = relocation.move.target
        if requests := self._kept.pop(relocation, None):
            self.kept_on[target] -= Counter(requests)
            if not self.kept_on[target]:
                del self.kept_on[target]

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

    def of_workload(self, pod: Pod) -> list[Relocation]:
        """The moves of the pods of this one's controller."""
        return self._by_workload.get(pod.controller.uid, []) if pod.controller else []

    def has_turn(self, relocation: Relocation) -> bool:
        """A workload's pods move one at a time and in the plan's order, on which their spreading depends."""
        first, *later = self._by_workload[relocation.workload]
        if first is not relocation or any(each in self.running for each in later):
            return False
        return len(self.running) < MOST_RUNNING and not any(self._competitors(relocation))

    def _competitors(self, relocation: Relocation) -> Iterator[Relocation]:
        """The running moves that use up the budget or the quota which this one needs."""
        pod, workloads = relocation.move.pod, self._cluster.workloads
        neighbours = [each for each in self.running if each.move.pod.namespace == pod.namespace]
        if budgets := workloads.budgets(pod):
            evicting = (each for each in neighbours if each.move.method is Method.EVICT)
            yield from (each for each in evicting if budgets[0].selector.matches(each.move.pod.labels))
        # A quota's status may not count the running moves' pods yet, and they may be the larger ones.
        surging = [each for each in neighbours if each.move.method is Method.SURGE]
        for quota in workloads.quotas(pod.namespace):
            if not all(quota.admits(each.move.pod, len(surging) + 1) for each in (relocation, *surging)):
                yield from surging
