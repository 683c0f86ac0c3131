"""The commands that read files, timed from start to exit, with their peak memory."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median

import ryaml

from benchmarks import large_fleet, trace
from benchmarks.report import table
from benchmarks.workloads import NODES, mixed_nodes, mixed_owner, mixed_pod
from testbed import pod, policy
from testbed.client import Object
from testbed.gangs import gang
from testbed.operator import STOWAGE

_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
"""A child's peak counts its parent's memory too, so each command is started by this small program."""


def _write(path: Path, objects: Iterable[Object]) -> Path:
    if not path.exists():
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
        path.write_text(ryaml.dumps(json.loads(text)) if path.suffix == ".yaml" else text)
    return path


def _dump(nodes: int, running: int, pending: int) -> Iterable[Object]:
    yield from mixed_nodes(nodes)
    yield from map(mixed_owner, range(min(running + pending, 300)))
    for index in range(running + pending):
        made = mixed_pod(index)
        made["metadata"] |= {"uid": str(index), "creationTimestamp": "2026-01-01T00:00:00Z"}
        made["spec"] |= {"nodeName": f"n{index % nodes}"} if index < running else {}
        yield made


def _measure(arguments: list[str | Path], repeats: int) -> list[float]:
    """The median seconds and peak MiB."""
    runs = []
    for _ in range(repeats):
        began = time.monotonic()
        peak = subprocess.check_output([sys.executable, "-S", "-c", _PEAK, STOWAGE, *arguments])
        runs.append((time.monotonic() - began, int(peak) / 1024))
    return [median(each) for each in zip(*runs, strict=True)]


def commands(folder: Path, repeats: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    small = _write(folder / "small.json", _dump(10, 50, 1))
    large = _write(folder / "large.json", _dump(NODES, 95_000, 20))
    runs = {
        "`--version`": ["--version"],
        "`explain`, 10 nodes and 51 pods": ["explain", "-f", small],
        f"`explain`, {large.stat().st_size / 1e6:.0f} MB, 20 pods pending": ["explain", "-f", large],
        "The same with `-o json`": ["explain", "-f", large, "-o", "json"],
    }
    for form in "yaml", "json":
        dump = _write(folder / f"medium.{form}", _dump(1000, 33_000, 20))
        runs[f"`explain`, {dump.stat().st_size / 1e6:.0f} MB of {form.upper()}"] = ["explain", "-f", dump]
    if trace.TRACES.is_dir():
        nodes = trace.gpu_nodes()
        pods = list(trace.gpu_pods(trace.tasks("default"), trace.gpus_of(nodes), seed=0))
        gpus = _write(folder / "trace.json", nodes + pods)
        for strategy in "LeastAllocated", "LeastStranded":
            chosen = _write(folder / f"{strategy}.json", [policy(strategy=strategy)])
            title = f"`simulate`, {len(nodes):,} nodes and {len(pods):,} pods, {strategy}"
            runs[title] = ["simulate", "-f", gpus, "--policy", chosen]
    rows = [[title, *_measure(each, repeats)] for title, each in runs.items()]
    table(f"Commands (median of {repeats})", ["", "Seconds", "Peak MiB"], rows)


def _busy_fleet(nodes: int) -> Iterator[Object]:
    """A mixed cluster where, for every ten nodes, a pod of each kind of trouble waits. So do some gangs."""
    yield from large_fleet.generate(nodes, 20 * nodes, seed=7)
    gpu_pool = {"tolerations": [{"key": "gpu", "operator": "Exists"}]}
    for index in range(nodes // 10):
        apart = {"topologyKey": large_fleet.ZONE, "labelSelector": {}}
        repelled = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        yield pod(f"fits{index}", f"{100 + index}m")
        yield pod(f"too-large{index}", 100 + index)
        yield pod(f"preemptor{index}", f"{44_000 + index}m", priority=100)
        yield pod(f"repelled{index}", f"{100 + index}m", affinity=repelled)
    for index in range(nodes // 100):
        yield from gang(f"gang{index}", 8, gpus=2, **gpu_pool)


def at_ten_times_the_size(folder: Path, repeats: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    dumps = [_write(folder / f"{nodes}.json", _busy_fleet(nodes)) for nodes in (300, 3000)]
    runs: dict[str, list[str | Path]] = {
        "explain": ["explain"],
        "simulate": ["simulate"],
        "simulate --repack": ["simulate", "--repack"],
        "plan --html": ["plan", "--html", folder / "plan.html"],
    }
    rows = [
        [f"`{title}`", *(figure for dump in dumps for figure in _measure([*each, "-f", dump], repeats))]
        for title, each in runs.items()
    ]
    header = ["", "300 nodes, s", "Peak MiB", "3,000 nodes, s", "Peak MiB"]
    table(f"Commands on a busy, mixed cluster (median of {repeats})", header, rows)
