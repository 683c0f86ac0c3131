"""What the operator does with an engine whose state a bug has damaged."""

import asyncio
import time

import msgspec
import pytest

from stowage.controller.caches import Caches
from stowage.controller.driver import Driver
from stowage.controller.metrics import Metrics
from stowage.engine.effects import Decided, Fault
from stowage.model.holds import Purpose
from stowage.model.node import NODES
from stowage.model.pod import PODS
from stowage.plugins.node_ports import NodePorts
from stowage.state.census import Census
from stowage.state.holds import Hold
from testbed import node, pod


def list_afresh(caches, *pods):
    """Fill a new engine as the informers would, and return a driver for it that sends no write."""
    caches._start_afresh()
    for kind, obj in [(NODES, node("a")), *((PODS, each) for each in pods)]:
        caches.put(kind, kind.decode(msgspec.json.encode(obj)))
    return Driver(caches, None, None, None, caches._metrics)


def decided(caches, *pods):
    driver = list_afresh(caches, *pods)
    effects = caches.engine.step(time.monotonic(), 10)
    for fault in (each for each in effects if isinstance(each, Fault)):
        driver._carry_out(fault, 0, 0)
    return [each.pod.name for each in effects if isinstance(each, Decided)]


@pytest.fixture
def caches(monkeypatch):
    """The pod `poison` damages the state when it is assumed on a node."""
    add = Census.add

    def add_or_fail(census, *arguments):
        if any(getattr(each, "name", "") == "poison" for each in arguments):
            raise ZeroDivisionError
        add(census, *arguments)

    monkeypatch.setattr(Census, "add", add_or_fail)
    return Caches(None, Metrics(), 60)


def test_a_pod_that_twice_damages_the_state_as_it_is_assumed_stops_the_others_no_longer(caches):
    pods = pod("poison", 1, priority=9), pod("web", 1)
    assert [decided(caches, *pods) for _ in range(3)] == [[], [], ["web"]]
    assert not caches.damaged.is_set()


def test_a_pod_whose_fault_did_no_damage_is_not_set_aside_with_it(caches, monkeypatch):
    pods = pod("harmless", 1, priority=10), pod("poison", 1, priority=9)
    with monkeypatch.context() as patch:
        patch.setattr(NodePorts, "applies", lambda _, pod: pod.name == "harmless" and 1 / 0)
        assert [decided(caches, *pods) for _ in range(2)] == [[], []]
    assert decided(caches, *pods) == ["harmless"]


def test_a_damaged_engine_is_not_waited_for_to_take_its_taints_off(caches):
    driver = list_afresh(caches, pod("poison", 1))
    caches.engine.holds.put("a", "test", Hold(Purpose.WAITING_POD))
    caches.engine.step(time.monotonic(), 10)
    assert caches.engine.cluster.damaged
    driver._drained.set()
    asyncio.run(driver.drain())
    assert driver._marks_are_off()
