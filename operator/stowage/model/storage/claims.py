"""PersistentVolumeClaims, and what they share with the volumes that they ask for."""

import msgspec

from stowage.model.meta import Kind, Metadata, Object, Record, Value, Wire, share
from stowage.model.quantity import Quantity, nanos, whole
from stowage.model.selectors import EVERYTHING, BadSelector, LabelSelector, Selector, selector_of

SELECTED_NODE = "volume.kubernetes.io/selected-node"


def size_of(quantity: Quantity) -> int:
    return whole("storage", nanos(quantity))


class Traits(Value, frozen=True):
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str

    def same_sort(self, other: "Traits") -> bool:
        return self.volume_mode == other.volume_mode and self.attributes_class == other.attributes_class

    def met_by(self, offered: "Traits") -> bool:
        return self.same_sort(offered) and self.access_modes <= offered.access_modes


class _Annotations(Wire, frozen=True):
    storage_class: str | None = msgspec.field(default=None, name="volume.beta.kubernetes.io/storage-class")
    bind_completed: str | None = msgspec.field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str | None = msgspec.field(default=None, name=SELECTED_NODE)


class StorageMetadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()

    def storage_class(self, stated: str | None) -> str:
        """As in Kubernetes, the beta annotation overrides `storageClassName`."""
        annotated = self.annotations.storage_class
        return share((stated or "") if annotated is None else annotated)


class Phase(Wire, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Record, frozen=True, kw_only=True):
    uid: str
    owner_uid: str | None
    storage_class: str
    size: int
    traits: Traits
    selector: Selector | None
    """What a volume's labels must match. `None` if the selector cannot be parsed."""
    volume: str
    bound: bool
    lost: bool
    deleting: bool
    selected_node: str | None
    resource_version: str
    """Kept only until the claim is bound, as we write to no other."""


class _Amount(Wire, frozen=True):
    storage: Quantity = 0


class _Resources(Wire, frozen=True):
    requests: _Amount = _Amount()


class _Spec(Wire, frozen=True):
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    storage_class_name: str | None = None
    resources: _Resources = _Resources()
    selector: LabelSelector | None = None
    volume_name: str = ""


class _ClaimObject(Object, frozen=True):
    metadata: StorageMetadata
    spec: _Spec = _Spec()
    status: Phase = Phase()


def _selector(wire: LabelSelector | None) -> Selector | None:
    try:
        return selector_of(wire) if wire else EVERYTHING
    except BadSelector:
        return None


def _read(wire: _ClaimObject) -> PersistentVolumeClaim:
    meta, spec = wire.metadata, wire.spec
    bound = bool(spec.volume_name) and meta.annotations.bind_completed is not None
    owner = meta.controller
    return PersistentVolumeClaim(
        meta.key,
        uid=meta.uid,
        owner_uid=owner.uid if owner else None,
        storage_class=meta.storage_class(spec.storage_class_name),
        size=size_of(spec.resources.requests.storage),
        traits=share(Traits(spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name or "")),
        selector=_selector(spec.selector),
        volume=spec.volume_name,
        bound=bound,
        lost=wire.status.phase == "Lost",
        deleting=meta.deletion_timestamp is not None,
        selected_node=meta.annotations.selected_node,
        resource_version="" if bound else meta.resource_version,
    )


CLAIMS = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", True, _ClaimObject, _read)
