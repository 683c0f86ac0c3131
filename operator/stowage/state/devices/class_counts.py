"""Each class's node-local devices as columns, so that strategies can weigh them as an extended resource."""

from collections.abc import Mapping

import numpy as np

from stowage.model.devices.classes import RESOURCE_PREFIX, DeviceClass
from stowage.model.devices.expressions import selects
from stowage.state.arrays import Floats
from stowage.state.devices.inventory import DeviceGroup, Inventory
from stowage.state.devices.pools import PoolDevice
from stowage.state.nodes import Nodes


class Counts:
    __slots__ = ("allocatable", "requested")

    def __init__(self, size: int) -> None:
        self.allocatable: Floats = np.zeros(size)
        self.requested: Floats = np.zeros(size)
        """A shared device counts by its fullest capacity, and one that is out of counters in full."""


class ClassCounts:
    def __init__(self, nodes: Nodes, inventory: Inventory, classes: Mapping[str, DeviceClass]) -> None:
        self._nodes, self._inventory, self._classes = nodes, inventory, classes
        self.forget()

    def forget(self) -> None:
        self._time, self._size = 0, len(self._nodes)
        self._counts: dict[str, Counts] = {}
        self._members: dict[int, tuple[DeviceGroup, dict[str, list[PoolDevice]]]] = {}
        """By row: its shelf, and the devices on it by resource name."""
        self._offered: tuple[str, ...] = ()

    def offered(self) -> tuple[str, ...]:
        self._catch_up()
        return self._offered

    def counts(self, resource: str) -> Counts:
        self._catch_up()
        return self._counts.get(resource) or Counts(self._size)

    def _catch_up(self) -> None:
        if self._size != len(self._nodes):
            self.forget()
        then, self._time = self._time, self._inventory.now()
        if then == self._time:
            return
        restocked = False
        for row, shelf in self._inventory.changed_since(then):
            if not isinstance(row, int):
                continue
            if row not in self._members or self._members[row][0] is not shelf:
                self._restock(row, shelf)
                restocked = True
            for resource, members in self._members[row][1].items():
                self._counts[resource].requested[row] = sum(map(self._taken, members))
        if restocked:
            self._offered = tuple(sorted(name for name, it in self._counts.items() if it.allocatable.any()))

    def _restock(self, row: int, shelf: DeviceGroup) -> None:
        for counts in self._counts.values():
            counts.allocatable[row] = counts.requested[row] = 0
        by_resource = {}
        for name, each in self._classes.items():
            if members := [stock for stock in shelf.stock if selects(each.selectors, stock.device) is True]:
                resource = RESOURCE_PREFIX + name
                by_resource[resource] = members
                if resource not in self._counts:
                    self._counts[resource] = Counts(self._size)
                self._counts[resource].allocatable[row] = len(members)
        self._members[row] = shelf, by_resource

    def _taken(self, stock: PoolDevice) -> float:
        use = self._inventory.use.get(stock.id)
        if use is None:
            return bool(stock.counters) and any(stock.pool.left()[key] < need for key, need in stock.counters)
        if use.owners:
            return 1
        capacities = stock.device.capacities.items()
        shares = (use.consumed.get(name, 0) / each.value for name, each in capacities if each.value)
        return min(max(shares, default=0), 1)
