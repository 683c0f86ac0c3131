"""What is kept for pods of shapes not yet seen: CPU and memory beside each free unit, and whole nodes.

Pods seldom arrive in random order, so those seen so far may all be alike. These costs are in stranded units.
They count by the share of the cluster's units that no known pod asks for, and so fade as the workload shows.
"""

from collections.abc import Mapping

import numpy as np

from stowage.state.arrays import Floats
from stowage.state.free_room import raise_to_zero, units_fed
from stowage.state.supply import Offer

_STARVED = 24
"""The weight of a unit that lacks even half of a modest need, which few pods of any shape could use."""
_WHOLE = 0.5
"""The weight of a unit on a node that could still take a pod that wants them all."""


class Unseen:
    def __init__(self, offer: Offer, units: float, asked: Mapping[str, float]) -> None:
        """The known pods ask for `units`, and in all for `asked`."""
        self._share = max(1 - units / offer.total, 0)
        # A unit's modest needs: half of what the nodes have for one, and no more than the known pods ask.
        needs = {
            name: min(offered / offer.total / 2, asked.get(name, 0) / units if units else np.inf)
            for name, offered in (("cpu", offer.cpu), ("memory", offer.memory))
        }
        self._feeding = {name: 1 / need for name, need in needs.items() if need}

    def unfed(self, units: Floats, free: Mapping[str, Floats]) -> Floats:
        """The cost of the free units whose modest needs their node cannot meet."""
        fed = units_fed(units, free, self._feeding)
        cost = units - fed
        starved = cost - fed
        starved *= _STARVED
        cost += raise_to_zero(starved)
        cost *= self._share
        return cost

    def broken(self, allocatable: Floats, requested: Floats) -> Floats:
        """The cost of taking a node's first unit."""
        cost: Floats = allocatable * (requested == 0) * (_WHOLE * self._share)
        return cost
