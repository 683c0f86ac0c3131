"""The refused pods, and which of them a batch of changes may help.

These are kube-scheduler's unschedulable pods and queueing hints (KEP-4247). Pods with equal triggers form a
group, whose hints are asked once for all of them. A group is asked only about a batch that has one of its
kinds of change or, where a hint names its subjects, one of those.

A pod that waits for room may be in a second group, for the changes that may lift its obstacles. When such a
group's hints agree, its pods are not woken. They become candidates in `engine/waiting_for_room.py`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Generic, TypeVar

from stowage.engine.effort import SHORT_TURN
from stowage.engine.faults import FaultBoundary
from stowage.engine.vacancy import Vacancy, own_promise
from stowage.engine.waiting_for_room import WaitingForRoom
from stowage.model.pod import Pod
from stowage.plugins.base import Trigger
from stowage.plugins.counting import MayRecount
from stowage.state.changes import Changes, Interest, Subject, on_row
from stowage.state.grouping import ungroup
from stowage.state.work import TurnOver, Work

Item = TypeVar("Item")
_Triggers = tuple[Trigger, ...]
_HINT_COST = 3
"""Microseconds, for a hint that counts no work of its own."""
_PAUSE_A_GROUP = 4e-5
_PAUSE_A_MICROSECOND = 4e-6
_FREE_SEARCH = 1000
"""Pauses between batches, in seconds, cap the waiting pods' share of the CPU. They grow with the groups that
were asked, and with the microseconds beyond the first thousand that went on ruling pods out."""


class _Group(Generic[Item]):
    __slots__ = ("any_of", "kinds", "lifts", "order", "pods", "subjects", "triggers")

    def __init__(self, triggers: _Triggers, order: int, *, lifts: bool) -> None:
        self.triggers, self.order = triggers, order
        self.lifts = lifts
        """Whether the triggers lift an obstacle of its pods. Otherwise they wake the pods."""
        self.pods: dict[Item, Pod] = {}
        self.kinds = 0
        """All the kinds of change that may wake its pods."""
        self.any_of = 0
        """Those that may do so whatever their subject."""
        self.subjects: set[Subject] = set()


class Waiting(Generic[Item]):
    def __init__(self, faults: FaultBoundary, work: Work) -> None:
        self._faults, self._work = faults, work
        self._groups: dict[tuple[_Triggers, bool], _Group[Item]] = {}
        self._groups_of: dict[Item, list[_Group[Item]]] = {}
        self._kinds: Counter[int] = Counter()
        self._by_kinds: dict[int, set[_Group[Item]]] = {}
        self._by_subject: dict[Subject, set[_Group[Item]]] = {}
        self._unasked: list[_Group[Item]] = []
        """The groups that have yet to be asked about `_batch`."""
        self._batch = Changes()
        self.for_room: WaitingForRoom[Item] = WaitingForRoom()
        self._searched = 0.0

    def add(self, item: Item, pod: Pod, triggers: list[Trigger], order: int) -> None:
        others: list[Trigger] = []
        is_listed = False
        for kinds, hint in dict.fromkeys(triggers):
            if not is_listed and isinstance(hint, Vacancy) and hint.requests and not pod.stays_with_node:
                lifted_by = tuple(trigger for each in hint.obstacles for trigger in each.lifted_by)
                group = self._join(item, pod, lifted_by, order, lifts=True).order if lifted_by else -1
                self.for_room.add(item, hint, order, group)
                is_listed = True
                # The columns take all promised room as taken, which is wrong on the row of the pod's own.
                if promise := own_promise(hint.cluster, pod.key):
                    others.append((kinds, on_row(promise.row, hint)))
            elif kinds:
                others.append((kinds, hint))
        if others:
            self._join(item, pod, tuple(others), order, lifts=False)

    def discard(self, item: Item) -> None:
        self.for_room.discard(item)
        for group in self._groups_of.pop(item, ()):
            del group.pods[item]
            if not group.pods:
                self._remove_group(group)

    def concerned_by(self, kinds: int) -> bool:
        return self.for_room.concerned_by(kinds) or any(each & kinds for each in self._kinds)

    @property
    def is_asking(self) -> bool:
        """Whether `helped` has more to do before the next batch may be taken up."""
        return bool(self._unasked)

    def take_up(self, changes: Changes) -> float:
        """Returns how many seconds should pass before the next batch."""
        self._batch = changes
        if self._groups:
            self._unasked = sorted(self._concerned(changes), key=attrgetter("order"), reverse=True)
        if self.for_room.concerned_by(changes.kinds):
            self.for_room.open(changes)
        searched, self._searched = max(self._searched - _FREE_SEARCH, 0), 0
        return _PAUSE_A_GROUP * len(self._unasked) + _PAUSE_A_MICROSECOND * searched

    def helped(self) -> Iterator[Item]:
        """The pods whose hints agree with the batch, for as many groups as a short turn allows."""
        ends, lifted = self._work.spent + SHORT_TURN, []
        while self._unasked and self._work.spent < ends:
            group = self._unasked.pop()
            if pod := next(iter(group.pods.values()), None):
                self._work.count(_HINT_COST * len(group.triggers))
                if self._surely(pod, partial(_cannot_help, self._batch, group.triggers)):
                    continue
                if group.lifts:
                    lifted.append(group.order)
                else:
                    yield from list(group.pods)
        if lifted:
            self.for_room.lift(lifted)

    def first_for_room(self) -> Item | None:
        """When a short turn of ruling pods out is over, the next pod is let through to be judged."""
        began = self._work.spent

        def rules_out(vacancy: Vacancy, test: Callable[[], bool]) -> bool:
            return self._work.spent < began + SHORT_TURN and self._surely(vacancy.pod, test)

        first = self.for_room.first(rules_out)
        self._searched += self._work.spent - began
        return first

    def _concerned(self, changes: Changes) -> set[_Group[Item]]:
        subjects = changes.subjects()
        if subjects is None:
            return set(self._groups.values())
        return set[_Group[Item]]().union(
            *(groups for kinds, groups in self._by_kinds.items() if kinds & changes.kinds),
            *(self._by_subject[subject] for subject in subjects if subject in self._by_subject),
        )

    def _join(self, item: Item, pod: Pod, triggers: _Triggers, order: int, *, lifts: bool) -> _Group[Item]:
        group = self._groups.get((triggers, lifts))
        if group is None:
            group = self._groups[triggers, lifts] = _Group(triggers, order, lifts=lifts)
            self._index(group)
        group.pods[item] = pod
        self._groups_of.setdefault(item, []).append(group)
        return group

    def _index(self, group: _Group[Item]) -> None:
        def sharing(subjects: frozenset[Subject]) -> int:
            return sum(len(self._by_subject.get(subject, ())) for subject in subjects)

        for kinds, hint in group.triggers:
            group.kinds |= kinds
            if isinstance(hint, Interest):
                group.any_of |= hint.other_kinds
                group.subjects |= hint.subjects
            elif isinstance(hint, MayRecount) and (labels := min(hint.labels(), key=sharing, default=None)):
                group.any_of |= hint.other_kinds & kinds
                group.subjects |= labels
            else:
                group.any_of |= kinds
        self._kinds[group.kinds] += 1
        self._by_kinds.setdefault(group.any_of, set()).add(group)
        for subject in group.subjects:
            self._by_subject.setdefault(subject, set()).add(group)

    def _remove_group(self, group: _Group[Item]) -> None:
        del self._groups[group.triggers, group.lifts]
        self._kinds -= Counter([group.kinds])
        ungroup(self._by_kinds, group.any_of, group)
        for subject in group.subjects:
            ungroup(self._by_subject, subject, group)

    def _surely(self, pod: Pod, test: Callable[[], bool]) -> bool:
        """A hint that fails, or takes too long, wakes its pod."""
        try:
            return self._faults.confine(pod, self._work.within, SHORT_TURN, test) is True
        except TurnOver:
            return False


def _cannot_help(changes: Changes, triggers: _Triggers) -> bool:
    return not any(kinds & changes.kinds and (hint is None or hint(changes)) for kinds, hint in triggers)
