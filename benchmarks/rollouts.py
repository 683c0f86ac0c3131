"""Rollouts on mixed clusters, with the real engine and a model of the rest: `python -m benchmarks.rollouts`.

The model has the Deployment controller's surge and its order of scaling down, pods that take time to become
Ready, and terminating pods that still hold their room. It is quick, and the same on any hardware.
"""

import argparse
import itertools
import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from random import Random

import msgspec

from benchmarks import clusters, fleets, saving
from benchmarks.packing import BASELINES, STRATEGIES, Run
from benchmarks.report import note, table
from benchmarks.scenarios import STEPS, Edit
from stowage.model.pod import PODS, Pod
from testbed.client import Object

_TICK = 0.1
_READY_AFTER, _STOP_AFTER = 0.5, 0.3
_STUCK_AFTER = 1000
"""Ticks. A wave that has not ended by then has pods that fit nowhere."""
_KINDS = ("Node", "Pod", "ReplicaSet", "PodDisruptionBudget")


class Stuck(Exception):
    """A wave has pods that fit nowhere. There is no autoscaler to add a node for them."""


@dataclass
class _Deployment:
    stated: Object
    replica_set: Object
    revision: int = 1
    new: list[str] = field(default_factory=list)
    old: list[str] = field(default_factory=list)
    """The keys of the live pods of the present revision and of the one before, oldest first."""


class Model:
    def __init__(self, strategy: str, objects: list[Object], seed: int = 0) -> None:
        self._before, self._lots = objects, Random(seed)
        self._run = Run(strategy, (each for each in objects if each["kind"] in _KINDS), seed)
        self._placed = self._run.cluster.pods.placed
        self._pods = {_key(pod): pod for pod in saving.of_kind(objects, "Pod")}
        self._ready_at = dict.fromkeys(self._pods, -math.inf)
        self._gone_at: dict[str, float] = {}
        self._serial = itertools.count(1000)
        sets = {each["metadata"]["labels"]["app"]: each for each in saving.of_kind(objects, "ReplicaSet")}
        self._deployments = {
            each["metadata"]["name"]: _Deployment(each, sets[each["metadata"]["name"]])
            for each in saving.of_kind(objects, "Deployment")
        }
        for key, pod in self._pods.items():
            if not saving.is_daemon(pod):
                self._deployments[pod["metadata"]["labels"]["app"]].new.append(key)

    def play(self, step: str) -> float:
        """Returns the share of the possible saving that has been made since the start."""
        for wave in STEPS[step](self._before, self._lots):
            self._play_wave(wave)
        return saving.share(self._before, self.objects())

    def objects(self) -> list[Object]:
        """The nodes, budgets and pods as they are now."""
        pods = [
            pod | {"spec": pod["spec"] | {"nodeName": self._placed[key].node_name}}
            for key, pod in self._pods.items()
        ]
        return [each for each in self._before if each["kind"] in ("Node", "PodDisruptionBudget")] + pods

    def _play_wave(self, wave: list[Edit]) -> None:
        for edit in wave:
            if edit.new_template:
                self._start_revision(self._deployments[edit.deployment])
        for _ in range(_STUCK_AFTER):
            self._run.now += _TICK
            self._run_kubelets()
            for edit in wave:
                self._reconcile(self._deployments[edit.deployment], edit.replicas)
            if not self._gone_at and all(self._is_done(edit) for edit in wave):
                return
        raise Stuck(f"these pods fit nowhere: {list(self._run.engine.pending)}")

    def _start_revision(self, deployment: _Deployment) -> None:
        deployment.revision += 1
        deployment.old, deployment.new = deployment.new, []
        revision = deployment.revision
        deployment.replica_set = fleets.replica_set(deployment.stated, f"r{revision}", revision, 0)

    def _run_kubelets(self) -> None:
        now = self._run.now
        for key in [key for key, time in self._gone_at.items() if time <= now]:
            self._remove(key)
        self._run.settle()

    def _reconcile(self, deployment: _Deployment, replicas: int) -> None:
        """pkg/controller/deployment/rolling.go, with maxSurge and maxUnavailable at their default of 25%."""
        surge = math.ceil(replicas / 4) if deployment.old else 0
        wanted = min(replicas, replicas + surge - len(deployment.old))
        if wanted != len(deployment.new):
            owner = deployment.replica_set
            self._run.submit([owner | {"spec": owner["spec"] | {"replicas": wanted}}])
        while len(deployment.new) < wanted:
            pod = fleets.replica(deployment.replica_set, next(self._serial))
            self._pods[_key(pod)] = pod
            deployment.new.append(_key(pod))
            self._run.submit([pod])
        self._scale_down(deployment, deployment.new, len(deployment.new) - wanted)
        available = sum(map(self._is_ready, deployment.old + deployment.new))
        self._scale_down(deployment, deployment.old, available - (replicas - replicas // 4))

    def _scale_down(self, deployment: _Deployment, pods: list[str], count: int) -> None:
        """A ReplicaSet first deletes pods that share a node with more of their kind, then newer ones."""
        if count <= 0:
            return
        homes = [
            self._placed[key].node_name for key in deployment.old + deployment.new if key in self._placed
        ]
        ranked = sorted(pods, key=lambda key: homes.count(self._placed[key].node_name))
        for key in ranked[-count:]:
            pods.remove(key)
            self._gone_at[key] = self._run.now + _STOP_AFTER
            terminating: Pod = msgspec.structs.replace(self._placed[key], terminating=True)
            self._run.engine.put(PODS, terminating, self._run.now)

    def _remove(self, key: str) -> None:
        del self._gone_at[key], self._pods[key], self._ready_at[key]
        self._run.engine.drop(PODS, key, self._run.now)

    def _is_ready(self, key: str) -> bool:
        now = self._run.now
        return key in self._placed and self._ready_at.setdefault(key, now + _READY_AFTER) <= now

    def _is_done(self, edit: Edit) -> bool:
        deployment = self._deployments[edit.deployment]
        ready = sum(map(self._is_ready, deployment.new))
        return not deployment.old and ready == len(deployment.new) == edit.replicas


def _key(pod: Object) -> str:
    return f"default/{pod['metadata']['name']}"


def cluster_set(name: str, seeds: Iterable[int]) -> Iterator[list[Object]]:
    if name == "stored":
        return map(clusters.load, clusters.NAMES)
    return (fleets.generate(name, seed) for seed in seeds)


def main() -> None:
    sets = ["stored", *fleets.FLEETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", action="append", choices=sets, help="default: all")
    parser.add_argument("--strategy", action="append", choices=[*STRATEGIES, *BASELINES])
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=["rollout", "rollout", "peak"])
    parser.add_argument("--seeds", type=int, default=4, help="how many clusters of each fleet")
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = []
    for name in options.clusters or sets:
        for strategy in options.strategy or ["MostAllocated", "kube MostAllocated", "kube tuned"]:
            models = (Model(strategy, objects, options.first_seed) for objects in cluster_set(name, seeds))
            shares = [list(_shares(model, options.steps)) for model in models]
            rows.append([name, strategy, *map(_summary, itertools.zip_longest(*shares))])
    table("Share of the possible saving after each step", ["Clusters", "Strategy", *options.steps], rows)


def _shares(model: Model, steps: Iterable[str]) -> Iterator[float]:
    try:
        yield from map(model.play, steps)
    except Stuck as stuck:
        note(str(stuck))


def _summary(results: tuple[float | None, ...]) -> str:
    """A cluster that got stuck in this step or an earlier one has no share."""
    shares = [each for each in results if each is not None]
    parts = [f"{statistics.mean(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"] if shares else []
    if stuck := len(results) - len(shares):
        parts.append(f"{stuck} stuck")
    return ", ".join(parts)


if __name__ == "__main__":
    main()
