"""What users and controllers do to the cluster: a few nodes, and more pods than they can hold."""

from e2e.differential import dra, storage
from e2e.differential.generate import HOST, REQUIRED, ZONE, maybe
from testbed import node, pod, policy
from tests.simulation import rules
from tests.simulation.server import merged

NODES = {"n0": ("a", 2), "n1": ("a", 3), "n2": ("b", 2), "n3": ("c", 1)}
"""A name keeps its zone and its CPUs, so that only a scheduler can overfill a node."""
_PODS = [f"p{number}" for number in range(14)]
_FEATURES = "ports", "apart", "together", "spread", "priorities", "volumes", "devices", "rival", "policies"


class World:
    def __init__(self, rng, server, preempting=False):
        """With `preempting`, the first pods are bound and have no priority, and most later ones have one."""
        self._preempting, self._begun = preempting, False
        self._rng, self._server, self._objects = rng, server, server.objects
        self.features = {name for name in _FEATURES if rng.random() < 0.33}
        """Each history has only some, so that those meet often."""
        for name in NODES:
            server.store(self._node(name))
        if "volumes" in self.features:
            server.store(storage.storage_class("local", storage.STATIC))
            server.store(storage.storage_class("made"))
            for name in rng.sample(list(NODES), 3):
                server.store(storage.volume(f"disk-{name}", "local", at={HOST: [name]}))
        if "devices" in self.features:
            server.store(dra.device_class())
            for name in rng.sample(list(NODES), 2):
                server.store(dra.resource_slice(name, 2))

    def change(self):
        self._begun = True
        actions = self.add_pod, self._end_pod, self._edit_pod, self._edit_node, self._edit_policy
        self._rng.choices(actions, [9, 3, 2, 2, "policies" in self.features])[0]()

    def add_pod(self):
        """One that exists is deleted first, and so made again under its name."""
        name = self._rng.choice(_PODS)
        if old := self._objects["Pod"].get(name):
            self._server.remove(old)
        made = self.pod(name)
        rival = "rival" in self.features and self._rng.random() < 0.3
        if (rival or (self._preempting and not self._begun)) and not any(rules.claims(made)):
            fitting = [each for each in NODES if not rules.objection(self._objects, made, each)]
            if fitting:
                made["spec"] |= {"nodeName": self._rng.choice(fitting)} | (
                    {"schedulerName": "rival"} if rival else {}
                )
        self._server.store(made)
        for kind, claim in rules.claims(made):
            if claim not in self._objects[kind]:
                self._server.store(self._claim(kind, claim))

    def pod(self, name):
        rng = self._rng

        def wants(feature, chance=0.35):
            return feature in self.features and rng.random() < chance

        def term(key):
            return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": rng.choice("xy")}}}

        made = pod(
            name,
            rng.choice(["500m", "1000m", "1000m", "2000m"]),
            labels={"app": rng.choice("xy")},
            affinity={},
        )
        spec, claim = made["spec"], name if rng.random() < 0.8 else "shared"
        spec |= maybe(rng, 0.15, nodeSelector={"pool": "blue"}, tolerations=[{"operator": "Exists"}])
        if wants("ports"):
            spec["containers"][0]["ports"] = [{"hostPort": 80}]
        if wants("apart"):
            spec["affinity"]["podAntiAffinity"] = {REQUIRED: [term(rng.choice([HOST, ZONE]))]}
        if wants("together"):
            spec["affinity"]["podAffinity"] = {REQUIRED: [term(ZONE)]}
        if wants("spread", 0.5):
            spec["topologySpreadConstraints"] = [
                term(ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            ]
        if (self._begun and rng.random() < 0.8) if self._preempting else wants("priorities", 0.5):
            spec["priority"] = rng.choice([10, 20])
        if wants("volumes", 0.5):
            spec["volumes"] = storage.mounts(claim)
        if wants("devices", 0.5):
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": claim}]
        if wants("policies", 0.5):
            spec["schedulerName"] = "packed"
        return made

    def chores(self, *, reliable=False):
        """What the kubelets and controllers have yet to do, each as a function."""
        server, pods = self._server, self._objects["Pod"].values()
        for each in pods:
            if "deletionTimestamp" in each["metadata"]:
                yield lambda each=each: server.remove(each)
        for each in self._objects["PersistentVolumeClaim"].values():
            if "volumeName" not in each["spec"]:
                yield from self._volume_chores(each, reliable)
                continue
            for name in rules.volumes_of(self._objects, each):
                if name != each["spec"]["volumeName"]:
                    spare = self._objects["PersistentVolume"][name]
                    yield lambda spare=spare: server.patch(spare, {"spec": {"claimRef": None}})
        living = {each["metadata"]["uid"] for each in pods}
        for each in self._objects["ResourceClaim"].values():
            users = each.get("status", {}).get("reservedFor", [])
            if (left := [user for user in users if user["uid"] in living]) != users:
                freed = {"metadata": {"finalizers": None}, "status": None}
                patch = {"status": {"reservedFor": left}} if left else freed
                yield lambda each=each, patch=patch: server.patch(each, patch)

    def _volume_chores(self, claim, reliable):
        server, meta = self._server, claim["metadata"]
        if volumes := rules.volumes_of(self._objects, claim):
            done = {"annotations": {storage.BIND_COMPLETED: "yes"}}
            yield lambda: server.patch(claim, {"metadata": done, "spec": {"volumeName": volumes[0]}})
        elif selected := meta["annotations"].get(storage.SELECTED_NODE):
            made = storage.volume(meta["uid"], "made", at={ZONE: [NODES[selected][0]]}, claim=meta["name"])
            yield lambda: server.store(merged(made, {"spec": {"claimRef": {"uid": meta["uid"]}}}))
            if not reliable:
                yield lambda: server.patch(
                    claim, {"metadata": {"annotations": {storage.SELECTED_NODE: None}}}
                )

    def _claim(self, kind, name):
        if kind == "ResourceClaim":
            return dra.claim(name, dra.option(self._rng.choice([1, 1, 2])))
        return storage.claim(name, self._rng.choice(["local", "made"]))

    def _node(self, name):
        rng, (zone, cpu) = self._rng, NODES[name]
        spec = maybe(rng, 0.15, unschedulable=True, taints=[{"key": "kept", "effect": "NoSchedule"}])
        return node(name, cpu, pods=4, labels={ZONE: zone, "pool": rng.choice(["blue", "red"])}, **spec)

    def _some_pod(self):
        pods = list(self._objects["Pod"].values())
        return self._rng.choice(pods) if pods else None

    def _end_pod(self):
        if chosen := self._some_pod():
            self._rng.choice([self._server.remove, self._server.delete_gracefully])(chosen)

    def _edit_pod(self):
        """An idle change, a new toleration, or a restore of etcd from before the binding."""
        chosen, roll = self._some_pod(), self._rng.random()
        if chosen and roll < 0.7:
            self._server.store(chosen)
        elif chosen and roll < 0.85:
            self._server.patch(chosen, {"spec": {"tolerations": [{"operator": "Exists"}]}})
        elif chosen and "deletionTimestamp" not in chosen["metadata"]:
            self._server.patch(chosen, {"spec": {"nodeName": None}, "status": None})

    def revive_pod(self):
        """A restore of etcd from before a deletion."""
        if leaving := [
            each for each in self._objects["Pod"].values() if "deletionTimestamp" in each["metadata"]
        ]:
            self._server.patch(
                self._rng.choice(leaving), {"metadata": {"deletionTimestamp": None}, "status": None}
            )

    def _edit_node(self):
        name = self._rng.choice(list(NODES))
        if (old := self._objects["Node"].get(name)) and self._rng.random() < 0.3:
            self._server.remove(old)
        else:
            self._server.store(self._node(name))

    def _edit_policy(self):
        if (old := self._objects["SchedulingPolicy"].get("packed")) and self._rng.random() < 0.4:
            self._server.remove(old)
        else:
            self._server.store(policy("packed", self._rng.choice(["MostAllocated", "LeastStranded"])))
