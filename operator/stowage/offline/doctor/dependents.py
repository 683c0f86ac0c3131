"""Which namespaces, workloads and pending pods name which scheduler, and whether that one is ours."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.policy import DEFAULT_NAME
from stowage.offline.doctor.inventory import Inventory
from stowage.offline.doctor.objects import OPT_IN_LABEL, Item


@dataclass
class Dependents:
    """All that names one scheduler."""

    name: str
    state: Literal["served", "missing", "unknown"] = "unknown"
    """`missing`: it has no policy, and nothing else serves it. `unknown`: it may be another scheduler."""
    namespaces: list[Item] = field(default_factory=list)
    workloads: list[Item] = field(default_factory=list)
    pending: list[Item] = field(default_factory=list)


def find_dependents(inventory: Inventory, claimed: Collection[str] = ()) -> list[Dependents]:
    """`claimed` are names that the user knows to have been policies."""
    found: dict[str, Dependents] = {}

    def of(name: str) -> Dependents:
        return found.setdefault(name, Dependents(name))

    for namespace in inventory.namespaces:
        if name := namespace.metadata.labels.get(OPT_IN_LABEL):
            of(name).namespaces.append(namespace)
    for workload in inventory.workloads:
        if not workload.over and not _is_revision(workload):
            of(workload.scheduler).workloads.append(workload)
    for pod in inventory.pods:
        if not pod.over and not pod.spec.node_name:
            of(pod.scheduler).pending.append(pod)
    found.pop(CLUSTER_SCHEDULER, None)

    served = {DEFAULT_NAME, *(policy.metadata.name for policy in inventory.policies)}
    answered = {pod.scheduler for pod in inventory.pods if _verdict(pod) not in ("", "SchedulingGated")}
    ignored = {pod.scheduler for pod in inventory.pods if not _verdict(pod)} - answered
    for name, dependents in found.items():
        if name in served:
            dependents.state = "served"
        elif name in claimed or (inventory.knows_policies and (dependents.namespaces or name in ignored)):
            dependents.state = "missing"
    return [found[name] for name in sorted(found)]


def _is_revision(workload: Item) -> bool:
    """A Deployment's ReplicaSet, which the Deployment speaks for."""
    owner = workload.metadata.controller
    return workload.kind == "ReplicaSet" and owner is not None and owner.kind == "Deployment"


def _verdict(pod: Item) -> str:
    """Empty if no scheduler has looked at the pod, although one could have."""
    return "Bound" if pod.spec.node_name else pod.status.condition("PodScheduled").reason
