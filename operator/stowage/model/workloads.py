"""Namespaces, Services and controllers: the objects that say which pods belong together."""

import msgspec

from stowage.model.meta import Kind, Metadata, Object, Owner, Record, Wire
from stowage.model.selectors import (
    EVERYTHING,
    BadSelector,
    LabelSelector,
    Selector,
    equal_to,
    integer,
    selector_of,
)


class Namespace(Record, frozen=True):
    labels: dict[str, str]


class Service(Record, frozen=True):
    selector: Selector


class Controller(Record, frozen=True):
    selector: Selector
    replicas: int
    owner: Owner | None = None
    """Its own controller, such as a ReplicaSet's Deployment."""
    rolling_out: bool = False
    """It is a StatefulSet with pods of an old revision."""
    parallel: bool = False
    """It is a StatefulSet that creates its pods without waiting for the earlier ones to be Ready."""
    revision: int | None = None
    """The number that a Deployment has given this ReplicaSet. The highest is the one being rolled out."""
    min_ready_seconds: int = 0
    """How long a pod must be Ready before it counts. A Deployment hands its own on to its ReplicaSet."""
    node_name: str = ""
    """The `nodeName` in its pod template. Such pods go straight to that node, past every scheduler."""


class _TemplateSpec(Wire, frozen=True):
    node_name: str = ""


class _Template(Wire, frozen=True):
    spec: _TemplateSpec = _TemplateSpec()


class _MapSpec(Wire, frozen=True):
    selector: dict[str, str] = {}
    replicas: int = 1
    min_ready_seconds: int = 0
    template: _Template = _Template()


class _SelectsByMap(Object, frozen=True):
    spec: _MapSpec = msgspec.field(default_factory=_MapSpec)


class _ExpressionSpec(Wire, frozen=True):
    selector: LabelSelector | None = None
    replicas: int = 1
    pod_management_policy: str = ""
    min_ready_seconds: int = 0
    template: _Template = _Template()


class _SetStatus(Wire, frozen=True):
    replicas: int = 0
    updated_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""


class _SetAnnotations(Wire, frozen=True):
    revision: object = msgspec.field(default="", name="deployment.kubernetes.io/revision")


class _SetMetadata(Metadata, frozen=True):
    annotations: _SetAnnotations | None = None


class _SelectsByExpression(Object, frozen=True):
    metadata: _SetMetadata
    spec: _ExpressionSpec = _ExpressionSpec()
    status: _SetStatus = _SetStatus()


def _namespace(wire: Object) -> Namespace:
    return Namespace(wire.metadata.key, wire.metadata.labels)


def _service(wire: _SelectsByMap) -> Service:
    return Service(wire.metadata.key, equal_to(wire.spec.selector))


def _replication_controller(wire: _SelectsByMap) -> Controller:
    spec = wire.spec
    return Controller(
        wire.metadata.key,
        equal_to(spec.selector),
        spec.replicas,
        min_ready_seconds=spec.min_ready_seconds,
        node_name=spec.template.spec.node_name,
    )


def _set(wire: _SelectsByExpression) -> Controller:
    try:
        selector = selector_of(wire.spec.selector) if wire.spec.selector else EVERYTHING
    except BadSelector:
        selector = EVERYTHING  # It then adds nothing to its pods' implicit spreading, as in kube-scheduler.
    meta, status = wire.metadata, wire.status
    # Under the OnDelete strategy `currentRevision` may stay behind after every pod has been replaced.
    rolling_out = (
        status.current_revision != status.update_revision and status.updated_replicas < status.replicas
    )
    parallel = wire.spec.pod_management_policy == "Parallel"
    revision = integer(str(meta.annotations.revision)) if meta.annotations else None
    return Controller(
        meta.key,
        selector,
        wire.spec.replicas,
        meta.controller,
        rolling_out,
        parallel,
        revision,
        wire.spec.min_ready_seconds,
        wire.spec.template.spec.node_name,
    )


NAMESPACES = Kind("Namespace", "v1", "namespaces", False, Object, _namespace)
SERVICES = Kind("Service", "v1", "services", True, _SelectsByMap, _service)
CONTROLLERS = (
    Kind(
        "ReplicationController", "v1", "replicationcontrollers", True, _SelectsByMap, _replication_controller
    ),
    Kind("ReplicaSet", "apps/v1", "replicasets", True, _SelectsByExpression, _set),
    Kind("StatefulSet", "apps/v1", "statefulsets", True, _SelectsByExpression, _set),
)
CONTROLLER_KINDS = frozenset(kind.name for kind in CONTROLLERS)
