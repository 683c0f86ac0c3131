"""Extended resources that a DeviceClass stands behind, such as `nvidia.com/gpu` with NVIDIA's DRA driver.

A node that lists the resource in its allocatable has a device plugin for it, and NodeResourcesFit judges it.
On any other node the pod needs a ResourceClaim, which we make for it just before the binding.
"""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

from stowage.model.devices.claims import FINALIZER, ResourceClaim
from stowage.model.devices.extended_claim import ExtendedRequests, claim_name, extended_requests
from stowage.model.pod import Pod
from stowage.model.pod_claims import ExtendedClaimStatus
from stowage.plugins.devices import writes
from stowage.plugins.steps import WATCH_TIMEOUT, Failed, Step, Task, Until, send
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster
from stowage.state.devices import Devices
from stowage.state.devices.tracker import ClaimTracker


class ExtendedClaim(NamedTuple):
    """What a pod needs for its extended resources on some nodes."""

    claim: ResourceClaim
    """The real one if an earlier attempt has left it allocated. Otherwise it is yet to be made."""
    requests: ExtendedRequests

    @property
    def containers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.container_name for each in self.requests.mappings))

    def status(self) -> ExtendedClaimStatus:
        return ExtendedClaimStatus(self.claim.name, self.requests.mappings)


def claim_key(pod: Pod) -> str:
    return f"{pod.namespace}/{claim_name(pod)}"


def backing_classes(devices: Devices, resources: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Each of the resources, with the DeviceClass that stands behind it."""
    return tuple((resource, devices.class_of_resource[resource]) for resource in resources)


def by_extended_claim(cluster: Cluster, pod: Pod, rows: Mask) -> Iterator[tuple[ExtendedClaim | None, Mask]]:
    """Splits the rows by the claim that the pod needs there, which depends on their device plugins."""
    parts: list[tuple[tuple[str, ...], Mask]] = [((), rows)]
    for resource in cluster.devices.backed_resources(pod):
        through_claim = cluster.nodes.resource(resource).allocatable == 0
        halves = [
            half
            for resources, part in parts
            for half in ((resources, part & ~through_claim), ((*resources, resource), part & through_claim))
        ]
        parts = [(resources, part) for resources, part in halves if part.any()]
    return ((_extended_claim(cluster, pod, resources), part) for resources, part in parts)


def extended_claim_on(cluster: Cluster, pod: Pod, row: int) -> ExtendedClaim | None:
    slot = cluster.nodes.slots[row]
    resources = tuple(name for name in cluster.devices.backed_resources(pod) if not slot.allocatable(name))
    return _extended_claim(cluster, pod, resources)


def _extended_claim(cluster: Cluster, pod: Pod, resources: tuple[str, ...]) -> ExtendedClaim | None:
    if not resources:
        return None
    devices, key = cluster.devices, claim_key(pod)
    classes = backing_classes(devices, resources)
    requests, earlier = extended_requests(pod.demand.containers, classes), devices.tracker.claims.get(key)
    if earlier and earlier.allocation and earlier.spec == requests.spec and is_own(earlier, pod):
        return ExtendedClaim(earlier, requests)
    planned = ResourceClaim(
        key,
        uid="",
        version=0,
        controller_uid=pod.uid,
        finalizers=(),
        deleting=False,
        spec=requests.spec,
        config=(),
        allocation=None,
        consumers=(),
    )
    return ExtendedClaim(planned, requests)


def is_own(claim: ResourceClaim, pod: Pod) -> bool:
    return claim.controller_uid == pod.uid and not claim.deleting


def create(tracker: ClaimTracker, pod: Pod, extended: ExtendedClaim) -> Generator[Step, Any, ResourceClaim]:
    """Returns the claim once the watch shows it."""
    key = extended.claim.key
    reply = yield from send(writes.create_extended_claim(pod, extended.claim.name, extended.requests.stated))
    if not (reply.ok or reply.status == 409):  # An earlier request may have made it, and lost its reply.
        raise Failed(f"could not create claim {key} for extended resources: {reply.message}")
    yield Until(lambda: key in tracker.claims, WATCH_TIMEOUT)
    claim = tracker.claims.get(key)
    if claim is None or not is_own(claim, pod) or claim.spec != extended.requests.spec:
        raise Failed(f"claim {key} for extended resources is not as it was created")
    return claim


def delete_unallocated(tracker: ClaimTracker, pod: Pod) -> Task:
    """Delete the pod's claim if it has no devices. If that fails, it goes when the pod does."""
    key = claim_key(pod)
    claim = tracker.claims.get(key)
    if claim is None or claim.allocation or claim.controller_uid != pod.uid:
        return
    if FINALIZER in claim.finalizers and not (yield from send(writes.set_finalizer(claim, False))).ok:
        return
    if (yield from send(writes.delete(claim))).ok:
        yield Until(lambda: key not in tracker.claims, WATCH_TIMEOUT)
