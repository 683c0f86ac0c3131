"""Records Events about pods and nodes. One costs the API server more than a binding, so they give way."""

import asyncio
import math
import time
from contextlib import suppress

from stowage.controller.event_queue import Event, EventQueue
from stowage.controller.metrics import Metrics
from stowage.engine.effects import Placed, Unplaced
from stowage.kube.answers import Answer, Right
from stowage.kube.client import Client, timestamp
from stowage.kube.gate import Gate
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.writes import Verb
from stowage.plugins.steps import Note

MAX_EVENTS = 32
NOTE_BYTES = 1024
_ATTEMPTS = 5
_CREATE, _PATCH = (Right(verb, "events.events.k8s.io") for verb in ("create", "patch"))


class Events:
    def __init__(self, client: Client, gate: Gate, identity: str, metrics: Metrics) -> None:
        self._client, self._gate, self._identity = client, gate, identity
        self._dropped = metrics.events_dropped
        self.queue = EventQueue(lambda reason: self._dropped.labels(reason).inc())
        self.bindings_done = asyncio.Event()
        """Set while no binding waits, so that work which can wait may go ahead."""
        self.bindings_done.set()
        self._senders = 0
        self._paused_until = -math.inf
        self._wake, self._idle = asyncio.Event(), asyncio.Event()

    def placed(self, placed: Placed) -> None:
        pod, choice = placed.pod, placed.choice
        rival = "runner-up {} with {}".format(*choice.runner_up) if choice.runner_up else "no other node fits"
        message = f"Successfully assigned {pod.key} to {choice.node} (score {choice.total}; {rival})"
        self.queue.add(Note(pod, placed.policy, "Normal", "Scheduled", "Binding", message), time.monotonic())

    def unplaced(self, failure: Unplaced) -> None:
        self.note(
            Note(failure.pod, failure.policy, "Warning", "FailedScheduling", "Scheduling", failure.message)
        )

    def note(self, note: Note) -> None:
        self.queue.add_recurring(note, time.monotonic())

    def give_way(self, busy: bool) -> None:
        """The driver calls this after each of its turns."""
        if busy:
            self.bindings_done.clear()
        else:
            self.bindings_done.set()
        if self._senders < MAX_EVENTS and self._due():
            self._wake.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as senders:
                while True:
                    self._wake.clear()
                    for _ in range(min(len(self.queue), MAX_EVENTS - self._senders) if self._due() else 0):
                        self._senders += 1
                        senders.create_task(self._send_all())
                    with suppress(TimeoutError):
                        async with asyncio.timeout(1 if self.queue else None):
                            await self._wake.wait()
        finally:
            self._dropped.labels("stopped").inc(len(self.queue))

    async def flush(self) -> None:
        self.give_way(False)
        while self.queue or self._senders:
            self._idle.clear()
            await self._idle.wait()

    def _due(self) -> bool:
        if not self.queue:
            return False
        now = time.monotonic()
        return now >= self._paused_until and (self.bindings_done.is_set() or self.queue.overdue(now))

    async def _send_all(self) -> None:
        while self._due():
            event = self.queue.pop()
            answer = await self._send(event)
            if answer.ok or answer.status == 409:  # An earlier attempt got through after all.
                event.stored, event.failures = True, 0
            else:
                self._failed(event, answer)
        self._senders -= 1
        self._idle.set()
        if self.queue:
            self._wake.set()

    def _failed(self, event: Event, answer: Answer) -> None:
        now, expired = time.monotonic(), event.stored and answer.status == 404
        event.failures += 1
        if answer.transient:
            self._paused_until = now + max(answer.retry_after, 2 ** (event.failures - 1))
        if (expired or answer.transient) and event.failures < _ATTEMPTS:
            event.stored = event.stored and not expired
            self.queue.push(event, now)
        else:
            event.failures = 0
            self._dropped.labels("refused").inc()

    async def _send(self, event: Event) -> Answer:
        note, epoch = event.note, time.time() - time.monotonic()
        namespace = note.about.namespace if isinstance(note.about, Pod) else "default"
        path = f"/apis/events.k8s.io/v1/namespaces/{namespace}/events"
        body: dict[str, object] = {}
        if event.count > 1:
            last = timestamp(epoch + event.last, "microseconds")
            body["series"] = {"count": event.count, "lastObservedTime": last}
        if event.stored:
            path = f"{path}/{event.name}"
            return await self._client.send(self._gate, _PATCH, "PATCH", path, body, Verb.MERGE.content_type)
        event.name = event.name or f"{_shortened(note.about.name, 236)}.{time.time_ns():x}"
        body.update(
            apiVersion="events.k8s.io/v1",
            kind="Event",
            metadata={"name": event.name},
            eventTime=timestamp(epoch + event.first, "microseconds"),
            reportingController=_shortened(note.policy, 63),
            reportingInstance=self._identity,
            type=note.type,
            reason=note.reason,
            action=note.action,
            note=cut(note.message),
            regarding=_reference(note.about),
        )
        if note.related:
            body["related"] = _reference(note.related)
        return await self._client.send(self._gate, _CREATE, "POST", path, body)


def cut(message: str) -> str:
    encoded = message.encode()
    if len(encoded) <= NOTE_BYTES:
        return message
    return encoded[: NOTE_BYTES - 4].decode(errors="ignore") + " ..."


def _shortened(name: str, length: int) -> str:
    return name[:length].rstrip(".-")


def _reference(about: Pod | Node) -> dict[str, str]:
    scope = {"kind": "Pod", "namespace": about.namespace} if isinstance(about, Pod) else {"kind": "Node"}
    return {"apiVersion": "v1", **scope, "name": about.name, "uid": about.uid}
