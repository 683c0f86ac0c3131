"""A pod's unallocated claims as one question, and devices reduced to what bears on it.

A `Candidate` has no name and no attribute that is not asked about, so nodes that are alike and alike in use
come out equal, and one search answers for them all.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from stowage.model.devices.claim_spec import ClaimSpec, Option
from stowage.model.devices.classes import DeviceClass
from stowage.model.devices.device import Attribute, Device
from stowage.model.devices.expressions import Failure, attribute_columns, attributes_read, selects
from stowage.model.meta import Value, share
from stowage.model.pod_claims import Take
from stowage.model.taints import Taint, tolerated
from stowage.state.devices.pools import PoolDevice
from stowage.state.devices.taints import Taints

_MAX_CANDIDATES = 1024
Consumed = tuple[tuple[str, int], ...]


class Offer(NamedTuple):
    """How a device that an option selects would serve it."""

    usable: bool = True
    consumed: Consumed = ()
    takes: tuple[Take, ...] = ()
    failure: str = ""
    """Set if it is unknown whether the option selects the device."""
    of_class: str = ""
    """The class whose selector failed, unless it was the claim's own."""


class Candidate(Value, frozen=True):
    offers: tuple[Offer | None, ...]
    """One for each of the question's asks."""
    values: tuple[Attribute | None, ...]
    """One for each of its constraints."""
    shareable: bool
    obstacle: str
    taken: bool = False
    room: Consumed = ()
    """What is left of a shareable device's capacities."""
    counters: tuple[tuple[Hashable, int, int], ...] = ()
    """Each counter, what using the device would newly consume of it, and what is left."""


class Ask(NamedTuple):
    claim: int
    option: Option
    constraints: tuple[int, ...]


class RequestSet:
    def __init__(
        self, claims: tuple[ClaimSpec, ...], classes: Mapping[str, DeviceClass], taints: Taints
    ) -> None:
        self._classes, self._taints = classes, taints
        self.claims = len(claims)
        self.constraints = [each for wants in claims for each in wants.constraints]
        self.asks: list[Ask] = []
        self.requests: list[range] = []
        """Each request, as the places of its options among the asks."""
        first = 0
        for claim, wants in enumerate(claims):
            own = list(enumerate(wants.constraints, first))
            first += len(own)
            for options in wants.requests:
                self.requests.append(range(len(self.asks), len(self.asks) + len(options)))
                for option in options:
                    binding = tuple(place for place, each in own if option.is_among(each.requests))
                    self.asks.append(Ask(claim, option, binding))
        self.wants_all = any(ask.option.number is None for ask in self.asks)
        self.sees_taken = self.wants_all or any(ask.option.admin for ask in self.asks)
        """Whether a device that another claim holds can bear on the answer."""
        asked = [ask.option for ask in self.asks]
        read = attributes_read(
            it for each in asked for it in classes[each.device_class].selectors + each.selectors
        )
        self._reads = read and read._replace(
            values=(*read.values, *(it.attribute for it in self.constraints))
        )
        self._candidates: dict[Hashable, Candidate | None] = {}

    def candidate(self, stock: PoolDevice) -> Candidate | None:
        """The device as if unused, or `None` if no option selects it."""
        taints = self._taints.on(stock)
        key = stock.device.hardware, attribute_columns((stock.device,), self._reads), stock.obstacle, taints
        try:
            return self._candidates[key]
        except KeyError:
            if len(self._candidates) >= _MAX_CANDIDATES:
                self._candidates.clear()
            return self._candidates.setdefault(key, self._candidate(stock, taints))

    def _candidate(self, stock: PoolDevice, taints: tuple[Taint, ...]) -> Candidate | None:
        device, offers = stock.device, tuple(self._offer(ask.option, stock, taints) for ask in self.asks)
        values = tuple(device.attributes.get(each.attribute) for each in self.constraints)
        return share(Candidate(offers, values, device.shareable, stock.obstacle)) if any(offers) else None

    def _offer(self, option: Option, stock: PoolDevice, taints: tuple[Taint, ...]) -> Offer | None:
        device, of_class = stock.device, option.device_class
        for owner, expressions in (of_class, self._classes[of_class].selectors), ("", option.selectors):
            verdict = selects(expressions, device)
            if isinstance(verdict, Failure):
                return Offer(usable=False) if stock.obstacle else Offer(failure=verdict, of_class=owner)
            if not verdict:
                return None
        consumed = _consumed(option, device)
        if consumed is None:
            return None
        usable = not stock.obstacle and all(
            taint.effect not in ("NoSchedule", "NoExecute") or tolerated(taint, option.tolerations)
            for taint in taints
        )
        return Offer(usable, consumed, device.takes(dict(consumed)))


def _consumed(option: Option, device: Device) -> Consumed | None:
    """What a share takes of each capacity. Of an exclusive device, requests only ask a size."""
    requested = dict(option.capacities)
    if not requested.keys() <= device.capacities.keys():
        return None
    consumed = []
    for name, capacity in device.capacities.items():
        amount = capacity.consumed(requested.get(name))
        if amount is None or amount > capacity.value:
            return None
        consumed.append((name, amount))
    return tuple(consumed) if device.shareable else ()
