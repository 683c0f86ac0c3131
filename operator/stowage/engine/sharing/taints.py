"""Writes our taint to a node, or takes it off, with one request at a time for each node.

`spec.taints` can only be replaced as a whole. So each write names the version of the node that it was made
from, and the next waits until the watch shows another version: no write can undo somebody else's change.
"""

import math
from collections.abc import Callable

import msgspec

from stowage.engine.tasks import Tasks
from stowage.model.holds import HOLD_KEY, Purpose, purpose_of
from stowage.model.node import NODES, Node
from stowage.model.writes import NOW, Reply, Verb, Write
from stowage.plugins.steps import Observation, Task

_WATCH_PATIENCE = 5.0
"""Seconds to wait for the watch to show what a reply has told us, before writing again."""
_FIRST_PAUSE = 0.2
_REFUSAL_PAUSE = 15.0


def shows(node: Node, purpose: Purpose | None) -> bool:
    """Whether the node has our taint for that purpose and no other, or with None no taint of ours."""
    ours = [purpose_of(taint) for taint in node.stated_taints if taint.key == HOLD_KEY]
    return ours == ([purpose] if purpose else [])


def _request(node: Node, purpose: Purpose | None) -> Write:
    taints = [msgspec.to_builtins(taint) for taint in node.stated_taints if taint.key != HOLD_KEY]
    if purpose:
        taints.append({"key": HOLD_KEY, "value": purpose.value, "effect": purpose.effect, "timeAdded": NOW})
    body = {"metadata": {"resourceVersion": node.resource_version}, "spec": {"taints": taints or None}}
    return Write(Verb.MERGE, NODES, node.key, body)


class _Attempt(msgspec.Struct):
    version: str
    """Of the node, as the write named it."""
    failures: int
    repeat_at: float = math.inf
    """Infinite while the write is in flight."""
    refused: bool = False


class Taints:
    def __init__(self, tasks: Tasks, answered: Callable[[str], None]) -> None:
        """`answered` is told the name of a node whose write has had its reply."""
        self._tasks, self._answered = tasks, answered
        self._attempts: dict[str, _Attempt] = {}
        self._forbidden_until = -math.inf

    @property
    def permitted(self) -> bool:
        """False for a while after RBAC has refused a write."""
        return self._tasks.now >= self._forbidden_until

    def is_refused(self, name: str) -> bool:
        """Whether we lack the right to taint nodes, or admission has just refused a write to this one."""
        attempt = self._attempts.get(name)
        return not self.permitted or bool(attempt and attempt.refused and self._tasks.now < attempt.repeat_at)

    def is_idle(self, name: str) -> bool:
        """Whether we expect nothing more of a write to the node."""
        return name not in self._attempts or self.is_refused(name)

    def match(self, node: Node, purpose: Purpose | None) -> float | None:
        """Take the next step towards `shows(node, purpose)`.

        Returns None once that is so and no write of ours is awaited. Otherwise returns when to call again, if
        neither the node changes nor a reply comes first.
        """
        attempt, now = self._attempts.get(node.key), self._tasks.now
        if attempt and now < attempt.repeat_at:
            in_flight = attempt.repeat_at == math.inf
            if in_flight or attempt.refused or attempt.version == node.resource_version:
                return attempt.repeat_at
        if shows(node, purpose):
            self.forget(node.key)
            return None
        if not self.permitted:
            return self._forbidden_until
        attempt = self._attempts[node.key] = _Attempt(
            node.resource_version, attempt.failures if attempt else 0
        )
        self._tasks.start(self._write(node, purpose, attempt))
        return math.inf

    def forget(self, name: str) -> None:
        self._attempts.pop(name, None)

    def _write(self, node: Node, purpose: Purpose | None, attempt: _Attempt) -> Task:
        reply: Reply = yield _request(node, purpose)
        if reply.ok or reply.stale:
            result, pause = "success" if reply.ok else "conflict", _WATCH_PATIENCE
        elif reply.transient:
            result, pause = "error", min(_FIRST_PAUSE * 2 ** min(attempt.failures, 10), _REFUSAL_PAUSE)
            attempt.failures += 1
        else:
            result, pause, attempt.refused = "refused", _REFUSAL_PAUSE, True
            if reply.status == 403 and 'cannot patch resource "nodes"' in reply.message:
                self._forbidden_until = self._tasks.now + pause
        attempt.repeat_at = self._tasks.now + pause
        self._answered(node.key)
        yield Observation("stowage_hold_writes_total", 1, (result,))
