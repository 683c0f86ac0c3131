"""The device plugins."""

from stowage.model.policy import PolicySpec
from stowage.plugins.base import Filter
from stowage.plugins.devices.dynamic_resources import DynamicResources
from stowage.state.cluster import Cluster


def filters(cluster: Cluster, spec: PolicySpec) -> list[Filter]:
    return [DynamicResources(cluster, spec)]
