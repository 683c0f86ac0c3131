"""What the controllers of volumes, device claims and budgets do in answer to a scheduler, done at once."""

import msgspec

from stowage.model.budgets import BUDGETS, Budget
from stowage.model.devices.claims import CLAIMS as DEVICE_CLAIMS
from stowage.model.devices.claims import ResourceClaim
from stowage.model.node import NODES
from stowage.model.pod import Pod
from stowage.model.storage.claims import CLAIMS, PersistentVolumeClaim
from stowage.model.storage.classes import CLASSES
from stowage.model.storage.csi import CAPACITIES, CSI_NODES, UNLIMITED
from stowage.model.storage.volumes import VOLUMES, PersistentVolume
from stowage.offline.admission.fields import Manifest
from stowage.offline.admission.objects import BIND_COMPLETED
from stowage.offline.inventory import Item
from stowage.offline.replicas import Made
from stowage.offline.simulation.store import Store


class _Driver(msgspec.Struct, rename="camel"):
    name: str = ""
    topology_keys: object = None


class _Drivers(msgspec.Struct):
    drivers: tuple[_Driver, ...] | None = None


class _CsiNode(msgspec.Struct):
    spec: _Drivers = msgspec.field(default_factory=_Drivers)


def make(store: Store, needs: Made) -> None:
    """What a workload's controller makes ahead of a pod."""
    for kind, item in needs:
        if not store.get(kind, item.record.key):
            store.put(kind, item)
            if kind is CLAIMS:
                on_claim(store, item.record)


def on_volume(store: Store, volume: PersistentVolume) -> None:
    """Complete the binding of a volume that has been given to a claim."""
    claim = store.get(CLAIMS, volume.claim.key) if volume.claim else None
    if claim and not claim.record.bound:
        bound = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume.key}}
        store.patch(CLAIMS, claim, bound)


def on_claim(store: Store, claim: PersistentVolumeClaim) -> None:
    """Provision for a claim whose node has been chosen, or whose class waits for none."""
    found = store.get(CLASSES, claim.storage_class)
    if claim.volume or not found or not found.record.area or (found.record.waits and not claim.selected_node):
        return
    driver, (namespace, _, name) = found.record.provisioner, claim.key.partition("/")
    volume = f"provisioned.{namespace}.{name}"
    spec: Manifest = {
        "storageClassName": claim.storage_class,
        "capacity": {"storage": claim.size},
        "accessModes": sorted(claim.traits.access_modes),
        "claimRef": {"namespace": namespace, "name": name, "uid": claim.uid},
        "csi": {"driver": driver, "volumeHandle": volume},
    }
    if topology := _topology(store, driver, claim.selected_node or ""):
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": topology}]}}
    _report_less_space(store, claim)
    on_volume(store, store.create(VOLUMES, {"metadata": {"name": volume}, "spec": spec}).record)


def _report_less_space(store: Store, claim: PersistentVolumeClaim) -> None:
    """The driver reports what is left once it has made the claim's volume."""
    item = store.get(CAPACITIES, store.cluster.storage.capacities.report_of(claim))
    if item and item.record.total < UNLIMITED:
        left = max(item.record.total - claim.size, 0)
        store.patch(CAPACITIES, item, {"capacity": left, "maximumVolumeSize": min(left, item.record.largest)})


def _topology(store: Store, driver: str, node_name: str) -> list[Manifest]:
    """A new volume is reached from the nodes that agree with its first in the driver's topology labels."""
    node, csi_node = store.get(NODES, node_name), store.get(CSI_NODES, node_name)
    if not node or not csi_node:
        return []
    drivers = msgspec.json.decode(csi_node.json, type=_CsiNode).spec.drivers or ()
    keys = next((each.topology_keys for each in drivers if each.name == driver), None)
    shared = (each for each in node.record.labels.items() if isinstance(keys, list) and each[0] in keys)
    return [{"key": key, "operator": "In", "values": [value]} for key, value in shared]


def on_new_claim(store: Store, manifest: Manifest) -> None:
    metadata = manifest["metadata"]
    identity = {"uid": f"{metadata['namespace']}/{metadata['name']}", "resourceVersion": "1"}
    store.create(DEVICE_CLAIMS, manifest | {"metadata": metadata | identity})


def on_allocation(store: Store, item: Item) -> None:
    """The drivers report the binding conditions of a claim's devices as met."""
    claim: ResourceClaim = item.record
    if claim.allocation and claim.awaited:
        devices = [
            result.device._asdict()
            | {"conditions": [{"type": name, "status": "True"} for name in result.binding_conditions]}
            for result in claim.allocation.results
        ]
        store.patch(DEVICE_CLAIMS, item, {"status": {"devices": devices}})


def on_eviction(store: Store, budgets: list[Budget]) -> None:
    """The victim is not replaced, so each budget that covered it allows one disruption fewer."""
    for budget in budgets:
        if budget.allowed > 0 and (item := store.get(BUDGETS, budget.key)):
            store.patch(BUDGETS, item, {"status": {"disruptionsAllowed": budget.allowed - 1}})


def on_pod_gone(store: Store, pod: Pod) -> None:
    """Take the pod off its device claims, and free the devices of those that it alone used."""
    for key in pod.claim_keys():
        claim = store.get(DEVICE_CLAIMS, key)
        if claim and claim.record.reserved_for(pod.uid):
            others = [each for each in claim.record.consumers if each.uid != pod.uid]
            status = {"reservedFor": others} if others else {"reservedFor": None, "allocation": None}
            store.patch(DEVICE_CLAIMS, claim, {"status": status})
