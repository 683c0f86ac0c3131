"""Begins the nodes of one policy's plan that are due, as far as the policy's limits allow."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime

from stowage.engine.consolidation import requests
from stowage.engine.consolidation.agenda import Agenda
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.drain import NodeDrain
from stowage.engine.consolidation.relocation import Relocation, Steps
from stowage.engine.consolidation.under_way import MOST_RUNNING
from stowage.engine.planning.movability import must_move
from stowage.engine.planning.plan import Drain, Move
from stowage.plugins.steps import Pause, Task, send

_SLOW_MOVE = 30.0
"""Seconds after which a running move keeps us from beginning other nodes of its workload. They would only be
held in vain, and use up the limit on nodes."""
_RETRY_PAUSE = 5.0
_LONGEST_TEST_PAUSE = 60
_NO_RIGHTS = "Stowage may not evict and detach pods. Install manifests/consolidation, or its Helm value"
_NO_HOLDS = "Stowage may not taint nodes, so it cannot keep other schedulers off a node that it empties"


class Dispatch:
    def __init__(self, context: Context, agenda: Agenda, run: Callable[[NodeDrain], None]) -> None:
        """`run` takes each drain that is to begin."""
        self._context, self._agenda, self._run = context, agenda, run
        self._refusals: int | None = 0
        """How often in a row we have been found to lack the rights. `None` once we are known to have them."""
        self._next_test = -math.inf
        self._postponed: dict[str, float] = {}

    def lacks_rights(self) -> None:
        self._refusals = (self._refusals or 0) + 1
        self._next_test = self._context.tasks.now + min(self._refusals, _LONGEST_TEST_PAUSE)

    def missing_right(self) -> str:
        if not self._context.holds.permitted:
            return _NO_HOLDS
        return _NO_RIGHTS if self._refusals else ""

    def begin_what_is_due(self, moment: datetime) -> Task:
        context, agenda = self._context, self._agenda
        settings = context.settings(agenda.policy)
        if not (settings.moves_pods and settings.is_open(moment) and context.holds.permitted):
            return
        due, now = agenda.due(), context.tasks.now
        if not due or not (yield from self._has_rights(due[0])):
            return
        self._postponed = {node: until for node, until in self._postponed.items() if now < until}
        most = self._most_at_once()
        for drain in due:
            if len(context.under_way.by_pod) >= 2 * MOST_RUNNING or not self._is_current(drain):
                return
            if self._has_slot(drain, most) and drain.node not in self._postponed:
                yield from self._begin(drain, most)

    def _most_at_once(self) -> int:
        nodes, settings = self._context.cluster.nodes, self._context.settings(self._agenda.policy)
        if settings.node_selector is None:
            return settings.most_at_once(nodes.count)
        return settings.most_at_once(sum(settings.selects(it.node.labels) for it in nodes.slots if it.node))

    def _has_slot(self, drain: Drain, most: int) -> bool:
        """Other policies' nodes count too, and so do those whose taint is still coming off."""
        emptying = self._context.cluster.held.emptying
        return len(emptying) - (drain.node in emptying) < most

    def _is_current(self, drain: Drain) -> bool:
        """No node is begun while the next plan is being made, which would not know of it."""
        return self._agenda.drains.get(drain.node) is drain and not self._agenda.is_planning

    def _has_rights(self, drain: Drain) -> Steps[bool]:
        """Ask with a dry run, so that no node is held for moves that we may not make."""
        if self._refusals is not None and self._context.tasks.now >= self._next_test:
            reply = yield from send(requests.evict(drain.moves[0].pod, dry_run=True))
            if reply.forbidden:
                self.lacks_rights()
            else:
                self._refusals = None
        return self._refusals is None

    def _begin(self, drain: Drain, most: int) -> Task:
        context, agenda = self._context, self._agenda
        now, busy = context.tasks.now, bool(context.under_way.by_pod)
        own = (each for move in drain.moves for each in context.under_way.of_workload(move.pod))
        if any(each.began + _SLOW_MOVE <= now for each in own):
            self._postponed[drain.node] = now + _RETRY_PAUSE
            yield Pause()
            return
        is_valid = yield from self._validate(drain)
        if not (self._is_current(drain) and self._has_slot(drain, most)):
            return
        if is_valid and self._is_as_planned(drain):
            agenda.take(drain)
            node_drain = NodeDrain(context, agenda.policy, drain.node, drain.saving)
            for move in drain.moves:
                node_drain.add(Relocation(context.cluster, context.tasks, move))
            self._run(node_drain)
        elif busy:  # It may depend on moves that are not finished.
            self._postponed[drain.node] = now + _RETRY_PAUSE
        else:
            del agenda.drains[drain.node]
            agenda.outdate()

    def _validate(self, drain: Drain) -> Steps[bool]:
        """Check the moves that could start at once. The others are checked at their turn."""
        context, workloads = self._context, set()
        yield Pause()
        for move in drain.moves:
            pod = move.pod
            if context.rests.objection(pod, move.method):
                return False
            is_first = pod.controller not in workloads and not context.under_way.of_workload(pod)
            workloads.add(pod.controller)
            if (
                is_first
                and not pod.rules.affinity
                and self._is_there(move)
                and (yield from context.check(move))
            ):
                return False
        return True

    def _is_there(self, move: Move) -> bool:
        pod = self._context.cluster.pods.placed.get(move.pod.key)
        return pod is not None and pod.uid == move.pod.uid and must_move(pod)

    def _is_as_planned(self, drain: Drain) -> bool:
        """Whether the node has no other pods than planned, and its targets have the room and stay in use."""
        context = self._context
        nodes, under_way = context.cluster.nodes, context.under_way
        if not nodes.get(drain.node) or drain.node in under_way.kept_on:
            return False
        present = {pod.uid for pod in nodes.slots[nodes.rows[drain.node]].pods.values() if must_move(pod)}
        planned = {move.pod.uid for move in drain.moves}
        if not present or not present <= planned or planned & under_way.by_pod.keys():
            return False
        needs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for move in filter(self._is_there, drain.moves):
            needs[move.target].update(context.requests(move.pod))
        in_use = context.cluster.replicas.in_use()
        return all(
            under_way.leaves_room(target, requests)
            and target not in context.cluster.held.emptying
            and (in_use[nodes.rows[target]] or target in under_way.kept_on or target in drain.starts)
            for target, requests in needs.items()
        )
