"""A day of mixed GPU jobs, in process: Stowage against placing the same gangs first-fit.

The jobs are made up, not traced. They arrive at random, and ask for 95% of the GPUs on average. First-fit
shares no code with the product: whenever a job arrives or ends, it goes through the waiting jobs from the
oldest, and starts each one whose pods all fit, on the first nodes in rack order.
"""

import heapq
import math
import time
from functools import partial
from random import Random
from statistics import mean
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.in_process import load
from benchmarks.report import note, table
from stowage.engine.effects import Fault
from stowage.engine.engine import Engine
from stowage.model.pod import PODS, Condition
from stowage.model.writes import Reply, Write
from testbed import policy
from testbed.gangs import BLOCK, RACK, gpu_node, gpu_pod, member

_HOUR, _LOAD = 3600.0, 0.95
_WARM_UP, _END = 6 * _HOUR, 30 * _HOUR
"""The day that is measured begins once the cluster has filled."""
_GPUS, _NODES_A_RACK, _RACKS_A_BLOCK = 8, 16, 8
_KINDS = {
    # (pods, GPUs a pod): the share of the jobs, and their median hours.
    (1, 1): (30, 0.5),
    (1, 2): (14, 0.7),
    (1, 4): (14, 1.0),
    (1, 8): (14, 1.0),
    (2, 8): (10, 1.5),
    (4, 8): (8, 1.5),
    (8, 8): (6, 2.0),
    (16, 8): (3, 2.0),
    (32, 8): (1, 2.0),
}
_SPREAD_OF_HOURS = 0.8
_CLASSES = {"1 node or less": (1,), "2 or 4 nodes": (2, 4), "8 or 16 nodes": (8, 16), "32 nodes": (32,)}


class Job(NamedTuple):
    arrives: float
    name: str
    pods: int
    gpus: int
    lasts: float


Started = dict[Job, tuple[float, list[int]]]
"""When each job started, and its pods' nodes."""


def jobs_for(nodes: int, seed: int) -> list[Job]:
    rng, weights = Random(seed), [share for share, _ in _KINDS.values()]
    gpu_hours = sum(pods * gpus * share * hours for (pods, gpus), (share, hours) in _KINDS.items()) / sum(
        weights
    )
    a_second = _LOAD * nodes * _GPUS / (gpu_hours * math.exp(_SPREAD_OF_HOURS**2 / 2) * _HOUR)
    jobs, now = [], rng.expovariate(a_second)
    while now < _END:
        (kind,) = rng.choices(list(_KINDS), weights)
        jobs.append(
            Job(
                now, f"j{len(jobs)}", *kind, _HOUR * _KINDS[kind][1] * rng.lognormvariate(0, _SPREAD_OF_HOURS)
            )
        )
        now += rng.expovariate(a_second)
    return jobs


def first_fit(nodes: int, jobs: list[Job]) -> Started:
    free, started, waiting = np.full(nodes, _GPUS), {}, []
    events = [(job.arrives, False, job) for job in jobs]
    while events and events[0][0] < _END:
        now, ends, job = heapq.heappop(events)
        if ends:
            free[started[job][1]] += job.gpus
        else:
            waiting.append(job)
        for job in waiting.copy():
            if len(rows := np.flatnonzero(free >= job.gpus)[: job.pods]) == job.pods:
                free[rows] -= job.gpus
                started[job] = now, rows.tolist()
                waiting.remove(job)
                heapq.heappush(events, (now + job.lasts, True, job))
    return started


def stowage(nodes: int, jobs: list[Job], **spec: object) -> Started:
    engine, started, owners = Engine(alone=True), {}, {}
    racks = [(row, row // _NODES_A_RACK) for row in range(nodes)]
    load(engine, [gpu_node(f"n{row}", f"r{rack}", f"b{rack // _RACKS_A_BLOCK}") for row, rack in racks])
    load(engine, [policy(strategy="LeastStranded", **spec)])
    events, now = [(job.arrives, False, job) for job in jobs], 0.0

    def serve(write: Write) -> None:
        pod, job = engine.pending[write.key], owners[write.key]
        engine.answer(write, Reply(200), now)
        if write.subresource == "binding":
            node = write.body["target"]["name"]
            if job not in started:
                started[job] = now, []
                heapq.heappush(events, (now + job.lasts, True, job))
            started[job][1].append(int(node[1:]))
            engine.put(PODS, pod.on(node), now)
        else:
            stated = write.body["status"]["conditions"][0]
            shown = Condition("PodScheduled", "False", stated["reason"], stated["message"])
            version = str(int(pod.resource_version or 0) + 1)
            engine.put(PODS, msgspec.structs.replace(pod, not_scheduled=shown, resource_version=version), now)

    while events and events[0][0] < _END:
        due = engine.next_due(now)
        if due is not None and due <= events[0][0]:
            now = due
            for effect in engine.step(now):
                if isinstance(effect, Fault):
                    raise effect.error
                if isinstance(effect, Write):
                    serve(effect)
            continue
        now, ends, job = heapq.heappop(events)
        for name in (f"{job.name}-{number}" for number in range(job.pods)):
            if ends:
                engine.drop(PODS, f"default/{name}", now)
                continue
            stated = member(name, job.name, job.pods, preferred=f"{RACK},{BLOCK}", gpus=job.gpus)
            pod = PODS.decode(msgspec.json.encode(stated if job.pods > 1 else gpu_pod(name, job.gpus)))
            owners[pod.key] = job
            engine.put(PODS, pod, now)
    assert all(len(rows) == job.pods for job, (_, rows) in started.items()), "a gang was bound in part"
    return started


def _figures(nodes: int, runs: list[tuple[list[Job], Started]]) -> list[object]:
    """A job that has not started by the end of the day counts as having waited until then."""
    used, waits, spans = 0.0, {name: [] for name in _CLASSES}, []
    for jobs, started in runs:
        for job in jobs:
            began, rows = started.get(job, (_END, []))
            used += job.pods * job.gpus * max(min(began + job.lasts, _END) - max(began, _WARM_UP), 0)
            if job.arrives >= _WARM_UP:
                waits[next(name for name, pods in _CLASSES.items() if job.pods in pods)].append(
                    (began - job.arrives) / 60
                )
                if len(rows) > 1:
                    spans.append(len({row // _NODES_A_RACK for row in rows}))
    capacity = len(runs) * nodes * _GPUS * (_END - _WARM_UP)
    minutes = [f"{mean(each):.0f} / {np.percentile(each, 95):.0f}" for each in waits.values()]
    return [f"{used / capacity:.1%}", *minutes, mean(spans)]


def measure(days: tuple[tuple[int, int], ...] = ((64, 10), (1000, 1))) -> None:
    """`days` gives each cluster's nodes, and how many different days are run on it."""
    contenders = {
        "First-fit": first_fit,
        "Stowage": stowage,
        "Stowage, reserveAfter: 24h": partial(stowage, gangs={"reserveAfter": "24h"}),
    }
    for nodes, count in days:
        workloads, rows = [jobs_for(nodes, seed) for seed in range(count)], []
        for name, run in contenders.items():
            began = time.process_time()
            rows.append([name, *_figures(nodes, [(jobs, run(nodes, jobs)) for jobs in workloads])])
            note(f"{name}: {sum(map(len, workloads)):,} jobs in {time.process_time() - began:.0f} s of CPU")
        header = ["", "GPU use", *(f"Wait, {name}" for name in _CLASSES), "Racks a gang"]
        table(
            f"{24 * count} hours on {nodes:,} nodes (waits in minutes: mean / 95th percentile)", header, rows
        )
