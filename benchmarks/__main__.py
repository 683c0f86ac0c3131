"""`python -m benchmarks [NAME]...` runs the named benchmarks, or all of them. Linux only."""

import tempfile
from pathlib import Path

import click

from benchmarks import (
    busy_cluster,
    busy_engine,
    commands,
    consolidation,
    costly_pods,
    devices,
    drain,
    gang_day,
    handover,
    in_process,
    large_gang,
    live_packing,
    memory,
    planning,
    planning_delay,
    relist,
    responsiveness,
    scoring,
    start,
)
from benchmarks.contenders import CONTENDERS
from benchmarks.workloads import WORKLOADS

_OTHERS = {
    "start": start.first_binding,
    "lone": responsiveness.lone_pod,
    "noise": responsiveness.noise,
    "relist": relist.relist,
    "handover": handover.handover,
    "waiting": lambda folder, repeats: busy_cluster.waiting_pods(folder),
    "costly-claim": lambda folder, repeats: busy_cluster.beside_a_costly_pod(folder),
    "costly-pods": lambda folder, repeats: costly_pods.costly_pods(),
    "long-queue": lambda folder, repeats: busy_engine.long_queue(),
    "exclusive-jobs": lambda folder, repeats: busy_engine.exclusive_jobs(),
    "hard-claims": lambda folder, repeats: devices.in_process(),
    "mig": devices.live_migs,
    "memory": lambda folder, repeats: memory.memory(),
    "scale": lambda folder, repeats: in_process.scale(repeats),
    "large-gang": lambda folder, repeats: large_gang.measure(repeats),
    "gang-day": lambda folder, repeats: gang_day.measure(),
    "strategies": lambda folder, repeats: scoring.strategies(repeats),
    "packing": lambda folder, repeats: live_packing.compare(folder),
    "plan": lambda folder, repeats: planning.quality(folder),
    "plan-scale": planning.scale,
    "consolidation": lambda folder, repeats: consolidation.measure(),
    "planning-delay": lambda folder, repeats: planning_delay.measure(),
    "commands": commands.commands,
    "commands-scale": commands.at_ten_times_the_size,
    "churn": lambda folder, repeats: in_process.churn(),
}
_NAMES = [*WORKLOADS, *_OTHERS]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option("--repeats", default=3, show_default=True, help="Runs to take the median of.")
@click.option("--only", multiple=True, type=click.Choice(list(CONTENDERS)), help="Run just this contender.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder to keep seeded clusters in for reuse."
)
def main(names: tuple[str, ...], repeats: int, only: tuple[str, ...], keep: Path | None) -> None:
    with tempfile.TemporaryDirectory(prefix="stowage-bench-") as scratch:
        for name in names or _NAMES:
            folder = (keep or Path(scratch)) / name
            if name in WORKLOADS:
                drain.compare(WORKLOADS[name], folder, repeats, list(only or CONTENDERS))
            else:
                _OTHERS[name](folder, repeats)


main()
