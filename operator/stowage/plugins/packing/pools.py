"""The nodes that a pod could use, and how much each of them is worth keeping.

A pool here is what a pod's node selector, required node affinity and tolerations leave it. Each pool is
ranked by itself, against the pods that are on its nodes, so a tainted pool keeps the nodes that its own pods
need.
"""

from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from stowage.model.cost import PriceList, gpus
from stowage.model.node import ZONE
from stowage.model.node_selection import NodeAffinity, NodeSelector
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.selectors import Selector
from stowage.model.taints import Toleration, tolerated
from stowage.plugins.packing.ranking import NodesInUse, rank
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster
from stowage.state.costs import Costs

_ON_EVERY_NODE = ("cpu", "memory", "pods")
_STAYS_ANYWAY = 0.01
"""The share of its cost at which a node counts if no autoscaler may remove it."""
_LIKELY_TO_STAY = 0.5
"""The same for the node of a pod with no controller. Cluster Autoscaler keeps it, and Karpenter does not."""
_SMALLEST_COST = 1e-6
_START_SMALL = 1.2
"""The exponent of an empty node's cost. It may get few pods, so of like nodes a small one wins."""
_MAX_RANKINGS = 8


class Standing(NamedTuple):
    """Where each row stands in one pool. Merits run from 0 to 1, and are 0 for a row outside the pool."""

    kept: Mask
    spare_merit: Floats
    """Ranks the nodes in use that are not kept. A node that was empty until lately has 1."""
    empty_merit: Floats
    """Ranks the nodes for the time when one has to be started."""
    made_at: int
    """The value of `Occupancy.changes` that this follows from."""


class _Pool(NamedTuple):
    rows: Mask
    standings: dict[tuple[str, ...], Standing]
    """By the extended resources and device classes that the pod wants."""


def _new_pool(rows: bytes) -> _Pool:
    return _Pool(np.frombuffer(rows, dtype=np.bool_), {})


class Pools:
    def __init__(self, cluster: Cluster, spec: PolicySpec, ceiling: float) -> None:
        """`ceiling` is the share of a node that the strategy wants filled."""
        self._cluster, self._nodes, self._ceiling = cluster, cluster.nodes, ceiling
        self.costs = Costs(cluster.nodes, PriceList(spec.prices))
        self._has_prices = bool(spec.prices)
        added = spec.added_affinity.as_json() if spec.added_affinity else {}
        self._added = msgspec.convert(added, NodeAffinity).required
        self._pool_for = cluster.nodes.memo(self._find_pool)
        self._pool_of = cluster.nodes.memo(_new_pool)
        self._by_name = cluster.nodes.memo(self._sort_by_name)
        self._protected = cluster.nodes.memo(self._find_protected)
        self.virtual = cluster.nodes.memo(self._find_virtual)

    def standing(self, pod: Pod, countable: tuple[str, ...]) -> Standing:
        rules = pod.rules
        pool = self._pool_for(rules.node_selector, rules.required_nodes, rules.tolerations)
        standing = pool.standings.get(countable)
        if standing is None or not self._cluster.occupancy.is_recent(standing.made_at):
            if len(pool.standings) >= _MAX_RANKINGS:
                pool.standings.clear()
            standing = pool.standings[countable] = self._rank(self._suited(pool.rows, countable), countable)
        return standing

    def stays_anyway(self) -> Mask:
        """The rows that no autoscaler may remove as they are."""
        return self._protected() | self._cluster.occupancy.with_protected_pods()

    def paid_for(self) -> Mask:
        """The rows that are in use, or that stay even while they are empty."""
        return self._protected() | self._cluster.replicas.in_use()

    def _find_protected(self) -> Mask:
        return self._nodes.column("protected", lambda node: node.protected_by or None).ids > 0

    def _find_pool(
        self, labels: Selector, affinity: NodeSelector | None, tolerations: tuple[Toleration, ...]
    ) -> _Pool:
        """Pods with other rules but the same nodes share a pool. A soft taint keeps a node out of it too."""
        matching = self._cluster.matching
        tainted = matching.taints().where(lambda taints: not all(tolerated(t, tolerations) for t in taints))
        cordoned = self._nodes.column("cordoned", attrgetter("unschedulable")).among([True])
        rows = matching.required(labels, affinity) & ~(tainted | cordoned | self.virtual())
        if self._added:
            rows &= matching.selected(self._added)
        return self._pool_of(rows.tobytes())

    def _find_virtual(self) -> Mask:
        return self._nodes.column("virtual", attrgetter("virtual")).among([True])

    def _sort_by_name(self) -> Ints:
        """Rows follow the order in which nodes arrived, and ties must fall alike after a restart."""
        return np.array([row for _, row in sorted(self._nodes.rows.items())], dtype=np.int64)

    def _suited(self, pool: Mask, countable: tuple[str, ...]) -> Ints:
        """The nodes that have what the pod wants. A pod that wants nothing special leaves out GPU nodes."""
        if countable:
            for resource in countable:
                pool = pool & (self._cluster.supply.counts(resource).allocatable > 0)
        elif (plain := pool & self._nodes.column("gpus", gpus).among([0])).any():
            pool = plain
        rows = self._by_name()
        return rows[pool.take(rows)]

    def _rank(self, rows: Ints, countable: tuple[str, ...]) -> Standing:
        cluster, size = self._cluster, len(self._nodes)
        standing = Standing(
            np.zeros(size, np.bool_), np.zeros(size), np.zeros(size), cluster.occupancy.changes
        )
        if not len(rows):
            return standing
        room, load = self._room_and_load(rows, (*_ON_EVERY_NODE, *countable))
        cost = np.maximum(self.costs.hourly().take(rows), _SMALLEST_COST)
        # An estimate prices all GPUs alike. It would only favour the nodes with the least CPU to feed them.
        by_cost = self._has_prices or not countable
        standing.empty_merit[rows] = _merit_of_starting(room, load, cost) if by_cost else 1
        standing.spare_merit[rows] = 1

        discount = np.where(cluster.occupancy.with_ownerless_pods(), _LIKELY_TO_STAY, 1.0)
        discount[self.stays_anyway()] = _STAYS_ANYWAY
        used = self.paid_for().take(rows)
        rows, zones = rows[used], self._nodes.label(ZONE).ids
        order, kept = rank(NodesInUse(room[:, used], load[:, used], cost[used], discount[rows], zones[rows]))
        standing.kept[rows[kept]] = True
        spare = rows[order[~kept[order]]]
        standing.spare_merit[spare] = 1 - (np.arange(len(spare)) + 1) / (len(spare) + 1)
        cluster.work.count(500 + len(rows))
        return standing

    def _room_and_load(self, rows: Ints, resources: tuple[str, ...]) -> tuple[Floats, Floats]:
        """Both leave out DaemonSet pods, which go when their node does."""
        supply, occupancy = self._cluster.supply, self._cluster.occupancy
        overhead = np.array([occupancy.overhead(each).take(rows) for each in resources])
        offered = np.array([supply.counts(each).allocatable.take(rows) for each in resources])
        used = np.array([occupancy.used(each).take(rows) for each in resources])
        return np.maximum(offered * self._ceiling - overhead, 0), np.maximum(used - overhead, 0)


def _merit_of_starting(room: Floats, load: Floats, cost: Floats) -> Floats:
    """How much of the workload each node could hold for its cost.

    Where the pool has no pod yet, the workload is taken to have the shape of the pool's nodes.
    """
    demand = (load if load.any() else room).sum(axis=1)
    wanted = demand > 0
    value = (room[wanted] / demand[wanted, None]).min(axis=0, initial=1e12) / cost**_START_SMALL
    merit: Floats = value / (value.max() or 1)
    return merit
