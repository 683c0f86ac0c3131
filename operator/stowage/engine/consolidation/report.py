"""Where one policy's consolidation stands: for its status, for the metrics and for Events on nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from stowage.engine.consolidation.active_drain import ActiveDrain
from stowage.engine.consolidation.agenda import Agenda
from stowage.engine.consolidation.context import Context
from stowage.engine.planning.plan import Plan
from stowage.model.policy_consolidation import BlockerStatus, ConsolidationStatus, State, Totals
from stowage.plugins.steps import Note, Pause, Task

_MOST_NAMES = 20
_MOST_BLOCKERS = 10
_MOST_EVENTS = 100
"""For one plan. The nodes that are left out are reported on after later plans."""
_EVENT_LIFETIME = 3600.0
"""The API server keeps an Event for this long by default, so what still holds by then is said again."""
_NOT_WORTH_AN_EVENT = frozenset(["other-scheduler", "not-ready", "rollout"])
_NO_RIGHTS = "Stowage may not evict and detach pods. Install manifests/consolidation, or its Helm value."
_NO_HOLDS = "Stowage may not taint nodes, so it cannot keep other schedulers off a node that it empties."
_SETTLED: tuple[State, str] = "Settled", "No more nodes can be emptied."


class Report:
    def __init__(self, context: Context, agenda: Agenda) -> None:
        self._context, self._agenda = context, agenda
        self.freed = Totals(nodes=0, moves=0, hourly_saving=0)
        """By this leader."""
        self.blocked_nodes: Counter[str] = Counter()
        self.blocked_cost: dict[str, float] = {}
        """Both by reason. A node counts once for each reason that it has."""
        self._blockers: list[BlockerStatus] = []
        self._recorded: dict[str, tuple[str, float]] = {}
        """By node, the message of its last Event and when that was recorded."""

    def drain_ended(self, drain: ActiveDrain) -> None:
        saving = drain.saving if drain.is_emptied else 0
        self.freed += Totals(nodes=int(drain.is_emptied), moves=drain.moved, hourly_saving=saving)

    def plan_made(self, plan: Plan) -> Task:
        self.blocked_nodes, self.blocked_cost = Counter(), {}
        for node, blockers in plan.blocked.items():
            for reason in {each.reason for each in blockers}:
                self.blocked_nodes[reason] += 1
                self.blocked_cost[reason] = self.blocked_cost.get(reason, 0) + plan.hourly[node]
        yield Pause()
        self._blockers = [
            BlockerStatus(
                reason=blocker.reason,
                message=blocker.sentence(),
                nodes=len(nodes),
                hourly_cost=round(cost, 4),
            )
            for blocker, nodes, cost in plan.ranked_blockers()[:_MOST_BLOCKERS]
        ]
        yield Pause()
        if self._context.settings(self._agenda.policy).enabled:
            yield from islice(self._notes(plan), _MOST_EVENTS)

    def _notes(self, plan: Plan) -> Iterator[Note]:
        """Each node that would be emptied in a dry run, and each that an object keeps in use."""
        context, policy, now = self._context, self._agenda.policy, self._context.tasks.now
        events: dict[str, tuple[str, str]] = {}
        for drain in self._agenda.due() if context.settings(policy).dry_run else ():
            saving = context.in_words(policy, drain.saving)
            events[drain.node] = (
                "WouldEmpty",
                f"Dry run: moving {len(drain.moves)} pod(s) would save {saving}",
            )
        for name, blockers in plan.blocked.items():
            lasting = [it for it in blockers if it.subject and it.reason not in _NOT_WORTH_AN_EVENT]
            if lasting:
                events[name] = "CannotEmpty", " ".join(each.sentence() for each in lasting)
        self._recorded = {name: it for name, it in self._recorded.items() if now < it[1] + _EVENT_LIFETIME}
        for name, (reason, message) in events.items():
            node = context.cluster.nodes.get(name)
            if node and self._recorded.get(name, ("", 0))[0] != message:
                self._recorded[name] = message, now
                yield Note(node, policy, "Normal", reason, "Consolidating", message)

    def possible(self, running: Sequence[ActiveDrain]) -> Totals:
        planned, begun = self._agenda.drains.values(), [each for each in running if not each.stopped]
        return Totals(
            nodes=len(planned) + len(begun),
            moves=sum(len(it.moves) for it in planned) + sum(len(it.moves) for it in begun),
            hourly_saving=round(sum(it.saving for it in planned) + sum(it.saving for it in begun), 4),
        )

    def status(self, running: Sequence[ActiveDrain], moment: datetime) -> ConsolidationStatus:
        state, message = self._state(running, moment)
        return ConsolidationStatus(
            state=state,
            message=message,
            emptying=[each.node for each in running if not each.stopped][:_MOST_NAMES],
            next=list(islice(self._agenda.drains, _MOST_NAMES)),
            freed=self.freed + Totals(nodes=0, moves=sum(each.moved for each in running), hourly_saving=0),
            possible=self.possible(running),
            blockers=self._blockers,
        )

    def _state(self, running: Sequence[ActiveDrain], moment: datetime) -> tuple[State, str]:
        agenda, settings = self._agenda, self._context.settings(self._agenda.policy)
        if stuck := [it.pod.key for each in running for it in each.moves if it.is_stuck]:
            return "Moving", f"The move of pod {stuck[0]} cannot be undone. `stowage doctor` prints the cure."
        if running:
            undoing = all(each.stopped for each in running)
            return "Moving", "Moves are being undone." if undoing else "Nodes are being emptied."
        if agenda.plan is None:
            return "Planning", "The first plan is being made."
        if not settings.enabled:
            return "Off", "No pod is moved until spec.consolidation.enabled is true."
        if settings.dry_run:
            return "DryRun", "No pod is moved while spec.consolidation.dryRun is true."
        if not agenda.drains:
            return ("Planning", "A plan is being made.") if agenda.is_stale else _SETTLED
        if not self._context.holds.permitted:
            return "Forbidden", _NO_HOLDS
        if self._context.rights.are_missing:
            return "Forbidden", _NO_RIGHTS
        if not agenda.due():
            return "Waiting", "No node has been worth emptying for consolidateAfter yet."
        if not settings.is_open(moment):
            return "Waiting", "None of spec.consolidation.windows is open."
        return "Moving", "The next node is about to be emptied."
