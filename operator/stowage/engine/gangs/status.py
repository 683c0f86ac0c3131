"""Keeps the status of each PodGroup whose members are ours in line with those members.

scheduler-plugins has a controller of its own for this (`pkg/controllers/podgroup_controller.go`), which may
be installed too. So a status is written only when our own account of the gang changes, and never to undo
another's.
"""

from collections.abc import Callable, Mapping

import msgspec

from stowage.engine.tasks import Tasks
from stowage.model.gangs import GangId, Source
from stowage.model.pod_groups import INITIALLY_SCHEDULED, POD_GROUPS, GroupCondition, PodGroup, Progress
from stowage.model.writes import NOW, Verb, Write
from stowage.plugins.steps import Sleep, Task, send
from stowage.state.cluster import Cluster
from stowage.state.gangs import Gang

_DELAY = 1.0
"""Seconds for which changes are gathered, so that a gang's start is one write and not one for each member."""
_SCHEDULED = GroupCondition(INITIALLY_SCHEDULED, "True", "Scheduled", "The gang has been bound.")


class PodGroupStatus:
    def __init__(self, cluster: Cluster, tasks: Tasks, serves: Callable[[str], bool]) -> None:
        self._cluster, self._tasks, self._serves = cluster, tasks, serves
        self._due: dict[GangId, None] = {}
        self._running = False
        self._written: dict[GangId, tuple[str, Progress | GroupCondition]] = {}
        self._refusals: dict[GangId, GroupCondition] = {}
        cluster.feed.gang_changed.react(self._changed)

    def refused(self, gang: GangId, reason: str, message: str) -> None:
        if gang.source is Source.KUBERNETES:
            self._refusals[gang] = GroupCondition(INITIALLY_SCHEDULED, "False", reason, message)
            self._changed(gang)

    def _changed(self, gang: GangId) -> None:
        if gang.source is Source.ANNOTATIONS:
            return
        if gang not in self._cluster.gangs.all and gang not in self._written:
            self._due.pop(gang, None)
            self._refusals.pop(gang, None)
            return
        self._due[gang] = None
        if not self._running:
            self._running = True
            self._tasks.start(self._write_all())

    def _write_all(self) -> Task:
        """One write at a time, so that they take little from the bindings."""
        try:
            while self._due:
                yield Sleep(_DELAY)
                due, self._due = self._due, {}
                for gang_id in due:
                    yield from self._write(gang_id)
        finally:
            self._running = False

    def _write(self, gang_id: GangId) -> Task:
        gang, group = self._cluster.gangs.all.get(gang_id), self._cluster.gangs.group(gang_id)
        members = (*gang.pending.values(), *gang.placed.values(), *gang.finished.values()) if gang else ()
        if gang is None:
            self._refusals.pop(gang_id, None)
        written = self._written.pop(gang_id, None)
        if group is None or not (written or any(self._serves(pod.scheduler_name) for pod in members)):
            return
        status = self._status(gang or Gang(gang_id), group)
        if status is None:
            return
        if gang:
            self._written[gang_id] = group.uid, status
        if status != group.status and written != (group.uid, status):
            reply = yield from send(_patch(gang_id, group, status))
            if not reply.ok:
                self._written.pop(gang_id, None)

    def _status(self, gang: Gang, group: PodGroup) -> Progress | GroupCondition | None:
        bound = [pod for key, pod in gang.placed.items() if key not in gang.pending]
        ended = [pod.phase for key, pod in gang.finished.items() if key not in gang.placed]
        succeeded, failed = ended.count("Succeeded"), ended.count("Failed")
        if gang.id.source is Source.KUBERNETES:
            if isinstance(group.status, GroupCondition) and group.status.status == "True":
                return None  # KEP-4671: this condition never goes back.
            return _SCHEDULED if len(bound) + succeeded >= group.size else self._refusals.get(gang.id)
        running = sum(pod.phase == "Running" for pod in bound)
        if not (gang.pending or gang.placed):
            if isinstance(group.status, Progress) and group.status.phase in ("Finished", "Failed"):
                return None  # Deleting its pods does not undo that.
            phase = "Finished" if succeeded >= group.size else "Failed" if failed else "Pending"
        elif running and running + succeeded >= group.size:
            phase = "Running"
        else:
            phase = "Scheduling" if bound else "Pending"
        return Progress(phase, running, succeeded, failed)


def _patch(gang: GangId, group: PodGroup, status: Progress | GroupCondition) -> Write:
    fields: dict[str, object] = msgspec.structs.asdict(status)
    body: Mapping[str, object] = fields
    verb = Verb.MERGE
    if isinstance(status, GroupCondition):
        if not isinstance(group.status, GroupCondition) or group.status.status != status.status:
            fields["lastTransitionTime"] = NOW
        verb, body = Verb.STRATEGIC_MERGE, {"conditions": [fields]}
    elif status.phase != "Pending" and getattr(group.status, "phase", "") in ("", "Pending"):
        fields["scheduleStartTime"] = NOW
    return Write(
        verb, POD_GROUPS[gang.source], gang.key, {"metadata": {"uid": group.uid}, "status": body}, "status"
    )
