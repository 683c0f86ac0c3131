"""The typed arguments of kube-scheduler's plugins, with the defaults that it gives them.

Ranges are not checked here. They are the policy's own, and are checked when a profile becomes one.
"""

from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from stowage.model.schema import WHOLE, Flag, Model

V1 = "kubescheduler.config.k8s.io/v1"
V1BETA3 = "kubescheduler.config.k8s.io/v1beta3"
V1BETA2 = "kubescheduler.config.k8s.io/v1beta2"
V1BETA1 = "kubescheduler.config.k8s.io/v1beta1"
V1ALPHA2 = "kubescheduler.config.k8s.io/v1alpha2"
ANY_CASE = "any case"

Integer = Annotated[int, Field(strict=True), WHOLE]


class Section(Model):
    """A part of the file, read as Go reads it: null is unset. Under the context ANY_CASE, so are keys."""

    @model_validator(mode="before")
    @classmethod
    def _as_go_reads(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict):
            return value
        spelled = {}
        if info.context == ANY_CASE:
            spelled = {field.alias.lower(): field.alias for field in cls.model_fields.values() if field.alias}
        return {spelled.get(key.lower(), key): part for key, part in value.items() if part is not None}


class Resource(Section):
    name: str
    weight: Integer = 1

    @field_validator("weight")
    @classmethod
    def _zero_is_one(cls, weight: int) -> int:
        return weight or 1


class Point(Section):
    utilization: Integer = 0
    score: Integer = 0


CPU_AND_MEMORY = [Resource(name="cpu"), Resource(name="memory")]


class Resources(Section):
    resources: list[Resource] = CPU_AND_MEMORY

    @field_validator("resources")
    @classmethod
    def _empty_is_unset(cls, resources: list[Resource]) -> list[Resource]:
        return resources or CPU_AND_MEMORY


class Shape(Section):
    shape: list[Point] | None = None


class Strategy(Resources):
    type: str
    requested_to_capacity_ratio: Shape | None = None


class OldFit(Section):
    ignored_resources: list[str] | None = None
    ignored_resource_groups: list[str] | None = None


class Fit(OldFit):
    scoring_strategy: Strategy = Strategy(type="LeastAllocated")


class OldRatio(Shape):
    resources: list[Resource] | None = None


class OldInterPodAffinity(Section):
    hard_pod_affinity_weight: Integer = 1


class InterPodAffinity(OldInterPodAffinity):
    ignore_preferred_terms_of_existing_pods: Flag = False


class NodeAffinity(Section):
    added_affinity: dict[str, Any] | None = None


class Constraint(Section):
    max_skew: Integer = 0
    topology_key: str
    when_unsatisfiable: str
    min_domains: Integer | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None
    match_label_keys: list[str] | None = None


class OldSpread(Section):
    default_constraints: list[Constraint] | None = None


class Spread(OldSpread):
    defaulting_type: str = "System"


class FirstBetaSpread(Spread):
    """In v1beta1, to list constraints is enough to choose them."""

    @model_validator(mode="before")
    @classmethod
    def _list_if_given(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("defaultConstraints") and not value.get("defaultingType"):
            return value | {"defaultingType": "List"}
        return value


class VolumeBinding(Shape):
    bind_timeout_seconds: Integer = 600


class Preemption(Section):
    min_candidate_nodes_percentage: Integer = 10
    min_candidate_nodes_absolute: Integer = 100


class DynamicResources(Section):
    filter_timeout: str = "10s"
    binding_timeout: str | None = None


class NodeLabel(Section):
    present_labels: list[str] | None = None
    absent_labels: list[str] | None = None
    present_labels_preference: list[str] | None = None
    absent_labels_preference: list[str] | None = None


class ServiceAffinity(Section):
    affinity_labels: list[str] | None = None
    anti_affinity_labels_preference: list[str] | None = None


_SINCE_V1BETA1: dict[str, type[Section]] = {
    "DefaultPreemption": Preemption,
    "InterPodAffinity": InterPodAffinity,
    "NodeAffinity": NodeAffinity,
    "NodeResourcesBalancedAllocation": Resources,
    "NodeResourcesFit": Fit,
    "PodTopologySpread": Spread,
    "VolumeBinding": VolumeBinding,
}
_UNTIL_V1BETA1: dict[str, type[Section]] = {
    "NodeLabel": NodeLabel,
    "NodeResourcesLeastAllocated": Resources,
    "NodeResourcesMostAllocated": Resources,
    "RequestedToCapacityRatio": OldRatio,
    "ServiceAffinity": ServiceAffinity,
}
TYPES: dict[str, dict[str, type[Section]]] = {
    V1: {**_SINCE_V1BETA1, "DynamicResources": DynamicResources},
    V1BETA3: _SINCE_V1BETA1,
    V1BETA2: _SINCE_V1BETA1,
    V1BETA1: {**_SINCE_V1BETA1, **_UNTIL_V1BETA1, "PodTopologySpread": FirstBetaSpread},
    V1ALPHA2: {
        **_UNTIL_V1BETA1,
        "InterPodAffinity": OldInterPodAffinity,
        "NodeResourcesFit": OldFit,
        "PodTopologySpread": OldSpread,
    },
}
"""For each version that is read, the type of each plugin's arguments."""
