"""How many of a node's free GPUs, or units of any other countable resource, the workload cannot use.

The measure starts from that of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023): free units are
stranded for each shape that no longer fits the node. Two things are added. A node's other resources feed only
so many units at the workload's mean proportions, so units are lost one by one as CPU or memory goes. And in
ranking nodes, a shape weighs more the less room the cluster has left for it.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from stowage.model.pod import Pod
from stowage.state.arrays import Floats, Ints
from stowage.state.free_room import MAX_SHAPES as MAX_SHAPES
from stowage.state.free_room import (
    FreeRoom,
    Rows,
    ShapeIndex,
    ShapeSets,
    ShapeWeights,
    is_most,
    pick,
    raise_to_zero,
    totals_by_shape,
    units_fed,
)
from stowage.state.nodes import Nodes
from stowage.state.shapes import Shapes
from stowage.state.supply import Supply
from stowage.state.unseen import Unseen

_ON_EVERY_NODE = ("cpu", "memory")
_PLENTY = 4
"""How many times over a resource must outlast the CPUs beside it to be no concern."""
_EXACT_UP_TO = 128
_NODES_A_CHANGE = 32
"""Beyond that many nodes, the shapes' weights are kept for one change to every so many nodes."""


class Figures(NamedTuple):
    free: Floats
    before: Floats
    """The free units that are stranded now."""
    after: Floats
    """Those that would be with the pod."""


class Loss(NamedTuple):
    """What a pod would cost on each row, in shares of the largest node."""

    stranded: Floats
    """The growth in units stranded, for the known shapes and for others."""
    broken: Floats
    """For starting on a node whose units a pod not yet seen may want whole."""
    has_shapes: dict[str, bool]
    """For each resource that counts in these, whether any shape is known."""


class _WithPod(NamedTuple):
    """What a measure made of some rows, each with the latest pod added."""

    rows: Rows
    left: FreeRoom
    fitting: ShapeSets
    shares: Floats
    costs: Floats

    def index_of(self, row: int, free: FreeRoom, resources: list[str]) -> int | None:
        """Where the row stands here, if it has just become what it would have been with that pod."""
        index = row if self.rows is None else int(self.rows.searchsorted(row))
        is_listed = self.rows is None or (index < len(self.rows) and self.rows[index] == row)
        return index if is_listed and all(self.left[it][index] == free[it][row] for it in resources) else None


class _Measure:
    """One resource's shapes and their weights, and what they make of each node as it was last seen."""

    def __init__(
        self, resource: str, shapes: Shapes, supply: Supply, free: FreeRoom, *, by_scarcity: bool = True
    ) -> None:
        self._resource, self._supply = resource, supply
        self.offer = supply.offer(resource)
        self.table_size, self.shape_changes = len(shapes.tables().get(resource, ())), shapes.changes
        self.node_changes = 0
        self._latest: _WithPod | None = None
        needs, demand = self._learn(*_shape_totals(resource, shapes, supply))
        self._index = ShapeIndex(supply, self._resources, needs)
        self._fitting = self._index.fitting(free)
        if by_scarcity:
            room = totals_by_shape(self._fitting, free[resource])[: len(demand)]
            demand = demand * (room > 0) / (room + self.offer.largest)
        self._weights = ShapeWeights(demand / (demand.sum() or 1))
        self._shares = self._weights.sums(self._fitting)
        self._seen = {name: free[name] for name in self._resources}
        self.stranded = self._stranded(free, self._shares)
        """On each row, when the measure was made."""
        self._costs = self.stranded + self._unseen.unfed(free[resource], free)

    def catch_up(self, free: FreeRoom) -> None:
        """Reckon again the rows whose free room has changed. The weights stay as they were."""
        changes = {row for name, seen in self._seen.items() for row in free.changed_rows(name, seen)}
        latest, row = self._latest if len(changes) == 1 else None, min(changes, default=0)
        if latest and (index := latest.index_of(row, free, self._resources)) is not None:
            self._fitting[row], self._shares[row] = latest.fitting[index], latest.shares[index]
            self._costs[row] = latest.costs[index]
        elif changes:
            rows = np.fromiter(changes, np.int64)
            changed = free.on(rows)
            fitting = self._fitting[rows] = self._index.fitting(changed)
            shares = self._shares[rows] = self._weights.sums(fitting)
            self._costs[rows] = self._cost(changed, shares)
        self._seen = {name: free[name] for name in self._resources}
        self.node_changes += len(changes)

    def figures(self, free: FreeRoom, needs: Mapping[str, int], rows: Ints) -> Figures:
        left = free.on(rows).less(needs)
        after = self._stranded(left, self._with_pod(left, needs, rows)[1])
        return Figures(free[self._resource].take(rows), self.stranded.take(rows), after)

    def growth(self, left: FreeRoom, needs: Mapping[str, int], rows: Rows) -> Floats:
        """The part of `Loss.stranded`. `left` is what the rows would have free with a pod of these needs."""
        has_units = pick(self._seen[self._resource], rows) > 0
        if is_most(int(np.count_nonzero(has_units)), len(has_units)):
            return self._growth(left, needs, rows)
        growth, having = np.zeros(len(has_units)), has_units.nonzero()[0]
        if len(having):
            growth[having] = self._growth(left.on(having), needs, having if rows is None else rows[having])
        return growth

    def broken(self, rows: Ints) -> Floats:
        """The part of `Loss.broken`, for a pod that wants the resource."""
        units = self._supply.counts(self._resource)
        return self._unseen.broken(units.allocatable, units.requested).take(rows) / self.offer.largest

    def _growth(self, left: FreeRoom, needs: Mapping[str, int], rows: Rows) -> Floats:
        fitting, shares = self._with_pod(left, needs, rows)
        self._latest = _WithPod(rows, left, fitting, shares, self._cost(left, shares))
        growth = self._latest.costs - pick(self._costs, rows)
        growth *= 1 / self.offer.largest
        return growth

    def _with_pod(self, left: FreeRoom, needs: Mapping[str, int], rows: Rows) -> tuple[ShapeSets, Floats]:
        """The shapes that would fit, and their weight. On many rows they are the same as without the pod."""
        before, shares = pick(self._fitting, rows), pick(self._shares, rows).copy()
        fitting = self._index.still_fitting(before, left, needs)
        fewer = (fitting != before).nonzero()[0]
        shares[fewer] = self._weights.sums(fitting.take(fewer))
        return fitting, shares

    def _cost(self, free: FreeRoom, shares: Floats) -> Floats:
        cost = self._stranded(free, shares)
        cost += self._unseen.unfed(free[self._resource], free)
        return cost

    def _stranded(self, free: FreeRoom, shares: Floats) -> Floats:
        units = free[self._resource]
        if not self.known:
            return np.zeros(len(units))
        usable = units_fed(units, free, self._feeding) * shares
        return raise_to_zero(np.subtract(units, usable, out=usable))

    def _learn(self, resources: list[str], totals: Floats) -> tuple[Floats, Floats]:
        """What a pod of each shape needs, and how many units its pods ask for in all.

        A shape that is too large for every node says nothing of which node to use, and is left out.
        """
        self._resources, own = resources, resources.index(self._resource)
        largest = np.array([self._supply.offer(name).largest for name in resources])
        needs = totals / totals[0]
        kept = (needs <= largest[:, None]).all(axis=0).nonzero()[0]
        asked = dict(zip(resources, totals.take(kept, axis=1).sum(axis=1).tolist(), strict=True))
        self._unseen = Unseen(self.offer, asked[self._resource], asked)
        if len(kept) > MAX_SHAPES:
            kept = kept[np.argsort(-totals[own, kept], kind="stable")[:MAX_SHAPES]]
        totals = totals.take(kept, axis=1)
        self.known = bool(len(kept))
        # A node may well lack a resource that only some shapes ask for, and still feed the others.
        self._feeding = {
            name: float(totals[own].sum() / amounts.sum())
            for name, amounts in zip(resources, totals, strict=True)
            if name != self._resource and amounts.any() and (name in _ON_EVERY_NODE or amounts.all())
        }
        """How many units one of each other resource feeds, at the workload's mean proportions."""
        return needs.take(kept, axis=1), totals[own]


def _shape_totals(resource: str, shapes: Shapes, supply: Supply) -> tuple[list[str], Floats]:
    if table := shapes.tables().get(resource):
        resources, totals = table.totals(supply.countable())
        if resource in resources:
            return resources, totals
    resources = ["pods", *_ON_EVERY_NODE, resource]
    return resources, np.zeros((len(resources), 0))


class Stranding:
    """Every answer follows from the nodes as they are. Only `loss` may use slightly old weights."""

    def __init__(self, nodes: Nodes, supply: Supply, shapes: Shapes) -> None:
        self._nodes, self._supply, self._shapes = nodes, supply, shapes
        self._kept: Callable[[], dict[str, _Measure]] = nodes.memo(dict)

    def figures(self, pod: Pod, rows: Ints) -> dict[str, Figures]:
        """The units stranded for the known shapes, of each resource that the workload has asked for."""
        needs, free = self._supply.with_devices(pod, pod.demand.requests), FreeRoom.now(self._supply)
        return {
            name: _Measure(name, self._shapes, self._supply, free).figures(free, needs, rows)
            for name in self._asked_for()
        }

    def loss(self, pod: Pod, rows: Ints, expected: Callable[[str], bool]) -> Loss:
        """Summed over the resources that the workload has asked for, or is expected to."""
        needs, free = self._supply.with_devices(pod, pod.demand.requests), FreeRoom.now(self._supply)
        reckoned = None if is_most(len(rows), len(self._nodes)) else rows
        left, has_shapes = free.on(reckoned).less(needs), {}
        stranded, broken = np.zeros(len(self._nodes if reckoned is None else rows)), np.zeros(len(rows))
        for name in self._supply.chief():
            if not self._is_plentiful(name):
                measure = self._recent_measure(name, free)
                if measure.known or needs.get(name) or expected(name):
                    has_shapes[name] = measure.known
                    stranded += measure.growth(left, needs, reckoned)
                if needs.get(name):
                    broken += measure.broken(rows)
        return Loss(stranded.take(rows) if reckoned is None else stranded, broken, has_shapes)

    def by_node(self) -> dict[str, Floats]:
        """The stranded units on each row. Nothing is stranded of a resource that no pod has asked for."""
        free = FreeRoom.now(self._supply)
        return {name: np.zeros(len(self._nodes)) for name in self._supply.chief()} | {
            name: _Measure(name, self._shapes, self._supply, free, by_scarcity=False).stranded
            for name in self._asked_for()
        }

    def totals(self) -> dict[str, float]:
        return {name: float(column.sum()) for name, column in self.by_node().items()}

    def _asked_for(self) -> list[str]:
        tables = self._shapes.tables()
        return [name for name in self._supply.chief() if name in tables and not self._is_plentiful(name)]

    def _recent_measure(self, resource: str, free: FreeRoom) -> _Measure:
        """Weighing the shapes costs more than judging a pod, so in a large cluster many pods share it."""
        kept, table_size = self._kept(), len(self._shapes.tables().get(resource, ()))
        allowed = self._nodes.count // _NODES_A_CHANGE if self._nodes.count > _EXACT_UP_TO else 0
        measure = kept.get(resource)
        if (
            measure is not None
            and measure.offer == self._supply.offer(resource)
            and min(measure.table_size, MAX_SHAPES) == min(table_size, MAX_SHAPES)
            and self._shapes.changes - measure.shape_changes <= allowed
        ):
            measure.catch_up(free)
            if measure.node_changes <= allowed:
                return measure
        measure = kept[resource] = _Measure(resource, self._shapes, self._supply, free)
        return measure

    def _is_plentiful(self, resource: str) -> bool:
        """Nodes have more of it than CPUs, and will be full long before it is used up.

        Such are network interfaces and handles on /dev/kvm. Keeping them usable would only start nodes.
        """
        offer = self._supply.offer(resource)
        if 1000 * offer.total <= offer.cpu:
            return False
        units, cpu = self._supply.counts(resource), self._supply.counts("cpu")
        used = cpu.requested @ (units.allocatable > 0)
        return bool(_PLENTY * units.requested.sum() * offer.cpu <= offer.total * used)
