"""One attempt to schedule a pod that has come up in the queue: kube-scheduler's `scheduleOne`.

It ends in one of four ways. The pod is assumed on a node. It fits nowhere, perhaps preempts, and waits. Its
turn is over, and the attempt goes on later. Or it has passed the limit on work, and gets `SchedulerError`.
"""

import math
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Literal

from stowage.engine.conditions import Conditions
from stowage.engine.consolidation.steering import Steering
from stowage.engine.cycle import Verdict, judge, runner_up
from stowage.engine.diagnosis import Diagnosis, cannot_evaluate
from stowage.engine.effects import Choice, Decided, Effect
from stowage.engine.effort import TooCostly
from stowage.engine.gangs import GangScheduler
from stowage.engine.long_attempts import LongAttempts
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.post_filter import post_filter, refusal_message
from stowage.engine.preemption import Preemption
from stowage.engine.queue import Entry, Queue
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Transaction
from stowage.plugins.base import PostFilterResult
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster
from stowage.state.work import TurnOver

_GRACE = 5.0
"""Seconds for which a new pod is not reported for a reason that usually passes."""


class Attempts:
    def __init__(
        self,
        cluster: Cluster,
        policies: Policies,
        queue: Queue,
        placements: Placements,
        conditions: Conditions,
        preemption: Preemption,
        sharing: Sharing,
        gangs: GangScheduler,
        steering: Steering,
        tasks: Tasks,
        outbox: list[Effect],
        lots: Random,
    ) -> None:
        self._cluster, self._policies, self._queue, self._placements = cluster, policies, queue, placements
        self._conditions, self._preemption, self._sharing = conditions, preemption, sharing
        self._gangs, self._steering = gangs, steering
        self._tasks, self._outbox, self._lots = tasks, outbox, lots
        self._long_attempts = LongAttempts(cluster, tasks)

    def attempt(self, entry: Entry, is_long: bool) -> None:
        name = entry.pod.scheduler_name
        profile = self._policies.profiles.get(name)
        if profile is None:
            message = f"SchedulingPolicy {name} cannot be applied: {self._policies.stored[name].problem}"
            self._conditions.fail(entry, "SchedulerError", message)
            self._queue.wait(entry, [], self._tasks.now)
            return
        if entry.pod.gang and self._gangs.attempt(entry):
            return
        try:
            conclude = self._long_attempts.take_turn(
                entry, partial(self._judge, entry, profile), is_long=is_long
            )
        except TurnOver:
            self._queue.resume_later(entry)
        except TooCostly as error:
            self._give_up(entry, error)
        else:
            conclude()

    def _judge(self, entry: Entry, profile: Profile) -> Callable[[], None]:
        """The part that may be stopped at the end of a turn, and done again. Returns what is left to do."""
        verdict, now = judge(self._cluster, profile, entry.pod), self._tasks.now
        if self._steering.is_unwanted(verdict):
            return partial(self._queue.wait, entry, [], now, at_most=_GRACE)
        if len(verdict.rows):
            return partial(self._place, entry, verdict)
        self._cluster.shapes.tried(entry.pod)
        diagnosis = Diagnosis(self._cluster, verdict)
        is_passing = verdict.rejection and verdict.rejection.passing and now < entry.arrived + _GRACE
        if is_passing or self._sharing.gives_back_a_node(diagnosis):
            return partial(self._queue.wait, entry, diagnosis.triggers(), now, at_most=_GRACE)
        results = post_filter(
            self._cluster, verdict, partial(self._preemption.post_filter, verdict, diagnosis)
        )
        return partial(self._refuse, entry, verdict, diagnosis, results)

    def _place(self, entry: Entry, verdict: Verdict) -> None:
        choice, profile = self._choose(verdict), verdict.profile
        permit = self._sharing.chosen(entry.pod, choice.node)
        with Transaction(self._cluster) as transaction:
            transaction.place(entry.pod, profile, self._cluster.nodes.rows[choice.node])
            (assumed,) = transaction.commit()
        self._preemption.assumed(entry.pod.key, choice.node)
        entry.condition, entry.plugins = None, ()
        self._outbox.append(Decided(entry.pod, profile.name, choice))
        self._placements.commit(entry, assumed, choice, permit)

    def _give_up(self, entry: Entry, error: TooCostly) -> None:
        self._cluster.nominations.clear(entry.pod.key)
        self._preemption.forget(entry.pod.key)
        self._conditions.fail(entry, "SchedulerError", cannot_evaluate(error.reason))
        self._queue.wait(entry, self._long_attempts.triggers(entry.pod), self._tasks.now, at_most=math.inf)

    def _choose(self, verdict: Verdict) -> Choice:
        def ranked(index: int) -> tuple[str, int]:
            return self._cluster.nodes.slots[verdict.rows[index]].name, int(verdict.totals[index])

        best = self._steering.choose(verdict, self._lots)
        second = runner_up(verdict, best)
        return Choice(*ranked(best), verdict.scores_at(best), None if second is None else ranked(second))

    def _refuse(
        self, entry: Entry, verdict: Verdict, diagnosis: Diagnosis, results: list[PostFilterResult]
    ) -> None:
        pod, message = entry.pod, refusal_message(diagnosis, results)
        if verdict.error:
            self._cluster.nominations.clear(pod.key)
        for result in results:
            if result.nominate is not None:
                self._cluster.nominations.set(pod, result.nominate)
            for task in result.tasks:
                self._tasks.start(task, pod)
        self._sharing.refused(verdict)
        plugins = tuple(dict.fromkeys(plugin for plugin, _ in diagnosis.blame))
        conditions = tuple(each for result in results for each in result.conditions)
        reason: Literal["SchedulerError", "Unschedulable"] = (
            "SchedulerError" if verdict.error else "Unschedulable"
        )
        self._conditions.fail(
            entry, reason, message, plugins, conditions, counts_may_lag=not diagnosis.whole_pod
        )
        triggers = diagnosis.triggers() + [trigger for result in results for trigger in result.triggers]
        self._queue.wait(entry, triggers, self._tasks.now)
