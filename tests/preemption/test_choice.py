"""Which pods are evicted, on which node, and what a pod is told when there are none."""

import pytest

from e2e.differential.generate import HOST, REQUIRED, ZONE
from testbed import node, policy
from tests.preemption.stage import Stage, budget, running, urgent


def term(kind, app, key=HOST):
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}


def owned_by(kind, made):
    made["metadata"]["ownerReferences"] = [{"kind": kind, "name": "it", "uid": "it", "controller": True}]
    return made


# Nodes a and b have 4 CPUs each. The pods on them, the CPUs wanted, and the victims.
CHOICES = {
    "the least important go": (
        [
            running("p1", "a", 2, 1),
            running("p2", "a", 1, 2),
            running("p3", "a", 1, 3),
            running("x", "b", 4, 100),
        ],
        3,
        ["p1", "p2"],
    ),
    "a small pod is reprieved after a large one is lost": (
        [running("small", "a", 1, 1), running("large", "a", 3, 2), running("x", "b", 4, 100)],
        3,
        ["large"],
    ),
    "the younger goes": (
        [running("young", "a", 2, started=9), running("old", "a", 2), running("x", "b", 4, 100)],
        1,
        ["young"],
    ),
    "the lowest top priority wins": (
        [running("one", "a", 4, 5), running("p", "b", 2, 4), running("q", "b", 2, 4)],
        4,
        ["p", "q"],
    ),
    "then the lowest sum": (
        [running("p", "a", 2, 5), running("q", "a", 2, 4), running("r", "b", 2, 5), running("s", "b", 2, 3)],
        4,
        ["r", "s"],
    ),
    "negative priorities do not make more victims cheaper": (
        [running("p", "a", 2, -5), running("q", "a", 2, -5), running("one", "b", 4, -5)],
        4,
        ["one"],
    ),
    "then the fewest": (
        [running("p", "a", 2, 5), running("q", "a", 2, -(2**31)), running("one", "b", 4, 5)],
        4,
        ["one"],
    ),
    "then the latest start of the top victims": (
        [
            *(running("p", "a", 2, 5, started=5), running("q", "a", 2, 1, started=99)),
            *(running("r", "b", 2, 5, started=6), running("s", "b", 2, 1, started=0)),
        ],
        4,
        ["r", "s"],
    ),
    "a DaemonSet's pod stays where an equal can go": (
        [
            owned_by("DaemonSet", running("agent", "a", 2, started=9)),
            *(running("web", "a", 2), running("x", "b", 4, 100)),
        ],
        2,
        ["web"],
    ),
    "also if that is on another node": (
        [owned_by("DaemonSet", running("agent", "a", 4, started=9)), running("web", "b", 4)],
        4,
        ["web"],
    ),
    "but not where only a higher pod can": (
        [owned_by("DaemonSet", running("agent", "a", 4)), running("web", "b", 4, 1)],
        4,
        ["agent"],
    ),
    "a static pod is never a victim": (
        [owned_by("Node", running("static", "a", 4)), running("web", "b", 4, 50)],
        4,
        ["web"],
    ),
    "a budget outweighs priority between nodes": (
        [running("kept", "a", 4, 1, app="db"), running("p", "b", 4, 50), budget("db", 0)],
        4,
        ["p"],
    ),
    "and within one": (
        [
            running("kept", "a", 2, 1, app="db"),
            running("p", "a", 2, 50),
            running("x", "b", 4, 100),
            budget("db", 0),
        ],
        2,
        ["p"],
    ),
    "a budget gives way if nothing else will do": (
        [running("p", "a", 4, app="db"), running("x", "b", 4, 100), budget("db", 0)],
        4,
        ["p"],
    ),
    "two pods under a budget of one are a violation": (
        [
            running("p", "a", 2, app="db"),
            running("q", "a", 2, app="db"),
            running("r", "b", 4, 50),
            budget("db", 1),
        ],
        4,
        ["r"],
    ),
    "a pod in disruptedPods is not charged twice": (
        [
            *(running("p", "a", 2, app="db"), running("q", "a", 2, app="db")),
            *(running("r", "b", 4, 50), budget("db", 1, ["p"])),
        ],
        4,
        ["p", "q"],
    ),
    "a budget of another namespace does not count": (
        [running("p", "a", 4, app="db"), running("r", "b", 4, 50), budget("db", 0, namespace="other")],
        4,
        ["p"],
    ),
}


@pytest.mark.parametrize(("objects", "cpu", "victims"), CHOICES.values(), ids=CHOICES)
def test_victims(objects, cpu, victims):
    stage = Stage(node("a"), node("b"), *objects, urgent(cpu=cpu))
    assert stage.run() == {}
    assert sorted(stage.evicted) == stage.marked() == victims
    chosen = stage.pod(victims[0])["spec"]["nodeName"]
    assert stage.nominated() == chosen
    assert stage.finish() == {"urgent": chosen}
    assert [each.value for each in stage.observed("scheduler_preemption_victims")] == [len(victims)]


def test_only_the_pod_in_the_way_goes():
    stage = Stage(
        node("a", 8),
        running("bystander", "a", priority=-9),
        running("rival", "a", app="db"),
        running("hostile", "a", affinity=term("podAntiAffinity", "web")),
        urgent(labels={"app": "web"}, affinity=term("podAntiAffinity", "db")),
    )
    stage.run()
    assert sorted(stage.evicted) == ["hostile", "rival"]


def test_requests_beyond_64_bits_neither_wrap_nor_free_room():
    giants = [running(f"giant{n}", "a", 0, 100, memory="3Ei") for n in range(3)]
    small = [running(f"small{n}", "a", 0, memory="3Ei") for n in range(4)]
    stage = Stage(node("a"), *giants, *small, urgent(memory="1Gi"))
    assert stage.run() == {}
    assert stage.evicted == []


NO_VICTIMS = "0/1 nodes are available: 1 No preemption victims found for incoming pod."
NOT_HELPFUL = "0/1 nodes are available: 1 Preemption is not helpful for scheduling."
FULL = running("full", "a", 4)
FUTILE = {
    "equal priority": ([running("x", "a", 4, 100), urgent()], NO_VICTIMS),
    "lower pods only elsewhere": ([running("x", "a", 4, 100), running("y", "gone"), urgent()], NO_VICTIMS),
    "too little to gain": (
        [running("x", "a", 3, 100), running("y", "a"), urgent(cpu=2)],
        "0/1 nodes are available: 1 Insufficient cpu.",
    ),
    "larger than the node": ([FULL, urgent(cpu=5)], NOT_HELPFUL),
    "wrong node": ([FULL, urgent(nodeSelector={"no": "such"})], NOT_HELPFUL),
    "needs its victim nearby": (
        [running("db", "a", 4, app="db"), urgent(affinity=term("podAffinity", "db"))],
        "0/1 nodes are available: 1 node(s) didn't match pod affinity rules.",
    ),
    "Never": ([FULL, urgent(preemptionPolicy="Never")], "not eligible due to preemptionPolicy=Never."),
    "policy": (
        [FULL, policy(preemption={"enabled": False}), urgent()],
        "switched off by SchedulingPolicy stowage.",
    ),
}


@pytest.mark.parametrize(("objects", "remark"), FUTILE.values(), ids=FUTILE)
def test_nobody_is_evicted_in_vain(objects, remark):
    stage = Stage(node("a"), *objects)
    stage.run()
    assert stage.message().endswith(f" preemption: {remark}")
    assert (stage.evicted, stage.marked(), stage.nominated()) == ([], [], "")


SPREAD = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
ZONE_RULES = {
    "spreading": (
        6,
        {"topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"app": "web"}}}]},
    ),
    "anti-affinity": (3, {"affinity": term("podAntiAffinity", "web", ZONE)}),
}


@pytest.mark.parametrize(("replicas", "rules"), ZONE_RULES.values(), ids=ZONE_RULES)
def test_a_burst_that_must_span_zones_does_not_all_evict_in_the_cheapest(replicas, rules):
    names = [(f"{zone}{n}", zone, rank) for rank, zone in enumerate("abc") for n in range(6)]
    stage = Stage(
        *(node(name, labels={ZONE: zone}) for name, zone, _ in names),
        *(running(f"on-{name}", name, 4, rank) for name, _, rank in names),
        *(urgent(f"web{n}", 4, labels={"app": "web"}, **rules) for n in range(replicas)),
    )
    stage.run()
    assert len(stage.finish()) == len(stage.evicted) == replicas
