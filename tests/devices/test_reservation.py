"""From the choice of devices to the binding, with slow watches, lost replies and other schedulers."""

import pytest

from e2e.differential import dra
from e2e.differential.dra import claim, given, held, resource_slice, user
from stowage.model.devices.claims import FINALIZER
from stowage.plugins.steps import Note, Observation
from testbed import node
from tests.core.rig import Rig
from tests.devices.device_rig import DeviceRig


def one_pod(*others, devices=1):
    return DeviceRig(resource_slice("a", devices), claim("p"), user("p"), *others)


def consumers(rig, name):
    return [each["name"] for each in rig.claim(name).get("status", {}).get("reservedFor", [])]


def test_three_writes_in_order_and_the_binding_waits_for_the_watch():
    rig = one_pod()
    rig.slow_watch = True
    for subresource in "", "status":
        (write,) = rig.step()
        assert (write.kind.name, write.subresource) == ("ResourceClaim", subresource)
        rig.accept(write)
    assert (rig.claim("p")["metadata"]["finalizers"], consumers(rig, "p")) == ([FINALIZER], ["p"])
    assert rig.step(0.5) == []
    rig.deliver()
    assert [write.subresource for write in rig.step()] == ["binding"]


def test_more_claims_than_devices_at_once_with_a_slow_claim_watch():
    rig, names = DeviceRig(resource_slice("a", 3), resource_slice("b", 2)), [f"p{n}" for n in range(12)]
    rig.put(*map(claim, names), *map(user, names))
    rig.slow_watch = True
    assert rig.run() == rig.run(after=10) == {}
    rig.deliver()
    assert len(rig.run()) == 5
    assert sorted(each for name in names for each in rig.given(name)) == [
        "a/d0",
        "a/d1",
        "a/d2",
        "b/d0",
        "b/d1",
    ]


def test_a_device_that_another_scheduler_gave_away_unseen_is_given_back_before_binding():
    rig = one_pod(claim("theirs"), devices=2)
    rig.slow_watch = True
    rig.store(rig.claim("theirs") | {"status": held("a", "d0", by=["other"])})
    assert rig.run() == {}
    assert rig.given("p") == ["a/d0"]
    rig.slow_watch = False
    rig.deliver()
    assert rig.run() == {}
    assert "device gpu.example.com/a/d0 was given to another claim" in rig.message("p")
    assert Observation("stowage_device_conflicts_total") in rig.effects
    assert rig.run(after=2) == {"p": "a"}
    assert (rig.given("p"), rig.given("theirs")) == (["a/d1"], ["a/d0"])


def test_a_device_given_away_after_our_binding_is_reported():
    rig = one_pod()
    rig.run()
    rig.put(claim("theirs") | {"status": held("a", "d0")})
    assert [str(each) for each in rig.engine.cluster.devices.tracker.contested] == ["gpu.example.com/a/d0"]
    rig.drop("ResourceClaim", "default/theirs")
    assert not rig.engine.cluster.devices.tracker.contested


def test_a_refused_binding_undoes_everything_and_wakes_the_next_pod():
    rig = one_pod()
    binding = rig.run_until("binding")
    rig.put(claim("next"), user("next"))
    assert rig.run() == {}
    rig.answer(binding, 403, "denied")
    assert rig.run() == {"next": "a"}
    assert (rig.given("p"), consumers(rig, "p"), rig.claim("p")["metadata"]["finalizers"]) == ([], [], [])


@pytest.mark.parametrize("subresource", ["", "status"])
def test_a_write_that_is_refused_frees_the_device(subresource):
    rig = one_pod()
    rig.answer(rig.run_until(subresource), 403, "denied by policy")
    rig.put(claim("next"), user("next"))
    assert rig.run() == {"next": "a"}
    assert rig.failures("p")[0].message == "could not allocate claim default/p: denied by policy"


@pytest.mark.parametrize("subresource", ["", "status"])
def test_a_lost_reply_neither_repeats_nor_loses_the_allocation(subresource):
    rig = one_pod(devices=2)
    write = rig.run_until(subresource)
    rig.apply(write)
    rig.answer(write, 0)
    assert rig.run(after=1) == {"p": "a"}
    assert (rig.given("p"), rig.failures("p")) == (["a/d0"], [])


@pytest.mark.parametrize("lands_first", [True, False])
def test_an_allocation_on_its_way_keeps_its_device_after_the_pod_is_deleted(lands_first):
    rig = one_pod()
    late = rig.run_until("status")
    rig.drop("Pod", "default/p")
    rig.put(claim("next"), user("next"))
    writes = rig.step(0.1) + rig.step(0.1)
    assert not [
        write for write in writes if write.kind.name == "ResourceClaim" and write.key == "default/next"
    ]
    for write in [late, *writes] if lands_first else [*writes, late]:
        rig.accept(write)
    assert rig.run() == {"next": "a"}
    assert rig.given("p") == []


def test_a_pod_that_someone_else_binds_keeps_its_devices():
    rig = DeviceRig(node("a"), resource_slice("net", 1, allNodes=True), claim("p"), user("p"))
    rig.run_until("binding")
    rig.pod("p")["spec"]["nodeName"] = "elsewhere"
    rig.put(rig.pod("p"))
    rig.run()
    assert (rig.given("p"), consumers(rig, "p")) == (["net/d0"], ["p"])


def test_after_a_restart_the_pod_keeps_what_was_written():
    before = one_pod(resource_slice("b", 1))
    before.run_until("binding")
    rig = DeviceRig(*before.objects.values())
    (write,) = rig.step()
    assert [f"{write.body['target']['name']}/d0"] == rig.given("p")


def test_pods_share_a_claim_and_one_that_fails_takes_only_itself_off():
    rig = DeviceRig(resource_slice("a", 1), resource_slice("b", 1), claim("shared"))
    rig.put(*(user(name, "shared") for name in "xyz"))
    assert len(set(rig.run().values())) == 1
    assert (consumers(rig, "shared"), rig.failures("y")) == (list("xyz"), [])
    rig.put(user("denied", "shared"))
    rig.answer(rig.run_until("binding"), 403)
    rig.run()
    assert (consumers(rig, "shared"), len(rig.given("shared"))) == (list("xyz"), 1)


def test_a_full_claim_makes_the_pod_wait():
    rig = one_pod(claim("p") | {"status": held("a", "d0", by=map(str, range(256)))})
    assert rig.run() == {}
    assert "already has 256 consumers" in rig.message("p")
    rig.store(rig.claim("p") | {"status": held("a", "d0", by=["0"])})
    assert rig.run() == {"p": "a"}


@pytest.mark.parametrize(("others", "bound"), [([], {"p": "b"}), (["other"], {})])
def test_an_allocation_that_blocks_its_own_pod_is_released_unless_others_use_it(others, bound):
    stuck = claim("p") | {"status": held("a", "d0", by=others)}
    rig = DeviceRig(
        resource_slice("a", 1), resource_slice("b", 1), node("a", unschedulable=True), stuck, user("p")
    )
    assert rig.run() == bound
    remark = "still not schedulable" if others else "deallocation of ResourceClaim completed"
    assert f"1 resourceclaim not available on the node. {remark}" in rig.failures("p")[0].message
    assert given(rig.claim("p")) == ["a/d0" if others else "b/d0"]


def test_a_release_that_is_refused_is_reported_and_not_repeated_at_once():
    rig = one_pod(claim("p") | {"status": held("a", "d0")}, node("a", unschedulable=True), node("b"))
    for write in rig.step():
        rig.answer(write, 403, "denied")
    assert not [write for _ in range(10) for write in rig.step(1) if write.kind.name == "ResourceClaim"]
    assert [it.message for it in rig.effects if isinstance(it, Note)] == [
        "could not release claim default/p: denied"
    ]


def test_an_allocation_is_kept_while_no_other_node_would_do():
    rig = one_pod(claim("p") | {"status": held("a", "d0")}, node("a", unschedulable=True))
    assert (rig.run(), rig.given("p")) == ({}, ["a/d0"])


def test_a_pod_waits_quietly_for_the_claim_from_its_template():
    rig = DeviceRig(resource_slice("a", 1), user("p", "template", source="resourceClaimTemplateName"))
    assert rig.step() == []
    rig.put(
        rig.pod("p") | {"status": {"resourceClaimStatuses": [{"name": "c0", "resourceClaimName": "made"}]}}
    )
    assert rig.step(0.1) == []
    made = claim("made")
    made["metadata"]["ownerReferences"] = [{"uid": rig.pod("p")["metadata"]["uid"], "controller": True}]
    rig.put(made)
    assert (rig.run(), rig.failures("p")) == ({"p": "a"}, [])


def test_what_keeps_a_pod_from_all_nodes_is_said():
    deleting = claim("deleting")
    deleting["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    unmade, foreign = (
        user(name, "template", source="resourceClaimTemplateName") for name in ("unmade", "foreign")
    )
    foreign["status"] = {"resourceClaimStatuses": [{"name": "c0", "resourceClaimName": "classless"}]}
    rig = DeviceRig(
        resource_slice("a", 1), deleting, claim("classless", dra.option(of="tpu")), unmade, foreign
    )
    rig.put(user("missing"), user("deleting"), user("classless"))
    assert rig.run(after=6) == {}
    for name, message in {
        "missing": 'could not find ResourceClaim "default/missing"',
        "deleting": 'resourceclaim "deleting" is being deleted',
        "classless": "request r0: device class tpu does not exist",
        "unmade": 'pod "default/unmade": ResourceClaim not created yet',
        "foreign": "ResourceClaim default/classless was not created for pod default/foreign "
        "(pod is not owner)",
    }.items():
        assert rig.message(name).startswith(
            f"0/1 nodes are available: {message}. no new claims to deallocate"
        )
    rig.put(dra.device_class("tpu"))
    assert rig.run() == {"classless": "a"}


def test_a_server_without_the_device_api_is_named_as_the_likely_cause():
    rig = Rig(node("a"), user("p"))
    assert rig.run(after=6) == {}
    assert "resource.k8s.io/v1, which needs Kubernetes 1.34 or later" in rig.failures("p")[0].message


def test_other_claims_being_made_and_allocated_wake_nobody():
    rig = DeviceRig(resource_slice("a", 2), claim("large", dra.option(3)), user("large"), user("missing"))
    rig.run(after=6)
    assert rig.ask() == ["a/d0"]
    assert len(rig.failures("large")) == len(rig.failures("missing")) == 1
    rig.put(resource_slice("a", 4))
    assert rig.run() == {"large": "a"}
