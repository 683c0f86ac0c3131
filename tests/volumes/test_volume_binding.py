"""From the choice of a node to the pod's binding, with watches that lag and controllers that refuse."""

import pytest

from e2e.differential import storage
from e2e.differential.generate import HOST
from e2e.differential.storage import claim, storage_class
from stowage.plugins.volumes.bindings import Provisioning
from stowage.state.storage.topology import AccessIndex
from testbed import node, pod, policy
from tests.volumes.storage_rig import StorageRig, local, merge, user, zoned_nodes


def cluster(*objects):
    return StorageRig(*zoned_nodes(), storage_class("local", storage.STATIC), storage_class("fast"), *objects)


def given_to(rig, volume):
    return rig.volume(volume)["spec"].get("claimRef", {}).get("name")


def test_each_claim_gets_the_smallest_volume_and_the_pod_waits_for_all():
    rig = cluster(claim("big", "local", "2Gi"), claim("small", "local"), claim("new", "fast"))
    rig.put(
        *(local(size.lower(), "b", size) for size in ("9Gi", "3Gi", "2Gi")), user("p", "big", "small", "new")
    )
    assert rig.run() == {}
    assert [given_to(rig, name) for name in ("2gi", "3gi", "9gi")] == ["small", "big", None]
    assert rig.volume("2gi")["metadata"]["annotations"] == {"pv.kubernetes.io/bound-by-controller": "yes"}
    assert rig.selected_node("new") == "b"
    rig.bind_claims()
    assert rig.run() == {}
    rig.provision("new")
    assert rig.run() == {"p": "b"}
    assert rig.results() == ["bound"]


def test_a_volume_that_a_user_set_aside_stays_the_users():
    rig = cluster(claim("x", "local"), local("v", "a", claim="x"), user("p", "x"))
    rig.run()
    rig.bind_claims()
    assert rig.run() == {"p": "a"}
    assert "annotations" not in rig.volume("v")["metadata"]


def test_a_volume_is_not_offered_again_while_the_watch_lags():
    rig = cluster(claim("x", "local"), claim("y", "local"), local("v", "a"), user("p", "x"))
    (write,) = rig.step()
    rig.answer(write, 200)
    rig.drop("Pod", "default/p")
    rig.put(user("q", "y"))
    assert [each.kind.name for each in rig.step(10)] == ["Pod"]
    assert "didn't find available persistent volumes" in rig.failures("q")[-1].message


def test_a_volume_whose_write_was_refused_goes_to_the_next_claim():
    rig = cluster(claim("x", "local"), claim("y", "local"), local("v", "a"), user("p", "x"), user("q", "y"))
    write, condition = rig.step()
    rig.accept(condition)
    rig.answer(write, 403, "denied by a webhook")
    rig.run()
    assert rig.failures("p")[0].message == 'binding volumes: writing for PVC "x": denied by a webhook'
    assert given_to(rig, "v") == "y"


def test_a_volume_that_another_scheduler_took_first_is_left_to_it():
    rig = cluster(claim("x", "local"), local("v", "a"), local("w", "a", "2Gi"), user("p", "x"))
    (write,) = rig.step()
    rig.answer(write, 409)
    assert rig.step() == []
    rig.put(local("v", "a", claim="theirs"))
    rig.run()
    rig.run(2)
    assert (given_to(rig, "v"), given_to(rig, "w")) == ("theirs", "x")


@pytest.mark.parametrize("storage_class", ["local", "fast"])
def test_a_change_that_does_not_matter_costs_no_attempt(storage_class):
    rig = cluster(claim("x", storage_class), local("v", "a"), user("p", "x"))
    (write,) = rig.step()
    rig.put(rig.claim("x"), rig.volume("v"))
    rig.accept(write)
    rig.run()
    assert given_to(rig, "v") or rig.selected_node("x")
    assert not rig.failures("p")


def test_a_write_whose_reply_was_lost_is_recognised():
    rig = cluster(claim("x", "fast"), user("p", "x"))
    (write,) = rig.step()
    merge(rig.claim("x"), write.body)
    rig.put(rig.claim("x"))
    rig.answer(write, 0)
    rig.run(1)
    rig.provision("x")
    assert rig.run() == {"p": rig.selected_node("x")}
    assert not rig.failures("p")


@pytest.mark.parametrize("static", [False, True])
def test_pods_that_share_an_unbound_claim_go_where_its_volume_will_be(static):
    rig = cluster(claim("x", "fast"), user("p", "x", cpu=1), user("q", "x", cpu=1))
    if static:
        rig.put(storage.volume("v", "fast", at={HOST: "a"}), node("a", cpu=100))
        rig.put(pod("filler", cpu=1, nodeName="b"), pod("other", cpu=1, nodeName="c"))
    rig.run()
    rig.bind_claims() if static else rig.provision("x")
    placed = rig.run()
    assert placed["p"] == placed["q"]
    assert rig.results() == ["bound", "bound"]


def test_a_claim_that_has_its_node_keeps_it_without_a_write():
    rig = cluster(claim("x", "fast", node="c"), pod("filler", cpu=3, nodeName="c"), user("p", "x", cpu=1))
    assert rig.step() == []
    rig.provision("x")
    assert rig.run() == {"p": "c"}


def test_the_claim_may_be_seen_bound_before_its_volume_is_seen_at_all():
    rig = cluster(claim("x", "fast", node="c"), user("p", "x"))
    rig.run()
    rig.bind("x", "v")
    assert rig.run() == {}
    rig.put(storage.volume("v"))
    assert rig.run() == {"p": "c"}


@pytest.mark.parametrize(
    ("upset", "result", "message"),
    [
        (lambda rig: rig.refuse("x"), "refused", 'provisioning failed for PVC "x"'),
        (
            lambda rig: [rig.step(10) for _ in range(3)],
            "timeout",
            'timed out after 30 s waiting for PVC "x" to be bound',
        ),
        (lambda rig: rig.provision("x", "b"), "error", 'pv "made-x" node affinity doesn\'t match node "a"'),
        (lambda rig: rig.put(claim("x", "fast")), "error", 'persistentvolumeclaim "x" was deleted'),
    ],
)
def test_waiting_holds_up_nobody_and_a_failure_frees_the_room(upset, result, message):
    rig = StorageRig(
        node("a"), policy(volumeBindTimeoutSeconds=30), storage_class("fast"), claim("x", "fast")
    )
    rig.put(user("p", "x", cpu=3), pod("large", cpu=3), pod("small", cpu=1))
    assert rig.run() == {"small": "a"}
    upset(rig)
    rig.run()
    assert rig.failures("p")[0].message == f"binding volumes: {message}"
    assert rig.results() == [result]
    assert rig.engine.cluster.pods.placed.keys() == {"default/small", "default/large"}


def test_after_a_refusal_another_node_may_be_chosen():
    rig = cluster(claim("x", "fast"), user("p", "x"))
    rig.run()
    first = rig.selected_node("x")
    rig.drop("Node", first)
    rig.run()
    assert rig.failures("p")[0].message == f"binding volumes: node {first} was deleted"
    rig.run(2)
    assert "didn't find available persistent volumes" in rig.failures("p")[-1].message
    rig.refuse("x")
    rig.run()
    rig.provision("x")
    assert rig.run()["p"] != first


@pytest.mark.parametrize("access_mode", ["ReadWriteOncePod", "ReadWriteOnce"])
def test_eviction_frees_an_exclusive_claim_or_an_attach_slot(access_mode):
    rig = StorageRig(node("a"), storage.csi_node("a", {storage.DRIVER: 1}), *storage.bound("y"))
    rig.put(storage.volume("v"), claim("x", bound_to="v", accessModes=[access_mode]))
    rig.put(user("holder", "x", nodeName="a"), pod("bystander", nodeName="a"))
    rig.put(user("urgent", "x" if access_mode == "ReadWriteOncePod" else "y", priority=10))
    assert {write.key for write in rig.step()} == {"default/holder", "default/urgent"}
    assert rig.engine.cluster.nominations.node_of("default/urgent") == "a"


def test_a_waiting_pod_looks_again_only_on_news_of_its_own_claims(monkeypatch):
    rig = cluster(claim("x", "fast"), user("p", "x"), claim("y", "fast"), user("q", "y"))
    rig.run()
    looked_at = []
    monkeypatch.setattr(Provisioning, "lagging", lambda binding: looked_at.append(binding.claim.name))
    rig.put(rig.claim("x"))
    rig.run()
    assert looked_at == ["x"]


def test_a_new_volume_or_node_does_not_build_the_index_again(monkeypatch):
    classes = storage_class("local", storage.STATIC)
    rig = StorageRig(*map(node, "abc"), classes, local("va", "a"), local("vb", "b"), claim("x", "local"))
    assert rig.fits("x") == "ab"
    monkeypatch.delattr(AccessIndex, "_build")
    rig.put(local("vc", "c"), node("a", unschedulable=True))
    assert rig.fits("x") == "bc"
    rig.put(local("vd", "d"), node("d"))
    rig.drop("Node", "b")
    assert rig.fits("x") == "cd"
