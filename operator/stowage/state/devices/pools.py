"""A resource pool: the slices of its newest generation, read as one set of devices and shared counters."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import msgspec

from stowage.model.devices.device import Device, DeviceId, NodeSelection
from stowage.model.devices.slices import Slice
from stowage.model.meta import Value, share
from stowage.state.devices.tracker import DeviceUse

CounterId = tuple[int, str, str]
"""Within a pool: the position of the slice that defines the counter, its set and its name."""
Consumption = tuple[tuple[CounterId, int], ...]
INCOMPLETE = "node(s) had a resource pool that is being updated"
INVALID = "node(s) had a resource pool with duplicate device names"
UNKNOWN_COUNTER = "node(s) had a device that consumes an unknown counter"


class PoolDevice(msgspec.Struct, frozen=True, eq=False):
    """A device, with what follows from the pool that it is in."""

    id: DeviceId
    device: Device
    nodes: NodeSelection
    counters: Consumption
    problem: str
    """Why it must not be allocated, if so."""
    pool: "Pool"


class _CounterIds(Value, frozen=True):
    """The counters that a pool defines. Pools of one type of node have the same."""

    ids: tuple[CounterId, ...]


@lru_cache(4096)
def _consumption(
    stated: tuple[tuple[str, str, int], ...], position: int, defined: _CounterIds
) -> Consumption:
    """Up to Kubernetes 1.34 a counter set is in its devices' slice, and after that in any of the pool."""
    homes = {group: home for home, group, _ in defined.ids}
    homes |= {group: home for home, group, _ in defined.ids if home == position}
    found = (((homes.get(group, -1), group, name), amount) for group, name, amount in stated)
    known = set(defined.ids)
    return tuple(each for each in found if each[0] in known)


class Pool:
    """Only what is left of its counters ever changes. A change of any of its slices makes a new `Pool`."""

    def __init__(
        self,
        published: Iterable[Slice],
        use: Mapping[DeviceId, DeviceUse],
        earmarked: Mapping[DeviceId, DeviceUse],
    ) -> None:
        ordered = sorted(published, key=lambda each: each.key)
        generation = max(each.generation for each in ordered)
        slices = [each for each in ordered if each.generation == generation]
        listed = [device for each in slices for device, _ in each.devices]
        complete = len(slices) == slices[0].slices_in_pool
        unique = len({device.name for device in listed}) == len(listed)
        self.problem = INVALID if not unique else "" if complete else INCOMPLETE
        """Why none of its devices may be allocated, if so (pools_incubating.go, since Kubernetes 1.35)."""
        self.has_binding_conditions = any(device.binding_conditions for device in listed)
        self._use, self._earmarked = use, earmarked
        self.limits: dict[CounterId, int] = {
            (position, group, name): amount
            for position, each in enumerate(slices)
            for group, counters in each.counter_sets.items()
            for name, amount in counters.items()
        }
        self._counter_ids = share(_CounterIds(tuple(self.limits)))
        self._left: dict[bool, dict[CounterId, int]] = {}
        self.devices = {
            device.name: self._member(position, each, device, nodes)
            for position, each in enumerate(slices)
            for device, nodes in each.devices
        }
        self.node_selections = {each.nodes for each in slices} | {it.nodes for it in self.devices.values()}

    def in_use(self, member: PoolDevice) -> bool:
        """Whether the device is allocated, or earmarked for a nominated pod."""
        return member.id in self._use or member.id in self._earmarked

    def left(self, *, less_earmarks: bool = False) -> Mapping[CounterId, int]:
        """What is left of each counter. A device in use consumes its amounts once, however many share it."""
        if less_earmarks not in self._left:
            left = self._left[less_earmarks] = dict(self.limits)
            for member in self.devices.values():
                if member.id in self._use or (less_earmarks and member.id in self._earmarked):
                    for counter, amount in member.counters:
                        left[counter] -= amount
        return self._left[less_earmarks]

    def recount(self) -> None:
        self._left.clear()

    def _member(self, position: int, home: Slice, device: Device, nodes: NodeSelection) -> PoolDevice:
        counters = _consumption(device.counters, position, self._counter_ids) if device.counters else ()
        problem = self.problem
        if not problem and (field := device.unsupported or home.unsupported):
            problem = f"node(s) had a device with {field}, which Stowage does not support"
        elif not problem and len(counters) < len(device.counters):
            problem = UNKNOWN_COUNTER
        device_id = DeviceId._make((home.driver, home.pool, device.name))
        return PoolDevice(device_id, device, nodes, counters, problem, self)
