"""Random clusters with device classes, slices, and claims both allocated and not."""

from e2e.differential import dra, generate
from e2e.differential.world import SCHEDULER, World
from testbed import ApiError, objects, wait_for

EXTENDED = "example.com/gpu"
_WITH_PLUGIN = "n0", "n3"
_GUARD = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "keep-claims-free"}}
_BINDING = "ValidatingAdmissionPolicyBinding"


def guard_claims(api, on):
    """Refuse the finalizer with which kube-scheduler begins an allocation, so that a probe takes nothing."""
    name = _GUARD["metadata"]["name"]
    rule = {"apiGroups": ["resource.k8s.io"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["resourceclaims"]}]},
        "validations": [{"expression": "!has(object.metadata.finalizers)" if on else "true"}],
    }
    api.apply({**_GUARD, "kind": "ValidatingAdmissionPolicy", "spec": spec})
    api.apply({**_GUARD, "kind": _BINDING, "spec": {"policyName": name, "validationActions": ["Deny"]}})
    protected = dra.claim("protected")
    protected["metadata"]["finalizers"] = ["example.com/keep"]

    def in_force():
        try:
            api.create(protected, dryRun="All")
        except ApiError as error:
            return name in error.message
        return False

    wait_for(lambda: in_force() == on, "the admission policy")


def allow_admin_access(api):
    api.patch(
        "Namespace", "default", {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
    )


class DeviceWorld(World):
    """`gated` adds taints, counters, binding conditions and extended resources, which 1.34 has gates for."""

    probes = 40

    def __init__(self, api, seed, *, gated=False):
        super().__init__(api, seed)
        self._gated = gated
        self._holders = {}

    def profile(self):
        """1.34 does not score by firstAvailable."""
        return {
            "schedulerName": SCHEDULER,
            "plugins": {"score": {"disabled": [{"name": "DynamicResources"}]}},
        }

    def populate(self):
        rng = self.rng
        allow_admin_access(self.api)
        guard_claims(self.api, True)
        self.nodes = [f"n{index}" for index in range(rng.randint(4, 9))]
        backing = [dra.device_class("backing", extendedResourceName=EXTENDED)] * self._gated
        self.api.create_all([*dra.CLASSES, *backing, *map(self._node, self.nodes)])
        self.api.create_all(list(map(self._gpus, self.nodes[1:])))
        self.api.create_all([dra.random_links(rng, pool) for pool in ("east", "west")])
        for _ in range(4):
            self.hold_device()

    def pod(self, name):
        return objects.pod(name, cpu=self.rng.choice(["100m", "1", "2"]), scheduler=SCHEDULER)

    def probe(self):
        rng = self.rng
        made = [
            dra.random_claim(rng, self.name("asks"), gated=self._gated) for _ in range(rng.choice([1, 1, 2]))
        ]
        names = [claim["metadata"]["name"] for claim in self.api.create_all(made)]
        if self._holders and rng.random() < 0.2:
            names.append(rng.choice(list(self._holders.values())))
        spec = {"cpu": rng.choice(["100m", "3"]), "scheduler": SCHEDULER}
        if self._gated and rng.random() < 0.4:
            spec["resources"] = {EXTENDED: rng.randint(1, 3)}
            if rng.random() < 0.6:
                return objects.pod("probe", **spec)
            # For a pod with claims of its own, 1.34 claims the extended resource even where a device plugin
            # gives it. 1.36 does not, and nor does Stowage.
            others = [{"key": "metadata.name", "operator": "NotIn", "values": [it]} for it in _WITH_PLUGIN]
            required = {"nodeSelectorTerms": [{"matchFields": others}]}
            spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
        return dra.user("probe", *names, **spec)

    def steps(self):
        ours = [self.hold_device, self.hold_device, self.free_device, self.republish, self.leave_old_slice]
        return [self.add_pod, self.remove_pod, self.relabel_node, *ours]

    def hold_device(self):
        """For a pod that is not the probe, so that neither judge would release it."""
        place = self.rng.choice(self.nodes), f"d{self.rng.randint(0, 3)}"
        if place not in self._holders:
            name = self._holders[place] = self.name("holds")
            self.api.create(dra.claim(name))
            self.api.patch(
                "ResourceClaim", name, {"status": dra.held(*place, by=["other"])}, subresource="status"
            )

    def free_device(self):
        if self._holders:
            self.api.delete("ResourceClaim", self._holders.pop(self.rng.choice(list(self._holders))))

    def republish(self):
        node = self.rng.choice(self.nodes[1:])
        self.api.patch("ResourceSlice", node, {"spec": self._gpus(node)["spec"]})

    def leave_old_slice(self):
        node = self.rng.choice(self.nodes[1:])
        self.api.create(dra.resource_slice(node, 8, name=self.name("old"), generation=0))

    def relabel_node(self):
        self.api.apply(self._node(self.rng.choice(self.nodes)))

    def _gpus(self, node):
        made = dra.random_gpus(self.rng, node, gated=self._gated)
        for device in made["spec"]["devices"] if self._gated else ():
            device |= dra.BINDING_CONDITIONS if self.rng.random() < 0.2 else {}
        return made

    def _node(self, name):
        plugin = {EXTENDED: 2} if self._gated and name in _WITH_PLUGIN else {}
        return objects.node(name, labels=generate.node_labels(self.rng), resources=plugin)
