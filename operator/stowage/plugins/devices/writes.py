"""The writes that allocate, reserve and release a claim, and the one that gives a pod its devices' costs."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from stowage.model.devices.claims import CLAIMS, FINALIZER, Allocation, Consumer, ResourceClaim, Result
from stowage.model.devices.classes import DeviceClass
from stowage.model.pod import PODS, Pod
from stowage.model.pod_claims import ClaimCost
from stowage.model.quantity import NANO, spell
from stowage.model.writes import Verb, Write

Json = dict[str, object]
COSTS_FIELD = "nodeAllocatableResourceClaimStatuses"


def _plain(wire: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(wire))


def _preconditions(claim: ResourceClaim, version: int) -> Json:
    return {"uid": claim.uid, "resourceVersion": str(version)}


def _consumer(pod: Pod) -> Json:
    return {"resource": "pods", "name": pod.name, "uid": pod.uid}


def set_finalizer(claim: ResourceClaim, present: bool) -> Write:
    finalizers = [each for each in claim.finalizers if each != FINALIZER] + [FINALIZER] * present
    metadata = _preconditions(claim, claim.version) | {"finalizers": finalizers}
    return Write(Verb.MERGE, CLAIMS, claim.key, {"metadata": metadata})


def _set_status(claim: ResourceClaim, version: int, status: Json) -> Write:
    body = {"metadata": _preconditions(claim, version), "status": status}
    return Write(Verb.MERGE, CLAIMS, claim.key, body, "status")


def allocate(claim: ResourceClaim, version: int, allocation: Json, pod: Pod) -> Write:
    return _set_status(claim, version, {"allocation": allocation, "reservedFor": [_consumer(pod)]})


def deallocate(claim: ResourceClaim) -> Write:
    return _set_status(claim, claim.version, {"allocation": None, "reservedFor": None, "devices": None})


def reserve(claim: ResourceClaim, pod: Pod) -> Write:
    """It names no version, so that pods which share the claim do not conflict with each other."""
    body = {"metadata": {"uid": claim.uid}, "status": {"reservedFor": [_consumer(pod)]}}
    return Write(Verb.STRATEGIC_MERGE, CLAIMS, claim.key, body, "status")


def keep_consumers(claim: ResourceClaim, consumers: list[Consumer]) -> Write:
    return _set_status(claim, claim.version, {"reservedFor": _plain(consumers)})


def set_costs(pod: Pod, costs: Iterable[ClaimCost]) -> Write:
    metadata = {"uid": pod.uid, "resourceVersion": pod.resource_version}
    status = {COSTS_FIELD: [cost.as_json() for cost in costs] or None}
    return Write(Verb.MERGE, PODS, pod.key, {"metadata": metadata, "status": status}, "status")


def allocation_json(claim: ResourceClaim, allocation: Allocation, classes: Mapping[str, DeviceClass]) -> Json:
    devices: Json = {"results": [result_json(result) for result in allocation.results]}
    if config := _config(claim, {result.request for result in allocation.results}, classes):
        devices["config"] = config
    return {"devices": devices} | ({"nodeSelector": _plain(allocation.nodes)} if allocation.nodes else {})


def result_json(result: Result) -> Json:
    optional = {
        "adminAccess": result.admin,
        "shareID": result.share_id,
        "consumedCapacity": {name: _quantity(amount) for name, amount in result.consumed},
        "tolerations": _plain(result.tolerations),
    }
    stated = {field: value for field, value in optional.items() if value}
    return {"request": result.request, **result.device._asdict(), **stated}


def _quantity(billionths: int) -> str:
    return f"{billionths}n" if billionths % NANO else spell("storage", billionths // NANO)


def _config(claim: ResourceClaim, chosen: set[str], classes: Mapping[str, DeviceClass]) -> list[Json]:
    """That of each class used, then the claim's own for the options that were chosen."""
    options = [option for request in claim.spec.requests for option in request if option.name in chosen]
    requests: dict[str, list[str]] = {}
    for option in options:
        requests.setdefault(option.device_class, []).append(option.name)
    from_classes: list[Json] = [
        {"source": "FromClass", "requests": names, "opaque": each.opaque}
        for name, names in requests.items()
        for each in classes[name].config
    ]
    return from_classes + [
        {"source": "FromClaim", **_plain(each)}
        for each in claim.config
        if not each.requests or any(option.is_among(each.requests) for option in options)
    ]
