"""The claim that stands for a pod's extended resources on a node that has them as DRA devices (KEP-5004).

The requests and their names are those of `createRequestsAndMappings` in kube-scheduler's
extendeddynamicresources.go. The kubelet follows the mappings to give each container its devices.
"""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from stowage.model.demand import Container, is_sidecar
from stowage.model.devices.claim_spec import ClaimSpec, read_spec
from stowage.model.pod import Pod, decode_containers
from stowage.model.pod_claims import RequestMapping
from stowage.model.quantity import nanos, whole

ANNOTATION = "resource.kubernetes.io/extended-resource-claim"


class ExtendedRequests(NamedTuple):
    stated: dict[str, object]
    """The claim's spec, as it is written."""
    spec: ClaimSpec
    mappings: tuple[RequestMapping, ...]


class _Request(NamedTuple):
    name: str
    number: int


class _Use(NamedTuple):
    """One container's request for one resource."""

    position: int
    container: Container
    request: _Request


def claim_name(pod: Pod) -> str:
    """kube-scheduler has the name generated. Ours follows from the pod, so a retry makes no second claim."""
    suffix = sha256(f"{pod.key} {pod.uid}".encode()).hexdigest()[:8]
    return f"{pod.name[:200].rstrip('.-')}-extended-resources-{suffix}"


@lru_cache(1024)
def extended_requests(containers: bytes, classes: tuple[tuple[str, str], ...]) -> ExtendedRequests:
    """`containers` is a pod's `Demand.containers`. `classes` pairs each resource with its DeviceClass."""
    pod = decode_containers(containers)
    requests: list[tuple[_Request, str]] = []
    mappings: list[RequestMapping] = []
    for resource, device_class in sorted(classes):
        uses = list(_uses((*pod.init, *pod.regular), resource))
        lasting = [use for use in uses if use.position >= len(pod.init) or is_sidecar(use.container)]
        passing = [use for use in uses if use not in lasting]
        mappings += [RequestMapping(use.container.name, resource, use.request.name) for use in lasting]
        requests += [(use.request, device_class) for use in lasting]

        # An init container borrows the devices of the containers that start after it. Init containers run one
        # at a time, so those that need more all share one further request, the largest.
        borrowing = [(use, *_borrow(use, lasting)) for use in passing]
        lacking = [_Request(use.request.name, short) for use, _, short in borrowing if short > 0]
        further = [max(lacking, key=lambda request: request.number)] if lacking else []
        requests += [(request, device_class) for request in further]
        for use, borrowed, short in borrowing:
            for request in borrowed + further * (short > 0):
                mappings.append(RequestMapping(use.container.name, resource, request.name))

    listed = [
        {"name": name, "exactly": {"deviceClassName": of, "allocationMode": "ExactCount", "count": number}}
        for (name, number), of in sorted(requests)
    ]
    stated: dict[str, object] = {"devices": {"requests": listed}}
    return ExtendedRequests(stated, read_spec(msgspec.json.encode(stated))[0], tuple(mappings))


def _uses(containers: tuple[Container, ...], resource: str) -> Iterator[_Use]:
    for position, container in enumerate(containers):
        stated = container.resources.requests if container.resources else {}
        if (number := whole(resource, nanos(stated.get(resource, 0)))) > 0:
            name = f"container-{position}-request-{sorted(stated).index(resource)}"
            yield _Use(position, container, _Request(name, number))


def _borrow(use: _Use, lasting: list[_Use]) -> tuple[list[_Request], int]:
    """The later requests whose devices an init container uses, and how many devices it still lacks."""
    borrowed, short = [], use.request.number
    for later in lasting:
        if later.position > use.position and short > 0:
            borrowed.append(later.request)
            short -= later.request.number
    return borrowed, short
