"""`make demo`: two strategies and then consolidation, on a real API server that is thrown away afterwards."""

from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.table import Table

from testbed import (
    ROOT,
    Client,
    ControlPlane,
    Kubelets,
    Operator,
    apply_policy,
    node,
    pod,
    policy,
    wait_bound,
    wait_for,
    wait_refused,
)
from testbed.availability import Availability, is_ready
from testbed.client import Object
from testbed.cluster import NAMESPACE

NODES = [f"node-{number}" for number in range(1, 7)]
PODS = [f"web-{number}" for number in range(1, 19)]
SERVICES = {"shop": 4, "search": 4, "cart": 2, "mail": 2, "admin": 1, "reports": 1}


def place_pods(api: Client) -> Counter[str]:
    """Create the pods afresh, and count them by the node that each is bound to."""
    api.delete_all("Pod")
    api.create_all(pod(name, cpu="1", memory="4Gi") for name in PODS)
    return Counter(wait_bound(api, name) for name in PODS)


def comparison(before: Counter[str], after: Counter[str], *headings: str) -> Table:
    table = Table("Node", *headings, title="Pods per node")
    for name in NODES:
        table.add_row(name, *(f"{counts[name]} {'#' * counts[name]}" for counts in (before, after)))
    table.add_section()
    table.add_row("Nodes in use", str(len(before)), str(len(after)))
    return table


def deployment(name: str, replicas: int) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod("", cpu="1", memory="4Gi")["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def pods_per_node(api: Client) -> Counter[str]:
    return Counter(each["spec"]["nodeName"] for each in api.list("Pod") if is_ready(each))


def settled(api: Client) -> Object | None:
    status: Object = api.get("SchedulingPolicy", "stowage")["status"].get("consolidation", {})
    return status if status.get("state") == "Settled" else None


def consolidate(cluster: ControlPlane, say: Callable[[object], None]) -> None:
    api = cluster.api
    say(f"Starting the real controllers, and scattering {len(SERVICES)} Deployments over the nodes ...")
    api.delete_all("Pod")
    api.delete_all("Deployment", NAMESPACE)
    apply_policy(api, policy("stowage", "LeastAllocated"))
    with (
        Kubelets(api, ready_after=0.5, stop_after=0.3),
        cluster.start_controllers("deployment", "replicaset"),
    ):
        api.create_all(deployment(name, replicas) for name, replicas in SERVICES.items())
        wait_for(lambda: pods_per_node(api).total() == sum(SERVICES.values()), "the pods to be Ready")
        before, availability = pods_per_node(api), Availability(api)
        say("Applying manifests/consolidation, and setting `consolidation.enabled` in the policy ...\n")
        cluster.kubectl("apply", "-k", ROOT / "manifests" / "consolidation")
        settings = {"enabled": True, "consolidateAfter": "0s"}
        apply_policy(api, policy("stowage", "MostAllocated", consolidation=settings))
        freed = wait_for(lambda: settled(api), "consolidation to settle", timeout=180)["freed"]
        say(comparison(before, pods_per_node(api), "Scattered", "Consolidated"))
        shortfalls = availability.shortfalls()
    table = Table("Deployment", "Replicas", "Fewest Ready at any moment", title="Meanwhile")
    for name, replicas in SERVICES.items():
        table.add_row(name, str(replicas), str(replicas - shortfalls.get(name, 0)))
    say(table)
    saving = f"an estimated ${freed['hourlySaving']:.2f} an hour"
    say(f"\n{freed['moves']} moves emptied {freed['nodes']} nodes. Removing them saves {saving}.\n")


def main() -> None:
    say = Console(markup=False, highlight=False).print
    say("Starting a throwaway etcd and kube-apiserver ...")
    with ControlPlane() as cluster:
        api = cluster.api
        say(f"Applying manifests/ and creating {len(NODES)} nodes of 8 CPUs and 32Gi ...")
        cluster.install()
        api.create_all(node(name, cpu="8", memory="32Gi") for name in NODES)
        say("Starting `stowage run` with its ServiceAccount's rights ...")
        with Operator(cluster):
            say(f"Creating {len(PODS)} pods of 1 CPU and 4Gi with `schedulerName: stowage` ...")
            before = place_pods(api)
            say("Switching to MostAllocated, with no restart, and creating the pods again ...\n")
            apply_policy(api, policy("stowage", "MostAllocated"))
            after = place_pods(api)
            say("$ kubectl get schedulingpolicies")
            say(cluster.kubectl("get", "schedulingpolicies").stdout)
            say(comparison(before, after, "Before: LeastAllocated", "After: MostAllocated"))
            api.create(pod("too-big", cpu="16"))
            say(f"\nA pod of 16 CPUs stays pending: {wait_refused(api, 'too-big')['message']}\n")
            consolidate(cluster, say)
    say("Stopped and cleaned up.")


if __name__ == "__main__":
    main()
