"""An engine before a small API server that can evict, refuse, and keep its watch waiting."""

import copy
from datetime import UTC, datetime

from stowage.model.writes import Verb
from stowage.plugins.steps import Note, Observation
from testbed import pod
from tests.core.rig import Rig

FORBIDDEN = 403, 'pods "x" is forbidden: User "s" cannot delete resource "pods" in API group ""'
DENIED = 403, 'admission webhook "guard" denied the request: keep it'


def start_time(seconds):
    return datetime.fromtimestamp(1_700_000_000 + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def running(name, on, cpu=1, priority=0, started=0, app=None, **spec):
    made = pod(name, cpu, nodeName=on, priority=priority, labels={"app": app} if app else {}, **spec)
    return made | {"status": {"startTime": start_time(started)}}


def urgent(name="urgent", cpu=1, priority=100, **spec):
    return pod(name, cpu, priority=priority, **spec)


def budget(app, allowed, disrupted=(), namespace="default"):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": app}}},
        "status": {"disruptionsAllowed": allowed, "disruptedPods": dict.fromkeys(disrupted, start_time(0))},
    }


class Stage(Rig):
    def __init__(self, *objects):
        self.evicted, self.writes = [], []
        self.refuse = lambda write: None
        """Gives a status and a message for the writes to refuse."""
        self.delayed = None
        """While this is a dictionary, what writes do to bound pods is kept in it, and off the watch."""
        super().__init__(*objects)

    def accept(self, write):
        self.writes.append(write)
        current = self.objects.get(("Pod", write.key))
        uid = (write.body.get("preconditions") or write.body["metadata"]).get("uid")
        if refusal := self.refuse(write):
            self.answer(write, *refusal)
        elif write.kind.name == "Node":
            super().accept(write)
        elif current is None or current["metadata"]["uid"] != uid:
            self.answer(write, 404 if current is None else 409)
        elif write.verb is Verb.DELETE:
            self._delete(write, current)
        elif "resourceVersion" not in write.body["metadata"]:
            stated = write.body["status"]["conditions"][0]
            kept = [] if "$patch" in stated else [{**stated, "lastTransitionTime": start_time(0)}]
            current.setdefault("status", {})["conditions"] = kept
            self._done(write, current)
        else:
            fresh = current["metadata"]["resourceVersion"] == write.body["metadata"]["resourceVersion"]
            if fresh and write.subresource == "status":
                nominated = write.body["status"]["nominatedNodeName"] or ""
                current.setdefault("status", {})["nominatedNodeName"] = nominated
            super().accept(write)

    def _delete(self, write, current):
        if "dryRun" in write.body:
            self.answer(write, 200)
        else:
            if "deletionTimestamp" not in current["metadata"]:
                current["metadata"]["deletionTimestamp"] = start_time(0)
                self.evicted.append(current["metadata"]["name"])
            self._done(write, current)

    def _done(self, write, current):
        self.answer(write, 200)
        if self.delayed is None:
            self.put(current)
        else:
            self.delayed[write.key] = current

    def catch_up(self):
        delayed, self.delayed = self.delayed, None
        self.put(*delayed.values())

    def finish(self, *names):
        """Let terminating pods go, all of them if none is named, and run."""
        for (kind, key), obj in list(self.objects.items()):
            if "deletionTimestamp" in obj["metadata"] and (not names or obj["metadata"]["name"] in names):
                self.drop(kind, key)
        return self.run()

    def wait(self, seconds):
        for _ in range(seconds):
            self.run(1)

    def restarted(self):
        stage = Stage(*copy.deepcopy(list(self.objects.values())))
        stage.evicted = list(self.evicted)
        return stage

    def nominated(self, name="urgent"):
        """The node in the pod's status, which must also be where its room is held."""
        stated = self.pod(name).get("status", {}).get("nominatedNodeName", "")
        assert stated == self.engine.cluster.nominations.node_of(f"default/{name}")
        return stated

    def message(self, name="urgent"):
        return self.pod(name)["status"]["conditions"][0]["message"]

    def marked(self):
        return sorted(
            obj["metadata"]["name"]
            for obj in self.objects.values()
            if any(each["type"] == "DisruptionTarget" for each in obj.get("status", {}).get("conditions", ()))
        )

    def notes(self):
        return [effect for effect in self.effects if isinstance(effect, Note)]

    def observed(self, metric):
        return [each for each in self.effects if isinstance(each, Observation) and each.metric == metric]
