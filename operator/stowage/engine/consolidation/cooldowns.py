"""What is left alone for a while, so that no pod goes back and forth and no failure repeats at once.

Cooldowns are kept in memory. A new leader has none, but it waits for `consolidateAfter` before it begins a
node.
"""

from typing import NamedTuple

from stowage.engine.consolidation.active_move import workload_uid
from stowage.engine.consolidation.outcomes import Cause, Stopped
from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.plan import Blocker, Method, Move
from stowage.engine.tasks import Tasks
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster

FAILED_MOVE = "failed-move"
_HOUR = 3600.0
_AFTER_A_FAILED_REPLACEMENT = _HOUR
_AFTER_A_REFUSAL = 300.0
_AFTER_GIVING_UP_A_NODE = 30.0
_AFTER_EMPTYING_A_NODE = _HOUR
_AFTER_A_MOVE = _HOUR
_LONGEST = 24 * _HOUR


class _Cooldown(NamedTuple):
    seconds: float
    until: float
    cause: str


class _Cooling:
    """Things of one kind. A cooldown is twice as long as the last one of its key, until that is forgotten."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._by_key: dict[str, _Cooldown] = {}

    def add(self, key: str, seconds: float, cause: str = "") -> None:
        if earlier := self._by_key.get(key):
            seconds = max(seconds, earlier.seconds if self.get(key) else min(2 * earlier.seconds, _LONGEST))
        self._by_key[key] = _Cooldown(seconds, self._tasks.now + seconds, cause)

    def get(self, key: str) -> _Cooldown | None:
        cooldown = self._by_key.get(key)
        return cooldown if cooldown and self._tasks.now < cooldown.until else None

    def prune(self) -> None:
        """Forget each cooldown that has been over for as long as it lasted, and for at least an hour."""
        now = self._tasks.now
        self._by_key = {k: it for k, it in self._by_key.items() if now < it.until + max(it.seconds, _HOUR)}


class Cooldowns:
    def __init__(self, cluster: Cluster, tasks: Tasks) -> None:
        self._cluster = cluster
        self._moved_pods = _Cooling(tasks)
        self._workloads = _Cooling(tasks)
        """By the UID of the ReplicaSet or StatefulSet. So a Deployment's next rollout ends its cooldown."""
        self._evictions = _Cooling(tasks)
        """The policies under which an evicted pod's replacement has not become Ready. The cause may be one
        that the next workload shares, such as a registry that is down."""
        self._given_up_nodes = _Cooling(tasks)
        self._emptied_nodes = _Cooling(tasks)

    def pod_moved(self, replacement: Pod) -> None:
        self._moved_pods.add(replacement.uid, _AFTER_A_MOVE)

    def move_failed(self, move: Move, stopped: Stopped) -> None:
        pod = move.pod
        if stopped.cause is Cause.REFUSAL:
            self._workloads.add(workload_uid(pod), _AFTER_A_REFUSAL, str(stopped))
        elif stopped.cause is Cause.REPLACEMENT:
            self._workloads.add(workload_uid(pod), _AFTER_A_FAILED_REPLACEMENT, str(stopped))
            if move.method is Method.EVICT:
                name = workload_name(self._cluster, pod)
                self._evictions.add(pod.scheduler_name, _AFTER_A_FAILED_REPLACEMENT, name)

    def node_given_up(self, node: str, stopped: Stopped) -> None:
        self._given_up_nodes.add(node, _AFTER_GIVING_UP_A_NODE, str(stopped))

    def node_emptied(self, node: str) -> None:
        self._emptied_nodes.add(node, _AFTER_EMPTYING_A_NODE)

    def may_receive(self, node: Node) -> bool:
        """No pod is moved back to a node that we have emptied, even if others have refilled it."""
        return not self._emptied_nodes.get(node.key)

    def blocker(self, pod: Pod, method: Method) -> Blocker | None:
        if cooldown := self._workloads.get(workload_uid(pod)):
            message = f"is left alone for a while, because {cooldown.cause}"
            return Blocker(FAILED_MOVE, workload_name(self._cluster, pod), message)
        if method is Method.EVICT and (cooldown := self._evictions.get(pod.scheduler_name)):
            message = "did not recover from an eviction, so no pod is evicted first"
            return Blocker(FAILED_MOVE, cooldown.cause, message)
        if self._moved_pods.get(pod.uid):
            return Blocker("recently-moved", "", "has pods that were moved there within the last hour")
        if cooldown := self._given_up_nodes.get(pod.node_name):
            return Blocker("given-up", "", f"is left alone for a while, because {cooldown.cause}")
        return None

    def prune(self) -> None:
        nodes = self._given_up_nodes, self._emptied_nodes
        for each in self._moved_pods, self._workloads, self._evictions, *nodes:
            each.prune()
