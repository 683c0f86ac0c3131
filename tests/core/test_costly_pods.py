"""A costly pod is judged in turns, lets other pods go first, and is given up at a limit."""

from itertools import pairwise
from random import Random

import pytest

from benchmarks import costly_pods
from benchmarks.workloads import REQUIRED
from e2e.differential import generate
from stowage.engine import daemon_room, effort, long_attempts
from stowage.engine.effects import Decided, Unplaced
from stowage.model.writes import Write
from testbed import node, pod
from tests.core.rig import Rig
from tests.core.test_properties import change

TERMS = list(costly_pods.other_namespaces(40))


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    """A hundredth of the real turns and limit, so that a small cluster shows what a large one would."""
    monkeypatch.setattr(long_attempts, "TURN", effort.TURN / 100)
    monkeypatch.setattr(long_attempts, "SHORT_TURN", effort.SHORT_TURN / 100)
    for name in "LIMIT", "LIMIT_A_NODE", "LIMIT_A_POD":
        monkeypatch.setattr(effort, name, getattr(effort, name) / 100)


def cluster(pods):
    return Rig(node("n0", 1000, pods=1000), node("n1", 1000, pods=1000), *costly_pods.running_pods(pods, 1))


def costly(name="costly", terms=TERMS):
    return pod(name, affinity={"podAntiAffinity": {REQUIRED: terms}})


def steps(rig, *, long_turns=True):
    """Each step's decisions, until there is nothing to do."""
    while rig.engine.next_due(rig.now, long_turns=long_turns) == rig.now:
        effects = rig.engine.step(rig.now, long_turns=long_turns)
        rig.effects += effects
        yield [each.pod.name for each in effects if isinstance(each, Decided | Unplaced)]


def decided(rig, **options):
    return [name for names in steps(rig, **options) for name in names]


def test_a_long_attempt_lets_others_go_first_and_is_then_finished():
    rig = cluster(40)
    rig.put(costly(), pod("plain"))
    assert decided(rig, long_turns=False) == ["plain"]
    turns = list(steps(rig))
    assert len(turns) > 3
    assert turns[-1] == ["costly"]
    assert rig.effects[-2].choice.node == "n1"
    assert rig.engine.queue.entries["default/costly"].attempts == 1


def test_no_step_does_much_more_than_a_turn_of_work():
    rig = cluster(400)
    rig.put(costly())
    work, spent = rig.engine.cluster.work, []
    for _ in steps(rig):
        spent.append(work.spent)
    assert max(b - a for a, b in pairwise(spent)) < 1.5 * long_attempts.TURN


def test_past_the_limit_a_pod_is_told_the_cause_and_left_alone_until_something_changes():
    rig = cluster(400)
    rig.put(costly())
    rig.run()
    (failure,) = rig.failures("costly")
    assert failure.reason == "SchedulerError"
    assert failure.message.endswith("more work than one pod is allowed, most of it in InterPodAffinity")
    rig.put(node("n2"), pod("plain"))
    assert list(rig.run()) == ["plain"]
    rig.run(10 * long_attempts.REST)
    for number in range(400):
        assert len(rig.failures("costly")) == 1
        rig.drop("Pod", f"default/r{number}")
    assert list(rig.run()) == ["costly"]


@pytest.mark.parametrize(("claims", "cause"), [(8, "volumes to bind"), (200, "most of it in VolumeBinding")])
def test_only_a_pod_with_very_many_unbound_claims_meets_the_limit(claims, cause):
    rig = cluster(0)
    rig.put(*costly_pods.local_claims(claims, 2))
    rig.run()
    assert cause in rig.failures("costly")[0].message


@pytest.mark.parametrize(("names", "reason"), [(64, "Unschedulable"), (65, "SchedulerError")])
def test_a_pod_may_request_64_different_resources(names, reason):
    rig = cluster(0)
    rig.put(pod("costly", resources={f"example.com/r{i}": 1 for i in range(names)}))
    rig.run()
    assert rig.failures("costly")[0].reason == reason


def test_a_change_of_the_pod_itself_has_it_tried_again_at_once():
    rig = cluster(400)
    rig.put(costly())
    rig.run()
    rig.pod("costly")["spec"]["affinity"] = {}
    rig.put(rig.pod("costly"))
    assert list(rig.run()) == ["costly"]


def test_replicas_of_a_costly_pod_cost_no_more_than_one():
    def work(replicas):
        rig = cluster(400)
        rig.put(*(costly(f"costly-{number}") for number in range(replicas)))
        assert len(decided(rig)) == replicas
        return rig.engine.cluster.work.spent

    assert work(30) < 1.5 * work(1)


def test_the_limit_grows_with_the_cluster(monkeypatch):
    monkeypatch.setattr(effort, "LIMIT", 0)
    monkeypatch.setattr(effort, "LIMIT_A_POD", 50)
    rig = cluster(900)
    rig.put(costly(terms=TERMS[:1]))
    assert rig.run() == {"costly": "n1"}


def test_daemonset_pods_that_are_not_yet_checked_have_their_room_kept(monkeypatch):
    monkeypatch.setattr(daemon_room, "SHORT_TURN", 300)
    nodes = [node(f"n{number}", "150m" if number else "50m") for number in range(30)]
    rig = Rig(*nodes, *costly_pods.daemon_pods(30, 0), pod("plain", "100m"))
    assert decided(rig, long_turns=False) == ["plain"]
    assert rig.engine.daemon_room.unchecked
    assert rig.failures("plain")
    decided(rig)
    assert set(rig.engine.cluster.daemon_room.by_pod) == {
        f"default/agent-{number}" for number in range(1, 30)
    }


@pytest.mark.parametrize("seed", range(6))
def test_an_attempt_that_is_stopped_anywhere_leaves_the_state_whole(seed, monkeypatch):
    monkeypatch.setattr(long_attempts, "SHORT_TURN", 5 + 10 * seed)
    monkeypatch.setattr(long_attempts, "TURN", 1e6)
    rng, rig = Random(seed), Rig()
    probes = [generate.pod(rng, "probe") for _ in range(10)]
    for _ in range(6):
        for _ in range(20):
            change(rng, rig)
            for effect in rig.engine.step(rig.now, 3, long_turns=False):
                if isinstance(effect, Write):
                    rig.accept(effect)
        rig.run()
        rebuilt = Rig(*rig.objects.values())
        assert list(map(rig.verdict, probes)) == list(map(rebuilt.verdict, probes))
