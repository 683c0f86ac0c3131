"""How many devices of each class each node has and uses, so that strategies can weigh them as a resource.

Only devices that are local to one node count.
"""

from collections.abc import Hashable, Mapping
from functools import cache
from itertools import compress

import numpy as np

from stowage.model.devices.classes import DeviceClass
from stowage.model.devices.expressions import attributes_read, selects
from stowage.state.arrays import Floats
from stowage.state.devices.inventory import DeviceGroup, DeviceInventory
from stowage.state.devices.pools import PoolDevice
from stowage.state.nodes import Nodes

_MAX_REMEMBERED = 1024


class Counts:
    __slots__ = ("allocatable", "requested")

    def __init__(self, allocatable: Floats, requested: Floats) -> None:
        self.allocatable = allocatable
        self.requested = requested
        """A shared device counts by its fullest capacity, and a partition that no longer fits as taken."""


class ClassCounts:
    def __init__(self, nodes: Nodes, inventory: DeviceInventory, classes: Mapping[str, DeviceClass]) -> None:
        self._nodes, self._inventory, self._classes = nodes, inventory, classes
        self.forget()

    def forget(self) -> None:
        self._version = 0
        self._outdated: dict[int, None] = {}
        self._counts: dict[str, Counts] = {}
        self._members: dict[int, tuple[DeviceGroup, dict[str, list[PoolDevice]]]] = {}
        """By row: its devices, and those of each class that has any."""
        self._selected: dict[Hashable, dict[str, list[bool]]] = {}
        """For groups that the classes' selectors cannot tell apart: which devices each class selects."""
        selectors = [text for each in self._classes.values() for text in each.selectors]
        self._reads = cache(lambda: attributes_read(selectors, self._spend))
        self._offered: tuple[str, ...] | None = None

    def offered(self) -> tuple[str, ...]:
        """The classes of which any node has a device."""
        self._catch_up()
        if self._offered is None:
            self._offered = tuple(sorted(name for name, it in self._counts.items() if it.allocatable.any()))
        return self._offered

    def counts(self, name: str) -> Counts:
        self._catch_up()
        return self._columns(name)

    def _columns(self, name: str) -> Counts:
        counts = self._counts.get(name) or self._counts.setdefault(name, Counts(np.zeros(0), np.zeros(0)))
        if more := len(self._nodes) - len(counts.allocatable):
            counts.allocatable = np.pad(counts.allocatable, (0, more))
            counts.requested = np.pad(counts.requested, (0, more))
        return counts

    def _catch_up(self) -> None:
        version = self._inventory.version()
        if version == self._version and not self._outdated:
            return
        changed = self._inventory.changed_since(self._version)
        self._outdated |= {row: None for row in changed if isinstance(row, int)}
        self._version = version
        for row in list(self._outdated):
            group = self._inventory.group(row)
            if row not in self._members or self._members[row][0] is not group:
                self._sort_into_classes(row, group)
            for name, members in self._members[row][1].items():
                self._columns(name).requested[row] = sum(map(self._taken, members))
            del self._outdated[row]
            self._nodes.work.spend(10 + len(group.members), "counting the devices of each class")

    def _sort_into_classes(self, row: int, group: DeviceGroup) -> None:
        members = {name: list(compress(group.members, it)) for name, it in self._select(group).items()}
        before = self._members[row][1] if row in self._members else {}
        self._members[row] = group, members
        for name in before.keys() | members.keys():
            counts, number = self._columns(name), len(members.get(name, ()))
            counts.requested[row] = 0
            if counts.allocatable[row] != number:
                counts.allocatable[row], self._offered = number, None
                self._nodes.forget_memos()

    def _select(self, group: DeviceGroup) -> dict[str, list[bool]]:
        key = group.selector_key(self._reads())
        if key not in self._selected:
            if len(self._selected) >= _MAX_REMEMBERED:
                self._selected.clear()
            found = {
                name: [selects(each.selectors, device, self._spend) is True for device in group.devices]
                for name, each in self._classes.items()
            }
            self._selected[key] = {name: selected for name, selected in found.items() if any(selected)}
            self._spend(3 * len(self._classes) * len(group.devices))
        return self._selected[key]

    def _spend(self, microseconds: float) -> None:
        self._nodes.work.spend(microseconds, "the selectors of DeviceClasses")

    def _taken(self, member: PoolDevice) -> float:
        use = self._inventory.use.get(member.id)
        if use is None:
            if not member.counters:
                return 0
            left = member.pool.left()
            return any(left[counter] < need for counter, need in member.counters)
        if use.owners:
            return 1
        capacities = member.device.capacities.items()
        shares = (use.consumed.get(name, 0) / each.value for name, each in capacities if each.value)
        return min(max(shares, default=0), 1)
