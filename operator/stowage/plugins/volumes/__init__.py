"""The volume plugins."""

from stowage.model.policy import PolicySpec
from stowage.plugins.base import Filter
from stowage.plugins.volumes.node_volume_limits import NodeVolumeLimits
from stowage.plugins.volumes.volume_binding import VolumeBinding
from stowage.plugins.volumes.volume_restrictions import VolumeRestrictions
from stowage.plugins.volumes.volume_zone import VolumeZone
from stowage.state.cluster import Cluster


def filters(cluster: Cluster, spec: PolicySpec) -> list[Filter]:
    """In kube-scheduler's order."""
    return [
        VolumeRestrictions(cluster),
        NodeVolumeLimits(cluster),
        VolumeBinding(cluster, spec),
        VolumeZone(cluster),
    ]
