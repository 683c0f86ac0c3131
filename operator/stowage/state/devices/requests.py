"""The requests of a pod's unallocated claims, and devices reduced to what bears on those requests.

A `Candidate` has no name, and no attribute that the claims do not ask about. So nodes with the same hardware
and the same devices in use have equal candidates, and one search answers for them all.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import repeat
from typing import NamedTuple

from stowage.model.devices.claim_spec import ClaimSpec, Option
from stowage.model.devices.classes import DeviceClass
from stowage.model.devices.device import Attribute, Device
from stowage.model.devices.expressions import Failure, attribute_columns, attributes_read, selects
from stowage.model.meta import Value, share
from stowage.model.pod_claims import Take
from stowage.model.taints import Taint, tolerated
from stowage.state.devices.inventory import DeviceGroup
from stowage.state.devices.pools import PoolDevice
from stowage.state.devices.taints import Taints
from stowage.state.work import Work

SELECTORS = "the CEL selectors"
_MAX_REMEMBERED = 1024
Amounts = tuple[tuple[str, int], ...]
"""An amount for each of a device's capacities, by name."""
Values = frozenset[Hashable]
"""The values of one attribute of one device. Empty if the device lacks the attribute."""


class Match(NamedTuple):
    """How a device that an option selects would serve it."""

    usable: bool = True
    consumed: Amounts = ()
    takes: tuple[Take, ...] = ()
    failure: str = ""
    """Set if a selector failed, so that it is unknown whether the option selects the device."""
    of_class: str = ""
    """The class whose selector failed, unless it was the claim's own."""


class Candidate(Value, frozen=True):
    matches: tuple[Match | None, ...]
    """One for each of `RequestSet.options`."""
    values: tuple[Values, ...]
    """One for each of `RequestSet.constraints`."""
    shareable: bool
    problem: str
    tried_last: bool
    """Its pool has binding conditions, which would keep the pod waiting."""
    taken: bool = False
    room: Amounts = ()
    """What is left of a shareable device's capacities."""
    counters: tuple[tuple[Hashable, int, int], ...] = ()
    """Each counter, what using the device would newly consume of it, and what is left."""


class ClaimOption(NamedTuple):
    claim: int
    option: Option
    constraints: tuple[int, ...]
    rank: int
    """The position of a `firstAvailable` subrequest in its list, or -1 for an exact request."""
    twin: int
    """The first option of the claim that differs from this one in name only. It may be this one."""


class RequestSet:
    def __init__(
        self, claims: tuple[ClaimSpec, ...], classes: Mapping[str, DeviceClass], taints: Taints, work: Work
    ) -> None:
        self._classes, self._taints, self._work = classes, taints, work
        self.claims = len(claims)
        self.constraints = [each for spec in claims for each in spec.constraints]
        self.options: list[ClaimOption] = []
        self.requests: list[range] = []
        """Each request, as the positions of its options."""
        self._list_options(claims)
        self.always_bound = [self._always_bound(each) for each in range(len(self.constraints))]
        """For each constraint, how many devices it must hold for, by the options that have no alternative."""
        options = [each.option for each in self.options]
        self.wants_all = any(option.number is None for option in options)
        self.sees_taken = self.wants_all or any(option.admin for option in options)
        """Whether a device that another claim holds can bear on the result."""
        selectors = (it for each in options for it in classes[each.device_class].selectors + each.selectors)
        self._reads = attributes_read(selectors, self._spend_on_selector)
        self._by_group: dict[Hashable, tuple[Candidate | None, ...]] = {}
        self._by_device: dict[Hashable, tuple[Match | None, ...]] = {}

    def candidates(self, group: DeviceGroup, *, numbered: bool) -> tuple[Candidate | None, ...]:
        """Each of the group's devices as if it were unused, or `None` where no option selects it.

        A constraint asks only which devices have equal values. With `numbered`, the values are replaced by
        numbers in order of appearance, so that nodes are alike even though their GPUs' UUIDs differ.
        """
        values = tuple([_values(group, each.attribute, numbered) for each in self.constraints])
        taints = tuple(map(self._taints.on, group.members)) if self._taints.has_rules() else ()
        key = group.selector_key(self._reads), values, taints
        found = self._by_group.get(key)
        if found is None:
            by_device = zip(*values, strict=True) if values else repeat(())
            found = tuple(map(self._candidate, group.members, by_device))
            if len(self._by_group) >= _MAX_REMEMBERED:
                self._by_group.clear()
            self._by_group[key] = found
            self._work.spend(5 * len(found))
        return found

    def _list_options(self, claims: tuple[ClaimSpec, ...]) -> None:
        first_constraint, twins = 0, dict[Hashable, int]()
        for claim, spec in enumerate(claims):
            own = list(enumerate(spec.constraints, first_constraint))
            first_constraint += len(own)
            for options in spec.requests:
                self.requests.append(range(len(self.options), len(self.options) + len(options)))
                for rank, option in enumerate(options):
                    bound = tuple(position for position, each in own if option.is_among(each.requests))
                    twin = twins.setdefault((claim, option._replace(name=""), bound), len(self.options))
                    self.options.append(
                        ClaimOption(claim, option, bound, rank if option.is_subrequest else -1, twin)
                    )

    def _always_bound(self, constraint: int) -> Counter[int]:
        counts = Counter[int]()
        for each in (self.options[request[0]] for request in self.requests if len(request) == 1):
            if constraint in each.constraints and each.option.number:
                counts[each.twin] += each.option.number
        return counts

    def _candidate(self, member: PoolDevice, values: tuple[Values, ...]) -> Candidate | None:
        device, taints = member.device, self._taints.on(member)
        key = device.hardware, attribute_columns((device,), self._reads), member.problem, taints
        matches = self._by_device.get(key)
        if matches is None:
            found: list[Match | None] = []
            for position, each in enumerate(self.options):
                is_twin = each.twin < position
                found.append(found[each.twin] if is_twin else self._match(each.option, member, taints))
            if len(self._by_device) >= _MAX_REMEMBERED:
                self._by_device.clear()
            matches = self._by_device[key] = tuple(found)
            self._work.spend(5 * sum(1 + len(each.option.selectors) for each in self.options))
        if not any(matches):
            return None
        tried_last = member.pool.has_binding_conditions
        return share(Candidate(matches, values, device.shareable, member.problem, tried_last))

    def _spend_on_selector(self, microseconds: float) -> None:
        self._work.spend(microseconds, SELECTORS)

    def _match(self, option: Option, member: PoolDevice, taints: tuple[Taint, ...]) -> Match | None:
        device, of_class = member.device, option.device_class
        for owner, expressions in (of_class, self._classes[of_class].selectors), ("", option.selectors):
            verdict = selects(expressions, device, self._spend_on_selector)
            if isinstance(verdict, Failure):
                return Match(usable=False) if member.problem else Match(failure=verdict, of_class=owner)
            if not verdict:
                return None
        consumed = _consumed(option, device)
        if consumed is None:
            return None
        usable = not member.problem and all(
            taint.effect not in ("NoSchedule", "NoExecute") or tolerated(taint, option.tolerations)
            for taint in taints
        )
        return Match(usable, consumed, device.takes(dict(consumed)))


def _values(group: DeviceGroup, name: str, numbered: bool) -> tuple[Values, ...]:
    column = [device.attributes.get(name) for device in group.devices]
    numbers: dict[Hashable, int] = {}
    distinct: dict[Attribute | None, Values] = {}
    for attribute in dict.fromkeys(column):
        elements = attribute.elements() if attribute else []
        distinct[attribute] = frozenset(
            [numbers.setdefault(each, len(numbers)) for each in elements] if numbered else elements
        )
    return tuple(map(distinct.__getitem__, column))


def _consumed(option: Option, device: Device) -> Amounts | None:
    """What a share takes of each capacity. Of an exclusive device, a request only asks a least size."""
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
