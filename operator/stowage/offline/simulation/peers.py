"""The settings of kube-scheduler that Stowage's strategies are compared with."""

from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.node import ZONE
from stowage.model.policy import PolicySpec
from stowage.offline.configuration import codec
from stowage.offline.configuration.importing import import_configuration

Profile = dict[str, object]
"""An entry of a KubeSchedulerConfiguration's `profiles`."""

_BY_ZONE = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
_GPUS_FIRST = [
    {"name": "cpu", "weight": 1},
    {"name": "memory", "weight": 1},
    {"name": "nvidia.com/gpu", "weight": 5},
]

MOST_ALLOCATED: Profile = {
    "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]
}
"""The strategy changed and nothing else, which is what EKS, AKS and GKE offer."""

TUNED: Profile = {
    "percentageOfNodesToScore": 100,
    "pluginConfig": [
        {
            "name": "NodeResourcesFit",
            "args": {"scoringStrategy": {"type": "MostAllocated", "resources": _GPUS_FIRST}},
        },
        {"name": "PodTopologySpread", "args": {"defaultingType": "List", "defaultConstraints": [_BY_ZONE]}},
    ],
    "plugins": {
        "score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}, {"name": "ImageLocality"}]}
    },
}
"""The best setting for packing that we have found. The scores that draw pods to empty nodes are off."""


def as_policy(profile: Profile) -> PolicySpec:
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": codec.KIND}
    return import_configuration(codec.decode(head | {"profiles": [profile]})).specs[CLUSTER_SCHEDULER]
