"""One pod's move, from its first write until it is made or undone.

A move is made when the pod's controller has as many Ready pods as it wants, without the old one. That test
needs no memory of what went before. So it also holds after a scale-down, and for a new leader that knows of
the move only from the pod's mark.

These tasks look at the state a few times a second. If they waited with `Until`, each of their tests would be
run after every change to the cluster, and so slow down every binding.
"""

import math
from collections.abc import Callable, Generator
from enum import Enum, StrEnum
from typing import Any, TypeVar

from msgspec.structs import replace

from stowage.engine.consolidation import requests
from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.plan import Method, Move
from stowage.engine.tasks import Tasks
from stowage.model.moves import MoveMark
from stowage.model.pod import Pod
from stowage.model.workloads import Controller
from stowage.model.writes import Reply
from stowage.plugins.steps import Note, Observation, Sleep, Step, Task, send
from stowage.state.cluster import Cluster

T = TypeVar("T")
Steps = Generator[Step, Any, T]

_DEFAULT_DEADLINE = 600
_LONGEST_DEADLINE = 6 * 3600
"""A Deployment says that it has no deadline with the largest 32-bit number."""
_CREATION_PATIENCE = 60.0
"""Seconds for a ReplicaSet to create the replacement, which a quota or an admission policy may refuse."""
_EVICTION_PATIENCE = 30.0
_WATCH_PATIENCE = 30.0
_LONGEST_RETRY_PAUSE = 30.0


class Cause(Enum):
    """Why a move was not made, as far as that decides what is left alone afterwards."""

    CHANGE = "the cluster or the policy changed"
    REPLACEMENT = "the replacement failed"
    REFUSAL = "the API server refused a request"
    NO_RIGHT = "we lack the rights for consolidation"


class Stopped(Exception):
    """The move cannot go on. The message is a clause that can follow "because"."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Result(StrEnum):
    MOVED = "moved"
    UNDONE = "undone"
    """The old pod still runs."""
    FAILED = "failed"
    """The old pod is gone, and we have stopped waiting for its replacement."""


def _refused(request: str, pod: Pod, reply: Reply) -> Stopped:
    message = f"the API server refused to {request} pod {pod.key}: {reply.message.rstrip('.')}"
    return Stopped(
        Cause.NO_RIGHT if reply.forbidden else Cause.CHANGE if reply.stale else Cause.REFUSAL, message
    )


class Relocation:
    def __init__(self, cluster: Cluster, tasks: Tasks, move: Move) -> None:
        self._cluster, self._tasks, self.move = cluster, tasks, move
        self.workload = move.pod.controller.uid if move.pod.controller else ""
        self.began = math.inf
        """Infinite while the move waits for its turn."""
        self.expects_replacement = False
        """The controller may have been given cause to create one."""
        self.replacement: Pod | None = None
        """The pending pod that was taken for it."""
        self.stopped: Stopped | None = None
        self.result: Result | None = None
        self.is_stuck = False
        """It can be neither made nor undone, and the old pod is still detached."""
        self._mark: MoveMark | None = None
        """The mark that the pod has, or may have if a reply was lost."""
        self._is_closing = False
        deployment = cluster.workloads.deployment(move.pod)
        stated = deployment.progress_deadline_seconds if deployment else _DEFAULT_DEADLINE
        self._deadline = min(stated, _LONGEST_DEADLINE)

    @classmethod
    def found(cls, cluster: Cluster, tasks: Tasks, pod: Pod, mark: MoveMark, age: float) -> "Relocation":
        """The move that a pod's mark tells of: an earlier leader's, or one whose write has landed late."""
        attached = replace(pod, controller=mark.replica_set, move=None)
        relocation = cls(cluster, tasks, Move(attached, pod.node_name, mark.target, Method.SURGE))
        relocation.began, relocation._mark, relocation.expects_replacement = tasks.now - age, mark, True
        return relocation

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
        controller, placed = self._controller(), self._cluster.replicas.of(self.move.pod)
        return bool(controller and placed and self._has_left() and placed.counts.sum() >= controller.replicas)

    def run(self) -> Task:
        self.began = min(self.began, self._tasks.now)
        try:
            yield from self._surge() if self.move.method is Method.SURGE else self._evict_first()
            self.result, self.stopped = Result.MOVED, None
        except Stopped as stopped:
            self.stopped = stopped
            yield from self._undo()
            self.result = Result.UNDONE if self._old_pod() else Result.FAILED
        if self.expects_replacement:
            yield Observation("stowage_moves_total", labels=(self.move.method.value, self.result.value))
            yield self._closing_note()

    def _surge(self) -> Steps[None]:
        if self._mark is None:
            yield from self._detach()
        yield from self._await_replacement()
        yield from self._evict(self._require_surplus)

    def _evict_first(self) -> Steps[None]:
        yield from self._evict(self._require_whole_workload)
        yield self._note(
            f"Evicted to empty node {self.move.source}. Its replacement goes to {self.move.target}"
        )
        yield from self._await_replacement()

    def _detach(self) -> Steps[None]:
        pod, controller = self.move.pod, self._controller()
        # An eviction that a webhook or a missing right would refuse is better found out before a pod is
        # started.
        reply = yield from send(requests.evict(pod, dry_run=True))
        if not reply.ok:
            raise _refused("evict", pod, reply)
        self._require_whole_workload()
        assert pod.controller and controller and controller.owner
        self._mark = MoveMark(self.move.target, "", pod.controller, controller.owner)
        self.expects_replacement = True
        reply = yield requests.detach(pod, self.move.target, pod.controller, controller.owner)
        if not (reply.ok or reply.unknown):
            self._mark, self.expects_replacement = None, False
            raise _refused("detach", pod, reply)
        yield self._note(
            f"Moving from {self.move.source} to {self.move.target}. This pod is evicted once its replacement"
            " is Ready"
        )
        if not (yield from self._soon(self._has_left)):
            raise self.stopped or Stopped(Cause.CHANGE, f"pod {pod.key} was not seen to be detached")

    def _await_replacement(self) -> Steps[None]:
        controller = self._controller()
        settling, whole_since = controller.min_ready_seconds if controller else 0, math.inf
        while True:
            self._require_wanted()
            now = self._tasks.now
            whole_since = min(whole_since, now) if self._has_left() and self._is_whole() else math.inf
            if now >= whole_since + settling:
                return
            if whole_since == math.inf:
                self._require_progress()
            yield self._nap()

    def _evict(self, require: Callable[[], None]) -> Steps[None]:
        """`require` is asked before every attempt."""
        give_up = self._tasks.now + _EVICTION_PATIENCE
        while pod := self._old_pod():
            require()
            self.expects_replacement = True
            reply: Reply = yield requests.evict(pod)
            if reply.ok or reply.status == 404:
                self._mark = None
                yield from self._soon(lambda: not self._old_pod(), even_if_stopped=True)
                return
            # A budget answers 429 while it allows nothing, which it may have yet to count the replacement
            # for.
            if not (reply.transient or reply.stale) or self._tasks.now >= give_up:
                raise _refused("evict", pod, reply)
            yield Sleep(1)

    def _undo(self) -> Steps[None]:
        pause = 0.5
        while self._mark and (pod := self._old_pod()):
            mark = pod.move or self._mark
            reply: Reply = (
                yield requests.evict(pod) if mark.has_lost_its_replica_set else requests.attach(pod, mark)
            )
            if reply.ok or reply.status == 404 or (reply.status == 422 and not pod.move):
                yield from self._soon(self._is_unmarked, even_if_stopped=True)
                break
            if self._is_closing and not reply.transient:
                break
            self.is_stuck = pause > 1
            yield Sleep(0.5 if self._is_closing else pause)
            pause = min(2 * pause, _LONGEST_RETRY_PAUSE)
        self.is_stuck = False

    def _require_wanted(self) -> None:
        """An eviction cannot be undone, so after one only the leader's stopping ends the wait."""
        pod, controller = self._old_pod(), self._controller()
        if self.stopped and (pod or self._is_closing):
            raise self.stopped
        deployment = self._cluster.workloads.deployment(self.move.pod)
        if controller is None or (self.move.method is Method.SURGE and deployment is None):
            change = "has been deleted"
        elif controller.rolling_out or (deployment and deployment.rolling_out):
            change = "has begun a rollout"
        elif not controller.replicas:
            change = "has been scaled to zero"
        elif pod and pod.protected_by:
            change = f"has had its pod annotated {pod.protected_by}"
        elif pod and self._mark and not self._has_left():
            change = "has had its pod given back to the ReplicaSet"
        else:
            return
        raise Stopped(Cause.CHANGE, f"{self._workload_name()} {change}")

    def _require_progress(self) -> None:
        waited = self._tasks.now - self.began
        if waited >= self._deadline:
            failure = f"was not Ready within {self._deadline} seconds"
        elif self.move.method is Method.SURGE and waited >= _CREATION_PATIENCE and not self.is_placed:
            key = self.replacement.key if self.replacement else ""
            if key in self._cluster.pending or key in self._cluster.pods.placed:
                return
            failure = "has gone" if key else "was not created"
        else:
            return
        raise Stopped(Cause.REPLACEMENT, f"the replacement of pod {self.move.pod.key} {failure}")

    def _require_surplus(self) -> None:
        self._require_wanted()
        if not self._is_whole():
            raise Stopped(Cause.REPLACEMENT, f"a pod of {self._workload_name()} stopped being Ready")

    def _require_whole_workload(self) -> None:
        self._require_wanted()
        pod = self._old_pod()
        has_peer = self.move.method is Method.SURGE or self._cluster.replicas.ready(self.move.pod) > 1
        if not (pod and pod.ready and self._is_whole() and has_peer):
            raise Stopped(Cause.CHANGE, f"{self._workload_name()} no longer has all its pods Ready")

    def _old_pod(self) -> Pod | None:
        """The pod as it is now, unless it is gone or going."""
        pod = self._cluster.pods.placed.get(self.move.pod.key)
        return pod if pod and pod.uid == self.move.pod.uid and not pod.terminating else None

    def _has_left(self) -> bool:
        """Whether the old pod no longer counts among its controller's."""
        pod = self._old_pod()
        return pod is None or bool(pod.move and pod.move.deployment)

    def _is_unmarked(self) -> bool:
        pod = self._old_pod()
        return pod is None or pod.move is None

    def _controller(self) -> Controller | None:
        return self._cluster.workloads.controller(self.move.pod)

    def _is_whole(self) -> bool:
        controller = self._controller()
        return controller is not None and self._cluster.replicas.ready(self.move.pod) >= controller.replicas

    def _soon(self, test: Callable[[], bool], *, even_if_stopped: bool = False) -> Steps[bool]:
        """Wait for the watch to show what we have written."""
        give_up = self._tasks.now + _WATCH_PATIENCE
        while not test():
            if self._is_closing or (self.stopped and not even_if_stopped) or self._tasks.now >= give_up:
                return False
            yield self._nap()
        return True

    def _nap(self) -> Sleep:
        return Sleep(min(max((self._tasks.now - self.began) / 10, 0.1), 1.0))

    def _workload_name(self) -> str:
        return workload_name(self._cluster, self.move.pod)

    def _note(self, message: str) -> Note:
        pod = self.move.pod
        return Note(pod, pod.scheduler_name, "Normal", "Moving", "Consolidating", message)

    def _closing_note(self) -> Note:
        pod, policy = self.move.pod, self.move.pod.scheduler_name
        if self.stopped is None:
            message = f"Replaces pod {pod.name}, which was moved to empty node {self.move.source}"
            if self.replacement:
                return Note(self.replacement, policy, "Normal", "Moved", "Consolidating", message, pod)
            return Note(pod, policy, "Normal", "Moved", "Consolidating", f"Has left node {self.move.source}")
        reason, outcome = ("MoveUndone", "was undone") if self._old_pod() else ("MoveFailed", "failed")
        return Note(
            pod,
            policy,
            "Normal" if self.stopped.cause is Cause.CHANGE else "Warning",
            reason,
            "Consolidating",
            f"The move to {self.move.target} {outcome}, because {self.stopped}",
        )
