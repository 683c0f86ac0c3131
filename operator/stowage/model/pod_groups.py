"""The two kinds of PodGroup, read into one record.

The fields are those of `apis/scheduling/v1alpha1/types.go` in kubernetes-sigs/scheduler-plugins, and of
`scheduling/v1beta1/types.go` in kubernetes/api.
"""

import msgspec

from stowage.model.gangs import MAX_SIZE, GangAnnotations, Source, Topology, topology_of
from stowage.model.meta import Kind, Metadata, Object, Record, Wire
from stowage.model.quantity import Amounts, Quantity, amounts

INITIALLY_SCHEDULED = "PodGroupInitiallyScheduled"


class Progress(Wire, frozen=True):
    """The status of a scheduler-plugins PodGroup."""

    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0


class GroupCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class PodGroup(Record, frozen=True, kw_only=True):
    uid: str
    size: int
    """How many members must be placed together."""
    topology: Topology = Topology()
    min_resources: Amounts = {}
    """What the whole job needs, which may be more than the members that exist at its start ask for."""
    timeout: int = 0
    """`scheduleTimeoutSeconds`, or zero."""
    priority: int | None = None
    may_preempt: bool = True
    evicted_whole: bool = False
    """`disruptionMode: all`. Not even a member beyond the size may be evicted alone."""
    problem: str = ""
    status: Progress | GroupCondition | None = None


class _Metadata(Metadata, frozen=True):
    annotations: GangAnnotations | None = None


class _PluginSpec(Wire, frozen=True):
    min_member: int = 0
    min_resources: dict[str, Quantity] | None = None
    schedule_timeout_seconds: int | None = None


class _PluginGroup(Object, frozen=True):
    metadata: _Metadata
    spec: _PluginSpec = _PluginSpec()
    status: Progress | None = None


class _Present(Wire, frozen=True):
    """An object of which we only ask whether it is there."""


class _Gang(Wire, frozen=True):
    min_count: int = 0


class _Policy(Wire, frozen=True):
    gang: _Gang | None = None
    basic: _Present | None = None


class _TopologyKey(Wire, frozen=True):
    key: str


class _Constraints(Wire, frozen=True):
    topology: tuple[_TopologyKey, ...] = ()


class _DisruptionMode(Wire, frozen=True):
    all: _Present | None = None


class _Spec(Wire, frozen=True):
    scheduling_policy: _Policy = _Policy()
    scheduling_constraints: _Constraints = _Constraints()
    disruption_mode: _DisruptionMode = _DisruptionMode()
    priority: int | None = None
    preemption_policy: str = "PreemptLowerPriority"
    parent_composite_pod_group_name: str = ""
    resource_claims: tuple[_Present, ...] = ()


class _Status(Wire, frozen=True):
    conditions: tuple[GroupCondition, ...] = ()


class _Group(Object, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


def _common(meta: _Metadata, size: int) -> PodGroup:
    group = PodGroup(meta.key, uid=meta.uid, size=max(size, 1))
    stated = meta.annotations or GangAnnotations()
    try:
        if size > MAX_SIZE:
            raise ValueError(f"it asks for more than {MAX_SIZE} members")
        topology = topology_of(stated.required_topology, stated.preferred_topology)
    except ValueError as error:
        return msgspec.structs.replace(group, problem=str(error))
    return msgspec.structs.replace(group, topology=topology)


def _read_plugin_group(wire: _PluginGroup) -> PodGroup:
    spec, group = wire.spec, _common(wire.metadata, wire.spec.min_member)
    try:
        min_resources = amounts(spec.min_resources or {})
    except ValueError as error:
        return msgspec.structs.replace(group, problem=f"spec.minResources: {error}", status=wire.status)
    timeout = max(spec.schedule_timeout_seconds or 0, 0)
    return msgspec.structs.replace(group, min_resources=min_resources, timeout=timeout, status=wire.status)


def _unsupported(spec: _Spec) -> str:
    policy = spec.scheduling_policy
    if policy.gang is None and policy.basic is None:
        return "spec.schedulingPolicy has neither gang nor basic"
    if len(spec.scheduling_constraints.topology) > 1:
        return "spec.schedulingConstraints.topology has more than one key"
    if spec.parent_composite_pod_group_name:
        return "spec.parentCompositePodGroupName makes it part of a larger group, which Stowage cannot place"
    if spec.resource_claims:
        return "spec.resourceClaims asks for claims that belong to the group, which Stowage cannot allocate"
    return ""


def _read_group(wire: _Group) -> PodGroup:
    spec, gang = wire.spec, wire.spec.scheduling_policy.gang
    group = _common(wire.metadata, gang.min_count if gang else 1)
    required = next((each.key for each in spec.scheduling_constraints.topology), group.topology.required)
    return msgspec.structs.replace(
        group,
        topology=Topology(required, group.topology.preferred),
        priority=spec.priority,
        may_preempt=spec.preemption_policy == "PreemptLowerPriority",
        evicted_whole=spec.disruption_mode.all is not None,
        problem=group.problem or _unsupported(spec),
        status=next((each for each in wire.status.conditions if each.type == INITIALLY_SCHEDULED), None),
    )


POD_GROUPS: dict[Source, Kind[PodGroup]] = {
    Source.SCHEDULER_PLUGINS: Kind(
        "PodGroup", "scheduling.x-k8s.io/v1alpha1", "podgroups", True, _PluginGroup, _read_plugin_group, True
    ),
    Source.KUBERNETES: Kind(
        "PodGroup", "scheduling.k8s.io/v1beta1", "podgroups", True, _Group, _read_group, True
    ),
}
