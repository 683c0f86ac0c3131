"""What a policy that packs by cost makes of each node that fits a pod."""

import msgspec

from stowage.model.pod import Pod
from stowage.plugins.packing.by_cost import PackingByCost, Role
from stowage.state.arrays import Ints


class NodeRole(msgspec.Struct, rename="camel", gc=False):
    role: Role
    hourly_cost: float
    stays_anyway: bool
    """The node, or a pod on it, is protected from autoscalers."""


def node_roles(packing: PackingByCost, pod: Pod, rows: Ints) -> list[NodeRole]:
    costs = packing.pools.costs.hourly().take(rows).round(6).tolist()
    stays = packing.pools.stays_anyway().take(rows).tolist()
    return list(map(NodeRole, packing.roles(pod, rows), costs, stays))
