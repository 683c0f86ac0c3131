"""Amounts of money in running text."""

from stowage.model import cost
from stowage.model.cost import capacity_type, instance_type
from stowage.model.node import Node
from stowage.offline.words import counted, some

_RATES = f"${cost.CPU_HOURLY} a CPU, ${cost.GIB_HOURLY} a GiB and ${cost.GPU_HOURLY:.2f} a GPU, for an hour"


class Money:
    def __init__(self, estimated: list[Node], any_priced: bool) -> None:
        """`estimated` are the nodes in the report that have no price."""
        self._estimated, self._any_priced = estimated, any_priced

    def amount(self, monthly: float) -> str:
        """Estimates are in US dollars. Users' prices may be in any currency, and so get no sign."""
        digits = f"{abs(monthly):,.0f}" if abs(monthly) >= 10 or not monthly else f"{abs(monthly):.2f}"
        return "-" * (monthly < 0) + "$" * (not self._any_priced) + digits

    @property
    def label(self) -> str:
        """Follows the first amount of a report."""
        if not self._estimated:
            return ""
        return " (partly estimated)" if self._any_priced else " (estimated)"

    def basis(self) -> str:
        if not self._estimated:
            return f"Costs are your prices, for {cost.HOURS_IN_A_MONTH} hours a month."
        spot = any(capacity_type(node) == "spot" for node in self._estimated)
        rates = _RATES + ", with no discount for spot nodes" * spot
        if not self._any_priced:
            return f"Costs are an estimate: {rates}. Give your own prices with --prices."
        types = some(sorted({instance_type(node) or "no instance type" for node in self._estimated}), 5)
        unpriced = counted(len(self._estimated), "node")
        return f"Costs are an estimate for {unpriced} with no price ({types}): {rates}."
