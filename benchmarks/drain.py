"""Each contender drains the same backlog from a fresh control plane."""

import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.audit import audit
from benchmarks.contenders import CEILING, CONTENDERS, PEER, STOWAGE, cpu_seconds, peak_mebibytes
from benchmarks.report import note, table
from benchmarks.stage import Sightings, is_bound, restored, seed
from benchmarks.workloads import Workload
from testbed.client import Object


class Run(NamedTuple):
    done: int
    rate: float
    rate_with_evictions: float
    """Of preemptors: until the last victim is deleted. Their `rate` is that of their nominations."""
    cpu_ms: float
    """A pod, from the first binding to the last Event."""
    peak_mib: float
    first_binding: float
    last_event: float
    """Both in seconds from the start of the process."""
    start_cpu: float
    events: int


def run(snapshot: Path, workload: Workload, contender: str) -> Run:
    with restored(snapshot) as cluster:
        api, preempting = cluster.api, workload.calls == "preempt"
        backlog = len(api.list("Pod", fieldSelector="spec.nodeName="))
        deletions: dict[str, float] = {}

        def is_nominated(pod: Object) -> bool:
            if "deletionTimestamp" in pod["metadata"]:
                deletions.setdefault(pod["metadata"]["name"], time.monotonic())
            return "nominatedNodeName" in pod["status"]

        pods = Sightings(api, "Pod", is_nominated if preempting else is_bound, lambda: cpu_seconds(process))
        events = Sightings(api, "Event", lambda event: preempting or event["reason"] == "Scheduled")
        began = time.monotonic()
        with CONTENDERS[contender](cluster, workload) as process:
            pods.wait(1, patience=120)
            pods.wait(backlog, patience=5)
            while preempting and time.monotonic() < max([pods.latest, *deletions.copy().values()]) + 1:
                time.sleep(0.1)
            # How many Events a preemption gives is the contender's own affair, so wait for them to cease.
            events.wait(10 * backlog if preempting else len(pods.times), patience=2)
            assert pods.times, f"{contender} placed nothing:\n{process.log()[-2000:]}"
            cpu, peak = cpu_seconds(process) - pods.first_reading, peak_mebibytes(process)
        if contender != CEILING and (faults := audit(api)):
            raise SystemExit(f"{contender} broke a rule on {workload.title!r}: {'; '.join(faults[:5])}")
        count, first = len(pods.times), min(pods.times.values()) - began
        times = first, events.latest - began, pods.first_reading
        last_write = max([pods.latest, *deletions.values()]) - began
        rates = pods.rate(), (count - 1) / (last_write - first)
        return Run(count, *rates, 1000 * cpu / count, peak, *times, len(events.times))


def compare(workload: Workload, folder: Path, repeats: int, contenders: list[str]) -> None:
    snapshot = seed(folder, workload.objects(), workload.strategy)
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name in contenders:
            runs[name].append(run(snapshot, workload, name))
            note(f"{name}: {runs[name][-1].rate:.0f} pods/s, {runs[name][-1].cpu_ms:.2f} ms of CPU a pod")
    medians = {name: Run(*map(median, zip(*each, strict=True))) for name, each in runs.items()}
    header = (
        "",
        "Pods",
        "Pods/s",
        "With evictions",
        "CPU ms a pod",
        "Peak MiB",
        "First, s",
        "Last Event, s",
        "Start CPU, s",
        "Events",
    )
    rows = [[name, *figures] for name, figures in medians.items()]
    if STOWAGE in medians:
        for other in (name for name in medians if name != STOWAGE):
            ratios = (
                ours / theirs
                for ours, theirs in zip(medians[STOWAGE][1:-1], medians[other][1:-1], strict=True)
            )
            rows.append([f"Over {PEER if other == PEER else 'the ceiling'}", "", *ratios, ""])
    if workload.calls != "preempt":
        header, *rows = ([*row[:3], *row[4:]] for row in (header, *rows))
    table(f"{workload.title} (median of {repeats})", header, rows)
