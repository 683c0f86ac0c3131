"""The engine alone, at sizes that a control plane on one machine cannot hold."""

import time
from collections.abc import Iterable
from statistics import median

import msgspec
import psutil

from benchmarks.report import table
from benchmarks.workloads import PENDING, SERVICES, nodes, running_service_pods, service_pod
from stowage.engine.effects import Decided
from stowage.engine.engine import Engine
from stowage.model.kinds import KINDS
from stowage.model.pod import PODS
from stowage.model.writes import Reply, Write
from testbed.client import Object

KINDS_BY_NAME = {kind.name: kind for kind in KINDS}
_MILLION = 1_000_000


def load(engine: Engine, objects: Iterable[Object], now: float = 0) -> None:
    for obj in objects:
        kind = KINDS_BY_NAME[obj["kind"]]
        engine.put(kind, kind.decode(msgspec.json.encode(obj)), now)


def schedule(engine: Engine, pods: Iterable[Object], now: float = 0) -> float:
    """Pass each pod through decoding, a decision, the binding's reply and the watch. Returns CPU ms a pod."""
    began, count = time.process_time(), 0
    for pod in pods:
        count += 1
        pod["status"] = {"phase": "Pending"}
        engine.put(PODS, PODS.decode(msgspec.json.encode(pod)), now)
        for effect in engine.step(now):
            if isinstance(effect, Decided):
                pod["spec"]["nodeName"] = effect.choice.node
            elif isinstance(effect, Write):
                engine.answer(effect, Reply(201), now)
        engine.put(PODS, PODS.decode(msgspec.json.encode(pod)), now)
    return 1000 * (time.process_time() - began) / count


def scale(repeats: int) -> None:
    def cost(running: int) -> float:
        engine = Engine()
        load(engine, [*nodes(), *running_service_pods(running)])
        return schedule(engine, [service_pod(f"p{i}", i % SERVICES) for i in range(PENDING)])

    rows = [[running, median(cost(running) for _ in range(repeats))] for running in (15_000, 150_000)]
    table(f"150 services in process (median of {repeats})", ["Pods running", "CPU ms a pod"], rows)


def churn() -> None:
    """Every pod has labels and selectors never seen before, and is deleted a thousand pods later."""
    engine, rows = Engine(), []
    load(engine, nodes(100))
    for index in range(_MILLION):
        schedule(engine, [service_pod(f"p{index}", index)], now=index / 100)
        engine.drop(PODS, f"default/p{index - 1000}", index / 100)
        if (index + 1) % (_MILLION // 5) == 0:
            rows.append(
                [index + 1, len(engine.cluster.pods.placed), psutil.Process().memory_info().rss / 2**20]
            )
    table("Memory under churn", ["Pods created", "Pods running", "Resident MiB"], rows)
