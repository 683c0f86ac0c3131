"""Each purpose of a hold, what is written for it, and how it ends."""

import pytest

from e2e.differential.generate import ZONE
from stowage.engine.preemption.evaluator import SPARES_FOREIGN
from stowage.engine.sharing.holds import SETTLING
from stowage.model.holds import Purpose
from stowage.state.holds import Hold
from testbed import node, pod, policy
from tests.preemption.stage import running, urgent
from tests.sharing.shared_stage import OTHER, SharedStage, full, rival, tainted

THEIRS = {"key": "spot", "effect": "PreferNoSchedule", "timeAdded": "2026-01-01T00:00:00Z"}
EMPTYING, EMPTIED = Hold(Purpose.EMPTYING), Hold(Purpose.EMPTIED)


def test_a_hold_is_in_force_a_moment_after_the_watch_shows_it_and_other_taints_are_kept():
    stage = SharedStage(node("a", taints=[THEIRS]))
    stage.holds.put("a", "test", EMPTYING)
    (write,) = stage.step()
    assert stage.step(60) == [] and not stage.holds.in_force("a")
    stage.accept(write)
    stage.step()
    assert not stage.holds.in_force("a")
    stage.step(SETTLING)
    assert stage.holds.in_force("a")
    stage.holds.release("a", "test")
    stage.run()
    assert stage.objects["Node", "a"]["spec"]["taints"] == [THEIRS]


def test_a_write_does_not_undo_a_change_that_the_watch_had_not_shown():
    stage = SharedStage(node("a"))
    stage.holds.put("a", "test", EMPTYING)
    (write,) = stage.step()
    stage.put(stage.objects["Node", "a"] | {"spec": {"taints": [THEIRS]}})
    stage.accept(write)
    stage.run()
    assert stage.held() == {"a": "emptying"}
    assert THEIRS in stage.objects["Node", "a"]["spec"]["taints"]


def test_a_taint_that_somebody_takes_off_is_put_back():
    stage = SharedStage(node("a"))
    stage.holds.put("a", "test", EMPTYING)
    stage.after(1)
    stage.put(stage.objects["Node", "a"] | {"spec": {}})
    assert not stage.holds.in_force("a")
    stage.after(1)
    assert stage.holds.in_force("a")


def test_without_the_right_one_write_is_tried_now_and_then_until_it_is_granted():
    stage = SharedStage(*(node(name) for name in "abc"))
    stage.may_not_taint()
    stage.holds.put("a", "test", EMPTYING)
    stage.run()
    stage.holds.put("b", "test", EMPTYING)
    stage.after(10)
    assert (stage.holds.permitted, len(stage.node_writes())) == (False, 1)
    stage.refuse = lambda write: None
    stage.after(10)
    assert stage.holds.permitted and stage.held().keys() == {"a", "b"}


def test_a_new_leader_takes_off_what_nobody_takes_over():
    nodes = [tainted("a", "emptying"), tainted("b", "emptying"), tainted("c", "waiting-pod")]
    stage = SharedStage(
        *nodes, tainted("d", "from-another-version"), tainted("e", "emptied", "PreferNoSchedule")
    )
    assert stage.holds.found(Purpose.EMPTYING) == ["a", "b"]
    stage.after(5)
    stage.holds.put("a", "test", EMPTYING)
    stage.after(6)
    assert stage.held() == {"a": "emptying", "e": "emptied"}
    assert len(stage.node_writes()) == 3


def test_a_leader_that_stops_waits_for_a_write_in_flight_and_takes_every_taint_off():
    stage = SharedStage(node("a"), tainted("b", "emptied", "PreferNoSchedule"), tainted("c", "emptying"))
    stage.holds.put("a", "test", EMPTYING)
    (write,) = stage.step()
    stage.holds.close()
    stage.run()
    assert not stage.holds.cleared
    stage.accept(write)
    stage.run()
    assert stage.holds.cleared and stage.held() == {}


def test_a_node_that_is_being_emptied_takes_no_pod_until_one_fits_nowhere_else():
    stage = SharedStage(node("a", 1), node("b", 8), node("c", 8), running("left", "c"))
    for name in "bc":
        stage.holds.put(name, "test", EMPTYING)
    stage.put(pod("first", 1))
    assert stage.run() == {"first": "a"}
    stage.put(urgent("second"), urgent("third"))
    assert stage.after(2) == {"second": "c", "third": "c"}
    assert (stage.held(), stage.holds.has("c", "test")) == ({"b": "emptying"}, False)
    assert stage.evicted == stage.failures("second") == []


def test_a_pod_that_would_not_fit_there_either_ends_no_hold():
    stage = SharedStage(node("a"), pod("large", 5))
    stage.holds.put("a", "test", EMPTYING)
    stage.after(2)
    assert stage.held() == {"a": "emptying"}


@pytest.mark.parametrize("end", ["used", "an hour"])
def test_an_emptied_node_is_the_last_choice_until_it_is_used_or_an_hour_has_passed(end):
    daemon = running("agent", "b")
    daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "it", "controller": True}]
    stage = SharedStage(node("a", 1), node("b", 64), daemon)
    stage.holds.put("b", "test", EMPTIED)
    stage.run()
    stage.put(pod("first", 1))
    assert stage.after(3500) == {"first": "a"}
    assert stage.held() == {"b": "emptied"}
    if end == "used":
        stage.put(pod("second", 1))
    stage.after(1 if end == "used" else 101)
    assert stage.held() == {}


def test_a_gangs_node_is_tainted_only_while_a_rival_of_no_higher_priority_waits():
    stage = SharedStage(node("a", 4), running("old", "a", 3), pod("small", 1))
    stage.holds.put("a", "gang", Hold(Purpose.WAITING_GANG, 5, admits=lambda each: each.priority > 5))
    assert stage.after(5) == {}
    assert "reserved for a waiting gang" in stage.message("small")
    for change, is_held in (
        (rival(cpu=9), False),
        (rival(cpu=2), True),
        (rival("higher", 2, priority=6), False),
    ):
        stage.put(change)
        stage.after(1)
        assert bool(stage.held()) == is_held
    stage.holds.release("a", "gang")
    assert stage.after(1) == {"small": "a"}


def test_another_schedulers_pod_is_evicted_only_under_a_hold_that_outlasts_our_binding():
    stage = SharedStage(*full("a", scheduler=OTHER), urgent(cpu=2))
    stage.run(0)
    assert (stage.held(), stage.evicted) == ({"a": "waiting-pod"}, [])
    stage.after(1)
    assert sorted(stage.evicted) == ["a0", "a1"]
    stage.put(rival("replacement"))
    assert stage.finish() == {"urgent": "a"}
    assert stage.held()
    stage.after(1)
    assert stage.held() == {}


def test_our_own_pods_are_evicted_with_no_taint_until_a_rival_wants_their_room():
    stage = SharedStage(*full("a"), urgent(cpu=2))
    stage.run(0)
    assert (len(stage.evicted), stage.node_writes()) == (2, [])
    stage.put(rival())
    stage.run()
    assert stage.held() == {"a": "waiting-pod"}


def test_a_plan_is_made_again_if_the_node_changes_before_its_hold_is_in_force():
    stage = SharedStage(*full("a", scheduler=OTHER), urgent())
    (taint,) = [write for write in stage.step() + stage.step() if write.kind.name == "Node"]
    stage.end("a0")
    stage.put(running("replacement", "a", scheduler=OTHER, started=9))
    stage.accept(taint)
    stage.after(3)
    assert stage.evicted == ["replacement"]
    assert stage.finish() == {"urgent": "a"}


def test_preemptors_take_turns_within_the_limit_on_held_nodes_the_highest_first():
    stage = SharedStage(*full("abcd", scheduler=OTHER), urgent("first", 2))
    stage.run()
    stage.put(urgent("low", 2, priority=50))
    stage.run()
    stage.put(urgent("high", 2, priority=60, nodeSelector={"kubernetes.io/hostname": "d"}))
    order = []
    for _ in range(3):
        stage.after(200 if order else 2)
        assert (len(stage.held()), len(stage.evicted)) == (1, 2 * len(order) + 2)
        order += stage.finish()
    assert order == ["first", "high", "low"]


def test_a_preemptor_that_waits_for_one_in_another_zone_does_not_use_up_the_limit():
    nodes = [node(name, 2, labels={ZONE: zone}) for name, zone in (("a", "north"), ("b", "south"))]
    victims = [running(f"{name}{n}", name, scheduler=OTHER) for name in "ab" for n in range(2)]
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spec = {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]}
    stage = SharedStage(*nodes, *victims, *(urgent(f"u{n}", labels={"app": "web"}, **spec) for n in range(4)))
    for _ in range(4):
        stage.after(2)
        stage.finish()
    assert (len(stage.evicted), list(stage.engine.pending)) == (4, [])


def test_the_hold_ends_when_the_preemptors_policy_is_deleted():
    stage = SharedStage(*full("a", scheduler=OTHER), policy("packer"), urgent(scheduler="packer"))
    stage.after(1)
    stage.drop("SchedulingPolicy", "packer")
    for write in stage.step():
        stage.answer(write, 200)
    stage.after(6)
    assert stage.held() == {}


def test_a_preemption_goes_before_a_hold_for_a_waiting_pod():
    stage = SharedStage(*full("a", priority=500), *full("b", scheduler=OTHER), rival())
    stage.put(pod("patient", 1, priority=5, preemptionPolicy="Never"))
    stage.after(1)
    assert stage.held() == {"a": "waiting-pod"}
    stage.put(urgent(cpu=2))
    stage.after(3)
    assert (stage.held(), len(stage.evicted)) == ({"b": "waiting-pod"}, 2)


@pytest.mark.parametrize("cause", ["no right", "tolerations"])
def test_where_a_hold_cannot_keep_the_room_one_eviction_is_in_vain_and_no_more(cause):
    stage = SharedStage(*full("ab", 1, scheduler=OTHER), urgent())
    if cause == "no right":
        stage.may_not_taint()
    stage.after(1)
    stage.end("a0")
    stage.put(running("replacement", "a", scheduler=OTHER, tolerations=[{"operator": "Exists"}]))
    stage.after(600)
    assert (stage.evicted, stage.held()) == (["a0"], {})
    assert stage.message().endswith(SPARES_FOREIGN)


def test_a_hold_does_not_wait_for_ever_for_a_victim():
    stage = SharedStage(*full("a", scheduler=OTHER), urgent(cpu=2))
    stage.after(290)
    assert stage.held()
    stage.after(20)
    assert stage.held() == {}
