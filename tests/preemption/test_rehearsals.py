"""A deletion goes without a dry run only on fresh evidence that nothing will refuse it."""

import pytest

from stowage.engine.preemption.rehearsals import EVIDENCE_LASTS
from testbed import node
from tests.preemption.stage import DENIED, Stage, running, urgent


def preempt(stage, name, namespaces=("default", "default")):
    """Has a pod evict one victim in each of the namespaces, in no time. Returns how many dry runs it took."""
    victims = [running(f"{name}-{index}", name, priority=index) for index in range(len(namespaces))]
    for victim, namespace in zip(victims, namespaces, strict=True):
        victim["metadata"]["namespace"] = namespace
    place = {"pool": name}
    stage.put(
        node(name, len(victims), labels=place), *victims, urgent(name, len(victims), nodeSelector=place)
    )
    stage.writes.clear()
    for _ in range(20):
        for write in stage.step():
            stage.accept(write)
    return sum("dryRun" in write.body for write in stage.writes)


@pytest.fixture
def stage():
    """No guard is in sight, and deletions have just been allowed."""
    stage = Stage()
    stage.engine.preemption.rehearsals.found_unguarded(stage.now)
    assert preempt(stage, "first") == 2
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
    stage.engine.preemption.rehearsals.found_unguarded(stage.now)
    assert preempt(stage, "a") == 1


def test_after_a_refusal_that_no_guard_explains_no_dry_run_is_skipped_again(stage):
    stage.refuse = lambda write: (
        DENIED if write.key == "default/a-0" and write.verb.method == "DELETE" else None
    )
    preempt(stage, "a")
    assert not any(name.startswith("a-") for name in stage.evicted)
    assert [preempt(stage, name) for name in "bc"] == [2, 1]
