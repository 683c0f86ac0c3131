"""The writes that make, allocate, reserve and release a claim, and the one that tells a pod of its claims."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from stowage.model.devices.claims import CLAIMS, FINALIZER, Allocation, Consumer, ResourceClaim, Result
from stowage.model.devices.classes import DeviceClass
from stowage.model.devices.extended_claim import ANNOTATION
from stowage.model.pod import PODS, Pod
from stowage.model.pod_claims import ClaimCost, ExtendedClaimStatus
from stowage.model.quantity import NANO, spell
from stowage.model.writes import NOW, Verb, Write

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


def create_extended_claim(pod: Pod, name: str, spec: Json) -> Write:
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}
    metadata = {
        "name": name,
        "namespace": pod.namespace,
        "annotations": {ANNOTATION: "true"},
        "ownerReferences": [owner],
        "finalizers": [FINALIZER],
    }
    body = {"apiVersion": CLAIMS.api_version, "kind": CLAIMS.name, "metadata": metadata, "spec": spec}
    return Write(Verb.CREATE, CLAIMS, f"{pod.namespace}/", body)


def delete(claim: ResourceClaim) -> Write:
    return Write(Verb.DELETE, CLAIMS, claim.key, {"preconditions": {"uid": claim.uid}})


def set_pod_status(pod: Pod, status: Json) -> Write:
    metadata = {"uid": pod.uid, "resourceVersion": pod.resource_version}
    return Write(Verb.MERGE, PODS, pod.key, {"metadata": metadata, "status": status}, "status")


def lacking_in_pod_status(pod: Pod, costs: Iterable[ClaimCost], extended: ExtendedClaimStatus | None) -> Json:
    """The fields of the pod's status that must be written for it to say this of its claims."""
    status: Json = {}
    if tuple(costs) != (pod.claims.costs if pod.claims else ()):
        status[COSTS_FIELD] = [cost.as_json() for cost in costs] or None
    if extended != pod.extended_claim:
        status["extendedResourceClaimStatus"] = _plain(extended)
    return status


def allocation_json(claim: ResourceClaim, allocation: Allocation, classes: Mapping[str, DeviceClass]) -> Json:
    devices: Json = {"results": [result_json(result) for result in allocation.results]}
    if config := _config(claim, {result.request for result in allocation.results}, classes):
        devices["config"] = config
    stated: Json = {"devices": devices}
    if allocation.nodes:
        stated["nodeSelector"] = _plain(allocation.nodes)
    if any(result.binding_conditions for result in allocation.results):
        stated["allocationTimestamp"] = NOW
    return stated


def result_json(result: Result) -> Json:
    optional = {
        "adminAccess": result.admin,
        "shareID": result.share_id,
        "consumedCapacity": {name: _quantity(amount) for name, amount in result.consumed},
        "tolerations": _plain(result.tolerations),
        "bindingConditions": list(result.binding_conditions),
        "bindingFailureConditions": list(result.binding_failure_conditions),
    }
    stated = {field: value for field, value in optional.items() if value}
    return {"request": result.request, **result.device._asdict(), **stated}


def _quantity(billionths: int) -> str:
    return f"{billionths}n" if billionths % NANO else spell("storage", billionths // NANO)


def _config(claim: ResourceClaim, chosen: set[str], classes: Mapping[str, DeviceClass]) -> list[Json]:
    """An allocation's `config`: that of each class used, then the claim's own for the chosen requests."""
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
