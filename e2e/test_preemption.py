"""Preemption by the running operator, beside the real disruption controller."""

import json

import pytest

from stowage.engine.preemption import requests
from stowage.model.pod import PODS
from stowage.model.writes import Reply
from testbed import (
    ApiError,
    Operator,
    condition,
    node,
    pod,
    wait_bound,
    wait_event,
    wait_for,
    wait_refused,
)

URGENT = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 100,
}
ADMISSION = "admissionregistration.k8s.io/v1"


@pytest.fixture(scope="module")
def plane(private_cluster):
    private_cluster.start_controllers("disruption")
    return private_cluster


@pytest.fixture(scope="module")
def running(plane):
    with Operator(plane) as operator:
        yield operator


@pytest.fixture
def api(plane, running):
    plane.api.create(URGENT)
    yield plane.api
    plane.reset()
    running.sync()


def urgent(name="urgent", cpu=4):
    return pod(name, cpu, priorityClassName="urgent")


def names(api, check):
    return sorted(each["metadata"]["name"] for each in api.list("Pod") if check(each))


def terminating(api):
    return names(api, lambda each: "deletionTimestamp" in each["metadata"])


def marked(api):
    return names(api, lambda each: condition(each, "DisruptionTarget"))


def nominated(api, name="urgent"):
    return api.get("Pod", name)["status"].get("nominatedNodeName", "")


def test_a_victim_is_marked_told_and_waited_for(api, running):
    api.create(node("a"))
    victim = api.create(pod("low", 4, nodeName="a"))
    running.sync()
    before = running.metrics().value("scheduler_preemption_victims_sum")
    api.create(urgent())
    event = wait_event(api, victim, "Preempted")
    assert event["note"] == "Preempted by pod default/urgent on node a"
    assert event["related"]["name"] == "urgent"
    assert terminating(api) == ["low"]
    mark = condition(api.get("Pod", "low"), "DisruptionTarget")
    assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler")
    assert wait_for(lambda: nominated(api)) == "a"
    api.create(pod("replacement", 4))
    wait_refused(api, "replacement")
    api.delete("Pod", "low")
    assert wait_bound(api, "urgent") == "a"
    assert running.metrics().value("scheduler_preemption_victims_sum") == before + 1


def test_the_disruption_controllers_budget_turns_the_choice(api, running):
    api.create_all([node("a"), node("b")])
    api.create(pod("kept", 4, nodeName="a", labels={"app": "db"}))
    api.create_all(pod(name, 2, nodeName="b") for name in "pq")
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    api.patch("Pod", "kept", ready, subresource="status")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    api.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": spec}
    )
    wait_for(lambda: api.get("PodDisruptionBudget", "db")["status"]["currentHealthy"], "the budget's status")
    running.sync()
    api.create(urgent())
    wait_for(lambda: terminating(api) == ["p", "q"], "the unprotected pods to be evicted")


def test_without_the_role_nobody_is_touched_until_it_is_given(plane, api, running):
    binding = api.get("ClusterRoleBinding", "stowage-preemption")
    api.create(node("a"))
    api.create(pod("low", 3, nodeName="a"))
    api.delete("ClusterRoleBinding", "stowage-preemption")
    try:
        stowage = plane.client(plane.token())
        wait_for(lambda: delete_refused(stowage, "low"), "the right to be withdrawn")
        running.sync()
        api.create(urgent())
        wait_refused(api, "urgent", "may not delete pods in namespace default")
        wait_for(lambda: not marked(api), "the mark to be taken off")
        assert (nominated(api), terminating(api)) == ("", [])
        api.create(pod("small", 1))
        assert wait_bound(api, "small") == "a"
    finally:
        api.create(binding | {"metadata": {"name": "stowage-preemption"}})
    wait_for(lambda: terminating(api) == ["low", "small"], "the evictions")


def delete_refused(api, name):
    try:
        api.request("DELETE", api.path("Pod", name, "default"), {"dryRun": ["All"]})
    except ApiError as error:
        return error.status in (403, 422)
    return False


def test_a_pod_that_admission_guards_saves_its_neighbour(api, running):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]}
    check = {"expression": "!has(oldObject.metadata.labels)", "message": "this one stays"}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        "ValidatingAdmissionPolicyBinding": {"policyName": "guard", "validationActions": ["Deny"]},
    }
    api.create(node("a"))
    api.create_all([pod("guarded", 2, nodeName="a", labels={"keep": "yes"}), pod("free", 2, nodeName="a")])
    for kind, spec in specs.items():
        api.create({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": "guard"}, "spec": spec})
    try:
        wait_for(lambda: delete_refused(api, "guarded"), "the guard to be in force")
        running.sync()
        api.create(urgent())
        assert (
            "this one stays" in wait_refused(api, "urgent", "default/guarded could not be evicted")["message"]
        )
        assert (nominated(api), terminating(api), marked(api)) == ("", [], [])
    finally:
        for kind in specs:
            api.delete(kind, "guard")
        wait_for(lambda: not delete_refused(api, "guarded"), "the guard to be lifted")


def test_no_write_reaches_a_victims_successor(api):
    victim = PODS.decode(json.dumps(api.create(pod("low", nodeName="a"))).encode())
    api.delete("Pod", "low")
    api.create(pod("low", nodeName="a"))
    for write in requests.mark(victim, "stowage"), requests.delete(victim):
        body = json.loads(json.dumps(write.body, default=lambda now: None))
        with pytest.raises(ApiError) as refusal:
            api.request(write.verb.method, write.path("v1"), body, write.verb.content_type)
        assert requests.is_gone(Reply(refusal.value.status, refusal.value.message))
    assert terminating(api) == marked(api) == []
