"""What each of a pod's claims gets on one node, and what that takes from the node."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from stowage.model.devices.claim_spec import Option
from stowage.model.devices.claims import Allocation, ResourceClaim, Result
from stowage.model.node_selection import NodeSelector, NodeTerm
from stowage.model.pod import Pod
from stowage.model.pod_claims import ClaimCost, Take, summed
from stowage.model.selectors import Expression
from stowage.plugins.devices.claims import PodClaim, claims_of
from stowage.plugins.devices.extended import ExtendedClaim, extended_claim_on
from stowage.state.cluster import Cluster
from stowage.state.devices import Devices
from stowage.state.devices.allocator import Allocator
from stowage.state.devices.pools import PoolDevice
from stowage.state.devices.requests import Match


class Grant(NamedTuple):
    claim: ResourceClaim
    """The claim as the filter saw it. If it had no allocation then, we must write `allocation`."""
    containers: tuple[str, ...]
    allocation: Allocation


def allocator_for(devices: Devices, unallocated: Iterable[PodClaim]) -> Allocator:
    return devices.allocator(tuple(claim.spec for claim, _ in unallocated))


def claims_on(cluster: Cluster, pod: Pod, row: int) -> list[PodClaim]:
    """The pod's own claims, and last the one that its extended resources need on this node."""
    return with_extended(claims_of(cluster.devices, pod), extended_claim_on(cluster, pod, row))


def with_extended(used: list[PodClaim], extended: ExtendedClaim | None) -> list[PodClaim]:
    return [*used, PodClaim(extended.claim, extended.containers)] if extended else used


def grants_on(cluster: Cluster, used: list[PodClaim], row: int) -> list[Grant]:
    """The devices of each claim on a node that has passed the filter."""
    unallocated = [each for each in used if each.claim.allocation is None]
    found = allocator_for(cluster.devices, unallocated).devices(row) if unallocated else []
    allocations = {}
    for number, (claim, _) in enumerate(unallocated):
        own = [(each.option, member, match) for each, member, match in found if each.claim == number]
        results = tuple(_result(claim, position, *each) for position, each in enumerate(own))
        nodes = _nodes([member for _, member, _ in own], cluster.nodes.slots[row].name)
        allocations[claim.key] = Allocation(results, nodes)
    return [
        Grant(claim, containers, claim.allocation or allocations[claim.key]) for claim, containers in used
    ]


def takes_of(devices: Devices, allocation: Allocation) -> tuple[Take, ...]:
    """What the allocation's devices take of their node's cpu, memory and hugepages."""
    found = ((devices.inventory.find(result.device), result) for result in allocation.results)
    return summed(
        take
        for member, result in found
        if member and member.device.costs
        for take in member.device.takes(dict(result.consumed))
    )


def costs_of(takes: Iterable[tuple[PodClaim | Grant, tuple[Take, ...]]]) -> tuple[ClaimCost, ...]:
    return tuple(sorted(ClaimCost(use.claim.name, use.containers, each) for use, each in takes if each))


def costs_of_grants(devices: Devices, grants: Iterable[Grant]) -> tuple[ClaimCost, ...]:
    return costs_of((grant, takes_of(devices, grant.allocation)) for grant in grants)


def _result(claim: ResourceClaim, position: int, option: Option, member: PoolDevice, match: Match) -> Result:
    device, share = member.device, f"{claim.key} {claim.uid} {claim.version} {position}"
    return Result(
        request=option.name,
        device=member.id,
        admin=option.admin,
        share_id=str(uuid5(NAMESPACE_URL, share)) if device.shareable else None,
        consumed=match.consumed,
        tolerations=option.tolerations,
        binding_conditions=device.binding_conditions,
        binding_failure_conditions=device.binding_failure_conditions,
    )


def _nodes(devices: list[PoolDevice], node: str) -> NodeSelector | None:
    """The nodes that can use all the devices."""
    selectors = [each.nodes for each in devices if isinstance(each.nodes, NodeSelector)]
    local = any(isinstance(each.nodes, str) or each.device.binds_to_node for each in devices)
    if local or any(len(each.terms) > 1 for each in selectors):
        return NodeSelector((NodeTerm(match_fields=(Expression("metadata.name", "In", (node,)),)),))
    terms = [term for selector in selectors for term in selector.terms]
    joint = NodeTerm(
        tuple(dict.fromkeys(each for term in terms for each in term.match_expressions)),
        tuple(dict.fromkeys(each for term in terms for each in term.match_fields)),
    )
    return NodeSelector((joint,)) if terms else None
