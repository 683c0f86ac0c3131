"""The operator's metrics. Those named `scheduler_*` mean what kube-scheduler's do, with the same labels.

No label grows with the number of pods or nodes. Series start at zero wherever their labels can be foreseen,
because Prometheus sees no rise in a series' first value.
"""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from stowage.controller.cluster_gauges import ClusterGauges
from stowage.controller.event_queue import EventQueue
from stowage.engine.effects import Placed, Unplaced
from stowage.engine.engine import Engine
from stowage.engine.queue import Stage
from stowage.model.holds import Purpose
from stowage.model.policy import DEFAULT_SPEC
from stowage.plugins.settings import weights_in_force
from stowage.plugins.steps import Observation

_MOST_ATTEMPTS = 15


def _doubling(start: float, count: int) -> list[float]:
    return [start * 2**step for step in range(count)]


class _Observed(NamedTuple):
    """A histogram if it has buckets, or else a counter."""

    help: str
    labels: Mapping[str, Sequence[str]] = {}
    """With the values that each takes."""
    buckets: Sequence[float] = ()


OBSERVED: dict[str, _Observed] = {
    "scheduler_preemption_attempts_total": _Observed("Attempts to make room for a pod by evicting others."),
    "scheduler_preemption_victims": _Observed(
        "Pods chosen for eviction in one attempt.", buckets=_doubling(1, 7)
    ),
    "stowage_preemption_failures_total": _Observed(
        "Preemptions that made no room, by cause.", {"reason": ("forbidden", "refused", "refilled")}
    ),
    "stowage_volume_binding_attempts_total": _Observed(
        "Waits for a placed pod's claims to be bound, by how they ended.",
        {"result": ("bound", "timeout", "refused", "error")},
    ),
    "stowage_device_claim_operations_total": _Observed(
        "Writes that allocate, reserve or release a ResourceClaim.",
        {"operation": ("allocate", "reserve", "release"), "result": ("success", "failure")},
    ),
    "stowage_device_conflicts_total": _Observed(
        "Times that another scheduler gave away a chosen device before its pod was bound."
    ),
    "stowage_gave_way_total": _Observed(
        "Times that a pod let another scheduler's go first, by what became of the room that it had chosen.",
        {"result": ("lost", "kept", "timeout")},
    ),
    "stowage_hold_writes_total": _Observed(
        "Writes that put Stowage's taint on a node or take it off.",
        {"result": ("success", "conflict", "refused", "error")},
    ),
    "stowage_gang_wait_seconds": _Observed(
        "Time from the arrival of a gang's first member until nodes were chosen for the gang.",
        buckets=[0.25 * 4**step for step in range(11)],
    ),
    "stowage_moves_total": _Observed(
        "Moves that have ended, by whether the new pod came first (surge) and by what became of them.",
        {"method": ("surge", "evict"), "result": ("moved", "undone", "failed")},
    ),
    "stowage_emptied_nodes_total": _Observed("Nodes that consolidation has emptied."),
    "stowage_freed_hourly_cost_total": _Observed("What removing those nodes saves for an hour."),
    "stowage_node_overfills_total": _Observed(
        "Times that a node was seen to hold more than it offers just after Stowage bound a pod there."
    ),
}
"""The metrics that the engine's `Observation`s name."""


class Leading(NamedTuple):
    engine: Engine
    events: EventQueue


class _Series(NamedTuple):
    """One policy's series for a placed pod, looked up once."""

    attempts: Counter
    duration: Histogram
    scores: dict[str, Histogram]


class Metrics(Collector):
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.leading: Leading | None = None
        """Only the leader reports on the cluster, so that a sum over replicas counts nothing twice."""
        self.ready = Gauge("stowage_ready", "1 while this replica's /readyz passes.", registry=self.registry)
        self._attempts = self._counter(
            "scheduler_schedule_attempts_total", "Attempts to schedule a pod, by result.", "profile", "result"
        )
        self._attempt_duration = self._histogram(
            "scheduler_scheduling_attempt_duration_seconds",
            "Time that an attempt took, its binding included.",
            _doubling(0.001, 15),
            "profile",
            "result",
        )
        self.algorithm_duration = self._histogram(
            "scheduler_scheduling_algorithm_duration_seconds",
            "Time taken to choose a node for a pod.",
            _doubling(0.000125, 18),
        )
        pod_duration = self._histogram(
            "scheduler_pod_scheduling_sli_duration_seconds",
            "Time from a pod's first attempt to its binding.",
            _doubling(0.01, 20),
            "attempts",
        )
        self._pod_durations = [
            pod_duration.labels(label) for label in (*range(1, _MOST_ATTEMPTS), f"{_MOST_ATTEMPTS}+")
        ]
        self._pod_attempts = self._histogram(
            "scheduler_pod_scheduling_attempts", "Attempts that it took to bind a pod.", _doubling(1, 5)
        )
        self._scores = self._histogram(
            "stowage_chosen_node_score",
            "The unweighted score, from 0 to 100, that a plugin gave the node on which a pod was bound.",
            range(0, 101, 10),
            "policy",
            "plugin",
        )
        self.api_errors = self._counter(
            "stowage_api_request_errors_total",
            "Failed requests to the API server, other than 404 and 409. Code 0 means that no answer came.",
            "verb",
            "resource",
            "code",
        )
        self.events_dropped = self._counter(
            "stowage_events_dropped_total", "Events that were not recorded, by cause.", "reason"
        )
        self.internal_errors = self._counter(
            "stowage_internal_errors_total", "Bugs met while handling one object. The log has each."
        )
        self._observed = {
            name: self._histogram(name, each.help, each.buckets, *each.labels)
            if each.buckets
            else self._counter(name, each.help, *each.labels)
            for name, each in OBSERVED.items()
        }
        for name, each in OBSERVED.items():
            for values in product(*each.labels.values()) if each.labels else ():
                self._observed[name].labels(*values)
        self._series: dict[str, _Series] = {}
        for reason in ("queue_full", "repeated", "refused", "stopped"):
            self.events_dropped.labels(reason)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self.registry.register(ClusterGauges(lambda: self.leading.engine if self.leading else None))

    def placed(self, placed: Placed, now: float) -> None:
        policy, attempts = placed.policy, min(placed.attempts, _MOST_ATTEMPTS)
        series = self._series.get(policy) or self._add_policy(policy)
        series.attempts.inc()
        series.duration.observe(now - placed.last_attempt)
        for plugin, score in placed.choice.scores.items():
            series.scores[plugin].observe(score)
        self._pod_durations[attempts - 1].observe(now - placed.first_attempt)
        self._pod_attempts.observe(placed.attempts)

    def unplaced(self, failure: Unplaced, now: float) -> None:
        result = "unschedulable" if failure.reason == "Unschedulable" else "error"
        self._attempts.labels(failure.policy, result).inc()
        self._attempt_duration.labels(failure.policy, result).observe(now - failure.last_attempt)

    def observe(self, observation: Observation) -> None:
        metric = self._observed[observation.metric]
        series = metric.labels(*observation.labels) if observation.labels else metric
        if isinstance(series, Histogram):
            series.observe(observation.value)
        else:
            series.inc(observation.value)

    def _add_policy(self, policy: str) -> _Series:
        for result in ("unschedulable", "error"):
            self._attempts.labels(policy, result)
            self._attempt_duration.labels(policy, result)
        self._series[policy] = _Series(
            self._attempts.labels(policy, "scheduled"),
            self._attempt_duration.labels(policy, "scheduled"),
            {plugin: self._scores.labels(policy, plugin) for plugin in weights_in_force(DEFAULT_SPEC)},
        )
        return self._series[policy]

    def keep_policies(self, names: set[str]) -> None:
        for policy in names - self._series.keys():
            self._add_policy(policy)
        for policy in self._series.keys() - names:
            del self._series[policy]
            self._attempts.remove_by_labels({"profile": policy})
            self._attempt_duration.remove_by_labels({"profile": policy})
            self._scores.remove_by_labels({"policy": policy})

    def collect(self) -> Iterator[GaugeMetricFamily]:
        leading = self.leading
        yield GaugeMetricFamily("stowage_leader", "1 on the replica that leads.", int(bool(leading)))
        queued = len(leading.events) if leading else 0
        yield GaugeMetricFamily("stowage_events_queued", "Events that wait to be sent.", queued)
        pending = GaugeMetricFamily("scheduler_pending_pods", "Pending pods, by queue.", labels=["queue"])
        refused = GaugeMetricFamily(
            "scheduler_unschedulable_pods",
            "Pending pods that a plugin refused at their last attempt.",
            labels=["plugin", "profile"],
        )
        held = GaugeMetricFamily("stowage_held_nodes", "Nodes that have Stowage's taint.", labels=["purpose"])
        if leading:
            tainted = leading.engine.holds.tainted()
            for purpose in Purpose:
                held.add_metric([purpose.value], tainted[purpose])
            queue = leading.engine.queue
            for stage in (Stage.ACTIVE, Stage.BACKOFF, Stage.WAITING, Stage.GATED):
                pending.add_metric([stage.value], queue.sizes[stage])
            entries = queue.entries.values()
            blame = Tally((name, entry.pod.scheduler_name) for entry in entries for name in entry.plugins)
            for labels, count in blame.items():
                refused.add_metric(labels, count)
        yield pending
        yield refused
        yield held

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(name, help, labels, registry=self.registry)

    def _histogram(self, name: str, help: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(name, help, labels, registry=self.registry, buckets=buckets)
