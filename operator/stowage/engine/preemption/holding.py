"""The hold that keeps a preemptor's room from other schedulers, which do not see our nominations.

The replacement of another scheduler's pod is sure to want the room, so its node is always tainted. The room
of our own pods is in danger only while that scheduler has other pods waiting.
"""

from stowage.engine.placements import Placements
from stowage.engine.preemption.preemptor import Round
from stowage.engine.sharing.holds import Holds
from stowage.engine.tasks import Tasks
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.plugins.steps import Sleep, Task
from stowage.state.cluster import Cluster
from stowage.state.holds import Hold

_REVIEW = 5.0


def _owner(key: str) -> str:
    return f"preemptor {key}"


class Holding:
    def __init__(self, cluster: Cluster, placements: Placements, holds: Holds, tasks: Tasks) -> None:
        self._cluster, self._placements, self._holds, self._tasks = cluster, placements, holds, tasks
        self._nodes: dict[str, str] = {}
        """The node that is held for each preemptor, by its key."""
        self._reviewing = False

    def begin(self, pod: Pod, this_round: Round) -> None:
        """Hold the round's node, for as long from now as a hold may last."""
        self.end(pod.key)
        is_limited = this_round.frees_room and not pod.gang  # A gang needs all of its nodes at once.
        hold = Hold(Purpose.WAITING_POD, pod.priority, None, not this_round.foreign, is_limited)
        self._holds.put(this_round.node, _owner(pod.key), hold)
        self._nodes[pod.key] = this_round.node
        if not self._reviewing:
            self._reviewing = True
            self._tasks.start(self._review_while_held())

    def end(self, key: str) -> None:
        if node := self._nodes.pop(key, ""):
            self._holds.release(node, _owner(key))

    def waits_for_others(self, key: str) -> None:
        """The pod has its room, and waits for other preemptors to be bound in their zones.

        Those may be waiting for holds of their own, so this one must no longer count against the limit.
        """
        node = self._nodes.get(key, "")
        if hold := self._cluster.held.get(node, _owner(key)):
            self._holds.put(node, _owner(key), hold._replace(is_limited=False))

    def _is_coming(self, key: str, node: str) -> bool:
        nomination = self._cluster.nominations.by_pod.get(key)
        if nomination is None:
            return key in self._placements
        return (
            nomination.node_name == node and nomination.pod.scheduler_name in self._cluster.working_policies
        )

    def _review_while_held(self) -> Task:
        """End the holds of pods that have lost their nominations, as when their policy is deleted."""
        try:
            while self._nodes:
                yield Sleep(_REVIEW)
                for key, node in list(self._nodes.items()):
                    if not (self._is_coming(key, node) and self._holds.has(node, _owner(key))):
                        self.end(key)
        finally:
            self._reviewing = False
