"""Devices through the real operator, API server and claim controller, with the 1.34 feature gates on."""

import json

import pytest

from e2e.differential import dra, vendors
from e2e.differential.dra import claim, counters, device, given, option, resource_slice, user
from e2e.versions import needs_devices
from stowage.model.devices.claims import FINALIZER
from testbed import ApiError, Operator, node, pod, wait_bound, wait_for, wait_refused

pytestmark = needs_devices
NONE_FREE = "cannot allocate all claims"
UNPATCHABLE = [dra.opaque(rule="a < b")]
"""The server would respell this in any patch of the claim, and then refuse the change of its spec."""


@pytest.fixture(scope="module")
def plane(new_cluster):
    plane = new_cluster(feature_gates=dra.GATES, runtime_config=["resource.k8s.io/v1alpha3=true"])
    plane.start_controllers("resourceclaim-controller", "garbage-collector-controller")
    return plane


@pytest.fixture(scope="module")
def operators(plane):
    """The last one is running."""
    started = [Operator(plane)]
    yield started
    started[-1].kill()


@pytest.fixture
def api(plane, operators):
    plane.api.create_all([dra.device_class(config=[dra.opaque(mode="plain")]), node("a"), node("b")])
    yield plane.api
    print(operators[-1].log()[-10_000:])
    for obj in plane.api.list("DeviceTaintRule"):
        plane.api.delete("DeviceTaintRule", obj["metadata"]["name"])
    plane.api.delete_all("Pod")
    wait_for(lambda: not any(it["metadata"].get("finalizers") for it in plane.api.list("ResourceClaim")))
    plane.reset()


def ask(api, name, *requests):
    api.create_all([claim(name, *requests), user(name)])


def got(api, name):
    wait_bound(api, name)
    return given(api.get("ResourceClaim", name))


def bound(api):
    return [pod for pod in api.list("Pod") if pod["spec"].get("nodeName")]


def test_a_burst_from_a_template_across_a_restart_gives_no_device_twice(api, plane, operators):
    api.create_all([resource_slice("a", 16), resource_slice("b", 16), dra.template("one")])
    pods = [user(f"p{index}", "one", source="resourceClaimTemplateName") for index in range(40)]
    api.create_all(pods[:20])
    wait_for(lambda: bound(api), "the first binding")
    operators[-1].stop()
    api.create_all(pods[20:])
    operators.append(Operator(plane))
    wait_for(lambda: len(bound(api)) >= 32, "all devices to be used")

    claims = {each["metadata"]["name"]: each for each in api.list("ResourceClaim")}
    devices = [it for each in claims.values() for it in given(each)]
    assert len(devices) == len(set(devices)) == 32
    for holder in bound(api):
        made = claims[holder["status"]["resourceClaimStatuses"][0]["resourceClaimName"]]
        assert given(made)[0].startswith(holder["spec"]["nodeName"])
        assert made["metadata"]["finalizers"] == [FINALIZER]
        assert [each["uid"] for each in made["status"]["reservedFor"]] == [holder["metadata"]["uid"]]
        assert made["status"]["allocation"]["devices"]["config"][0]["source"] == "FromClass"

    first, *_ = placed = [pod["metadata"]["name"] for pod in bound(api)]
    waiting = next(pod["metadata"]["name"] for pod in pods if pod["metadata"]["name"] not in placed)
    wait_refused(api, waiting, f"2 {NONE_FREE}. still not schedulable")
    api.delete("Pod", first)
    wait_for(lambda: len(bound(api)) == 32, "a waiting pod to get the freed device")
    operations = operators[-1].metrics().value
    assert operations("stowage_device_claim_operations_total", operation="allocate", result="success") >= 13


def test_pods_share_a_claim(api):
    api.create_all([resource_slice("a", 1), resource_slice("b", 1), claim("shared")])
    api.create_all([user(f"p{index}", "shared") for index in range(10)])
    assert len({wait_bound(api, f"p{index}") for index in range(10)}) == 1
    assert len(api.get("ResourceClaim", "shared")["status"]["reservedFor"]) == 10


def test_an_allocation_that_blocks_its_pod_is_released(api):
    api.create_all([resource_slice("a", 1), resource_slice("b", 1), claim("p")])
    api.patch("ResourceClaim", "p", {"status": dra.held("a", "d0")}, subresource="status")
    api.create(user("p", nodeSelector={"kubernetes.io/hostname": "b"}))
    assert got(api, "p") == ["b/d0"]


def test_a_denied_binding_is_undone(api):
    guard = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "deny"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    check = {"expression": "object.metadata.name != 'denied'", "message": "not this one"}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    api.apply(guard | {"kind": "ValidatingAdmissionPolicy", "spec": spec})
    spec = {"policyName": "deny", "validationActions": ["Deny"]}
    api.apply(guard | {"kind": "ValidatingAdmissionPolicyBinding", "spec": spec})
    api.create_all([claim("denied", config=UNPATCHABLE), user("denied")])

    def in_force():
        binding = {"metadata": {"name": "denied"}, "target": {"name": "a"}}
        try:
            api.request("POST", api.path("Pod", "denied", "default", "binding"), binding, dryRun="All")
        except ApiError as error:
            return "not this one" in error.message
        return False

    wait_for(in_force, "the admission policy")
    api.create(resource_slice("a", 1))
    wait_refused(api, "denied", "not this one")
    ask(api, "next")
    assert got(api, "next") == ["a/d0"]
    undone = api.get("ResourceClaim", "denied")
    assert (undone["status"], undone["metadata"].get("finalizers")) == ({}, None)


def test_a_claim_that_no_patch_can_change_gets_its_finalizer(api):
    made = claim("p", config=UNPATCHABLE)
    made["metadata"]["labels"] = {"kept": "yes"}
    api.create_all([resource_slice("a", 1), made, user("p")])
    assert got(api, "p") == ["a/d0"]
    written = api.get("ResourceClaim", "p")
    assert (written["metadata"]["finalizers"], written["metadata"]["labels"]) == (
        [FINALIZER],
        {"kept": "yes"},
    )
    assert written["status"]["allocation"]["devices"]["config"][-1] == {
        "source": "FromClaim",
        **UNPATCHABLE[0],
    }


def test_parameters_too_deep_for_python_hold_back_only_their_own_pod(plane, api, operators):
    file = plane.new_file("claim.json")
    made = json.dumps(claim("deep", config=[dra.opaque(tree="HERE")]))
    file.write_text(made.replace('"HERE"', "[" * 3000 + "]" * 3000))
    plane.kubectl("create", "-f", file)
    try:
        api.create_all([resource_slice("a", 2), user("deep")])
        assert wait_refused(api, "deep", "nested more than 64 deep")["reason"] == "SchedulerError"
        operators[-1].stop()
        operators.append(Operator(plane))  # This one meets it in a list.
        ask(api, "p")
        assert got(api, "p") == ["a/d0"]
    finally:
        plane.kubectl("delete", "-f", file)


def test_a_failing_expression_is_shown_on_the_pod(api):
    api.create(resource_slice("a", 1))
    ask(api, "p", option(1, f'device.attributes["{dra.DRIVER}"].absent == 1'))
    assert (
        wait_refused(api, "p", "claim default/p: selector #0: CEL runtime error")["reason"]
        == "SchedulerError"
    )


def test_taints_and_taint_rules(api):
    tainted = device("tainted", taints=[{"key": "bad", "effect": "NoSchedule"}])
    rule = {"deviceSelector": {"device": "ruled"}, "taint": {"key": "ruled", "effect": "NoSchedule"}}
    rule = {"apiVersion": "resource.k8s.io/v1alpha3", "kind": "DeviceTaintRule", "spec": rule}
    api.create(rule | {"metadata": {"name": "rule"}})
    api.create(resource_slice("a", [device("ruled"), tainted]))
    ask(api, "tolerant", option(tolerations=[{"key": "bad", "operator": "Exists", "tolerationSeconds": 5}]))
    assert got(api, "tolerant") == ["a/tainted"]
    ask(api, "plain")
    wait_refused(api, "plain", NONE_FREE)
    api.delete("DeviceTaintRule", "rule")
    assert got(api, "plain") == ["a/ruled"]


def test_a_pod_is_nominated_while_it_waits_for_binding_conditions(api):
    def allocated():
        return given(api.get("ResourceClaim", "p"))

    def report(name, condition):
        met = {"type": condition, "status": "True", "reason": "Test", "message": ""}
        met["lastTransitionTime"] = "2030-01-01T00:00:00Z"
        devices = [{"driver": dra.DRIVER, "pool": name, "device": "d", "conditions": [met]}]
        api.patch("ResourceClaim", "p", {"status": {"devices": devices}}, subresource="status")

    def nominated():
        return api.get("Pod", "p")["status"].get("nominatedNodeName")

    remote = device("d", bindingConditions=["attached"], bindingFailureConditions=["failed"])
    api.create(resource_slice("a", [remote]))
    ask(api, "p")
    assert wait_for(nominated, "the nomination") == "a"
    assert (allocated(), bound(api)) == (["a/d"], [])
    assert api.get("ResourceClaim", "p")["status"]["allocation"]["allocationTimestamp"]

    api.delete("ResourceSlice", "a")
    report("a", "failed")
    wait_for(lambda: not allocated() and not nominated(), "the devices and the node to be given up")
    api.create(resource_slice("b", [remote]))
    wait_for(lambda: allocated() == ["b/d"], "another allocation")
    report("b", "attached")
    assert wait_bound(api, "p") == "b"


def test_an_ordinary_gpu_pod_runs_on_a_node_with_nvidias_dra_driver(api, operators):
    api.create_all([*vendors.CLASSES, vendors.gpus("a", 2), node("plugin", resources={"nvidia.com/gpu": 1})])
    api.create(pod("two", resources={"nvidia.com/gpu": 2}))
    assert wait_bound(api, "two") == "a"
    name = api.get("Pod", "two")["status"]["extendedResourceClaimStatus"]["resourceClaimName"]
    assert given(api.get("ResourceClaim", name)) == ["a/gpu-0", "a/gpu-1"]
    api.create(pod("one", resources={"nvidia.com/gpu": 1}))
    assert wait_bound(api, "one") == "plugin"
    api.create(pod("next", resources={"nvidia.com/gpu": 1}))
    wait_refused(api, "next", NONE_FREE)
    api.delete("Pod", "two")
    assert wait_bound(api, "next") == "a"


def test_the_operator_may_create_and_delete_no_other_claim(api, plane):
    def refusal(*arguments):
        account = "--as=system:serviceaccount:stowage-system:stowage"
        done = plane.kubectl(*arguments, account, "--dry-run=server", check=False)
        return "only the claims for extended resources" in done.stderr

    file = plane.new_file("claim.json")
    file.write_text(json.dumps(claim("new")))
    api.create(claim("theirs"))
    wait_for(lambda: refusal("create", "-f", file), "the admission policy")
    assert refusal("delete", "resourceclaim", "theirs")


def test_shared_counters(api):
    parts = [
        device(name, consumesCounters=[{"counterSet": "board", "counters": counters(slots=slots)}])
        for name, slots in (("left", 2), ("whole", 4), ("right", 2))
    ]
    api.create(resource_slice("a", parts, sharedCounters=[{"name": "board", "counters": counters(slots=4)}]))
    ask(api, "two", option(2))
    assert got(api, "two") == ["a/left", "a/right"]
    ask(api, "third")
    wait_refused(api, "third", NONE_FREE)


def test_consumable_capacity(api):
    policy = {"default": "1Gi", "validRange": {"min": "1Gi", "step": "1Gi"}}
    capacity = {"memory": {"value": "8Gi", "requestPolicy": policy}}
    api.create(resource_slice("a", [device("d", {}, capacity, allowMultipleAllocations=True)]))
    share = option(capacity={"requests": {"memory": "2500Mi"}})
    for name in "xy":
        ask(api, name, share)
        assert got(api, name) == ["a/d"]
    results = [api.get("ResourceClaim", it)["status"]["allocation"]["devices"]["results"][0] for it in "xy"]
    assert [each["consumedCapacity"] for each in results] == [{"memory": "3Gi"}] * 2
    assert results[0]["shareID"] != results[1]["shareID"]
    ask(api, "z", share)
    wait_refused(api, "z", NONE_FREE)
    api.delete("Pod", "x")
    assert got(api, "z") == ["a/d"]
