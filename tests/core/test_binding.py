"""A pod's room is held for as long as a binding of it may land, and no longer."""

from stowage.engine.effects import Placed
from testbed import node, pod
from tests.core.rig import Rig


def contested():
    """Two pods want the one node's room, and the first one's binding is in flight."""
    rig = Rig(node("a"), pod("first", "3"), pod("second", "3"))
    binding, refusal = rig.step()
    rig.accept(refusal)
    return rig, binding


def placed(rig):
    return [effect.pod.name for effect in rig.effects if isinstance(effect, Placed)]


def test_a_burst_takes_room_before_any_reply():
    rig = Rig(node("a"), node("b"), *(pod(f"p{i}", "1") for i in range(12)))
    targets = [write.body["target"]["name"] for write in rig.step() if write.subresource == "binding"]
    assert sorted(targets) == list("aaaabbbb")


def test_a_denied_binding_frees_the_room_and_backs_off():
    rig, binding = contested()
    rig.answer(binding, 403, "denied by policy")
    assert rig.run() == {"second": "a"}
    (failure,) = rig.failures("first")
    assert (failure.reason, failure.message) == ("SchedulerError", "Binding rejected: denied by policy")


def test_a_binding_whose_reply_is_lost_counts_once_and_keeps_its_room():
    rig, binding = contested()
    rig.answer(binding, 0)
    (again,) = rig.step(1)
    assert again.body == binding.body
    rig.answer(again, 409)
    assert rig.step(1) == []
    rig.pod("first")["spec"]["nodeName"] = "a"
    rig.put(rig.pod("first"))
    assert rig.run(60) == {}
    assert placed(rig) == ["first"]


def test_a_binding_that_is_never_answered_is_voided_before_its_room_is_given_away():
    rig, write = contested()
    for _ in range(4):
        assert write.subresource == "binding"
        rig.answer(write, 500, "webhook unreachable")
        (write,) = rig.step(5)
    assert (write.key, write.subresource) == ("default/first", "status")
    rig.accept(write)
    assert rig.run() == {"second": "a"}
    assert rig.pod("first")["status"]["conditions"][0]["message"] == "Binding rejected: webhook unreachable"


def test_a_pod_that_changes_under_its_binding_is_bound_at_its_new_version():
    rig, binding = contested()
    rig.put(rig.pod("first"))
    rig.accept(binding)
    assert rig.run() == {"first": "a"}
    assert placed(rig) == ["first"]


def test_the_new_version_is_not_bound_if_the_same_batch_shows_the_node_full():
    rig, _ = contested()
    rig.put(rig.pod("first"), pod("theirs", "2", nodeName="a"))
    assert [write for write in rig.step() if write.subresource == "binding"] == []


def test_a_pod_made_again_under_its_name_is_judged_afresh():
    rig, binding = contested()
    rig.put(pod("first", "5"))
    rig.accept(binding)
    assert rig.run() == {"second": "a"}
    assert "Insufficient cpu" in rig.failures("first")[0].message


def test_a_pod_bound_elsewhere_by_someone_else_moves_its_room():
    rig, binding = contested()
    rig.pod("first")["spec"]["nodeName"] = "b"
    rig.put(rig.pod("first"))
    rig.accept(binding)
    assert rig.run() == {"second": "a"}
    assert placed(rig) == ["second"]


def test_a_binding_is_not_sent_again_to_a_node_that_has_since_been_filled():
    rig, binding = contested()
    rig.answer(binding, 429)
    rig.put(pod("theirs", "2", nodeName="a"))
    assert rig.run(1) == {}
    assert (
        rig.failures("first")[0].message
        == "node a ceased to suit the pod before it could be bound: Insufficient cpu"
    )
