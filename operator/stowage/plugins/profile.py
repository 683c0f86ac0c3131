"""A policy turned into plugins: which run, in what order and with what weight."""

from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.plugins import devices, volumes
from stowage.plugins.balanced_allocation import BalancedAllocation
from stowage.plugins.base import Filter, Obstacle, PostFilter, Reserver, Scorer
from stowage.plugins.devices.dynamic_resources import DynamicResources
from stowage.plugins.image_locality import ImageLocality
from stowage.plugins.inter_pod_affinity import InterPodAffinity
from stowage.plugins.node_affinity import NamedNodes, NodeAffinity
from stowage.plugins.node_declared_features import NodeDeclaredFeatures
from stowage.plugins.node_hold import NodeHold
from stowage.plugins.node_ports import NodePorts
from stowage.plugins.node_prefer_avoid_pods import NodePreferAvoidPods
from stowage.plugins.node_resources_fit import NodeResourcesFit
from stowage.plugins.node_unschedulable import NodeUnschedulable
from stowage.plugins.nominee_spreading import NomineeSpreading
from stowage.plugins.packing.scorers import strategy_scorers
from stowage.plugins.pod_topology_spread import PodTopologySpread
from stowage.plugins.settings import resolve, weights_in_force
from stowage.plugins.taint_toleration import TaintToleration
from stowage.plugins.volumes.volume_binding import VolumeBinding
from stowage.plugins.whole_racks import WholeRacks
from stowage.state.cluster import Cluster


class Profile:
    def __init__(self, name: str, stated: PolicySpec, cluster: Cluster) -> None:
        self.name = name
        self.spec = spec = resolve(stated)
        self.weights = weights_in_force(stated)
        self.fit = NodeResourcesFit(cluster, spec)
        taints, nodes = TaintToleration(cluster), NodeAffinity(cluster, spec)
        spreading, pods = PodTopologySpread(cluster, spec), InterPodAffinity(cluster, spec)
        self.hard_default_spreading = tuple(each for each in spreading.defaults if each.hard)

        # kube-scheduler's order, which decides the reason that a node is reported under.
        self.node_filters: list[Filter] = [NamedNodes(cluster), NodeUnschedulable(cluster), taints, nodes]
        """These read only the node itself, and the pod's node selector, node affinity and tolerations."""
        self._filters: list[Filter] = [
            *self.node_filters,
            NodePorts(cluster),
            self.fit,
            *volumes.filters(cluster, spec),
            spreading,
            pods,
            *devices.filters(cluster, spec),
            NodeDeclaredFeatures(cluster),
            NodeHold(cluster),
            NomineeSpreading(cluster, spreading),
        ]
        self._reservers = [(each, each.applies) for each in self._filters if isinstance(each, Reserver)]
        self.post_filters = [each for each in self._filters if isinstance(each, PostFilter)]
        """As in kube-scheduler, these are asked about every pod that fits nowhere."""

        strategy = strategy_scorers(cluster, stated)
        self.packing = strategy.packing
        """What ranks nodes by their cost, if the policy packs in that way."""
        scorers: list[Scorer] = [
            taints,
            nodes,
            strategy.resources,
            strategy.spreading,
            strategy.pod_affinity,
            BalancedAllocation(cluster, spec),
            ImageLocality(cluster),
            *(each for each in self._filters if isinstance(each, VolumeBinding | DynamicResources)),
            NodePreferAvoidPods(cluster),
            strategy.replica_spread,
            WholeRacks(cluster),
        ]
        self.scorers = [(each, self.weights[each.name]) for each in scorers if self.weights[each.name]]
        self.tie_breaker = strategy.tie_breaker if self.weights[strategy.resources.name] else None
        """Ranks the nodes with the best total, by any numbers. What still ties is settled by lot."""

    def filters(self, pod: Pod) -> list[Filter]:
        return [each for each in self._filters if each.applies(pod)]

    def obstacles(self, pod: Pod) -> tuple[Obstacle, ...]:
        """Devices come first, because they are what most of the pods that wait for them lack."""
        filters = sorted(self.filters(pod), key=lambda each: not isinstance(each, DynamicResources))
        return tuple(obstacle for each in filters for obstacle in each.obstacles(pod))

    def reservers(self, pod: Pod) -> list[Reserver]:
        return [each for each, applies in self._reservers if applies(pod)]

    def checked_requests(self, pod: Pod) -> dict[str, int]:
        """The pod's requests, without the resources that this policy ignores."""
        return dict(self.fit.requests(pod))
