"""An engine driven by hand: plain objects go in, the clock is a number, and the test gives the replies."""

import copy
from itertools import count

import msgspec

from stowage.engine.cycle import judge
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.effects import Fault, Unplaced
from stowage.engine.engine import Engine
from stowage.model.kinds import KINDS
from stowage.model.writes import Reply, Write

_KINDS = {kind.name: kind for kind in KINDS}


class Rig:
    alone = True
    """Set it to False in a subclass, for an engine that gives way to other schedulers and taints nodes."""

    def __init__(self, *objects):
        self.engine, self.now = Engine(alone=self.alone), 0.0
        self.objects, self.effects = {}, []
        self._versions = count(1)
        self.put(*objects)

    def put(self, *objects):
        """Store each under a new version, as a watch would deliver it."""
        for obj in map(copy.deepcopy, objects):
            version, kind = str(next(self._versions)), _KINDS[obj["kind"]]
            obj["metadata"].setdefault("uid", f"uid-{version}")
            obj["metadata"]["resourceVersion"] = version
            record = kind.decode(msgspec.json.encode(obj))
            self.objects[kind.name, record.key] = obj
            self.engine.put(kind, record, self.now)

    def drop(self, kind, key):
        del self.objects[kind, key]
        self.engine.drop(_KINDS[kind], key, self.now)

    def pod(self, name):
        return self.objects["Pod", f"default/{name}"]

    def step(self, after=0.0):
        """Let time pass and the engine work. Returns its writes, unanswered."""
        self.now += after
        effects = self.engine.step(self.now, 10_000)
        for effect in effects:
            if isinstance(effect, Fault):
                raise effect.error
        self.effects += effects
        return [effect for effect in effects if isinstance(effect, Write)]

    def answer(self, write, status, message=""):
        self.engine.answer(write, Reply(status, message), self.now)

    def accept(self, write):
        """Do as an API server and its watch would with a binding or a patch of a pod's status."""
        if write.kind.name == "Node":
            self._accept_taints(write)
            return
        pod = self.objects.get(("Pod", write.key))
        if pod is None or pod["metadata"]["resourceVersion"] != write.body["metadata"]["resourceVersion"]:
            self.answer(write, 409)
            return
        if write.subresource == "binding":
            pod["spec"]["nodeName"] = write.body["target"]["name"]
        elif "conditions" not in write.body["status"]:
            pod.setdefault("status", {})["nominatedNodeName"] = (
                write.body["status"]["nominatedNodeName"] or ""
            )
        else:
            if "nominatedNodeName" in pod.get("status", {}):
                pod["status"]["nominatedNodeName"] = write.body["status"].get("nominatedNodeName") or ""
            conditions = {each["type"]: each for each in pod.get("status", {}).get("conditions", ())}
            for each in write.body["status"]["conditions"]:
                conditions[each["type"]] = {key: text for key, text in each.items() if isinstance(text, str)}
            pod.setdefault("status", {})["conditions"] = list(conditions.values())
        self.answer(write, 201)
        self.put(pod)

    def _accept_taints(self, write):
        node = self.objects.get(("Node", write.key))
        if node is None or node["metadata"]["resourceVersion"] != write.body["metadata"]["resourceVersion"]:
            self.answer(write, 409)
            return
        taints = write.body["spec"]["taints"] or []
        node["spec"]["taints"] = msgspec.to_builtins(taints, enc_hook=lambda now: "2030-01-01T00:00:00Z")
        self.answer(write, 200)
        self.put(node)

    def run(self, after=0.1):
        """Accept every write until there is none. Returns the pods bound, in order, with their nodes."""
        bound = {}
        writes = self.step(after)
        while writes:
            for write in writes:
                self.accept(write)
                if write.subresource == "binding":
                    bound[write.key.removeprefix("default/")] = write.body["target"]["name"]
            writes = self.step(0.1)
        return bound

    def failures(self, name):
        return [e for e in self.effects if isinstance(e, Unplaced) and e.pod.name == name]

    def verdict(self, pod):
        """The scores by node of a pod that is only asked about, or its message."""
        cluster, record = self.engine.cluster, _KINDS["Pod"].decode(msgspec.json.encode(pod))
        verdict = judge(cluster, self.engine.policies.profiles[record.scheduler_name], record)
        scores = {cluster.nodes.slots[row].name: verdict.scores_at(i) for i, row in enumerate(verdict.rows)}
        return scores or Diagnosis(cluster, verdict).message()
