"""A PodGroup's `minResources`, where it states more than the members that exist at the start ask for.

Spark's driver is the only member until it runs and creates its executors. As in scheduler-plugins
(`CheckClusterResource` in `pkg/coscheduling/core/core.go`), such a gang starts only if the cluster as a whole
has that much free. Unlike there, what an admitted job has yet to take is not offered to the next, so that a
burst of drivers cannot fill the cluster and leave no room for any executor.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stowage.engine.gangs.request import Request
from stowage.engine.gangs.room import free_for
from stowage.engine.transaction import Transaction
from stowage.model.gangs import GangId
from stowage.model.pod import Pod
from stowage.model.quantity import Amounts, is_extended, spell
from stowage.state.cluster import Cluster

_ADMITTED_FOR = 300.0
"""Seconds that a job has to create its pods, unless its PodGroup has `scheduleTimeoutSeconds`."""
_OWED = "What jobs that have just started have yet to take does not count as free."


def _beyond(amounts: Amounts, pods: Iterable[Pod]) -> Counter[str]:
    rest = Counter(amounts)
    for pod in pods:
        rest.subtract(pod.demand.requests)
    return +rest


class MinResources:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admitted: dict[GangId, tuple[float, Amounts]] = {}
        """Until when each gang that has lately started may still grow to its `minResources`."""

    def admit(self, request: Request, now: float) -> None:
        group = request.group
        if group and not request.has_started and _beyond(group.min_resources, request.members):
            self._expire(now)
            self._admitted[request.id] = now + (group.timeout or _ADMITTED_FOR), group.min_resources

    def lacking(self, request: Request, now: float) -> str:
        """Why the gang may not start, if so."""
        group, cluster = request.group, self._cluster
        if group is None or request.has_started:
            return ""
        # A resource that the members' own requests cover is left to the search, which can preempt or reserve.
        asked = {name: group.min_resources[name] for name in _beyond(group.min_resources, request.members)}
        if not asked:
            return ""
        self._expire(now)
        owed: Counter[str] = Counter()
        for gang_id, (_, admitted) in self._admitted.items():
            if gang_id != request.id:
                owed += _beyond(admitted, cluster.gangs.all[gang_id].placed.values())
        lacks = []
        for name, amount in asked.items():
            free = self._free(request, name) - owed[name]
            if free < amount and not request.profile.fit.is_ignored(name):
                lacks.append(f"{spell(name, amount)} {name} where {spell(name, max(free, 0))} is free")
        if not lacks:
            return ""
        amounts = ", and ".join(lacks)
        message = f"Gang {request.name} does not fit: its PodGroup's minResources asks for {amounts}."
        return f"{message} {_OWED}" if owed else message

    def _free(self, request: Request, resource: str) -> int:
        """What the schedulable nodes have free in all. Room that is promised to the gang itself is free."""
        cluster = self._cluster
        with Transaction(cluster) as transaction:
            for member in request.members:
                transaction.withdraw(member)
            by_node = free_for(cluster, request.members[0], resource)
        if is_extended(resource):  # On some nodes, DRA devices may stand for it.
            counts = cluster.supply.counts(resource)
            by_node = np.minimum(by_node, (counts.allocatable - counts.requested).astype(np.int64))
        usable = [bool(slot.node and not slot.node.unschedulable) for slot in cluster.nodes.slots]
        return sum(np.maximum(by_node[np.array(usable, dtype=np.bool_)], 0).tolist())

    def next_expiry(self) -> float | None:
        return min((until for until, _ in self._admitted.values()), default=None)

    def _expire(self, now: float) -> None:
        gangs = self._cluster.gangs.all
        self._admitted = {
            gang_id: each
            for gang_id, each in self._admitted.items()
            if now < each[0] and gang_id in gangs and gangs[gang_id].placed
        }
