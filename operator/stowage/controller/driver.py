"""Steps the leader's engine and carries out its effects.

A pod is judged only when its binding can leave at once. So no decision grows stale in a queue, and a slow API
server leaves the backlog in the engine, where it costs nothing more.
"""

import asyncio
import math
import time
from collections import deque

import structlog

from stowage.controller.caches import Caches
from stowage.controller.events import Events
from stowage.controller.metrics import Metrics
from stowage.engine.effects import Decided, Effect, Placed, Preempting, Unplaced
from stowage.kube.client import WRITE_TIMEOUT, Client
from stowage.kube.gate import Gate
from stowage.model.writes import Write
from stowage.plugins.steps import Note, Observation

MAX_WRITES = 32
_BUSY = MAX_WRITES // 4
"""With this many writes in flight, Events wait."""
_TURN = 0.005
"""Seconds of judging before the event loop gets a turn."""
_PASSES = 3
"""How many passes of the event loop that turn has. A write needs that many to reach the wire."""
_LONG_STEP = 0.02
_MAX_DEBT = 0.1
"""Each step that takes longer than `_LONG_STEP` is owed as much time again to other work. While more than
`_MAX_DEBT` seconds are owed, the engine starts no long turn. So a costly pod gets half of the CPU at most."""

log = structlog.get_logger()


class Driver:
    def __init__(self, caches: Caches, client: Client, gate: Gate, events: Events, metrics: Metrics) -> None:
        self._caches, self._engine, self._wake = caches, caches.engine, caches.changed
        self._client, self._gate, self._events, self._metrics = client, gate, events, metrics
        self._unsent: deque[Write] = deque()
        self._in_flight = 0
        self._paused_until = self._doubt_until = -math.inf
        self._debt_paid = -math.inf
        self._draining = False
        self._drained = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    async def run(self) -> None:
        """Returns when drained, or with the gate closed."""
        self._engine.consolidation.start(time.monotonic(), time.time())
        async with asyncio.TaskGroup() as self._tasks:
            while self._gate.open and not self._drained.is_set():
                self._wake.clear()
                if self._turn():
                    for _ in range(_PASSES):
                        await asyncio.sleep(0)
                elif self._draining and not self._in_flight and not self._unsent and self._marks_are_off():
                    self._drained.set()
                else:
                    await self._wake.wait()

    async def drain(self) -> bool:
        """Judge no more pods, undo the moves under way and take our taints off.

        Returns, once no write is in flight, whether the fate of all is known.
        """
        self._draining = True
        self._engine.consolidation.close()
        self._engine.holds.close()
        self._wake.set()
        await self._drained.wait()
        return time.monotonic() > self._doubt_until

    def _marks_are_off(self) -> bool:
        """A damaged engine writes nothing more, so its marks are left to the next leader."""
        engine = self._engine
        return engine.cluster.damaged or (engine.consolidation.cleared and engine.holds.cleared)

    def _turn(self) -> bool:
        """Do what is due. Returns whether more is due at once."""
        now = time.monotonic()
        if now < self._paused_until:
            self._wake_at(self._paused_until)
            return False
        if not self._caches.current.is_set() and not self._draining:
            return False
        end = now + _TURN
        while True:
            while self._unsent and self._in_flight < MAX_WRITES:
                self._in_flight += 1
                self._tasks.create_task(self._send(self._unsent.popleft()))
            judging = self._in_flight < MAX_WRITES and not self._draining
            long_turns = now >= self._debt_paid - _MAX_DEBT
            due = self._engine.next_due(now, judging=judging, long_turns=long_turns)
            if due is None or due > now or now > end:
                break
            effects = self._engine.step(now, int(judging), long_turns=long_turns)
            began, now = now, time.monotonic()
            if long_turns and now - began > _LONG_STEP:
                self._debt_paid = max(self._debt_paid, began) + 2 * (now - began)
            for effect in effects:
                self._carry_out(effect, now, now - began)
        more = due is not None and due <= now
        if due is not None and not more:
            self._wake_at(due)
        if not (more or long_turns):
            self._wake_at(self._debt_paid - _MAX_DEBT)
        self._events.give_way(more or self._in_flight >= _BUSY)
        return more

    def _carry_out(self, effect: Effect, now: float, took: float) -> None:
        if isinstance(effect, Write):
            self._unsent.append(effect)
        elif isinstance(effect, Decided):
            self._metrics.algorithm_duration.observe(took)
        elif isinstance(effect, Placed):
            log.debug("pod bound", pod=effect.pod.key, node=effect.choice.node, policy=effect.policy)
            self._events.placed(effect)
            if self._engine.policies.serves(effect.policy):
                self._metrics.placed(effect, now)
        elif isinstance(effect, Unplaced):
            log.debug("pod not placed", pod=effect.pod.key, reason=effect.reason, message=effect.message)
            if effect.is_news:
                self._events.unplaced(effect)
            if self._engine.policies.serves(effect.policy):
                self._metrics.unplaced(effect, now)
        elif isinstance(effect, Preempting):
            victims = [victim.key for victim in effect.victims]
            log.info("preempting", pod=effect.pod.key, node=effect.node, victims=victims)
        elif isinstance(effect, Note):
            if effect.action == "Consolidating":
                log.info("consolidating", about=effect.about.key, reason=effect.reason)
            self._events.note(effect)
        elif isinstance(effect, Observation):
            self._metrics.observe(effect)
        else:
            self._metrics.internal_errors.inc()
            about = {"kind": type(effect.about).__name__, "key": effect.about.key} if effect.about else {}
            log.error("internal error", **about, exc_info=effect.error)
            if effect.did_damage:
                self._caches.damaged_by(effect.about)

    async def _send(self, write: Write) -> None:
        answer = await self._client.write(self._gate, write)
        now = time.monotonic()
        self._in_flight -= 1
        if answer.unknown:
            self._doubt_until = min(self._gate.expires, now + WRITE_TIMEOUT)
        # A budget that is still being counted asks for ten seconds, which is no reason to delay any binding.
        if answer.retry_after and write.subresource != "eviction":
            self._paused_until = max(self._paused_until, now + answer.retry_after)
        self._engine.answer(write, answer, now)
        self._wake.set()

    def _wake_at(self, when: float) -> None:
        if when < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            delay = max(when - time.monotonic(), 0.001)  # The loop's clock counts whole milliseconds.
            self._alarm, self._alarm_at = asyncio.get_running_loop().call_later(delay, self._ring), when

    def _ring(self) -> None:
        self._alarm, self._alarm_at = None, math.inf
        self._wake.set()
