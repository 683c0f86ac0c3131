"""A node, as far as it bears on placement."""

from functools import lru_cache

import msgspec

from stowage.model.holds import NodeTaint, Purpose, applies_to_our_pods, purpose_of
from stowage.model.meta import Kind, Metadata, Object, Owner, Record, Wire, share
from stowage.model.protection import NodeProtection
from stowage.model.quantity import Amounts, Quantity, amounts
from stowage.model.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
_VIRTUAL_LABELS = (("type", "virtual-kubelet"), ("eks.amazonaws.com/compute-type", "fargate"))
_VIRTUAL_TAINT = "virtual-kubelet.io/provider"
_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class Image(Wire, frozen=True, cache_hash=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class _Annotations(NodeProtection, frozen=True):
    avoid: str = msgspec.field(default="", name="scheduler.alpha.kubernetes.io/preferAvoidPods")


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()


class _Spec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[NodeTaint, ...] = ()


class _Status(Wire, frozen=True):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] | None = None
    images: tuple[Image, ...] = ()
    declared_features: tuple[str, ...] = ()


class NodeObject(Object, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = msgspec.field(default_factory=_Status)


class _Signature(Wire, frozen=True):
    pod_controller: Owner | None = None


class _Avoided(Wire, frozen=True):
    pod_signature: _Signature = _Signature()


class _AvoidPods(Wire, frozen=True):
    prefer_avoid_pods: tuple[_Avoided, ...] = ()


class Node(Record, frozen=True):
    uid: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    """Those that our pods are judged by, which leaves out a hard taint of our own."""
    unschedulable: bool
    avoided: frozenset[tuple[str, str]]
    """The kind and UID of each controller whose pods the node would rather not run."""
    allocatable: Amounts
    cpu_capacity: int
    memory_capacity: int
    images: tuple[Image, ...]
    declared_features: tuple[str, ...]
    protected_by: str
    """The annotation that tells autoscalers to keep this node, or an empty string."""
    stated_taints: tuple[NodeTaint, ...]
    """The whole of `spec.taints`, which can only be replaced as one, and only at `resource_version`."""
    resource_version: str

    @property
    def hold(self) -> Purpose | None:
        """What our own taint says that the node is held for."""
        return next(filter(None, map(purpose_of, self.stated_taints)), None)

    @property
    def virtual(self) -> bool:
        """Whether no machine of the user's is behind the node: it is Fargate's or a virtual kubelet's."""
        return any(self.labels.get(key) == value for key, value in _VIRTUAL_LABELS) or any(
            taint.key == _VIRTUAL_TAINT for taint in self.taints
        )

    @property
    def control_plane(self) -> bool:
        return any(key in self.labels for key in _CONTROL_PLANE_LABELS)


@lru_cache(256)
def _avoided(annotation: str) -> frozenset[tuple[str, str]]:
    try:
        entries = msgspec.json.decode(annotation, type=_AvoidPods).prefer_avoid_pods
    except (msgspec.DecodeError, RecursionError):
        return frozenset()  # A preference that cannot be read leaves the node as good as any other.
    owners = (entry.pod_signature.pod_controller for entry in entries)
    return frozenset((owner.kind, owner.uid) for owner in owners if owner)


@lru_cache(256)
def _amounts(quantities: tuple[tuple[str, Quantity], ...]) -> Amounts:
    """The nodes of one type share the result, so it must not be written to."""
    return amounts(dict(quantities))


@lru_cache(256)
def _taints_in_effect(stated: tuple[NodeTaint, ...]) -> tuple[Taint, ...]:
    return share(
        tuple(Taint(each.key, each.effect, each.value) for each in filter(applies_to_our_pods, stated))
    )


def _read(wire: NodeObject) -> Node:
    meta, status = wire.metadata, wire.status
    capacity = _amounts(
        (("cpu", status.capacity.get("cpu", 0)), ("memory", status.capacity.get("memory", 0)))
    )
    allocatable = status.capacity if status.allocatable is None else status.allocatable
    return Node(
        key=share(meta.name),
        uid=meta.uid,
        labels={key: share(value) for key, value in meta.labels.items()},
        taints=_taints_in_effect(wire.spec.taints),
        unschedulable=wire.spec.unschedulable,
        avoided=_avoided(meta.annotations.avoid),
        allocatable=_amounts(tuple(allocatable.items())),
        cpu_capacity=capacity["cpu"],
        memory_capacity=capacity["memory"],
        images=tuple(map(share, status.images)),
        declared_features=share(status.declared_features),
        protected_by=meta.annotations.protected_by(),
        stated_taints=share(wire.spec.taints),
        resource_version=meta.resource_version,
    )


NODES = Kind("Node", "v1", "nodes", False, NodeObject, _read)
