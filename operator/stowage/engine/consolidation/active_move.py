"""One pod's move, from its first write until it is made or undone.

A move is made when the pod's controller has as many Ready pods as it wants, without the old one. That test
needs no memory of what went before. So it also holds after a scale-down, and for a new leader that knows of
the move only from the pod's mark.

These tasks poll the state a few times a second. If they waited with `Until`, each of their tests would be
run after every change to the cluster, and so slow down every binding.
"""

import math
from collections.abc import Callable

from msgspec.structs import replace

from stowage.engine.consolidation import requests
from stowage.engine.consolidation.outcomes import Cause, Result, Stopped
from stowage.engine.planning.movability import still_running, workload_name
from stowage.engine.planning.plan import Method, Move
from stowage.engine.tasks import Tasks
from stowage.model.moves import MoveMark
from stowage.model.pod import Pod
from stowage.model.workloads import Controller
from stowage.model.writes import Reply
from stowage.plugins.steps import WATCH_TIMEOUT, Note, Observation, Sleep, Task, send
from stowage.state.cluster import Cluster

_DEFAULT_DEADLINE = 600
_LONGEST_DEADLINE = 6 * 3600
"""A Deployment says that it has no deadline with the largest 32-bit number."""
_CREATION_TIMEOUT = 60.0
"""Seconds for a ReplicaSet to create the replacement, which a quota or an admission policy may refuse."""
_EVICTION_TIMEOUT = 30.0
_LONGEST_RETRY_PAUSE = 30.0


def workload_uid(pod: Pod) -> str:
    """The UID of the pod's controller. A pod that has none is a workload of its own."""
    return pod.controller.uid if pod.controller else pod.uid


def _refused(request: str, pod: Pod, reply: Reply) -> Stopped:
    cause = Cause.NO_RIGHT if reply.forbidden else Cause.CHANGE if reply.stale else Cause.REFUSAL
    return Stopped(cause, f"the API server refused to {request} pod {pod.key}: {reply.message.rstrip('.')}")


class ActiveMove:
    def __init__(self, cluster: Cluster, tasks: Tasks, planned: Move) -> None:
        self._cluster, self._tasks, self.planned = cluster, tasks, planned
        self.pod, self.target, self.method = planned.pod, planned.target, planned.method
        """`pod` is the old pod as it was when the move was planned."""
        self.began = math.inf
        """Infinite while the move waits to start."""
        self.expects_replacement = False
        """We have sent a write that makes the controller create a pod, though it may not have landed."""
        self.replacement: Pod | None = None
        """The pending pod that `Steering` took for the replacement."""
        self.stopped: Stopped | None = None
        self.result: Result | None = None
        self.is_stuck = False
        """It can be neither made nor undone, and the old pod is still detached."""
        self._mark: MoveMark | None = None
        """The mark that the pod has, or may have if a reply was lost."""
        self._is_closing = self._replacement_was_created = False
        deployment = cluster.workloads.deployment(self.pod)
        stated = deployment.progress_deadline_seconds if deployment else _DEFAULT_DEADLINE
        self._deadline = min(stated, _LONGEST_DEADLINE)

    @classmethod
    def from_mark(cls, cluster: Cluster, tasks: Tasks, pod: Pod, mark: MoveMark, age: float) -> "ActiveMove":
        """The move that a pod's mark tells of: an earlier leader's, or one whose write has landed late."""
        attached = replace(pod, controller=mark.replica_set, move=None)
        move = cls(cluster, tasks, Move(attached, pod.node_name, mark.target, Method.SURGE))
        move.began, move._mark, move.expects_replacement = tasks.now - age, mark, True
        return move

    def stop(self, cause: Cause, message: str) -> None:
        """Undo the move, if that is still possible."""
        self.stopped = self.stopped or Stopped(cause, message)

    def close(self) -> None:
        """The leader is stopping: undo what can be undone at once, and wait for nothing."""
        self._is_closing = True
        self.stop(Cause.CHANGE, "Stowage is stopping")

    @property
    def is_placed(self) -> bool:
        """Whether the workload has all its pods on nodes, without the old one."""
        controller, placed = self._controller(), self._cluster.replicas.of(self.pod)
        if controller is None or placed is None or self._controller_counts_old_pod():
            return False
        return bool(placed.counts.sum() >= controller.replicas)

    def is_replaced_by(self, pending: Pod) -> bool:
        """For a pod of the same controller. Such pods are alike, so the first that comes is taken."""
        if (known := self.replacement) and known.uid == pending.uid:
            return True
        if known and (known.key in self._cluster.pending or still_running(self._cluster, known)):
            return False
        return self.expects_replacement and not self.is_placed

    def run(self) -> Task:
        self.began = min(self.began, self._tasks.now)
        try:
            yield from self._surge() if self.method is Method.SURGE else self._evict_first()
            self.result, self.stopped = Result.MOVED, None
        except Stopped as stopped:
            self.stopped = stopped
            yield from self._undo()
            self.result = Result.UNDONE if self._old_pod() else Result.FAILED
        if self.expects_replacement:
            yield Observation("stowage_moves_total", labels=(self.method.value, self.result.value))
            yield self._result_note()

    def _surge(self) -> Task:
        if self._mark is None:
            yield from self._detach()
        yield from self._await_replacement()
        yield from self._evict(self._require_replacement_still_ready)

    def _evict_first(self) -> Task:
        yield from self._evict(self._require_ready_to_begin)
        yield self._moving_note(
            f"Evicted to free up node {self.planned.source}. Its replacement goes to {self.target}"
        )
        yield from self._await_replacement()

    def _detach(self) -> Task:
        pod = self.pod
        # If a webhook or a missing right would refuse the eviction, find that out before a pod is started.
        reply = yield from send(requests.evict(pod, dry_run=True))
        if not reply.ok:
            raise _refused("evict", pod, reply)
        self._require_ready_to_begin()
        controller = self._controller()
        assert pod.controller and controller and controller.owner
        self._mark = MoveMark(self.target, "", pod.controller, controller.owner)
        self.expects_replacement = True
        reply = yield requests.detach(pod, self.target, pod.controller, controller.owner)
        if not (reply.ok or reply.unknown):
            self._mark, self.expects_replacement = None, False
            raise _refused("detach", pod, reply)
        yield self._moving_note(
            f"Moving from {self.planned.source} to {self.target}. This pod is evicted once its replacement"
            " is Ready"
        )
        yield from self._await_watch(lambda: bool(self.stopped) or not self._controller_counts_old_pod())
        if self._controller_counts_old_pod():
            raise self.stopped or Stopped(Cause.CHANGE, f"pod {pod.key} was not seen to be detached")

    def _await_replacement(self) -> Task:
        """Until all the controller's pods have been Ready for `minReadySeconds`, without the old one."""
        controller = self._controller()
        min_ready_seconds, ready_since = controller.min_ready_seconds if controller else 0, math.inf
        while True:
            self._require_still_wanted()
            if self._controller_counts_old_pod() or not self._all_replicas_ready():
                ready_since = math.inf
                self._require_progress()
            else:
                ready_since = min(ready_since, self._tasks.now)
                if self._tasks.now >= ready_since + min_ready_seconds:
                    return
            yield self._until_next_poll()

    def _evict(self, precondition: Callable[[], None]) -> Task:
        """`precondition` is called before every attempt, and raises `Stopped` if it does not hold."""
        give_up = self._tasks.now + _EVICTION_TIMEOUT
        while pod := self._old_pod():
            precondition()
            self.expects_replacement = True
            reply: Reply = yield requests.evict(pod)
            if reply.ok or reply.status == 404:
                self._mark = None
                yield from self._await_watch(lambda: not self._old_pod())
                return
            # A budget answers 429 until the disruption controller has counted the replacement.
            if not (reply.transient or reply.stale) or self._tasks.now >= give_up:
                raise _refused("evict", pod, reply)
            yield Sleep(1)

    def _undo(self) -> Task:
        """Give a detached pod back to its ReplicaSet. Only a leader that is stopping gives up on that."""
        pause = 0.5
        while self._mark and (pod := self._old_pod()):
            mark = pod.move or self._mark
            write = requests.evict(pod) if mark.has_lost_its_replica_set else requests.attach(pod, mark)
            reply: Reply = yield write
            was_never_detached = reply.status == 422 and not pod.move
            if reply.ok or reply.status == 404 or was_never_detached:
                yield from self._await_watch(self._is_unmarked)
                break
            if self._is_closing and not reply.transient:
                break
            self.is_stuck = pause > 1
            yield Sleep(0.5 if self._is_closing else pause)
            pause = min(2 * pause, _LONGEST_RETRY_PAUSE)
        self.is_stuck = False

    def _require_still_wanted(self) -> None:
        """An eviction cannot be undone, so after one `stop` ends the wait only if the leader is stopping."""
        pod, controller = self._old_pod(), self._controller()
        if self.stopped and (pod or self._is_closing):
            raise self.stopped
        deployment = self._cluster.workloads.deployment(self.pod)
        if controller is None or (self.method is Method.SURGE and deployment is None):
            change = "has been deleted"
        # Not `deployment.rolling_out`, which is also true for a moment whenever an autoscaler scales it.
        elif controller.rolling_out or (deployment and deployment.has_old_pods):
            change = "has begun a rollout"
        elif not controller.replicas:
            change = "has been scaled to zero"
        elif pod and pod.protected_by:
            change = f"has had its pod annotated {pod.protected_by}"
        elif self._mark and self._controller_counts_old_pod():
            change = "has had its pod given back to the ReplicaSet"
        else:
            return
        raise Stopped(Cause.CHANGE, f"{self._workload_name()} {change}")

    def _require_progress(self) -> None:
        waited, replacement = self._tasks.now - self.began, f"the replacement of pod {self.pod.key}"
        if waited >= self._deadline:
            raise Stopped(Cause.REPLACEMENT, f"{replacement} was not Ready within {self._deadline} seconds")
        if self.method is Method.SURGE and waited >= _CREATION_TIMEOUT and not self._replacement_was_created:
            # It may not have come up in the queue yet, as when there has been no leader for a while.
            was_seen = self.replacement is not None or self.is_placed
            pending = map(workload_uid, self._cluster.pending.values())
            self._replacement_was_created = was_seen or workload_uid(self.pod) in pending
            if not self._replacement_was_created:
                raise Stopped(Cause.REPLACEMENT, f"{replacement} was not created")

    def _require_replacement_still_ready(self) -> None:
        self._require_still_wanted()
        if not self._all_replicas_ready():
            raise Stopped(Cause.REPLACEMENT, f"a pod of {self._workload_name()} stopped being Ready")

    def _require_ready_to_begin(self) -> None:
        self._require_still_wanted()
        pod = self._old_pod()
        keeps_a_ready_pod = self.method is Method.SURGE or self._cluster.replicas.ready(self.pod) > 1
        if not (pod and pod.ready and self._all_replicas_ready() and keeps_a_ready_pod):
            raise Stopped(Cause.CHANGE, f"{self._workload_name()} no longer has all its pods Ready")

    def _old_pod(self) -> Pod | None:
        return still_running(self._cluster, self.pod)

    def _controller_counts_old_pod(self) -> bool:
        """False once the old pod is detached, terminating or gone."""
        pod = self._old_pod()
        return pod is not None and not (pod.move and pod.move.deployment)

    def _is_unmarked(self) -> bool:
        pod = self._old_pod()
        return pod is None or pod.move is None

    def _controller(self) -> Controller | None:
        return self._cluster.workloads.controller(self.pod)

    def _all_replicas_ready(self) -> bool:
        controller = self._controller()
        return controller is not None and self._cluster.replicas.ready(self.pod) >= controller.replicas

    def _await_watch(self, shows_our_write: Callable[[], bool]) -> Task:
        give_up = self._tasks.now + WATCH_TIMEOUT
        while not (shows_our_write() or self._is_closing or self._tasks.now >= give_up):
            yield self._until_next_poll()

    def _until_next_poll(self) -> Sleep:
        """Ten times a second at first, and once a second for a move that takes long."""
        return Sleep(min(max((self._tasks.now - self.began) / 10, 0.1), 1.0))

    def _workload_name(self) -> str:
        return workload_name(self._cluster, self.pod)

    def _moving_note(self, message: str) -> Note:
        return Note(self.pod, self.pod.scheduler_name, "Normal", "Moving", "Consolidating", message)

    def _result_note(self) -> Note:
        pod, policy, source = self.pod, self.pod.scheduler_name, self.planned.source
        if self.stopped is None:
            if self.replacement is None:
                return Note(pod, policy, "Normal", "Moved", "Consolidating", f"Has left node {source}")
            message = f"Replaces pod {pod.name}, which was moved off node {source} to free it"
            return Note(self.replacement, policy, "Normal", "Moved", "Consolidating", message, pod)
        reason, outcome = ("MoveUndone", "was undone") if self._old_pod() else ("MoveFailed", "failed")
        return Note(
            pod,
            policy,
            "Normal" if self.stopped.cause is Cause.CHANGE else "Warning",
            reason,
            "Consolidating",
            f"The move to {self.target} {outcome}, because {self.stopped}",
        )
