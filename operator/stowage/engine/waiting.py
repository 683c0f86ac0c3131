"""The refused pods, and which of them a batch of changes may help.

These are kube-scheduler's unschedulable pods and queueing hints (KEP-4247). Pods with equal triggers form a
group, whose hints are asked once for all of them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar

from stowage.engine.effort import SHORT_TURN
from stowage.engine.faults import FaultBoundary
from stowage.engine.vacancy import Vacancy
from stowage.engine.waiting_for_room import WaitingForRoom
from stowage.model.pod import Pod
from stowage.plugins.base import Trigger
from stowage.state.changes import Change, Changes
from stowage.state.work import TurnOver, Work

Item = TypeVar("Item")
_Triggers = tuple[Trigger, ...]
_ROOM_CHANGES = Change.NODE | Change.ROOM
_HINT_COST = 3
"""Microseconds, for a hint that counts no work of its own."""
_PAUSE_A_GROUP = 4e-5
_PAUSE_A_MICROSECOND = 4e-6
_FREE_SEARCH = 1000
"""Pauses between batches, in seconds, cap the waiting pods' share of the CPU. They grow with the groups that
were asked, and with the microseconds beyond the first thousand that went on ruling pods out."""


class Waiting(Generic[Item]):
    def __init__(self, faults: FaultBoundary, work: Work) -> None:
        self._faults, self._work = faults, work
        self._groups: dict[int, dict[_Triggers, dict[Item, Pod]]] = {}
        """By the kinds of change that may wake them, and then by their triggers."""
        self._group_of: dict[Item, tuple[int, _Triggers]] = {}
        self._unasked: list[tuple[int, _Triggers]] = []
        """The groups that have yet to be asked about `_batch`."""
        self._batch = Changes()
        self.for_room: WaitingForRoom[Item] = WaitingForRoom()
        self._searched = 0.0

    def add(self, item: Item, pod: Pod, triggers: list[Trigger], order: int) -> None:
        others, kinds, is_listed = [], 0, False
        for trigger in dict.fromkeys(triggers):
            hint = trigger[1]
            # The columns take all promised room as taken, which is wrong for a pod with a promise of its own.
            if not is_listed and isinstance(hint, Vacancy) and hint.requests and not hint.promised_to:
                self.for_room.add(item, hint, order)
                is_listed = True
            else:
                others.append(trigger)
                kinds |= trigger[0]
        if kinds:
            key = tuple(others)
            self._group_of[item] = kinds, key
            self._groups.setdefault(kinds, {}).setdefault(key, {})[item] = pod

    def discard(self, item: Item) -> None:
        self.for_room.discard(item)
        if item in self._group_of:
            kinds, key = self._group_of.pop(item)
            groups = self._groups[kinds]
            del groups[key][item]
            if not groups[key]:
                del groups[key]
            if not groups:
                del self._groups[kinds]

    def concerned_by(self, kinds: int) -> bool:
        return bool(self.for_room and kinds & _ROOM_CHANGES) or any(each & kinds for each in self._groups)

    @property
    def is_asking(self) -> bool:
        """Whether `helped` has more to do before the next batch may be taken up."""
        return bool(self._unasked)

    def take_up(self, changes: Changes) -> float:
        """Returns how many seconds should pass before the next batch."""
        self._batch = changes
        concerned = (kinds for kinds in self._groups if kinds & changes.kinds)
        self._unasked = [(kinds, key) for kinds in concerned for key in self._groups[kinds]][::-1]
        if changes.kinds & _ROOM_CHANGES:
            self.for_room.open(changes.roomier)
        searched, self._searched = max(self._searched - _FREE_SEARCH, 0), 0
        return _PAUSE_A_GROUP * len(self._unasked) + _PAUSE_A_MICROSECOND * searched

    def helped(self) -> Iterator[Item]:
        """The pods whose hints agree with the batch, for as many groups as a short turn allows."""
        ends = self._work.spent + SHORT_TURN
        while self._unasked and self._work.spent < ends:
            kinds, key = self._unasked.pop()
            if group := self._groups.get(kinds, {}).get(key):
                self._work.count(_HINT_COST * len(key))
                if not self._surely(next(iter(group.values())), partial(_cannot_help, self._batch, key)):
                    yield from list(group)

    def first_for_room(self) -> Item | None:
        """When a short turn of ruling pods out is over, the next pod is let through to be judged."""
        began = self._work.spent

        def rules_out(vacancy: Vacancy, test: Callable[[], bool]) -> bool:
            return self._work.spent < began + SHORT_TURN and self._surely(vacancy.pod, test)

        first = self.for_room.first(rules_out)
        self._searched += self._work.spent - began
        return first

    def _surely(self, pod: Pod, test: Callable[[], bool]) -> bool:
        """A hint that fails, or takes too long, wakes its pod."""
        try:
            return self._faults.confine(pod, self._work.within, SHORT_TURN, test) is True
        except TurnOver:
            return False


def _cannot_help(changes: Changes, triggers: _Triggers) -> bool:
    return not any(kinds & changes.kinds and (hint is None or hint(changes)) for kinds, hint in triggers)
