"""The changes that may let a waiting pod fit, gathered into batches of bounded size.

These are kube-scheduler's cluster events. A refused pod names the kinds of change that could help it, and may
add a queueing hint, which reads the batch to tell whether this particular change can (KEP-4247).
"""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import Literal

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.model.selectors import Selector

_MAX_REMEMBERED = 10_000
"""Labels, and subjects, in one batch. A batch that has more is taken to concern every pod."""


class Change(IntEnum):
    """Bits, combined as plain integers because `Flag` arithmetic is slow for a per-pod path."""

    NODE_ADDED = 1
    NODE = 2
    """A node came or went, or its labels, taints, cordon or features changed."""
    ROOM = 4
    """A node has more free: it grew, or a pod or nomination on it shrank or left."""
    POD_PLACED = 8
    POD_LEFT = 16
    """A pod left a node, changed its labels or began to terminate, or a nomination ended."""
    NAMESPACE = 32
    WORKLOAD = 64
    """A Service or controller selects other pods."""
    STORAGE = 128
    DEVICES = 256


_StorageSubject = Literal["claim", "volume", "class", "capacity", "driver", "mount", "disk", "migration"]
_DeviceSubject = Literal["resource claim", "device", "counters", "slices", "device rules", "freed devices"]
Subject = tuple[_StorageSubject | _DeviceSubject | Literal["row", "label", "anti-affinity"], object]
"""The thing that changed: what sort of thing it is, and its name. For example `("claim", "shop/data")`.

A row is the subject of every change that has it as `roomier`, and of a pod's arrival there. A label,
as its key and value, is the subject of a change in which a pod with that label was placed or left.
"""

REPELLING: Subject = ("anti-affinity", None)
"""The subject of `POD_LEFT` for a pod with required anti-affinity."""


class Changed(Value, frozen=True):
    """One change, as a store publishes it."""

    kinds: int = 0
    """`Change` bits. With none, the change wakes no pod by itself, and only tells hints what happened."""
    subject: Subject | None = None
    roomier: int | None = None
    """The row of a node that now has more free, or other labels or taints."""
    labels: Mapping[str, str] | None = None
    """Those of a pod that was placed or left."""


def pod_left(pod: Pod, row: int | None) -> Changed:
    """With a row, the pod has also given up its room there."""
    kinds = Change.POD_LEFT if row is None else Change.POD_LEFT | Change.ROOM
    return Changed(kinds, REPELLING if pod.rules.anti_affinity else None, row, pod.labels)


class Changes:
    """All that has changed since the waiting pods were last looked at."""

    def __init__(self) -> None:
        self.kinds = 0
        self.roomier: set[int] = set()
        """The rows behind `NODE` and `ROOM`."""
        self.memo: dict[object, object] = {}
        """For what many pods' hints would each work out from one batch."""
        self._labels: set[tuple[str, str]] = set()
        self._subjects: set[Subject] = set()

    def add(self, change: Changed) -> None:
        self.kinds |= change.kinds
        if change.roomier is not None:
            self.roomier.add(change.roomier)
            self._subjects.add(("row", change.roomier))
        if change.labels and len(self._labels) < _MAX_REMEMBERED:
            self._labels.update(change.labels.items())
        if change.subject and len(self._subjects) < _MAX_REMEMBERED:
            self._subjects.add(change.subject)

    def may_select(self, selector: Selector) -> bool:
        """False only if no pod that was placed or left can match the selector."""
        return len(self._labels) >= _MAX_REMEMBERED or all(
            any((each.key, value) in self._labels for value in each.values)
            for each in selector.requirements
            if each.operator == "In"
        )

    def subjects(self) -> set[Subject] | None:
        """`None` if there were too many to remember."""
        if max(len(self._subjects), len(self._labels)) >= _MAX_REMEMBERED:
            return None
        return self._subjects.union(("label", each) for each in self._labels)

    def may_concern(self, subjects: frozenset[Subject]) -> bool:
        """False only if none of the subjects has changed."""
        return len(self._subjects) >= _MAX_REMEMBERED or not self._subjects.isdisjoint(subjects)


class Interest(Value, frozen=True):
    """A hint that agrees when one of the subjects has changed, and on any change of the other kinds.

    Waiting pods are indexed by these subjects, so a change to anything else costs them nothing.
    """

    subjects: frozenset[Subject]
    other_kinds: int
    only_if: Callable[[Changes], bool] | None = None
    """A further hint that must agree too."""

    def __call__(self, changes: Changes) -> bool:
        is_concerned = bool(changes.kinds & self.other_kinds) or changes.may_concern(self.subjects)
        return is_concerned and (self.only_if is None or self.only_if(changes))


def interest(subjects: Iterable[Subject], other_kinds: int) -> Interest:
    return Interest(frozenset(subjects), other_kinds)


def on_row(row: int, hint: Callable[[Changes], bool]) -> Interest:
    """For a hint that looks at one node alone."""
    return Interest(frozenset([("row", row)]), 0, hint)
