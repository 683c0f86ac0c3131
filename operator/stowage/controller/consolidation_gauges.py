"""Gauges of what consolidation is doing and of what it could still free, also while it is off."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from stowage.engine.engine import Engine


def consolidation_gauges(engine: Engine) -> Iterator[Metric]:
    def gauge(name: str, help: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(name, help, labels=labels)

    nodes = gauge(
        "stowage_freeable_nodes", "Nodes that moving the policy's pods could still empty.", "policy"
    )
    cost = gauge(
        "stowage_freeable_hourly_cost", "What emptying those nodes would save for an hour.", "policy"
    )
    blocked = gauge(
        "stowage_blocked_nodes",
        "Nodes in use that cannot be emptied. A node counts once for each reason that it has.",
        "policy",
        "reason",
    )
    blocked_cost = gauge(
        "stowage_blocked_hourly_cost", "What those nodes cost for an hour.", "policy", "reason"
    )
    consolidation = engine.consolidation
    for policy, own in consolidation.by_policy.items():
        if own.agenda.plan:
            possible = own.report.possible(consolidation.drains_of(policy))
            nodes.add_metric([policy], possible.nodes)
            cost.add_metric([policy], possible.hourly_saving)
        for reason, count in own.report.blocked_nodes.items():
            blocked.add_metric([policy, reason], count)
            blocked_cost.add_metric([policy, reason], own.report.blocked_cost[reason])
    yield from (nodes, cost, blocked, blocked_cost)
    running = consolidation.under_way.running
    yield GaugeMetricFamily("stowage_moves_under_way", "Moves that have begun and not ended.", len(running))
    yield GaugeMetricFamily(
        "stowage_stuck_moves",
        "Moves that Stowage is trying to undo and cannot. Each leaves an extra pod running.",
        sum(each.is_stuck for each in running),
    )
