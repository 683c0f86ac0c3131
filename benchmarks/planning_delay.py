"""How long the leader's planning keeps a pod from its binding: the engine alone, in process."""

import gc
import time

import numpy as np

from benchmarks import large_fleet
from benchmarks.in_process import load
from benchmarks.report import table
from stowage.engine.effects import Fault
from stowage.engine.engine import Engine
from stowage.model.writes import Reply, Write
from testbed import pod, policy

_OPERATORS_GC_THRESHOLD = 20_000
_BETWEEN_PODS = 0.02
_SECONDS_OF_MOVING = 10


def measure(nodes: int = 5000) -> None:
    """A pod is due every 20 ms, from before the first plan until well after the first moves have begun."""
    zoned = {"matchExpressions": [{"key": large_fleet.ZONE, "operator": "Exists"}]}
    engine, settings = Engine(alone=True), {"enabled": True, "consolidateAfter": "0s", "nodeSelector": zoned}
    load(engine, large_fleet.generate(nodes, 20 * nodes))
    load(engine, [policy(strategy="MostAllocated", consolidation=settings), pod("first", "10m")])
    engine.step(0)
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OPERATORS_GC_THRESHOLD)
    began = due = time.monotonic()
    engine.consolidation.start(began, time.time())
    arrivals: dict[str, float] = {}
    waits, planned_after = [], 0.0
    while not planned_after or time.monotonic() < began + planned_after + _SECONDS_OF_MOVING:
        now = time.monotonic()
        if now >= due and not arrivals:
            made = pod(f"new-{len(waits)}", "10m")
            load(engine, [made], now)
            arrivals[f"default/{made['metadata']['name']}"] = due
            due = now + _BETWEEN_PODS
        for effect in engine.step(now):
            if isinstance(effect, Fault):
                raise effect.error
            if isinstance(effect, Write):
                engine.answer(effect, Reply(201), now)
                if effect.subresource == "binding" and effect.key in arrivals:
                    waits.append(1000 * (time.monotonic() - arrivals.pop(effect.key)))
                    engine.drop(effect.kind, effect.key, now)
        if not planned_after and engine.consolidation.under_way.by_pod:
            planned_after = now - began
    rows: list[list[object]] = [
        ["Seconds until the first node is begun", planned_after],
        ["Moves running at the end", len(engine.consolidation.under_way.running)],
        ["Pods bound meanwhile", len(waits)],
        ["Median wait for the binding, ms", float(np.median(waits))],
        ["p99, ms", float(np.percentile(waits, 99))],
        ["Longest, ms", max(waits)],
    ]
    table(f"Bindings while consolidation plans for {nodes:,} nodes and {20 * nodes:,} pods", ["", ""], rows)
