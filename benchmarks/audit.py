"""Checks placements from the API server's own data, with none of the product's code."""

from collections import Counter, defaultdict

from kubernetes.utils import parse_quantity

from benchmarks.workloads import REQUIRED
from testbed import Client


def audit(api: Client) -> list[str]:
    """What is wrong with the placements. It knows the rules that the benchmark's workloads use."""
    nodes = {node["metadata"]["name"]: node for node in api.list("Node")}
    pods = api.list("Pod")
    bound = [pod for pod in pods if "nodeName" in pod["spec"]]
    return [
        *_capacity(nodes, pods),
        *_skew(nodes, bound),
        *_anti_affinity(nodes, bound),
        *_devices(api, bound),
    ]


def _capacity(nodes, pods):
    """Nominated pods count, and pods on their way out do not."""
    used = defaultdict(Counter)
    for pod in pods:
        node = pod["spec"].get("nodeName") or pod["status"].get("nominatedNodeName")
        if node and "deletionTimestamp" not in pod["metadata"]:
            used[node]["pods"] += 1
            for container in pod["spec"]["containers"]:
                for resource, amount in container["resources"].get("requests", {}).items():
                    used[node][resource] += parse_quantity(amount)
    for node, amounts in used.items():
        for resource, amount in amounts.items():
            if amount > parse_quantity(nodes[node]["status"]["allocatable"].get(resource, 0)):
                yield f"{node} has too little {resource}"


def _skew(nodes, pods):
    counts = defaultdict(Counter)
    for pod in pods:
        for rule in pod["spec"].get("topologySpreadConstraints", ()):
            domain = nodes[pod["spec"]["nodeName"]]["metadata"]["labels"][rule["topologyKey"]]
            counts[pod["metadata"]["labels"]["app"], rule["topologyKey"], rule["maxSkew"]][domain] += 1
    for (app, key, most), count in counts.items():
        sizes = [count[domain] for domain in {node["metadata"]["labels"][key] for node in nodes.values()}]
        if max(sizes) - min(sizes) > most:
            yield f"{app} is skewed over {key}: {dict(count)}"


def _anti_affinity(nodes, pods):
    """In these workloads, pods with equal `app` labels, or with none, keep apart."""
    together = Counter(
        (
            pod["metadata"]["labels"].get("app"),
            nodes[pod["spec"]["nodeName"]]["metadata"]["labels"][term["topologyKey"]],
        )
        for pod in pods
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ())
    )
    return [f"{domain} has {count} pods of {app}" for (app, domain), count in together.items() if count > 1]


def _devices(api, pods):
    node_of = {pod["metadata"]["uid"]: pod["spec"]["nodeName"] for pod in pods}
    given = Counter()
    for claim in api.list("ResourceClaim"):
        status = claim.get("status", {})
        for result in status.get("allocation", {}).get("devices", {}).get("results", ()):
            given[result["pool"], result["device"]] += 1
            if any(node_of.get(user["uid"]) != result["pool"] for user in status.get("reservedFor", ())):
                yield f"claim {claim['metadata']['name']} has a device of another node than its pod's"
    yield from (f"{device} of {pool} is given twice" for (pool, device), count in given.items() if count > 1)
