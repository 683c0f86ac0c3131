"""Causes that lie before any verdict: no pod is created, or no scheduler looks at it."""

from collections.abc import Container, Iterator

import msgspec

from stowage.model.meta import Wire
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_NAME
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.inventory import Inventory, Item
from stowage.offline.replicas import Replicas
from stowage.offline.words import some


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""


class _Status(Wire, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0


class _Workload(Wire, frozen=True):
    status: _Status = _Status()


def creation_failure(inventory: Inventory, replicas: Replicas, workload: Item) -> str:
    """The controller's own words on why it cannot create the workload's pods, if it cannot.

    A Deployment, ReplicaSet or ReplicationController has a condition for this. The others only record an
    Event, which outlasts the failure, so it counts only while the workload is short of pods.
    """
    if not workload.served:
        return ""
    status = msgspec.json.decode(workload.json, type=_Workload).status
    for condition in status.conditions:
        if (condition.type, condition.status) == ("ReplicaFailure", "True"):
            return condition.message
    event = inventory.observed.creation_failures.get(workload.record.uid, "")
    lacks_daemons = status.desired_number_scheduled > status.current_number_scheduled
    return event if event and (lacks_daemons or replicas.lacking(workload.record)) else ""


def not_served(inventory: Inventory, pod: Pod, policies: Container[str]) -> Iterator[Cause]:
    """`policies` are the names that exist, in the input or on the command line."""
    name = pod.scheduler_name
    if name == CLUSTER_SCHEDULER:
        return
    if name == DEFAULT_NAME or name in policies:
        if problem := inventory.observed.no_leader:
            yield Cause(
                "NotServed",
                f"Stowage has no leader: {problem}. If pods cannot wait, `stowage doctor` prints the commands"
                " that hand them back to the cluster's own scheduler.",
            )
    elif pod.not_scheduled and not pod.gates:
        yield Cause(
            "OtherScheduler",
            f"It names the scheduler {name}, and no SchedulingPolicy has that name. If you deleted that"
            " policy, create it again. Otherwise it is another scheduler's pod. Its condition says:"
            f" {pod.not_scheduled.message or pod.not_scheduled.reason}",
        )
    else:
        known = some(sorted({DEFAULT_NAME, *inventory.policies}), 8)
        yield Cause(
            "NotServed",
            f"It names the scheduler {name}. No SchedulingPolicy has that name, and no other scheduler has"
            f" reported on the pod. Create that policy, or set schedulerName to one that exists: {known}.",
        )


def gated(pod: Pod) -> Iterator[Cause]:
    if pod.gates:
        gates = some([gate.name for gate in pod.gates])
        yield Cause("SchedulingGates", f"It is not scheduled until its gates are removed: {gates}.")


def last_verdict(pod: Pod) -> Iterator[Cause]:
    """For a pod that fits here. Only its scheduler knows of a failed binding, or of a gang's room."""
    if pod.not_scheduled and pod.not_scheduled.message:
        yield Cause(
            "LastVerdict",
            f"It fits the cluster as read, but its scheduler last reported: {pod.not_scheduled.message}",
        )
