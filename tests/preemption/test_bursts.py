"""A burst of preemptors evicts a few at a time, and other pods are scheduled meanwhile."""

import pytest

from stowage.controller.driver import MAX_WRITES
from stowage.engine.effects import Preempting
from stowage.engine.preemption.slots import MAX_EVICTING
from testbed import node, pod, policy
from testbed.gangs import gang
from tests.preemption.stage import DENIED, Stage, budget, running, urgent

BURST = 3 * MAX_EVICTING


def is_eviction(write):
    return write.key.startswith("default/r")


def burst():
    """Each preemptor is nominated to a node of its own. Returns the evictions' writes, unanswered."""
    stage = Stage(
        *(node(f"n{i}", 2, labels={"pool": f"p{i}"}) for i in range(BURST + 1)),
        *(running(f"r{i}", f"n{i}", cpu=2) for i in range(BURST + 1)),
        *(urgent(f"u{i}", cpu=2, nodeSelector={"pool": f"p{i}"}) for i in range(BURST)),
    )
    return stage, all_but_evictions(stage)


def all_but_evictions(stage):
    unanswered = []
    for _ in range(2 * BURST):
        for write in stage.step():
            (unanswered.append if is_eviction(write) else stage.accept)(write)
    return unanswered


def finish(stage, unanswered):
    for write in unanswered:
        stage.accept(write)
    return stage.run()


def test_evictions_leave_room_in_the_api_client_for_other_pods():
    stage, unanswered = burst()
    assert len(unanswered) == MAX_EVICTING <= MAX_WRITES // 2
    assert [stage.nominated(f"u{i}") for i in range(BURST)] == [f"n{i}" for i in range(BURST)]
    finish(stage, unanswered)
    assert sorted(stage.evicted) == sorted(f"r{i}" for i in range(BURST))


@pytest.mark.parametrize("pool", [BURST, BURST - 1], ids=["its own victim", "a victim that it shares"])
def test_the_victim_of_a_later_preemptor_of_higher_priority_gets_the_next_slot(pool):
    stage, (first, *_) = burst()
    stage.put(urgent("top", cpu=2, priority=200, nodeSelector={"pool": f"p{pool}"}))
    assert all_but_evictions(stage) == []
    finish(stage, [first])
    assert stage.evicted[:2] == ["r0", f"r{pool}"]


def test_nobody_is_evicted_for_a_pod_that_no_longer_needs_it_when_its_slot_comes():
    stage, unanswered = burst()
    deleted, placed, cordoned = BURST - 1, BURST - 2, BURST - 3
    stage.drop("Pod", f"default/u{deleted}")
    stage.put(node("new", 2, labels={"pool": f"p{placed}"}))
    stage.put(stage.objects["Node", f"n{cordoned}"] | {"spec": {"unschedulable": True}})
    finish(stage, unanswered + all_but_evictions(stage))
    assert sorted(stage.evicted) == sorted(f"r{i}" for i in range(BURST - 3))
    assert stage.pod(f"u{placed}")["spec"]["nodeName"] == "new"


def test_an_ordinary_pod_is_bound_meanwhile_and_costs_no_preemptor_its_place():
    stage, unanswered = burst()
    stage.put(pod("small", 0, nodeSelector={"pool": f"p{BURST - 1}"}))
    assert all_but_evictions(stage) == []
    assert stage.pod("small")["spec"]["nodeName"] == f"n{BURST - 1}"
    finish(stage, unanswered)
    assert len(stage.evicted) == len(stage.observed("scheduler_preemption_victims")) == BURST
    assert sum(isinstance(effect, Preempting) for effect in stage.effects) == BURST


def test_a_refused_eviction_gives_its_slot_back():
    stage, unanswered = burst()
    refused = {write.key for write in unanswered}
    stage.refuse = lambda write: DENIED if write.key in refused and write.verb.method == "DELETE" else None
    finish(stage, unanswered)
    assert sorted(stage.evicted) == sorted(f"r{i}" for i in range(MAX_EVICTING, BURST))


LATE = {"pool": "late"}


def behind_a_burst(*objects):
    """The preemptors among the objects are nominated, and wait for slots."""
    stage, unanswered = burst()
    stage.put(*(node(name, 2, labels=LATE) for name in "abc"), *objects)
    assert all_but_evictions(stage) == []
    return stage, unanswered


def late_victims(stage):
    return sorted(name for name in stage.evicted if name.startswith("on-"))


def two_under_a_budget(allowed):
    guarded = (running(f"on-{name}", name, 2, app="db") for name in "ab")
    return *guarded, running("on-c", "c", 2, priority=50), budget("db", allowed)


def test_a_budget_that_runs_out_during_the_wait_for_a_slot_is_not_exceeded():
    stage, unanswered = behind_a_burst(*two_under_a_budget(1), urgent(cpu=2, nodeSelector=LATE))
    stage.put(budget("db", 0))
    finish(stage, unanswered + all_but_evictions(stage))
    assert late_victims(stage) == ["on-c"]


def test_a_victim_counts_against_its_budget_however_long_it_waits_for_a_slot():
    stage, unanswered = behind_a_burst(*two_under_a_budget(1), urgent(cpu=2, nodeSelector=LATE))
    stage.wait(40)
    stage.put(urgent("second", cpu=2, nodeSelector=LATE))
    finish(stage, unanswered + all_but_evictions(stage))
    assert late_victims(stage) in (["on-a", "on-c"], ["on-b", "on-c"])


@pytest.mark.parametrize("name", "ab")
@pytest.mark.parametrize("change", ["cordoned", "taken", "deleted"])
def test_a_gang_evicts_nobody_if_any_of_its_nodes_is_lost_just_before_its_slot_comes(name, change):
    low = running("on-a", "a", 2), running("on-b", "b", 2), running("on-c", "c", 2, priority=500)
    job = gang("job", 2, gpus=0, cpu=2, priority=200, nodeSelector=LATE)
    stage, (first, *_) = behind_a_burst(*low, *job)
    assert {stage.nominated("job-0"), stage.nominated("job-1")} == {"a", "b"}
    (waiting,) = stage.engine.gangs.waiting.values()
    waiting.not_before = stage.now + 60  # As after a long search, the gang is not tried again at once.
    if change == "cordoned":
        stage.put(stage.objects["Node", name] | {"spec": {"unschedulable": True}})
    elif change == "taken":
        stage.put(running("higher", name, 2, priority=500))
    else:
        stage.drop("Node", name)
    finish(stage, [first])
    assert late_victims(stage) == []


def test_a_gang_whose_nodes_have_not_changed_evicts_when_its_slot_comes():
    low = running("on-a", "a", 2), running("on-b", "b", 2), running("on-c", "c", 2, priority=500)
    stage, (first, *_) = behind_a_burst(*low, *gang("job", 2, gpus=0, cpu=2, priority=200, nodeSelector=LATE))
    finish(stage, [first])
    assert sorted(stage.evicted[1:3]) == ["on-a", "on-b"]


def test_no_consolidation_plan_is_made_while_preemptors_wait_for_slots():
    stage, unanswered = burst()
    consolidation = stage.engine.consolidation
    consolidation.start(stage.now, 0)
    stage.put(policy(strategy="MostAllocated"))

    def is_planned():
        for _ in range(50):
            stage.now += 0.1
            unanswered.extend(all_but_evictions(stage))
        return consolidation.by_policy["stowage"].agenda.plan is not None

    assert not is_planned()
    finish(stage, unanswered)
    assert is_planned()
