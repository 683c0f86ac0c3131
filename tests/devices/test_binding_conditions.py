"""Devices that must be made ready before their pod is bound."""

import pytest

from e2e.differential import dra
from e2e.differential.dra import claim, device, resource_slice, user
from stowage.engine.engine import Engine
from testbed import policy
from tests.devices.device_rig import DeviceRig, merged

CONDITIONS = {"bindingConditions": ["attached", "tested"], "bindingFailureConditions": ["failed"]}


def waiting(*objects, **spec):
    rig = DeviceRig(resource_slice("a", [device("d", **CONDITIONS)]), claim("p"), user("p", **spec), *objects)
    assert rig.run() == {}
    return rig


def report(rig, *true):
    conditions = [{"type": it, "status": "True", "reason": "Cable", "message": "it is loose"} for it in true]
    devices = [{"driver": dra.DRIVER, "pool": "a", "device": "d", "conditions": conditions}]
    rig.store(merged(rig.claim("p"), {"status": {"devices": devices}}))


def restart(rig):
    rig.engine = Engine(alone=True)
    rig.put(*list(rig.objects.values()))
    assert rig.run() == {}


@pytest.mark.parametrize("new_leader", [False, True])
def test_the_pod_is_bound_once_every_condition_is_true(new_leader):
    rig = waiting()
    allocation = rig.claim("p")["status"]["allocation"]
    assert allocation["devices"]["results"][0].items() >= CONDITIONS.items()
    assert allocation["allocationTimestamp"]
    if new_leader:
        restart(rig)
    report(rig, "attached")
    assert rig.run(after=100) == {}
    assert rig.pod("p")["status"]["nominatedNodeName"] == "a"
    report(rig, "attached", "tested")
    assert rig.run() == {"p": "a"}


@pytest.mark.parametrize("new_leader", [False, True])
@pytest.mark.parametrize(
    ("true", "message"),
    [
        (["failed"], "failed on device gpu.example.com/a/d: Cable: it is loose"),
        (["attached"], "timeout after 30 s waiting for tested on device gpu.example.com/a/d"),
    ],
)
def test_after_a_failure_or_the_timeout_the_claim_gets_other_devices(true, message, new_leader):
    rig = waiting(policy(deviceBindingTimeoutSeconds=30))
    if new_leader:
        restart(rig)
    rig.put(resource_slice("z", 1, nodeName="a"))
    report(rig, *true)
    assert rig.run(after=31) | rig.run(after=11) == {"p": "a"}
    assert message in rig.failures("p")[0].message
    assert rig.given("p") == ["z/d0"]


@pytest.mark.parametrize("preemption", ["Never", "PreemptLowerPriority"])
def test_a_new_leader_withdraws_the_nomination_of_a_pod_that_no_longer_fits(preemption):
    rig = waiting(preemptionPolicy=preemption)
    rig.run(after=2)
    assert rig.pod("p")["status"]["nominatedNodeName"] == "a"
    rig.objects["Node", "a"]["spec"]["unschedulable"] = True
    restart(rig)
    assert not rig.pod("p")["status"]["nominatedNodeName"]


def test_a_pod_whose_devices_are_ready_at_once_is_not_nominated():
    rig = DeviceRig(resource_slice("a", 1), claim("p"), user("p"))
    assert rig.run() == {"p": "a"}
    assert (rig.step(5), "status" in rig.pod("p")) == ([], False)


def test_an_allocation_that_has_failed_already_is_released():
    rig = waiting()
    rig.engine = Engine(alone=True)
    report(rig, "failed")
    rig.put(resource_slice("z", 1, nodeName="a"), *list(rig.objects.values()))
    assert rig.run() | rig.run(after=11) == {"p": "a"}
    assert rig.given("p") == ["z/d0"]
