"""PersistentVolumes."""

from collections.abc import Mapping
from typing import NamedTuple

from stowage.model.meta import Identity, Kind, Object, Record, Wire, share
from stowage.model.node import ZONE
from stowage.model.node_selection import NodeSelector
from stowage.model.quantity import Quantity
from stowage.model.selectors import Labels, labels_of
from stowage.model.storage.areas import Area, affinity_area
from stowage.model.storage.claims import PersistentVolumeClaim, Phase, StorageMetadata, Traits, size_of
from stowage.model.storage.in_tree import (
    BETA_REGION,
    BETA_ZONE,
    REGION,
    ZONE_SEPARATOR,
    Handle,
    InTreeSources,
    migrated_area,
)

ZONE_LABELS = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}
"""Each with the node label that stands in for it where it is missing."""

Zones = tuple[tuple[str, frozenset[str]], ...]


class ClaimRef(NamedTuple):
    key: str
    uid: str
    """Empty where a user has set the volume aside for whichever claim has that name."""

    def names(self, claim: PersistentVolumeClaim) -> bool:
        return self.key == claim.key and self.uid in ("", claim.uid)


class PersistentVolume(Record, frozen=True, kw_only=True):
    labels: Labels
    storage_class: str
    size: int
    traits: Traits
    area: Area
    migrated: tuple[str, Area] | None
    """An in-tree plugin, and the volume's area on the nodes that have handed that plugin over to CSI."""
    zones: Zones
    handle: Handle | None
    is_csi: bool
    claim: ClaimRef | None
    available: bool
    """Any claim may take it."""
    deleting: bool
    resource_version: str
    """Kept only until the volume is given to a claim, as we write to no other."""
    on_host: bool = False
    """A `local` or `hostPath` volume, whose data is on one node."""


class _Csi(Wire, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _Affinity(Wire, frozen=True):
    required: NodeSelector | None = None


class _Spec(InTreeSources, frozen=True):
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    storage_class_name: str | None = None
    capacity: dict[str, Quantity] | None = None
    node_affinity: _Affinity = _Affinity()
    claim_ref: Identity | None = None
    csi: _Csi | None = None
    local: object = None
    host_path: object = None


class _VolumeObject(Object, frozen=True):
    metadata: StorageMetadata
    spec: _Spec = _Spec()
    status: Phase = Phase()


def _zones(labels: Mapping[str, str]) -> Zones:
    """A list with an empty entry says nothing."""
    lists = ((key, frozenset(labels.get(key, "").split(ZONE_SEPARATOR))) for key in ZONE_LABELS)
    return share(tuple((key, values) for key, values in lists if "" not in values))


def _read(wire: _VolumeObject) -> PersistentVolume:
    meta, spec = wire.metadata, wire.spec
    area, plugin = affinity_area(spec.node_affinity.required), spec.plugin()
    migrated = None
    if plugin and plugin.zone_label:
        migrated = share((plugin.name, migrated_area(area, meta.labels, plugin.zone_label)))
    claim = ClaimRef(spec.claim_ref.key, spec.claim_ref.uid) if spec.claim_ref else None
    deleting = meta.deletion_timestamp is not None
    return PersistentVolume(
        meta.name,
        labels=labels_of(meta.labels),
        storage_class=meta.storage_class(spec.storage_class_name),
        size=size_of((spec.capacity or {}).get("storage", 0)),
        traits=share(Traits(spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name or "")),
        area=area,
        migrated=migrated,
        zones=_zones(meta.labels),
        handle=(share(spec.csi.driver), spec.csi.volume_handle) if spec.csi else spec.handle(meta.labels),
        is_csi=spec.csi is not None,
        claim=claim,
        available=wire.status.phase == "Available" and not claim and not deleting,
        deleting=deleting,
        resource_version="" if claim and claim.uid else meta.resource_version,
        on_host=spec.local is not None or spec.host_path is not None,
    )


VOLUMES = Kind("PersistentVolume", "v1", "persistentvolumes", False, _VolumeObject, _read)
