"""Finds a pod's claims, and rejects the pod if one of them can be used on no node."""

from typing import NamedTuple

from stowage.model.devices.claims import MAX_CONSUMERS, ResourceClaim
from stowage.model.devices.fields import API_VERSION
from stowage.model.pod import Pod
from stowage.model.pod_claims import ClaimUse
from stowage.plugins.base import Hint, Reason, Rejected, Unevaluable
from stowage.plugins.devices.extended import claim_key
from stowage.state.changes import Change, Changes
from stowage.state.devices import Devices
from stowage.state.devices.search import MAX_REQUESTS

WAKES = Change.DEVICES | Change.NODE


class PodClaim(NamedTuple):
    """One of a pod's claims, with the containers that name it."""

    claim: ResourceClaim
    containers: tuple[str, ...]


class DevicesChanged:
    """A queueing hint: true once a node or one of the pod's claims has changed, or devices have come free."""

    __slots__ = ("_devices", "_pod", "_then")

    def __init__(self, devices: Devices, pod: Pod) -> None:
        self._devices, self._pod = devices, pod
        self._then = self._state()

    def __call__(self, changes: Changes) -> bool:
        return bool(changes.kinds & Change.NODE) or self._state() != self._then

    def _state(self) -> tuple[object, ...]:
        return self._devices.times_freed, list(map(self._devices.tracker.claims.get, self._pod.claim_keys()))


def rejected(devices: Devices, pod: Pod, message: str, *, passing: bool = False) -> Rejected:
    hint: Hint = DevicesChanged(devices, pod)
    return Rejected(Reason(message, Change.DEVICES, hint=hint, passing=passing))


def unevaluable(devices: Devices, pod: Pod, message: str) -> Unevaluable:
    error = Unevaluable(message)
    error.reason = Reason(message, WAKES, hint=DevicesChanged(devices, pod))
    return error


def claims_of(devices: Devices, pod: Pod) -> list[PodClaim]:
    """Raises `Rejected` or `Unevaluable` unless each claim is allocated or could be."""
    used = [
        PodClaim(_find(devices, pod, use), use.containers) for use in (pod.claims.uses if pod.claims else ())
    ]
    extended = [claim_key(pod)] if devices.backed_resources(pod) else []
    for key in [claim.key for claim, _ in used] + extended:
        if devices.tracker.unsettled(key):
            message = f"resource claim {key} is in the process of being allocated"
            raise rejected(devices, pod, message, passing=True)
    for claim, _ in used:
        if claim.key in devices.tracker.earmarked:
            raise rejected(devices, pod, f"resource claim {claim.key} is kept for a nominated pod")
        if claim.allocation is None:
            _check_spec(devices, pod, claim)
        elif devices.tracker.other_consumers(claim, pod.uid) >= MAX_CONSUMERS:
            raise rejected(devices, pod, f"resource claim {claim.key} already has {MAX_CONSUMERS} consumers")
    if sum(len(claim.spec.requests) for claim, _ in used if claim.allocation is None) > MAX_REQUESTS:
        raise unevaluable(devices, pod, f"its claims have more than {MAX_REQUESTS} requests")
    return used


def _find(devices: Devices, pod: Pod, use: ClaimUse) -> ResourceClaim:
    if use.claim is None:  # The pod's status changes when the claim is made, which wakes it.
        raise Rejected(Reason(f'pod "{pod.key}": ResourceClaim not created yet', 0, passing=True))
    key = f"{pod.namespace}/{use.claim}"
    claim = devices.tracker.claims.get(key)
    if claim is None:
        message = f'could not find ResourceClaim "{key}"'
        if not devices.classes and not devices.tracker.claims:
            message += f" (claims are read from {API_VERSION}, which needs Kubernetes 1.34 or later)"
        raise rejected(devices, pod, message, passing=True)
    if claim.deleting:
        raise rejected(devices, pod, f'resourceclaim "{claim.name}" is being deleted')
    if use.generated and claim.controller_uid != pod.uid:
        raise rejected(
            devices, pod, f"ResourceClaim {key} was not created for pod {pod.key} (pod is not owner)"
        )
    return claim


def _check_spec(devices: Devices, pod: Pod, claim: ResourceClaim) -> None:
    if claim.spec.problem:
        raise unevaluable(devices, pod, f"claim {claim.key}: {claim.spec.problem}")
    for options in claim.spec.requests:
        for option in options:
            found = devices.classes.get(option.device_class)
            if found is None:
                message = f"request {option.name}: device class {option.device_class} does not exist"
                raise rejected(devices, pod, message)
            if found.unsupported:
                message = f"class {found.key}: it sets {found.unsupported}, which Stowage does not support"
                raise unevaluable(devices, pod, message)
