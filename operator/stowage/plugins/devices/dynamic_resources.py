"""Refuses nodes that cannot give a pod its devices, or lack the room that those devices take."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from stowage.model.demand import overrun
from stowage.model.devices.claims import Allocation, ResourceClaim
from stowage.model.devices.classes import RESOURCE_PREFIX
from stowage.model.pod import Pod, decode_containers
from stowage.model.pod_claims import ClaimCost, Take
from stowage.model.policy import PolicySpec
from stowage.model.taints import tolerated
from stowage.plugins.base import Filter, PostFilterResult, Reason, Refusal, Rejected
from stowage.plugins.devices.claims import Since, Used, claims_of, rejected, unevaluable
from stowage.plugins.devices.earmark import DeviceEarmark
from stowage.plugins.devices.grants import allocator_for, costs_of, costs_of_grants, grants_on, takes_of
from stowage.plugins.devices.release import release_blocking
from stowage.plugins.devices.reservation import DeviceReservation
from stowage.plugins.node_resources_fit import NodeResourcesFit
from stowage.plugins.view import View
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.devices.search import Answer

FEATURE = "DRANodeAllocatableResources"
_WAKES = Change.DEVICES | Change.NODE
CANNOT_ALLOCATE = Reason("cannot allocate all claims", _WAKES)
EXHAUSTED = Reason("timed out trying to allocate devices", _WAKES)
UNAVAILABLE = Reason("resourceclaim not available on the node", _WAKES)
UNDECLARED = Reason(f"node(s) didn't declare the feature {FEATURE}", _WAKES)


class DynamicResources(Filter):
    name = "DynamicResources"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._devices = cluster, cluster.devices
        self._fit = NodeResourcesFit(cluster, spec)
        self._judged: Pod | None = None
        self._blocking: list[ResourceClaim] = []
        """The allocated claims that kept the pod last judged off a node which would otherwise do."""

    def applies(self, pod: Pod) -> bool:
        return pod.claims is not None

    def looks_beyond_node(self, pod: Pod) -> bool:
        return True

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        if self._judged is not pod:
            self._judged, self._blocking = None, []
        used = claims_of(self._devices, pod)
        allocated = [(each, each.claim.allocation) for each in used if each.claim.allocation]
        fixed = [(each, takes_of(self._devices, allocation)) for each, allocation in allocated]
        self._check_sharing(pod, fixed)
        self._judged = pod
        if not view.open.any():
            return
        hint, unallocated = Since(self._devices, pod), [each for each in used if not each.claim.allocation]
        costly: list[tuple[Answer, Mask]] = []
        for answer, rows in (
            allocator_for(self._devices, unallocated).answers(view.open) if unallocated else ()
        ):
            if answer.found:
                costly.append((answer, rows))
            else:
                yield from (Refusal(reason, rows, hint) for reason in self._reasons(pod, unallocated, answer))

        away = [(each.claim, self._away(pod, each.claim, allocation)) for each, allocation in allocated]
        self._blocking = [claim for claim, rows in away if (rows & view.open).any()]
        yield from (Refusal(UNAVAILABLE, rows, hint) for _, rows in away)

        rest = view.open.copy()
        for answer, rows in costly:
            rest &= ~rows
            costs = costs_of([*fixed, *zip(unallocated, answer.takes, strict=True)])
            yield from self._afford(pod, costs, rows, view)
        if fixed:
            yield from self._afford(pod, costs_of(fixed), rest, view)

    def reserve(self, pod: Pod, row: int) -> DeviceReservation:
        return DeviceReservation(
            self._cluster, pod, grants_on(self._cluster, claims_of(self._devices, pod), row)
        )

    def earmark(self, pod: Pod, row: int) -> DeviceEarmark | None:
        devices, used = self._devices, claims_of(self._devices, pod)
        if not used:
            return None
        if unallocated := [each for each in used if not each.claim.allocation]:
            here = np.arange(len(self._cluster.nodes)) == row
            if not all(answer.found for answer, _ in allocator_for(devices, unallocated).answers(here)):
                raise Rejected(CANNOT_ALLOCATE)
        grants = grants_on(self._cluster, used, row)
        kept = tuple(
            (claim.key, None if claim.allocation else allocation)
            for claim, _, allocation in grants
            if not claim.allocation or any(take.mapped for take in takes_of(devices, allocation))
        )
        keys = tuple(claim.key for claim, _ in used)
        return DeviceEarmark(devices, keys, kept, costs_of_grants(devices, grants))

    def post_filter(self, pod: Pod) -> PostFilterResult:
        judged, blocking, tracker = self._judged, self._blocking, self._devices.tracker
        self._judged, self._blocking = None, []
        if judged is not pod or not pod.claims or not pod.claims.uses:
            return PostFilterResult(self._remark_on_extended_resources(pod) + "no new claims to deallocate")
        for claim in blocking:
            if tracker.claims.get(claim.key) is claim and not tracker.other_consumers(claim, pod.uid):
                task = release_blocking(self._cluster, pod, claim)
                return PostFilterResult("deallocation of ResourceClaim completed", (task,))
        return PostFilterResult("still not schedulable")

    def _check_sharing(self, pod: Pod, fixed: list[tuple[Used, tuple[Take, ...]]]) -> None:
        for (claim, _), takes in fixed:
            if any(take.mapped for take in takes) and self._devices.tracker.other_consumers(claim, pod.uid):
                message = f"resource claim {claim.key} maps node resources and is in use by another pod"
                raise rejected(self._devices, pod, message)

    def _reasons(self, pod: Pod, unallocated: list[Used], answer: Answer) -> list[Reason]:
        if answer.failure:
            claim, offer = answer.failure
            owner = f"class {offer.of_class}" if offer.of_class else f"claim {unallocated[claim].claim.key}"
            raise unevaluable(self._devices, pod, f"{owner}: {offer.failure}")
        if answer.exhausted:
            return [EXHAUSTED]
        if answer.obstacle:
            return [CANNOT_ALLOCATE, Reason(answer.obstacle, _WAKES, cumulative=True)]
        return [CANNOT_ALLOCATE]

    def _away(self, pod: Pod, claim: ResourceClaim, allocation: Allocation) -> Mask:
        """The nodes on which the pod cannot use a claim that is already allocated."""
        present = self._cluster.nodes.present
        if self._spoiled(pod, claim, allocation):
            return present.copy()
        return (
            ~self._cluster.matching.selected(allocation.nodes) if allocation.nodes else np.zeros_like(present)
        )

    def _spoiled(self, pod: Pod, claim: ResourceClaim, allocation: Allocation) -> bool:
        """Whether the pod would be evicted for a device's taint, or be the one to overdraw a device."""
        inventory, alone = self._devices.inventory, not self._devices.tracker.other_consumers(claim, pod.uid)
        asked = {option.name: option.tolerations for options in claim.spec.requests for option in options}
        for result in allocation.results:
            stock, tolerations = (
                inventory.find(result.device),
                result.tolerations or asked.get(result.request, ()),
            )
            taints = self._devices.taints.on(stock) if stock else ()
            if any(taint.effect == "NoExecute" and not tolerated(taint, tolerations) for taint in taints):
                return True
        return alone and any(map(inventory.overdrawn, allocation.results))

    def _afford(self, pod: Pod, costs: tuple[ClaimCost, ...], rows: Mask, view: View) -> Iterator[Refusal]:
        """Refuses those of the rows that cannot bear these costs."""
        if not costs or pod.claims is None:
            return
        features = self._cluster.nodes.column("declared features", attrgetter("declared_features"))
        yield Refusal(UNDECLARED, rows & ~features.where(lambda declared: FEATURE in declared))
        if resource := overrun(decode_containers(pod.claims.containers), costs):
            message = f"containers and devices need more {resource} than the pod-level request"
            yield Refusal(Reason(message, _WAKES), rows)
        rows = rows & view.open
        for short in self._fit.filter(pod.paying(costs), view):
            reason = Reason(short.reason.message, Change.ROOM | _WAKES, curable=True, cumulative=True)
            yield Refusal(reason, short.rows & rows, None, short.hopeless)

    def _remark_on_extended_resources(self, pod: Pod) -> str:
        requests = pod.demand.requests
        for each in self._devices.classes.values():
            for name in each.extended_resource, RESOURCE_PREFIX + each.key:
                if name in requests:
                    return f"Stowage needs a ResourceClaim of class {each.key} in place of {name}, "
        return ""
