"""What a pod's containers take from a node: resources, host ports, images and features of its kubelet."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from stowage.model.meta import Value, Wire
from stowage.model.pod_claims import ClaimCost
from stowage.model.quantity import Amounts, Quantity, is_hugepages, nanos, whole

ANY_ADDRESS = "0.0.0.0"
_Nanos = dict[str, int]
_STAND_INS: _Nanos = {"cpu": nanos("100m"), "memory": nanos("200Mi")}
"""What scoring charges a container that lacks the request, so that such pods do not look free."""


class Named(Wire, frozen=True):
    name: str = ""


class Resources(Wire, frozen=True):
    requests: dict[str, Quantity] = {}
    claims: tuple[Named, ...] = ()
    limits: dict[str, Quantity] = {}


class _Port(Wire, frozen=True):
    host_port: int = 0
    protocol: str = ""
    host_ip: str = msgspec.field(default="", name="hostIP")


class _RestartRule(Wire, frozen=True):
    action: str = ""


class _Mount(Wire, frozen=True):
    bind_mount_options: tuple[str, ...] = ()


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: Resources | None = None
    ports: tuple[_Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[_RestartRule, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}


class Containers(Wire, frozen=True, array_like=True):
    """Every field of a pod that its demand follows from."""

    regular: tuple[Container, ...]
    init: tuple[Container, ...]
    pod_level: Resources | None
    overhead: dict[str, Quantity]
    statuses: tuple[ContainerStatus, ...]
    resize_infeasible: bool
    pod_status: ContainerStatus | None = None
    """What the node holds for the pod as a whole, devices' shares included."""
    host_network_in_user_namespace: bool = False
    image_volumes: tuple[str, ...] = ()


class HostPort(Value, frozen=True):
    protocol: str
    number: int
    address: str

    def clashes(self, other: "HostPort") -> bool:
        return (self.protocol, self.number) == (other.protocol, other.number) and (
            self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        )


class Demand(msgspec.Struct, frozen=True, gc=False):
    requests: Amounts
    """What the pod holds on its node, its `pods` slot included. No amount is zero."""
    scored_placed: Amounts
    """The cpu and memory that it weighs in scores once it is on a node."""
    scored_incoming: Amounts
    """What it weighs in the strategy's score while it is being placed."""
    ports: tuple[HostPort, ...]
    images: tuple[str, ...]
    features: tuple[str, ...] = ()
    """What the node must list in `status.declaredFeatures`."""
    image_volumes: tuple[str, ...] = ()
    containers: bytes = b""
    """The pod's `Containers` as JSON, if one asks for an extended resource: that may need a claim."""
    limits: Amounts = {}
    """What a ResourceQuota charges it under `limits`."""


def _parse(quantities: Mapping[str, Quantity]) -> _Nanos:
    return {name: max(nanos(quantity), 0) for name, quantity in quantities.items()}


def _sum(first: _Nanos, second: _Nanos) -> _Nanos:
    return first | {name: first.get(name, 0) + amount for name, amount in second.items()}


def _peak(first: _Nanos, second: _Nanos) -> _Nanos:
    return first | {name: max(first.get(name, 0), amount) for name, amount in second.items()}


def is_sidecar(container: Container) -> bool:
    return container.restart_policy == "Always"


def _held(status: ContainerStatus | None) -> _Nanos | None:
    """What the node has granted or put in force, which during a resize is not what the spec asks."""
    if status is None or status.resources is None:
        return None
    return _peak(_parse(status.resources.requests), _parse(status.allocated_resources))


def _container_total(pod: Containers, stand_ins: _Nanos) -> _Nanos:
    """The most that the containers need at one time: while an init container runs, or after them all."""
    statuses = {status.name: status for status in pod.statuses}

    def requests(container: Container, resizable: bool) -> _Nanos:
        wanted = _parse(container.resources.requests) if container.resources else {}
        if resizable and (held := _held(statuses.get(container.name))) is not None:
            wanted = held if pod.resize_infeasible else _peak(wanted, held)
        return stand_ins | wanted

    return _most_at_once(pod, requests)


def _most_at_once(pod: Containers, amounts: Callable[[Container, bool], _Nanos]) -> _Nanos:
    """`amounts` is given each container, and whether that one keeps running."""
    running: _Nanos = {}
    starting: _Nanos = {}
    for container in pod.init:
        during = _sum(running, amounts(container, is_sidecar(container)))
        starting = _peak(starting, during)
        if is_sidecar(container):
            running = during
    for container in pod.regular:
        running = _sum(running, amounts(container, True))
    return _peak(running, starting)


def _limits(pod: Containers) -> Amounts:
    def stated(resources: Resources | None) -> _Nanos:
        return _parse(resources.limits) if resources else {}

    limits = _most_at_once(pod, lambda container, _: stated(container.resources)) | stated(pod.pod_level)
    overhead = _parse(pod.overhead)
    return {name: whole(name, amount + overhead.get(name, 0)) for name, amount in limits.items() if amount}


def _host_ports(pod: Containers) -> tuple[HostPort, ...]:
    lasting = (*filter(is_sidecar, pod.init), *pod.regular)
    return tuple(
        HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS)
        for container in lasting
        for port in container.ports
        if port.host_port > 0
    )


def _features(pod: Containers) -> Iterator[str]:
    containers = (*pod.init, *pod.regular)
    if any(rule.action == "RestartAllContainers" for it in containers for rule in it.restart_policy_rules):
        yield "RestartAllContainersOnContainerExits"
    if any(mount.bind_mount_options for it in containers for mount in it.volume_mounts):
        yield "VolumeBindMountOptions"
    if pod.host_network_in_user_namespace:
        yield "UserNamespacesHostNetworkSupport"


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"


def _pod_level(pod: Containers) -> _Nanos:
    stated = _parse(pod.pod_level.requests) if pod.pod_level else {}
    return {name: amount for name, amount in stated.items() if name in _STAND_INS or is_hugepages(name)}


def _claimed(costs: Iterable[ClaimCost]) -> _Nanos:
    total: _Nanos = {}
    for cost in costs:
        total = _sum(total, {take.resource: take.total(len(cost.containers)) for take in cost.takes})
    return total


def container_requests(pod: Containers) -> Amounts:
    return {name: whole(name, amount) for name, amount in _container_total(pod, {}).items() if amount}


def overrun(pod: Containers, costs: Iterable[ClaimCost]) -> str:
    """A resource of which containers and devices together need more than the pod-level request, if any."""
    containers, budget = _container_total(pod, {}), _pod_level(pod)
    for name, amount in _claimed(costs).items():
        if name in budget and containers.get(name, 0) + amount > budget[name]:
            return name
    return ""


def demand_of(pod: Containers, costs: Iterable[ClaimCost] = ()) -> Demand:
    overhead, pod_level, claimed = _parse(pod.overhead), _pod_level(pod), _claimed(costs)
    held = _held(pod.pod_status) or {}

    def total(stand_ins: _Nanos, override: _Nanos) -> Amounts:
        wanted = _sum(_container_total(pod, stand_ins), claimed) | override
        summed = _sum(wanted | held if pod.resize_infeasible else _peak(wanted, held), overhead)
        return {name: whole(name, amount) for name, amount in summed.items()}

    requests = total({}, pod_level)
    # kube-scheduler 1.34 reads pod-level requests to score the pods on a node, but not the incoming one.
    placed = incoming = total(_STAND_INS, {})
    if pod_level:
        placed = total(
            {name: amount for name, amount in _STAND_INS.items() if name not in requests}, pod_level
        )
    return Demand(
        requests={name: amount for name, amount in requests.items() if amount} | {"pods": 1},
        scored_placed={name: placed.get(name, 0) for name in _STAND_INS},
        scored_incoming=incoming,
        ports=_host_ports(pod),
        images=tuple(_tagged(container.image) for container in (*pod.init, *pod.regular)),
        features=tuple(_features(pod)),
        image_volumes=tuple(map(_tagged, pod.image_volumes)),
        containers=msgspec.json.encode(pod)
        if any("/" in name for name in _container_total(pod, {}))
        else b"",
        limits=_limits(pod),
    )
