"""The measure of the packing benchmarks: the share of the possible saving that a cluster has made.

A node is paid for if it has any pod but a DaemonSet's. The floor is the cheapest set of nodes that includes
those of the pods that may not move, and has enough of each resource in total in each node pool. It ignores
every other rule, so no placement beats it. Nothing here uses the product's code.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from kubernetes.utils import parse_quantity

from testbed.client import Object
from testbed.kubelets import requests

GPU = "nvidia.com/gpu"
POOL = "example.com/pool"
"""The label of a pool that only some pods may use, and that those pods must use."""
_HOURLY = {"cpu": 0.032, "memory": 0.004 / 2**30, GPU: 1.5}


def of_kind(objects: Iterable[Object], kind: str) -> list[Object]:
    return [each for each in objects if each["kind"] == kind]


def hourly(node: Object) -> float:
    capacity = node["status"]["capacity"]
    return sum(price * float(parse_quantity(capacity.get(name, 0))) for name, price in _HOURLY.items())


def is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def bill(objects: list[Object]) -> float:
    """What the nodes in use cost for an hour."""
    used = {pod["spec"].get("nodeName") for pod in of_kind(objects, "Pod") if not is_daemon(pod)}
    return sum(hourly(node) for node in of_kind(objects, "Node") if node["metadata"]["name"] in used)


def immovable(objects: list[Object]) -> list[Object]:
    """The pods that are annotated `do-not-disrupt`, or are under a budget that allows nothing."""
    guarded = {
        budget["spec"]["selector"]["matchLabels"]["app"]
        for budget in of_kind(objects, "PodDisruptionBudget")
        if budget["spec"].get("maxUnavailable") == 0
    }
    return [
        pod
        for pod in of_kind(objects, "Pod")
        if pod["metadata"]["labels"]["app"] in guarded
        or "karpenter.sh/do-not-disrupt" in pod["metadata"].get("annotations", {})
    ]


def floor(objects: list[Object]) -> float:
    nodes = {node["metadata"]["name"]: node for node in of_kind(objects, "Node")}
    fixed = {pod["spec"]["nodeName"] for pod in immovable(objects)}
    room = {
        name: np.array(
            [1000 * float(parse_quantity(node["status"]["allocatable"].get(r, 0))) for r in _HOURLY]
        )
        for name, node in nodes.items()
    }
    needs: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(_HOURLY)))
    for pod in of_kind(objects, "Pod"):
        amounts = np.array([requests(pod)[name] for name in _HOURLY], dtype=float)
        if is_daemon(pod):
            room[pod["spec"]["nodeName"]] -= amounts
        else:
            needs[pod["spec"].get("nodeSelector", {}).get(POOL, "")] += amounts
    choices: defaultdict[str, Counter[tuple[float, ...]]] = defaultdict(Counter)
    for name, node in nodes.items():
        pool = node["metadata"]["labels"].get(POOL, "")
        if name in fixed:
            needs[pool] -= room[name]
        else:
            choices[pool][hourly(node), *room[name]] += 1
    return sum(hourly(nodes[name]) for name in fixed) + sum(
        _cheapest(choices[pool], need) for pool, need in needs.items()
    )


def _cheapest(types: Counter[tuple[float, ...]], need: np.ndarray) -> float:
    """Try every number of nodes of each type. A type is its cost, followed by its room."""
    totals = np.zeros((1, 1 + len(need)))
    for each, count in types.items():
        added = np.arange(count + 1)[:, None] * np.array(each)
        totals = (totals[:, None] + added).reshape(-1, totals.shape[1])
    return float(totals[(totals[:, 1:] >= need).all(axis=1), 0].min())


def share(before: list[Object], after: list[Object]) -> float:
    """The share of the possible saving. The floor is that of the pods that run afterwards."""
    return (bill(before) - bill(after)) / (bill(before) - floor(after))
