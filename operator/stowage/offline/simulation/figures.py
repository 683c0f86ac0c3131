"""What a cluster's state comes to: nodes in use, and how much of each resource is taken, free or stranded."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster

BASIC = ("cpu", "memory")
_SHAPES = 256


class Usage(msgspec.Struct, rename="camel"):
    """Millicores for cpu, and otherwise bytes or units."""

    allocatable: int
    requested: int
    on_empty_nodes: int
    """What the nodes that are not in use offer."""
    utilization: float
    """The share that is requested on the nodes in use, from 0 to 1."""
    stranded: float
    """What is free where the workload's pods no longer fit."""


class Columns(NamedTuple):
    """One resource, node by node."""

    allocatable: Floats
    requested: Floats
    stranded: Floats

    def usage(self, in_use: Mask) -> Usage:
        offered = self.allocatable[in_use].sum()
        return Usage(
            int(self.allocatable.sum()),
            int(self.requested.sum()),
            on_empty_nodes=int(self.allocatable[~in_use].sum()),
            utilization=round(float(self.requested[in_use].sum() / offered), 4) if offered else 0.0,
            stranded=round(float(self.stranded.sum()), 1),
        )


class Figures(NamedTuple):
    nodes: list[str]
    """Sorted. The arrays line up with it."""
    in_use: Mask
    pods: list[int]
    columns: dict[str, Columns]
    resources: dict[str, Usage]

    @property
    def nodes_used(self) -> int:
        return int(self.in_use.sum())

    def as_json(self) -> dict[str, object]:
        return {"nodes": len(self.nodes), "nodesUsed": self.nodes_used, "resources": self.resources}


def figures_of(cluster: Cluster) -> Figures:
    slots = cluster.nodes.slots
    rows = sorted(cluster.nodes.present.nonzero()[0].tolist(), key=lambda row: slots[row].name)
    in_use = cluster.replicas.in_use()
    columns = {}
    for name, stranded in (_stranded_basics(cluster, in_use) | cluster.stranding.by_node()).items():
        counts = cluster.supply.counts(name)
        columns[name] = Columns(counts.allocatable[rows], counts.requested[rows], stranded[rows])
    return Figures(
        [slots[row].name for row in rows],
        in_use[rows],
        [len(slots[row].pods) for row in rows],
        columns,
        {name: each.usage(in_use[rows]) for name, each in columns.items()},
    )


def _stranded_basics(cluster: Cluster, in_use: Mask) -> dict[str, Floats]:
    """What is free on each node in use, times the share of pods that it lacks the cpu, memory or slot for."""
    names = (*BASIC, "pods")
    pods = chain(cluster.pods.placed.values(), cluster.pending.values())
    shapes = Counter(
        tuple(pod.demand.requests.get(name, 0) for name in names) for pod in pods if not pod.stays_with_node
    ).most_common(_SHAPES)
    free = np.array([cluster.nodes.resource(name).free for name in names], dtype=np.float64).clip(0)
    too_large = np.zeros(len(in_use))
    for shape, count in shapes:
        too_large += count * (free < np.array(shape, dtype=np.float64)[:, None]).any(axis=0)
    share = in_use * too_large / max(sum(count for _, count in shapes), 1)
    return {name: (free[index] * share).round() for index, name in enumerate(BASIC)}
