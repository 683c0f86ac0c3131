"""When our pod lets another scheduler's go first, for how long, and how it gets precedence."""

from random import Random

import pytest

from e2e.differential import dra
from e2e.differential.generate import HOST, REQUIRED
from stowage.engine.sharing.giving_way import PATIENCE
from testbed import node, pod, policy
from tests.preemption.stage import running
from tests.sharing.shared_stage import SharedStage, full, rival

APART = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": {}}]}}
NEVER = {"priority": 100, "preemptionPolicy": "Never"}


def with_port(made):
    made["spec"]["containers"][0]["ports"] = [{"hostPort": 80}]
    return made


HARMLESS = {
    "both fit": [rival(cpu=1)],
    "it does not fit": [rival(cpu=4)],
    "it needs a resource that the node lacks": [rival(cpu=3, resources={"nvidia.com/gpu": 1})],
    "it selects other nodes": [rival(cpu=3, nodeSelector={"pool": "blue"})],
    "it must keep away from a pod there": [rival(cpu=3, affinity=APART)],
    "its claim does not exist": [
        rival(cpu=3, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    ],
    "it is gated": [rival(cpu=3, schedulingGates=[{"name": "queue"}])],
    "many have room elsewhere": [node("b", 900, pods=900), *(rival(f"r{n}") for n in range(50))],
}


@pytest.mark.parametrize("objects", HARMLESS.values(), ids=HARMLESS)
def test_a_rival_that_is_not_in_the_way_delays_nothing(objects):
    stage = SharedStage(node("a"), running("old", "a"), *objects, pod("ours", 2, nodeSelector={HOST: "a"}))
    assert [write.subresource for write in stage.step()] == ["binding"]


IN_THE_WAY = {
    "one": [rival(cpu=3)],
    "a higher one": [rival(cpu=3, priority=10)],
    "one that its scheduler has not tried yet": [rival(cpu=3, tried=False)],
    "several, though any one would fit too": [rival(f"r{n}") for n in range(3)],
    "several unlike ones": [rival(f"r{n}", f"{900 + n}m") for n in range(3)],
    "one among many that select other nodes": [
        *(rival(f"r{n}", 3, nodeSelector={"pool": f"p{n}"}) for n in range(50)),
        rival(cpu=3),
    ],
    "one whose GPU a device class supplies": [
        dra.device_class(extendedResourceName="nvidia.com/gpu"),
        dra.resource_slice("a", 1),
        rival(cpu=3, resources={"nvidia.com/gpu": 1}),
    ],
    "one that must keep away from our pod": [rival(cpu="1m", affinity=APART)],
    "one that wants the same host port": [with_port(rival(cpu="1m"))],
}


@pytest.mark.parametrize("rivals", IN_THE_WAY.values(), ids=IN_THE_WAY)
def test_rivals_that_could_take_the_room_go_first_for_a_while(rivals):
    stage = SharedStage(node("a"), *rivals, with_port(pod("ours", 2)))
    assert stage.after(PATIENCE - 0.2) == {}
    assert stage.after(0.4) == {"ours": "a"}
    assert stage.node_writes() == []


def test_other_pods_go_on_meanwhile_and_the_wait_ends_when_the_rival_goes_elsewhere():
    stage = SharedStage(node("a", 2), node("b", 64), rival(cpu=2), pod("ours", 2, nodeSelector={HOST: "a"}))
    stage.put(pod("next", 1))
    assert stage.run() == {"next": "b"}
    stage.they_bind("rival", "b")
    assert stage.run() == {"ours": "a"}


def test_a_pod_whose_room_is_taken_is_judged_again_with_no_error():
    stage = SharedStage(node("a", 2), rival(cpu=2), pod("ours", 1), pod("too", 1))
    stage.run()
    stage.they_bind("rival", "a")
    assert stage.after(10) == {}
    assert [(each.pod.name, each.reason) for name in ("ours", "too") for each in stage.failures(name)] == [
        ("ours", "Unschedulable"),
        ("too", "Unschedulable"),
    ]


def test_a_scheduler_that_does_nothing_costs_one_wait_until_it_binds_a_pod_again():
    stage = SharedStage(*full("abc"), rival("r0"), rival("r1"), *(pod(f"p{n}", 1) for n in range(3)))
    stage.end("a0")
    assert len(stage.after(PATIENCE + 0.5)) == 1
    stage.end("b0")
    assert len(stage.run()) == 1
    stage.put(node("d", 1))
    stage.they_bind("r0", "d")
    stage.end("c0")
    assert stage.after(1) == {}


def test_the_pods_of_a_policy_are_no_rivals_once_it_exists():
    stage = SharedStage(node("a", 1), pod("packed", 1, scheduler="packer", priority=-1), policy("packer"))
    stage.put(pod("ours", 1))
    assert stage.run() == {"ours": "a"}


def test_a_resource_that_the_policy_ignores_does_not_look_like_lost_room():
    ours = pod("ours", 2, resources={"example.com/licence": 1})
    stage = SharedStage(node("a", 2), policy(ignoredResources=["example.com/licence"]), rival(), ours)
    assert stage.after(PATIENCE + 0.5) == {"ours": "a"}


def lose(stage, ending, taking):
    """A pod ends, and the other scheduler gives its room to a rival."""
    name = stage.pod(ending)["spec"]["nodeName"]
    stage.end(ending)
    assert stage.run() == {}
    stage.they_bind(taking, name)
    assert stage.after(1) == {}


def starved(**spec):
    stage = SharedStage(*full("abcd"), *(rival(f"r{n}", **spec) for n in range(9)), pod("ours", 1))
    lose(stage, "a0", "r0")
    assert stage.held() == {}
    return stage


def test_a_pod_that_has_lost_twice_gets_the_next_room_on_a_held_node():
    stage = starved()
    lose(stage, "b0", "r1")
    assert stage.held() == {"b": "waiting-pod"}
    stage.end("b1")
    assert stage.run() == {"ours": "b"}
    stage.after(2)
    assert (stage.held(), len(stage.node_writes())) == ({}, 2)


def test_a_hold_that_brings_nothing_moves_to_where_pods_end_and_does_not_last():
    stage = starved()
    lose(stage, "b0", "r1")
    lose(stage, "c0", "r2")
    assert stage.held() == {"b": "waiting-pod"}
    stage.after(20)
    lose(stage, "d0", "r3")
    assert stage.held() == {"d": "waiting-pod"}
    stage.after(302)
    assert stage.held() == {}


def test_no_node_is_held_against_higher_pods():
    stage = starved(priority=10)
    for number, name in enumerate("bcd", 1):
        lose(stage, f"{name}0", f"r{number}")
        stage.after(30)
    assert stage.node_writes() == []


@pytest.mark.parametrize("cause", ["no right", "tolerations"])
def test_a_pod_that_no_hold_can_help_stops_giving_way(cause):
    stage = starved(tolerations=[{"operator": "Exists"}] * (cause == "tolerations"))
    if cause == "no right":
        stage.may_not_taint()
    lose(stage, "b0", "r1")
    lose(stage, "c0", "r2")
    stage.after(11)
    stage.end("d0")
    assert stage.run() == {"ours": "d"}


def test_a_pod_that_outranks_the_rivals_has_a_node_held_at_once_where_a_pod_is_leaving():
    stage = SharedStage(*full("abcd"), rival())
    stage.put(stage.pod("c0") | {"metadata": stage.pod("c0")["metadata"] | {"deletionTimestamp": "2030"}})
    stage.put(pod("ours", 1, **NEVER))
    stage.after(1)
    assert stage.held() == {"c": "waiting-pod"}
    assert stage.finish() == {"ours": "c"}


def test_a_misnamed_schedulers_pod_delays_a_higher_pod_only_until_the_hold_is_in_force():
    stage = SharedStage(node("a", 1), rival(tried=False), pod("ours", 1, **NEVER))
    assert stage.after(PATIENCE / 2) == {"ours": "a"}


@pytest.mark.parametrize("cause", ["the room lies idle", "the rival is gone", "a higher rival comes"])
def test_a_hold_ends_when_it_does_more_harm_than_good(cause):
    stage = SharedStage(*full("a"), rival(), pod("ours", 2, **NEVER))
    stage.after(60)
    assert stage.held() == {"a": "waiting-pod"}
    if cause == "the room lies idle":
        stage.end("a0")
        stage.after(15)
    elif cause == "the rival is gone":
        stage.end("rival")
    else:
        stage.put(rival("higher", priority=1000))
    stage.after(2)
    assert stage.held() == {}


@pytest.mark.parametrize("nodes", [1, 3, 12, 40])
def test_beside_a_quicker_scheduler_no_room_is_given_twice_and_neither_starves(nodes):
    rng, names = Random(nodes), [f"n{number}-" for number in range(nodes)]
    stage = SharedStage(*full(names, 4), *(rival(f"r{n}") for n in range(6)))
    stage.put(*(pod(f"p{n}", 1) for n in range(6)))
    ours = theirs = 0
    for _ in range(300):
        ending = rng.choice(list(stage.engine.cluster.pods.placed.values()))
        is_open = ending.node_name not in stage.held()
        stage.end(ending.name)
        bound = stage.run(0.01)
        if is_open:
            assert bound == {}
            stage.they_bind(f"r{theirs}", ending.node_name)
            stage.put(rival(f"r{theirs + 6}"))
            theirs += 1
        for _ in bound | stage.after(1):
            stage.put(pod(f"p{ours + 6}", 1))
            ours += 1
        assert len(stage.held()) <= max(nodes // 4, 1)
    assert min(ours, theirs) >= 0.15 * 300, (ours, theirs)
    assert len(stage.node_writes()) <= 2 * ours + nodes  # One to hold a node, and one to let it go.
