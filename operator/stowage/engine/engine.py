"""The scheduler as a state machine: objects, replies and the time go in, and effects come out.

A driver calls `put` and `drop` as objects change, `step` when `next_due` says so, and `answer` for each
`Write`. A standby only calls the first two, and so decides nothing. Times are seconds on any steady clock.
"""

import math
from collections.abc import Callable
from functools import partial
from random import Random

from stowage.engine.attempts import Attempts
from stowage.engine.conditions import Conditions
from stowage.engine.consolidation.consolidation import Consolidation
from stowage.engine.daemon_room import DaemonRoom
from stowage.engine.earmarking import Earmarking
from stowage.engine.effects import Effect
from stowage.engine.faults import FaultBoundary, internal_error
from stowage.engine.gangs import GangScheduler
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.preemption import Preemption
from stowage.engine.queue import Entry, Queue
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.model.meta import Kind, Record
from stowage.model.pod import PODS, Pod
from stowage.model.stored_policy import POLICIES, Policy
from stowage.model.writes import Reply, Write
from stowage.state.cluster import Cluster


class Engine:
    def __init__(self, seed: int = 0, *, alone: bool = False) -> None:
        """An engine that is `alone` works on a copy of a cluster, where no other scheduler does anything."""
        self.cluster = Cluster()
        self.policies = Policies(self.cluster)
        self.pending = self.cluster.pending
        self._outbox: list[Effect] = []
        self._faults = FaultBoundary(self.cluster, self._outbox)
        self.queue = Queue(self._faults, self.cluster.work)
        self._tasks = Tasks(self._outbox, self._faults)
        self.cluster.feed.timer_set.react(self._tasks.call_later)
        self._conditions = Conditions(self.cluster.nominations, self.queue, self._tasks, self._outbox)
        self.placements = Placements(self.cluster, self._tasks, self._outbox, self._take_back)
        self.sharing = Sharing(self.cluster, self.policies, self._tasks, alone=alone)
        self.holds = self.sharing.holds
        self.preemption = Preemption(
            self.cluster, self.policies, self.queue, self.placements, self.holds, self._tasks, self._outbox
        )
        self.consolidation = Consolidation(
            self.cluster, self.policies, self.sharing, self._tasks, self._is_busy
        )
        self.daemon_room = DaemonRoom(self.cluster, self.policies.profiles, self._faults)
        self._earmarking = Earmarking(self.cluster, self.policies, self.queue, self.preemption, self._faults)
        lots = Random(seed)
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
            lots,
        )
        self._attempts = Attempts(
            self.cluster,
            self.policies,
            self.queue,
            self.placements,
            self._conditions,
            self.preemption,
            self.sharing,
            self.gangs,
            self.consolidation.steering,
            self._tasks,
            self._outbox,
            lots,
        )
        self._changed = False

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

    def step(self, now: float, limit: int = 1, *, long_turns: bool = True) -> list[Effect]:
        """Do what is due, judge up to `limit` pods, and hand over every effect since the last step.

        Without `long_turns`, no work goes on for more than a short turn, and unfinished work waits.
        """
        self._tasks.now = now
        self._run(partial(self._step, now, limit, long_turns))
        effects = self._outbox.copy()
        self._outbox.clear()
        return effects

    def next_due(self, now: float, *, judging: bool = True, long_turns: bool = True) -> float | None:
        """When `step` next has work, if nothing is put, dropped or answered first.

        A driver that can take no more writes for now passes `judging=False`, and steps with a limit of 0.
        """
        if self.cluster.damaged:
            return now if self._outbox else None
        if self._outbox or (self._changed and self._tasks.watching):
            return now
        times = [self._tasks.next_deadline(), self.holds.next_due(now)]
        if judging:
            if self.daemon_room.stale or self.cluster.earmarks.stale:
                return now
            if long_turns and (self._tasks.paused or self.daemon_room.unchecked):
                return now
            times.append(self.queue.next_due(now, self.cluster.feed.batch.kinds, long_turns=long_turns))
            if self._conditions.has_messages_to_write(is_binding=bool(self.placements)):
                return now
        due = min(time for time in (math.inf, *times) if time is not None)
        return None if due == math.inf else max(due, now)

    def refresh_promises(self, now: float) -> None:
        """Bring up to date what is kept for pending pods, however long it takes."""
        self._refresh_promises(now)
        while self.daemon_room.unchecked:
            self.daemon_room.check_some()
            self._refresh_promises(now)

    def _is_busy(self) -> bool:
        return self.queue.has_ready_pods() or self.preemption.has_backlog

    def _refresh_promises(self, now: float) -> None:
        self._earmarking.refresh(now)
        self.daemon_room.refresh(now)
        self._earmarking.refresh(now)  # A DaemonSet's pod that lost its room may have a nomination again.

    def _run(self, work: Callable[[], None]) -> None:
        """An error that was not confined to one object may have left anything half done."""
        if not self.cluster.damaged:
            self._faults.confine(None, self.cluster.update, work)

    def _step(self, now: float, limit: int, long_turns: bool) -> None:
        changed, self._changed = self._changed, False
        self._earmarking.refresh(now)
        changed |= self.holds.refresh()
        self._tasks.poll(changed)
        if limit and long_turns and self._tasks.paused:
            self._refresh_promises(now)
            self.queue.wake_on(self.cluster.feed, now)
            self._tasks.resume_paused(pods_are_ready=self.queue.next_due(now, 0) <= now)
        for _ in range(limit):
            if self.cluster.damaged or not self._take_turn(now, long_turns):
                break
        if limit:
            self._conditions.write_messages(is_binding=bool(self.placements))

    def _take_turn(self, now: float, is_long: bool) -> bool:
        """Returns whether there was anything to do."""
        self._refresh_promises(now)
        if is_long and self.daemon_room.unchecked:
            self.daemon_room.check_some()
            return True
        is_waking = self.queue.wake_on(self.cluster.feed, now)
        entry = None if self.cluster.damaged else self.queue.pop(now, long_turns=is_long)
        if entry is None:
            return is_waking
        fault = self._faults.confine(entry.pod, self._attempts.attempt, entry, is_long)
        if fault and not self.cluster.damaged:
            self.placements.abandon(entry.pod.key)
            self._take_back(entry, internal_error(fault.error))
        return True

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
        nominated = nominations.node_of(pod.key)
        nominations.set(pod, nominated if ours else pod.nominated_node)
        if entry:
            erased = not (pod.not_scheduled or entry.condition)  # By a restore of etcd, say.
            if erased or old.needs() != pod.needs() or nominations.node_of(pod.key) not in ("", nominated):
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

    def _take_back(self, entry: Entry, error: str) -> None:
        if not self.policies.serves(entry.pod.scheduler_name):
            self.queue.remove(entry.pod.key)
        elif error:
            self._conditions.fail(entry, "SchedulerError", error)
            self.queue.back_off(entry, self._tasks.now)
        else:
            self.queue.activate(entry)
