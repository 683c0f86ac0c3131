"""The engine alone on a busy cluster: a long queue for GPUs, and JobSet's exclusive placement."""

import gc
import time
from collections.abc import Callable, Iterable
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from benchmarks.workloads import job_pod, racked_nodes, running_jobs
from e2e.differential import dra
from stowage.engine.effects import Decided, Fault, Unplaced
from stowage.engine.engine import Engine
from stowage.model.devices.claims import CLAIMS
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
            if isinstance(effect, Write) and effect.kind is PODS:  # A claim's write is left in flight.
                engine.answer(effect, Reply(200), now)
            elif isinstance(effect, Fault):
                raise effect.error
    return judged


def _with_a_device_plugin(waiting: int, priorities: int = 0) -> Iterable[Object]:
    """With priorities, every waiting pod outranks some pod on each node, but none that holds a GPU."""
    yield from full_gpu_cluster(GPU_NODES, priority=priorities)
    yield from (pod(f"low{i}", "1", nodeName=f"g{i}") for i in range(GPU_NODES if priorities else 0))
    yield from (waiting_pod(i, priority=1 + i % priorities if priorities else 0) for i in range(waiting))


def _with_claims(waiting: int) -> Iterable[Object]:
    """The same cluster and queue, with a ResourceClaim in the place of each request for GPUs."""
    yield dra.device_class()
    for each in _with_a_device_plugin(waiting):
        name = each["metadata"]["name"]
        if each["kind"] == "Node":
            yield from (each, dra.resource_slice(name, 8))
            continue
        resources = each["spec"]["containers"][0]["resources"]
        del resources["limits"]
        claim = dra.claim(name, dra.option(int(resources["requests"].pop(GPU))))
        if host := each["spec"].get("nodeName"):
            claim["status"] = dra.held(host, f"d{int(name[1:]) % 8}", by=[name])
        each["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        yield from (claim, each)


_QUEUES: dict[str, Callable[[int], Iterable[Object]]] = {
    "Device plugin": _with_a_device_plugin,
    "The same with ten priorities": lambda waiting: _with_a_device_plugin(waiting, 10),
    "DRA claims": _with_claims,
}


def freed_gpu(objects: Iterable[Object]) -> tuple[float, float, float]:
    """One pod ends each second. Returns the median and the most CPU ms for one, and the pods judged."""
    engine = Engine(alone=True)
    load(engine, objects)
    _settle(engine, 0)
    gc.freeze()  # As the operator does once it has listed the cluster.
    costs, judged = [], 0
    for second in range(1, _FREED + 1):
        began = time.process_time()
        for kind in PODS, CLAIMS:
            engine.drop(kind, f"default/r{second * 97}", second)
        judged += _settle(engine, second)
        costs.append(1000 * (time.process_time() - began))
    gc.unfreeze()
    return median(costs), max(costs), judged / _FREED


def long_queue(sizes: Iterable[int] = (5000, 50_000)) -> None:
    rows = [[title, size, *freed_gpu(queue(size))] for title, queue in _QUEUES.items() for size in sizes]
    header = "", "Pods waiting", "Median CPU ms", "Most CPU ms", "Pods judged"
    table(f"One GPU comes free on {GPU_NODES} full nodes, in process ({_FREED} times)", header, rows)


def exclusive_jobs() -> None:
    engine = Engine(alone=True)
    load(engine, [*racked_nodes(), *running_jobs(2000, 8)])
    first = schedule(engine, [job_pod(2000)])
    rest = schedule(engine, [job_pod(job) for job in range(2001, 2400)])
    assert not engine.pending
    title = "JobSet's exclusive placement on 5,000 nodes beside 2,000 jobs, in process"
    table(title, ["CPU ms, the first leader", "CPU ms, each of 399 more"], [[first, rest]])
