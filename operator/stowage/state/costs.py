"""What each node costs, as a column."""

from stowage.model.cost import PriceList, machine
from stowage.state.arrays import Floats
from stowage.state.nodes import Nodes


class Costs:
    """One for each list of prices, since two policies may price the same node differently."""

    def __init__(self, nodes: Nodes, prices: PriceList) -> None:
        self.prices = prices
        self._nodes = nodes
        self._hourly = nodes.memo(self._compute)

    def hourly(self) -> Floats:
        """By row, and 0 for a virtual node or a row with no node. It must not be written to."""
        return self._hourly()

    def _compute(self) -> Floats:
        machines = self._nodes.column("machine", machine)
        return machines.map(lambda each: self.prices.of_machine(each).hourly)
