"""Takes a pod off a claim, and frees the claim's devices if nothing else uses them."""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from stowage.model.devices.claims import FINALIZER, Allocation, ResourceClaim
from stowage.model.pod import Pod
from stowage.model.writes import Write
from stowage.plugins.devices import writes
from stowage.plugins.devices.claim_writer import ClaimWriter
from stowage.plugins.steps import WATCH_TIMEOUT, Note, Observation, Sleep, Step, Task
from stowage.state.cluster import Cluster

OPERATIONS = "stowage_device_claim_operations_total"


def release_blocking(cluster: Cluster, pod: Pod, claim: ResourceClaim) -> Task:
    """PostFilter: deallocate a claim whose devices keep its only pod off every node that would do."""
    tracker = cluster.devices.tracker
    tracker.lock(claim.key)
    refusal = yield from _edit(ClaimWriter(tracker, claim), partial(_release, cluster, pod, claim.allocation))
    if refusal:
        message = f"could not release claim {claim.key}: {refusal}"
        yield Note(pod, pod.scheduler_name, "Warning", "FailedScheduling", "Scheduling", message)
        yield Sleep(WATCH_TIMEOUT)  # Unlocking wakes the pod, which will ask for the same again.
    tracker.unlock(claim.key)


def take_back(cluster: Cluster, pod: Pod, writer: ClaimWriter, allocation: Allocation | None) -> Task:
    """Undo what was written for the pod. `allocation` is to be freed too, if the pod alone has it."""

    def next_write(claim: ResourceClaim) -> Write | None:
        if allocation and claim.allocation is None and FINALIZER in claim.finalizers:
            # This also moves the version on, and so voids an allocation of ours that is still on its way.
            return writes.set_finalizer(claim, False)
        return _release(cluster, pod, allocation, claim)

    yield from _edit(writer, next_write)


def _edit(
    writer: ClaimWriter, next_write: Callable[[ResourceClaim], Write | None]
) -> Generator[Step, Any, str]:
    """Send each next write until there is none. Returns the server's message if it refuses for good."""
    pause, refusal = 0.1, ""
    while True:
        if not (yield writer.caught_up()):
            continue
        claim = writer.current()
        if claim is None or (write := next_write(claim)) is None:
            return ""
        if refusal and writer.settled():
            return refusal
        reply = yield from writer.write(write, claim.version)
        if write.subresource:
            yield Observation(OPERATIONS, 1, ("release", "success" if reply.ok else "failure"))
        refusal = (
            "" if reply.ok or reply.stale or reply.transient else reply.message or f"HTTP {reply.status}"
        )
        if not (reply.ok or reply.stale):
            yield Sleep(pause)
            pause = min(2 * pause, WATCH_TIMEOUT)


def _release(cluster: Cluster, pod: Pod, allocation: Allocation | None, claim: ResourceClaim) -> Write | None:
    if claim.allocation is None:
        return None
    placed = cluster.pods.placed.get(pod.key)
    if placed and placed.uid == pod.uid:  # Someone else has bound it, and it may be using the devices.
        return None
    ours = allocation is not None and claim.allocation.same_devices(allocation)
    if ours and not cluster.devices.tracker.other_consumers(claim, pod.uid):
        return writes.deallocate(claim)
    if claim.reserved_for(pod.uid):
        return writes.keep_consumers(claim, [each for each in claim.consumers if each.uid != pod.uid])
    return None
