"""The one way in which a part of the state, or of the engine, learns that another part has changed.

A store publishes each change on a topic. Whoever depends on it subscribes in its own constructor, in one of
two ways, which differ only inside a transaction:

- An index or a cache **follows** a topic. It sees trial changes and their undoing, so that filters give the
  right answers inside the transaction.
- Whatever wakes a pod, starts work or counts something **reacts** to a topic. It sees a trial change when the
  transaction commits, and never if it rolls back.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVarTuple

from stowage.model.budgets import Budget
from stowage.model.devices.device import DeviceId
from stowage.model.gangs import GangId
from stowage.model.pod import Pod
from stowage.state.changes import Changed, Changes, Subject

Arguments = TypeVarTuple("Arguments")


class Topic(Generic[*Arguments]):
    def __init__(self, feed: "Feed") -> None:
        self._feed = feed
        self._followers: list[Callable[[*Arguments], object]] = []
        self._reactions: list[Callable[[*Arguments], object]] = []

    def follow(self, handler: Callable[[*Arguments], object]) -> None:
        self._followers.append(handler)

    def react(self, handler: Callable[[*Arguments], object]) -> None:
        self._reactions.append(handler)

    def publish(self, *arguments: *Arguments) -> None:
        for handler in self._followers:
            handler(*arguments)
        if self._feed.open_transactions:
            self._feed.withheld.append((self._reactions, arguments))
        else:
            for handler in self._reactions:
                handler(*arguments)


class Feed:
    def __init__(self) -> None:
        self.changed: Topic[Changed] = Topic(self)
        """Whatever may wake a waiting pod, or spoil what is earmarked for a nominated one."""
        self.pod_counted: Topic[int, Pod, int] = Topic(self)
        """A row, a pod, and 1 as the pod takes room there or -1 as it leaves. An update is one of each."""
        self.promise_counted: Topic[int, Pod, int] = Topic(self)
        """The same for a pending pod that is promised room on the row."""
        self.pending_changed: Topic[Pod | None, Pod | None] = Topic(self)
        """An unbound pod of any scheduler, before and after."""
        self.gang_changed: Topic[GangId] = Topic(self)
        """One of its members has come, gone or changed its standing, or its PodGroup has changed."""
        self.node_changed: Topic[str] = Topic(self)
        self.namespaces_changed: Topic[()] = Topic(self)
        self.policies_changed: Topic[()] = Topic(self)
        self.budget_changed: Topic[Budget | None, Budget | None] = Topic(self)
        self.volume_changed: Topic[str] = Topic(self)
        self.handle_changed: Topic[str] = Topic(self)
        """The key of a PersistentVolumeClaim that may now take an attach slot as another volume."""
        self.mounts_changed: Topic[int] = Topic(self)
        """A row on which volumes have been mounted, attached or promised, or no longer are."""
        self.device_use_changed: Topic[DeviceId] = Topic(self)
        self.timer_set: Topic[float, Callable[[], None]] = Topic(self)
        """Seconds, and what to call after them. The state has no clock, so the engine does this for it."""

        self.open_transactions = 0
        self.withheld: list[tuple[list[Any], tuple[Any, ...]]] = []
        """The reactions that wait for a commit, each with its arguments."""
        self.batch = Changes()
        """What the waiting pods have yet to be looked at for."""
        self.changed.react(lambda change: self.batch.add(change))

    def note(self, kinds: int = 0, subject: Subject | None = None) -> None:
        self.changed.publish(Changed(kinds, subject))

    def take_batch(self) -> Changes:
        batch, self.batch = self.batch, Changes()
        return batch

    def deliver_withheld(self) -> None:
        withheld, self.withheld = self.withheld, []
        for reactions, arguments in withheld:
            for handler in reactions:
                handler(*arguments)
