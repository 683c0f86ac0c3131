"""Gauges of the cluster as the engine sees it, worked out at each scrape so that scheduling pays nothing.

Only the leader gives them samples. Labels hold names of policies and resources, never of pods or nodes.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client.core import GaugeHistogramMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stowage.controller.consolidation_gauges import consolidation_gauges
from stowage.engine.engine import Engine
from stowage.engine.gangs.request import WaitingReason
from stowage.engine.queue import Entry
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster

MAX_RESOURCES = 64
"""Extended resources and device classes reported, since a cluster may name one for each node."""

_VERDICTS = ("Unschedulable", "SchedulerError")
_REASONS = ("Queued", "Binding", *_VERDICTS, "SchedulingGated")
_GANG_REASONS: tuple[str, ...] = get_args(WaitingReason)
_BOUNDS = np.append(np.arange(1, 11) / 10, np.inf)
_BOUND_LABELS = [*map(str, _BOUNDS[:-1]), "+Inf"]

_Samples = Mapping[tuple[str, ...], float]


class ClusterGauges(Collector):
    def __init__(
        self, leader: Callable[[], Engine | None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`leader` gives the engine while this replica leads. `clock` is the one that drives the engine."""
        self._leader, self._clock = leader, clock

    def collect(self) -> Iterator[Metric]:
        leader = self._leader()
        engine = leader or Engine()
        for family in (
            *_policies(engine),
            *_pending(engine, self._clock()),
            *_gangs(engine, self._clock()),
            *_nodes(engine.cluster),
            *consolidation_gauges(engine),
        ):
            if not leader:
                family.samples.clear()
            yield family


def _gauge(name: str, help: str, labels: Iterable[str], samples: _Samples) -> Metric:
    family = GaugeMetricFamily(name, help, labels=list(labels))
    for values, value in samples.items():
        family.add_metric(values, value)
    return family


def _served(engine: Engine) -> list[str]:
    policies = engine.policies
    return sorted(filter(policies.serves, {*policies.stored, *policies.profiles}))


def _policies(engine: Engine) -> Iterator[Metric]:
    profiles = engine.policies.profiles
    yield _gauge(
        "stowage_policy_info",
        "1 for the scoring strategy that is in force under each policy.",
        ("policy", "strategy"),
        {(name, profile.spec.scoring_strategy.type): 1 for name, profile in profiles.items()},
    )
    yield _gauge(
        "stowage_policy_valid",
        "1 if the policy is applied, and 0 if it cannot be, so that its pods wait.",
        ("policy",),
        {(name,): name in profiles for name in _served(engine)},
    )


def _reason(engine: Engine, entry: Entry) -> str:
    if entry.pod.gates:
        return "SchedulingGated"
    if entry.pod.key in engine.placements:
        return "Binding"
    condition = entry.condition or entry.pod.not_scheduled  # Others may write any reason into the latter.
    return condition.reason if condition and condition.reason in _VERDICTS else "Queued"


def _pending(engine: Engine, now: float) -> Iterator[Metric]:
    counts: Counter[tuple[str, ...]] = Counter(dict.fromkeys(product(_served(engine), _REASONS), 0))
    ages = dict.fromkeys(counts, 0.0)
    for entry in engine.queue.entries.values():
        labels = entry.pod.scheduler_name, _reason(engine, entry)
        counts[labels] += 1
        ages[labels] = max(ages.get(labels, 0), now - entry.arrived)
    yield _gauge(
        "stowage_pending_pods",
        f"Pods that are not bound yet, each under one reason: {', '.join(_REASONS)}.",
        ("policy", "reason"),
        counts,
    )
    yield _gauge(
        "stowage_oldest_pending_pod_age_seconds",
        "Time since this replica first saw the oldest of those pods, or 0 if there is none.",
        ("policy", "reason"),
        ages,
    )
    ours = {CLUSTER_SCHEDULER, *_served(engine)}
    others = (pod for pod in engine.pending.values() if pod.scheduler_name not in ours)
    yield _gauge(
        "stowage_unclaimed_pods",
        "Pending pods that name neither a policy nor default-scheduler, and that no scheduler has judged.",
        (),
        {(): sum(not (pod.gates or pod.not_scheduled) for pod in others)},
    )


def _gangs(engine: Engine, now: float) -> Iterator[Metric]:
    counts: Counter[tuple[str, ...]] = Counter(dict.fromkeys(product(_served(engine), _GANG_REASONS), 0))
    ages = dict.fromkeys(counts, 0.0)
    for gang in engine.gangs.waiting.values():
        if (labels := (gang.policy, gang.reason)) in counts:
            counts[labels] += 1
            ages[labels] = max(ages[labels], now - gang.since)
    yield _gauge(
        "stowage_waiting_gangs",
        f"Gangs that cannot be placed yet, each under one reason: {', '.join(_GANG_REASONS)}.",
        ("policy", "reason"),
        counts,
    )
    yield _gauge(
        "stowage_oldest_waiting_gang_age_seconds",
        "Time since this replica first saw the oldest of those gangs, or 0 if there is none.",
        ("policy", "reason"),
        ages,
    )
    idle = engine.gangs.kept.idle()
    yield _gauge(
        "stowage_resource_idle_for_gangs",
        "Free units of an extended resource or device class that are kept for a waiting gang.",
        ("resource",),
        {(name,): idle[name] for name in engine.cluster.supply.chief()[:MAX_RESOURCES]},
    )


def _nodes(cluster: Cluster) -> Iterator[Metric]:
    present, in_use = cluster.nodes.present, cluster.replicas.in_use()
    states = {"in_use": present & in_use, "empty": present & ~in_use}
    countable = cluster.supply.chief()[:MAX_RESOURCES]
    counts = {name: cluster.supply.counts(name) for name in ("cpu", "memory", *countable)}
    yield _gauge(
        "stowage_nodes",
        "Nodes, in_use or empty. A node with only DaemonSet, static or terminating pods is empty.",
        ("state",),
        {(state,): int(rows.sum()) for state, rows in states.items()},
    )
    yield _gauge(
        "stowage_resource_allocatable",
        "What the nodes in each state offer, in cores, bytes or units.",
        ("resource", "state"),
        _totals({name: each.allocatable for name, each in counts.items()}, states),
    )
    yield _gauge(
        "stowage_resource_requested",
        "What the pods of every scheduler request on the nodes in each state, in cores, bytes or units.",
        ("resource", "state"),
        _totals({name: each.requested for name, each in counts.items()}, states),
    )
    utilization = GaugeHistogramMetricFamily(
        "stowage_node_utilization_ratio",
        "The nodes that offer a resource, by the share of it that is requested now.",
        labels=["resource"],
    )
    for name, each in counts.items():
        offering = present & (each.allocatable > 0)
        shares = np.sort(each.requested[offering] / each.allocatable[offering])
        at_most = shares.searchsorted(_BOUNDS, side="right").tolist()
        utilization.add_metric([name], list(zip(_BOUND_LABELS, at_most, strict=True)), float(shares.sum()))
    yield utilization
    stranded = cluster.stranding.totals()
    yield _gauge(
        "stowage_resource_stranded",
        "Free units of an extended resource or device class that the workload's pods cannot use.",
        ("resource",),
        {(name,): stranded[name] for name in countable},
    )
    yield _gauge(
        "stowage_devices_contested",
        "Devices that are allocated to two ResourceClaims at once.",
        (),
        {(): len(cluster.devices.tracker.contested)},
    )


def _totals(columns: Mapping[str, Floats], states: Mapping[str, Mask]) -> _Samples:
    return {
        (name, state): float(column[rows].sum()) / (1000 if name == "cpu" else 1)
        for name, column in columns.items()
        for state, rows in states.items()
    }
