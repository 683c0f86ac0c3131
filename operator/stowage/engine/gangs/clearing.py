"""Finds where a gang would fit once some pods were gone, and where that costs least.

Preemption and the reservation of room both ask this. They differ in which pods may go and in what that costs.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from stowage.engine.gangs.domains import Area, rank, required_domains
from stowage.engine.gangs.parts import parts_of
from stowage.engine.gangs.request import Places
from stowage.engine.gangs.room import Room
from stowage.engine.gangs.search import fill_area
from stowage.engine.gangs.trial import RoomMaker, Searching, Trial
from stowage.model.pod import Pod
from stowage.state.arrays import Ints, Mask

Cost = tuple[float, ...]
"""Compared in order, and less is better. All zeros means that nothing could be cheaper."""


class Clearer(RoomMaker, Protocol):
    patience: int
    """Once the gang fits somewhere, other domains are tried until the filters have run this often."""

    def freed(self, resource: str) -> Ints:
        """How much of the resource each node would get back if every pod that may go were gone."""

    def cost(self, removed: list[Pod]) -> Cost: ...


class Clearing(NamedTuple):
    cost: Cost
    places: Places
    """Each member and its node, in an order in which they can be placed."""
    removed: list[Pod]
    domain: Mask


def cheapest_clearing(
    trial: Trial, clearer: Clearer, room_now: Room, among: Mask | None = None
) -> Searching[Clearing | None]:
    """On these nodes, or on all. Leaves the trial as it was at its start."""
    request = trial.request
    room = trial.room(request.members, clearer.freed)
    best: Clearing | None = None
    enough = trial.passes + clearer.patience
    for partition, confine_all in _partitions(trial):
        domains = partition if among is None else partition * among
        # The domain that is nearest to holding the gang as it is will probably need the least cleared.
        free_now = np.bincount(domains, room_now.footprint.slots)
        for number in sorted(
            rank(room, domains, request.needed, confine_all=confine_all), key=lambda each: -free_now[each]
        ):
            found = yield from clear(trial, clearer, room, domains == number)
            if found and (best is None or found.cost < best.cost):
                best = found
            if best and (trial.passes > enough or not any(best.cost)):
                break
        if best:
            break
    return best


def clear(trial: Trial, clearer: Clearer, room: Room, domain: Mask) -> Searching[Clearing | None]:
    """Place the gang in one domain, taking pods off for each member that lacks room. Then undo the trial."""
    trial.room_maker, found = clearer, None
    if (yield from fill_area(trial, room, Area(domain), trial.request.needed, clearer.freed)):
        places = [(member, choice.node) for member, choice in trial.placed]
        found = Clearing(clearer.cost(trial.removed), places, trial.removed.copy(), domain)
    trial.room_maker = None
    trial.rollback(trial.start)
    return found


def _partitions(trial: Trial) -> Iterator[tuple[Ints, bool]]:
    """The nodes' domains, and whether all members must be in one. Those of pod affinity come first."""
    request = trial.request
    required = required_domains(trial.cluster, request.topology, request.anchors)
    first, *others = parts_of(request.members, trial.cluster.namespaces)
    if first.labels and not others:
        tied = trial.cluster.domains.shared(first.labels)
        both = np.unique(required * (tied.max() + 1) + tied, return_inverse=True)[1] + 1
        yield both * ((required > 0) & (tied > 0)), True
    yield required, False
