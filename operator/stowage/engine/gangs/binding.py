"""Takes a gang from its committed transaction to its bindings.

No member is bound until every member's volumes and devices are ready, because until then the gang can still
be handed back whole. Once a binding has been sent it cannot: a member that then fails has its room kept, and
is tried again.
"""

from collections import deque
from collections.abc import Callable

from stowage.engine.effects import Choice
from stowage.engine.placements import Placements
from stowage.engine.queue import Entry
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Assumed
from stowage.plugins.steps import Permit

_BINDINGS_AT_ONCE = 24
"""Fewer than the writes that the operator has in flight, so that other pods are bound beside a large gang."""


class GangBinding:
    def __init__(
        self,
        placements: Placements,
        tasks: Tasks,
        needed: int,
        ready: Callable[[], None],
        failed: Callable[[list[Assumed]], None],
    ) -> None:
        """`ready` is called when preparation ends, either way. `failed` gets members that met an error."""
        self._placements, self._tasks, self._needed = placements, tasks, needed
        self._ready, self._failed = ready, failed
        self._members: dict[str, Assumed] = {}
        self._unprepared: set[str] = set()
        self._unsent: deque[str] = deque()
        self._in_flight: set[str] = set()
        self._errors: list[Assumed] = []
        self._review_due = False
        self.preparing = True

    def begin(self, members: list[tuple[Entry, Assumed, Choice, Permit | None]]) -> None:
        self._members = {assumed.pod.key: assumed for _, assumed, _, _ in members}
        self._unprepared = {each.pod.key for _, each, _, permit in members if each.assumptions or permit}
        has_to_wait = bool(self._unprepared)
        for entry, assumed, choice, permit in members:
            self._placements.commit(entry, assumed, choice, permit, self)
        if not has_to_wait:
            self._start_binding()

    def prepared(self, key: str) -> None:
        if key in self._unprepared:
            self._unprepared.remove(key)
            if not self._unprepared:
                self._review_soon()

    def answered(self, key: str) -> None:
        if key in self._in_flight:
            self._in_flight.remove(key)
            self._send_more(recheck=True)

    def abandoned(self, key: str, error: str) -> None:
        member = self._members.pop(key)
        self._unprepared.discard(key)
        if error:
            self._errors.append(member)
        self._review_soon()

    def _review_soon(self) -> None:
        """`Placements` tells us in the middle of its work. The review still runs before any pod is judged."""
        if not self._review_due:
            self._review_due = True
            self._tasks.call_later(0, self._review)

    def _review(self) -> None:
        self._review_due = False
        if self.preparing and not self._unprepared:
            for key in list(self._members):
                self._placements.recheck(key)
        if self.preparing and len(self._members) < self._needed:
            self.preparing = False
            for key in list(self._members):
                self._placements.recall(key)
            self._ready()
        elif self.preparing and not self._unprepared:
            self._start_binding()
        if self._errors:
            errors, self._errors = self._errors, []
            self._failed(errors)
        self._in_flight &= self._members.keys()
        self._send_more(recheck=True)

    def _start_binding(self) -> None:
        self.preparing = False
        self._unsent.extend(self._members)
        self._send_more(recheck=False)
        self._ready()

    def _send_more(self, *, recheck: bool) -> None:
        while self._unsent and len(self._in_flight) < _BINDINGS_AT_ONCE:
            key = self._unsent.popleft()
            if key in self._members and key in self._placements:
                self._in_flight.add(key)
                self._placements.bind(key, recheck=recheck)
