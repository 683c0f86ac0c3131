"""Refuses nodes that cannot give a pod its devices, and prefers those that have its first choices."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from stowage.model.devices.claim_spec import ClaimSpec
from stowage.model.devices.claims import ResourceClaim
from stowage.model.devices.extended_claim import extended_requests
from stowage.model.pod import Pod
from stowage.model.pod_claims import Take
from stowage.model.policy import PolicySpec
from stowage.plugins.base import MAX_SCORE, Filter, Obstacle, PostFilterResult, Reason, Refusal, Rejected
from stowage.plugins.devices.allocated import preference_of, unavailable_on
from stowage.plugins.devices.assumption import DeviceAssumption
from stowage.plugins.devices.claims import WAKES, DevicesChanged, PodClaim, claims_of, rejected, unevaluable
from stowage.plugins.devices.earmark import DeviceEarmark
from stowage.plugins.devices.extended import (
    ExtendedClaim,
    backing_classes,
    by_extended_claim,
    claim_key,
    extended_claim_on,
)
from stowage.plugins.devices.grants import (
    allocator_for,
    claims_on,
    costs_of,
    costs_of_grants,
    grants_on,
    takes_of,
    with_extended,
)
from stowage.plugins.devices.node_resources import DeviceCosts
from stowage.plugins.devices.release import release_blocking
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Change, interest
from stowage.state.cluster import Cluster
from stowage.state.devices.requests import SELECTORS
from stowage.state.devices.search import SearchResult
from stowage.state.devices.tracker import FREED
from stowage.state.work import TurnOver

CANNOT_ALLOCATE = Reason("cannot allocate all claims", WAKES)
TIMED_OUT = Reason("timed out trying to allocate devices", WAKES)
UNAVAILABLE = Reason("resourceclaim not available on the node", WAKES)
_DEVICES_FREED = Change.DEVICES, interest([FREED], 0)


class _CycleState:
    """What the filter found for one pod, for the score or the PostFilter that follows."""

    def __init__(self, pod: Pod) -> None:
        self.pod = pod
        self.blocking: list[ResourceClaim] = []
        """The allocated claims that kept the pod off a node which would otherwise do."""
        self.preferences: list[tuple[int, Mask]] = []


class DynamicResources(Filter):
    name = "DynamicResources"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._devices = cluster, cluster.devices
        self._costs = DeviceCosts(cluster, spec)
        self._timeout = spec.device_binding_timeout_seconds or 0
        self._state: _CycleState | None = None

    def applies(self, pod: Pod) -> bool:
        return self._devices.may_need_devices(pod) or pod.extended_claim is not None

    def looks_beyond_node(self, pod: Pod) -> bool:
        return True

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        # The filters may run twice, with and without nominated pods. If no node is left for the second pass,
        # keep what the first has found.
        earlier, self._state = self._state, None
        used = claims_of(self._devices, pod)
        self._check_sharing(pod, used)
        if not view.open.any():
            self._state = earlier if earlier and earlier.pod is pod else _CycleState(pod)
            return
        state = self._state = _CycleState(pod)
        for extended, rows in by_extended_claim(self._cluster, pod, view.open.copy()):
            if reason := self._extended_problem(state, extended):
                yield Refusal(reason, rows, DevicesChanged(self._devices, pod))
            elif every := with_extended(used, extended):
                yield from self._filter_rows(state, every, rows, view)

    def obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        """There is none if an earlier attempt has left a claim for the pod's extended resources."""
        claims, keys = self._devices.tracker.claims, list(pod.claim_keys())
        own = tuple(claim.spec for claim in map(claims.get, keys) if claim and not claim.allocation)
        classes, extended = backing_classes(self._devices, self._devices.backed_resources(pod)), None
        if classes:
            keys.append(claim_key(pod))
            extended = extended_requests(pod.demand.containers, classes).spec
            if extended.problem or keys[-1] in claims:
                return
        if own or extended:
            own_claims = Change.DEVICES, interest((("resource claim", key) for key in keys), 0)
            refusals = partial(self._without_devices, pod, own, classes)
            yield Obstacle(
                (CANNOT_ALLOCATE,), (own, classes, extended), refusals, (_DEVICES_FREED,), (own_claims,)
            )

    def _without_devices(
        self, pod: Pod, own: tuple[ClaimSpec, ...], classes: tuple[tuple[str, str], ...], view: View
    ) -> Iterator[Refusal]:
        devices = self._devices
        options = (option for claim in own for request in claim.requests for option in request)
        if any(option.device_class not in devices.classes for option in options):
            yield Refusal(CANNOT_ALLOCATE, view.open)
        elif classes == backing_classes(devices, devices.backed_resources(pod)):
            for extended, rows in by_extended_claim(self._cluster, pod, view.open):
                if specs := (*own, extended.claim.spec) if extended else own:
                    results = devices.allocator(specs).results(rows)
                    yield from (
                        Refusal(CANNOT_ALLOCATE, part) for result, part in results if not result.found
                    )

    def score(self, pod: Pod, rows: Ints) -> Floats | None:
        """The better the `firstAvailable` subrequests that a node can meet, the higher (KEP-4816)."""
        state = self._state
        if state is None or state.pod is not pod or not state.preferences:
            return None
        sums = np.zeros(len(rows))
        for preference, found in state.preferences:
            sums += preference * found.take(rows)
        scores: Floats = np.floor(sums * MAX_SCORE / max(sums.max(), 1))
        return scores

    def reserve(self, pod: Pod, row: int) -> DeviceAssumption | None:
        cluster = self._cluster
        grants = grants_on(cluster, claims_on(cluster, pod, row), row)
        if not (pod.claims or grants or pod.extended_claim or claim_key(pod) in self._devices.tracker.claims):
            return None
        return DeviceAssumption(cluster, pod, grants, extended_claim_on(cluster, pod, row), self._timeout)

    def earmark(self, pod: Pod, row: int) -> DeviceEarmark | None:
        devices, used = self._devices, claims_on(self._cluster, pod, row)
        if not used:
            return None
        if unallocated := [each for each in used if not each.claim.allocation]:
            here = np.arange(len(self._cluster.nodes)) == row
            if any(each.claim.spec.problem for each in unallocated) or not all(
                result.found for result, _ in allocator_for(devices, unallocated).results(here)
            ):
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
        state, self._state, tracker = self._state, None, self._devices.tracker
        has_claims = (pod.claims and pod.claims.uses) or self._devices.backed_resources(pod)
        if state is None or state.pod is not pod or not has_claims:
            return PostFilterResult("no new claims to deallocate")
        for claim in state.blocking:
            if tracker.claims.get(claim.key) is claim and not tracker.other_consumers(claim, pod.uid):
                task = release_blocking(self._cluster, pod, claim)
                # Preemption is skipped this time, so the pod must be tried again whatever refused it.
                released = Change.DEVICES, DevicesChanged(self._devices, pod)
                return PostFilterResult(
                    "deallocation of ResourceClaim completed", (task,), triggers=(released,)
                )
        return PostFilterResult("still not schedulable")

    def _check_sharing(self, pod: Pod, used: list[PodClaim]) -> None:
        for claim, _ in used:
            takes = takes_of(self._devices, claim.allocation) if claim.allocation else ()
            if any(take.mapped for take in takes) and self._devices.tracker.other_consumers(claim, pod.uid):
                message = f"resource claim {claim.key} maps node resources and is in use by another pod"
                raise rejected(self._devices, pod, message)

    def _extended_problem(self, state: _CycleState, extended: ExtendedClaim | None) -> Reason | None:
        """Why the pod cannot have its extended resources on the nodes where they need `extended`, if so.

        `None` stands for the nodes on which device plugins give them all.
        """
        if not self._devices.backed_resources(state.pod):
            return None
        earlier = self._devices.tracker.claims.get(claim_key(state.pod))
        if earlier and earlier.allocation and not (extended and extended.claim is earlier):
            state.blocking.append(earlier)
            return UNAVAILABLE
        if extended is None:
            return None
        spec, classes = extended.claim.spec, self._devices.classes
        used = (classes[option.device_class] for options in spec.requests for option in options)
        unsupported = (
            f"class {each.key} sets {each.unsupported}, which Stowage does not support"
            for each in used
            if each.unsupported
        )
        problem = spec.problem or next(unsupported, "")
        return Reason(f"cannot claim devices for extended resources: {problem}", WAKES) if problem else None

    def _filter_rows(
        self, state: _CycleState, used: list[PodClaim], rows: Mask, view: View
    ) -> Iterator[Refusal]:
        pod, hint = state.pod, DevicesChanged(self._devices, state.pod)
        unallocated = [each for each in used if not each.claim.allocation]
        found: list[tuple[SearchResult, Mask]] = []
        for result, part in self._search(unallocated, rows):
            if result.found:
                found.append((result, part))
            else:
                yield from (Refusal(reason, part, hint) for reason in self._reasons(pod, unallocated, result))

        allocated: list[tuple[PodClaim, tuple[Take, ...]]] = []
        allocated_preference, candidates = 0, rows & view.open
        for each in used:
            if allocation := each.claim.allocation:
                allocated.append((each, takes_of(self._devices, allocation)))
                allocated_preference += preference_of(each.claim, allocation)
                unavailable = unavailable_on(self._cluster, pod, each.claim, allocation) & rows
                if (unavailable & candidates).any():
                    state.blocking.append(each.claim)
                yield Refusal(UNAVAILABLE, unavailable, hint)

        for result, part in found:
            if preference := allocated_preference + result.preference:
                state.preferences.append((preference, part))
            if costs := costs_of([*allocated, *zip(unallocated, result.takes, strict=bool(result.takes))]):
                yield from self._costs.filter(pod, costs, part, view)

    def _search(self, unallocated: list[PodClaim], rows: Mask) -> Iterator[tuple[SearchResult, Mask]]:
        if not unallocated:
            return iter([(SearchResult(found=True), rows)])
        try:
            return allocator_for(self._devices, unallocated).results(rows)
        except TurnOver as over:
            if over.cause in ("", SELECTORS):
                claims = ", ".join(each.claim.key for each in unallocated[:3])
                over.cause = f"{over.cause or 'the search for the devices'} of ResourceClaim {claims}"
            raise

    def _reasons(self, pod: Pod, unallocated: list[PodClaim], result: SearchResult) -> list[Reason]:
        if result.failure:
            claim, match = result.failure
            owner = f"class {match.of_class}" if match.of_class else f"claim {unallocated[claim].claim.key}"
            raise unevaluable(self._devices, pod, f"{owner}: {match.failure}")
        if result.timed_out:
            return [TIMED_OUT]
        if result.problem:
            return [CANNOT_ALLOCATE, Reason(result.problem, WAKES, cumulative=True)]
        return [CANNOT_ALLOCATE]
