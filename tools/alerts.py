"""Write the Prometheus alert rules into the chart's files/: `python -m tools.alerts`."""

import yaml

from tools.manifests import CHART
from tools.promql import gauge, increase, rate, select

PATH = CHART / "files" / "stowage-alerts.yaml"
HEADER = "# Generated from tools/alerts.py by `make generate`. Do not edit.\n"
OLDEST = "stowage_oldest_pending_pod_age_seconds"


def alert(name, severity, lasting, expr, summary):
    return {
        "alert": name,
        "expr": expr,
        "for": lasting,
        "labels": {"severity": severity},
        "annotations": {"summary": summary, "runbook": f"docs/monitoring.md#{name.lower()}"},
    }


def availability():
    yield alert(
        "StowageNoLeader",
        "critical",
        "3m",
        f"{gauge('stowage_leader')} == 0",
        "No replica of Stowage leads, so its pods are not scheduled.",
    )
    yield alert(
        "StowageLeaderNotReady",
        "critical",
        "3m",
        f"max({select('stowage_leader')} > {select('stowage_ready')})",
        "Stowage's leader cannot follow the cluster, so its pods are not scheduled.",
    )
    yield alert(
        "StowageMetricsAbsent",
        "critical",
        "5m",
        f"absent({select('stowage_leader')})",
        "No replica of Stowage reports metrics. It may be down.",
    )
    yield alert(
        "StowageSeveralLeaders",
        "critical",
        "5m",
        f"sum({select('stowage_leader')}) > 1",
        "Several replicas of Stowage schedule at once, and may overfill nodes.",
    )
    yield alert(
        "StowageReplicaDown",
        "warning",
        "15m",
        f"{select('up')} == 0",
        "The Stowage replica {{ $labels.instance }} cannot be scraped.",
    )
    yield alert(
        "StowageLeaderFlapping",
        "warning",
        "5m",
        f"sum(resets({select('stowage_leader')}[30m])) > 3",
        "Stowage has lost its leader more than three times in 30 minutes.",
    )


def pods():
    waiting = gauge(OLDEST, 'reason=~"Unschedulable|Binding"', by="policy")
    queued = gauge(OLDEST, 'reason="Queued"', by="policy")
    failing = gauge("stowage_pending_pods", 'reason="SchedulerError"', by="policy")
    yield alert(
        "StowagePodPendingTooLong",
        "warning",
        "5m",
        f"{waiting} > 900",
        "A pod of the policy {{ $labels.policy }} has been pending for over 15 minutes.",
    )
    yield alert(
        "StowageQueueStalled",
        "critical",
        "5m",
        f"{queued} > 300",
        "A pod of the policy {{ $labels.policy }} has had no verdict for over 5 minutes.",
    )
    yield alert(
        "StowageSchedulerErrors",
        "warning",
        "10m",
        f"{failing} > 0",
        "Stowage cannot judge or bind some pods of the policy {{ $labels.policy }}.",
    )
    yield alert(
        "StowagePolicyInvalid",
        "warning",
        "5m",
        f"{gauge('stowage_policy_valid', by='policy')} == 0",
        "The policy {{ $labels.policy }} cannot be applied, so its pods wait.",
    )
    yield alert(
        "StowagePodsUnclaimed",
        "warning",
        "15m",
        f"{gauge('stowage_unclaimed_pods')} > 0",
        "Pending pods name a scheduler or policy that does not seem to exist.",
    )


def faults():
    errors = rate("stowage_api_request_errors_total", 'code!="410"', by="code", over="5m")
    yield alert(
        "StowageApiErrors",
        "warning",
        "15m",
        f"{errors} > 0.02",
        "Stowage's requests to the API server keep failing with code {{ $labels.code }}.",
    )
    yield alert(
        "StowageInternalErrors",
        "warning",
        "1m",
        f"{increase('stowage_internal_errors_total', over='15m')} > 0",
        "Stowage met a bug while handling an object.",
    )
    yield alert(
        "StowageNodeOverfilled",
        "warning",
        "1m",
        f"{increase('stowage_node_overfills_total', over='15m')} > 0",
        "Stowage and another scheduler gave away the same room on a node.",
    )
    yield alert(
        "StowageMoveStuck",
        "warning",
        "10m",
        f"{gauge('stowage_stuck_moves')} > 0",
        "Stowage can neither finish nor undo the move of a pod, so an extra pod keeps running.",
    )
    yield alert(
        "StowageDevicesContested",
        "warning",
        "5m",
        f"{gauge('stowage_devices_contested')} > 0",
        "A device is allocated to two ResourceClaims.",
    )


def render():
    groups = [{"name": "stowage", "rules": [*availability(), *pods(), *faults()]}]
    return HEADER + yaml.safe_dump({"groups": groups}, sort_keys=False, width=200)


if __name__ == "__main__":
    PATH.write_text(render())
