"""What is left alone for a while, so that no pod goes back and forth and no failure repeats at once.

Rests are kept in memory. A new leader has none, but it waits for `consolidateAfter` before it moves anything.
"""

from typing import NamedTuple

from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.plan import Blocker, Method
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster

HOUR = 3600.0
AFTER_A_FAILED_MOVE = HOUR
AFTER_A_REFUSAL = 300.0
AFTER_GIVING_UP_A_NODE = 30.0
"""Each of these three doubles whenever the same workload or node fails again."""
_LONGEST = 24 * HOUR
_SHORTEST_FOR_A_MOVED_POD = 300.0
_CONSOLIDATE_AFTERS_FOR_A_MOVED_POD = 6


class _Rest(NamedTuple):
    seconds: float
    until: float
    cause: str


class _Resting:
    """Things of one kind. One that has not failed for as long again as its rest lasted is forgotten."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._rests: dict[str, _Rest] = {}

    def add(self, key: str, seconds: float, cause: str = "") -> None:
        if earlier := self._rests.get(key):
            seconds = max(seconds, earlier.seconds if key in self else min(2 * earlier.seconds, _LONGEST))
        self._rests[key] = _Rest(seconds, self._tasks.now + seconds, cause)

    def __contains__(self, key: str) -> bool:
        return key in self._rests and self._tasks.now < self._rests[key].until

    def cause(self, key: str) -> str:
        return self._rests[key].cause

    def prune(self) -> None:
        now = self._tasks.now
        self._rests = {key: it for key, it in self._rests.items() if now < it.until + max(it.seconds, HOUR)}


class Rests:
    def __init__(self, cluster: Cluster, tasks: Tasks) -> None:
        self._cluster = cluster
        self.workloads = _Resting(tasks)
        """By the UID of the ReplicaSet or StatefulSet. So a Deployment's next rollout ends its rest."""
        self.sources = _Resting(tasks)
        """The nodes that we have given up emptying."""
        self.emptied = _Resting(tasks)
        """The nodes that we have emptied. No pod is moved back to one, even if others have refilled it."""
        self.evictions = _Resting(tasks)
        """The policies under which an evicted pod's replacement has not become Ready. The cause may be one
        that the next workload shares, such as a registry that is down."""
        self._replacements = _Resting(tasks)

    def moved(self, replacement_uid: str, consolidate_after: float) -> None:
        seconds = max(_CONSOLIDATE_AFTERS_FOR_A_MOVED_POD * consolidate_after, _SHORTEST_FOR_A_MOVED_POD)
        self._replacements.add(replacement_uid, seconds)

    def objection(self, pod: Pod, method: Method) -> Blocker | None:
        workload = pod.controller.uid if pod.controller else ""
        if workload in self.workloads:
            message = f"is left alone for a while, because {self.workloads.cause(workload)}"
            return Blocker("failed-move", workload_name(self._cluster, pod), message)
        if method is Method.EVICT and pod.scheduler_name in self.evictions:
            cause = self.evictions.cause(pod.scheduler_name)
            return Blocker(
                "failed-move", cause, "did not recover from an eviction, so no pod is evicted first"
            )
        if pod.uid in self._replacements:
            return Blocker("recently-moved", "", "has pods that were moved there a short while ago")
        if pod.node_name in self.sources:
            cause = self.sources.cause(pod.node_name)
            return Blocker("given-up", "", f"is left alone for a while, because {cause}")
        return None

    def prune(self) -> None:
        for each in self.workloads, self.sources, self.emptied, self.evictions, self._replacements:
            each.prune()
