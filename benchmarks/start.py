"""How long a scheduler takes from the start of its process to its first binding."""

import time
from pathlib import Path
from statistics import median

from benchmarks.contenders import CONTENDERS, PEER, STOWAGE
from benchmarks.report import table
from benchmarks.stage import Sightings, is_bound, restored, seed
from benchmarks.workloads import WORKLOADS

_WORKLOAD = WORKLOADS["template"]
_STARTS_A_REPEAT = 5
"""One start is short, and so varies more than a drain does."""


def first_binding(folder: Path, repeats: int) -> None:
    snapshot, starts = seed(folder, _WORKLOAD.objects()), _STARTS_A_REPEAT * repeats
    seconds: dict[str, list[float]] = {STOWAGE: [], PEER: []}
    for _ in range(starts):
        for contender, times in seconds.items():
            times.append(_start(snapshot, contender))
    rows = [[name, min(times), median(times), max(times)] for name, times in seconds.items()]
    table(f"Seconds to the first binding, in {starts} starts", ["", "Least", "Median", "Most"], rows)


def _start(snapshot: Path, contender: str) -> float:
    with restored(snapshot) as cluster:
        pods, began = Sightings(cluster.api, "Pod", is_bound), time.monotonic()
        process = CONTENDERS[contender](cluster, _WORKLOAD)
        pods.wait(1, patience=30)
        process.kill()
        return min(pods.times.copy().values()) - began
