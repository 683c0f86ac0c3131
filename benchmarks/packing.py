"""How well each strategy packs, on the real engine with no API server: `python -m benchmarks.packing`."""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import msgspec

from benchmarks import trace
from benchmarks.trace import GPU, Object, Service, Task
from stowage.engine.effects import Decided, Fault
from stowage.engine.engine import Engine
from stowage.model.kinds import KINDS
from stowage.model.node import ZONE
from stowage.model.pod import PODS
from stowage.model.policy import DEFAULT_NAME, PolicySpec
from stowage.model.stored_policy import POLICIES, Policy
from stowage.model.writes import Reply, Write
from stowage.offline.simulation import peers

_KINDS = {kind.name: kind for kind in KINDS}
_RISING = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}
STRATEGIES: dict[str, Object] = {
    "LeastAllocated": {"type": "LeastAllocated"},
    "MostAllocated": {"type": "MostAllocated"},
    "rising shape": {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": _RISING},
    "LeastStranded": {"type": "LeastStranded"},
}
BASELINES: dict[str, Object] = {
    "kube default": {"scoringStrategy": {"type": "LeastAllocated"}},
    "kube MostAllocated": peers.as_policy(peers.MOST_ALLOCATED).as_json(),
    "kube tuned": peers.as_policy(peers.TUNED).as_json(),
}
"""kube-scheduler's three settings as policies."""


class Run:
    """An engine that sees each pod only on arrival. Refused pods are tried again only as `now` is moved."""

    def __init__(self, strategy: str, nodes: Iterable[Object], seed: int = 0) -> None:
        self.engine, self.now = Engine(seed), 0.0
        self.cluster = self.engine.cluster
        spec = PolicySpec.model_validate(BASELINES.get(strategy) or {"scoringStrategy": STRATEGIES[strategy]})
        self.engine.put(POLICIES, Policy(DEFAULT_NAME, spec), self.now)
        self.submit(nodes)

    def submit(self, objects: Iterable[Object]) -> None:
        for each in objects:
            kind = _KINDS[each["kind"]]
            self.engine.put(kind, kind.decode(msgspec.json.encode(each)), self.now)
            if kind is PODS:
                self.settle()

    def settle(self) -> None:
        decided = []
        for effect in self.engine.step(self.now, len(self.engine.pending)):
            if isinstance(effect, Fault):
                raise effect.error
            if isinstance(effect, Decided):
                decided.append(effect.pod.on(effect.choice.node))
            elif isinstance(effect, Write):
                self.engine.answer(effect, Reply(200, ""), self.now)
        for pod in decided:
            self.engine.put(PODS, pod, self.now)

    def idle_gpus(self) -> int:
        return int(self.cluster.nodes.resource(GPU).free.sum())


class ServiceResult(NamedTuple):
    nodes: int
    pending: int
    zone_skew: int
    """The largest gap, for any service, between its fullest and its emptiest zone."""
    node_share: float
    """The largest share of any service's replicas on one node."""


def pack_services(strategy: str, services: list[Service], zones: int = 3, seed: int = 0) -> ServiceResult:
    run = Run(strategy, trace.service_nodes(zones=zones), seed)
    for service in services:
        run.submit(trace.service_objects(service))
    homes = {service.name: Counter[str]() for service in services}
    for pod in run.cluster.pods.placed.values():
        homes[pod.labels["app"]][pod.node_name] += 1
    zone_of = {slot.name: slot.node.labels.get(ZONE) for slot in run.cluster.nodes.slots if slot.node}
    skews = []
    for counts in homes.values():
        by_zone = Counter(dict.fromkeys(zone_of.values(), 0))
        by_zone.update(zone_of[name] for name in counts.elements())
        skews.append(max(by_zone.values()) - min(by_zone.values()))
    share = max(max(counts.values()) / counts.total() for counts in homes.values() if counts.total() > 1)
    return ServiceResult(len(set().union(*homes.values())), len(run.engine.pending), max(skews), share)


class GpuResult(NamedTuple):
    idle: float
    pending: float


def fill_gpus(
    strategy: str, tasks: list[Task], seed: int, order: str = "shuffled", every: int = 1
) -> tuple[Run, GpuResult]:
    """Submit tasks until they ask for every GPU in the cluster. None leaves."""
    nodes = trace.gpu_nodes(every)
    run = Run(strategy, nodes, seed)
    run.submit(trace.gpu_pods(tasks, trace.gpus_of(nodes), seed, order=order))
    return run, GpuResult(run.idle_gpus(), len(run.engine.pending))


def churn_gpus(strategy: str, tasks: list[Task], seed: int, arrivals: int = 15_000) -> GpuResult:
    """Fill the cluster. Then a task arrives each second, and random ones leave until the GPUs would suffice.

    The result is the mean over the second half of the arrivals.
    """
    run, _ = fill_gpus(strategy, tasks, seed)
    lots, capacity = Random(seed), trace.gpus_of(trace.gpu_nodes())
    present = [*run.cluster.pods.placed.values(), *run.engine.pending.values()]
    alive = [(pod.key, pod.demand.requests.get(GPU, 0)) for pod in present]
    asked, samples = sum(gpus for _, gpus in alive), []
    for index in range(len(tasks), len(tasks) + arrivals):
        task = lots.choice(tasks)
        run.now += 1
        asked += task.gpus
        while asked > capacity:
            key, gpus = alive.pop(lots.randrange(len(alive)))
            run.engine.drop(PODS, key, run.now)
            asked -= gpus
        pod = trace.task_pod(index, task)
        run.submit([pod])
        alive.append((f"default/{pod['metadata']['name']}", task.gpus))
        samples.append((run.idle_gpus(), len(run.engine.pending)))
    return GpuResult(*map(statistics.fmean, zip(*samples[arrivals // 2 :], strict=True)))


def _spread(figures: Iterable[float]) -> str:
    listed = list(figures)
    return f"{statistics.mean(listed):.0f} ({min(listed):.0f} to {max(listed):.0f})"


def _report_services(strategy: str, seeds: range) -> None:
    listed = trace.services()
    given = pack_services(strategy, listed)
    others = [pack_services(strategy, Random(seed).sample(listed, len(listed)), seed=seed) for seed in seeds]
    print(
        f"services, {strategy}: {given.nodes} nodes, shuffled {_spread(each.nodes for each in others)};"
        f" zone skew at most {max(each.zone_skew for each in (given, *others))}"
    )


def _report_gpus(test: str, strategy: str, mix: str, seeds: range) -> None:
    tasks, started = trace.tasks(mix), time.process_time()
    results = [
        churn_gpus(strategy, tasks, seed) if test == "churn" else fill_gpus(strategy, tasks, seed)[1]
        for seed in seeds
    ]
    print(
        f"{test}, {strategy}, {mix}: {_spread(each.idle for each in results)} GPUs idle,"
        f" {_spread(each.pending for each in results)} pods pending,"
        f" {(time.process_time() - started) / len(seeds):.1f} s of CPU a run",
        flush=True,
    )


def _report_orders(mix: str, orders: Iterable[str], seeds: range, every: int) -> None:
    tasks = trace.tasks(mix)
    for order in orders:
        idle = {
            name: statistics.mean(fill_gpus(name, tasks, seed, order, every)[1].idle for seed in seeds)
            for name in ("LeastStranded", *BASELINES)
        }
        figures = ", ".join(f"{name} {each:.0f}" for name, each in idle.items())
        print(f"{mix}, {order}, GPUs idle: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=("services", "fill", "churn", "orders"))
    parser.add_argument("--strategy", action="append", choices=STRATEGIES, help="default: all")
    parser.add_argument("--mix", action="append", help=f"of {', '.join(trace.MIXES)}, or a blend: A+B")
    parser.add_argument("--order", action="append", choices=trace.ORDERS, help="for `orders`; default: all")
    parser.add_argument("--every", type=int, default=1, help="for `orders`: use every so many of the nodes")
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    if options.test != "services" and not trace.TRACES.is_dir():
        parser.error(f"the GPU trace is not in {trace.TRACES}")
    seeds = range(options.first_seed, options.first_seed + options.shuffles)
    if options.test == "orders":
        for mix in options.mix or trace.MIXES:
            _report_orders(mix, options.order or trace.ORDERS, seeds, options.every)
        return
    for strategy in options.strategy or STRATEGIES:
        if options.test == "services":
            _report_services(strategy, seeds)
            continue
        for mix in options.mix or trace.MIXES:
            _report_gpus(options.test, strategy, mix, seeds)


if __name__ == "__main__":
    main()
