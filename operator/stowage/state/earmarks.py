"""The claims, volumes and devices that our nominated pods will need once their victims have left.

kube-scheduler keeps only a nominated pod's room. Another pod can then take the volume or device that it
needs, and its victims are evicted in vain. So we earmark those too: the stores count an earmarked thing as
taken.

Like the room, it is kept only from pods of equal or lower priority. To judge a pod, a short transaction lifts
its own earmarks and those of the pods that it outranks. An earmark is never written to the API server, and is
chosen again whenever something that it rests on changes.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from stowage.model.pod import Pod
from stowage.state.changes import Changed, Subject
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup


class Earmark(Protocol):
    """What one plugin keeps for one nominated pod. Equal to another that keeps the same things."""

    def subjects(self) -> Iterable[Subject]:
        """What it rests on. If one of these changes, it is chosen again."""

    def taken(self) -> Iterable[Subject]:
        """Those of its subjects that it leaves less of for others."""

    def count(self, sign: int) -> None:
        """Have the stores count it as taken, or with -1 no longer. This wakes no pod."""

    def announce(self) -> None:
        """It has ended: wake the pods that it may have kept waiting."""

    def charge(self, pod: Pod) -> Pod:
        """The pod as its node must account for it."""


class Holders(dict[str, int]):
    """How many earmarks keep each thing."""

    def add(self, name: str, sign: int) -> None:
        if count := self.pop(name, 0) + sign:
            self[name] = count


class PodEarmarks(NamedTuple):
    priority: int
    earmarks: tuple[Earmark, ...]
    subjects: frozenset[Subject]
    """As they were when the earmarks were chosen."""


class Earmarks:
    def __init__(self, feed: Feed) -> None:
        self.by_pod: dict[str, PodEarmarks] = {}
        self.stale: dict[str, int] = {}
        """The nominated pods for which the engine must choose, with their priorities."""
        self._by_priority: dict[int, dict[str, None]] = {}
        self._by_subject: dict[Subject, dict[str, None]] = {}
        self._lifted: set[str] = set()
        feed.changed.react(self._changed)

    def choose_again(self, pod: Pod) -> None:
        self.stale[pod.key] = pod.priority

    def choose(self, pod: Pod, earmarks: tuple[Earmark, ...]) -> None:
        """Keep these for the pod. Pods of lower priority that had the same things must choose again."""
        subjects = frozenset(subject for each in earmarks for subject in each.subjects())
        chosen = PodEarmarks(pod.priority, earmarks, subjects) if earmarks else None
        if chosen == self.by_pod.get(pod.key):
            return
        self.drop(pod.key)
        if chosen:
            for subject in (subject for each in earmarks for subject in each.taken()):
                self._mark_stale(subject, below=pod.priority)
            self.restore(pod.key, chosen)

    def restore(self, key: str, chosen: PodEarmarks) -> None:
        """Keep these for a pod that has none, such as those that `drop` has just taken from it."""
        self.by_pod[key] = chosen
        self._by_priority.setdefault(chosen.priority, {})[key] = None
        for subject in chosen.subjects:
            self._by_subject.setdefault(subject, {})[key] = None
        _count(chosen, 1)

    def drop(self, key: str) -> None:
        self.stale.pop(key, None)
        if old := self.by_pod.pop(key, None):
            _count(old, -1)
            ungroup(self._by_priority, old.priority, key)
            for subject in old.subjects:
                ungroup(self._by_subject, subject, key)
            for earmark in old.earmarks:
                earmark.announce()

    def yielding_to(self, pod: Pod) -> list[str]:
        """The pods whose earmarks are counted, and are not to be kept from this pod."""
        keys = [key for level, keys in self._by_priority.items() if level < pod.priority for key in keys]
        if pod.key in self.by_pod:
            keys.append(pod.key)
        return [key for key in dict.fromkeys(keys) if key not in self._lifted]

    def lift(self, keys: list[str]) -> None:
        self._lifted.update(keys)
        for key in keys:
            _count(self.by_pod[key], -1)

    def reinstate(self, keys: list[str]) -> None:
        self._lifted.difference_update(keys)
        for key in keys:
            _count(self.by_pod[key], 1)

    def _changed(self, change: Changed) -> None:
        if change.subject:
            self._mark_stale(change.subject)

    def _mark_stale(self, subject: Subject, below: float = float("inf")) -> None:
        for key in self._by_subject.get(subject, ()):
            if (priority := self.by_pod[key].priority) < below:
                self.stale[key] = priority


def _count(chosen: PodEarmarks, sign: int) -> None:
    for earmark in chosen.earmarks:
        earmark.count(sign)
