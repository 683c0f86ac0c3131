"""The scorers whose rules depend on the strategy, and on whether the policy packs by cost."""

from typing import NamedTuple

from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins.base import Scorer
from stowage.plugins.inter_pod_affinity import InterPodAffinity
from stowage.plugins.least_stranded import LeastStranded, RowsToAvoid
from stowage.plugins.packing.by_cost import FullnessWithoutTerminating, PackingByCost
from stowage.plugins.packing.soft_rules import ImpliedZoneSpreading, SoftAffinity, SoftSpreading
from stowage.plugins.pod_topology_spread import PodTopologySpread
from stowage.plugins.replica_spread import ReplicaSpread
from stowage.plugins.settings import packs, packs_by_cost, resolve, weights_in_force
from stowage.plugins.strategies import Fullness, LeastAllocated, MostAllocated, RequestedToCapacityRatio
from stowage.plugins.zone_spread import ZoneSpread
from stowage.state.arrays import Ints, Mask
from stowage.state.cluster import Cluster


class StrategyScorers(NamedTuple):
    resources: Scorer
    spreading: Scorer
    pod_affinity: Scorer
    replica_spread: Scorer
    tie_breaker: Scorer
    packing: PackingByCost | None = None


def strategy_scorers(cluster: Cluster, stated: PolicySpec) -> StrategyScorers:
    return _by_cost(cluster, stated) if packs_by_cost(stated) else _by_fullness(cluster, stated)


def _by_cost(cluster: Cluster, stated: PolicySpec) -> StrategyScorers:
    spec = resolve(stated)
    packing = PackingByCost(cluster, spec)
    stranded = LeastStranded(cluster, packing) if spec.scoring_strategy.type == "LeastStranded" else None
    stranding_rows: RowsToAvoid = stranded.wasteful if stranded else _no_rows

    def wasteful(pod: Pod, rows: Ints) -> Mask | None:
        virtual, stranding = packing.virtual(pod, rows), stranding_rows(pod, rows)
        if virtual is None or stranding is None:
            return stranding if virtual is None else virtual
        return virtual | stranding

    implied = not stated.default_spreading
    return StrategyScorers(
        stranded or packing,
        ImpliedZoneSpreading(cluster, spec, wasteful) if implied else SoftSpreading(cluster, spec),
        SoftAffinity(cluster, spec),
        ReplicaSpread(cluster, stranding_rows, packing.virtual, spares_whole_nodes=True),
        FullnessWithoutTerminating(cluster, spec),
        packing,
    )


def _by_fullness(cluster: Cluster, stated: PolicySpec) -> StrategyScorers:
    """kube-scheduler's own formulas."""
    spec = resolve(stated)
    strategy = spec.scoring_strategy
    resources: Scorer = MostAllocated(cluster, strategy)
    wasteful: RowsToAvoid = _no_rows
    if strategy.type == "LeastAllocated":
        resources = LeastAllocated(cluster, strategy)
    elif strategy.type == "RequestedToCapacityRatio" and strategy.requested_to_capacity_ratio:
        resources = RequestedToCapacityRatio(cluster, strategy, strategy.requested_to_capacity_ratio.shape)
    elif strategy.type == "LeastStranded" and weights_in_force(stated)[resources.name]:
        resources = stranded = LeastStranded(cluster, MostAllocated(cluster, strategy))
        wasteful = stranded.wasteful
    spreading = PodTopologySpread(cluster, spec)
    implied = packs(strategy) and not stated.default_spreading
    return StrategyScorers(
        resources,
        ZoneSpread(cluster, spec, spreading, wasteful) if implied else spreading,
        InterPodAffinity(cluster, spec),
        ReplicaSpread(cluster, wasteful, _no_rows, spares_whole_nodes=False),
        Fullness(cluster, strategy, fuller=packs(strategy)),
    )


def _no_rows(pod: Pod, rows: Ints) -> None:
    return None
