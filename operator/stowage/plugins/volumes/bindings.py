"""The two ways to have a claim bound: give it a volume, or tell its provisioner the node.

Either is one write, which holds only for the version of the object that we saw. So whatever the watch has yet
to show, and whatever other schedulers do, no volume goes to two claims and no claim to two nodes.
"""

from abc import ABC, abstractmethod

from stowage.model.storage.claims import CLAIMS, SELECTED_NODE, PersistentVolumeClaim
from stowage.model.storage.volumes import VOLUMES, ClaimRef, PersistentVolume
from stowage.model.writes import Verb, Write
from stowage.state.storage.catalog import Catalog, only_version_differs


class Binding(ABC):
    def __init__(self, catalog: Catalog, claim: PersistentVolumeClaim) -> None:
        self._catalog, self.claim = catalog, claim
        self.written: PersistentVolumeClaim | PersistentVolume | None = None
        """The record that our last write was made against, if that write may have succeeded."""

    def lagging(self) -> bool:
        """Whether the watch has yet to show the outcome of our write."""
        return self.written is not None and self.target() == self.written

    @abstractmethod
    def target(self) -> PersistentVolumeClaim | PersistentVolume | None:
        """The object that is written to, as the watch has it."""

    @abstractmethod
    def write(self) -> Write | None:
        """What is still to be written: nothing once it is done, or can no longer be."""

    @abstractmethod
    def broken(self) -> str:
        """Why the watch shows that what we asked for does not hold, if so."""

    @abstractmethod
    def assume(self) -> None: ...

    @abstractmethod
    def release(self) -> None: ...


class StaticBinding(Binding):
    def __init__(self, catalog: Catalog, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
        super().__init__(catalog, claim)
        self._chosen = volume

    def assume(self) -> None:
        self._catalog.assume_volume(self._chosen.key, self.claim.key)

    def target(self) -> PersistentVolume | None:
        return self._catalog.volumes.get(self._chosen.key)

    def write(self) -> Write | None:
        volume, claim = self.target(), self.claim
        if not volume or not only_version_differs(self._chosen, volume):
            return None
        if volume.claim == ClaimRef(claim.key, claim.uid):
            return None
        metadata: dict[str, object] = {"resourceVersion": volume.resource_version}
        if volume.claim is None:  # Lets the PV controller free the volume if the claim binds elsewhere.
            metadata["annotations"] = {"pv.kubernetes.io/bound-by-controller": "yes"}
        namespace, _, name = claim.key.partition("/")
        reference = {
            "apiVersion": "v1",
            "kind": CLAIMS.name,
            "namespace": namespace,
            "name": name,
            "uid": claim.uid,
        }
        return Write(Verb.MERGE, VOLUMES, volume.key, {"metadata": metadata, "spec": {"claimRef": reference}})

    def broken(self) -> str:
        volume = self.target()
        if volume and volume.claim and volume.claim.names(self.claim):
            return ""
        return f'persistentvolume "{self._chosen.key}" is no longer free for PVC "{self.claim.name}"'

    def release(self) -> None:
        self._catalog.forget_volume(self._chosen.key, self.claim.key)


class Provisioning(Binding):
    def __init__(self, catalog: Catalog, claim: PersistentVolumeClaim, node: str) -> None:
        super().__init__(catalog, claim)
        self._node = node

    def assume(self) -> None:
        self._catalog.assume_node(self.claim.key, self._node)

    def target(self) -> PersistentVolumeClaim | None:
        return self._catalog.claims.get(self.claim.key)

    def write(self) -> Write | None:
        claim = self.target()
        if not claim or claim.selected_node is not None or claim.volume or claim.deleting:
            return None
        if claim.uid != self.claim.uid or self.claim.selected_node is not None:
            return None
        metadata = {"resourceVersion": claim.resource_version, "annotations": {SELECTED_NODE: self._node}}
        return Write(Verb.MERGE, CLAIMS, claim.key, {"metadata": metadata})

    def broken(self) -> str:
        """A provisioner refuses a node by taking the annotation off."""
        claim = self.target()
        if claim and (claim.selected_node == self._node or claim.volume):
            return ""
        return f'provisioning failed for PVC "{self.claim.name}"'

    def release(self) -> None:
        self._catalog.forget_node(self.claim.key, self._node)
