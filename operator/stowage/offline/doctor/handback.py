"""The shell commands that give Stowage's dependents back to the cluster's own scheduler.

A pod's schedulerName cannot be edited, so first whatever makes pods is changed, and then pending pods are
replaced. A command that could lose work is written as a comment, for the user to decide on.
"""

import json
import shlex
from collections.abc import Container, Iterator, Sequence
from typing import Any

from stowage.model.holds import HOLD_KEY
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.offline.doctor.dependents import Dependents
from stowage.offline.doctor.inventory import Inventory
from stowage.offline.doctor.objects import OPT_IN_LABEL, Item
from stowage.offline.documents import printable

_POD_PATCH = {"spec": {"schedulerName": CLUSTER_SCHEDULER}}
_TEMPLATE_PATCH = {"spec": {"template": _POD_PATCH}}
_NO_IDENTITY = dict.fromkeys(("uid", "resourceVersion", "creationTimestamp"))
_AS_NEW = {"metadata": _NO_IDENTITY, "status": None}


class Handback:
    """`kubectl` is how each command starts, such as `kubectl --context prod`.

    Taints and moves are left alone where their check has `passed`. A working leader sees to them then, and
    would put back a taint that was taken off.
    """

    def __init__(
        self,
        inventory: Inventory,
        dependents: list[Dependents],
        kubectl: Sequence[str],
        passed: Container[str],
    ) -> None:
        ours = [each for each in dependents if each.state != "unknown"]
        self._kubectl = kubectl
        self._namespaces = [namespace for each in ours for namespace in each.namespaces]
        self._workloads = [workload for each in ours for workload in each.workloads]
        self._pending = [pod for each in ours for pod in each.pending]
        self._held_nodes = [] if "holds" in passed else inventory.held_nodes
        self._moving_pods = [] if "moves" in passed else inventory.moving_pods
        self._by_uid = {workload.metadata.uid: workload for workload in inventory.workloads}
        self._at_work = {
            owner.uid for pod in inventory.pods if pod.spec.node_name and (owner := pod.metadata.controller)
        }

    def script(self) -> list[str]:
        steps = {
            "Undo the moves under way. Each ReplicaSet then deletes its extra pod.": self._undo_moves(),
            "Take Stowage's taint off the nodes that it holds.": self._untaint(),
            "Stop sending namespaces' new pods to Stowage.": self._opt_out(),
            "Change the templates. This starts a rollout. Change their source too.": self._templates(),
            "Make Jobs again, since their template cannot be edited. A copy is saved first.": self._jobs(),
            "Replace pending pods. One that has no controller is saved first.": self._pods(),
        }
        lines = []
        for title, step in steps.items():
            if commands := list(step):
                lines += [_comment(title), *commands]
        return lines

    def _undo_moves(self) -> Iterator[str]:
        for pod in self._moving_pods:
            assert pod.move
            if pod.move.has_lost_its_replica_set:
                yield self._command("delete", pod, "--ignore-not-found", "--wait=false")
            else:
                patch = json.dumps({"metadata": pod.move.undoing()}, separators=(",", ":"))
                yield self._command("patch", pod, "--type=strategic", "-p", patch)

    def _untaint(self) -> Iterator[str]:
        for node in self._held_nodes:
            yield shlex.join([*self._kubectl, "taint", "node", node.name, f"{HOLD_KEY}-"])

    def _opt_out(self) -> Iterator[str]:
        for namespace in self._namespaces:
            yield shlex.join(
                [*self._kubectl, "label", "namespace", namespace.metadata.name, f"{OPT_IN_LABEL}-"]
            )

    def _templates(self) -> Iterator[str]:
        waited_on = {owner.metadata.uid for owner in map(self._owner, self._pending) if owner}
        for workload in self._workloads:
            if manager := _manager(workload):
                yield _comment(f"{workload} belongs to {manager}: change schedulerName there.")
                continue
            if workload.kind == "Job":
                continue
            patch = (
                {"spec": {"jobTemplate": _TEMPLATE_PATCH}} if workload.kind == "CronJob" else _TEMPLATE_PATCH
            )
            yield self._patch(workload, patch)
            if workload.spec.paused:
                yield _comment(f"{workload} is paused, and keeps its old pods until it is resumed.")
            if workload.metadata.uid in waited_on:
                # Otherwise the controller may replace a deleted pod from the old template.
                seen = f"--for=jsonpath={{.status.observedGeneration}}={workload.metadata.generation + 1}"
                yield self._command("wait", workload, seen)

    def _jobs(self) -> Iterator[str]:
        # A Job in a labelled namespace is made again too: a deleted pod would count against its backoffLimit.
        involved = [*self._workloads, *map(self._owner, self._pending)]
        for job in {job.metadata.uid: job for job in involved if job and job.kind == "Job"}.values():
            command = self._recreate(job, _job_patch(job))
            if manager := _manager(job):
                yield _comment(f"{job} belongs to {manager}: have that make it again.")
            elif job.status.succeeded or job.status.failed or job.metadata.uid in self._at_work:
                yield _comment(f"{job} has started. Let it end, or run it from the start with:")
                yield _comment(f"  {command}")
            else:
                yield command

    def _pods(self) -> Iterator[str]:
        for pod in self._pending:
            reference, owner = pod.metadata.controller, self._owner(pod)
            delete = self._command("delete", pod, "--ignore-not-found", "--wait=false")
            if reference is None:
                yield self._recreate(pod, _AS_NEW | _POD_PATCH)
            elif owner is None:
                yield _comment(f"{pod} belongs to {reference.kind} {reference.name}. Change that, and then:")
                yield _comment(f"  {delete}")
            elif _replaces_for_the_cluster(owner):
                yield delete

    def _owner(self, pod: Item) -> Item | None:
        reference = pod.metadata.controller
        return self._by_uid.get(reference.uid) if reference else None

    def _recreate(self, item: Item, patch: dict[str, Any]) -> str:
        file = f"{item.kind.lower()}_{item.metadata.namespace}_{item.metadata.name}.yaml"
        save = self._patch(item, patch, "--dry-run=client", "--output=yaml")
        replace = shlex.join([*self._kubectl, "replace", "--force", "--filename", file])
        return f"{save} > {shlex.quote(file)} && {replace}"

    def _patch(self, item: Item, patch: dict[str, Any], *options: str) -> str:
        return self._command(
            "patch", item, "--type=merge", "-p", json.dumps(patch, separators=(",", ":")), *options
        )

    def _command(self, verb: str, item: Item, *arguments: str) -> str:
        target = f"{item.kind.lower()}/{item.metadata.name}"
        return shlex.join([*self._kubectl, verb, "-n", item.metadata.namespace, target, *arguments])


def _manager(workload: Item) -> str | None:
    """The custom resource whose operator would undo a change to this workload."""
    owner = workload.metadata.controller
    return f"{owner.kind} {owner.name}" if owner and owner.kind != "CronJob" else None


def _replaces_for_the_cluster(owner: Item) -> bool:
    """Whether deleting its pod helps. A Job's pods go with it, and an old revision's with the rollout."""
    patched = owner.metadata.controller is None
    return owner.kind != "Job" and (patched or owner.scheduler == CLUSTER_SCHEDULER)


def _job_patch(job: Item) -> dict[str, Any]:
    if job.spec.manual_selector:
        return _AS_NEW | _TEMPLATE_PATCH
    # The API server derives a Job's selector and these labels from its UID.
    derived = {"labels": dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"))}
    return {
        "metadata": _NO_IDENTITY | derived,
        "spec": {"selector": None, "template": {"metadata": derived, **_POD_PATCH}},
        "status": None,
    }


def _comment(text: str) -> str:
    return f"# {printable(text)}"
