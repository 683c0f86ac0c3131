"""promtool runs the shipped rules on made-up series. Each story lists all the alerts that fire in it."""

import yaml

from testbed.cluster import run
from testbed.prometheus import promtool
from tools.alerts import PATH

(GROUP,) = yaml.safe_load(PATH.read_text())["groups"]
RULES = {rule["alert"]: rule for rule in GROUP["rules"]}


def series(metric, instance="a", job="stowage", **labels):
    pairs = {"job": job, "instance": instance, **labels}
    return metric + "{" + ",".join(f'{name}="{value}"' for name, value in pairs.items()) + "}"


def oldest(reason):
    return series("stowage_oldest_pending_pod_age_seconds", policy="gpu", reason=reason)


def api_errors(code, job="stowage"):
    return series("stowage_api_request_errors_total", job=job, verb="watch", resource="pods", code=code)


A, B = series("stowage_leader", "a"), series("stowage_leader", "b")
HEALTHY = {A: "1x40", B: "0x40", series("up", "a"): "1x40", series("up", "b"): "1x40"}
GPU = {"policy": "gpu"}

# A name, the series that differ from HEALTHY with one value a minute, and what fires at some minutes.
STORIES = [
    ("healthy", {}, {30: {}}),
    (
        "a handover",
        {A: "1x9 0x30", B: "0x8 1x30"},
        {9: {}, 11: {}, 20: {}},
    ),
    ("no leader", {A: "1x9 0x30"}, {12: {}, 13: {"StowageNoLeader": {}}}),
    (
        "no replica, beside a job that is not ours",
        {A: "1x9 stale", B: "0x9 stale", series("stowage_leader", job="other"): "1x40"},
        {14: {}, 15: {"StowageMetricsAbsent": {"job": "stowage"}}},
    ),
    (
        "the leader has lost a watch",
        {series("stowage_ready", "a"): "1x9 0x30"},
        {12: {}, 13: {"StowageLeaderNotReady": {}}},
    ),
    ("the standby is still listing", {series("stowage_ready", "b"): "0x40"}, {20: {}}),
    ("two leaders", {B: "1x40"}, {4: {}, 5: {"StowageSeveralLeaders": {}}}),
    (
        "the standby is down",
        {B: "stale", series("up", "b"): "0x40"},
        {14: {}, 15: {"StowageReplicaDown": {"job": "stowage", "instance": "b"}}},
    ),
    (
        "the lead goes to and fro",
        {A: "1 0 1 0 1x30", B: "0 1 0 1 0x30"},
        {8: {}, 9: {"StowageLeaderFlapping": {}}, 33: {}},
    ),
    (
        "a pod fits nowhere",
        {oldest("Unschedulable"): "0+60x40"},
        {20: {}, 21: {"StowagePodPendingTooLong": GPU}},
    ),
    ("a pod waits for its volume", {oldest("Binding"): "0+60x40"}, {21: {"StowagePodPendingTooLong": GPU}}),
    ("a gated pod waits on purpose", {oldest("SchedulingGated"): "0+60x40"}, {40: {}}),
    ("nothing is judged", {oldest("Queued"): "0+60x40"}, {10: {}, 11: {"StowageQueueStalled": GPU}}),
    (
        "a binding is refused",
        {series("stowage_pending_pods", policy="gpu", reason="SchedulerError"): "1x40"},
        {9: {}, 10: {"StowageSchedulerErrors": GPU}},
    ),
    (
        "a bad policy",
        {series("stowage_policy_valid", **GPU): "0x40", series("stowage_policy_valid", policy="ok"): "1x40"},
        {4: {}, 5: {"StowagePolicyInvalid": GPU}},
    ),
    (
        "a deleted policy",
        {series("stowage_unclaimed_pods"): "2x40"},
        {14: {}, 15: {"StowagePodsUnclaimed": {}}},
    ),
    ("a missing right", {api_errors(403): "0+4x40"}, {10: {}, 20: {"StowageApiErrors": {"code": "403"}}}),
    ("a short outage and expired watches", {api_errors(0): "0 500x40", api_errors(410): "0+9x40"}, {20: {}}),
    (
        "one bug",
        {series("stowage_internal_errors_total", "b"): "0x4 1x40"},
        {4: {}, 6: {"StowageInternalErrors": {}}, 25: {}},
    ),
    (
        "one overfilled node",
        {series("stowage_node_overfills_total"): "0x4 1x40"},
        {4: {}, 6: {"StowageNodeOverfilled": {}}, 25: {}},
    ),
    (
        "a slow move",
        {series("stowage_moves_under_way"): "1x40", series("stowage_stuck_moves"): "0x40"},
        {40: {}},
    ),
    ("a stuck move", {series("stowage_stuck_moves"): "1x40"}, {9: {}, 10: {"StowageMoveStuck": {}}}),
    (
        "a device given twice",
        {series("stowage_devices_contested"): "1x40"},
        {4: {}, 5: {"StowageDevicesContested": {}}},
    ),
]


def expected(name, labels):
    annotations = RULES[name]["annotations"]
    summary = annotations["summary"]
    for label, value in labels.items():
        summary = summary.replace(f"{{{{ $labels.{label} }}}}", value)
    return {
        "exp_labels": RULES[name]["labels"] | labels,
        "exp_annotations": annotations | {"summary": summary},
    }


def as_test(title, changed, minutes):
    return {
        "name": title,
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in (HEALTHY | changed).items()],
        "alert_rule_test": [
            {
                "eval_time": f"{minute}m",
                "alertname": name,
                "exp_alerts": [expected(name, firing[name])] if name in firing else [],
            }
            for minute, firing in minutes.items()
            for name in RULES
        ],
    }


def test_every_alert_fires_in_some_story():
    assert {name for *_, minutes in STORIES for firing in minutes.values() for name in firing} == set(RULES)


def test_alerts_fire_when_they_should_and_only_then(tmp_path):
    run(promtool(), "check", "rules", PATH)
    tests = tmp_path / "stories.yaml"
    tests.write_text(
        yaml.safe_dump({"rule_files": [str(PATH)], "tests": [as_test(*each) for each in STORIES]})
    )
    run(promtool(), "test", "rules", tests)
