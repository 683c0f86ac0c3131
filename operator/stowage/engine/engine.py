"""The scheduler as a state machine: objects, replies and the time go in, and effects come out.

A driver calls `put` and `drop` as objects change, `step` when `next_due` says so, and `answer` for each
`Write`. A standby only calls the first two, and so decides nothing. Times are seconds on any steady clock.
"""

from collections.abc import Callable
from functools import partial
from random import Random

from stowage.engine.conditions import Conditions
from stowage.engine.consolidation.consolidation import Consolidation
from stowage.engine.cycle import Verdict, judge, runner_up
from stowage.engine.daemon_room import DaemonRoom
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.earmarking import Earmarking
from stowage.engine.effects import Choice, Decided, Effect
from stowage.engine.faults import FaultBoundary, internal_error
from stowage.engine.gangs import GangScheduler
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.preemption import Preemption
from stowage.engine.queue import Entry, Queue
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Transaction
from stowage.model.meta import Kind, Record
from stowage.model.pod import PODS, Pod
from stowage.model.stored_policy import POLICIES, Policy
from stowage.model.writes import Reply, Write
from stowage.plugins.base import PostFilterResult
from stowage.state.cluster import Cluster

_GRACE = 5.0
"""Seconds for which a new pod is not reported for a reason that usually passes."""
_PAUSE_A_WAITING_POD = 4e-5
"""Seconds between looks at the waiting pods, for each one looked at. It caps their share of the CPU."""


class Engine:
    def __init__(self, seed: int = 0, *, alone: bool = False) -> None:
        """An engine that is `alone` works on a copy of a cluster, where no other scheduler does anything."""
        self.cluster = Cluster()
        self.policies = Policies(self.cluster)
        self.pending = self.cluster.pending
        self._outbox: list[Effect] = []
        self._faults = FaultBoundary(self.cluster, self._outbox)
        self.queue = Queue(self._faults)
        self._tasks = Tasks(self._outbox, self._faults)
        self.cluster.feed.timer_set.react(self._tasks.call_later)
        self._conditions = Conditions(self.cluster.nominations, self.queue, self._tasks, self._outbox)
        self.placements = Placements(self.cluster, self._tasks, self._outbox, self._take_back)
        self.sharing = Sharing(self.cluster, self.policies, self._tasks, alone=alone)
        self.holds = self.sharing.holds
        self.preemption = Preemption(
            self.cluster, self.policies, self.queue, self.placements, self.holds, self._tasks, self._outbox
        )
        self.consolidation = Consolidation(self.cluster, self.policies, self.queue, self.sharing, self._tasks)
        self.daemon_room = DaemonRoom(self.cluster, self.policies.profiles, self._faults)
        self._earmarking = Earmarking(self.cluster, self.policies, self.queue, self._faults)
        self._lots = Random(seed)
        self.gangs = GangScheduler(
            self.cluster,
            self.policies,
            self.queue,
            self.placements,
            self._conditions,
            self.preemption,
            self.sharing,
            self._tasks,
            self._outbox,
            self._lots,
        )
        self._changed = False
        self._next_look = float("-inf")

    def put(self, kind: Kind[Record], record: Record, now: float) -> None:
        """Add or update an object. One with a known key and a new UID replaces the old one.

        If this or `drop` raises, the cluster is marked as damaged and the driver must build a new engine.
        """
        self._tasks.now, self._changed = now, True
        self.cluster.update(partial(self._put, kind, record))

    def drop(self, kind: Kind[Record], key: str, now: float) -> None:
        self._tasks.now, self._changed = now, True
        self.cluster.update(partial(self._drop, kind, key))

    def answer(self, write: Write, reply: Reply, now: float) -> None:
        self._tasks.now = now
        self._run(partial(self._tasks.answer, write, reply))

    def step(self, now: float, limit: int = 1) -> list[Effect]:
        """Do what is due, judge up to `limit` pods, and hand over every effect since the last step."""
        self._tasks.now = now
        self._run(partial(self._step, now, limit))
        effects = self._outbox.copy()
        self._outbox.clear()
        return effects

    def next_due(self, now: float, *, judging: bool = True) -> float | None:
        """When `step` next has work, if nothing is put, dropped or answered first.

        A driver that can take no more writes for now passes `judging=False`, and steps with a limit of 0.
        """
        if self.cluster.damaged:
            return now if self._outbox else None
        if self._outbox or (self._changed and self._tasks.watching):
            return now
        times = [self._tasks.next_deadline(), self.holds.next_due(now)]
        if judging:
            if self.daemon_room.stale or self.cluster.earmarks.stale or self._tasks.paused:
                return now
            times.append(self.queue.next_due(now))
            if self.queue.concerned_by(self.cluster.feed.batch.kinds):
                times.append(self._next_look)
        return min((max(time, now) for time in times if time is not None), default=None)

    def refresh_promises(self, now: float) -> None:
        """Bring up to date what is kept for pending pods. `step` does this before it judges a pod."""
        self._earmarking.refresh(now)
        self.daemon_room.refresh(now)
        self._earmarking.refresh(now)  # A DaemonSet's pod that lost its room may have a nomination again.

    def _run(self, work: Callable[[], None]) -> None:
        """An error that was not confined to one object may have left anything half done."""
        if not self.cluster.damaged:
            self._faults.confine(None, self.cluster.update, work)

    def _step(self, now: float, limit: int) -> None:
        changed, self._changed = self._changed, False
        self._earmarking.refresh(now)
        changed |= self.holds.refresh()
        self._tasks.poll(changed)
        if limit and self._tasks.paused:
            self.refresh_promises(now)
            self._wake(now)
            self._tasks.resume_paused(pods_are_ready=self.queue.next_due(now) == now)
        for _ in range(limit):
            self.refresh_promises(now)
            self._wake(now)
            entry = None if self.cluster.damaged else self.queue.pop(now)
            if entry is None:
                break
            fault = self._faults.confine(entry.pod, self._attempt, entry)
            if fault and not self.cluster.damaged:
                self.placements.abandon(entry.pod.key)
                self._take_back(entry, internal_error(fault.error))

    def _wake(self, now: float) -> None:
        feed = self.cluster.feed
        if feed.batch.kinds and now >= self._next_look:
            self._next_look = now + _PAUSE_A_WAITING_POD * self.queue.wake_on(feed.take_batch(), now)

    def _put(self, kind: Kind[Record], record: Record) -> None:
        if isinstance(record, Pod) and kind is PODS:
            self._put_pod(record)
        elif isinstance(record, Policy):
            if self.policies.put(record):
                self._policy_changed(record.key)
        else:
            self.cluster.stores[kind].put(record)

    def _drop(self, kind: Kind[Record], key: str) -> None:
        if kind is PODS:
            self._drop_pod(key)
        elif kind is POLICIES:
            if self.policies.drop(key):
                self._policy_changed(key)
        else:
            self.cluster.stores[kind].drop(key)

    def _put_pod(self, pod: Pod) -> None:
        old = self.pending.get(pod.key)
        if old and old.uid != pod.uid:
            self._drop_pod(pod.key)
            old = None
        if pod.node_name:
            self._put_bound(pod, was_pending=old is not None)
        elif pod.finished or pod.terminating:
            self._drop_pod(pod.key)
        elif old is None:
            self.cluster.pods.drop(pod.key)  # A bound pod of the same name, whose deletion we did not see.
            self.pending.put(pod)
            self.cluster.nominations.set(pod, pod.nominated_node)
            if self.policies.serves(pod.scheduler_name):
                self.queue.add(pod, self._tasks.now)
        elif old != pod:
            self._update_pending(old, pod)

    def _put_bound(self, pod: Pod, *, was_pending: bool) -> None:
        pods = self.cluster.pods
        if was_pending:
            self.placements.bound(pod)
            self._forget_pending(pod.key)
        if pod.finished:
            pods.drop(pod.key)
            return
        new = was_pending or pod.key not in pods.placed
        pods.put(pod)
        if new:
            self.placements.overfills.arrived(pod, self._tasks.now)

    def _update_pending(self, old: Pod, pod: Pod) -> None:
        self.pending.put(pod)
        nominations, entry = self.cluster.nominations, self.queue.entries.get(pod.key)
        if entry:
            entry.pod = pod
        if pod.key in self.placements:
            self.placements.changed(pod)
            return
        # What we have decided stands until it is written. Otherwise we follow the pod's status.
        ours = old.nominated_node == pod.nominated_node or (entry and entry.condition)
        nominations.set(pod, nominations.node_of(pod.key) if ours else pod.nominated_node)
        if entry:
            erased = not (pod.not_scheduled or entry.condition)  # By a restore of etcd, say.
            if erased or old.needs() != pod.needs():
                self.queue.wake(entry, self._tasks.now)
            self._conditions.publish(entry)

    def _drop_pod(self, key: str) -> None:
        self.placements.abandon(key)
        self._forget_pending(key)
        self.cluster.pods.drop(key)

    def _forget_pending(self, key: str) -> None:
        if key in self.pending:
            self.queue.remove(key)
            self.cluster.nominations.clear(key)
            self.preemption.forget(key)
            self.pending.drop(key)

    def _policy_changed(self, name: str) -> None:
        served, now = self.policies.serves(name), self._tasks.now
        if not served:
            self.placements.withdraw(name)
        for key, pod in self.pending.items():
            if pod.scheduler_name != name or key in self.placements:
                continue
            if not served:
                self.queue.remove(key)
                self._conditions.withdraw_nomination(pod)
            elif entry := self.queue.entries.get(key):
                self.queue.wake(entry, now)
            else:
                self.queue.add(pod, now)

    def _attempt(self, entry: Entry) -> None:
        name = entry.pod.scheduler_name
        profile = self.policies.profiles.get(name)
        if profile is None:
            message = f"SchedulingPolicy {name} cannot be applied: {self.policies.stored[name].problem}"
            self._conditions.fail(entry, "SchedulerError", message)
            self.queue.wait(entry, [], self._tasks.now)
            return
        if entry.pod.gang and self.gangs.attempt(entry):
            return
        verdict = judge(self.cluster, profile, entry.pod)
        if self.consolidation.steering.is_unwanted(verdict):
            self.queue.wait(entry, [], self._tasks.now, at_most=_GRACE)
        elif len(verdict.rows):
            choice = self._choose(verdict)
            permit = self.sharing.chosen(entry.pod, choice.node)
            with Transaction(self.cluster) as transaction:
                transaction.place(entry.pod, profile, self.cluster.nodes.rows[choice.node])
                (assumed,) = transaction.commit()
            entry.condition, entry.plugins = None, ()
            self._outbox.append(Decided(entry.pod, name, choice))
            self.placements.commit(entry, assumed, choice, permit)
        else:
            self._refuse(entry, verdict)

    def _choose(self, verdict: Verdict) -> Choice:
        def ranked(index: int) -> tuple[str, int]:
            return self.cluster.nodes.slots[verdict.rows[index]].name, int(verdict.totals[index])

        best = self.consolidation.steering.choose(verdict, self._lots)
        second = runner_up(verdict, best)
        return Choice(*ranked(best), verdict.scores_at(best), None if second is None else ranked(second))

    def _refuse(self, entry: Entry, verdict: Verdict) -> None:
        self.cluster.shapes.tried(verdict.pod)
        pod, diagnosis = entry.pod, Diagnosis(self.cluster, verdict)
        triggers, now = diagnosis.triggers(), self._tasks.now
        is_passing = verdict.rejection and verdict.rejection.passing and now < entry.arrived + _GRACE
        if is_passing or self.sharing.gives_back_a_node(diagnosis):
            self.queue.wait(entry, triggers, now, at_most=_GRACE)
            return
        message = diagnosis.message()
        results = [] if verdict.error else self._post_filter(verdict, diagnosis)
        if remarks := ", ".join(result.message for result in results if result.message):
            message = f"{message} {remarks}"
        if verdict.error:
            self.cluster.nominations.clear(pod.key)
        for result in results:
            if result.nominate is not None:
                self.cluster.nominations.set(pod, result.nominate)
            triggers += result.triggers
            for task in result.tasks:
                self._tasks.start(task, pod)
        self.sharing.refused(verdict)
        plugins = tuple(dict.fromkeys(plugin for plugin, _ in diagnosis.blame))
        conditions = tuple(each for result in results for each in result.conditions)
        self._conditions.fail(
            entry, "SchedulerError" if verdict.error else "Unschedulable", message, plugins, conditions
        )
        self.queue.wait(entry, triggers, now)

    def _post_filter(self, verdict: Verdict, diagnosis: Diagnosis) -> list[PostFilterResult]:
        results: list[PostFilterResult] = []
        for plugin in verdict.profile.post_filters:
            if result := plugin.post_filter(verdict.pod):
                results.append(result)
                if result.tasks:
                    return results
        preemption = self.preemption.post_filter(verdict, diagnosis)
        # Once a node is nominated, kube-scheduler drops the other plugins' remarks.
        return [*results, preemption] if preemption.message else [preemption]

    def _take_back(self, entry: Entry, error: str) -> None:
        if not self.policies.serves(entry.pod.scheduler_name):
            self.queue.remove(entry.pod.key)
        elif error:
            self._conditions.fail(entry, "SchedulerError", error)
            self.queue.back_off(entry, self._tasks.now)
        else:
            self.queue.activate(entry)
