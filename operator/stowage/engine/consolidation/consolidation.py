"""The parts of this package put together, and the two tasks that drive them.

Nothing runs before `start`, which only a leader's driver calls.
"""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from stowage.engine.consolidation.agenda import Agenda
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.dispatch import Dispatch
from stowage.engine.consolidation.drain import NodeDrain
from stowage.engine.consolidation.relocation import Cause, Relocation
from stowage.engine.consolidation.report import Report
from stowage.engine.consolidation.rests import Rests
from stowage.engine.consolidation.rivals import WaitingRivals
from stowage.engine.consolidation.steering import Steering
from stowage.engine.consolidation.under_way import UnderWay
from stowage.engine.policies import Policies
from stowage.engine.queue import Queue
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.model.policy_consolidation import ConsolidationStatus
from stowage.plugins.steps import Pause, Sleep, Task
from stowage.state.cluster import Cluster

_LOOK = 1.0
_LOOK_WHILE_MOVING = 0.2
_PAUSE_AFTER_A_BUG = 60.0


class OfPolicy(NamedTuple):
    agenda: Agenda
    dispatch: Dispatch
    report: Report


class Consolidation:
    def __init__(
        self, cluster: Cluster, policies: Policies, queue: Queue, sharing: Sharing, tasks: Tasks
    ) -> None:
        self._cluster, self._policies, self._queue = cluster, policies, queue
        self._tasks, self._rivals = tasks, WaitingRivals(cluster, sharing, tasks)
        self.under_way = UnderWay(cluster)
        self._context = Context(
            cluster, policies, tasks, sharing.holds, self.under_way, Rests(cluster, tasks)
        )
        self.steering = Steering(cluster, self.under_way, self._next_nodes)
        self.by_policy: dict[str, OfPolicy] = {}
        self._drains: dict[str, NodeDrain] = {}
        self._marked: dict[str, Pod] = {}
        """The pods that the watch shows with the mark of a move, and not terminating."""
        self._epoch = 0.0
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
        for relocation in self.under_way.running:
            relocation.close()
        for drain in self._drains.values():
            drain.stop(Cause.CHANGE, "Stowage is stopping")

    @property
    def cleared(self) -> bool:
        """After `close`, whether every move is undone that we are allowed to undo."""
        return not self.under_way.running

    def drains_of(self, policy: str) -> list[NodeDrain]:
        return [drain for drain in self._drains.values() if drain.policy == policy]

    def status(self, policy: str) -> ConsolidationStatus | None:
        """What has been freed counts this leader's work only."""
        own = self.by_policy.get(policy)
        if own is None or own.agenda.spec is not getattr(self._policies.profiles.get(policy), "spec", None):
            return None
        return own.report.status(self.drains_of(policy), own.dispatch.missing_right(), self._moment())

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
            yield Sleep(_LOOK_WHILE_MOVING if self._drains else _LOOK)

    def _plan(self) -> Task:
        """One policy at a time, so that there is never more than one copy of the cluster."""
        while not self._is_closed:
            yield Sleep(_LOOK)
            for name, each in list(self.by_policy.items()):
                is_busy = self._queue.has_ready_pods()
                if not is_busy and each.agenda.needs_plan(is_moving=bool(self.drains_of(name))):
                    yield from self._plan_for(each)

    def _plan_for(self, own: OfPolicy) -> Task:
        yield Pause()
        self._context.rests.prune()
        earlier = own.agenda.plan
        yield from own.agenda.make_plan()
        if own.agenda.plan and own.agenda.plan is not earlier:
            yield from own.report.plan_made(own.agenda.plan)

    def _follow_policies(self) -> None:
        profiles = self._policies.profiles
        for name in self.by_policy.keys() - profiles.keys():
            self.by_policy.pop(name).agenda.drains = {}
        for name, profile in profiles.items():
            if name not in self.by_policy:
                agenda = Agenda(self._context, name, profile.spec)
                # An earlier leader has found that these were due, and it would be a pity to leave them half
                # empty.
                agenda.worth_since = dict.fromkeys(self._context.holds.found(Purpose.EMPTYING), -math.inf)
                dispatch = Dispatch(self._context, agenda, self._run)
                self.by_policy[name] = OfPolicy(agenda, dispatch, Report(self._context, agenda))
            elif self.by_policy[name].agenda.spec is not profile.spec:
                self.by_policy[name].agenda.change_spec(profile.spec)

    def _take_over_marks(self) -> None:
        """Carry on with each move that a pod's mark tells of and we know nothing about, or undo it."""
        found: dict[str, list[Pod]] = {}
        for pod in self._marked.values():
            if pod.uid not in self.under_way.by_pod and pod.node_name not in self._drains:
                found.setdefault(pod.node_name, []).append(pod)
        for node, pods in found.items():
            drain = NodeDrain(self._context, pods[0].scheduler_name, node, None)
            for pod in pods:
                assert pod.move
                drain.add(
                    Relocation.found(self._cluster, self._tasks, pod, pod.move, self._age(pod.move.since))
                )
            self._run(drain)

    def _age(self, since: str) -> float:
        try:
            return max(self._epoch + self._tasks.now - datetime.fromisoformat(since).timestamp(), 0)
        except ValueError:
            return 0

    def _run(self, drain: NodeDrain) -> None:
        def run() -> Task:
            yield from drain.run()
            self._ended(drain)

        def failed(error: str) -> None:
            drain.stop(Cause.CHANGE, "of an internal error")
            self._ended(drain)

        self._drains[drain.node] = drain
        self._tasks.start(run(), self._cluster.nodes.get(drain.node), failed)

    def _ended(self, drain: NodeDrain) -> None:
        del self._drains[drain.node]
        if own := self.by_policy.get(drain.policy):
            own.report.drain_ended(drain)
            if drain.saving is not None or drain.is_emptied:
                own.agenda.worth_since.pop(drain.node, None)
            if not drain.is_emptied:
                own.agenda.outdate()
            if drain.stopped and drain.stopped.cause is Cause.NO_RIGHT:
                own.dispatch.lacks_rights()

    def _next_nodes(self) -> list[str]:
        return [node for each in self.by_policy.values() for node in each.agenda.drains]

    def _moment(self) -> datetime:
        return datetime.fromtimestamp(self._epoch + self._tasks.now, UTC)

    def _pod_counted(self, row: int, pod: Pod, sign: int) -> None:
        if pod.move and sign < 0:
            self._marked.pop(pod.key, None)
        elif pod.move and not pod.terminating:
            self._marked[pod.key] = pod
