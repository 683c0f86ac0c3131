"""Causes in a pod's claims and volumes."""

from collections.abc import Iterator

import msgspec

from stowage.model.meta import Wire
from stowage.model.pod import Pod
from stowage.model.storage.claims import CLAIMS, SELECTED_NODE, PersistentVolumeClaim
from stowage.model.storage.volumes import PersistentVolume
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.inventory import Inventory, Item
from stowage.offline.selector_text import spell_selector
from stowage.offline.words import counted, some
from stowage.state.cluster import Cluster


class _Manager(Wire, frozen=True):
    time: str | None = None
    fields: msgspec.Raw = msgspec.field(default=msgspec.Raw(b"{}"), name="fieldsV1")


class _Times(Wire, frozen=True):
    creation_timestamp: str | None = None
    managed_fields: tuple[_Manager, ...] = ()


class _Claim(Wire, frozen=True):
    metadata: _Times


def awaited_claims(inventory: Inventory, cluster: Cluster, pod: Pod) -> Iterator[Cause]:
    """The pod's claims that wait for a provisioner, and not for the choice of a node."""
    for claim in _claims(cluster, pod):
        item = inventory.items[CLAIMS].get(claim.key)
        storage_class = cluster.storage.catalog.classes.get(claim.storage_class)
        if claim.bound or claim.volume or not (item and item.served):
            continue
        if storage_class is None:
            lack = (
                f"its StorageClass {claim.storage_class} does not exist"
                if claim.storage_class
                else "it has no StorageClass"
            )
            yield Cause(
                "WaitingForClaim", f"It waits for claim {claim.key}, which has no volume, and {lack}."
            )
        elif claim.selected_node or not storage_class.waits:
            where = f" on node {claim.selected_node}" if claim.selected_node else ""
            namespace = claim.key.partition("/")[0]
            yield Cause(
                "WaitingForClaim",
                f"It waits for claim {claim.key} to get a volume{where}{_since(item)}. Check that the"
                f" provisioner {storage_class.provisioner} is running, and see"
                f" `{inventory.command('-n', namespace, 'describe', 'pvc', claim.name)}`.",
            )


def volume_topology(cluster: Cluster, pod: Pod) -> Iterator[Cause]:
    """Where each of the pod's bound volumes is, if it cannot be used everywhere."""
    storage = cluster.storage
    for claim in _claims(cluster, pod):
        volume = storage.catalog.volumes.get(claim.volume) if claim.bound else None
        if volume and (place := _place(volume)):
            nodes = int((storage.can_mount(volume) & cluster.nodes.present).sum())
            count = f"That leaves {counted(nodes, 'node')}" if nodes else "The cluster has no such node"
            yield Cause(
                "VolumeTopology",
                f"Claim {claim.key} is bound to volume {volume.key}, which can be used only on nodes with"
                f" {place}." + ("" if volume.zones else f" {count}."),
            )


def _claims(cluster: Cluster, pod: Pod) -> Iterator[PersistentVolumeClaim]:
    keys = dict.fromkeys(volume.claim_key(pod.key) for volume in pod.volumes)
    return filter(None, map(cluster.storage.catalog.claims.get, keys))


def _since(item: Item) -> str:
    """The API server records when the node was selected, but `kubectl get` leaves that out of a dump."""
    times = msgspec.json.decode(item.json, type=_Claim).metadata
    for manager in times.managed_fields:
        if manager.time and SELECTED_NODE.encode() in bytes(manager.fields):
            return f", since {manager.time}"
    return f"; the claim was created at {times.creation_timestamp}"


def _place(volume: PersistentVolume) -> str:
    labels = [f"{key} in ({some(sorted(values), 8)})" for key, values in volume.zones]
    terms = [spell_selector(term) for term in volume.area]
    affinity = [" or ".join(terms)] if terms and all(terms) else []
    return " and ".join(affinity + labels)
