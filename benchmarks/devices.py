"""Claims and volumes that are hard to place: a search among many devices, one named GPU, and a new node."""

import gc
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.contenders import CONTENDERS, PEER, STOWAGE, cpu_seconds, settle
from benchmarks.in_process import load
from benchmarks.report import note, table
from benchmarks.stage import Sightings, is_bound, restored
from benchmarks.workloads import HOST, WORKLOADS
from e2e.differential import dra, storage, vendors
from stowage.engine.effects import Decided, Unplaced
from stowage.engine.engine import Engine
from testbed import ControlPlane, node, pod, policy
from testbed.client import Object

_LATER_PODS = 5


def _names(count: int) -> list[str]:
    return [f"n{index}" for index in range(count)]


def _mig_cluster(count: int) -> Iterator[Object]:
    """Each GPU has up to three of its seven slices free, but those of the last node have four."""
    rng = Random(0)
    yield from vendors.CLASSES
    for name in _names(count):
        taken = [3 if name == f"n{count - 1}" else rng.randint(4, 7) for _ in range(8)]
        held = [vendors.mig_name(gpu, "1g.5gb", it) for gpu, n in enumerate(taken) for it in range(n)]
        yield from (node(name, 64), vendors.static_migs(name), *vendors.holding(name, held))


def _four_slices(name: str) -> list[Object]:
    return [dra.claim(name, *[vendors.mig("1g.5gb")] * 4, constraints=vendors.SAME_GPU), dra.user(name)]


def _gpu_cluster(count: int) -> Iterator[Object]:
    yield from vendors.CLASSES
    for name in _names(count):
        yield from (node(name, 64), vendors.gpus(name))


def _named_gpu(name: str) -> list[Object]:
    return [dra.claim(name, vendors.gpu_named(f"n{name[1:]}", 3)), dra.user(name)]


def _looping(name: str) -> list[Object]:
    """The API server admits these. Each claim has its own, which read an attribute that no two GPUs share."""
    numbers = list(range(20))
    loop = f"{numbers}.all(a, {numbers}.all(b, {numbers}.all(c, {vendors.GPU}.uuid.size() + a > b - c - X)))"
    selectors = [loop.replace("X", f"{name[1:]}{index:02}".lstrip("0") or "0") for index in range(32)]
    return [dra.claim(name, dra.option(1, *selectors, of=vendors.NVIDIA)), dra.user(name)]


def _local_volumes(name: str) -> Iterator[Object]:
    yield node(name, 64)
    for disk in range(2):
        yield storage.volume(f"{name}-{disk}", "local", "100Gi", at={HOST: [name]})


def _volume_cluster(count: int) -> Iterator[Object]:
    yield storage.storage_class("local", storage.STATIC)
    for name in _names(count):
        yield from _local_volumes(name)


def _node_then_pod(name: str) -> list[Object]:
    user = pod(name, volumes=storage.mounts(name))
    return [*_local_volumes(f"for-{name}"), storage.claim(name, "local"), user]


_Case = tuple[str, Callable[[int], Iterator[Object]], int, Callable[[str], list[Object]], type]
_CASES: list[_Case] = [
    ("Four MIG slices of one GPU", _mig_cluster, 1000, _four_slices, Decided),
    ("Four MIG slices of one GPU", _mig_cluster, 5000, _four_slices, Decided),
    ("A GPU named by its UUID", _gpu_cluster, 2000, _named_gpu, Decided),
    ("A local volume, after a node joins", _volume_cluster, 5000, _node_then_pod, Decided),
    ("32 looping selectors, until refused", _gpu_cluster, 500, _looping, Unplaced),
]


def _decide(engine: Engine, objects: list[Object], outcome: type) -> tuple[float, float]:
    """CPU milliseconds from the objects' arrival to the verdict, and those of the longest step."""
    began, longest, now = time.process_time(), 0.0, 0.0
    load(engine, objects)
    while True:
        before, now = time.process_time(), now + 1
        verdicts = [each for each in engine.step(now) if isinstance(each, Decided | Unplaced)]
        longest = max(longest, time.process_time() - before)
        if verdicts:
            assert isinstance(verdicts[0], outcome), verdicts[0]
            return 1000 * (time.process_time() - began), 1000 * longest


def in_process(shrink: int = 1) -> None:
    rows = []
    for title, cluster, size, arrival, outcome in _CASES:
        engine = Engine(alone=True)
        load(engine, cluster(size // shrink))
        gc.freeze()  # As the operator does once it has listed the cluster.
        pods = 1 + _LATER_PODS * (outcome is Decided)
        first, *later = (_decide(engine, arrival(f"p{index + 1}"), outcome) for index in range(pods))
        usual = median(total for total, _ in later) if later else ""
        rows.append([title, size // shrink, first[0], usual, max(step for _, step in (first, *later))])
        note(str(rows[-1]))
        gc.unfreeze()
    header = "", "Nodes", "First pod, ms", f"Median of the next {_LATER_PODS}, ms", "Longest step, ms"
    table("Hard claims and volumes, in CPU time of the engine alone", header, rows)


def _seed_migs(snapshot: Path, count: int) -> Path:
    if not snapshot.exists():
        with ControlPlane() as cluster:
            cluster.install()
            objects = [policy(), *_mig_cluster(count)]
            for made, stated in zip(cluster.api.create_all(objects), objects, strict=True):
                if made["kind"] == "ResourceClaim":
                    cluster.api.replace(made | {"status": stated["status"]}, "status")
            cluster.save(snapshot)
    return snapshot


def _live_run(snapshot: Path, contender: str) -> tuple[float, float, float]:
    with restored(snapshot) as cluster, CONTENDERS[contender](cluster, WORKLOADS["devices"]) as process:
        bound, waits = Sightings(cluster.api, "Pod", is_bound), []
        cluster.api.create(pod("plain"))
        bound.wait(1, patience=120)
        settle(process, cluster.apiserver)
        cpu = cpu_seconds(process)
        for index in range(1 + _LATER_PODS):
            claim, user = _four_slices(f"p{index}")
            cluster.api.create(claim)
            began = time.monotonic()
            cluster.api.create(user)
            bound.wait(index + 2, patience=120)
            waits.append(1000 * (bound.times[f"p{index}"] - began))
        return waits[0], median(waits[1:]), 1000 * (cpu_seconds(process) - cpu) / len(waits)


def live_migs(folder: Path, repeats: int, count: int = 1000) -> None:
    snapshot = _seed_migs(folder, count)
    rows = [
        [name, *map(median, zip(*(_live_run(snapshot, name) for _ in range(repeats)), strict=True))]
        for name in (STOWAGE, PEER)
    ]
    header = "", "First pod, ms", f"Median of the next {_LATER_PODS}, ms", "CPU ms a pod"
    title = f"Four MIG slices on one node of {count:,}, from creation to binding (median of {repeats})"
    table(title, header, rows)
