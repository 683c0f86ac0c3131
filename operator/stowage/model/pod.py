"""A pod, as far as it bears on placement. Pods of one template share their demand, rules and labels."""

from functools import lru_cache

import msgspec

from stowage.model.demand import Container, Containers, ContainerStatus, Demand, Named, Resources, demand_of
from stowage.model.gangs import Membership, SchedulingGroup, membership_of
from stowage.model.meta import Kind, Metadata, Object, Owner, Record, Wire, share
from stowage.model.moves import MoveAnnotations, MoveMark, mark_of
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.pod_claims import (
    ClaimCost,
    ClaimUse,
    ExtendedClaimStatus,
    PodClaims,
    StatedClaim,
    StatedCost,
)
from stowage.model.pod_volumes import Volume, placement_volumes
from stowage.model.quantity import Quantity
from stowage.model.rules import Affinity, Rules, StatedRules, rules_of
from stowage.model.selectors import Labels, labels_of
from stowage.model.taints import Toleration
from stowage.model.topology import SpreadConstraint

MAX_RESOURCES = 64
SPARES_OTHER_SCHEDULERS = "scheduling.stowage.io/SparesOtherSchedulers"
"""The type of our condition on a preemptor that has stopped evicting other schedulers' pods."""


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, Quantity] = {}
    node_name: str = ""
    scheduler_name: str = CLUSTER_SCHEDULER
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[StatedClaim, ...] = ()
    host_network: bool = False
    host_users: bool = True
    restart_policy: str = "Always"
    scheduling_group: SchedulingGroup | None = None
    workload_ref: Named | None = None


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    nominated_node_name: str = ""
    start_time: str | None = None
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None
    resource_claim_statuses: tuple[StatedClaim, ...] = ()
    node_allocatable_resource_claim_statuses: tuple[StatedCost, ...] = ()
    extended_resource_claim_status: ExtendedClaimStatus | None = None


class PodAnnotations(MoveAnnotations, frozen=True):
    """The only annotations that are decoded."""

    mirror: object = msgspec.field(default=None, name="kubernetes.io/config.mirror")


class PodMetadata(Metadata, frozen=True):
    annotations: PodAnnotations | None = None


class PodObject(Object, frozen=True):
    metadata: PodMetadata
    spec: PodSpec
    status: PodStatus = PodStatus()


class Pod(Record, frozen=True, kw_only=True):
    uid: str
    namespace: str
    labels: Labels
    controller: Owner | None
    scheduler_name: str
    priority: int
    may_preempt: bool
    demand: Demand
    rules: Rules
    volumes: tuple[Volume, ...]
    claims: PodClaims | None
    gates: tuple[Named, ...]
    problem: str
    """Why this pod cannot be judged, if so."""
    node_name: str
    terminating: bool
    preempted: bool
    """A scheduler has marked the pod as a victim."""
    finished: bool
    start_time: str | None
    extended_claim: ExtendedClaimStatus | None = None
    protected_by: str = ""
    """The annotation that tells autoscalers not to move this pod, or an empty string."""
    uses_host_path: bool = False
    priority_class: str = ""
    ready: bool = False
    """Its Ready condition is true. A manifest that has neither the condition nor the phase Pending counts."""
    ends: bool = False
    """The pod will end by itself: its `restartPolicy` is not `Always`."""
    gang: Membership | None = None
    phase: str = ""
    """Kept only for a gang's member, for its PodGroup's status."""
    move: MoveMark | None = None
    """Consolidation is starting this pod's replacement. Such a pod keeps its `resource_version`."""
    # Kept only until the pod is bound, so that a running pod's status updates leave its record equal.
    resource_version: str = ""
    nominated_node: str = ""
    not_scheduled: Condition | None = None
    spares_other_schedulers: bool = False

    @property
    def stays_with_node(self) -> bool:
        """Whether it is a DaemonSet's pod or a static pod, which the node owns. Neither runs elsewhere."""
        return self.controller is not None and self.controller.kind in ("DaemonSet", "Node")

    def needs(self) -> tuple[object, ...]:
        """All that a verdict on this pod follows from."""
        claims = self.claims.uses if self.claims else ()
        return (
            self.labels,
            self.controller,
            self.demand,
            self.rules,
            self.volumes,
            claims,
            self.gates,
            self.gang,
        )

    def on(self, node_name: str) -> "Pod":
        """This pod as it will be read once it is bound."""
        return msgspec.structs.replace(
            self,
            node_name=node_name,
            resource_version="",
            nominated_node="",
            not_scheduled=None,
            spares_other_schedulers=False,
        )

    def claim_keys(self) -> list[str]:
        """Those of its ResourceClaims that have a name, with the one for its extended resources."""
        names = [use.claim for use in self.claims.uses] if self.claims else []
        names += [self.extended_claim.resource_claim_name] if self.extended_claim else []
        return [f"{self.namespace}/{name}" for name in names if name]

    def paying(self, costs: tuple[ClaimCost, ...]) -> "Pod":
        """This pod with what its devices take from the node."""
        if not (costs or (self.claims and self.claims.costs)):
            return self
        claims = msgspec.structs.replace(
            self.claims or PodClaims((), (), self.demand.containers), costs=costs
        )
        return msgspec.structs.replace(self, claims=claims, demand=_demand_with(claims.containers, costs))


_encode = msgspec.json.Encoder().encode
decode_containers = msgspec.json.Decoder(Containers).decode
_decode_rules = msgspec.json.Decoder(StatedRules).decode


# Keyed by JSON because the structs hold dicts, and encoding them is quicker than making them hashable.
@lru_cache(4096)
def _demand(containers: bytes) -> Demand:
    return demand_of(decode_containers(containers))


@lru_cache(1024)
def _demand_with(containers: bytes, costs: tuple[ClaimCost, ...]) -> Demand:
    return demand_of(decode_containers(containers), costs)


@lru_cache(4096)
def _rules(stated: bytes) -> Rules:
    return rules_of(_decode_rules(stated))


def _unsupported(spec: PodSpec, demand: Demand) -> str:
    if len(demand.requests) > MAX_RESOURCES + 1:  # Every pod also takes one of `pods`.
        return f"it requests more than {MAX_RESOURCES} different resources"
    if spec.workload_ref:
        return "spec.workloadRef is an alpha way to declare a gang, which Stowage does not read"
    return ""


_ABSENT = Condition()


def _containers(wire: PodObject, resize: Condition) -> Containers:
    spec, status = wire.spec, wire.status
    # Otherwise the pod's own figures only repeat those of its containers.
    apart = spec.resources or status.node_allocatable_resource_claim_statuses
    return Containers(
        spec.containers,
        spec.init_containers,
        spec.resources,
        spec.overhead,
        status.container_statuses + status.init_container_statuses,
        resize.reason == "Infeasible",
        ContainerStatus("", status.resources, status.allocated_resources or {}) if apart else None,
        spec.host_network and not spec.host_users,
        tuple([volume.image.reference for volume in spec.volumes if volume.image]),
    )


def _claim_uses(wire: PodObject) -> tuple[ClaimUse, ...]:
    spec = wire.spec
    made = {each.name: each.resource_claim_name for each in wire.status.resource_claim_statuses}
    users: dict[str, list[str]] = {}
    for container in spec.init_containers + spec.containers:
        for each in container.resources.claims if container.resources else ():
            users.setdefault(each.name, []).append(container.name)
    uses: dict[str | None, ClaimUse] = {}
    for stated in spec.resource_claims:
        name = stated.resource_claim_name or made.get(stated.name)
        if name or stated.name not in made:  # A status without a name says that no claim is needed.
            containers = (*(uses[name].containers if name in uses else ()), *users.get(stated.name, ()))
            uses[name] = ClaimUse(name, not stated.resource_claim_name, tuple(dict.fromkeys(containers)))
    return tuple(uses.values())


def _claims(wire: PodObject, containers: bytes) -> PodClaims:
    costs = sorted(each.read() for each in wire.status.node_allocatable_resource_claim_statuses)
    return PodClaims(_claim_uses(wire), tuple(costs), share(containers))


def _static_owner(wire: PodObject) -> Owner | None:
    """A static pod's mirror is owned by its node. A manifest may have only the annotation."""
    annotations = wire.metadata.annotations
    mirror = annotations is not None and annotations.mirror is not None
    return Owner("v1", "Node", wire.spec.node_name, controller=True) if mirror else None


def _read(wire: PodObject) -> Pod:
    meta, spec, status = wire.metadata, wire.spec, wire.status
    conditions = {condition.type: condition for condition in status.conditions}
    containers = _encode(_containers(wire, conditions.get("PodResizePending", _ABSENT)))
    has_claims = spec.resource_claims or status.node_allocatable_resource_claim_statuses
    claims = _claims(wire, containers) if has_claims else None
    stated = StatedRules(
        meta.namespace, spec.node_selector, spec.affinity, spec.tolerations, spec.topology_spread_constraints
    )
    rules = _rules(_encode(stated))
    disruption = conditions.get("DisruptionTarget", _ABSENT)
    scheduled = conditions.get("PodScheduled", _ABSENT)
    ready = conditions.get("Ready")
    pending = not spec.node_name
    costs = claims.costs if claims and not pending else ()
    demand = _demand_with(containers, costs) if costs else _demand(containers)
    gang = membership_of(meta, meta.annotations, spec.scheduling_group)
    move = None if pending else mark_of(meta, meta.annotations)
    return Pod(
        meta.key,
        uid=meta.uid,
        namespace=share(meta.namespace),
        labels=labels_of(meta.labels),
        controller=meta.controller or _static_owner(wire),
        scheduler_name=share(spec.scheduler_name),
        priority=spec.priority,
        may_preempt=spec.preemption_policy == "PreemptLowerPriority",
        demand=demand,
        rules=rules,
        volumes=placement_volumes(spec.volumes),
        claims=claims,
        extended_claim=status.extended_resource_claim_status,
        gates=spec.scheduling_gates,
        problem=rules.problem or _unsupported(spec, demand),
        node_name=share(spec.node_name),
        terminating=meta.deletion_timestamp is not None,
        preempted=disruption.status == "True" and disruption.reason == "PreemptionByScheduler",
        finished=status.phase in ("Succeeded", "Failed"),
        start_time=status.start_time,
        protected_by=meta.annotations.protected_by() if meta.annotations else "",
        uses_host_path=any(volume.host_path is not None for volume in spec.volumes),
        priority_class=share(spec.priority_class_name),
        ready=not pending and (ready.status == "True" if ready else status.phase != "Pending"),
        ends=spec.restart_policy != "Always",
        gang=gang,
        phase=share(status.phase) if gang else "",
        move=move,
        resource_version=meta.resource_version if pending or move else "",
        nominated_node=status.nominated_node_name if pending else "",
        not_scheduled=scheduled if pending and scheduled.status == "False" else None,
        spares_other_schedulers=pending and SPARES_OTHER_SCHEDULERS in conditions,
    )


PODS = Kind(
    "Pod", "v1", "pods", True, PodObject, _read, field_selector="status.phase!=Succeeded,status.phase!=Failed"
)
FINISHED_PODS = Kind(
    "Pod",
    "v1",
    "pods",
    True,
    PodObject,
    _read,
    field_selector=",".join(
        [f"status.phase!={phase}" for phase in ("Pending", "Running", "Unknown")]
        + [f"spec.schedulerName!={CLUSTER_SCHEDULER}"]
    ),
)
"""The pods that `PODS` leaves out, except the cluster scheduler's. They show where a gang has started."""
