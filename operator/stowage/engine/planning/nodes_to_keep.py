"""Guesses at a cheap set of nodes that has room for all of the candidates' pods.

A guess looks only at totals of resources. It guides an attempt, which applies the real rules to each move.
"""

from collections.abc import Generator, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from stowage.engine.planning.survey import Survey
from stowage.model.node import ZONE
from stowage.state.arrays import Floats, Mask

MOST_TO_START = 0.8
"""Empty nodes are put into use only if they cost at most this share of the node that they replace."""
_ZONE_BONUS = 0.1
"""How much more a node is worth in a zone with no node kept so far than in one that has its share."""


class Guess(NamedTuple):
    fill: float
    """The share of a node that pods are expected to fill."""
    crowding_bonus: float
    """How much more a node is worth keeping for having many pods, which then need not move."""
    shape_tolerance: float
    """How far the shape of a node's free room may be from that of the average pod, and still be filled."""
    noise: float = 0.0
    """The largest random bonus to a node's worth, so that guesses differ where nodes are nearly level."""
    use_empty_nodes: bool = False


def guesses() -> Iterator[Guess]:
    """The first is the one that does best alone, which is all that a large cluster gets."""
    yield Guess(fill=1.0, crowding_bonus=0.1, shape_tolerance=3)
    fills, bonuses, tolerances = cycle((0.98, 1.0, 0.95)), cycle((0.2, 0.05)), cycle((4, 2.5, 6, 2, 3))
    for use_empty_nodes in cycle((True, False, False, False)):
        yield Guess(next(fills), next(bonuses), next(tolerances), 0.05, use_empty_nodes)


def nodes_to_keep(survey: Survey, guess: Guess, lots: "np.random.Generator") -> Generator[None, None, Mask]:
    pods, hourly = survey.demand.on_rows("pods"), survey.hourly
    in_use, candidates = survey.cluster.replicas.in_use(), pods > 0
    choices = candidates
    if guess.use_empty_nodes:
        choices = choices | (~in_use & (hourly <= MOST_TO_START * hourly[candidates].max()))
    cost: Floats = np.maximum(hourly, 1e-9)
    crowding = pods / cost / (pods.sum() / cost[candidates].sum())
    bonus = guess.crowding_bonus * crowding.clip(max=3) + guess.noise * lots.random(len(cost))
    room = survey.demand.room(guess.fill * (1 - survey.options.headroom), guess.shape_tolerance)
    staying = survey.receivers & in_use & ~candidates
    return _add_until_enough(survey, staying, choices & survey.receivers, (1 + bonus) / cost, room)


def _add_until_enough(
    survey: Survey, staying: Mask, choices: Mask, worth: Floats, room: Floats
) -> Generator[None, None, Mask]:
    """Add nodes from `choices` to those that are staying, until each group of pods has room in total.

    The next node is the one that covers most of what the group still lacks, in the proportions in which it
    lacks it, times the node's `worth`.
    """
    cluster, demand = survey.cluster, survey.demand
    resources, kept = list(demand.requests), staying.copy()
    zones = cluster.nodes.label(ZONE).ids
    size = cluster.nodes.resource("cpu").allocatable
    for group in demand.groups():
        yield
        lacking = np.array([group.requests[name] for name in resources], dtype=np.float64)
        lacking = _take_room(room, kept & group.eligible, lacking)
        open_rows = np.flatnonzero(choices & group.eligible & ~kept)
        offered, value, zone = room[:, open_rows], worth[open_rows], zones[open_rows]
        kept_by_zone = np.bincount(zones, size * (kept & group.eligible))
        while (wanted := lacking > 0).any() and value.any():
            yield
            covered = (offered[wanted] / lacking[wanted, None]).min(axis=0).clip(max=1)
            behind = (kept_by_zone.max() - kept_by_zone) / max(kept_by_zone.max(), 1)
            merit = covered * value * (1 + _ZONE_BONUS * behind).take(zone)
            best = int(merit.argmax())
            if not merit[best]:
                break
            row, taken = open_rows[best], np.minimum(offered[:, best], lacking)
            kept[row], value[best] = True, 0
            kept_by_zone[zones[row]] += size[row]
            room[:, row] -= taken
            lacking -= taken
    return kept


def _take_room(room: Floats, rows: Mask, needed: Floats) -> Floats:
    """Take what is needed evenly from these rows, and return what they lack."""
    total = room[:, rows].sum(axis=1)
    room[:, rows] *= (1 - needed / np.maximum(total, 1)).clip(0)[:, None]
    lacking: Floats = (needed - total).clip(0)
    return lacking
