"""Stowage and the real kube-scheduler on the same full nodes, with stand-in kubelets as the judges."""

import signal

import pytest

from e2e.sharing import contention
from e2e.sharing.contention import NODES, OURS, THEIRS, held, replica_set
from stowage.model.holds import HOLD_KEY
from testbed import Kubelets, Operator, node, pod, wait_bound, wait_for, wait_refused

THEIR_TAINT = {"key": "spot", "effect": "PreferNoSchedule", "timeAdded": "2026-01-01T00:00:00Z"}


def test_freed_room_is_given_once_and_neither_scheduler_starves(api, operator):
    figures = contention.both_keep_pods_waiting(api, bindings=200, pause=0.06, oldest_first=True)
    print(figures)
    assert figures["rejected"] <= 1, figures
    assert min(figures["bindings"][OURS], figures["bindings"][THEIRS]) >= 0.15 * 200, figures
    assert figures["most_held"] <= NODES // 4, figures


def test_urgent_pods_get_the_room_that_they_free(api, operator):
    figures = contention.urgent_pods_need_their_room(api)
    assert (figures["evictions"], figures["rejected"]) == (20, 0), figures
    assert figures["most_held"] <= NODES // 4, figures


def test_a_pod_that_may_not_preempt_gets_freed_room_before_those_that_it_outranks(api, operator):
    patient = api.get("PriorityClass", "urgent") | {"metadata": {"name": "patient"}}
    api.create(patient | {"preemptionPolicy": "Never"})
    api.create(node("a", 1))
    api.create(pod("running", 1, nodeName="a"))
    operator.sync()
    api.create(pod("theirs", 1, scheduler=THEIRS))
    wait_refused(api, "theirs", "Insufficient cpu")
    api.create(pod("ours", 1, priorityClassName="patient"))
    wait_for(lambda: operator.metrics().value("stowage_held_nodes", purpose="waiting-pod") == 1, "a hold")
    operator.sync()
    api.delete("Pod", "running")
    assert wait_bound(api, "ours") == "a"
    wait_for(lambda: not held(api), "the hold to end")


def evicting(api, operator):
    """Returns once the victims of a preemption are terminating on a held node."""
    api.create(node("a", taints=[THEIR_TAINT]))
    api.create(replica_set("web", 2, cpu=2))
    wait_for(lambda: len(api.list("Pod", fieldSelector="spec.nodeName=a")) == 2, "the replicas to be bound")
    operator.sync()
    api.create(pod("urgent", 4, priorityClassName="urgent"))
    wait_for(
        lambda: sum("deletionTimestamp" in each["metadata"] for each in api.list("Pod")) == 2, "evictions"
    )
    theirs, ours = api.get("Node", "a")["spec"]["taints"]
    assert theirs == THEIR_TAINT
    assert ours.pop("timeAdded")
    assert ours == {"key": HOLD_KEY, "value": "waiting-pod", "effect": "NoSchedule"}


def test_sigterm_takes_the_taint_off(api, operator):
    evicting(api, operator)
    operator.signal(signal.SIGTERM)
    assert operator.wait() == 0
    assert api.get("Node", "a")["spec"]["taints"] == [THEIR_TAINT]


def test_a_new_leader_keeps_the_hold_for_a_preemptor_and_takes_off_the_rest(plane, api, operator):
    evicting(api, operator)
    operator.kill()
    api.create(node("left", 0, taints=[{"key": HOLD_KEY, "value": "waiting-pod", "effect": "NoSchedule"}]))
    with Operator(plane, "--no-leader-elect"):
        wait_for(lambda: held(api) == {"a": "waiting-pod"}, "the taint that has no use to go")
        with Kubelets(api) as kubelets:
            assert wait_bound(api, "urgent") == "a"
            wait_for(lambda: not held(api), "the hold to end")
    assert kubelets.rejected == []


@pytest.fixture
def without_the_right(plane, api):
    binding = api.get("ClusterRoleBinding", "stowage-holds")
    api.delete("ClusterRoleBinding", "stowage-holds")
    yield
    api.create(binding | {"metadata": {"name": "stowage-holds"}})


def test_without_the_right_to_taint_a_refill_starts_no_loop(api, without_the_right, operator):
    def terminating():
        return [
            each["metadata"]["name"] for each in api.list("Pod") if "deletionTimestamp" in each["metadata"]
        ]

    api.create(node("a"))
    api.create(replica_set("web", 2, cpu=2))
    wait_for(lambda: len(api.list("Pod", fieldSelector="spec.nodeName=a")) == 2, "the replicas to be bound")
    operator.sync()
    api.create(pod("urgent", 4, priorityClassName="urgent"))
    first, second = wait_for(lambda: len(found := terminating()) == 2 and found, "both evictions")
    api.delete("Pod", first)  # Half of the room is no use to our pod, and kube-scheduler takes it.
    wait_refused(api, "urgent", "Pods of other schedulers are spared")
    api.delete("Pod", second)
    wait_for(lambda: len(api.list("Pod", fieldSelector="spec.nodeName=a")) == 2, "the replacements")
    api.create(node("tiny", 1))
    operator.sync()
    assert terminating() == []
    assert "patch nodes" in operator.log()
