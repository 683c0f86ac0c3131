"""Short histories with one right outcome: a node that changes under a placement, and a second scheduler."""

import pytest

from e2e.differential.generate import HOST, REQUIRED
from stowage.engine.effects import Fault
from stowage.engine.faults import FaultBoundary
from stowage.engine.overfills import METRIC
from stowage.engine.tasks import Tasks
from stowage.plugins.steps import Note, Observation, Until
from stowage.state.cluster import Cluster
from testbed import node, pod, policy
from tests.core.rig import Rig

SHUNS_WEB = {
    "podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}]}
}


def theirs(cpu="3", **spec):
    return pod("theirs", cpu, scheduler="default-scheduler", nodeName="a", **spec)


def reports(rig):
    rig.step()
    notes = [each for each in rig.effects if isinstance(each, Note) and each.reason == "NodeOverfilled"]
    assert len(notes) == rig.effects.count(Observation(METRIC))
    return notes


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (node("a", unschedulable=True), "were unschedulable"),
        (node("a", taints=[{"key": "drain", "effect": "NoSchedule"}]), "untolerated taint"),
        (theirs("1", affinity=SHUNS_WEB), "anti-affinity"),
    ],
)
def test_a_binding_is_not_sent_again_to_a_node_that_has_ceased_to_suit(change, reason):
    rig = Rig(node("a"), pod("web", "1", labels={"app": "web"}))
    (binding,) = rig.step()
    rig.answer(binding, 429)
    rig.put(change, node("b"))
    assert rig.run(1) | rig.run(10) == {"web": "b"}
    assert reason in rig.failures("web")[0].message


def test_a_pod_does_not_stand_in_its_own_way_when_its_binding_is_sent_again():
    rig = Rig(node("a"), pod("web", "4", labels={"app": "web"}, affinity=SHUNS_WEB))
    (binding,) = rig.step()
    rig.answer(binding, 429)
    assert rig.run(1) == {"web": "a"}
    assert rig.failures("web") == []


def test_a_binding_lost_in_a_restore_of_etcd_is_made_again():
    rig = Rig(node("a"), pod("web", "1"))
    (binding,) = rig.step()
    rig.answer(binding, 201)
    assert rig.run(121) | rig.run(10) == {"web": "a"}


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_a_node_that_two_schedulers_overfill_is_reported_once(first):
    rig = Rig(node("a"), pod("ours", "2"))
    (binding,) = rig.step()
    landings = [lambda: rig.accept(binding), lambda: rig.put(theirs())]
    for land in landings if first == "ours" else reversed(landings):
        land()
    rig.put(rig.pod("theirs"), rig.pod("ours"))
    (note,) = reports(rig)
    assert (note.about.name, note.type) == ("ours", "Warning")
    assert "node a request 5 cpu, and it offers 4" in note.message


def test_room_that_is_only_promised_is_no_overfill():
    rig = Rig(node("a"), pod("first", "1"))
    rig.run()
    rig.put(pod("second", "2"))
    rig.step()
    rig.put(theirs())
    assert reports(rig) == []


def test_an_overfill_long_after_our_binding_is_not_ours_to_report():
    rig = Rig(node("a"), pod("ours", "2"))
    rig.run()
    rig.step(600)
    rig.put(theirs())
    assert reports(rig) == []


def test_a_bug_in_what_one_task_waits_for_ends_that_task_alone():
    outbox, failures, divisors, done = [], [], [1], []
    tasks = Tasks(outbox, FaultBoundary(Cluster(), outbox))

    def waiting(test):
        done.append((yield Until(test, 10)))

    tasks.start(waiting(lambda: 0 / divisors[0]), "broken", failures.append)
    tasks.start(waiting(lambda: not divisors[0]), "sound", failures.append)
    divisors[0] = 0
    tasks.poll(changed=True)
    assert [(type(each), each.about) for each in outbox] == [(Fault, "broken")]
    assert (len(failures), done, tasks.next_deadline()) == (1, [True], None)


def test_a_condition_that_has_been_erased_is_written_again():
    rig = Rig(node("a"), pod("huge", "9"))
    rig.run()
    rig.put(rig.pod("huge") | {"status": {}})
    rig.run()
    assert rig.pod("huge")["status"]["conditions"][0]["reason"] == "Unschedulable"


def test_a_condition_that_is_refused_is_written_again():
    rig = Rig(node("a"), pod("huge", "9"))
    (write,) = rig.step()
    rig.answer(write, 403)
    assert [again.body for again in rig.step(10)] == [write.body]


def test_the_last_verdict_stands_though_the_watch_has_yet_to_show_the_one_before():
    rig = Rig(node("a"), theirs(), pod("web", "2"))
    rig.run()
    rig.drop("Pod", "default/theirs")
    (binding,) = rig.step(1)
    rig.answer(binding, 403)
    (error,) = rig.step()
    rig.put(theirs())
    assert rig.step(10) == []
    rig.accept(error)
    rig.run()
    assert rig.pod("web")["status"]["conditions"][0]["reason"] == "Unschedulable"


def test_the_pods_of_a_deleted_policy_give_up_their_nominations():
    nominee = pod("nominee", "3", scheduler="packed") | {"status": {"nominatedNodeName": "a"}}
    rig = Rig(node("a"), policy("packed"), nominee)
    rig.drop("SchedulingPolicy", "packed")
    (write,) = rig.step()
    assert (write.key, write.body["status"]) == ("default/nominee", {"nominatedNodeName": None})
