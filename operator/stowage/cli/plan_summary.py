"""A plan as sentences and tables, which the terminal and the web page both show."""

from collections.abc import Iterator
from typing import NamedTuple

from stowage.cli.money import Money
from stowage.engine.planning.plan import Method
from stowage.offline.savings import Savings, Share, machine_type, monthly, node_pool
from stowage.offline.words import counted, some

_NAMES_SHOWN = 40


class Section(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    figures: tuple[int, ...] = ()
    """The columns that hold numbers."""
    brief: int = 40
    """How many rows a terminal shows, unless it is asked for all."""


class PlanSummary:
    def __init__(self, savings: Savings, *, all_names: bool) -> None:
        self._savings, self._plan = savings, savings.plan
        self._names_shown = len(savings.nodes) if all_names else _NAMES_SHOWN
        self._money = Money([savings.nodes[name] for name in savings.estimated], savings.any_priced)

    def headline(self) -> str:
        savings, plan = self._savings, self._plan
        if not plan.drains:
            return f"No node can be freed, of {len(savings.used):,} in use. Nothing moves."
        starting = f", start {len(savings.started):,} cheaper" * bool(savings.started)
        return (
            f"Move {counted(len(plan.moves), 'pod')}, free {len(savings.freed):,} of"
            f" {counted(len(savings.used), 'node')}{starting}, and save {self._a_month(plan.saving)}"
            f" a month{self._money.label}."
        )

    def facts(self) -> Iterator[str]:
        savings, plan = self._savings, self._plan
        today = f"The nodes in use cost {self._a_month(plan.cost)} a month"
        if plan.drains:
            after, share = self._a_month(plan.cost - plan.saving), plan.saving / plan.cost
            yield f"{today}, and would cost {after}: {share:.0%} less."
        else:
            yield f"{today}{self._money.label}."
        gpu_nodes, gpus = savings.gpus_freed()
        if gpus:
            yield f"That frees {counted(gpu_nodes, 'whole GPU node')}, with {counted(gpus, 'GPU')}."
        if taken := set(plan.pending_on_freed.values()):
            pods = counted(len(plan.pending_on_freed), "pending pod")
            cost = self._a_month(plan.cost_of(sorted(taken)))
            yield (
                f"{pods} could then start, on {len(taken):,} of the freed nodes."
                f" That would use up {cost} a month of the saving."
            )
        if savings.options.headroom and plan.drains:
            yield f"A headroom of {100 * savings.options.headroom:g}% stays free."
        if savings.empty:
            empty, cost = counted(len(savings.empty), "node"), self._a_month(plan.cost_of(savings.empty))
            yield f"Not counted: {empty} that no workload uses today, at {cost} a month."

    def sections(self) -> Iterator[Section]:
        sections = (
            self._shares("node pool", self._savings.by(node_pool)),
            self._shares("instance type", self._savings.by(machine_type)),
            self._blockers(),
            self._staying(),
            self._moves(),
        )
        return (section for section in sections if section.rows)

    def notes(self) -> Iterator[str]:
        pods, outside, moving = self._savings.opt_in()
        if outside:
            yield (
                f"Not opted in yet: {outside:,} of {counted(pods, 'pod')}"
                + f", and {moving:,} of those that move" * bool(self._plan.drains)
                + ". The plan treats them as if their schedulerName were Stowage's."
            )
        yield self._money.basis()
        if self._plan.drains:
            yield (
                "Nothing was changed. A policy with consolidation.enabled carries out such moves, and your"
                " autoscaler then removes the empty nodes."
            )

    def _a_month(self, hourly: float) -> str:
        return self._money.amount(monthly(hourly))

    def _names(self, nodes: list[str]) -> str:
        return some(nodes, self._names_shown)

    def _freed_and_started(self, share: Share) -> str:
        started = f"starts {self._names(share.started)}" if share.started else ""
        return "; ".join(filter(None, [self._names(share.freed), started]))

    def _shares(self, grouping: str, shares: list[Share]) -> Section:
        rows = [
            [
                it.name or "(none)",
                f"{it.nodes_used:,}",
                f"{len(it.freed):,}",
                self._money.amount(it.monthly_saving),
                self._freed_and_started(it),
            ]
            for it in shares
        ]
        # The freed nodes must be named once, even where no node has a pool or a type.
        needed = self._plan.drains and (grouping == "instance type" or any(it.name for it in shares))
        headers = [grouping.capitalize(), "In use", "Freed", "Saves a month", "Freed nodes"]
        return Section(f"Savings by {grouping}", headers, rows if needed else [], (1, 2, 3))

    def _blockers(self) -> Section:
        rows = [
            [self._a_month(it.hourly), f"holds {counted(len(it.nodes), 'node')}", it.blocker.sentence()]
            for it in self._plan.ranked_blockers()
        ]
        return Section(
            "Blockers, by the cost of the nodes that they hold", ["A month", "", "Blocker"], rows, (0, 1)
        )

    def _staying(self) -> Section:
        """Nodes that stay for the same reason share a row. The table of blockers has the further ones."""
        nodes_by_reason: dict[str, list[str]] = {}
        for node, (first, *others) in self._plan.blocked.items():
            reason = first.sentence("It") + f" And {counted(len(others), 'more blocker')}." * bool(others)
            nodes_by_reason.setdefault(reason, []).append(node)
        ordered = sorted(nodes_by_reason.items(), key=lambda each: -self._plan.cost_of(each[1]))
        rows = [[self._a_month(self._plan.cost_of(nodes)), why, self._names(nodes)] for why, nodes in ordered]
        return Section("Nodes that stay", ["A month", "Why", "Nodes"], rows, (0,))

    def _moves(self) -> Section:
        how = {Method.SURGE: "new pod first", Method.EVICT: "evicted first"}
        rows = [[move.pod.key, move.source, move.target, how[move.method]] for move in self._plan.moves]
        return Section("Moves, in order", ["Pod", "From", "To", "How"], rows, brief=20)
