"""The engine alone on a busy cluster: a long queue for GPUs, and JobSet's exclusive placement."""

import gc
import time
from collections.abc import Callable, Iterable
from random import Random
from statistics import median

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from benchmarks.workloads import job_pod, racked_nodes, running_jobs
from e2e.differential import dra, storage
from e2e.differential.generate import HOST, ZONE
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
_Queue = Callable[[int], Iterable[Object]]


def full_gpu_cluster(count: int, **spec: object) -> Iterable[Object]:
    """Nodes of eight GPUs in two pools, with a pod on each GPU."""
    for i in range(count):
        yield node(f"g{i}", 96, "768Gi", resources={GPU: 8}, labels={"pool": "ab"[i % 2], ZONE: f"z{i % 3}"})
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


def _with_a_device_class(waiting: int) -> Iterable[Object]:
    """The pods ask for the extended resource, and the nodes have their GPUs as DRA devices."""
    for each in _with_claims(0):
        if each["kind"] == "DeviceClass":
            each["spec"]["extendedResourceName"] = GPU
        elif each["kind"] == "Node":
            del each["status"]["allocatable"][GPU]
        yield each
    yield from map(waiting_pod, range(waiting))


def _host_port(made: Object, index: int) -> Iterable[Object]:
    made["spec"]["containers"][0]["ports"] = [{"containerPort": 29500, "hostPort": 29500}]
    return ()


def _apart(made: Object, label: str, value: str) -> None:
    made["metadata"]["labels"][label] = value
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {label: value}}}
    made["spec"]["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _one_a_host(made: Object, index: int) -> Iterable[Object]:
    _apart(made, "app", "serving")
    return ()


def _one_of_its_job_a_host(made: Object, index: int) -> Iterable[Object]:
    _apart(made, "run", f"run{index // 32}")
    return ()


def _spread(made: Object, index: int) -> Iterable[Object]:
    made["metadata"]["labels"]["tier"] = "spread"
    rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    made["spec"]["topologySpreadConstraints"] = [
        rule | {"labelSelector": {"matchLabels": {"tier": "spread"}}}
    ]
    return ()


def _bound_claim(made: Object, index: int) -> Iterable[Object]:
    """No volume is in the third zone."""
    name = made["metadata"]["name"]
    made["spec"]["volumes"] = storage.mounts(name)
    return storage.bound(name, at={ZONE: [f"z{index % 2}"]})


def _unbound_claim(made: Object, index: int) -> Iterable[Object]:
    name = made["metadata"]["name"]
    if "nodeName" in made["spec"]:
        return ()
    made["spec"]["volumes"] = storage.mounts(name)
    return [storage.claim(name, "local", f"{1 + index % 4}Gi")]


def _also(*needs: Callable[[Object, int], Iterable[Object]], priorities: int = 0) -> _Queue:
    """The waiting pods have these needs in turn. So does one running pod on every other node."""

    def queue(waiting: int) -> Iterable[Object]:
        yield storage.storage_class("local", storage.STATIC)
        for each in _with_a_device_plugin(waiting, priorities):
            name = each["metadata"]["name"]
            if name.startswith("w"):
                yield from needs[int(name[1:]) % len(needs)](each, int(name[1:]))
            elif name.startswith("r") and int(name[1:]) % 16 == 0:
                yield from (made for need in needs for made in need(each, int(name[1:])))
            yield each

    return queue


_MIXED = _also(_host_port, _one_a_host, _one_of_its_job_a_host, _spread, _bound_claim, priorities=10)
_SHORT, _BOTH = (5000,), (5000, 50_000)
_QUEUES: dict[str, tuple[_Queue, tuple[int, ...]]] = {
    "Device plugin": (_with_a_device_plugin, _BOTH),
    "The same with ten priorities": (lambda waiting: _with_a_device_plugin(waiting, 10), _SHORT),
    "DRA claims": (_with_claims, _SHORT),
    "Extended resource from a DeviceClass": (_with_a_device_class, _BOTH),
    "Device plugin and a host port": (_also(_host_port), _SHORT),
    "Device plugin and host anti-affinity": (_also(_one_a_host), _SHORT),
    "Device plugin and spreading over zones": (_also(_spread), _SHORT),
    "Device plugin and a volume in one zone": (_also(_bound_claim), _SHORT),
    "A mix of those four, with ten priorities": (_MIXED, _BOTH),
    "Device plugin and a free local volume": (_also(_unbound_claim), _SHORT),
}


def freed_gpu(objects: Iterable[Object]) -> tuple[float, float, float]:
    """One pod ends each second. Every other time, its node also gets a free local volume.

    Returns the median and the most CPU ms for one, and the pods judged.
    """
    engine = Engine(alone=True)
    load(engine, objects)
    _settle(engine, 0)
    gc.freeze()  # As the operator does once it has listed the cluster.
    costs, judged = [], 0
    for second in range(1, _FREED + 1):
        began = time.process_time()
        for kind in PODS, CLAIMS:
            engine.drop(kind, f"default/r{second * 97}", second)
        if second % 2:
            host = {HOST: [f"g{second * 97 // 8}"]}
            load(engine, [storage.volume(f"free{second}", "local", "4Gi", at=host)], second)
        judged += _settle(engine, second)
        costs.append(1000 * (time.process_time() - began))
    gc.unfreeze()
    return median(costs), max(costs), judged / _FREED


def long_queue() -> None:
    rows = [[title, n, *freed_gpu(queue(n))] for title, (queue, sizes) in _QUEUES.items() for n in sizes]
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
