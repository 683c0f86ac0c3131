"""Which Events are worth sending, and in what order. Times are passed in, and nothing here does I/O."""

from collections import OrderedDict, deque
from collections.abc import Callable

from stowage.plugins.steps import Note

CAPACITY = 50_000
PATIENCE = 15.0
"""Seconds after which an Event stops giving way to bindings."""
BURST = 5
"""How many different Events of one reason a pod may have before they are spaced out."""
SPACING = 600.0
_MEMORY = 900.0
"""Longer than a waiting pod goes without another attempt."""
_REMEMBERED = 100_000


class Event:
    __slots__ = ("count", "failures", "first", "last", "name", "note", "queued", "stored")

    def __init__(self, note: Note, now: float) -> None:
        self.note, self.count = note, 1
        self.first = self.last = now
        self.queued: float | None = None
        self.name = ""
        self.stored = False
        """The API server has it, so a repeat is a patch to its series."""
        self.failures = 0


class _History:
    """What has been said of one pod, under one reason."""

    __slots__ = ("event", "heard", "said", "told")

    def __init__(self, event: Event, now: float) -> None:
        self.event, self.heard, self.told, self.said = event, now, now, 1


class EventQueue:
    def __init__(self, dropped: Callable[[str], None]) -> None:
        self._dropped = dropped
        self._waiting: deque[Event] = deque()
        self._histories: OrderedDict[tuple[str, str], _History] = OrderedDict()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, note: Note, now: float) -> None:
        """An Event that comes once in a pod's life."""
        self.push(Event(note, now), now)

    def add_recurring(self, note: Note, now: float) -> None:
        """Repeats are counted in a series. The first is sent at once, and later ones now and then."""
        key = note.about.uid, note.reason
        history = self._histories.get(key)
        if history is None:
            history = self._histories[key] = _History(Event(note, now), now)
            self.push(history.event, now)
        else:
            history.heard = now
            self._histories.move_to_end(key)
            self._repeat(history, note, now)
        while (
            len(self._histories) > _REMEMBERED or next(iter(self._histories.values())).heard < now - _MEMORY
        ):
            self._histories.popitem(last=False)

    def _repeat(self, history: _History, note: Note, now: float) -> None:
        event, rested = history.event, now - history.told >= SPACING
        if note.message == event.note.message:
            event.count, event.last = event.count + 1, now
            if event.count > 2 and not rested:
                return
        elif event.queued is not None and not event.name:
            event.note, event.count, event.first, event.last = note, 1, now, now
        elif history.said < BURST or rested:
            history.event, history.said = Event(note, now), history.said + 1
        else:
            self._dropped("repeated")
            return
        history.told = now
        self.push(history.event, now)

    def push(self, event: Event, now: float) -> None:
        if event.queued is not None:
            return
        if len(self._waiting) >= CAPACITY:
            self._dropped("queue_full")
        else:
            event.queued = now
            self._waiting.append(event)

    def pop(self) -> Event:
        event = self._waiting.popleft()
        event.queued = None
        return event

    def overdue(self, now: float) -> bool:
        """Whether the first Event should be sent even though bindings are waiting."""
        return len(self._waiting) > CAPACITY // 2 or (self._waiting[0].queued or 0) + PATIENCE <= now
