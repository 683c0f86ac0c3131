"""Random clusters with claims, volumes, classes, attach limits and capacity reports."""

from e2e.differential import generate, storage
from e2e.differential.world import SCHEDULER, World
from testbed import ApiError, objects, wait_for

_GUARD = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "keep-volumes-free"}}


def keep_volumes_free(api):
    """Refuse kube-scheduler's writes to volumes, so that a probe leaves them as it found them."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["persistentvolumes"]}
    allowed = "object == null || !has(object.spec.claimRef) || !has(object.spec.claimRef.uid)"
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": allowed}]}
    api.apply({**_GUARD, "kind": "ValidatingAdmissionPolicy", "spec": spec})
    spec = {"policyName": _GUARD["metadata"]["name"], "validationActions": ["Deny"]}
    api.apply({**_GUARD, "kind": "ValidatingAdmissionPolicyBinding", "spec": spec})

    def in_force():
        try:
            api.create(
                storage.volume("given", claimRef={"namespace": "a", "name": "b", "uid": "c"}), dryRun="All"
            )
        except ApiError as error:
            return _GUARD["metadata"]["name"] in error.message
        return False

    wait_for(in_force, "the admission policy")


class VolumeWorld(World):
    probes = 40

    def profile(self):
        """With no time to wait for its claims, a probe holds nothing once it has been judged."""
        arguments = {"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 0}}
        plugins = {"score": {"disabled": [{"name": "VolumeBinding"}]}}  # 1.34 has that behind a gate.
        return {"schedulerName": SCHEDULER, "pluginConfig": [arguments], "plugins": plugins}

    def populate(self):
        rng = self.rng
        keep_volumes_free(self.api)
        self.nodes = [f"n{index}" for index in range(rng.randint(4, 9))]
        self.api.create_all([self._node(name) for name in self.nodes])
        for made in storage.random_storage(rng, self.nodes):
            self._create(made)
        self.api.create_all([self.bound_pod() for _ in range(rng.randint(2, 8))])

    def pod(self, name):
        """kube-scheduler overlooks a nominated pod's ReadWriteOncePod claim, and Stowage does not."""
        claims = storage.CLAIMS[1:] if name.startswith("nominated") else storage.CLAIMS
        return objects.pod(name, scheduler=SCHEDULER, volumes=storage.random_mounts(self.rng, claims))

    def bound_pod(self):
        """Nor does it see that claim on a pod whose node is gone."""
        made = super().bound_pod()
        spec, exclusive = made["spec"], {"claimName": storage.CLAIMS[0]}
        if spec["nodeName"] not in self.nodes:
            spec["volumes"] = [it for it in spec["volumes"] if it.get("persistentVolumeClaim") != exclusive]
        return made

    def steps(self):
        others = [self.add_pod, self.remove_pod, self.nominate_pod, self.relabel_node, self.delete_storage]
        return [*others, *[self.replace_storage] * 6]

    def nominate_pod(self):
        made = self.pod(self.name("nominated"))
        made["spec"]["schedulingGates"] = [{"name": "example.com/hold"}]
        nomination = {"status": {"nominatedNodeName": self.rng.choice(self.nodes)}}
        self._patch(self.api.create(made), nomination, "status")

    def relabel_node(self):
        self.api.apply(self._node(self.rng.choice(self.nodes)))

    def replace_storage(self):
        made = storage.random_object(self.rng, self.nodes)
        self._remove(made)
        self._create(made)

    def delete_storage(self):
        """A claim or a volume that keeps its finalizer stays, and is being deleted."""
        self._remove(storage.random_object(self.rng, self.nodes), at_once=self.rng.random() < 0.5)

    def _node(self, name):
        rng = self.rng
        labels = generate.node_labels(rng)
        labels |= generate.maybe(rng, 0.3, **{storage.BETA_ZONE: rng.choice("abc")})
        labels |= generate.maybe(rng, 0.7, **{storage.REGION: "north", storage.EBS_ZONE: rng.choice("abc")})
        labels |= generate.maybe(rng, 0.7, **{"topology.gke.io/zone": rng.choice("abc")})
        return objects.node(name, labels=labels)

    def _create(self, made):
        if made["kind"] == "CSIStorageCapacity":  # Stowage adds claims up, and kube-scheduler does not.
            made = {"maximumVolumeSize": made["capacity"]} | made | {"capacity": "1Ti"}
        self.api.create(made)
        if "status" in made:
            self.api.patch(
                made["kind"], made["metadata"]["name"], {"status": made["status"]}, subresource="status"
            )

    def _remove(self, made, at_once=True):
        address = made["kind"], made["metadata"]["name"]
        if self.api.find(*address):
            self.api.delete(*address)
            if at_once and self.api.find(*address):
                self.api.patch(*address, {"metadata": {"finalizers": None}})


class ScoredVolumeWorld(VolumeWorld):
    """For a scheduler with StorageCapacityScoring. Each pool has room for all of a probe's claims."""

    probes = 20

    def profile(self):
        steep = [{"utilization": 0, "score": 2}, {"utilization": 30, "score": 10}]
        profile = super().profile() | {"plugins": {}}
        profile["pluginConfig"][0]["args"] |= generate.maybe(self.rng, 0.5, shape=steep)
        return profile

    def populate(self):
        keep_volumes_free(self.api)
        self.nodes = [f"n{index}" for index in range(6)]
        classes = [storage.storage_class(name) for name in ("fast", "slow")]
        self.api.create_all([*map(self._node, self.nodes), storage.csi_driver(), *classes])
        for name in self.nodes:
            for kind in "fast", "slow":
                size, at = f"{self.rng.randint(30, 200)}Gi", {generate.HOST: name}
                self.api.create(storage.capacity(f"{name}-{kind}", kind, size, at))

    def probe(self):
        """kube-scheduler sends the last probe's claims to a node, where only Stowage would count them."""
        for old in self.api.list("PersistentVolumeClaim"):
            self._remove(old | {"kind": "PersistentVolumeClaim"})
        rng, names = self.rng, [self.name("claim") for _ in range(self.rng.randint(1, 3))]
        sizes = rng.sample(range(1, 11), len(names))
        for name, size in zip(names, sizes, strict=True):
            self.api.create(storage.claim(name, rng.choice(["fast", "slow"]), f"{size}Gi"))
        return objects.pod("probe", scheduler=SCHEDULER, volumes=storage.mounts(*names))

    def steps(self):
        return [self.add_volume]

    def add_volume(self):
        rng, at = self.rng, {generate.HOST: [self.rng.choice(self.nodes)]}
        self._create(storage.volume(self.name("v"), "fast", f"{rng.randint(2, 40)}Gi", at=at))
