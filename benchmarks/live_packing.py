"""Rollouts and scaling on the mixed clusters, with the real controllers: `python -m benchmarks.live_packing`.

Stowage and both settings of kube-scheduler each start from the same cluster and get the same waves of edits.
There is no autoscaler, so empty nodes stay available. No pod is moved by a scheduler.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

from benchmarks import clusters, live_cluster, saving
from benchmarks.packing import STRATEGIES
from benchmarks.report import note, table
from benchmarks.scenarios import STEPS, Edit
from stowage.offline.simulation import peers
from testbed import Client, ControlPlane, Operator, Process, policy, wait_for
from testbed.client import Object

PEERS = {"kube MostAllocated": peers.MOST_ALLOCATED, "kube tuned": peers.TUNED}
_READY_AFTER, _STOP_AFTER = 0.5, 0.3
_DEFAULT_STEPS = ("rollout", "rollout", "peak")


def play(
    snapshot: Path, before: list[Object], contender: str, steps: Sequence[str], pace: float
) -> list[float]:
    """The share of the possible saving after each step. `pace` multiplies the kubelets' delays."""
    lots, shares, began = Random(0), [], time.monotonic()
    with (
        ControlPlane(snapshot=snapshot) as cluster,
        _start(cluster, contender),
        live_cluster.running(cluster, _READY_AFTER * pace, _STOP_AFTER * pace) as kubelets,
    ):
        for step in steps:
            for wave in STEPS[step](before, lots):
                _play_wave(cluster.api, wave)
            after = [
                each for kind in ("Node", "Pod", "PodDisruptionBudget") for each in cluster.api.list(kind)
            ]
            shares.append(saving.share(before, after))
            note(f"  {step}: {shares[-1]:.1%} at {time.monotonic() - began:.0f} s")
        assert not kubelets.rejected, "a node was overcommitted"
    return shares


def _start(cluster: ControlPlane, contender: str) -> Process:
    if contender in PEERS:
        return cluster.start_scheduler({"profiles": [{"schedulerName": "stowage", **PEERS[contender]}]})
    cluster.api.create(policy(strategy=STRATEGIES[contender]))
    return Operator(cluster)


def _play_wave(api: Client, wave: list[Edit]) -> None:
    for edit in wave:
        restart = {"template": {"metadata": {"annotations": {"restarted-at": str(time.time())}}}}
        spec = {"replicas": edit.replicas} | (restart if edit.new_template else {})
        api.patch("Deployment", edit.deployment, {"spec": spec})
    for edit in wave:
        wait_for(
            lambda name=edit.deployment: live_cluster.is_rolled_out(api.get("Deployment", name)),
            f"Deployment {edit.deployment}",
        )
    selector = f"app in ({','.join(edit.deployment for edit in wave)})"
    expected = sum(edit.replicas for edit in wave)
    wait_for(
        lambda: len(api.list("Pod", labelSelector=selector, resourceVersion=0)) == expected, "pods to stop"
    )


def _seed(snapshot: Path, objects: list[Object]) -> Path:
    if not snapshot.exists():
        with ControlPlane() as cluster:
            cluster.install()
            live_cluster.load(cluster.api, objects)
            cluster.save(snapshot)
    return snapshot


def compare(
    folder: Path,
    names: Iterable[str] = clusters.NAMES,
    contenders: Iterable[str] = ("MostAllocated", *PEERS),
    steps: Sequence[str] = _DEFAULT_STEPS,
    pace: float = 1,
) -> None:
    results: dict[str, list[list[float]]] = {contender: [] for contender in contenders}
    for name in names:
        before = clusters.load(name)
        snapshot = _seed(folder / name, before)
        for contender, runs in results.items():
            began = time.monotonic()
            runs.append(play(snapshot, before, contender, steps, pace))
            shares = ", ".join(f"{share:.1%}" for share in runs[-1])
            note(f"{name}, {contender}: {shares}, in {time.monotonic() - began:.0f} s")
    rows = [
        [contender, *(f"{statistics.mean(shares):.0%}" for shares in zip(*runs, strict=True))]
        for contender, runs in results.items()
    ]
    table("Mean share of the possible saving after each step", ["Scheduler", *steps], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cluster", action="append", choices=clusters.NAMES, help="default: all")
    parser.add_argument("--only", action="append", choices=[*STRATEGIES, *PEERS], help="run just this one")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=_DEFAULT_STEPS)
    parser.add_argument("--pace", type=float, default=1, help="multiplies the times to start and stop a pod")
    parser.add_argument("--keep", type=Path, help="a folder to keep the loaded clusters in for reuse")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="stowage-bench-") as scratch:
        names, contenders = options.cluster or clusters.NAMES, options.only or ("MostAllocated", *PEERS)
        compare(options.keep or Path(scratch), names, contenders, options.steps, options.pace)


if __name__ == "__main__":
    main()
