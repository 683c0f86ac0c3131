"""A transaction changes what the filters see, and nothing else until it commits."""

from random import Random

import msgspec
import pytest

from e2e.differential import dra, generate
from e2e.differential.generate import HOST
from stowage.engine.cycle import judge
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.effects import Decided, Fault
from stowage.engine.transaction import Conflict, Transaction
from stowage.model.pod import PODS
from stowage.plugins.steps import Sleep
from testbed import node, pod
from tests.core.rig import Rig
from tests.preemption.full_stage import FullStage
from tests.preemption.stage import running
from tests.preemption.test_contention import full, with_device, with_volume
from tests.volumes.storage_rig import local


def record(obj):
    return PODS.decode(msgspec.json.encode(obj))


def parts(rig):
    return rig.engine.cluster, rig.engine.policies.profiles["stowage"]


def place_anywhere(transaction, pod_record, profile):
    rows = transaction.judge(pod_record, profile).rows
    return transaction.place(pod_record, profile, int(rows[0])).node if len(rows) else None


def digest(rig, probes):
    """The stores, and every verdict, score and message that follows from them."""
    cluster, profile = parts(rig)
    slots, catalog, tracker = cluster.nodes.slots, cluster.storage.catalog, cluster.devices.tracker
    verdicts = [judge(cluster, profile, probe) for probe in probes]
    return {
        "nodes": {
            name: (dict(slots[row].pods), dict(slots[row].requested))
            for name, row in cluster.nodes.rows.items()
        },
        "nominations": {key: each.node_name for key, each in cluster.nominations.by_pod.items()},
        "earmarked claims": (dict(catalog.earmarked), dict(tracker.earmarked)),
        "resource claims": {key: claim.allocation for key, claim in tracker.claims.items()},
        "devices in use": set(tracker.use),
        "verdicts": [
            {slots[row].name: each.scores_at(i) for i, row in enumerate(each.rows)}
            or Diagnosis(cluster, each).message()
            for each in verdicts
        ],
    }


def busy_stage(rng):
    """Full nodes with volumes and devices in use, and preemptors that have others earmarked."""
    stage = FullStage(*full(size=3), *(dra.resource_slice(name, 2) for name in "abcd"))
    stage.put(*(local(f"v{n}", rng.choice("abcd")) for n in range(8)))
    stage.put(*(generate.node(rng, f"n{n}") for n in range(4)))
    for n in range(8):
        made = generate.pod(rng, f"other{n}", "default-scheduler")
        made["spec"]["nodeName"] = f"n{rng.randrange(4)}"
        stage.put(made)
    for n in range(4):
        stage.put(*rng.choice([with_device, with_volume])(f"user{n}"))
    stage.settle()
    for n in range(3):
        stage.put(
            *rng.choice([with_device, with_volume])(f"urgent{n}", cpu=1, priority=rng.choice([50, 100]))
        )
    stage.run()
    return stage


@pytest.mark.parametrize("seed", range(25))
def test_after_any_rollback_the_state_equals_a_rebuild(seed):
    rng = Random(seed)
    stage = busy_stage(rng)
    extra = [record(generate.pod(rng, f"plain{n}")) for n in range(6)]
    for n in range(6):
        claim, user = rng.choice([with_device, with_volume])(f"trial{n}", priority=rng.choice([0, 75, 200]))
        stage.put(claim)
        extra.append(record(user))
    stage.run()
    cluster, profile = parts(stage)
    probes = [msgspec.structs.replace(each, key=f"{each.namespace}/probe") for each in extra]
    before, batch, times_freed = digest(stage, probes), cluster.feed.batch.kinds, cluster.devices.times_freed
    placements = 0
    with Transaction(cluster) as transaction:
        savepoints = []
        for _ in range(40):
            roll = rng.random()
            if roll < 0.5:
                chosen = rng.choice([*extra, *cluster.pending.values()])
                if chosen.key not in cluster.pods.placed:
                    placements += bool(place_anywhere(transaction, chosen, profile))
            elif roll < 0.75:
                transaction.remove(rng.choice(list(cluster.pods.placed.values())))
            elif roll < 0.85:
                savepoints.append((transaction.savepoint(), digest(stage, probes)))
            elif roll < 0.95 and savepoints:
                savepoint, then = savepoints.pop()
                transaction.rollback(savepoint)
                assert digest(stage, probes) == then
            else:
                then = digest(stage, probes)
                transaction.pause()
                assert digest(stage, probes) == before
                transaction.resume()
                assert digest(stage, probes) == then
    assert placements
    assert (cluster.feed.batch.kinds, cluster.devices.times_freed) == (batch, times_freed)
    assert not (cluster.earmarks.stale or cluster.feed.withheld or stage.engine.step(stage.now))
    rebuilt = stage.restarted()
    rebuilt.engine.refresh_promises(0)
    assert digest(stage, probes) == before == digest(rebuilt, probes)


@pytest.mark.parametrize(
    ("supply", "asking"), [(dra.resource_slice("a", 1), with_device), (local("v", "a"), with_volume)]
)
def test_what_one_pod_takes_on_trial_is_not_there_for_the_next(supply, asking):
    (first_claim, first), (second_claim, second) = asking("first"), asking("second")
    cluster, profile = parts(FullStage(node("a"), supply, first_claim, second_claim))
    with Transaction(cluster) as transaction:
        assert place_anywhere(transaction, record(first), profile) == "a"
        assert place_anywhere(transaction, record(second), profile) is None
        transaction.remove(record(first))
        assert place_anywhere(transaction, record(second), profile) == "a"


def test_removing_a_bound_pod_frees_its_device():
    claim, later = with_device("later")
    stage = FullStage(node("a"), dra.resource_slice("a", 1), claim, *with_device("user"))
    assert stage.settle() == {"user": "a"}
    cluster, profile = parts(stage)
    with Transaction(cluster) as transaction:
        transaction.remove(cluster.pods.placed["default/user"])
        assert place_anywhere(transaction, record(later), profile) == "a"
    assert not len(judge(cluster, profile, record(later)).rows)


def test_only_the_chosen_nodes_are_offered():
    cluster, profile = parts(Rig(node("a", 1), node("b", 1)))
    with Transaction(cluster) as transaction:
        verdict = transaction.judge(record(pod("p", 1)), profile, cluster.matching.named(("b",)))
    assert verdict.rows.tolist() == [cluster.nodes.rows["b"]]


@pytest.mark.parametrize("commits", [False, True])
def test_a_waiting_pod_is_woken_only_by_a_commit(commits):
    rig = Rig(node("a", 1), running("old", "a"), pod("waiting", 1))
    rig.run()
    cluster, _ = parts(rig)
    with Transaction(cluster) as transaction:
        transaction.remove(cluster.pods.placed["default/old"])
        if commits:
            transaction.commit()
    assert rig.run(20) == ({"waiting": "a"} if commits else {})
    assert len(rig.failures("waiting")) == 1


def searching(rig, outcome):
    """A task that places a pod on trial, lets real pods go first, and then commits."""
    cluster, profile = parts(rig)
    with Transaction(cluster) as transaction:
        transaction.place(record(pod("trial", 1)), profile, cluster.nodes.rows["a"])
        try:
            yield from transaction.let_pods_go_first()
            outcome += [each.node for each in transaction.commit()]
        except Conflict as conflict:
            outcome.append(str(conflict))


@pytest.mark.parametrize(
    ("cpus", "expected"), [(2, "a"), (1, "pod default/trial no longer fits node a")], ids=["room", "no room"]
)
def test_a_real_pod_goes_first_and_does_not_see_the_trial_state(cpus, expected):
    rig, outcome = Rig(node("a", cpus)), []
    rig.engine._tasks.start(searching(rig, outcome))
    rig.put(pod("real", 1, nodeSelector={HOST: "a"}))
    assert [each.pod.name for each in rig.engine.step(0) if isinstance(each, Decided)] == ["real"]
    rig.step()
    assert outcome == [expected]
    assert ("default/trial" in rig.engine.cluster.pods.placed) == (cpus == 2)


def test_a_node_that_went_during_the_pause_is_a_conflict():
    rig, outcome = Rig(node("a")), []
    rig.engine._tasks.start(searching(rig, outcome))
    rig.drop("Node", "a")
    rig.put(node("takes-its-row"))
    rig.step()
    assert outcome == ["pod default/trial has lost node a"]


def test_a_task_that_waits_with_its_transaction_open_is_ended_and_rolled_back():
    rig = Rig(node("a", 1))
    cluster, profile = parts(rig)

    def careless():
        with Transaction(cluster) as transaction:
            place_anywhere(transaction, record(pod("trial", 1)), profile)
            yield Sleep(1)

    rig.engine._tasks.start(careless())
    assert [type(each) for each in rig.engine.step(0)] == [Fault]
    rig.put(pod("real", 1))
    assert rig.run() == {"real": "a"}


def test_a_rollback_leaves_a_new_nomination_still_to_be_given_its_earmarks():
    stage = FullStage(node("a"), local("v", "a"), *with_volume("u", priority=9))
    cluster, profile = parts(stage)
    cluster.nominations.set(cluster.pending["default/u"], "a")
    with Transaction(cluster) as transaction:
        assert place_anywhere(transaction, cluster.pending["default/u"], profile) == "a"
    stage.engine.refresh_promises(0)
    assert list(cluster.earmarks.by_pod) == ["default/u"]
