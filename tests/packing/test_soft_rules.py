"""Soft rules avoid the pods that will stay, and not those that are leaving."""

import pytest

from benchmarks.fleets import HOST, replica, replica_set
from testbed import node, policy
from tests.core.rig import Rig
from tests.packing.builders import used

SELECTOR = {"matchLabels": {"tier": "web"}}
TERM = {"weight": 1, "podAffinityTerm": {"topologyKey": HOST, "labelSelector": SELECTOR}}
SPREAD = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": SELECTOR}
RULES = {
    "anti-affinity": {
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [TERM]}}
    },
    "spreading": {"topologySpreadConstraints": [SPREAD]},
}


def revision(name, number, rule):
    spec = {"schedulerName": "stowage", "containers": [{"name": "main"}], **RULES[rule]}
    template = {"metadata": {"labels": {"app": name, "tier": "web"}}, "spec": spec}
    return replica_set({"metadata": {"name": name}, "spec": {"template": template}}, f"r{number}", number, 2)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("deployment", "number", "terminating", "expected"),
    [
        ("web", 1, False, "in-use"),
        ("web", 1, True, "in-use"),
        ("web", 2, False, "empty"),
        ("web", 2, True, "in-use"),
        ("web", 3, False, "empty"),
        ("canary", 1, False, "empty"),
    ],
)
def test_only_a_neighbour_that_is_leaving_is_overlooked(rule, deployment, number, terminating, expected):
    own, other = revision("web", 2, rule), revision(deployment, number, rule)
    neighbour = replica(other, 0)
    neighbour["spec"]["nodeName"] = "in-use"
    if terminating:
        neighbour["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    objects = *used("in-use", 4), node("empty", 16, "64Gi"), own, other, neighbour, replica(own, 1)
    assert Rig(policy(strategy="MostAllocated"), *objects).run() == {"web-r2-1": expected}
    if not terminating:
        imported = policy(strategy="MostAllocated", weights={"NodeResourcesFit": 1})
        assert Rig(imported, *objects).run() == {"web-r2-1": "empty"}
