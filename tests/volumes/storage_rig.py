"""The hand-driven engine, with the API server's and the PV controller's part in binding claims."""

from e2e.differential import storage
from e2e.differential.generate import HOST, ZONE
from stowage.model.node import NODES
from stowage.model.pod import PODS
from stowage.plugins.steps import Observation
from testbed import node, pod
from tests.core.rig import Rig


def user(name, *sources, **spec):
    return pod(name, volumes=storage.mounts(*sources), **spec)


def zoned_nodes():
    return [node(name, labels={ZONE: name}) for name in "abc"]


def local(name, host, size="1Gi", **options):
    return storage.volume(name, "local", size, at={HOST: [host]}, **options)


def merge(target, patch):
    for key, value in patch.items():
        if isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


class StorageRig(Rig):
    def claim(self, name):
        return self.objects["PersistentVolumeClaim", f"default/{name}"]

    def volume(self, name):
        return self.objects["PersistentVolume", name]

    def fits(self, *sources):
        """The nodes that a pod with these volumes fits, as one string, or else its message."""
        verdict = self.verdict(user("probe", *sources))
        return verdict if isinstance(verdict, str) else "".join(sorted(verdict))

    def accept(self, write):
        if write.kind in (PODS, NODES):
            super().accept(write)
            return
        obj = self.objects.get((write.kind.name, write.key))
        if obj is None or obj["metadata"]["resourceVersion"] != write.body["metadata"]["resourceVersion"]:
            self.answer(write, 409)
            return
        merge(obj, write.body)
        self.answer(write, 200)
        self.put(obj)

    def bind_claims(self):
        """Finish the binding of each volume that has been given to a claim."""
        for (kind, name), volume in list(self.objects.items()):
            reference = volume["spec"].get("claimRef", {}) if kind == "PersistentVolume" else {}
            claim = self.objects.get(("PersistentVolumeClaim", f"default/{reference.get('name')}"))
            if (
                claim
                and claim["metadata"]["uid"] == reference.get("uid")
                and "volumeName" not in claim["spec"]
            ):
                self.bind(reference["name"], name)

    def bind(self, claim, volume):
        patch = {"metadata": {"annotations": {storage.BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume}}
        merge(self.claim(claim), patch)
        self.put(self.claim(claim))

    def selected_node(self, claim):
        return self.claim(claim)["metadata"]["annotations"].get(storage.SELECTED_NODE)

    def provision(self, claim, host=None):
        at = {HOST: [host or self.selected_node(claim)]}
        self.put(storage.volume(f"made-{claim}", at=at, claim=claim))
        self.bind(claim, f"made-{claim}")

    def refuse(self, claim):
        del self.claim(claim)["metadata"]["annotations"][storage.SELECTED_NODE]
        self.put(self.claim(claim))

    def results(self):
        return [e.labels[0] for e in self.effects if isinstance(e, Observation) and "volume" in e.metric]
