"""One policy's plan, kept fresh, and how long each of its nodes has been worth emptying.

A plan is made while consolidation is off too, for the policy's status and the metrics. Planning pauses for
pods every few milliseconds, and is spaced out so that it takes a small share of the time on any cluster.
"""

import math
from collections.abc import Container
from typing import NamedTuple

from stowage.engine.consolidation.context import Context, not_all_ready
from stowage.engine.planning.movability import how_to_move
from stowage.engine.planning.pausing import yielding
from stowage.engine.planning.plan import Blocker, Drain, Options, Plan
from stowage.engine.planning.planner import find_plan
from stowage.model.cost import PriceList
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.steps import Pause, Steps, Task


class _Interval(NamedTuple):
    """The time from the end of one plan to the start of the next."""

    at_least: float
    times_the_planning: float
    """It is also at least this many times as long as the last plan took to make."""


_WHILE_OFF = _Interval(10, 100)
_WHILE_IDLE = _Interval(2, 20)
_AFTER_A_CHANGE = _Interval(1, 1)
_WHILE_MOVING = _Interval(300, 5)
"""A plan is less exact if moves are under way, so the one that they belong to is followed to its end."""
_WHILE_MOVING_WITH_NOTHING_LEFT = _Interval(20, 1)
_LONGEST_INTERVAL = 3600.0
_PLANS_PER_CONSOLIDATE_AFTER = 20
_GOOD_ENOUGH = 0.9
"""We keep to the nodes of the last plan if they save this share of what the best plan does."""


class Agenda:
    def __init__(self, context: Context, policy: str, spec: PolicySpec) -> None:
        self._context, self.policy, self.spec = context, policy, spec
        self.plan: Plan | None = None
        self.drains: dict[str, Drain] = {}
        """Those of the plan that have been neither begun nor dropped, by node and in order."""
        self.worth_emptying_since: dict[str, float] = {}
        """By node, when the first of the unbroken series of plans that empty it was made."""
        self._planning_began = self._planning_ended = -math.inf
        self._is_planning = False
        self._is_outdated = True
        self._has_begun_a_node = False

    def change_spec(self, spec: PolicySpec) -> None:
        self.spec, self.drains, self._is_outdated = spec, {}, True

    def outdate(self) -> None:
        """The plan has turned out not to hold, so the next is made soon."""
        self._is_outdated = True

    def may_begin(self, drain: Drain) -> bool:
        """No node is begun while the next plan is being made, which would not know of it."""
        return self.drains.get(drain.node) is drain and not self._is_planning

    def begun(self, drain: Drain) -> None:
        del self.drains[drain.node]
        self._has_begun_a_node = True

    def drop(self, drain: Drain) -> None:
        del self.drains[drain.node]
        self.outdate()

    @property
    def is_stale(self) -> bool:
        """Whether the cluster or the policy is known to have changed since the plan was made."""
        return self._is_outdated or self._has_begun_a_node

    def due(self) -> list[Drain]:
        """The drains that were in every plan for `consolidateAfter`, up to and including this one."""
        latest = self._planning_began - self._context.settings(self.policy).seconds_before_emptying
        since = self.worth_emptying_since
        return [drain for node, drain in self.drains.items() if since.get(node, math.inf) <= latest]

    def needs_plan(self, *, is_moving: bool) -> bool:
        if self.plan is None:
            return True
        interval, took = self._interval(is_moving), self._planning_ended - self._planning_began
        seconds = max(interval.at_least, interval.times_the_planning * took)
        if interval is _WHILE_IDLE:
            after = self._context.settings(self.policy).seconds_before_emptying
            seconds = max(seconds, after / _PLANS_PER_CONSOLIDATE_AFTER)
            # Only a plan makes a node due, so one is made as soon as a node has waited for long enough.
            due_at = (since + after for since in self.worth_emptying_since.values())
            next_due = min((time for time in due_at if time > self._planning_began), default=math.inf)
            seconds = max(min(seconds, next_due - self._planning_ended), took)
        return self._context.tasks.now >= self._planning_ended + min(seconds, _LONGEST_INTERVAL)

    def _interval(self, is_moving: bool) -> _Interval:
        if is_moving or (self._has_begun_a_node and self.due()):
            return _WHILE_MOVING_WITH_NOTHING_LEFT if self._is_outdated and not self.drains else _WHILE_MOVING
        if self.is_stale:
            return _AFTER_A_CHANGE
        return _WHILE_IDLE if self._context.settings(self.policy).enabled else _WHILE_OFF

    def make_plan(self) -> Task:
        """If the policy changes meanwhile, the plan is not used.

        It is finished all the same, because only then is its copy of the cluster freed without a long pause.
        """
        began, spec, settings = self._context.tasks.now, self.spec, self._context.settings(self.policy)
        self._is_planning = True
        try:
            plan = yield from self._find()
            # In a busy cluster, each plan may choose other nodes from among equally good ones. Then no node
            # would ever be worth emptying for `consolidateAfter`.
            earlier = self.drains.keys() & self.worth_emptying_since.keys()
            if settings.seconds_before_emptying and earlier - {drain.node for drain in plan.drains}:
                steady = yield from self._find(among=earlier)
                plan = steady if steady.saving >= _GOOD_ENOUGH * plan.saving else plan
        finally:
            self._is_planning = False
        if self.spec is not spec:
            return
        self.plan, self.drains = plan, {drain.node: drain for drain in plan.drains}
        self._planning_began, self._planning_ended = began, self._context.tasks.now
        self._is_outdated = self._has_begun_a_node = False
        begun = self.worth_emptying_since.keys() & self._context.cluster.held.emptying
        watched = (*self.drains, *begun) if settings.enabled else ()
        self.worth_emptying_since = {node: self.worth_emptying_since.get(node, began) for node in watched}

    def _find(self, among: Container[str] | None = None) -> Steps[Plan]:
        context, settings = self._context, self._context.settings(self.policy)
        if not any(pod.scheduler_name == self.policy for pod in context.cluster.pods.placed.values()):
            return Plan([], {}, {}, 0.0)
        selector = settings.selector()
        options = Options(
            {self.policy: self.spec},
            PriceList(self.spec.prices),
            headroom=(settings.headroom_percent or 0) / 100,
            may_empty=lambda node: selector.matches(node.labels) and (among is None or node.key in among),
            may_receive=context.cooldowns.may_receive,
            objection=self._objection,
            under_way=[each.planned for each in context.under_way.by_pod.values()],
        )
        return (yield from yielding(Pause(), find_plan(context.cluster, options)))

    def _objection(self, pod: Pod) -> Blocker | None:
        cluster, under_way = self._context.cluster, self._context.under_way
        method = how_to_move(cluster, pod)
        if not isinstance(method, Blocker) and (blocker := self._context.cooldowns.blocker(pod, method)):
            return blocker
        # A workload that is short of a Ready pod because of our own move will have it in a moment.
        return None if under_way.of_workload(pod) else not_all_ready(cluster, pod)
