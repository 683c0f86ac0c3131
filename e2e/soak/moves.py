"""A soak of consolidation: scattered Deployments keep arriving, and are moved while the faults go on."""

import threading
from collections import Counter, deque
from contextlib import suppress
from itertools import count

import urllib3

from benchmarks.live_cluster import CONTROLLERS
from e2e.consolidation.scene import KEPT, RIGHTS, Scene, workload
from e2e.sharing.contention import held
from testbed import ApiError, Kubelets, node, pod, policy, wait_for
from testbed.availability import is_ready
from testbed.cluster import NAMESPACE

POLICY = "moving"
"""Not the default policy, which one of the faults keeps replacing."""
_REPLICAS = 2
_MOST_DEPLOYMENTS = 12


class Arrivals:
    """Runs in a thread, inside a `with`. Each Deployment starts on a new node, and the oldest is deleted."""

    def __init__(self, cluster, stack):
        api = self._api = cluster.api
        cluster.kubectl("apply", "-k", RIGHTS)
        api.delete_all("Deployment", NAMESPACE)
        stack.enter_context(cluster.start_controllers(*CONTROLLERS, "garbagecollector"))
        self.scene = Scene(cluster, stack.enter_context(Kubelets(api, ready_after=2, stop_after=0.5)))
        api.create_all(node(name, 32) for name in KEPT)
        api.create_all(pod(f"anchor-{name}", nodeName=name) for name in KEPT)
        self._switch(True)
        self.deleted_after = {}
        """By Deployment, a resourceVersion from just before its deletion."""
        self._living, self._numbers = deque(), count()
        self._round()
        wait_for(lambda: api.list("ReplicaSet"), "the controllers, which end if a fault meets their start")
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def left_behind(self):
        """Switch consolidation off, and return what the leader has not undone after a while."""

        def left():
            pods = Counter(
                each["metadata"].get("labels", {}).get("app") for each in self._api.list("Pod", "default")
            )
            yield from (f"pod {each['metadata']['name']} is detached" for each in self.scene.detached())
            yield from (f"{app} has {pods[app]} pods" for app in pods if app and pods[app] != _REPLICAS)
            yield from (f"node {name} is held" for name, why in held(self._api).items() if why != "emptied")

        self._switch(False)
        with suppress(TimeoutError):
            wait_for(lambda: not any(left()), timeout=90)
        return list(left())

    def _switch(self, enabled):
        settings = {"enabled": enabled, "consolidateAfter": "0s", "maxNodesPercent": 50}
        self._api.apply(policy(POLICY, "MostAllocated", consolidation=settings))

    def _run(self):
        while not self._stop.wait(2):
            with suppress(ApiError, urllib3.exceptions.HTTPError):  # The servers are restarted on purpose.
                self._round()

    def _round(self):
        api, name = self._api, f"app{next(self._numbers)}"
        if len(self._living) >= _MOST_DEPLOYMENTS:
            oldest = self._living.popleft()
            version = api.request("GET", api.path("Pod"), limit=1)["metadata"]["resourceVersion"]
            self.deleted_after[oldest] = int(version)
            api.delete("Deployment", oldest)
            api.delete("Node", oldest)
        for kept in KEPT:
            labels = dict.fromkeys(self.deleted_after) | dict.fromkeys(self._living, "yes")
            api.patch("Node", kept, {"metadata": {"labels": labels}})
        made = workload(name, _REPLICAS)
        made["spec"]["template"]["spec"]["schedulerName"] = POLICY
        api.create(node(name, labels={name: "yes"}))
        api.create(made)
        self._living.append(name)


class MovesAudit:
    """From every version of every pod: a Deployment that has been whole stays so until it is deleted."""

    def __init__(self, deleted_after):
        self._deleted_after, self._ready, self._whole = deleted_after, {}, set()
        self._detached = set()
        self.ended = Counter()
        self.problems = []

    def see(self, event):
        meta = event["object"]["metadata"]
        app, version = meta.get("labels", {}).get("app"), int(meta["resourceVersion"])
        if app is None or version > self._deleted_after.get(app, version):
            return
        ready = self._ready.setdefault(app, set())
        (ready.add if event["type"] != "DELETED" and is_ready(event["object"]) else ready.discard)(
            meta["uid"]
        )
        if len(ready) >= _REPLICAS:
            self._whole.add(app)
        elif app in self._whole:
            self.problems.append(f"{app} had {len(ready)} Ready pods at version {version}")
        is_detached = any(owner["kind"] == "Deployment" for owner in meta["ownerReferences"])
        if is_detached and "deletionTimestamp" not in meta:
            self._detached.add(meta["uid"])
        elif meta["uid"] in self._detached:
            self._detached.remove(meta["uid"])
            self.ended["made" if is_detached else "undone"] += 1
