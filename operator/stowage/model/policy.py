"""The SchedulingPolicy: the one source of the CRD's schema, of validation and of the reference page.

No optional field has a default other than None. The API server would store it, and "unset" must stay free to
mean what suits the strategy.
"""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from stowage.model.durations import Duration
from stowage.model.names import CLUSTER_SCHEDULER, DNS_SUBDOMAIN, NAME_PART
from stowage.model.policy_consolidation import Consolidation, ConsolidationStatus
from stowage.model.policy_placement import CheckedDefaultSpreading, NodeAffinity
from stowage.model.policy_placement import DefaultSpreading as DefaultSpreading
from stowage.model.policy_placement import SpreadConstraint as SpreadConstraint
from stowage.model.policy_prices import Prices
from stowage.model.quantity import BUILT_IN, is_hugepages
from stowage.model.schema import INT32_MAX, WHOLE, Flag, Model, Percent, QualifiedName, Rule, Weight, matching

GROUP = "scheduling.stowage.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "SchedulingPolicy"
PLURAL = "schedulingpolicies"

DEFAULT_NAME = "stowage"


class ResourceWeight(Model):
    name: QualifiedName = Field(description="The resource, such as cpu, memory or nvidia.com/gpu.")
    weight: Weight | None = Field(default=None, description="Its share of the score. Unset: 1.")


ResourceWeights = Annotated[
    list[ResourceWeight],
    Field(min_length=1, max_length=64),
    Rule(
        "each resource may appear once",
        "self.all(a, self.exists_one(b, a.name == b.name))",
        lambda self: len({resource.name for resource in self}) == len(self),
    ),
]


class ShapePoint(Model):
    utilization: Percent = Field(description="Percent of the resource requested, with the incoming pod.")
    score: Annotated[int, Field(strict=True, ge=0, le=10), WHOLE] = Field(description="The score there.")


Shape = Annotated[
    list[ShapePoint],
    Field(min_length=1, max_length=101),
    Rule(
        "utilization must rise from each point to the next",
        "self.map(p, p.utilization).isSorted()"
        " && self.all(a, self.exists_one(b, a.utilization == b.utilization))",
        lambda self: all(a.utilization < b.utilization for a, b in pairwise(self)),
    ),
]


class Ratio(Model):
    shape: Shape = Field(
        description="Points joined by straight lines, flat beyond both ends. A rising shape packs."
    )


class ScoringStrategy(Model):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio", "LeastStranded"] = Field(
        description="LeastAllocated prefers emptier nodes."
        " MostAllocated packs pods onto the cheapest set of nodes."
        " RequestedToCapacityRatio follows a shape."
        " LeastStranded packs so that what is left on a node stays usable."
    )
    resources: ResourceWeights | None = Field(
        default=None, description="The resources that are scored. Unset: what suits the strategy."
    )
    requested_to_capacity_ratio: Ratio | None = Field(
        default=None, description="Required by RequestedToCapacityRatio. The other types do not read it."
    )


PluginWeight = Annotated[int, Field(strict=True, ge=0, le=1_000_000), WHOLE]


class Weights(Model):
    model_config = ConfigDict(alias_generator=None)

    TaintToleration: PluginWeight | None = Field(
        default=None, description="Avoids nodes with PreferNoSchedule taints that the pod does not tolerate."
    )
    NodeAffinity: PluginWeight | None = Field(default=None, description="Follows preferred node affinity.")
    NodeResourcesFit: PluginWeight | None = Field(
        default=None,
        description="Follows the scoring strategy. If it is stated, a packing strategy ranks nodes by"
        " kube-scheduler's formulas and not by cost.",
    )
    PodTopologySpread: PluginWeight | None = Field(
        default=None, description="Follows soft spreading constraints."
    )
    InterPodAffinity: PluginWeight | None = Field(
        default=None, description="Follows preferred pod affinity and anti-affinity."
    )
    NodeResourcesBalancedAllocation: PluginWeight | None = Field(
        default=None, description="Prefers nodes whose resources would be evenly used."
    )
    ImageLocality: PluginWeight | None = Field(
        default=None, description="Prefers nodes that have the pod's images."
    )
    DynamicResources: PluginWeight | None = Field(
        default=None, description="Prefers nodes that meet an earlier firstAvailable subrequest of a claim."
    )
    VolumeBinding: PluginWeight | None = Field(
        default=None, description="Scores the storage that unbound claims would use, by volumeCapacityShape."
    )
    NodePreferAvoidPods: PluginWeight | None = Field(
        default=None, description="Avoids nodes whose preferAvoidPods annotation names the pod's controller."
    )
    ReplicaSpread: PluginWeight | None = Field(
        default=None, description="Keeps a service's replicas from all landing on one node. Stowage's own."
    )
    WholeRacks: PluginWeight | None = Field(
        default=None,
        description="Keeps other pods out of wholly free racks while gangs want racks. Stowage's own.",
    )


class Preemption(Model):
    enabled: Flag | None = Field(
        default=None,
        description="Whether a pod that fits nowhere may evict pods of lower priority. Unset: true.",
    )


class Gangs(Model):
    reserve_after: Duration | None = Field(
        default=None,
        description="How long a gang waits before room is reserved for it as other jobs end. Unset: 5m.",
    )


ResourceGroup = Annotated[
    str, Field(max_length=63), matching(NAME_PART, "must be the part of a resource's name before the /")
]
BalancedResources = Annotated[
    list[QualifiedName],
    Field(min_length=1, max_length=64),
    Rule(
        "each resource may appear once",
        "self.all(a, self.exists_one(b, a == b))",
        lambda self: len(set(self)) == len(self),
    ),
]
Seconds = Annotated[int, Field(strict=True, ge=0, le=INT32_MAX), WHOLE]


class PolicySpec(Model):
    scoring_strategy: Annotated[
        ScoringStrategy,
        Rule(
            "type RequestedToCapacityRatio needs requestedToCapacityRatio.shape",
            "self.type != 'RequestedToCapacityRatio' || has(self.requestedToCapacityRatio)",
            lambda self: self.type != "RequestedToCapacityRatio" or self.requested_to_capacity_ratio,
        ),
    ] = Field(
        description="How the nodes that fit a pod are ranked by their resources. It never refuses a node."
    )
    weights: Weights | None = Field(
        default=None,
        description="What each scorer's 0 to 100 is multiplied by. 0 switches the scorer off, and leaves its"
        " filter on. Unset: what suits the strategy, as shown in status.weights.",
    )
    ignored_resources: Annotated[list[QualifiedName], Field(max_length=256)] | None = Field(
        default=None, description="Extended resources that are not checked when a pod is fitted."
    )
    ignored_resource_groups: Annotated[list[ResourceGroup], Field(max_length=256)] | None = Field(
        default=None, description="The same for whole groups: example.com covers example.com/name."
    )
    balanced_resources: BalancedResources | None = Field(
        default=None,
        description="The resources that NodeResourcesBalancedAllocation compares. Unset: cpu and memory.",
    )
    added_affinity: NodeAffinity | None = Field(
        default=None, description="Node affinity that every pod of this policy has in addition to its own."
    )
    hard_pod_affinity_weight: Percent | None = Field(
        default=None,
        description="What a node gains when a running pod's required affinity matches the pod. Unset: 1.",
    )
    ignore_preferred_terms_of_existing_pods: Flag | None = Field(
        default=None,
        description="Skip running pods' preferred affinity when the pod has no preferred terms itself."
        " Unset: false.",
    )
    default_spreading: CheckedDefaultSpreading | None = Field(
        default=None,
        description="Spreading for pods under a Service or controller that have no constraints of their own."
        " Unset: what suits the strategy.",
    )
    preemption: Preemption | None = Field(default=None, description="Making room by eviction.")
    gangs: Gangs | None = Field(default=None, description="Pods that are placed together or not at all.")
    volume_bind_timeout_seconds: Seconds | None = Field(
        default=None,
        description="How long a placed pod waits for its volumes before it is tried again. Unset: 600.",
    )
    volume_capacity_shape: Shape | None = Field(
        default=None,
        description="How VolumeBinding scores the share of a node's free storage that a pod's claims ask for."
        " Unset: 10 at 0% and 0 at 100%, which prefers the node with the most free storage.",
    )
    device_binding_timeout_seconds: Seconds | None = Field(
        default=None,
        description="How long a placed pod waits for its devices' bindingConditions before it is tried again."
        " Unset: 600.",
    )
    prices: Prices | None = Field(
        default=None,
        description="What nodes cost, for packing and for savings."
        " A node with no entry gets an estimate from its CPUs, memory and GPUs.",
    )
    consolidation: Consolidation | None = Field(
        default=None, description="Moving running pods, so that whole nodes can be given back."
    )


DEFAULT_SPEC = PolicySpec(scoring_strategy=ScoringStrategy(type="LeastAllocated"))


def doubts(spec: PolicySpec) -> list[str]:
    """What is allowed, as in kube-scheduler or because it does no harm, and is surely a slip."""
    names = [each.name for each in spec.scoring_strategy.resources or ()] + (spec.balanced_resources or [])
    found = [
        f"No pod can request a resource called {name}, so it counts in no score."
        for name in dict.fromkeys(names)
        if not ("/" in name or name in BUILT_IN or is_hugepages(name))
    ]
    if (
        spec.consolidation
        and spec.consolidation.moves_pods
        and spec.scoring_strategy.type == "LeastAllocated"
    ):
        found.append("LeastAllocated spreads new pods over the nodes that consolidation would empty.")
    return found


class Condition(Model):
    type: str = Field(max_length=316, description="Ready.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether the condition holds.")
    observed_generation: int | None = Field(default=None, description="The generation that it speaks of.")
    last_transition_time: str = Field(
        description="When the status last changed.", json_schema_extra={"format": "date-time"}
    )
    reason: str = Field(max_length=1024, description="The cause, in one word.")
    message: str | None = Field(default=None, description="The cause, for a person.")


class PolicyStatus(Model):
    observed_generation: int | None = Field(
        default=None, description="The latest generation that the leader has seen."
    )
    conditions: list[Condition] | None = Field(
        default=None,
        description="Ready is True once every later decision uses the generation that it names.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    weights: dict[str, int] | None = Field(default=None, description="The weight in force for each scorer.")
    consolidation: ConsolidationStatus | None = Field(
        default=None, description="What moving pods has freed, what it could still free, and what blocks it."
    )


# A CRD may check a name only from the object's root, so these rules speak of `self.metadata.name`.
NAME_RULES = (
    Rule(
        f"the name {CLUSTER_SCHEDULER} belongs to the cluster's own scheduler",
        f"self.metadata.name != '{CLUSTER_SCHEDULER}'",
        lambda name: name != CLUSTER_SCHEDULER,
    ),
    Rule(
        "the name is used as a schedulerName and as a label value, so it may have at most 63 characters",
        "size(self.metadata.name) <= 63",
        lambda name: len(name) <= 63,
    ),
)
PolicyName = Annotated[
    str,
    matching(
        DNS_SUBDOMAIN, "must be lower-case letters, digits, - and ., with a letter or digit at each end"
    ),
    NAME_RULES[0],
    NAME_RULES[1],
]


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: PolicyName


class SchedulingPolicy(Model):
    """How Stowage places the pods whose schedulerName is this object's name."""

    api_version: Literal["scheduling.stowage.io/v1alpha1"]
    kind: Literal["SchedulingPolicy"]
    metadata: Metadata
    spec: PolicySpec = Field(description="What to do. Only scoringStrategy.type is required.")
    status: PolicyStatus | None = Field(
        default=None, description="What is in force. Stowage's leader writes it."
    )
