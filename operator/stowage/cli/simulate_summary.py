"""A simulation's results as rows and sentences, which the terminal and the web page both show."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stowage.cli.money import Money
from stowage.model.cost import PriceList
from stowage.model.node import NODES
from stowage.offline.savings import monthly
from stowage.offline.simulation.figures import BASIC, Figures, Usage
from stowage.offline.simulation.gangs import gangs_of
from stowage.offline.simulation.run import Outcome, Scenario
from stowage.offline.words import counted, some
from stowage.state.supply import is_countable

_GROUPS_SHOWN = 5
_NOTHING = "-"


class Row(NamedTuple):
    title: str
    cells: list[str]
    best: list[bool]
    """Marks the best of the policies, where they differ and better has a meaning."""


class Group(NamedTuple):
    pods: int
    reason: str
    examples: str


def amount(resource: str, value: float) -> str:
    if resource == "memory":
        return f"{value / 2**30:,.1f}".removesuffix(".0") + "Gi"
    return f"{value / 1000 if resource == 'cpu' else value:,.1f}".removesuffix(".0")


class Summary:
    def __init__(self, scenario: Scenario, outcomes: list[Outcome], prices: PriceList) -> None:
        today = scenario.today
        self.scenario, self.today, self.outcomes = scenario, today, outcomes
        self.shows_today = bool(scenario.repack or today.nodes_used)
        self.columns = [("Today", today)] * self.shows_today + [(it.label, it.figures) for it in outcomes]
        self.resources = [name for name in today.resources if self._is_asked_for(name)]
        nodes = {node.key: node for node in scenario.inventory.records(NODES)}
        costs = {name: prices.of_node(node) for name, node in nodes.items() if not node.virtual}
        self._hourly = np.array([costs[name].hourly if name in costs else 0.0 for name in today.nodes])
        estimated = [nodes[name] for name, cost in costs.items() if cost.estimated]
        self.estimated = bool(estimated)
        self._money = Money(estimated, any_priced=len(estimated) < len(costs))

    def cost(self, figures: Figures) -> float:
        """Of the nodes in use, for an hour."""
        return round(float(self._hourly[figures.in_use].sum()), 6)

    @property
    def headline(self) -> str:
        repack = self.scenario.repack
        moving = len(repack.moving) if repack else 0
        pending = len(self.scenario.arrivals) - moving
        pods = counted(pending, "pending pod")
        if repack:
            pods = f"{counted(moving, 'running pod')} anew" + f", and {pods}," * bool(pending)
        return f"Placing {pods} on {counted(len(self.today.nodes), 'node')}"

    def rows(self) -> Iterator[Row]:
        yield self._row("Nodes used", lambda it: it.nodes_used, "{:,}".format, min)
        yield self._row("Nodes empty", lambda it: len(it.nodes) - it.nodes_used, "{:,}".format)
        yield self._row(f"Cost a month{self._money.label}", self.cost, self._a_month, min)
        for name in self.resources:
            yield from self._resource_rows(name)
        yield self._pod_row("Pods placed", lambda it: len(it.placements) - len(it.unplaced))
        if self.scenario.repack:
            yield self._pod_row("Pods moved", lambda it: len(it.moved))
        yield self._pod_row("Pods left over", lambda it: len(it.unplaced), min)
        if any(arrival.pod.record.gang for arrival in self.scenario.arrivals):
            placed = {
                id(it): [gang.placed > 0 for gang in gangs_of(self.scenario, it)] for it in self.outcomes
            }
            yield self._pod_row("Gangs placed", lambda it: placed[id(it)].count(True))
            yield self._pod_row("Gangs left over", lambda it: placed[id(it)].count(False), min)
        if any(it.evicted for it in self.outcomes):
            yield self._pod_row("Pods evicted", lambda it: len(it.evicted), min)

    def savings(self) -> Iterator[str]:
        """What a repack would save. Fewer nodes may still cost more, and an eviction is no saving."""
        for it in self.outcomes if self.scenario.repack else ():
            fewer = self.today.nodes_used - it.figures.nodes_used
            saving = self.cost(self.today) - self.cost(it.figures)
            money = f"{self._a_month(abs(saving))} a month"
            if it.evicted and saving >= 0:
                victims = counted(len(it.evicted), "evicted pod")
                yield f"{it.label} has no saving to show: its cost leaves out {victims}."
            elif saving < 0:
                yield f"{it.label} is a loss: the nodes that it uses cost {money} more."
            elif saving == 0:
                yield f"{it.label} saves nothing."
            elif fewer > 0:
                freed = f"{counted(fewer, 'node')}{self._freed_resources(it.figures)}"
                yield f"{it.label} frees {freed}. That saves {money}."
            else:
                yield f"{it.label} uses cheaper nodes. That saves {money}."

    def notes(self) -> Iterator[str]:
        if repack := self.scenario.repack:
            if reasons := Counter(repack.staying.values()).most_common():
                stay = ", ".join(f"{reason} ({pods:,})" for reason, pods in reasons)
                yield f"Pods that may not move, by reason: {stay}."
            if stayed := [f"{len(it.stayed):,} under {it.label}" for it in self.outcomes if it.stayed]:
                yield f"Pods left in place so that every running pod has a node: {', '.join(stayed)}."
            yield (
                "These savings need pod turnover, such as rollouts, and an autoscaler to remove the empty"
                " nodes. `stowage plan` shows which moves would free nodes now."
            )
        yield self._money.basis()

    @staticmethod
    def left_over(outcome: Outcome) -> list[Group]:
        return _groups(outcome.unplaced)

    @staticmethod
    def evictions(outcome: Outcome) -> list[Group]:
        return _groups({key: f"For {it.by}, on {it.node}." for key, it in outcome.evicted.items()})

    def _a_month(self, hourly: float) -> str:
        return self._money.amount(monthly(hourly))

    def _is_asked_for(self, resource: str) -> bool:
        pods = (arrival.pod.record for arrival in self.scenario.arrivals)
        return (
            resource in BASIC
            or any(figures.resources[resource].requested for _, figures in self.columns)
            or any(resource in pod.demand.requests or (pod.claims and is_countable(resource)) for pod in pods)
        )

    def _freed_resources(self, after: Figures) -> str:
        """The saving is net, so this also names what the nodes in use have more of than today."""
        gains = {
            name: after.resources[name].on_empty_nodes - usage.on_empty_nodes
            for name, usage in self.today.resources.items()
            if name in self.resources
        }
        freed = ", ".join(f"{amount(name, gain)} {name}" for name, gain in gains.items() if gain > 0)
        taken = ", ".join(f"{amount(name, -gain)} more {name}" for name, gain in gains.items() if gain < 0)
        return f", with {freed}" * bool(freed) + f", but the nodes that it uses have {taken}" * bool(taken)

    def _resource_rows(self, name: str) -> Iterator[Row]:
        def of(read: Callable[[Usage], float]) -> Callable[[Figures], float]:
            return lambda figures: read(figures.resources[name])

        def spelt(value: float) -> str:
            return amount(name, value)

        yield self._row(f"{name} utilisation", of(lambda it: it.utilization), "{:.1%}".format, max)
        yield self._row(f"{name} stranded", of(lambda it: it.stranded), spelt, None if name in BASIC else min)
        if name not in BASIC:
            yield self._row(f"{name} idle", of(lambda it: it.allocatable - it.requested), spelt, min)
            yield self._row(f"{name} releasable", of(lambda it: it.on_empty_nodes), spelt)

    def _row(
        self,
        title: str,
        read: Callable[[Figures], float],
        spelt: Callable[[float], str],
        better: Callable[[list[float]], float] | None = None,
    ) -> Row:
        values = [read(it.figures) for it in self.outcomes]
        return self._marked(title, spelt(read(self.today)), values, spelt, better)

    def _pod_row(
        self, title: str, read: Callable[[Outcome], int], better: Callable[[list[float]], float] | None = None
    ) -> Row:
        return self._marked(title, _NOTHING, [read(it) for it in self.outcomes], "{:,}".format, better)

    def _marked(
        self,
        title: str,
        today: str,
        values: list[float],
        spelt: Callable[[float], str],
        better: Callable[[list[float]], float] | None,
    ) -> Row:
        best = better(values) if better and len(set(values)) > 1 else None
        cells = [today] * self.shows_today + [spelt(value) for value in values]
        return Row(title, cells, [False] * self.shows_today + [value == best for value in values])


def _groups(reasons: dict[str, str]) -> list[Group]:
    """Pods by reason. Counts of nodes differ from pod to pod, and so are left out of a shared reason."""
    grouped: dict[str, list[str]] = {}
    for key, reason in reasons.items():
        grouped.setdefault(_without_counts(reason), []).append(key)
    ordered = sorted(grouped.items(), key=lambda each: -len(each[1]))
    groups = [Group(len(keys), reason, some(keys)) for reason, keys in ordered[:_GROUPS_SHOWN]]
    if rest := [key for _, keys in ordered[_GROUPS_SHOWN:] for key in keys]:
        groups.append(Group(len(rest), "Others, which -o json lists.", some(rest)))
    return groups


def _without_counts(message: str) -> str:
    found = re.match(r"0/\d+ nodes are available: (.*?)\.(?: |$)", message)
    if not found:
        return message
    return "; ".join(sorted(re.sub(r"^\d+ ", "", each) for each in re.split(r", (?=\d+ )", found[1]))) + "."
