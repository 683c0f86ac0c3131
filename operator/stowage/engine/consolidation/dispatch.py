"""Begins the nodes of one policy's plan that are due and still valid, as far as the policy's limits allow."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime

from stowage.engine.consolidation.active_drain import ActiveDrain
from stowage.engine.consolidation.agenda import Agenda
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.under_way import MOST_RUNNING
from stowage.engine.planning.movability import must_move, still_running
from stowage.engine.planning.plan import Drain
from stowage.plugins.steps import Pause, Steps, Task

_MOST_UNDER_WAY = 2 * MOST_RUNNING
"""With this many moves running or waiting to start, another node would be held long before its own start."""
_SLOW_MOVE = 30.0
"""Seconds after which a running move keeps us from beginning other nodes of its workload. They would only be
held in vain, and use up the limit on nodes."""
_RETRY_PAUSE = 5.0


class Dispatch:
    def __init__(self, context: Context, agenda: Agenda, run: Callable[[ActiveDrain], None]) -> None:
        """`run` takes each drain that is to begin."""
        self._context, self._agenda, self._run = context, agenda, run
        self._postponed_until: dict[str, float] = {}

    def begin_what_is_due(self, moment: datetime) -> Task:
        context, agenda = self._context, self._agenda
        settings = context.settings(agenda.policy)
        if not (settings.moves_pods and settings.is_open(moment) and context.holds.permitted):
            return
        due, now = agenda.due(), context.tasks.now
        if not due or not (yield from context.rights.confirm(due[0].moves[0].pod)):
            return
        self._postponed_until = {node: until for node, until in self._postponed_until.items() if now < until}
        limit = settings.most_at_once(int(context.cluster.matching.labelled(settings.selector()).sum()))
        for drain in due:
            if len(context.under_way.by_pod) >= _MOST_UNDER_WAY or not agenda.may_begin(drain):
                return
            if self._is_within_limit(drain, limit) and drain.node not in self._postponed_until:
                yield from self._begin(drain, limit)

    def _is_within_limit(self, drain: Drain, limit: int) -> bool:
        """Other policies' nodes count too, and so do those whose taint is still coming off."""
        emptying = self._context.cluster.held.emptying
        return len(emptying) - (drain.node in emptying) < limit

    def _begin(self, drain: Drain, limit: int) -> Task:
        context, agenda = self._context, self._agenda
        now, had_moves_under_way = context.tasks.now, bool(context.under_way.by_pod)
        of_same_workloads = (each for move in drain.moves for each in context.under_way.of_workload(move.pod))
        waits_for_a_slow_move = any(each.began + _SLOW_MOVE <= now for each in of_same_workloads)
        yield Pause()
        is_valid = not waits_for_a_slow_move and (yield from self._validate(drain))
        if not (agenda.may_begin(drain) and self._is_within_limit(drain, limit)):
            return
        if is_valid and self._has_only_planned_pods(drain) and self._targets_are_as_planned(drain):
            agenda.begun(drain)
            self._run(ActiveDrain(context, agenda.policy, drain.node, drain))
        elif had_moves_under_way:  # It may be valid once they are finished.
            self._postponed_until[drain.node] = now + _RETRY_PAUSE
        else:
            agenda.drop(drain)

    def _validate(self, drain: Drain) -> Steps[bool]:
        """Validate each workload's first move. The others depend on it, and are validated as they start."""
        context, seen = self._context, set()
        for move in drain.moves:
            pod = move.pod
            if context.cooldowns.blocker(pod, move.method):
                return False
            follows_others = (
                pod.controller in seen or context.under_way.of_workload(pod) or pod.rules.affinity
            )
            seen.add(pod.controller)
            if follows_others or not still_running(context.cluster, pod):
                continue
            if (yield from context.validate(move)):
                return False
        return True

    def _has_only_planned_pods(self, drain: Drain) -> bool:
        """Also, no move under way may be taking a pod to the node or from it."""
        nodes, under_way = self._context.cluster.nodes, self._context.under_way
        if not nodes.get(drain.node) or drain.node in under_way.kept_on:
            return False
        present = {pod.uid for pod in nodes.slots[nodes.rows[drain.node]].pods.values() if must_move(pod)}
        planned = {move.pod.uid for move in drain.moves}
        return bool(present) and present <= planned and planned.isdisjoint(under_way.by_pod)

    def _targets_are_as_planned(self, drain: Drain) -> bool:
        """Whether each target has the room, and has not become a node that could be removed itself."""
        cluster, under_way = self._context.cluster, self._context.under_way
        needs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for move in drain.moves:
            if still_running(cluster, move.pod):
                needs[move.target].update(self._context.requests(move.pod))
        in_use = cluster.replicas.in_use()
        return all(
            under_way.leaves_room(target, requests)
            and target not in cluster.held.emptying
            and (in_use[cluster.nodes.rows[target]] or target in under_way.kept_on or target in drain.starts)
            for target, requests in needs.items()
        )
