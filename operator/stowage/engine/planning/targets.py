"""The order in which a node's pods move, and where each goes among the nodes that would take it."""

from collections.abc import Mapping

import numpy as np

from stowage.model.cost import is_gpu
from stowage.model.pod import Pod
from stowage.plugins.profile import Profile
from stowage.state.arrays import Floats, Ints
from stowage.state.cluster import Cluster
from stowage.state.supply import is_countable, is_device_class


def is_accelerator(resource: str) -> bool:
    """A GPU, a part of one, or a DRA device. A network interface, say, is not."""
    return is_gpu(resource) or is_device_class(resource) or resource.startswith("nvidia.com/")


class Targets:
    def __init__(self, cluster: Cluster, requests: Mapping[str, int]) -> None:
        """`requests` are those of all the pods that may move. The average pod is the unit of size."""
        self._cluster = cluster
        pods = max(requests.get("pods", 0), 1)
        self._cpu, self._memory = (max(requests.get(name, 0) / pods, 1) for name in ("cpu", "memory"))
        self._devices = [name for name in cluster.supply.countable() if is_accelerator(name)]

    def hardest_first(self, pod: Pod) -> tuple[object, ...]:
        """Sorts the pods that are hardest to place first, but a pod after those that it must be near."""
        rules, requests = pod.rules, pod.demand.requests
        devices = sum(amount for name, amount in requests.items() if is_countable(name)) + bool(pod.claims)
        constrained = bool(rules.anti_affinity or rules.spreading or pod.volumes)
        size = max(requests.get("cpu", 0) / self._cpu, requests.get("memory", 0) / self._memory)
        return bool(rules.affinity), -devices, not constrained, -size, pod.key

    def preferred(self, pod: Pod, profile: Profile, rows: Ints) -> Ints:
        """Those of the rows that best meet the preferences which the pod states."""
        stated = {
            "TaintToleration": True,
            "NodeAffinity": True,
            "InterPodAffinity": bool(pod.rules.preferred_pods),
            "PodTopologySpread": any(not each.hard for each in pod.rules.spreading),
        }
        totals: Floats | float = 0.0
        for scorer, weight in profile.scorers:
            if stated.get(scorer.name) and isinstance(scores := scorer.score(pod, rows), np.ndarray):
                totals = totals + weight * scores
        return rows[totals == totals.max()] if isinstance(totals, np.ndarray) else rows

    def best_fit(self, pod: Pod, rows: Ints) -> int:
        """Of the rows with the fewest free devices, the one whose free room is most like the pod in shape.

        So GPU pods gather, and other pods keep out of the way of free GPUs.
        """
        for name in self._devices if len(rows) > 1 else ():
            counts = self._cluster.supply.counts(name)
            free = counts.allocatable.take(rows) - counts.requested.take(rows)
            rows = rows[free == free.min()]
        nodes, requests = self._cluster.nodes, pod.demand.requests
        cpu = nodes.resource("cpu").free.take(rows) / self._cpu
        memory = nodes.resource("memory").free.take(rows) / self._memory
        wants_cpu, wants_memory = requests.get("cpu", 0) / self._cpu, requests.get("memory", 0) / self._memory
        cosine = (cpu * wants_cpu + memory * wants_memory) / np.sqrt(cpu * cpu + memory * memory + 1e-9)
        return int(rows[cosine.argmax()])
