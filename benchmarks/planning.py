"""`stowage plan`: how near the floor it comes, how long it takes, and how long it keeps the leader busy."""

import gc
import json
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks import clusters, fleets, large_fleet, saving
from benchmarks.report import table
from stowage.engine.planning.plan import Options
from stowage.engine.planning.planner import find_plan
from stowage.model.policy import DEFAULT_SPEC
from stowage.offline import documents
from stowage.offline.inventory import Inventory
from testbed.client import Object
from testbed.operator import STOWAGE
from tests.planning.checker import check

_SEEDS = range(200, 202)
_OPERATORS_GC_THRESHOLD = 20_000


def _write(path: Path, objects: list[Object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def _plan(path: Path) -> tuple[Object, float]:
    began = time.monotonic()
    done = subprocess.run([STOWAGE, "plan", "-f", path, "-o", "json"], check=True, capture_output=True)
    return json.loads(done.stdout), time.monotonic() - began


def quality(folder: Path) -> None:
    """Every plan is replayed by the tests' checker."""
    inputs = {name: clusters.load(name) for name in clusters.NAMES}
    inputs |= {f"{name} {seed}": fleets.generate(name, seed) for name in fleets.FLEETS for seed in _SEEDS}
    rows = []
    for name, objects in inputs.items():
        result, _ = _plan(_write(folder / "cluster.json", objects))
        share = saving.share(objects, check(objects, result))
        rows.append([name, f"{share:.0%}", len(result["freed"]), len(result["moves"])])
    table("Plans", ["Cluster", "Of the possible saving", "Nodes freed", "Moves"], rows)


def scale(folder: Path, repeats: int) -> None:
    path = _write(folder / "large.json", list(large_fleet.generate()))
    runs = [_plan(path) for _ in range(repeats)]
    result, pauses = runs[0][0], _times_between_yields(path)
    rows = [
        ["Nodes", result["nodes"]],
        ["Nodes freed", len(result["freed"])],
        ["Moves", len(result["moves"])],
        [f"Seconds from start to exit (median of {repeats})", median(seconds for _, seconds in runs)],
        [
            "Seconds for `night-1`, of 60 nodes",
            median(_plan(clusters.path("night-1"))[1] for _ in range(repeats)),
        ],
        ["Longest milliseconds between two yields", 1000 * pauses[-1]],
        ["Second longest", 1000 * pauses[-2]],
    ]
    table("A plan for 100,000 pods", ["", ""], rows)


def _times_between_yields(path: Path) -> list[float]:
    """Sorted. The garbage collector is set as in the operator, and its pauses count."""
    cluster = Inventory(documents.read(str(path))).engine().cluster
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OPERATORS_GC_THRESHOLD)
    times, last = [], time.monotonic()
    for _ in find_plan(cluster, Options({"stowage": DEFAULT_SPEC})):
        times.append((now := time.monotonic()) - last)
        last = now
    return sorted(times)
