"""A bug that concerns one pod stops no other, and one that damages the state stops every decision."""

import pytest

from stowage.engine.effects import Decided, Fault
from stowage.engine.vacancy import Vacancy
from stowage.plugins.node_ports import NodePorts
from stowage.state.census import Census
from testbed import node, pod
from tests.core.rig import Rig
from tests.packing.test_daemon_room import daemon


def outcome(rig, now):
    effects = rig.engine.step(now, 10)
    return (
        {each.about and each.about.name for each in effects if isinstance(each, Fault)},
        [each.pod.name for each in effects if isinstance(each, Decided)],
    )


def test_a_hint_that_fails_wakes_its_pod(monkeypatch):
    monkeypatch.setattr(Vacancy, "admitted", lambda *_: 1 / 0)
    rig = Rig(node("small", 1), pod("large", 2))
    rig.run()
    rig.put(node("roomy", 4))
    assert outcome(rig, 20) == ({"large"}, ["large"])


def test_a_daemonset_pod_that_cannot_be_judged_stops_no_other(monkeypatch):
    monkeypatch.setattr(NodePorts, "applies", lambda _, pod: pod.name == "agent")
    monkeypatch.setattr(NodePorts, "filter", lambda *_: 1 / 0)
    assert outcome(Rig(node("new"), daemon(), pod("web", 1)), 0) == ({"agent"}, ["web"])


def test_nothing_is_decided_after_an_update_has_failed_half_way(monkeypatch):
    rig = Rig(node("a"), pod("web", 1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Census, "add", lambda *_: 1 / 0)
        rig.put(pod("bound", 1, nodeName="a"))
    assert rig.engine.cluster.damaged
    assert (outcome(rig, 0), rig.engine.next_due(0)) == ((set(), []), None)


def test_the_same_holds_for_a_pod_that_we_assume(monkeypatch):
    rig = Rig(node("a"), pod("first", 1), pod("second", 1))
    monkeypatch.setattr(Census, "add", lambda *_: 1 / 0)
    assert outcome(rig, 0) == ({"first"}, [])
    assert rig.engine.cluster.damaged
