"""A small scattered cluster, and what tests of consolidation do to it and wait for."""

from benchmarks.live_cluster import is_rolled_out
from e2e.sharing.contention import held
from stowage.model.moves import MOVING_TO
from testbed import ROOT, apply_policy, node, pod, policy, wait_for
from testbed.availability import Availability, is_ready

RIGHTS = ROOT / "manifests" / "consolidation"
KEPT = "kept-1", "kept-2"


def workload(name, replicas=1, kind="Deployment", **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod("", "500m", nodeSelector={name: "yes"})["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def budget(app, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec}


class Scene:
    def __init__(self, cluster, kubelets):
        self.cluster, self.api, self.kubelets = cluster, cluster.api, kubelets

    def scatter(self, *workloads):
        """Each workload runs on a node of its own name, and could run on two nodes that must stay instead."""
        api, names = self.api, [each["metadata"]["name"] for each in workloads]
        self.kubelets.ready_after = 0
        api.create_all(node(name, labels={name: "yes"}) for name in names)
        api.create_all(workloads)
        wanted = sum(each["spec"]["replicas"] for each in workloads)
        wait_for(lambda: sum(map(is_ready, api.list("Pod", "default"))) == wanted, "the workloads to start")
        wait_for(lambda: all(map(is_rolled_out, api.list("Deployment"))), "the Deployments")
        api.create_all(node(name, 16, labels=dict.fromkeys(names, "yes")) for name in KEPT)
        api.create_all(pod(f"anchor-{name}", nodeName=name) for name in KEPT)
        self.originals = {name: self.names(name) for name in names}
        self.availability = Availability(api)

    def consolidate(self, **settings):
        settings = {"enabled": True, "consolidateAfter": "0s", "maxNodesPercent": 100, **settings}
        apply_policy(self.api, policy(strategy="MostAllocated", consolidation=settings))

    def stall(self, *apps):
        """From now on no new pod of these workloads becomes Ready, unless it is of a later revision."""

        def ready_after(each):
            labels = each["metadata"].get("labels", {})
            return None if labels.get("app") in apps and "revision" not in labels else 0

        self.kubelets.ready_after = ready_after

    def pods(self, app):
        return self.api.list("Pod", labelSelector=f"app={app}")

    def names(self, app):
        return {each["metadata"]["name"] for each in self.pods(app)}

    def homes(self, app):
        return sorted(each["spec"].get("nodeName", "") for each in self.pods(app))

    def detached(self):
        """The pods that have any part of a move's mark."""
        return [
            each
            for each in self.api.list("Pod", "default")
            if MOVING_TO in each["metadata"].get("annotations", {})
            or any(owner["kind"] == "Deployment" for owner in each["metadata"].get("ownerReferences", ()))
        ]

    def wait_replacement(self, *apps):
        """Until each workload has one more pod on a node than at first."""
        for app in apps:
            wanted = len(self.originals[app]) + 1
            wait_for(lambda: len(list(filter(None, self.homes(app)))) == wanted, f"a new pod of {app}")  # noqa: B023

    def wait_undone(self, *apps):
        def is_undone():
            return all(self.names(app) == self.originals[app] for app in apps) and not self.detached()

        wait_for(is_undone, "the moves to be undone")

    def wait_emptied(self, *names):
        wait_for(lambda: held(self.api) == dict.fromkeys(names, "emptied"), "the nodes to be emptied")
        wait_for(lambda: all(set(self.homes(name)) <= set(KEPT) for name in names), "the old pods to go")

    def wait_status(self, check):
        def status():
            found = self.api.get("SchedulingPolicy", "stowage")["status"].get("consolidation")
            return found if found and check(found) else None

        return wait_for(status, "the policy's status")
