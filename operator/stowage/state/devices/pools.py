"""A pool: the slices of its newest generation, read as one set of devices and shared counters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stowage.model.devices.device import Device, DeviceId, NodeSelection
from stowage.model.devices.slices import Slice
from stowage.state.devices.tracker import Use

CounterId = tuple[int, str, str]
"""Within a pool: the place of the slice that defines it, its set and its name."""
INCOMPLETE = "node(s) had a resource pool that is being updated"
INVALID = "node(s) had a resource pool with duplicate device names"


class PoolDevice(NamedTuple):
    """A device in its pool."""

    id: DeviceId
    device: Device
    nodes: NodeSelection
    counters: tuple[tuple[CounterId, int], ...]
    obstacle: str
    """Why it must not be allocated, if so."""
    pool: "Pool"


def _unsupported(field: str) -> str:
    return field and f"node(s) had a device with {field}, which Stowage does not support"


class Pool:
    """Never changed, but for what is left of its counters: a change of any slice makes a new one."""

    def __init__(
        self, published: Iterable[Slice], use: Mapping[DeviceId, Use], earmarked: Mapping[DeviceId, Use]
    ) -> None:
        ordered = sorted(published, key=lambda each: each.key)
        generation = max(each.generation for each in ordered)
        slices = [each for each in ordered if each.generation == generation]
        names = Counter(device.name for each in slices for device, _ in each.devices)
        complete = len(slices) == slices[0].slices_in_pool
        self.flaw = INVALID if names.total() > len(names) else "" if complete else INCOMPLETE
        """Why not all its devices are known, if so."""
        self.reaches = {each.nodes for each in slices}
        self._use, self._earmarked = use, earmarked
        self._limits: dict[CounterId, int] = {
            (place, group, name): amount
            for place, each in enumerate(slices)
            for group, counters in each.counter_sets.items()
            for name, amount in counters.items()
        }
        self._homes = {group: place for place, group, _ in self._limits}
        self._left: dict[bool, dict[CounterId, int]] = {}
        self.stock = {
            device.name: self._stock(place, each, device, nodes)
            for place, each in enumerate(slices)
            for device, nodes in each.devices
        }
        self.reaches.update(each.nodes for each in self.stock.values())

    def left(self, *, less_earmarks: bool = False) -> Mapping[CounterId, int]:
        """Of each counter. A device in use consumes its amounts once, however many share it."""
        if less_earmarks not in self._left:
            left = self._left[less_earmarks] = dict(self._limits)
            for stock in self.stock.values():
                if stock.id in self._use or (less_earmarks and stock.id in self._earmarked):
                    for counter, amount in stock.counters:
                        left[counter] -= amount
        return self._left[less_earmarks]

    def recount(self) -> None:
        self._left.clear()

    def _stock(self, place: int, home: Slice, device: Device, nodes: NodeSelection) -> PoolDevice:
        # Up to Kubernetes 1.34 a counter set is in its devices' slice, and after that in any of the pool's.
        stated = [
            ((place if group in home.counter_sets else self._homes.get(group, -1), group, name), amount)
            for group, name, amount in device.counters
        ]
        counters = tuple(each for each in stated if each[0] in self._limits)
        obstacle = _unsupported(
            device.unsupported or home.unsupported or "bindingConditions" * bool(device.binding_conditions)
        )
        if self.flaw == INVALID or (stated and self.flaw):  # An unseen device may be using the counters.
            obstacle = self.flaw
        elif len(counters) < len(stated):
            obstacle = "node(s) had a device that consumes an unknown counter"
        return PoolDevice(
            DeviceId(home.driver, home.pool, device.name), device, nodes, counters, obstacle, self
        )
