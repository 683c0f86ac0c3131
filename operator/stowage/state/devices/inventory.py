"""The published devices, sorted onto shelves by the nodes that can use them, with a log of changes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from stowage.model.devices.claims import Result
from stowage.model.devices.device import DeviceId, NodeSelection
from stowage.model.devices.slices import Slice
from stowage.model.node_selection import NodeSelector
from stowage.state.arrays import Ints
from stowage.state.devices.pools import Pool, PoolDevice
from stowage.state.devices.tracker import Use
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes

PoolId = tuple[str, str]
Place = int | NodeSelector | None
"""Where a shelf is: on one node's row, on the nodes selected, or on all."""


class DeviceGroup(NamedTuple):
    """Replaced as a whole when a slice changes."""

    stock: tuple[PoolDevice, ...] = ()
    flaw: str = ""
    """That of any pool which has a part here."""


class Zones(NamedTuple):
    """The nodes, grouped by the shared shelves that they reach."""

    of_row: Ints
    places: list[tuple[NodeSelector | None, ...]]


_EMPTY = DeviceGroup()


class Inventory:
    def __init__(
        self,
        nodes: Nodes,
        matching: NodeMatching,
        use: Mapping[DeviceId, Use],
        earmarked: Mapping[DeviceId, Use],
    ) -> None:
        self._nodes, self._matching, self.use, self.earmarked = nodes, matching, use, earmarked
        self._slices: dict[PoolId, dict[str, Slice]] = {}
        self._outdated: dict[PoolId, None] = {}
        self._pools: dict[PoolId, Pool] = {}
        self._places: dict[PoolId, tuple[Place, ...]] = {}
        self._parts: dict[Place, dict[PoolId, DeviceGroup]] = {}
        self._shelves: dict[Place, DeviceGroup] = {}
        self._clock = 0
        self._log: dict[Place, int] = {}
        """When each shelf last changed, oldest first."""
        self.zones = nodes.memo(self._zones)

    def replace(self, old: Slice | None, new: Slice | None) -> None:
        """Pools are put together only when they are next read, so that listing their slices is linear."""
        for name in new.node_names() if new else ():
            self._nodes.hold(name)
        if old:
            for name in old.node_names():
                self._nodes.release(name)
            del self._slices[old.driver, old.pool][old.key]
            self._outdated[old.driver, old.pool] = None
            if not self._slices[old.driver, old.pool]:
                self._rebuild((old.driver, old.pool))
        if new:
            self._slices.setdefault((new.driver, new.pool), {})[new.key] = new
            self._outdated[new.driver, new.pool] = None

    def touch(self, device: DeviceId) -> None:
        """The device's use has changed."""
        pool_id = device.driver, device.pool
        stock = None if pool_id in self._outdated else self._find(device)
        if stock and stock.counters:
            stock.pool.recount()
            for place in self._places[pool_id]:
                self._note(place)
        elif stock:
            self._note(self._place(stock.nodes))

    def find(self, device: DeviceId) -> PoolDevice | None:
        self._catch_up()
        return self._find(device)

    def now(self) -> int:
        self._catch_up()
        return self._clock

    def changed_since(self, then: int) -> Iterator[tuple[Place, DeviceGroup]]:
        """`then` is an earlier `now`. Of the shelves that are gone, only rows' come, as empty ones."""
        for place, time in reversed(self._log.items()):
            if time <= then:
                return
            yield place, self._shelf(place)

    def __contains__(self, place: Place) -> bool:
        return place in self._parts

    def overdrawn(self, result: Result) -> bool:
        """Whether the device of an allocation that is counted has been given out beyond what it has."""
        use, stock = self.use.get(result.device), self.find(result.device)
        if result.admin or use is None:
            return False
        if use.owners and use.owners + use.shares > 1:
            return True
        return stock is not None and (
            any(use.consumed.get(name, 0) > each.value for name, each in stock.device.capacities.items())
            or any(stock.pool.left()[counter] < 0 for counter, _ in stock.counters)
        )

    def _find(self, device: DeviceId) -> PoolDevice | None:
        pool = self._pools.get((device.driver, device.pool))
        return pool.stock.get(device.device) if pool else None

    def _place(self, nodes: NodeSelection) -> Place:
        return self._nodes.rows[nodes] if isinstance(nodes, str) else nodes

    def _note(self, place: Place) -> None:
        self._clock += 1
        self._log.pop(place, None)
        self._log[place] = self._clock

    def _catch_up(self) -> None:
        for pool_id in list(self._outdated):
            self._rebuild(pool_id)

    def _rebuild(self, pool_id: PoolId) -> None:
        del self._outdated[pool_id]
        before = self._places.pop(pool_id, ())
        for place in before:
            del self._parts[place][pool_id]
        if self._slices[pool_id]:
            self._shelve(pool_id, Pool(self._slices[pool_id].values(), self.use, self.earmarked))
        else:
            del self._slices[pool_id]
            self._pools.pop(pool_id, None)
        for place in dict.fromkeys(before + self._places.get(pool_id, ())):
            self._shelves.pop(place, None)
            self._note(place)
            if not self._parts[place]:
                del self._parts[place]
                if not isinstance(place, int):  # Rows are used again, but selectors can be ever new.
                    del self._log[place]

    def _shelve(self, pool_id: PoolId, pool: Pool) -> None:
        parts: dict[Place, list[PoolDevice]] = {self._place(nodes): [] for nodes in pool.reaches}
        for stock in pool.stock.values():
            parts[self._place(stock.nodes)].append(stock)
        self._pools[pool_id], self._places[pool_id] = pool, tuple(parts)
        for place, part in parts.items():
            self._parts.setdefault(place, {})[pool_id] = DeviceGroup(tuple(part), pool.flaw)

    def _shelf(self, place: Place) -> DeviceGroup:
        if place not in self._parts:
            return _EMPTY
        if place not in self._shelves:
            parts = [part for _, part in sorted(self._parts[place].items())]
            stock = tuple(each for part in parts for each in part.stock)
            self._shelves[place] = DeviceGroup(stock, max(part.flaw for part in parts))
        return self._shelves[place]

    def _zones(self, shared: tuple[NodeSelector | None, ...]) -> Zones:
        of_row = np.zeros(len(self._nodes), dtype=np.int64)
        places: list[tuple[NodeSelector | None, ...]] = [()]
        for place in shared:
            reached = True if place is None else self._matching.selected(place)
            splits, of_row = np.unique(2 * of_row + reached, return_inverse=True)
            places = [places[split // 2] + (place,) * (split % 2) for split in splits.tolist()]
        return Zones(of_row, places)
