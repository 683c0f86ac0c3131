"""The published devices, grouped by the nodes that can use them, with a log of which groups have changed."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from stowage.model.devices.cel.syntax import Reads
from stowage.model.devices.claims import Result
from stowage.model.devices.device import DeviceId, NodeSelection
from stowage.model.devices.expressions import attribute_columns
from stowage.model.devices.slices import Slice
from stowage.model.meta import Value, share
from stowage.model.node_selection import NodeSelector
from stowage.state.arrays import Ints
from stowage.state.change_log import ChangeLog
from stowage.state.devices.pools import Pool, PoolDevice
from stowage.state.devices.tracker import DeviceUse
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes

_MAX_SELECTOR_KEYS = 8
PoolId = tuple[str, str]
SharedLocation = NodeSelector | None
"""The nodes that a selector matches, or all nodes."""
Location = int | SharedLocation
"""Where devices can be used. A number is the row of the one node that they are local to."""


class _Key(Value, frozen=True):
    """A large tuple that is hashed once."""

    parts: Hashable


class DeviceGroup:
    """The devices of one location, in the order that they are tried. A changed slice makes a new group."""

    __slots__ = ("_hardware", "_selector_keys", "_strings", "devices", "members", "problem")

    def __init__(self, members: Iterable[PoolDevice] = (), problem: str = "") -> None:
        self.members = tuple(members)
        self.devices = [member.device for member in self.members]
        self.problem = problem
        """Set if a pool with devices here is incomplete or invalid, so that the group may lack some."""
        by_device = [(it.device.hardware, it.problem, it.pool.has_binding_conditions) for it in self.members]
        self._hardware = share(_Key(tuple(by_device)))
        self._strings: dict[tuple[str, ...], frozenset[str | None]] = {}
        self._selector_keys: dict[Hashable, _Key] = {}

    def selector_key(self, reads: Reads | None) -> Hashable:
        """A key that is equal for two groups if selectors that read only `reads` cannot tell them apart.

        Claims that each select one GPU by its UUID differ only in that string, and most groups have no
        device with it. Such a group's key is the same for all those claims, so it is worked out once.
        """
        if reads is None:
            return self._hardware, attribute_columns(self.devices, None)
        if len(self._selector_keys) > _MAX_SELECTOR_KEYS:
            self._selector_keys.clear()
            self._strings.clear()
        strings = self._strings.get(reads.compared)
        if strings is None:
            found = [device.attributes.get(name) for name in reads.compared for device in self.devices]
            strings = self._strings[reads.compared] = frozenset([each.string for each in found if each])
        key = reads.values, reads.compared, reads.strings & strings
        selector_key = self._selector_keys.get(key)
        if selector_key is None:
            selector_key = share(_Key((self._hardware, attribute_columns(self.devices, reads))))
            self._selector_keys[share(key)] = selector_key
        return selector_key


class SharedAccess(NamedTuple):
    """The nodes, sorted into sets that can use the same shared locations."""

    set_of_row: Ints
    locations: list[tuple[SharedLocation, ...]]
    """For each set, the shared locations that its nodes can use."""


_EMPTY = DeviceGroup()


class DeviceInventory:
    def __init__(
        self,
        nodes: Nodes,
        matching: NodeMatching,
        use: Mapping[DeviceId, DeviceUse],
        earmarked: Mapping[DeviceId, DeviceUse],
    ) -> None:
        self._nodes, self._matching = nodes, matching
        self.use, self.earmarked = use, earmarked
        self._slices: dict[PoolId, dict[str, Slice]] = {}
        self._outdated: dict[PoolId, None] = {}
        self._pools: dict[PoolId, Pool] = {}
        self._locations: dict[PoolId, tuple[Location, ...]] = {}
        self._members: dict[Location, dict[PoolId, list[PoolDevice]]] = {}
        self._groups: dict[Location, DeviceGroup] = {}
        self._log: ChangeLog[Location] = ChangeLog()
        self.shared_access = nodes.memo(self._shared_access)

    def replace(self, old: Slice | None, new: Slice | None) -> None:
        """Pools are put together only when they are next read, so that listing their slices is linear."""
        for name in new.node_names() if new else ():
            self._nodes.retain(name)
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

    def use_changed(self, device: DeviceId) -> None:
        pool_id = device.driver, device.pool
        member = None if pool_id in self._outdated else self.find(device)
        if member and member.counters:
            member.pool.recount()
            for location in self._locations[pool_id]:
                self._log.add(location)
        elif member:
            self._log.add(self._location(member.nodes))

    def find(self, device: DeviceId) -> PoolDevice | None:
        pool_id = device.driver, device.pool
        if pool_id in self._outdated:
            self._rebuild(pool_id)
        pool = self._pools.get(pool_id)
        return pool.devices.get(device.device) if pool else None

    def version(self) -> int:
        """Brings every pool up to date. The number rises with each change of a device or of its use."""
        for pool_id in list(self._outdated):
            self._rebuild(pool_id)
            self._nodes.work.spend(20 + 3 * len(self._pools[pool_id].devices), "reading ResourceSlices")
        return self._log.version

    def changed_since(self, version: int) -> Iterator[Location]:
        """The changed locations. Of those that have lost all their devices, only the rows are listed."""
        return self._log.since(version)

    def __contains__(self, location: Location) -> bool:
        return location in self._members

    def group(self, location: Location) -> DeviceGroup:
        if location not in self._groups:
            if location not in self._members:
                return _EMPTY
            by_pool = self._members[location]
            self._groups[location] = DeviceGroup(
                (member for pool_id in sorted(by_pool) for member in by_pool[pool_id]),
                max(self._pools[pool_id].problem for pool_id in by_pool),
            )
        return self._groups[location]

    def overdrawn(self, result: Result) -> bool:
        """Whether the device of an allocation that is counted has been given out beyond what it has."""
        use, member = self.use.get(result.device), self.find(result.device)
        if result.admin or use is None:
            return False
        if use.contested:
            return True
        return member is not None and (
            any(use.consumed.get(name, 0) > each.value for name, each in member.device.capacities.items())
            or any(member.pool.left()[counter] < 0 for counter, _ in member.counters)
        )

    def _location(self, nodes: NodeSelection) -> Location:
        return self._nodes.rows[nodes] if isinstance(nodes, str) else nodes

    def _rebuild(self, pool_id: PoolId) -> None:
        del self._outdated[pool_id]
        before = self._locations.pop(pool_id, ())
        for location in before:
            del self._members[location][pool_id]
        if self._slices[pool_id]:
            self._add(pool_id, Pool(self._slices[pool_id].values(), self.use, self.earmarked))
        else:
            del self._slices[pool_id]
            self._pools.pop(pool_id, None)
        for location in dict.fromkeys(before + self._locations.get(pool_id, ())):
            self._groups.pop(location, None)
            self._log.add(location)
            if not self._members[location]:
                del self._members[location]
                if not isinstance(location, int):  # Rows are reused, but selectors would pile up.
                    self._log.forget(location)

    def _add(self, pool_id: PoolId, pool: Pool) -> None:
        parts: dict[NodeSelection, list[PoolDevice]] = {nodes: [] for nodes in pool.node_selections}
        for member in pool.devices.values():
            parts[member.nodes].append(member)
        self._pools[pool_id], self._locations[pool_id] = pool, tuple(map(self._location, parts))
        for location, members in zip(self._locations[pool_id], parts.values(), strict=True):
            self._members.setdefault(location, {})[pool_id] = members

    def _shared_access(self, shared: tuple[SharedLocation, ...]) -> SharedAccess:
        set_of_row = np.zeros(len(self._nodes), dtype=np.int64)
        locations: list[tuple[SharedLocation, ...]] = [()]
        for location in shared:
            usable = True if location is None else self._matching.selected(location)
            splits, set_of_row = np.unique(2 * set_of_row + usable, return_inverse=True)
            locations = [locations[split // 2] + (location,) * (split % 2) for split in splits.tolist()]
        return SharedAccess(set_of_row, locations)
