"""What a claim that is already allocated means for a pod that uses it."""

import numpy as np

from stowage.model.devices.claims import Allocation, ResourceClaim
from stowage.model.pod import Pod
from stowage.model.taints import tolerated
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster
from stowage.state.devices import Devices
from stowage.state.devices.search import subrequest_score


def unavailable_on(cluster: Cluster, pod: Pod, claim: ResourceClaim, allocation: Allocation) -> Mask:
    """The nodes on which the pod cannot use the claim."""
    if claim.binding_failure or _is_unusable(cluster.devices, pod, claim, allocation):
        return cluster.nodes.present.copy()
    if allocation.nodes:
        return ~cluster.matching.selected(allocation.nodes)
    return np.zeros_like(cluster.nodes.present)


def preference_of(claim: ResourceClaim, allocation: Allocation) -> int:
    """What the subrequests that were chosen add to every node's score."""
    chosen = {result.request for result in allocation.results}
    return sum(
        subrequest_score(rank)
        for options in claim.spec.requests
        for rank, option in enumerate(options)
        if option.is_subrequest and option.name in chosen
    )


def _is_unusable(devices: Devices, pod: Pod, claim: ResourceClaim, allocation: Allocation) -> bool:
    """Whether the pod would be evicted for a device's taint, or be the first to use a device given twice."""
    asked = {option.name: option.tolerations for options in claim.spec.requests for option in options}
    for result in allocation.results:
        member = devices.inventory.find(result.device)
        tolerations = result.tolerations or asked.get(result.request, ())
        taints = devices.taints.on(member) if member else ()
        if any(taint.effect == "NoExecute" and not tolerated(taint, tolerations) for taint in taints):
            return True
    alone = not devices.tracker.other_consumers(claim, pod.uid)
    return alone and any(map(devices.inventory.overdrawn, allocation.results))
