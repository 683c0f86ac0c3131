"""Keeps a refused pod's `PodScheduled` condition and nominated node in line with our last verdict.

A nomination is written at once. A message only informs, so it waits in a line of its own, of which few are
written at a time. Bindings then always find the API client free, however many pods have been refused.
"""

import math
import re
from collections import OrderedDict
from typing import Literal

from stowage.engine import requests
from stowage.engine.effects import Effect, Unplaced
from stowage.engine.queue import MAX_BACKOFF, MAX_WAIT, Entry, Queue
from stowage.engine.tasks import Tasks
from stowage.model.pod import Condition, Pod
from stowage.plugins.steps import Sleep, Task, send
from stowage.state.nominations import Nominations

_MAX_WRITES = 16
_MAX_WRITES_BESIDE_BINDINGS = 4
_WORDS = re.compile(r"[A-Za-z][\w/-]*")


def _differs_only_in_counts(old: Condition | None, new: Condition) -> bool:
    if old is None or old == new or old.reason != new.reason:
        return False
    return set(_WORDS.findall(old.message)) == set(_WORDS.findall(new.message))


class Conditions:
    def __init__(self, nominations: Nominations, queue: Queue, tasks: Tasks, outbox: list[Effect]) -> None:
        self._nominations, self._queue, self._tasks, self._outbox = nominations, queue, tasks, outbox
        self._unwritten: OrderedDict[Entry, None] = OrderedDict()
        self._writing = 0

    def fail(
        self,
        entry: Entry,
        reason: Literal["Unschedulable", "SchedulerError"],
        message: str,
        plugins: tuple[str, ...] = (),
        other_conditions: tuple[Condition, ...] = (),
        *,
        counts_may_lag: bool = False,
    ) -> None:
        """With `counts_may_lag`, a message whose numbers alone are new is written only every few minutes.

        Otherwise each node that joins would cost a write and an Event for every pod that it woke in vain.
        """
        pod, now = entry.pod, self._tasks.now
        condition, entry.plugins = Condition("PodScheduled", "False", reason, message), plugins
        is_news = not (
            counts_may_lag
            and now < entry.reported + MAX_WAIT
            and not (entry.condition or other_conditions or self._nomination_differs(pod))
            and _differs_only_in_counts(pod.not_scheduled, condition)
        )
        self._outbox.append(
            Unplaced(pod, pod.scheduler_name, reason, message, plugins, entry.last_attempt, is_news)
        )
        if is_news:
            if condition != pod.not_scheduled or entry.reported == -math.inf:
                entry.reported = now
            entry.condition, entry.other_conditions = condition, other_conditions
            self.publish(entry)

    def publish(self, entry: Entry) -> None:
        """Write the pod's status if it differs from the verdict. Called again for each newer version."""
        if not self._is_out_of_date(entry):
            return
        if self._nomination_differs(entry.pod):
            self._start(entry)
        else:
            self._unwritten[entry] = None

    def has_messages_to_write(self, *, is_binding: bool) -> bool:
        return bool(self._unwritten) and self._writing < (
            _MAX_WRITES_BESIDE_BINDINGS if is_binding else _MAX_WRITES
        )

    def write_messages(self, *, is_binding: bool) -> None:
        while self.has_messages_to_write(is_binding=is_binding):
            entry, _ = self._unwritten.popitem(last=False)
            if self._queue.entries.get(entry.pod.key) is entry and self._is_out_of_date(entry):
                self._start(entry)

    def withdraw_nomination(self, pod: Pod) -> None:
        """For a pod that we no longer serve, and for which every scheduler would keep the room for ever."""

        def withdraw() -> Task:
            yield from send(requests.nominated(pod, None))

        self._nominations.set(pod, pod.nominated_node)
        if pod.nominated_node:
            self._tasks.start(withdraw(), pod)

    def _nomination_differs(self, pod: Pod) -> bool:
        return self._nominations.node_of(pod.key) != pod.nominated_node

    def _is_out_of_date(self, entry: Entry) -> bool:
        pod = entry.pod
        if entry.condition == pod.not_scheduled and not self._nomination_differs(pod):
            if entry.written != pod.resource_version:  # Or else an earlier verdict may yet replace it.
                entry.condition = None
            return False
        return entry.condition is not None

    def _start(self, entry: Entry) -> None:
        pod = entry.pod
        assert entry.condition
        self._unwritten.pop(entry, None)
        entry.written = pod.resource_version
        self._tasks.start(self._write(entry, entry.condition, self._nominations.node_of(pod.key)), pod)

    def _write(self, entry: Entry, condition: Condition, nominated: str) -> Task:
        """Even a refusal may pass, as when a missing right is granted."""
        write = requests.not_scheduled(entry.pod, condition, nominated, entry.other_conditions)
        self._writing += 1
        try:
            reply, pause = (yield from send(write)), MAX_BACKOFF
        finally:
            self._writing -= 1
        while not (reply.ok or reply.stale):
            yield Sleep(pause)
            if entry.condition is not condition or entry.pod.key not in self._queue.entries:
                return
            reply, pause = (yield write), min(2 * pause, MAX_WAIT)
        if reply.ok and entry.condition is condition:
            entry.condition = None
