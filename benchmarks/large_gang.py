"""A gang of 1,000 pods among 5,000 nodes, in process: how long it takes, and holds other pods back."""

import time
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from benchmarks.workloads import HOST, NODES, REQUIRED
from stowage.engine.effects import Decided, Fault
from stowage.engine.engine import Engine
from testbed import policy
from testbed.gangs import BLOCK, RACK, gang, gpu_node, gpu_pod, member

_SIZE, _NODES_A_RACK, _RACKS_A_BLOCK = 1000, 200, 10


def _cluster(strategy: str) -> list[dict]:
    """Each rack has from a tenth to a half of its nodes partly or wholly in use."""
    rng, made = Random(0), [policy(strategy=strategy)]
    for rack in range(NODES // _NODES_A_RACK):
        share = rng.uniform(0.1, 0.5)
        for name in (f"n{rack}-{number}" for number in range(_NODES_A_RACK)):
            made.append(gpu_node(name, f"r{rack}", f"b{rack // _RACKS_A_BLOCK}"))
            if rng.random() < share:
                made.append(gpu_pod(f"on-{name}", rng.choice([2, 4, 8]), nodeName=name))
    return made


def _term(key: str) -> dict:
    return {REQUIRED: [{"labelSelector": {"matchLabels": {"gang": "job"}}, "topologyKey": key}]}


_SOFT_SPREAD = _term(HOST)[REQUIRED][0] | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
_GANGS = {
    "A required rack": lambda: gang("job", _SIZE, required=RACK, gpus=1),
    "A required rack, with a launcher": lambda: [
        member("launcher", "job", _SIZE, required=RACK, gpus=0, cpu=32),
        *gang("job", _SIZE, required=RACK, gpus=1)[1:],
    ],
    "A rack by pod affinity": lambda: gang("job", _SIZE, gpus=1, affinity={"podAffinity": _term(RACK)}),
    "A node selector for each member, as from Kueue": lambda: [
        member(
            f"job-{n}",
            "job",
            _SIZE,
            gpus=0,
            nodeSelector={HOST: f"n{n // _NODES_A_RACK}-{n % _NODES_A_RACK}"},
        )
        for n in range(_SIZE)
    ],
    "Whole nodes, preferring racks and blocks": lambda: gang("job", _SIZE, preferred=f"{RACK},{BLOCK}"),
    "A required block, and anti-affinity by node": lambda: gang(
        "job", _SIZE, required=BLOCK, gpus=1, affinity={"podAntiAffinity": _term(HOST)}
    ),
    "A required rack, and a soft spreading constraint": lambda: gang(
        "job", _SIZE, required=RACK, gpus=1, topologySpreadConstraints=[_SOFT_SPREAD]
    ),
}


def _decide(strategy: str, members: list[dict]) -> tuple[float, float]:
    """Milliseconds until every member has a node, and those of the longest step, which other pods wait."""
    engine = Engine(alone=True)
    load(engine, _cluster(strategy))
    schedule(engine, [gpu_pod("earlier", 1)])  # A running scheduler has already made its columns.
    load(engine, members)
    decided, steps = 0, []
    while decided < len(members):
        assert engine.next_due(0) == 0, "the gang was refused"
        began = time.perf_counter()
        effects = engine.step(0)
        steps.append(1000 * (time.perf_counter() - began))
        assert not any(isinstance(each, Fault) for each in effects)
        decided += sum(isinstance(each, Decided) for each in effects)
    return sum(steps), max(steps)


def measure(repeats: int) -> None:
    rows = []
    for title, members in _GANGS.items():
        rows.append([title])
        for strategy in "LeastStranded", "LeastAllocated":
            runs = [_decide(strategy, members()) for _ in range(repeats)]
            rows[-1] += map(median, zip(*runs, strict=True))
    header = ["", "LeastStranded, ms", "Longest step, ms", "LeastAllocated, ms", "Longest step, ms"]
    table(f"A gang of {_SIZE:,} pods among {NODES:,} nodes (median of {repeats})", header, rows)
