"""A pod's devices between the choice of a node and the binding.

The pod is bound only once the watch shows each claim as we wrote it. One watch is ordered, so by then it has
shown every allocation that anyone made earlier, and a device that was given away twice is seen in time.
"""

from collections.abc import Generator
from typing import Any

from msgspec.structs import replace

from stowage.model.devices.claims import FINALIZER, ResourceClaim
from stowage.model.pod import Pod
from stowage.model.pod_claims import ExtendedClaimStatus
from stowage.model.writes import Reply
from stowage.plugins.devices import writes
from stowage.plugins.devices.claim_writer import ClaimWriter
from stowage.plugins.devices.extended import ExtendedClaim, create, delete_unallocated
from stowage.plugins.devices.grants import Grant, costs_of_grants
from stowage.plugins.devices.release import OPERATIONS, take_back
from stowage.plugins.steps import WATCH_TIMEOUT, Failed, Note, Observation, Sleep, Step, Task, Until, send
from stowage.state.cluster import Cluster

CONFLICTS = "stowage_device_conflicts_total"
_ATTEMPTS = 5


class DeviceAssumption:
    def __init__(
        self, cluster: Cluster, pod: Pod, grants: list[Grant], extended: ExtendedClaim | None, timeout: float
    ) -> None:
        """With `extended`, the last grant is that claim's. `timeout` is for binding conditions."""
        self._cluster, self._pod, self._tracker = cluster, pod, cluster.devices.tracker
        self._extended, self._timeout = extended, timeout
        self._given_up: set[str] = set()
        """The claims whose devices did not become ready, and which are to get others."""
        self._costs = costs_of_grants(cluster.devices, grants)
        self._writers = [(grant, ClaimWriter(self._tracker, grant.claim)) for grant in grants]
        self._allocations = {
            claim.key: writes.allocation_json(claim, allocation, cluster.devices.classes)
            for claim, _, allocation in grants
            if claim.allocation is None
        }
        """The allocations that we must write, as JSON, by claim."""

    def assume(self) -> None:
        for (claim, _, allocation), _ in self._writers:
            self._tracker.join(claim.key, self._pod.uid)
            if claim.allocation is None:
                self._tracker.assume(claim.key, allocation)

    def charge(self, pod: Pod) -> Pod:
        return replace(pod.paying(self._costs), extended_claim=self._extended_status())

    def pre_bind(self) -> Task:
        yield from self._delete_unallocated_extended_claim()
        if self._extended and self._extended.claim.allocation is None:
            claim = yield from create(self._tracker, self._pod, self._extended)
            self._writers[-1] = self._writers[-1][0]._replace(claim=claim), ClaimWriter(self._tracker, claim)
        for grant, writer in self._writers:
            yield from self._reserve_claim(grant, writer)
        yield from self._write_pod_status()
        yield from self._await_binding_conditions()

    def release(self) -> None:
        for grant, _ in self._writers:
            self._tracker.leave(grant.claim.key, self._pod.uid)
            self._tracker.forget(grant.claim.key, grant.allocation)

    def unreserve(self) -> Task:
        for grant, _ in self._writers:
            self._tracker.leave(grant.claim.key, self._pod.uid)
            self._tracker.lock(grant.claim.key)
        yield Sleep(0)  # If the pod has been bound elsewhere, the state shows that only after this event.
        for (claim, _, allocation), writer in reversed(self._writers):
            to_free = claim.allocation is None or claim.key in self._given_up
            yield from take_back(self._cluster, self._pod, writer, allocation if to_free else None)
            self._tracker.forget(claim.key, allocation)
            if self._extended and claim.key == self._extended.claim.key:
                yield from self._delete_unallocated_extended_claim()
            self._tracker.unlock(claim.key)

    def _delete_unallocated_extended_claim(self) -> Task:
        if self._pod.demand.containers:
            yield from delete_unallocated(self._tracker, self._pod)

    def _reserve_claim(self, grant: Grant, writer: ClaimWriter) -> Task:
        """Look at the claim and write what it lacks, until the watch shows it reserved for the pod."""
        key, failure = grant.claim.key, "it keeps changing"
        operation = "reserve" if grant.claim.allocation else "allocate"
        for attempt in range(_ATTEMPTS + 1):
            claim = self._check(grant, writer)
            yield from self._check_devices(grant)
            if claim.reserved_for(self._pod.uid):
                yield Observation(OPERATIONS, 1, (operation, "success"))
                return
            if attempt == _ATTEMPTS:
                break
            reply = yield from self._write(claim, writer)
            if not (reply.ok or reply.stale):
                failure = reply.message
                if not reply.transient:
                    break
                yield Sleep(0.2 * 2**attempt)
            if not (yield writer.caught_up()):
                failure = f"the watch did not show its new version within {WATCH_TIMEOUT:g} s"
                break
        yield Observation(OPERATIONS, 1, (operation, "failure"))
        raise Failed(f"could not {operation} claim {key}: {failure}")

    def _write(self, claim: ResourceClaim, writer: ClaimWriter) -> Generator[Step, Any, Reply]:
        if claim.allocation:
            return (yield from writer.write(writes.reserve(claim, self._pod), None))
        version = claim.version
        if FINALIZER not in claim.finalizers:
            reply = yield from writer.write(writes.set_finalizer(claim, True), version)
            if not reply.ok:
                return reply
            version = writer.reached
        write = writes.allocate(claim, version, self._allocations[claim.key], self._pod)
        return (yield from writer.write(write, version))

    def _check(self, grant: Grant, writer: ClaimWriter) -> ResourceClaim:
        claim, key = writer.current(), grant.claim.key
        if claim is None or claim.deleting:
            raise Failed(f"claim {key} got deleted in the meantime")
        if claim.allocation and not claim.allocation.same_devices(grant.allocation):
            raise Failed(f"claim {key} got allocated elsewhere in the meantime")
        if claim.allocation is None and not self._tracker.is_assumed(key, grant.allocation):
            raise Failed(f"claim {key} got deallocated in the meantime")
        return claim

    def _check_devices(self, grant: Grant) -> Task:
        inventory = self._cluster.devices.inventory
        for result in grant.allocation.results if grant.claim.allocation is None else ():
            if inventory.overdrawn(result):
                yield Observation(CONFLICTS)
                raise Failed(f"device {result.device} was given to another claim in the meantime")

    def _await_binding_conditions(self) -> Task:
        if not self._conditions_are_settled():
            node = self._cluster.pods.placed[self._pod.key].node_name
            message = f"waiting for binding conditions for device on node {node}"
            pod = self._pod
            yield Note(pod, pod.scheduler_name, "Normal", "BindingConditionsPending", "Scheduling", message)
            yield Until(self._conditions_are_settled, self._timeout)
        claims = [self._check(grant, writer) for grant, writer in self._writers]
        for claim in claims:  # The first may have been lost while we waited for the last.
            if not claim.reserved_for(self._pod.uid):
                raise Failed(f"claim {claim.key} is no longer reserved for the pod")
        if failed := [claim for claim in claims if claim.binding_failure]:
            self._given_up = {claim.key for claim in failed}
            raise Failed(f"claim {failed[0].key}: device binding failed: {failed[0].binding_failure}")
        if late := [claim for claim in claims if claim.awaited]:
            self._given_up = {claim.key for claim in late}
            waited = f"device binding timeout after {self._timeout:g} s"
            raise Failed(f"claim {late[0].key}: {waited} waiting for {late[0].awaited}")

    def _conditions_are_settled(self) -> bool:
        """Whether every condition is met, one has failed, or a claim has been taken from the pod."""
        claims = [writer.current() for _, writer in self._writers]
        if any(not it or it.binding_failure or not it.reserved_for(self._pod.uid) for it in claims):
            return True
        return not any(claim and claim.awaited for claim in claims)

    def _write_pod_status(self) -> Task:
        """The binding names the pod's version, so it too must wait for the watch."""
        pending, fields = self._cluster.pending, ""
        for _ in range(_ATTEMPTS):
            pod = pending[self._pod.key]
            status = writes.lacking_in_pod_status(pod, self._costs, self._extended_status())
            if not status:
                return
            fields = " and ".join(f"status.{field}" for field in status)
            reply = yield from send(writes.set_pod_status(pod, status))
            if not (reply.ok or reply.stale):
                raise Failed(f"could not write {fields}: {reply.message}")
            if not (yield _replaced(pending, pod)):
                break
        raise Failed(f"the pod does not show the {fields} that was written; is its feature gate on?")

    def _extended_status(self) -> ExtendedClaimStatus | None:
        return self._extended.status() if self._extended else None


def _replaced(pending: dict[str, Pod], pod: Pod) -> Until:
    return Until(lambda: pending.get(pod.key) is not pod, WATCH_TIMEOUT)
