"""What the engine asks its driver to do or to record."""

from typing import Literal, NamedTuple

from stowage.model.meta import Record
from stowage.model.pod import Pod
from stowage.model.writes import Write
from stowage.plugins.steps import Note, Observation


class Choice(NamedTuple):
    node: str
    total: int
    scores: dict[str, int]
    """The node's unweighted score, from 0 to 100, by plugin."""
    runner_up: tuple[str, int] | None
    """The next best node and its total."""


class Decided(NamedTuple):
    """A node was chosen, and its room taken. The binding follows as a `Write`."""

    pod: Pod
    policy: str
    choice: Choice


class Placed(NamedTuple):
    """A pod was bound where we chose. Comes once a pod, even if the binding's reply was lost."""

    pod: Pod
    policy: str
    choice: Choice
    attempts: int
    first_attempt: float
    last_attempt: float


class Unplaced(NamedTuple):
    """An attempt failed. The pod's condition follows as a `Write` if it must change."""

    pod: Pod
    policy: str
    reason: Literal["Unschedulable", "SchedulerError"]
    message: str
    plugins: tuple[str, ...]
    last_attempt: float
    is_news: bool = True
    """If not, the message has only other counts than the one that the pod shows, and deserves no Event."""


class Preempting(NamedTuple):
    """Victims were chosen for a pod. Their deletions follow as `Write`s."""

    pod: Pod
    node: str
    victims: tuple[Pod, ...]


class Fault(NamedTuple):
    """A bug of ours, and the object that was being worked on, if there was one."""

    about: Record | None
    error: Exception
    did_damage: bool = False
    """It arose in the middle of an update, so the state can no longer be trusted."""

    def subject(self) -> str:
        return f"{type(self.about).__name__} {self.about.key}" if self.about else "The scheduler"


Effect = Write | Decided | Placed | Unplaced | Preempting | Note | Observation | Fault
"""Every `Write` must be answered through `Engine.answer`, exactly once."""
