"""A preemptor's place in its zone's count is kept from pods that do not spread by its rules."""

from random import Random

import pytest

from e2e.differential.generate import HOST, ZONE
from testbed import node, pod, policy
from tests.preemption.stage import Stage, running, urgent

WEB = {"app": "web"}
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "default"}}


def spread(key=ZONE):
    return {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}


def spreading(name="urgent", key=ZONE, **spec):
    constraint = spread(key) | {"labelSelector": {"matchLabels": WEB}}
    return urgent(name, labels=WEB, topologySpreadConstraints=[constraint], **spec)


def nominated(*objects):
    """The preemptor has evicted `cheap` from node a, in the north. Node b is in the south."""
    nodes = [node(name, 1, labels={ZONE: zone}) for name, zone in (("a", "north"), ("b", "south"))]
    stage = Stage(*nodes, running("cheap", "a"), running("dear", "b", priority=500), *objects)
    stage.run()
    assert (stage.nominated(), stage.evicted) == ("a", ["cheap"])
    return stage


PREEMPTORS = {
    "its own rule": [spreading()],
    "its own rule for hosts": [spreading(key=HOST)],
    "its policy's rule": [
        policy("strict", defaultSpreading={"type": "List", "constraints": [spread()]}),
        SERVICE | {"spec": {"selector": WEB}},
        urgent(labels=WEB, scheduler="strict"),
    ],
}


@pytest.mark.parametrize("objects", PREEMPTORS.values(), ids=PREEMPTORS)
@pytest.mark.parametrize("new_leader", [False, True])
def test_a_selected_pod_with_no_rule_waits_until_the_preemptor_is_bound(objects, new_leader):
    stage = nominated(*objects)
    stage = stage.restarted() if new_leader else stage
    stage.put(pod("thief", labels=WEB, nodeSelector={ZONE: "north"}))
    assert stage.run() == {}
    assert "spread constraints of a nominated pod" in stage.message("thief")
    assert list(stage.finish().items()) == [("urgent", "a"), ("thief", "a")]
    assert stage.evicted == ["cheap"]


@pytest.mark.parametrize(
    "other",
    [
        pod("other", labels=WEB),
        pod("other", labels={"app": "db"}, nodeSelector={ZONE: "north"}),
        pod("other", labels=WEB, nodeSelector={ZONE: "north"}, priority=200),
    ],
    ids=["in another zone", "not selected", "of higher priority"],
)
def test_no_other_pod_is_held_up(other):
    stage = nominated(spreading())
    stage.put(other)
    assert "other" in stage.run()


def test_a_pod_that_only_waits_for_the_place_evicts_nobody_elsewhere():
    stage = nominated(spreading())
    stage.put(node("c", 1, labels={ZONE: "north"}, taints=[{"key": "spare", "effect": "NoSchedule"}]))
    stage.put(node("d", 1, labels={ZONE: "south"}), running("other", "d", priority=10))
    stage.put(urgent("second", priority=50, labels=WEB, tolerations=[{"key": "spare", "operator": "Exists"}]))
    stage.run()
    assert stage.finish() == {"urgent": "a", "second": "c"}
    assert stage.evicted == ["cheap"]


def test_nobody_empties_the_other_zone_meanwhile():
    peers = [running("north", "a", 0, 500, app="web"), running("south", "c", app="web", priority=50)]
    stage = nominated(node("c", 1, labels={ZONE: "south"}), *peers, spreading())
    stage.put(urgent("second", nodeSelector={ZONE: "south"}))
    stage.run()
    assert stage.evicted == ["cheap"]
    assert stage.finish() == {"urgent": "a"}
    assert stage.finish() == {"second": "c"}


@pytest.mark.parametrize("seed", range(15))
def test_among_pods_with_no_rule_every_nominated_pod_is_bound_where_it_evicted(seed):
    rng, names = Random(seed), "abcdef"
    nodes = [node(name, 2, labels={ZONE: f"z{number % 3}"}) for number, name in enumerate(names)]
    stage = Stage(
        *nodes, *(running(f"{name}{n}", name, priority=rng.randrange(5)) for name in names for n in (0, 1))
    )
    promised = {}
    for number in range(16):
        if rng.random() < 0.4:
            stage.put(spreading(f"u{number}"))
            stage.run()
            promised[f"u{number}"] = stage.nominated(f"u{number}")
        else:
            stage.put(pod(f"p{number}", labels=WEB, nodeSelector={ZONE: f"z{rng.randrange(3)}"}))
            stage.run()
    promised = {name: where for name, where in promised.items() if where}
    assert promised and {name: stage.nominated(name) for name in promised} == promised
    assert stage.finish().keys() >= promised.keys()
