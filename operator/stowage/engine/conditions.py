"""Keeps a refused pod's `PodScheduled` condition and nominated node in line with our last verdict."""

from typing import Literal

from stowage.engine import requests
from stowage.engine.effects import Effect, Unplaced
from stowage.engine.queue import MAX_BACKOFF, MAX_WAIT, Entry, Queue
from stowage.engine.tasks import Tasks
from stowage.model.pod import Condition, Pod
from stowage.plugins.steps import Sleep, Task, send
from stowage.state.nominations import Nominations


class Conditions:
    def __init__(self, nominations: Nominations, queue: Queue, tasks: Tasks, outbox: list[Effect]) -> None:
        self._nominations, self._queue, self._tasks, self._outbox = nominations, queue, tasks, outbox

    def fail(
        self,
        entry: Entry,
        reason: Literal["Unschedulable", "SchedulerError"],
        message: str,
        plugins: tuple[str, ...] = (),
        other_conditions: tuple[Condition, ...] = (),
    ) -> None:
        pod = entry.pod
        entry.condition, entry.plugins = Condition("PodScheduled", "False", reason, message), plugins
        entry.other_conditions = other_conditions
        self._outbox.append(Unplaced(pod, pod.scheduler_name, reason, message, plugins, entry.last_attempt))
        self.publish(entry)

    def publish(self, entry: Entry) -> None:
        """Write the pod's status if it differs from the verdict. Called again for each newer version."""
        pod, nominated = entry.pod, self._nominations.node_of(entry.pod.key)
        if entry.condition == pod.not_scheduled and nominated == pod.nominated_node:
            if entry.written != pod.resource_version:  # Or else an earlier verdict may yet replace it.
                entry.condition = None
        elif entry.condition:
            entry.written = pod.resource_version
            self._tasks.start(self._write(entry, entry.condition, nominated), pod)

    def withdraw_nomination(self, pod: Pod) -> None:
        """For a pod that we no longer serve, and for which every scheduler would keep the room for ever."""

        def withdraw() -> Task:
            yield from send(requests.not_nominated(pod))

        self._nominations.set(pod, pod.nominated_node)
        if pod.nominated_node:
            self._tasks.start(withdraw(), pod)

    def _write(self, entry: Entry, condition: Condition, nominated: str) -> Task:
        """Even a refusal may pass, as when a missing right is granted."""
        write = requests.not_scheduled(entry.pod, condition, nominated, entry.other_conditions)
        reply, pause = (yield from send(write)), MAX_BACKOFF
        while not (reply.ok or reply.stale):
            yield Sleep(pause)
            if entry.condition is not condition or entry.pod.key not in self._queue.entries:
                return
            reply, pause = (yield write), min(2 * pause, MAX_WAIT)
        if reply.ok and entry.condition is condition:
            entry.condition = None
