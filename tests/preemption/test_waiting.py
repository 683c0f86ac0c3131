"""From the eviction to the binding: bursts, a slow watch, restarts, and room that is lost."""

import pytest

from e2e.differential import storage
from stowage.engine.preemption.evaluator import SPARES_FOREIGN, VICTIMS_LEAVING
from stowage.model.writes import Verb
from testbed import node, pod, policy
from tests.preemption.stage import Stage, budget, running, start_time, urgent
from tests.volumes.storage_rig import local, user

OTHER = "default-scheduler"


def full(*names, **spec):
    """Full nodes, of which the first is the cheapest to empty."""
    pods = [running(f"on-{name}", name, 4, rank, **spec) for rank, name in enumerate(names)]
    return [*map(node, names), *pods]


def test_the_victim_is_marked_deleted_by_uid_and_told():
    stage = Stage(*full("a"), urgent())
    stage.run()
    victim = stage.pod("on-a")
    assert victim["status"]["conditions"][0].items() >= {
        ("status", "True"),
        ("reason", "PreemptionByScheduler"),
        ("message", "stowage: preempting to accommodate a higher priority pod"),
    }
    last = [write for write in stage.writes if write.key == "default/on-a"][-1]
    assert last.body["preconditions"] == {"uid": victim["metadata"]["uid"]}
    (note,) = stage.notes()
    assert (note.about.name, note.reason, note.related.name) == ("on-a", "Preempted", "urgent")
    assert note.message == "Preempted by pod default/urgent on node a"
    assert stage.message() == "0/1 nodes are available: 1 Insufficient cpu."


@pytest.mark.parametrize("slow", [False, True], ids=["prompt watch", "slow watch"])
def test_a_burst_evicts_only_for_room_that_is_not_yet_coming(slow):
    stage = Stage(*full("a", "b", "c"))
    stage.delayed = {} if slow else None
    for number in range(5):
        stage.put(urgent(f"u{number}"))
        stage.run()
    stage.wait(400)
    assert stage.evicted == ["on-a", "on-b"]
    assert stage.message("u0").endswith(VICTIMS_LEAVING)
    if slow:
        stage.catch_up()
    assert sorted(stage.finish().values()) == list("aaaab")


def test_a_burst_does_not_spend_one_disruption_twice():
    stage = Stage(*full("a", "b", app="db"), node("c"), running("other", "c", 4, 50), budget("db", 1))
    stage.put(urgent("u1", 4), urgent("u2", 4))
    stage.run()
    assert sorted(stage.evicted) == ["on-a", "other"]


def test_a_budget_that_has_caught_up_is_not_charged_again():
    stage = Stage(*full("a", "b", app="db"), node("c"), running("other", "c", 4, 50), budget("db", 2))
    stage.put(urgent("u1", 4))
    stage.run()
    stage.put(budget("db", 1), urgent("u2", 4))
    stage.run()
    assert stage.evicted == ["on-a", "on-b"]


@pytest.mark.parametrize("nomination_written", [True, False])
def test_a_new_leader_evicts_no_more(nomination_written):
    first = Stage(*full("a", "b"), urgent(cpu=4))
    first.run()
    if not nomination_written:
        del first.pod("urgent")["status"]
    stage = first.restarted()
    stage.run()
    assert (stage.evicted, stage.nominated()) == (["on-a"], "a")
    assert stage.finish() == {"urgent": "a"}


def test_freed_room_is_kept_from_equal_and_lower_priority():
    stage = Stage(node("a"), running("p", "a", 2), running("q", "a", 2), urgent(cpu=4))
    stage.run()
    stage.put(pod("low", 2), urgent("equal", 2))
    assert stage.finish("p") == {}
    assert stage.finish("q") == {"urgent": "a"}


def test_a_higher_preemptor_takes_over_the_room_and_the_lower_looks_again():
    stage = Stage(*full("a", "b"), urgent(cpu=4))
    stage.run()
    stage.put(urgent("higher", 4, 200))
    stage.run()
    assert (stage.nominated("higher"), stage.nominated()) == ("a", "b")
    assert stage.finish() == {"higher": "a", "urgent": "b"}
    assert stage.evicted == ["on-a", "on-b"]


LOSSES = {
    "node deleted": lambda stage: stage.drop("Node", "a"),
    "node cordoned": lambda stage: stage.put(node("a", unschedulable=True)),
    "node shrunk": lambda stage: stage.put(node("a", 1)),
    "higher pod bound": lambda stage: stage.put(running("higher", "a", 2, 200, scheduler=OTHER)),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("elsewhere", ["b", ""])
def test_a_nomination_that_cannot_come_true_is_given_up_at_once(lose, elsewhere):
    stage = Stage(*full("a", *elsewhere), urgent(cpu=4))
    stage.run()
    lose(stage)
    stage.run()
    assert stage.nominated() == elsewhere


def test_a_nominee_is_not_judged_again_for_other_nodes_victims():
    stage = Stage(*full("a", "b"), urgent("u1", 4), urgent("u2", 4))
    stage.run()
    assert stage.finish("on-a") == {"u1": "a"}
    assert len(stage.failures("u2")) <= 2


def test_room_that_comes_free_elsewhere_is_taken():
    stage = Stage(*full("a"), urgent())
    stage.run()
    stage.put(node("new"))
    assert stage.run() == {"urgent": "new"}
    assert not stage.engine.cluster.nominations.by_pod


def test_a_pod_that_is_leaving_anyway_is_waited_for_but_not_for_ever():
    stuck = running("stuck", "b", 4, 50)
    stuck["metadata"]["deletionTimestamp"] = start_time(0)
    stage = Stage(*full("a"), node("b"), stuck, urgent())
    stage.wait(200)
    assert (stage.nominated(), stage.evicted) == ("b", [])
    stage.wait(200)
    assert (stage.nominated(), stage.evicted) == ("a", ["on-a"])


def test_another_scheduler_that_refills_the_room_loses_no_more_pods():
    stage = Stage(*full("a", "b", scheduler=OTHER), urgent(cpu=4))
    stage.run()
    stage.drop("Pod", "default/on-a")
    stage.put(running("replacement", "a", 4, scheduler=OTHER))
    stage.run()
    assert len(stage.observed("stowage_preemption_failures_total")) == 1
    for each in stage, stage.restarted():
        each.wait(400)
        assert (each.evicted, each.nominated()) == (["on-a"], "")
        assert each.message().endswith(SPARES_FOREIGN)
        each.put(node("c"), running("ours", "c", 4, 50))
        each.run()
        assert each.evicted == ["on-a", "ours"]


def test_a_refill_that_overtakes_our_binding_counts_too():
    stage = Stage(*full("a", scheduler=OTHER), urgent(cpu=4))
    stage.run()
    stage.drop("Pod", "default/on-a")
    (binding,) = stage.step(1)
    stage.put(running("replacement", "a", 4, scheduler=OTHER))
    stage.answer(binding, 429)
    stage.wait(30)
    assert stage.evicted == ["on-a"]
    assert stage.message().endswith(SPARES_FOREIGN)


def test_evictions_that_are_always_undone_die_down():
    stage = Stage(*full("a"), urgent(cpu=4))
    for number in range(100):
        stage.run(10)
        for name in stage.evicted[-1:]:
            if ("Pod", f"default/{name}") in stage.objects:
                stage.drop("Pod", f"default/{name}")
                stage.put(running(f"pinned{number}", "a", 4))
    assert len(stage.evicted) == 5
    assert stage.message().endswith("paused, because 5 rounds of evictions have not made this pod fit.")
    assert stage.nominated() == ""


def test_a_victim_whose_binding_fails_is_not_deleted():
    stage = Stage(node("a"), pod("low", 4))
    (binding,) = stage.step()
    stage.put(urgent(cpu=4))
    stage.run()
    assert stage.nominated() == "a"
    stage.answer(binding, 403)
    assert stage.run() == {"urgent": "a"}
    assert stage.evicted == []


def test_a_victim_whose_binding_lands_is_deleted():
    stage = Stage(node("a"), pod("low", 4))
    (binding,) = stage.step()
    stage.put(urgent(cpu=4))
    stage.run()
    stage.accept(binding)
    stage.run()
    assert stage.evicted == ["low"]


def test_nobody_is_evicted_beside_a_victim_whose_binding_stays_in_doubt():
    stage = Stage(node("a"), running("least", "a", 2, -1), pod("low", 2), node("b"))
    stage.put(running("on-b", "b", 4, 5))
    stage.step()  # The binding of `low` is never answered.
    stage.put(urgent(cpu=4))
    stage.run()
    assert (stage.nominated(), stage.evicted) == ("a", [])
    for _ in range(8):
        stage.run(5)
    assert (stage.nominated(), stage.evicted) == ("b", ["on-b"])


def test_a_victim_that_waits_for_its_volume_is_sent_back_to_the_queue():
    classes = storage.storage_class("local", storage.STATIC)
    stage = Stage(node("a"), classes, local("v", "a"), storage.claim("x", "local"), user("low", "x", cpu=4))
    (claiming,) = stage.step()
    stage.answer(claiming, 200)
    stage.put(urgent(cpu=4))
    writes = [write for _ in range(3) for write in stage.step(1)]
    assert [write.key for write in writes if write.subresource == "binding"] == ["default/urgent"]
    assert not any(write.verb is Verb.DELETE for write in writes)
    assert [note.reason for note in stage.notes()] == ["Preempted"]
    assert stage.failures("low")


def test_a_victims_namesake_that_waits_for_its_volume_is_left_alone():
    classes = storage.storage_class("local", storage.STATIC)
    stage = Stage(*full("a"), node("b", 1), classes, local("v", "b"), storage.claim("x", "local"))
    stage.put(urgent(cpu=4))
    (rehearsal,) = (write for write in stage.step() if write.verb is Verb.DELETE)
    stage.drop("Pod", "default/on-a")
    stage.put(user("on-a", "x", priority=200))
    stage.step()
    stage.answer(rehearsal, 409)
    stage.step()
    assert "default/on-a" in stage.engine.placements
    assert stage.notes() == []


@pytest.mark.parametrize("answered", range(3))
@pytest.mark.parametrize("cause", ["deleted", "switched off"])
def test_an_eviction_that_is_no_longer_wanted_stops_and_leaves_no_mark(answered, cause):
    stage = Stage(node("a"), running("p", "a", 2), running("q", "a", 2), urgent(cpu=4))
    writes = stage.step()
    for _ in range(answered):  # Two rehearsals come before the first mark.
        for write in writes:
            stage.accept(write)
        writes = stage.step()
    if cause == "deleted":
        stage.drop("Pod", "default/urgent")
    else:
        stage.put(policy(preemption={"enabled": False}))
    writes += stage.step(1)
    for write in writes:
        stage.accept(write)
    stage.run()
    assert (stage.evicted, stage.marked()) == ([], [])
    stage.put(policy(), urgent("next", 4, 200))
    stage.run()
    assert sorted(stage.evicted) == ["p", "q"]


def test_a_victim_that_comes_back_is_evicted_again():
    stage = Stage(*full("a"), urgent())
    stage.run()
    victim = stage.pod("on-a")
    del victim["metadata"]["deletionTimestamp"], victim["status"]["conditions"]
    stage.put(victim)
    stage.wait(15)
    assert stage.evicted == ["on-a", "on-a"]
    assert stage.finish() == {"urgent": "a"}
