"""Which of the nodes in use are worth keeping: a cheap set of them that has room for all of their pods.

Choosing the cheapest such set is a covering problem, and this is the greedy answer to it. It takes one node
at a time, each the one that gives the most for its cost of whatever is scarcest so far. So a workload that is
heavy on memory gets memory nodes, and one in between gets a mix of types.

Rules other than resources are not considered. The answer only steers pods, and the filters still judge each.
"""

from typing import NamedTuple

import numpy as np

from stowage.state.arrays import Floats, Ints, Mask

# Room is measured as a share of what all the pods request, so nodes with a room of 1 would be exactly full.
_ENOUGH = 1.12
"""A node is kept if the nodes before it, and half of it, have less room than this.

The margin is for the surge of rollouts. With less, surge pods spill onto small nodes that then stay in use.
"""
_USEFUL = 1.15
"""Room beyond this is worth nothing, so the last nodes to be chosen are small ones."""
_LEAST_USEFUL = 0.02
"""What a node counts for once there is room enough. From there on, the cheapest come first."""
_RANKED = 1.3
"""The search stops here, and leaves the remaining nodes in the order that they then have."""

_RESOURCE_BIAS = 16
_ZONE_BIAS = 8
"""How sharply a resource or a zone loses its worth once it is ahead of the scarcest one."""
_FULLNESS_BONUS = 0.15
"""Of two like nodes the fuller is kept. Fewer pods then have to turn over, and the choice does not flap."""
_SIZE_BONUS = 0.2
"""The exponent of a bonus for size. Each node has a remnant that no pod fits, so fewer waste less."""
_STEPS = 48
"""In a large cluster several nodes are taken in each step, so that there are about this many steps."""


class NodesInUse(NamedTuple):
    """Each array has one entry for each node. `room` and `load` have such a row for each resource."""

    room: Floats
    load: Floats
    cost: Floats
    discount: Floats
    """What the cost is multiplied by, to allow for the chance that the node stays whatever we do."""
    zone: Ints


class Ranking(NamedTuple):
    order: Ints
    """The nodes' indexes, from the most worth keeping to the least."""
    kept: Mask


def rank(nodes: NodesInUse) -> Ranking:
    count = len(nodes.cost)
    demand = nodes.load.sum(axis=1)
    wanted = demand > 0
    room = nodes.room[wanted] / demand[wanted, None]
    if not wanted.any() or room.sum(axis=1).min() <= _ENOUGH:
        return Ranking(np.arange(count), np.ones(count, dtype=np.bool_))

    fullness = np.minimum(nodes.load / np.maximum(nodes.room, 1), 1).max(axis=0)
    merit = (1 + _FULLNESS_BONUS * fullness) * nodes.cost ** (_SIZE_BONUS - 1) / nodes.discount
    zone = np.unique(nodes.zone, return_inverse=True)[1]
    order = _order_greedily(room, merit, zone)

    ordered = room.take(order, axis=1)
    kept = np.zeros(count, dtype=np.bool_)
    kept[order] = (ordered.cumsum(axis=1) - ordered / 2).min(axis=0) < _ENOUGH
    # Services are spread over zones, so each zone keeps its best node however small the workload is.
    kept[order[np.unique(zone[order], return_index=True)[1]]] = True
    return Ranking(order, kept)


def _order_greedily(room: Floats, merit: Floats, zone: Ints) -> Ints:
    """Take the node that adds most of the scarcest resource and zone for its `merit`, and look again."""
    zones = int(zone.max()) + 1
    in_zone = np.zeros((zones, len(room)))
    left = np.ones(len(merit), dtype=np.bool_)
    batch = max(len(merit) // _STEPS, 1)
    chosen: list[Ints] = []
    while True:
        covered = in_zone.sum(axis=0)
        least = covered.min()
        value = _scarcity(covered, _RESOURCE_BIAS) @ np.minimum(room, max(_USEFUL - least, _LEAST_USEFUL))
        value *= merit * _scarcity(in_zone.min(axis=1) * zones, _ZONE_BIAS).take(zone)
        indexes = left.nonzero()[0]
        losses = -value.take(indexes)
        if least >= _RANKED or len(indexes) <= batch:
            return np.concatenate([*chosen, indexes.take(losses.argsort(kind="stable"))])
        taken = indexes.take(losses.argpartition(batch - 1)[:batch])
        chosen.append(taken)
        left[taken] = False
        np.add.at(in_zone, zone.take(taken), room.take(taken, axis=1).T)


def _scarcity(covered: Floats, bias: float) -> Floats:
    """1 for whatever is covered least, and less for the rest. The cap keeps it from rounding to zero."""
    scarcity: Floats = np.exp(-bias * np.minimum(covered - covered.min(), 1))
    return scarcity
