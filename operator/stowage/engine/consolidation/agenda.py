"""One policy's plan, kept fresh, and how long each of its nodes has been worth emptying.

A plan is made while consolidation is off too, for the policy's status and the metrics. Planning gives way to
pods every few milliseconds, and is spaced out so that it takes a small share of the time on any cluster.
"""

import math
from collections.abc import Container

from stowage.engine.consolidation.context import Context, unsettled
from stowage.engine.consolidation.relocation import Steps
from stowage.engine.planning.movability import how_to_move
from stowage.engine.planning.plan import Blocker, Drain, Options, Plan
from stowage.engine.planning.planner import find_plan
from stowage.model.cost import PriceList
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.steps import Pause, Task

_SHORTEST_PAUSE = 2.0
_SHORTEST_PAUSE_WHILE_OFF = 10.0
_PAUSES_A_PLAN = 20
_PAUSES_A_PLAN_WHILE_OFF = 100
"""The pause after a plan is so many times as long as the plan took."""
_LONGEST_PAUSE = 3600.0
_LIFETIME = 300.0
"""Seconds for which a plan is followed before it is made again, as long as its nodes can be begun."""
_GOOD_ENOUGH = 0.9
"""The nodes of the last plan are kept to if they save this share of what the best plan does."""


class Agenda:
    def __init__(self, context: Context, policy: str, spec: PolicySpec) -> None:
        self._context, self.policy, self.spec = context, policy, spec
        self.plan: Plan | None = None
        self.drains: dict[str, Drain] = {}
        """Those of the plan that have been neither begun nor dropped, by node and in order."""
        self.worth_since: dict[str, float] = {}
        self.is_planning = False
        self._made_at = self._ended_at = -math.inf
        self._is_outdated = True
        self._is_followed = False

    def change_spec(self, spec: PolicySpec) -> None:
        self.spec, self.drains, self._is_outdated = spec, {}, True

    def outdate(self) -> None:
        """The plan has turned out not to hold, so the next is made soon."""
        self._is_outdated = True

    def take(self, drain: Drain) -> None:
        """The drain has been begun."""
        del self.drains[drain.node]
        self._is_followed = True

    @property
    def is_spent(self) -> bool:
        """Whether the cluster or the policy is known to have changed since the plan was made."""
        return self._is_outdated or self._is_followed

    def due(self) -> list[Drain]:
        """The drains that were in every plan for `consolidateAfter`, up to and including this one."""
        since = self._made_at - self._context.settings(self.policy).seconds_before_emptying
        return [drain for node, drain in self.drains.items() if self.worth_since.get(node, math.inf) <= since]

    def needs_plan(self, *, is_moving: bool) -> bool:
        settings, took = self._context.settings(self.policy), self._ended_at - self._made_at
        if self.plan is None:
            return True
        if is_moving or (self._is_followed and self.due()):
            # Moves under way blur a plan, so the one that they belong to is followed for as long as it lasts.
            pause = max(_LIFETIME, _PAUSES_A_PLAN * took / 4)
            if self._is_outdated and not self.drains:
                pause = max(10 * _SHORTEST_PAUSE, took)
        elif self.is_spent:
            pause = max(_SHORTEST_PAUSE / 2, took)
        elif not settings.enabled:
            pause = max(_SHORTEST_PAUSE_WHILE_OFF, _PAUSES_A_PLAN_WHILE_OFF * took)
        else:
            after = settings.seconds_before_emptying
            ripe = (since + after for since in self.worth_since.values() if since + after > self._made_at)
            usual = max(_SHORTEST_PAUSE, after / 20, _PAUSES_A_PLAN * took)
            pause = max(min(usual, min(ripe, default=math.inf) - self._ended_at), took)
        return self._context.tasks.now >= self._ended_at + min(pause, _LONGEST_PAUSE)

    def make_plan(self) -> Task:
        """If the policy changes meanwhile, the plan is not used.

        It is finished all the same, because only then is its copy of the cluster freed without a long pause.
        """
        began, spec, settings = self._context.tasks.now, self.spec, self._context.settings(self.policy)
        self.is_planning = True
        try:
            plan = yield from self._find()
            # Equal nodes take turns in the plans of a busy cluster, and then none would ever be due.
            earlier = self.drains.keys() & self.worth_since.keys()
            if settings.seconds_before_emptying and earlier - {drain.node for drain in plan.drains}:
                steady = yield from self._find(among=earlier)
                plan = steady if steady.saving >= _GOOD_ENOUGH * plan.saving else plan
        finally:
            self.is_planning = False
        if self.spec is not spec:
            return
        self.plan, self.drains = plan, {drain.node: drain for drain in plan.drains}
        self._made_at, self._ended_at = began, self._context.tasks.now
        self._is_outdated = self._is_followed = False
        begun = self.worth_since.keys() & self._context.cluster.held.emptying
        watched = (*self.drains, *begun) if settings.enabled else ()
        self.worth_since = {node: self.worth_since.get(node, began) for node in watched}

    def _find(self, among: Container[str] | None = None) -> Steps[Plan]:
        context, settings = self._context, self._context.settings(self.policy)
        if not any(pod.scheduler_name == self.policy for pod in context.cluster.pods.placed.values()):
            return Plan([], {}, {}, 0.0)
        options = Options(
            {self.policy: self.spec},
            PriceList(self.spec.prices),
            headroom=(settings.headroom_percent or 0) / 100,
            may_empty=lambda node: settings.selects(node.labels) and (among is None or node.key in among),
            may_receive=lambda node: node.key not in context.rests.emptied,
            objection=self._objection,
            under_way=[each.move for each in context.under_way.by_pod.values()],
        )
        steps = find_plan(context.cluster, options)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                plan: Plan = end.value
                return plan
            yield Pause()

    def _objection(self, pod: Pod) -> Blocker | None:
        cluster, under_way = self._context.cluster, self._context.under_way
        method = how_to_move(cluster, pod)
        if not isinstance(method, Blocker) and (blocker := self._context.rests.objection(pod, method)):
            return blocker
        # A workload that one of our own moves has unsettled will be whole again in a moment.
        return None if under_way.of_workload(pod) else unsettled(cluster, pod)
