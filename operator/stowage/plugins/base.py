"""The protocols that plugins meet.

A plugin is built once a policy, around the cluster's state, and answers for all nodes at once.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.plugins.steps import Task
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Changes
from stowage.state.earmarks import Earmark
from stowage.state.nominations import Ahead
from stowage.state.overlay import Overlay

MAX_SCORE = 100

Hint = Callable[[Changes], bool]
"""Narrows a reason's `wakes`: false only if these changes cannot have cured it. It must hold no column."""

Trigger = tuple[int, Hint | None]
"""Kinds of change that wake a pod, and a hint that must agree."""


class Reason(Value, frozen=True):
    message: str
    wakes: int
    """The `Change` bits that may cure it. A new node always may, unless a hint says otherwise."""
    curable: bool = False
    """Whether evicting pods from the node may cure it."""
    cumulative: bool = False
    """Reported on a node beside the same plugin's earlier reasons. Otherwise only the first reason is."""
    hint: Hint | None = None
    """For a reason that concerns the whole pod, what a `Refusal`'s hint is for some nodes."""
    passing: bool = False
    """A rejection that usually clears in a moment, so a new pod is not reported for it at once."""


class Refusal(NamedTuple):
    reason: Reason
    rows: Mask
    hint: Hint | None = None
    hopeless: Callable[[], Mask] | None = None
    """For a curable reason, the rows on which no eviction cures it after all."""


class Rejected(Exception):
    """No node will do, whatever it offers. The pod is reported as unschedulable."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.message)
        self.reason = reason


class Unevaluable(Exception):
    """A hard constraint cannot be judged. The pod stays pending, and no autoscaler buys it a node."""

    def __init__(self, message: str, wakes: int = 0) -> None:
        super().__init__(message)
        self.reason = Reason(message, wakes)


class View:
    """One pass of a pod through the filters."""

    __slots__ = ("open", "overlay", "promised")

    def __init__(self, open_rows: Mask, overlay: Overlay | None, promised: Ahead | None = None) -> None:
        self.open = open_rows
        """The rows that nothing has refused so far. A costly filter need look at no others."""
        self.overlay = overlay
        self.promised = promised
        """The nominated pods again, for rules that reach beyond a node. They may only refuse the pod."""


class Filter(Protocol):
    name: str

    def filter(self, pod: Pod, view: View) -> Iterable[Refusal]:
        """Refusals may overlap and may cover rows that are not open. No one writes to their masks."""


class Scorer(Protocol):
    name: str

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        """Whole numbers from 0 to 100: one a row, or one for all. `None` if it has no say on this pod."""


class Reservation(Protocol):
    """What a plugin holds for a pod between the choice of a node and the binding."""

    def charge(self, pod: Pod) -> Pod:
        """The pod as its node must account for it."""

    def prepare(self) -> Task:
        """What must be done before the binding. Raises `Failed` to give the node up."""

    def keep(self) -> None:
        """The pod has been bound to the node."""

    def undo(self) -> Task:
        """The pod will not be bound there, and `prepare` has been closed. Frees the hold, then the writes."""


@runtime_checkable
class Reserver(Protocol):
    """A filter that also holds something on the chosen node."""

    def reserve(self, pod: Pod, row: int) -> Reservation | None: ...

    def earmark(self, pod: Pod, row: int) -> Earmark | None:
        """What to keep for a pod that is nominated there. Raises `Rejected` if that cannot be had."""


class Remedy(NamedTuple):
    """What is done for a pod that fits nowhere."""

    message: str
    """Goes on the end of the pod's message."""
    tasks: tuple[Task, ...] = ()
    """With any task, later remedies are not tried."""
    nominate: str | None = None
    """A node to promise the pod, an empty name to withdraw a promise, or `None` to leave it as it is."""
    triggers: tuple[Trigger, ...] = ()
    """What may wake the pod, beside a cure of its reasons."""


@runtime_checkable
class Remedier(Protocol):
    """A filter that can sometimes clear what stands in a pod's way."""

    def remedy(self, pod: Pod) -> Remedy | None: ...
