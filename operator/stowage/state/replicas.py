"""Where each service's replicas are, and which nodes are in use.

Replicas are counted by their owner reference, so the counts do not wait for the controller's own object.
"""

from collections import Counter

import numpy as np

from stowage.model.pod import Pod
from stowage.model.workloads import CONTROLLER_KINDS
from stowage.state.arrays import Ints, Mask
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes
from stowage.state.tally import Tallies, Tally

_Service = tuple[str, str, str]


def _service(pod: Pod) -> _Service | None:
    owner = pod.controller
    return (pod.namespace, owner.kind, owner.name) if owner and owner.kind in CONTROLLER_KINDS else None


class Replicas:
    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes = nodes
        self._placed: Tallies[_Service] = Tallies()
        self._ready: Counter[_Service] = Counter()
        self._tenants: Ints = np.zeros(0, dtype=np.int64)
        feed.pod_counted.follow(self._count)

    def of(self, pod: Pod) -> Tally | None:
        """The live pods of this one's ReplicaSet, StatefulSet or ReplicationController, if any are placed."""
        service = _service(pod)
        return self._placed.get(service) if service else None

    def of_replica_set(self, namespace: str, name: str) -> Tally | None:
        return self._placed.get((namespace, "ReplicaSet", name))

    def ready(self, pod: Pod) -> int:
        """How many live pods of this one's controller are Ready."""
        service = _service(pod)
        return self._ready[service] if service else 0

    def in_use(self) -> Mask:
        """The rows with a live pod that would have to move before the node could be given up."""
        return self._sized() > 0

    def _count(self, row: int, pod: Pod, sign: int) -> None:
        if pod.terminating or pod.stays_with_node:
            return
        self._sized()[row] += sign
        if service := _service(pod):
            self._placed.add(service, row, sign)
            if pod.ready:
                self._ready[service] += sign
                if not self._ready[service]:
                    del self._ready[service]

    def _sized(self) -> Ints:
        if missing := len(self._nodes) - len(self._tenants):
            self._tenants = np.pad(self._tenants, (0, missing))
        return self._tenants
