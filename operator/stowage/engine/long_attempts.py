"""Attempts that take more than one turn.

Pods that ask for the same share one `Effort`. So the replicas of a costly pod reach the limit together, and
cost no more than one of them would.
"""

from collections.abc import Callable, Hashable
from typing import TypeVar
from weakref import WeakValueDictionary

from stowage.engine.effort import SHORT_TURN, TURN, Effort, TooCostly
from stowage.engine.queue import Entry
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.plugins.base import Trigger
from stowage.state.changes import Change, Subject, interest
from stowage.state.cluster import Cluster
from stowage.state.work import TurnOver

Result = TypeVar("Result")

REST = 900.0
"""Seconds for which a pod that has passed the limit is woken by no change but its own, its claims' or its
policy's. In a busy cluster something else is always changing."""
_ANY_CHANGE = sum(Change)


def _asks(pod: Pod) -> Hashable:
    requests, claims = tuple(pod.demand.requests.items()), pod.claims and pod.claims.uses
    return pod.scheduler_name, pod.namespace, pod.priority, requests, pod.rules, pod.volumes, claims


class LongAttempts:
    def __init__(self, cluster: Cluster, tasks: Tasks) -> None:
        self._cluster, self._tasks = cluster, tasks
        self._shared: WeakValueDictionary[Hashable, Effort] = WeakValueDictionary()
        """Each lasts while an entry of the queue has it."""

    def take_turn(self, entry: Entry, work: Callable[[], Result], *, is_long: bool) -> Result:
        """Raises `TurnOver` or `TooCostly`, as `Effort.take_turn` does."""
        effort = self._effort(entry)
        if effort and effort.spent and not effort.problem and not is_long:
            raise TurnOver("")  # A short turn has proved too short already.
        effort = effort or Effort(self._cluster)
        try:
            result = effort.take_turn(work, TURN if is_long else SHORT_TURN)
        except (TurnOver, TooCostly):
            entry.effort = self._shared[_asks(entry.pod)] = effort
            raise
        entry.effort = None
        return result

    def triggers(self, pod: Pod) -> list[Trigger]:
        """What wakes a pod that has passed the limit."""
        names = [use.claim for use in pod.claims.uses] if pod.claims else []
        subjects: list[Subject] = [("resource claim", f"{pod.namespace}/{name}") for name in names]
        subjects += [("device rules", None)] if names else []
        subjects += [("claim", volume.claim_key(pod.key)) for volume in pod.volumes]
        rested = self._tasks.now + REST
        return [
            (Change.DEVICES | Change.STORAGE, interest(subjects, 0)),
            (_ANY_CHANGE, lambda changes: self._tasks.now >= rested),
        ]

    def _effort(self, entry: Entry) -> Effort | None:
        if entry.effort and entry.effort.problem and not entry.is_resuming:
            # It was told of the problem, and something has changed since. So its replicas start afresh too.
            if self._shared.get(_asks(entry.pod)) is entry.effort:
                del self._shared[_asks(entry.pod)]
            entry.effort = None
        if entry.effort is None and self._shared:
            entry.effort = self._shared.get(_asks(entry.pod))
        return entry.effort
