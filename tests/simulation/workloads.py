"""A few scattered workloads, what their users do to them, and models of the controllers that run them."""

from itertools import count

from e2e.differential.generate import ZONE
from testbed import node, pod, policy
from testbed.availability import is_ready
from tests.simulation.server import merged

NODES = {f"n{number}": "ab"[number % 2] for number in range(7)}
CPUS = 4
DEADLINE = 20
_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def controller_of(obj):
    return next((each for each in obj["metadata"].get("ownerReferences", ()) if each["controller"]), {})


def _owned_by(owner):
    reference = {field: owner["metadata"][field] for field in ("name", "uid")}
    return [{"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True, **reference}]


class Workloads:
    def __init__(self, rng, server):
        self._rng, self._server, self._objects = rng, server, server.objects
        self._numbers = count()
        self.fewest_ready = {}
        """By app, the fewest Ready pods that its users have ever asked for, less one if it cannot surge."""
        self.broken = set()
        """The UIDs of the controllers whose new pods never become Ready."""
        self.cpu = "500m"
        """What new pods request."""

    def scatter(self):
        rng = self._rng
        for name, zone in NODES.items():
            self._server.store(node(name, CPUS, pods=4, labels={ZONE: zone}))
        places = rng.sample(list(NODES) * 3, 12)
        for number in range(4):
            strategy = rng.choices(["RollingUpdate", "Recreate", "StatefulSet"], [4, 1, 1])[0]
            homes = [places.pop() for _ in range(rng.randint(1 if strategy == "RollingUpdate" else 2, 3))]
            owner = self.add(f"app{number}", strategy, homes)
            if rng.random() < 0.15:
                self.broken.add(owner["metadata"]["uid"])
        self.switch(True)

    def switch(self, enabled):
        settings = {"enabled": enabled, "consolidateAfter": "0s", "maxNodesPercent": 50}
        self._server.store(policy("stowage", "MostAllocated", consolidation=settings))

    def pods_of(self, app):
        return [each for each in self._objects["Pod"].values() if each["metadata"]["labels"]["app"] == app]

    def wanted(self, app):
        top = self._objects["Deployment"].get(app) or self._objects["StatefulSet"].get(app)
        return top["spec"]["replicas"] if top else 0

    def add(self, app, strategy, homes, **spec):
        """A workload with a Ready pod on each of `homes`. Returns the pods' controller."""
        spec |= {"replicas": len(homes), "selector": {"matchLabels": {"app": app}}}
        if strategy == "StatefulSet":
            owner = self._store("StatefulSet", app, spec)
        else:
            spec |= {"strategy": {"type": strategy}, "progressDeadlineSeconds": DEADLINE}
            owner = self._new_revision(self._store("Deployment", app, spec))
        for ordinal, home in enumerate(homes):
            self._server.store(merged(self._pod(owner, ordinal), {"spec": {"nodeName": home}, **_READY}))
        self.fewest_ready[app] = len(homes) - (strategy != "RollingUpdate")
        return owner

    def _store(self, kind, name, spec, **metadata):
        metadata |= {"name": name, "namespace": "default"}
        return self._server.store({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec})

    def _new_revision(self, deployment):
        name = f"{deployment['metadata']['name']}-r{next(self._numbers)}"
        return self._store("ReplicaSet", name, deployment["spec"], ownerReferences=_owned_by(deployment))

    def _pod(self, owner, ordinal):
        suffix = ordinal if owner["kind"] == "StatefulSet" else next(self._numbers)
        labels = owner["spec"]["selector"]["matchLabels"]
        made = pod(f"{owner['metadata']['name']}-{suffix}", self.cpu, labels=labels, affinity={})
        return merged(
            made, {"metadata": {"ownerReferences": _owned_by(owner)}, "status": {"phase": "Pending"}}
        )

    def _revisions(self, deployment):
        """Oldest first."""
        sets = self._objects["ReplicaSet"].values()
        return [each for each in sets if controller_of(each)["uid"] == deployment["metadata"]["uid"]]

    def change(self):
        """Somebody switches consolidation, or scales, rolls out or deletes a Deployment."""
        rng, server, deployments = self._rng, self._server, list(self._objects["Deployment"].values())
        action = rng.choices(["switch", "scale", "roll out", "delete"], [3, 3, 3, 1])[0]
        if action == "switch" or not deployments:
            self.switch(rng.random() < 0.6)
            return
        deployment = rng.choice(deployments)
        app, revisions = deployment["metadata"]["name"], self._revisions(deployment)
        surges = deployment["spec"]["strategy"]["type"] == "RollingUpdate"
        if action == "delete":
            self.fewest_ready[app] = 0
            server.remove(deployment)
        elif action == "scale" and len(revisions) == 1:
            replicas = rng.randint(0, 3)
            self.fewest_ready[app] = min(
                self.fewest_ready[app], max(replicas - (not surges), min(replicas, 1))
            )
            for each in deployment, *revisions:
                server.patch(each, {"spec": {"replicas": replicas}})
        elif len(revisions) == 1 and surges:
            self._new_revision(server.patch(deployment, {"status": {"replicas": 1, "updatedReplicas": 0}}))

    def chores(self, *, reliable=False):
        """What the kubelets and controllers have yet to do, each as a function."""
        server, objects = self._server, self._objects
        owners = [*objects["ReplicaSet"].values(), *objects["StatefulSet"].values()]
        for each in objects["Pod"].values():
            can_start = "nodeName" in each["spec"] and controller_of(each).get("uid") not in self.broken
            if "deletionTimestamp" in each["metadata"]:
                yield lambda each=each: server.remove(each)
            elif can_start and not is_ready(each):
                yield lambda each=each: server.patch(each, _READY)
        for owner in owners:
            yield from self._keep_replicas(owner)
        for deployment in objects["Deployment"].values():
            yield from self._finish_rollout(deployment)
        yield from self._collect_garbage(owners)

    def _controlled(self, owner):
        pods, uid = self._objects["Pod"].values(), owner["metadata"]["uid"]
        return [
            it
            for it in pods
            if controller_of(it).get("uid") == uid and "deletionTimestamp" not in it["metadata"]
        ]

    def _keep_replicas(self, owner):
        pods, wanted = self._controlled(owner), owner["spec"]["replicas"]
        if len(pods) > wanted:
            least = min(pods, key=lambda it: ("nodeName" in it["spec"], is_ready(it), self._rng.random()))
            yield lambda: self._server.delete_gracefully(least)
        elif len(pods) < wanted:
            for made in (self._pod(owner, ordinal) for ordinal in range(wanted)):
                if made["metadata"]["name"] not in self._objects["Pod"]:
                    yield lambda made=made: self._server.store(made)
                    return

    def _finish_rollout(self, deployment):
        """The old revision goes once the new one is Ready, and no history is kept."""
        *older, newest = self._revisions(deployment)
        if not older or sum(map(is_ready, self._controlled(newest))) < newest["spec"]["replicas"]:
            return
        if older[0]["spec"]["replicas"]:
            yield lambda: self._server.patch(older[0], {"spec": {"replicas": 0}})
        elif not self._controlled(older[0]):
            yield lambda: (self._server.remove(older[0]), self._server.patch(deployment, {"status": None}))

    def _collect_garbage(self, owners):
        server, objects = self._server, self._objects
        living = {each["metadata"]["uid"] for each in (*owners, *objects["Deployment"].values())}
        for each in *objects["ReplicaSet"].values(), *objects["Pod"].values():
            references = each["metadata"]["ownerReferences"]
            left = [owner for owner in references if owner["uid"] in living]
            if references and not left:
                yield lambda each=each: server.remove(each)
            elif left != references:
                yield lambda each=each, left=left: server.patch(each, {"metadata": {"ownerReferences": left}})
