"""What a pod costs under the packing strategies on 5,000 half-full nodes, where no two pods are alike."""

from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from stowage.engine.engine import Engine
from testbed import node, pod, policy
from testbed.client import Object

_NODES, _RUNNING, _TURNS_A_REPEAT = 5000, 15_000, 5
_TURN = 160
"""Enough pods for LeastStranded to weigh its shapes again in each turn."""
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


def _cluster(resources: list[str], chosen: Object) -> Engine:
    engine, lots = Engine(), Random(0)
    offered = dict.fromkeys(resources, 8)
    load(engine, (node(f"n{i}", lots.choice([64, 96]), "384Gi", resources=offered) for i in range(_NODES)))
    for index, running in enumerate(_pods("r", _RUNNING, resources, lots)):
        running["spec"]["nodeName"] = f"n{index % _NODES}"
        load(engine, [running])
    load(engine, [chosen])
    return engine


def strategies(repeats: int) -> None:
    """Each policy gets the same pods on a cluster of its own. Short turns give all the same machine speed."""
    rows, turns = [], _TURNS_A_REPEAT * repeats
    for name, (kinds, wanted) in _LOADS.items():
        resources = [f"example.com/device-{index}" for index in range(kinds)]
        engines = [_cluster(resources, each) for each in _POLICIES.values()]
        costs = [
            [schedule(each, _pods(f"p{turn}-", _TURN, resources * wanted, Random(turn))) for each in engines]
            for turn in range(turns)
        ]
        ratio = median(stranded / packing for _, packing, stranded in costs)
        rows.append([name, *map(median, zip(*costs, strict=True)), ratio])
    table(f"CPU ms a pod (median of {turns} turns)", ["Load", *_POLICIES, "Ratio of the last two"], rows)
