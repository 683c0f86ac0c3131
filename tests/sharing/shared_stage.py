"""The stage of the preemption tests, with an engine that shares its nodes with another scheduler."""

import copy

from stowage.model.holds import HOLD_KEY
from testbed import node, pod
from tests.preemption.stage import Stage, running

OTHER = "default-scheduler"
NO_RIGHT = 403, 'nodes "a" is forbidden: User "s" cannot patch resource "nodes" in API group ""'


def rival(name="rival", cpu=1, tried=True, **spec):
    """A pod that the other scheduler has waiting. It has reported on one that it has `tried`."""
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return pod(name, cpu, scheduler=OTHER, **spec) | {"status": {"conditions": [refusal] * tried}}


def full(names, cpus=2, **spec):
    """Nodes that are filled with pods of one CPU, such as `a0` and `a1` on `a`."""
    pods = [running(f"{name}{number}", name, **spec) for name in names for number in range(cpus)]
    return [*(node(name, cpus) for name in names), *pods]


def tainted(name, value, effect="NoSchedule", **options):
    return node(name, taints=[{"key": HOLD_KEY, "value": value, "effect": effect}], **options)


class SharedStage(Stage):
    alone = False

    @property
    def holds(self):
        return self.engine.holds

    def restarted(self):
        stage = SharedStage(*copy.deepcopy(list(self.objects.values())))
        stage.evicted = list(self.evicted)
        return stage

    def after(self, seconds):
        """Let the time pass in small steps. Returns the pods bound."""
        bound, end = {}, self.now + seconds
        while self.now < end:
            due = self.engine.next_due(self.now)
            bound |= self.run(min(end if due is None else max(due, self.now + 1e-3), end) - self.now)
        return bound

    def held(self):
        """The value of our taint, by node."""
        nodes = (obj for (kind, _), obj in self.objects.items() if kind == "Node")
        return {
            each["metadata"]["name"]: taint["value"]
            for each in nodes
            for taint in each["spec"].get("taints", ())
            if taint["key"] == HOLD_KEY
        }

    def node_writes(self):
        return [write for write in self.writes if write.kind.name == "Node"]

    def they_bind(self, name, to):
        self.put(self.pod(name) | {"spec": self.pod(name)["spec"] | {"nodeName": to}})

    def end(self, name):
        self.drop("Pod", f"default/{name}")

    def may_not_taint(self):
        self.refuse = lambda write: NO_RIGHT if write.kind.name == "Node" else None
