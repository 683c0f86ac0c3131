"""Pods between the choice of a node and the watch's word that they are bound.

A pod's room is taken as soon as its node is chosen, and given back only when no binding that we sent can
still succeed. A binding names the pod's resourceVersion, so that is so once the API server has refused every
one outright, or once the watch shows the pod unbound at another version. Where neither comes about by itself,
we write the pod's condition, to move its version on.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from stowage.engine import requests
from stowage.engine.effects import Choice, Effect, Placed
from stowage.engine.overfills import Overfills
from stowage.engine.queue import Entry
from stowage.engine.recheck import spoiled
from stowage.engine.slow_pre_bind import nominate_if_slow
from stowage.engine.tasks import Job, Tasks
from stowage.engine.transaction import Assumed
from stowage.model.pod import Condition, Pod
from stowage.model.writes import Reply
from stowage.plugins.steps import Failed, Permit, Sleep, Task
from stowage.state.cluster import Cluster

_ATTEMPTS = 4
_PATIENCE = 5.0
"""Seconds to wait for the watch to show what a reply has told us."""
_LONGEST_WAIT = 120.0
"""A binding that the watch has not shown by then may have been lost with a restore of etcd."""


class Group(Protocol):
    """Pods that are bound together. Each is prepared, and then waits until the group calls `bind`."""

    def prepared(self, key: str) -> None: ...

    def answered(self, key: str) -> None:
        """The pod's binding is no longer in flight."""

    def abandoned(self, key: str, error: str) -> None: ...


class _Placement:
    __slots__ = (
        "assumptions",
        "choice",
        "entry",
        "failure",
        "group",
        "job",
        "judged",
        "profile",
        "reported",
        "sent",
    )

    def __init__(self, entry: Entry, assumed: Assumed, choice: Choice, group: Group | None) -> None:
        self.entry, self.choice, self.group = entry, choice, group
        self.judged, self.profile, self.assumptions = assumed.pod, assumed.profile, assumed.assumptions
        self.job: Job | None = None
        self.sent = False
        self.reported = False
        self.failure = ""
        """Set once we have given up, while a binding may still land."""


class Placements:
    def __init__(
        self, cluster: Cluster, tasks: Tasks, outbox: list[Effect], returned: Callable[[Entry, str], None]
    ) -> None:
        """`returned` takes back a pod that was not bound, with the error if there was one."""
        self._cluster, self._tasks, self._outbox, self._returned = cluster, tasks, outbox, returned
        self._open: dict[str, _Placement] = {}
        self.overfills = Overfills(cluster, self._open, outbox)

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, key: str) -> bool:
        return key in self._open

    def is_sent(self, key: str) -> bool:
        """Whether a binding has been sent for the pod, and the watch has yet to show its outcome."""
        return key in self._open and self._open[key].sent

    def commit(
        self,
        entry: Entry,
        assumed: Assumed,
        choice: Choice,
        permit: Permit | None = None,
        group: Group | None = None,
    ) -> None:
        """Bind a pod that a committed transaction has assumed, once its volumes and devices are ready."""
        placement = self._open[entry.pod.key] = _Placement(entry, assumed, choice, group)
        if permit or placement.assumptions:
            self._run(placement, self._pre_bind(placement, permit))
        elif group is None:
            self._run(placement, self._bind(placement))
        else:
            self._nominate_if_slow(placement)  # Another member may have volumes to wait for.

    def bind(self, key: str, *, recheck: bool) -> None:
        """Send the binding of a group's pod that has been prepared."""
        self._run(self._open[key], self._bind(self._open[key], recheck=recheck))

    def recheck(self, key: str) -> None:
        """Hand back a group's pod if its node has ceased to suit it."""
        placement = self._open.get(key)
        if placement and spoiled(
            self._cluster, placement.profile, placement.entry.pod, placement.choice.node
        ):
            self._give_back(placement, "")

    def changed(self, pod: Pod) -> None:
        """The pod has another version and is still unbound, so no binding sent so far can succeed."""
        placement = self._open[pod.key]
        if placement.failure or pod.needs() != placement.judged.needs():
            self._give_back(placement, placement.failure)
        elif placement.sent:
            self._run(placement, self._bind_again(placement))

    def bound(self, pod: Pod) -> None:
        """The watch shows the pod on a node. The caller puts it in the place of the assumed one."""
        placement = self._open.get(pod.key)
        if placement and pod.node_name == placement.choice.node:
            self._close(placement)
            if placement.sent:
                self._report(placement)
                self.overfills.ours(pod, placement.profile, self._tasks.now)
            for assumption in placement.assumptions:
                assumption.release()
            if placement.group:
                placement.group.prepared(pod.key)
                placement.group.answered(pod.key)
        elif placement:
            self.abandon(pod.key)

    def abandon(self, key: str, error: str = "") -> None:
        """Free everything held for a pod that can no longer be bound there."""
        if placement := self._open.get(key):
            self._close(placement)
            self._cluster.update(partial(self._cluster.pods.drop, key))
            for assumption in reversed(placement.assumptions):
                self._tasks.start(assumption.unreserve(), placement.entry.pod)
            if placement.group:
                placement.group.abandoned(key, error)

    def recall(self, key: str) -> bool:
        """Hand back a pod whose room is wanted for another, unless its binding is under way."""
        placement = self._open.get(key)
        if placement is None or placement.sent:
            return False
        self._give_back(placement, "")
        return True

    def withdraw(self, policy: str) -> None:
        """The policy is gone: hand back its pods that have no binding under way."""
        for key, placement in list(self._open.items()):
            if placement.profile.name == policy:
                self.recall(key)

    def _run(self, placement: _Placement, task: Task) -> None:
        if placement.job:
            self._tasks.cancel(placement.job)
        placement.job = None
        placement.job = self._tasks.start(task, placement.entry.pod, partial(self._give_back, placement))

    def _close(self, placement: _Placement) -> None:
        del self._open[placement.judged.key]
        if placement.job:
            self._tasks.cancel(placement.job)
            placement.job = None

    def _give_back(self, placement: _Placement, error: str) -> None:
        self.abandon(placement.judged.key, error)
        self._returned(placement.entry, error)

    def _report(self, placement: _Placement) -> None:
        if not placement.reported:
            placement.reported, entry = True, placement.entry
            times = entry.attempts, entry.first_attempt, entry.last_attempt
            self._outbox.append(Placed(entry.pod, placement.profile.name, placement.choice, *times))

    def _pre_bind(self, placement: _Placement, permit: Permit | None) -> Task:
        if permit and not (yield from permit):
            raise Failed("")  # No error: the pod is judged again.
        # A pod with volumes or devices cannot be checked until they are prepared, nor a group's member alone.
        is_plain = not (placement.assumptions or placement.group)
        if is_plain and spoiled(self._cluster, placement.profile, placement.entry.pod, placement.choice.node):
            raise Failed("")
        self._nominate_if_slow(placement)
        for assumption in placement.assumptions:
            yield from assumption.pre_bind()
        if placement.group:
            placement.group.prepared(placement.judged.key)
        else:
            yield from self._bind(placement, recheck=True)

    def _nominate_if_slow(self, placement: _Placement) -> None:
        def is_waiting() -> bool:
            return self._open.get(placement.judged.key) is placement and not placement.sent

        self._tasks.start(
            nominate_if_slow(placement.entry, placement.choice.node, is_waiting), placement.judged
        )

    def _bind_again(self, placement: _Placement) -> Task:
        yield Sleep(0)  # The rest of the watch's batch may show that the node has filled up.
        yield from self._bind(placement, recheck=True)

    def _bind(self, placement: _Placement, *, recheck: bool = False) -> Task:
        pod, node, in_doubt, failure = placement.entry.pod, placement.choice.node, False, ""
        for attempt in range(_ATTEMPTS):
            if (recheck or attempt) and (failure := spoiled(self._cluster, placement.profile, pod, node)):
                break
            placement.sent = True
            reply: Reply = yield requests.binding(pod, node)
            if placement.group:
                placement.group.answered(pod.key)
            if reply.ok:
                self._report(placement)
                yield Sleep(_LONGEST_WAIT)
                in_doubt, failure = True, f"the API server accepted the binding to {node}, and then lost it"
                break
            failure = f"Binding rejected: {reply.message}"
            in_doubt = in_doubt or reply.unknown or reply.stale
            if reply.stale:  # Perhaps bound by our own earlier request: the watch will tell.
                yield Sleep(_PATIENCE)
            if not reply.transient:
                break
            yield Sleep(0.1 * 3**attempt)
        if not in_doubt:
            raise Failed(failure)
        yield from self._void(placement, failure)

    def _void(self, placement: _Placement, failure: str) -> Task:
        """Move the pod's version on. Whatever the watch then shows ends this task."""
        placement.failure, pod, pause = failure, placement.entry.pod, _PATIENCE
        condition = Condition("PodScheduled", "False", "SchedulerError", failure)
        while True:
            yield requests.not_scheduled(pod, condition, "", fence=f" (pod version {pod.resource_version})")
            yield Sleep(pause)
            pause = min(2 * pause, _LONGEST_WAIT)
