"""What a pod costs under the packing strategies on 5,000 half-full nodes, where no two pods are alike."""

from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from stowage.engine.engine import Engine
from testbed import node, pod, policy
from testbed.client import Object

_NODES, _RUNNING, _TIMED = 5000, 15_000, 500
_POLICIES = {
    "MostAllocated, kube-scheduler's formula": policy(
        strategy="MostAllocated", weights={"NodeResourcesFit": 1}
    ),
    "MostAllocated": policy(strategy="MostAllocated"),
    "LeastStranded": policy(strategy="LeastStranded"),
}
_LOADS = {
    "One extended resource": (1, True),
    "Five, all on every node": (5, True),
    "One, and pods that want only CPU": (1, False),
}


def _pods(prefix: str, count: int, resources: list[str], lots: Random) -> Iterator[Object]:
    for index in range(count):
        wanted = {lots.choice(resources): lots.choice([1, 1, 1, 2])} if resources else {}
        size = f"{lots.randint(500, 16_000)}m", f"{lots.randint(1000, 64_000)}Mi"
        yield pod(f"{prefix}{index}", *size, resources=wanted)


def _cluster(resources: list[str]) -> Engine:
    engine, lots = Engine(), Random(0)
    offered = dict.fromkeys(resources, 8)
    load(engine, (node(f"n{i}", lots.choice([64, 96]), "384Gi", resources=offered) for i in range(_NODES)))
    for index, running in enumerate(_pods("r", _RUNNING, resources, lots)):
        running["spec"]["nodeName"] = f"n{index % _NODES}"
        load(engine, [running])
    return engine


def strategies(repeats: int) -> None:
    rows = []
    for name, (kinds, wanted) in _LOADS.items():
        resources = [f"example.com/device-{index}" for index in range(kinds)]
        engine, lots = _cluster(resources), Random(1)
        costs: list[list[float]] = [[] for _ in _POLICIES]
        for repeat in range(repeats):
            for index, each in enumerate(_POLICIES.values()):
                load(engine, [each])
                costs[index].append(
                    schedule(engine, _pods(f"p{repeat}-{index}-", _TIMED, resources * wanted, lots))
                )
        stock, packing, stranded = map(median, costs)
        rows.append([name, stock, packing, stranded, stranded / packing])
    table(f"CPU ms a pod (median of {repeats})", ["Load", *_POLICIES, "Ratio of the last two"], rows)
