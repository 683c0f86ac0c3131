"""What all the candidates' pods request together, from which `nodes_to_keep` makes its guesses."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stowage.engine.planning.candidates import Candidate
from stowage.model.pod import Pod
from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster
from stowage.state.supply import is_countable


class Group(NamedTuple):
    """Pods that may run on the same nodes, by their node selectors, tolerations and devices."""

    eligible: Mask
    requests: Counter[str]


class TotalDemand:
    """What the candidates' pods need, and the room that each node would have without them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._groups: dict[bytes, Group] = {}
        self._group_of: dict[object, Group] = {}
        self._on_rows: dict[str, Floats] = {}
        self.requests: Counter[str] = Counter()

    def add(self, candidate: Candidate) -> None:
        on_node: Counter[str] = Counter()
        for pod in candidate.pods:
            requests = self._cluster.supply.with_devices(pod, pod.demand.requests)
            self._group(pod, requests).requests.update(requests)
            on_node.update(requests)
        self.requests.update(on_node)
        for resource, amount in on_node.items():
            if resource not in self._on_rows:
                self._on_rows[resource] = np.zeros(len(self._cluster.nodes))
            self._on_rows[resource][candidate.row] = amount

    def groups(self) -> list[Group]:
        """Those with the fewest nodes to choose from come first."""
        return sorted(self._groups.values(), key=lambda group: np.count_nonzero(group.eligible))

    def on_rows(self, resource: str) -> Floats:
        """What the pods on each candidate request. It is 0 for every other row."""
        return self._on_rows[resource]

    def room(self, usable: float, shape_tolerance: float) -> Floats:
        """Per resource in `requests` and per node, its own pods' requests and what other pods could fill.

        Only the share `usable` of a node counts. Free CPUs are of no use without free memory and pod slots
        beside them. So measured in average pods, each of the three counts for at most `shape_tolerance` times
        as much as the scarcest of them.
        """
        columns = {name: self._cluster.supply.counts(name) for name in self.requests}
        free = {name: usable * each.allocatable - each.requested for name, each in columns.items()}
        basic = [name for name in ("cpu", "memory", "pods") if name in free]
        scarcest = np.min([free[name].clip(0) / float(self.requests[name]) for name in basic], axis=0)
        for name in basic:
            free[name] = np.minimum(free[name], shape_tolerance * scarcest * float(self.requests[name]))
        return np.array([free[name] + self._on_rows[name] for name in self.requests]).clip(0)

    def _group(self, pod: Pod, requests: Mapping[str, int]) -> Group:
        rules, matching = pod.rules, self._cluster.matching
        key = rules.node_selector, rules.required_nodes, rules.tolerations, tuple(requests)
        if (group := self._group_of.get(key)) is None:
            eligible = matching.required(rules.node_selector, rules.required_nodes)
            eligible = eligible & ~matching.repelled(rules.tolerations)
            for resource in filter(is_countable, requests):
                eligible &= self._cluster.supply.counts(resource).allocatable > 0
            group = self._groups.setdefault(np.packbits(eligible).tobytes(), Group(eligible, Counter()))
            self._group_of[key] = group
        return group
