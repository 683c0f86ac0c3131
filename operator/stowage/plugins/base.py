"""The protocols that plugins meet.

A plugin is built once a policy, around the cluster's state, and answers for all nodes at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from stowage.model.meta import Value
from stowage.model.pod import Condition, Pod
from stowage.plugins.steps import Task
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Changes
from stowage.state.earmarks import Earmark

MAX_SCORE = 100

Hint = Callable[[Changes], bool]
"""Narrows a reason's `wakes`: false only if these changes cannot have cured it. It must hold no column."""

Trigger = tuple[int, Hint | None]
"""Kinds of change that wake a pod, and a hint that must agree."""


class Reason(Value, frozen=True):
    message: str
    wakes: int
    """The `Change` bits that may cure it. A new node that the pod may use always wakes it."""
    curable: bool = False
    """Whether evicting pods from the node may cure it."""
    cumulative: bool = False
    """Reported on a node beside the same plugin's earlier reasons. Otherwise only the first reason is."""
    hint: Hint | None = None
    """For a reason that concerns the whole pod, what a `Refusal`'s hint is for some nodes."""
    awaits_nominees: bool = False
    """It ends once nominated pods are bound. A pod that has only this in its way on a node evicts nobody."""
    passing: bool = False
    """A rejection that usually clears in a moment, so a new pod is not reported for it at once."""
    local: bool = False
    """It comes from `Profile.node_filters` or is a lack of room, so `engine/vacancy.py` can tell its cure."""


class Refusal(NamedTuple):
    reason: Reason
    rows: Mask
    hint: Hint | None = None
    hopeless: Callable[[], Mask] | None = None
    """For a curable reason, the rows on which no eviction cures it after all."""


class Obstacle(NamedTuple):
    """A need of a waiting pod, such as a host port, that can be checked without an attempt.

    The pod is not woken for `reasons`. It is judged again once some node has room for it and passes all of
    its obstacles. One check answers for all the pods that have the same `key` (`engine/waiting_for_room.py`).
    """

    reasons: tuple[Reason, ...]
    key: Hashable
    """Given equal keys and node rules, a row that is refused to one pod is refused to any that it outranks
    or equals."""
    refusals: Callable[[View], Iterable[Refusal]]
    """Good for the view's open rows. It may refuse fewer of them than the filter does, but never more."""
    lifted_by: tuple[Trigger, ...] = ()
    """What may clear it from a node although that node and its pods have not changed."""
    outdated_by: tuple[Trigger, ...] = ()
    """What may change the need itself, such as an update to the pod's claim. This wakes the pod."""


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


class Filter(ABC):
    """kube-scheduler's PreFilter and Filter in one."""

    name: str

    def applies(self, pod: Pod) -> bool:
        """If not, the plugin neither filters nor reserves, as when PreFilter returns `Skip`."""
        return True

    @abstractmethod
    def filter(self, pod: Pod, view: View) -> Iterable[Refusal]:
        """Refusals may overlap and may cover rows that are not open. No one writes to their masks."""

    def obstacles(self, pod: Pod) -> Iterable[Obstacle]:
        """Asked about a pod that fits nowhere, whether or not this plugin refused any node."""
        return ()

    def may_rely_on_pods(self, pod: Pod) -> bool:
        """Whether a node can pass thanks to another pod. It must then pass without the promised pods too."""
        return False

    def looks_beyond_node(self, pod: Pod) -> bool:
        """Whether the verdict on a node can change while that node and its pods stay as they are."""
        return False


class Scorer(Protocol):
    name: str

    def score(self, pod: Pod, rows: Ints) -> Floats | float | None:
        """Whole numbers from 0 to 100: one a row, or one for all. `None` if it has no say on this pod."""


class Assumption(Protocol):
    """The volumes or devices that a plugin has chosen for a pod, from the choice of a node to the binding."""

    def charge(self, pod: Pod) -> Pod:
        """The pod as its node must account for it."""

    def assume(self) -> None:
        """Count them as taken, in memory alone."""

    def release(self) -> None:
        """Undo `assume`: the transaction has been rolled back, or the watch shows the pod bound."""

    def pre_bind(self) -> Task:
        """What must be written and awaited before the binding. Raises `Failed` to give the node up."""

    def unreserve(self) -> Task:
        """The pod will not be bound there, and `pre_bind` has been closed. Undoes the writes and `assume`."""


@runtime_checkable
class Reserver(Protocol):
    """A filter that also sets something aside for the pod: kube-scheduler's Reserve."""

    def reserve(self, pod: Pod, row: int) -> Assumption | None:
        """Choose for a row that has passed the filter. This changes nothing: `assume` does."""

    def earmark(self, pod: Pod, row: int) -> Earmark | None:
        """What to keep for a pod that is nominated there. Raises `Rejected` if that cannot be had."""


class PostFilterResult(NamedTuple):
    """What is done for a pod that fits nowhere."""

    message: str
    """Goes on the end of the pod's message."""
    tasks: tuple[Task, ...] = ()
    """With any task, later plugins are not tried, and nor is preemption."""
    nominate: str | None = None
    """A node to nominate the pod to, an empty name to withdraw a nomination, or `None` to leave it."""
    triggers: tuple[Trigger, ...] = ()
    """What may wake the pod, beside a cure of its reasons."""
    conditions: tuple[Condition, ...] = ()
    """To be written on the pod together with `PodScheduled`."""


@runtime_checkable
class PostFilter(Protocol):
    """A filter that can sometimes clear what stands in a pod's way."""

    def post_filter(self, pod: Pod) -> PostFilterResult | None: ...
