"""A deletion goes without a dry run only on fresh evidence that nothing will refuse it."""

import pytest

from stowage.engine.preemption.rehearsals import EVIDENCE_LASTS
from testbed import node
from testbed.gangs import gang
from tests.preemption.stage import DENIED, Stage, running, urgent


def look(stage, is_guarded=False):
    stage.engine.preemption.rehearsals.looked_at_admission(stage.now, is_guarded=is_guarded)


def preempt(stage, name, namespaces=("default", "default")):
    """Has a pod evict one victim in each of the namespaces, in no time. Returns how many dry runs it took."""
    victims = [running(f"{name}-{index}", name, priority=index) for index in range(len(namespaces))]
    for victim, namespace in zip(victims, namespaces, strict=True):
        victim["metadata"]["namespace"] = namespace
    place = {"pool": name}
    stage.put(
        node(name, len(victims), labels=place), *victims, urgent(name, len(victims), nodeSelector=place)
    )
    return dry_runs(stage)


def dry_runs(stage):
    stage.writes.clear()
    for _ in range(20):
        for write in stage.step():
            stage.accept(write)
    return sum("dryRun" in write.body for write in stage.writes)


@pytest.fixture
def stage():
    """No guard is in sight, and deletions have just been allowed."""
    stage = Stage()
    look(stage)
    assert preempt(stage, "first") == 1
    return stage


def test_with_no_guard_in_sight_a_namespace_that_has_just_allowed_a_deletion_needs_no_dry_run(stage):
    assert preempt(stage, "a") == 0
    assert stage.evicted[2:] == ["a-0", "a-1"]
    assert preempt(stage, "b", ("default", "other")) == 1


def test_an_old_look_at_admission_is_no_evidence(stage):
    stage.now += EVIDENCE_LASTS / 2
    assert preempt(stage, "a") == 0
    stage.now += EVIDENCE_LASTS / 2
    assert preempt(stage, "b") == 1


def test_an_old_deletion_is_no_evidence(stage):
    stage.now += EVIDENCE_LASTS
    look(stage)
    assert preempt(stage, "a") == 1


def test_after_a_denial_no_dry_run_is_skipped_again(stage):
    stage.refuse = lambda write: (
        DENIED if write.key == "default/a-0" and write.verb.method == "DELETE" else None
    )
    preempt(stage, "a")
    assert not any(name.startswith("a-") for name in stage.evicted)
    assert [preempt(stage, name) for name in "bc"] == [2, 1]


def test_a_guard_that_is_found_ends_the_skipping_at_once(stage):
    look(stage, is_guarded=True)
    assert preempt(stage, "a") == 1


def test_a_skipped_dry_run_is_made_up_for_if_the_evidence_runs_out_before_the_first_deletion(stage):
    def slow_marks_and_a_new_guard(write):
        stage.now += EVIDENCE_LASTS * (write.key == "default/a-0")
        return DENIED if write.key == "default/a-1" and write.verb.method == "DELETE" else None

    stage.refuse = slow_marks_and_a_new_guard
    assert preempt(stage, "a") == 1
    assert stage.evicted == stage.marked() == ["first-0", "first-1"]


def test_a_gang_skips_no_dry_run(stage):
    place = {"pool": "a"}
    stage.put(node("a", 2, labels=place), running("a-0", "a"), running("a-1", "a"))
    stage.put(*gang("job", 2, gpus=0, cpu=1, priority=200, nodeSelector=place))
    assert dry_runs(stage) == 1
    assert sorted(stage.evicted[2:]) == ["a-0", "a-1"]
