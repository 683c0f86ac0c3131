"""The engine alone on a busy cluster: a long queue for GPUs, and JobSet's exclusive placement."""

import time
from collections.abc import Iterable
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from benchmarks.workloads import job_pod, racked_nodes, running_jobs
from stowage.engine.effects import Decided, Fault, Unplaced
from stowage.engine.engine import Engine
from stowage.model.pod import PODS
from stowage.model.writes import Reply, Write
from testbed import node, pod
from testbed.client import Object

GPU = "nvidia.com/gpu"
GPU_NODES = 500
_FREED = 40


def full_gpu_cluster(count: int, **spec: object) -> Iterable[Object]:
    """Nodes of eight GPUs in two pools, with a pod on each GPU."""
    for i in range(count):
        yield node(f"g{i}", 96, "768Gi", resources={GPU: 8}, labels={"pool": "ab"[i % 2]})
    for i in range(8 * count):
        yield pod(f"r{i}", "8", "64Gi", resources={GPU: 1}, nodeName=f"g{i // 8}", **spec)


def waiting_pod(index: int, **spec: object) -> Object:
    """No two are alike. Some want several GPUs, and some only one of the pools."""
    rng = Random(index)
    spec |= rng.choice([{}, {"nodeSelector": {"pool": "a"}}, {"nodeSelector": {"pool": "b"}}])
    cpu, memory = f"{rng.randint(1000, 12_000)}m", f"{rng.randint(1000, 90_000)}Mi"
    gpus = {GPU: rng.choice([1, 1, 1, 2, 4, 8])}
    return pod(f"w{index}", cpu, memory, resources=gpus, labels={"job": f"j{index}"}, **spec)


def _settle(engine: Engine, now: float) -> int:
    """Returns how many pods were judged."""
    judged = 0
    while engine.next_due(now) == now:
        for effect in engine.step(now):
            judged += isinstance(effect, Decided | Unplaced)
            if isinstance(effect, Write):
                engine.answer(effect, Reply(200), now)
            elif isinstance(effect, Fault):
                raise effect.error
    return judged


def freed_gpu(waiting: int, priorities: int) -> tuple[float, float, float]:
    """One pod ends each second. Returns the median and the most CPU ms for one, and the pods judged.

    With priorities, every waiting pod outranks some pod on each node, but none that holds a GPU.
    """
    engine = Engine(alone=True)
    load(engine, full_gpu_cluster(GPU_NODES, priority=priorities))
    load(engine, (pod(f"low{i}", "1", nodeName=f"g{i}") for i in range(GPU_NODES if priorities else 0)))
    load(engine, (waiting_pod(i, priority=1 + i % priorities if priorities else 0) for i in range(waiting)))
    _settle(engine, 0)
    costs, judged = [], 0
    for second in range(1, _FREED + 1):
        began = time.process_time()
        engine.drop(PODS, f"default/r{second * 97}", second)
        judged += _settle(engine, second)
        costs.append(1000 * (time.process_time() - began))
    return median(costs), max(costs), judged / _FREED


def long_queue() -> None:
    rows = [[count, levels, *freed_gpu(count, levels)] for levels in (0, 10) for count in (5000, 50_000)]
    header = "Pods waiting", "Priorities", "Median CPU ms", "Most CPU ms", "Pods judged"
    table(f"One GPU comes free on {GPU_NODES} full nodes, in process ({_FREED} times)", header, rows)


def exclusive_jobs() -> None:
    engine = Engine(alone=True)
    load(engine, [*racked_nodes(), *running_jobs(2000, 8)])
    first = schedule(engine, [job_pod(2000)])
    rest = schedule(engine, [job_pod(job) for job in range(2001, 2400)])
    assert not engine.pending
    title = "JobSet's exclusive placement on 5,000 nodes beside 2,000 jobs, in process"
    table(title, ["CPU ms, the first leader", "CPU ms, each of 399 more"], [[first, rest]])
