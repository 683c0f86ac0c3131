"""A gang's members in the queue, and their `PodScheduled` conditions.

Each member has its own entry. While the gang waits, the first member's entry carries the gang's wake-up
triggers, and the others just wait with it.
"""

from collections.abc import Container, Iterable
from typing import Literal

from stowage.engine.conditions import Conditions
from stowage.engine.placements import Placements
from stowage.engine.queue import MAX_WAIT, Entry, Queue
from stowage.engine.tasks import Tasks
from stowage.model.pod import Condition, Pod
from stowage.plugins.base import Trigger
from stowage.state.cluster import Cluster
from stowage.state.gangs import Gang


class Members:
    def __init__(
        self,
        cluster: Cluster,
        profiles: Container[str],
        queue: Queue,
        placements: Placements,
        conditions: Conditions,
        tasks: Tasks,
    ) -> None:
        self._cluster, self._profiles, self._tasks = cluster, profiles, tasks
        self.queue, self.placements, self._conditions = queue, placements, conditions

    def entry(self, member: Pod) -> Entry | None:
        """The member's entry in the queue, if we may place the member now."""
        entry = self.queue.entries.get(member.key)
        if entry is None or entry.pod.gates or member.key in self.placements:
            return None
        return entry if entry.pod.scheduler_name in self._profiles else None

    def entries(self, members: Iterable[Pod]) -> list[Entry]:
        return [entry for member in members if (entry := self.entry(member))]

    def placeable(self, gang: Gang) -> list[Pod]:
        return [entry.pod for entry in self.entries(gang.pending.values())]

    def are_being_bound(self, gang: Gang) -> bool:
        return any(key in self.placements for key in gang.pending)

    def wait(self, members: Iterable[Pod], triggers: list[Trigger], until: float | None = None) -> None:
        now = self._tasks.now
        at_most = MAX_WAIT if until is None else min(max(until - now, 1e-3), MAX_WAIT)
        for entry in self.entries(members):
            self.queue.wait(entry, triggers, now, at_most=at_most)
            triggers, at_most = [], MAX_WAIT

    def report(
        self,
        members: Iterable[Pod],
        reason: Literal["Unschedulable", "SchedulerError"],
        message: str,
        plugins: tuple[str, ...],
    ) -> None:
        """Give every member the condition. A repeat is counted, and has an Event, for one member only."""
        condition = Condition("PodScheduled", "False", reason, message)
        for number, entry in enumerate(self.entries(members)):
            pod = entry.pod
            has_condition = (entry.condition or pod.not_scheduled) == condition
            has_nomination = self._cluster.nominations.node_of(pod.key) == pod.nominated_node
            if number == 0 or not (has_condition and has_nomination):
                self._conditions.fail(entry, reason, message, plugins)
            entry.plugins = plugins
