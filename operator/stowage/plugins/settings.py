"""What a policy's unset fields mean."""

from stowage.model.durations import seconds
from stowage.model.node import ZONE
from stowage.model.policy import (
    DefaultSpreading,
    PolicySpec,
    Preemption,
    ResourceWeight,
    ScoringStrategy,
    ShapePoint,
    SpreadConstraint,
    Weights,
)

KUBE_SCHEDULER_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
    "DynamicResources": 2,
    "VolumeBinding": 1,
}
_OWN_WEIGHTS = {"NodePreferAvoidPods": 10000, "ReplicaSpread": 0, "WholeRacks": 0}
_PACKING_WEIGHTS = {
    # Replicas stay apart whatever the strategy says. What a pod asks for has ten times kube-scheduler's
    # weights, so that even a lesser wish outweighs those two and the implied spreading over zones.
    "NodeResourcesFit": 1,
    "ReplicaSpread": 2,
    "WholeRacks": 3,
    "NodeAffinity": 20,
    "InterPodAffinity": 20,
    "PodTopologySpread": 20,
    "DynamicResources": 20,
    "TaintToleration": 30,
    # These would start empty nodes, which are perfectly balanced, may still hold images and have free disks.
    "NodeResourcesBalancedAllocation": 0,
    "ImageLocality": 0,
    "VolumeBinding": 0,
}
_RESERVE_AFTER = "5m"
_RESOURCES = ["cpu", "memory"]
_MOST_FREE_STORAGE = [ShapePoint(utilization=0, score=10), ShapePoint(utilization=100, score=0)]
_SYSTEM_SPREADING = DefaultSpreading(type="System")
_ZONE_SPREADING = DefaultSpreading(
    type="List",
    constraints=[SpreadConstraint(max_skew=1, topology_key=ZONE, when_unsatisfiable="ScheduleAnyway")],
)


def packs(strategy: ScoringStrategy) -> bool:
    """Whether the strategy prefers a node in use to an empty one. A shape that rises to a peak does."""
    if strategy.type == "RequestedToCapacityRatio" and strategy.requested_to_capacity_ratio:
        scores = [point.score for point in strategy.requested_to_capacity_ratio.shape]
        return max(scores) > scores[0]
    return strategy.type in ("MostAllocated", "LeastStranded")


def packs_by_cost(spec: PolicySpec) -> bool:
    """Whether Stowage's own packing takes the place of kube-scheduler's formulas.

    A policy that states this weight keeps the formulas. Every imported policy states it, as those that
    release 0.1.0 imported do, so each goes on ranking nodes as the configuration that it came from did.
    """
    return packs(spec.scoring_strategy) and (spec.weights is None or spec.weights.NodeResourcesFit is None)


def resolve(spec: PolicySpec) -> PolicySpec:
    """The policy with every setting that is in force written out."""
    strategy = spec.scoring_strategy
    stated = strategy.resources or [ResourceWeight(name=name) for name in _RESOURCES]
    resources = [ResourceWeight(name=each.name, weight=each.weight or 1) for each in stated]
    weights = spec.weights.model_dump(exclude_none=True) if spec.weights else {}
    if packs(strategy):
        weights = _PACKING_WEIGHTS | weights
    defaults = {
        "balanced_resources": _RESOURCES,
        "hard_pod_affinity_weight": 1,
        "ignore_preferred_terms_of_existing_pods": False,
        "default_spreading": _ZONE_SPREADING if packs(strategy) else _SYSTEM_SPREADING,
        "volume_bind_timeout_seconds": 600,
        "volume_capacity_shape": _MOST_FREE_STORAGE,
        "device_binding_timeout_seconds": 600,
    }
    return spec.model_copy(
        update={
            **{field: value for field, value in defaults.items() if getattr(spec, field) is None},
            "scoring_strategy": strategy.model_copy(update={"resources": resources}),
            "weights": Weights(**KUBE_SCHEDULER_WEIGHTS | _OWN_WEIGHTS | weights),
            "preemption": Preemption(enabled=not spec.preemption or spec.preemption.enabled is not False),
        }
    )


def reserve_after(spec: PolicySpec) -> float:
    """Seconds that a gang waits before room is reserved for it."""
    return seconds((spec.gangs and spec.gangs.reserve_after) or _RESERVE_AFTER)


def weights_in_force(spec: PolicySpec) -> dict[str, int]:
    weights = resolve(spec).weights
    return weights.model_dump() if weights else {}
