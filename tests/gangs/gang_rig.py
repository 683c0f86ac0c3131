"""The preemption tests' stage, which also serves PodGroups and lets pods finish."""

import copy
from collections import Counter

import msgspec

from stowage.model.gangs import Source
from stowage.model.pod import FINISHED_PODS, PODS
from stowage.model.pod_groups import POD_GROUPS
from testbed.gangs import RACK, gpu_node
from tests.preemption.stage import Stage


def racks(**sizes):
    """`racks(a=2, b=4)` gives the 8-GPU nodes a0, a1 and b0 to b3."""
    return [gpu_node(f"{rack}{number}", rack) for rack, size in sizes.items() for number in range(size)]


def on_nodes(members, *nodes):
    for each, name in zip(members, nodes, strict=True):
        each["spec"]["nodeName"] = name
    return members


def upstream_group(name, size, **spec):
    policy = {"gang": {"minCount": size}} if size else {"basic": {}}
    return {
        "apiVersion": "scheduling.k8s.io/v1beta1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"schedulingPolicy": policy, **spec},
    }


def affinity_to(labels, key=RACK, kind="podAffinity"):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class GangRig(Stage):
    def put(self, *objects):
        for obj in objects:
            if obj["kind"] == "PodGroup":
                self._put_as(POD_GROUPS[Source(obj["apiVersion"].partition("/")[0])], obj)
            elif obj.get("status", {}).get("phase") in ("Succeeded", "Failed"):
                # The watch of live pods shows only that the pod has gone.
                self.engine.drop(PODS, self._put_as(FINISHED_PODS, obj), self.now)
            else:
                super().put(obj)

    def _put_as(self, kind, obj):
        obj = copy.deepcopy(obj)
        obj["metadata"].setdefault("uid", f"uid-{obj['metadata']['name']}")
        record = kind.decode(msgspec.json.encode(obj))
        self.objects[kind.name, record.key] = obj
        self.engine.put(kind, record, self.now)
        return record.key

    def accept(self, write):
        if write.kind.name == "PodGroup":
            self.writes.append(write)
            group = self.objects["PodGroup", write.key]
            status = msgspec.json.encode(write.body["status"], enc_hook=lambda now: "2027-01-01T00:00:00Z")
            self.answer(write, 200)
            self.put(group | {"status": group.get("status", {}) | msgspec.json.decode(status)})
        else:
            super().accept(write)

    def restarted(self):
        return GangRig(*copy.deepcopy(list(self.objects.values())))

    def settle(self, seconds=5):
        """Run for long enough that an incomplete gang is reported. Returns the pods bound."""
        bound = {}
        for _ in range(seconds):
            bound |= self.run(1)
        return bound

    def set_phase(self, phase, *names):
        self.put(*(self.pod(name) | {"status": {"phase": phase}} for name in names))

    def delete(self, *names):
        for name in names:
            self.drop("Pod", f"default/{name}")

    def group_status(self, name):
        return self.objects["PodGroup", f"default/{name}"].get("status", {})

    def condition(self, name):
        return next(each for each in self.pod(name)["status"]["conditions"] if each["type"] == "PodScheduled")

    def message(self, name):
        return self.condition(name)["message"]

    def spread(self, bound, label=RACK):
        """How many of the bound pods are in each domain."""
        return dict(
            Counter(self.objects["Node", name]["metadata"]["labels"].get(label) for name in bound.values())
        )
