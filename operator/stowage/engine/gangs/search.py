"""Finds a node for every member that a gang needs, in a trial that the caller then commits or rolls back."""

import numpy as np

from stowage.engine.gangs.backtracking import Backtracking
from stowage.engine.gangs.domains import Area, areas, rank, required_domains
from stowage.engine.gangs.parts import Part, parts_of
from stowage.engine.gangs.room import Freed, Room
from stowage.engine.gangs.trial import Searching, Trial
from stowage.state.arrays import Ints, Mask

_REORDERINGS = 3
"""How often members that found no node are moved to the front for another try."""


def find_nodes(trial: Trial, room: Room) -> Searching[bool]:
    """Place all members if that can be done. Otherwise place as many as fit, if those are enough."""
    request = trial.request
    domains = required_domains(trial.cluster, request.topology, request.anchors)
    backtracking = Backtracking(trial, room)
    for goal in dict.fromkeys((room.size, request.needed)):
        for number in rank(room, domains, goal):
            for area in areas(trial.cluster, room, request.topology, request.anchors, domains == number):
                if (yield from fill_area(trial, room, area, goal)):
                    return True
                if (yield from backtracking.search(area, goal)):
                    return True
    return False


def fill_area(trial: Trial, room: Room, area: Area, goal: int, freed: Freed | None = None) -> Searching[bool]:
    """Place at least `goal` members without going back on any choice of node, or else place none."""
    start = trial.mark()
    parts = parts_of(trial.request.members, trial.cluster.namespaces)
    spare = room.size - goal
    for part in parts:
        part_room = room if len(parts) == 1 else trial.room(part.members, freed)
        before = len(trial.placed)
        if not (yield from _fill_part(trial, part, part_room, area, len(part.members) - spare)):
            trial.rollback(start)
            return False
        spare -= len(part.members) - (len(trial.placed) - before)
    return True


def tied_domains(trial: Trial, part: Part, room: Room, among: Mask) -> Ints:
    """The domains that a part's pod affinity could keep it in, and in which one of its members may start."""
    domains = trial.cluster.domains.shared(part.labels) * among
    if trial.room_maker:
        return domains
    starts = np.logical_or.reduce(
        [trial.transaction.feasible(shape.sample, shape.profile, among) for shape in room.shapes]
    )
    return np.where(np.isin(domains, domains[starts]), domains, 0)


def _fill_part(trial: Trial, part: Part, room: Room, area: Area, goal: int) -> Searching[bool]:
    if part.labels:
        domains = tied_domains(trial, part, room, area.domain if area.near is None else area.near)
        for number in rank(room, domains, goal, confine_all=True):
            if (yield from _fill(trial, room, Area(area.domain, domains == number), goal)):
                return True
    # Affinity does not always mean one domain: each worker may need only to be near some server.
    return (yield from _fill(trial, room, area, goal))


def _fill(trial: Trial, room: Room, area: Area, goal: int) -> Searching[bool]:
    start = trial.mark()
    # Where not all members need fit, the rare ones go first: a job is of no use without its launcher.
    shapes = room.shapes if goal == room.size else sorted(room.shapes, key=len)
    for _ in range(1 + _REORDERINGS):
        left = yield from trial.fill(shapes, area, goal)
        if room.size - len(left) >= goal:
            return True
        trial.rollback(start)
        stuck = next(shape for shape in shapes if any(member is left[0] for member in shape.members))
        # Members of one shape differ if each has a volume, which may be on a node that another member took.
        own_volumes = bool(left[0].volumes) and stuck.members[0] is not left[0]
        if stuck is shapes[0] and not own_volumes:
            break
        keys = {member.key for member in left}
        stuck.members.sort(key=lambda member: member.key not in keys)
        shapes = [stuck, *(shape for shape in shapes if shape is not stuck)]
    return False
