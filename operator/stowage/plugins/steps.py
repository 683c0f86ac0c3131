"""Work that spans several requests, written as a generator so that it needs no I/O of its own.

A task yields steps. It is sent the `Reply` to a `Write`, whether an `Until` came true in time, and `None`
for the rest.
"""

from collections.abc import Callable, Generator
from typing import Any, Literal, NamedTuple, TypeVar

from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.writes import Reply, Write

WATCH_TIMEOUT = 30.0
"""Seconds that a task waits for the watch to show one of its writes."""


class Sleep(NamedTuple):
    seconds: float


class Pause(NamedTuple):
    """Let the pods that are ready be judged first. A long search yields this every few milliseconds."""


class Until(NamedTuple):
    """Wait for the cluster's state. The test runs after any object has changed, so it must be cheap."""

    test: Callable[[], bool]
    timeout: float


class UntilCalled(NamedTuple):
    """Wait for another task. `enlist` is given the function that ends the wait, to be called once."""

    enlist: Callable[[Callable[[], None]], None]


class Note(NamedTuple):
    """An Event to record about a pod or a node."""

    about: Pod | Node
    policy: str
    type: Literal["Normal", "Warning"]
    reason: str
    action: str
    message: str
    related: Pod | None = None


class Observation(NamedTuple):
    """A figure for the metric of this name. Label values must come from a small, fixed set."""

    metric: str
    value: float = 1
    labels: tuple[str, ...] = ()


Step = Write | Sleep | Pause | Until | UntilCalled | Note | Observation
_Result = TypeVar("_Result")
Steps = Generator[Step, Any, _Result]
"""A part of a task that returns a result, for `yield from`."""
Task = Generator[Step, Any, None]
Permit = Generator[Step, Any, bool]
"""What an assumed pod waits for before anything is written for it. False sends it back to the queue."""


class Failed(Exception):
    """A task cannot go on. The message is shown on the pod."""


def send(
    write: Write, attempts: int = 5, wanted: Callable[[], bool] = lambda: True
) -> Generator[Step, Any, Reply]:
    """Send a write that is safe to repeat, again while the failure is one that may pass.

    It is not repeated once it is no longer `wanted`.
    """
    reply: Reply = yield write
    for attempt in range(attempts - 1):
        if not reply.transient:
            break
        yield Sleep(min(0.2 * 2**attempt, 10))
        if not wanted():
            break
        reply = yield write
    return reply
