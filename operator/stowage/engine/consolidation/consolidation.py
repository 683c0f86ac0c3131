"""The parts of this package put together, and the two tasks that drive them.

Nothing runs before `start`, which only a leader's driver calls.
"""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from stowage.engine.consolidation.active_drain import ActiveDrain
from stowage.engine.consolidation.active_move import ActiveMove
from stowage.engine.consolidation.agenda import Agenda
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.cooldowns import Cooldowns
from stowage.engine.consolidation.dispatch import Dispatch
from stowage.engine.consolidation.outcomes import Cause
from stowage.engine.consolidation.report import Report
from stowage.engine.consolidation.rights import Rights
from stowage.engine.consolidation.rivals import WaitingRivals
from stowage.engine.consolidation.steering import Steering
from stowage.engine.consolidation.under_way import UnderWay
from stowage.engine.policies import Policies
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.model.policy_consolidation import ConsolidationStatus
from stowage.plugins.steps import Pause, Sleep, Task
from stowage.state.cluster import Cluster

_POLL = 1.0
_POLL_WHILE_MOVING = 0.2
_PAUSE_AFTER_A_BUG = 60.0


class PolicyParts(NamedTuple):
    agenda: Agenda
    dispatch: Dispatch
    report: Report


class Consolidation:
    def __init__(
        self,
        cluster: Cluster,
        policies: Policies,
        sharing: Sharing,
        tasks: Tasks,
        is_busy: Callable[[], bool],
    ) -> None:
        """No plan is begun while the scheduler `is_busy`, as it would delay pods and soon be stale."""
        self._cluster, self._policies, self._is_busy = cluster, policies, is_busy
        self._tasks, self._rivals = tasks, WaitingRivals(cluster, sharing, tasks)
        self.under_way = UnderWay(cluster)
        self._context = Context(
            cluster, policies, tasks, sharing.holds, self.under_way, Cooldowns(cluster, tasks), Rights(tasks)
        )
        self.steering = Steering(cluster, self.under_way, self._next_nodes)
        self.by_policy: dict[str, PolicyParts] = {}
        self._drains: dict[str, ActiveDrain] = {}
        self._marked: dict[str, Pod] = {}
        """The pods that the watch shows with the mark of a move, and not terminating."""
        self._epoch = 0.0
        """The Unix time at which `Tasks.now` was zero."""
        self._is_closed = False
        cluster.feed.pod_counted.react(self._pod_counted)

    def start(self, now: float, unix_time: float) -> None:
        """Time windows and the age of a mark go by the wall clock, which reads `unix_time` at `now`."""
        self._tasks.now, self._epoch = now, unix_time - now
        self._keep_running(self._dispatch)
        self._keep_running(self._plan)

    def close(self) -> None:
        """The leader is stopping: undo the moves under way, and begin no more."""
        self._take_over_marks()
        self._is_closed = True
        for each in self.by_policy.values():
            each.agenda.drains = {}
        for move in self.under_way.running:
            move.close()
        for drain in self._drains.values():
            drain.stop(Cause.CHANGE, "Stowage is stopping")

    @property
    def cleared(self) -> bool:
        """After `close`, whether every move is undone that we are allowed to undo."""
        return not self.under_way.running

    def drains_of(self, policy: str) -> list[ActiveDrain]:
        return [drain for drain in self._drains.values() if drain.policy == policy]

    def status(self, policy: str) -> ConsolidationStatus | None:
        """`None` until we follow the policy's present spec. `freed` counts only this leader's work."""
        parts, profile = self.by_policy.get(policy), self._policies.profiles.get(policy)
        if parts is None or profile is None or parts.agenda.spec is not profile.spec:
            return None
        return parts.report.status(self.drains_of(policy), self._moment())

    def _keep_running(self, task: Callable[[], Task], after: float = 0.0) -> None:
        def run() -> Task:
            if after:
                yield Sleep(after)
            yield from task()

        self._tasks.start(run(), failed=lambda error: self._keep_running(task, _PAUSE_AFTER_A_BUG))

    def _dispatch(self) -> Task:
        while not self._is_closed:
            self._follow_policies()
            self._take_over_marks()
            if self._drains:
                yield from self._rivals.give_back_nodes()
            for each in list(self.by_policy.values()):
                yield from each.dispatch.begin_what_is_due(self._moment())
            yield Sleep(_POLL_WHILE_MOVING if self._drains else _POLL)

    def _plan(self) -> Task:
        """One policy at a time, so that there is never more than one copy of the cluster."""
        while not self._is_closed:
            yield Sleep(_POLL)
            for name, each in list(self.by_policy.items()):
                if not self._is_busy() and each.agenda.needs_plan(is_moving=bool(self.drains_of(name))):
                    yield from self._plan_for(each)

    def _plan_for(self, parts: PolicyParts) -> Task:
        yield Pause()
        self._context.cooldowns.prune()
        earlier = parts.agenda.plan
        yield from parts.agenda.make_plan()
        if parts.agenda.plan and parts.agenda.plan is not earlier:
            yield from parts.report.plan_made(parts.agenda.plan)

    def _follow_policies(self) -> None:
        profiles = self._policies.profiles
        for name in self.by_policy.keys() - profiles.keys():
            self.by_policy.pop(name).agenda.drains = {}
        for name, profile in profiles.items():
            if name not in self.by_policy:
                agenda = Agenda(self._context, name, profile.spec)
                # The nodes that an earlier leader began were due, so they need not wait again.
                agenda.worth_emptying_since = dict.fromkeys(
                    self._context.holds.found(Purpose.EMPTYING), -math.inf
                )
                dispatch = Dispatch(self._context, agenda, self._run)
                self.by_policy[name] = PolicyParts(agenda, dispatch, Report(self._context, agenda))
            elif self.by_policy[name].agenda.spec is not profile.spec:
                self.by_policy[name].agenda.change_spec(profile.spec)

    def _take_over_marks(self) -> None:
        """Carry on with each move that a pod's mark tells of and we know nothing about, or undo it."""
        found: dict[str, list[Pod]] = {}
        for pod in self._marked.values():
            if pod.uid not in self.under_way.by_pod and pod.node_name not in self._drains:
                found.setdefault(pod.node_name, []).append(pod)
        for node, pods in found.items():
            drain = ActiveDrain(self._context, pods[0].scheduler_name, node, None)
            for pod in pods:
                assert pod.move
                drain.add(
                    ActiveMove.from_mark(self._cluster, self._tasks, pod, pod.move, self._age(pod.move.since))
                )
            self._run(drain)

    def _age(self, since: str) -> float:
        try:
            return max(self._epoch + self._tasks.now - datetime.fromisoformat(since).timestamp(), 0)
        except ValueError:
            return 0

    def _run(self, drain: ActiveDrain) -> None:
        def run() -> Task:
            yield from drain.run()
            self._ended(drain)

        def failed(error: str) -> None:
            drain.stop(Cause.CHANGE, "of an internal error")
            self._ended(drain)

        self._drains[drain.node] = drain
        self._tasks.start(run(), self._cluster.nodes.get(drain.node), failed)

    def _ended(self, drain: ActiveDrain) -> None:
        del self._drains[drain.node]
        if parts := self.by_policy.get(drain.policy):
            parts.report.drain_ended(drain)
            if not drain.is_taken_over or drain.is_emptied:
                parts.agenda.worth_emptying_since.pop(drain.node, None)
            if not drain.is_emptied:
                parts.agenda.outdate()
        if drain.stopped and drain.stopped.cause is Cause.NO_RIGHT:
            self._context.rights.refused()

    def _next_nodes(self) -> list[str]:
        return [node for each in self.by_policy.values() for node in each.agenda.drains]

    def _moment(self) -> datetime:
        return datetime.fromtimestamp(self._epoch + self._tasks.now, UTC)

    def _pod_counted(self, row: int, pod: Pod, sign: int) -> None:
        if pod.move and sign < 0:
            self._marked.pop(pod.key, None)
        elif pod.move and not pod.terminating:
            self._marked[pod.key] = pod
