"""Policies that both pydantic and the API server must accept, or refuse in the words given."""

from pathlib import Path

from testbed import policy

STORED = Path(__file__).with_name("stored_v1alpha1.yaml")


def shaped(*points):
    shape = [{"utilization": utilization, "score": score} for utilization, score in points]
    return policy(strategy={"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}})


def scoring(*resources):
    return policy(strategy={"type": "MostAllocated", "resources": list(resources)})


def requiring(operator, *values, key="pool", part="matchExpressions"):
    term = {part: [{"key": key, "operator": operator, "values": list(values)}]}
    return policy(
        addedAffinity={"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    )


def spreading(*changes, type="List"):
    zone = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    return policy(defaultSpreading={"type": type, "constraints": [zone | change for change in changes]})


def during(**window):
    return policy(consolidation={"windows": [{"start": "22:00", "end": "06:00", **window}]})


ACCEPTED = {
    "consolidate-at-once": policy(consolidation={"enabled": True, "consolidateAfter": "0s"}),
    "window-in-a-zone": during(days=["Sat", "Sun"], timeZone="America/Argentina/Buenos_Aires"),
    "only-a-type": policy(strategy="LeastStranded"),
    "longest-name": policy("a.b-" + "c" * 59),
    "one-point": shaped((0, 10)),
    "every-point": shaped(*((utilization, 5) for utilization in range(101))),
    "most-resources": scoring(*({"name": f"example.com/r{n}", "weight": 100} for n in range(64))),
    "whole-float": scoring({"name": "hugepages-2Mi", "weight": 5.0}),
    "null-is-unset": policy(weights=None),
    "scorer-off": policy(weights={"ImageLocality": 0}),
    "empty-label-value": requiring("In", ""),
    "exists": requiring("Exists"),
    "no-spreading": spreading(),
    "soft-and-hard": spreading({}, {"whenUnsatisfiable": "DoNotSchedule"}),
}

# Each row: the policy, then what both messages must contain.
REFUSED = {
    "duration-with-no-unit": (policy(consolidation={"consolidateAfter": "10"}), "must be a duration such as"),
    "duration-in-days": (policy(consolidation={"consolidateAfter": "1d"}), "must be a duration such as"),
    "hour-24": (during(end="24:00"), "windows[0].end", "must be a time such as"),
    "unknown-time-zone": (during(timeZone="Europe/Atlantis"), "timeZone", "must be UTC or a time zone"),
    "local-time-zone": (during(timeZone="Local"), "timeZone", "must be UTC or a time zone"),
    "cluster-scheduler": (policy("default-scheduler"), "belongs to the cluster's own scheduler"),
    "long-name": (policy("a" * 64), "at most 63 characters"),
    "upper-case-name": (policy("Pack"), "metadata.name", "lower"),
    "no-strategy": (policy() | {"spec": {}}, "spec.scoringStrategy", "equired"),
    "unknown-strategy": (
        policy(strategy="Tightest"),
        "spec.scoringStrategy.type",
        "Tightest",
        "MostAllocated",
    ),
    "unknown-field": (policy(wieghts={}), "spec.wieghts", "unknown field"),
    "python-spelling": (policy(ignored_resources=["a/b"]), "spec.ignored_resources", "unknown field"),
    "no-shape": (policy(strategy="RequestedToCapacityRatio"), "needs requestedToCapacityRatio.shape"),
    "empty-shape": (shaped(), "requestedToCapacityRatio.shape", "at least 1"),
    "falling-utilization": (shaped((50, 1), (40, 2)), "shape", "utilization must rise"),
    "repeated-utilization": (shaped((50, 1), (50, 2)), "shape", "utilization must rise"),
    "utilization-101": (shaped((101, 1)), "shape[0].utilization", "less than or equal to 100"),
    "score-11": (shaped((0, 11)), "shape[0].score", "less than or equal to 10"),
    "no-resources": (scoring(), "scoringStrategy.resources", "at least 1"),
    "65-resources": (scoring(*({"name": f"r{n}"} for n in range(65))), "resources", "at most 64"),
    "resource-twice": (scoring({"name": "cpu"}, {"name": "cpu"}), "each resource may appear once"),
    "resource-name": (scoring({"name": "nvidia gpu"}), "resources[0].name", "must be a name such as"),
    "resource-name-newline": (scoring({"name": "cpu\n"}), "resources[0].name", "must be a name such as"),
    "weight-0": (scoring({"name": "cpu", "weight": 0}), "resources[0].weight", "greater than or equal to 1"),
    "weight-101": (
        scoring({"name": "cpu", "weight": 101}),
        "resources[0].weight",
        "less than or equal to 100",
    ),
    "weight-text": (scoring({"name": "cpu", "weight": "5"}), "resources[0].weight", "integer"),
    "weight-true": (scoring({"name": "cpu", "weight": True}), "resources[0].weight", "integer"),
    "weight-fraction": (scoring({"name": "cpu", "weight": 1.5}), "resources[0].weight", "integer"),
    "negative-scorer": (policy(weights={"ImageLocality": -1}), "ImageLocality", "greater than or equal to 0"),
    "unknown-scorer": (policy(weights={"NodePorts": 1}), "spec.weights.NodePorts", "unknown field"),
    "group-with-slash": (
        policy(ignoredResourceGroups=["a.com/b"]),
        "ignoredResourceGroups[0]",
        "before the /",
    ),
    "balanced-twice": (policy(balancedResources=["cpu", "cpu"]), "each resource may appear once"),
    "hard-weight": (policy(hardPodAffinityWeight=101), "hardPodAffinityWeight", "less than or equal to 100"),
    "negative-timeout": (policy(volumeBindTimeoutSeconds=-1), "TimeoutSeconds", "greater than or equal to 0"),
    "flag-as-text": (policy(preemption={"enabled": "false"}), "preemption.enabled", "boolean"),
    "in-nothing": (requiring("In"), "matchExpressions[0]", "need at least one value"),
    "exists-with-value": (requiring("Exists", "a"), "take no values"),
    "gt-text": (requiring("Gt", "a"), "need one value, a whole number"),
    "gt-two": (requiring("Gt", "1", "2"), "need one value, a whole number"),
    "label-value": (requiring("In", "a b"), "values[0]", "should match"),
    "label-key": (requiring("Exists", key="a/b/c"), "key", "must be a name such as"),
    "other-field": (
        requiring("In", "a", key="spec.x", part="matchFields"),
        "matchFields[0].key",
        "metadata.name",
    ),
    "system-with-list": (spreading({}, type="System"), "constraints need type List"),
    "skew-0": (spreading({"maxSkew": 0}), "maxSkew", "greater than or equal to 1"),
    "constraint-twice": (spreading({}, {"maxSkew": 2}), "may appear once"),
    "selector": (spreading({"labelSelector": {}}), "labelSelector", "unknown field"),
}
