"""Which devices a claim gets, and what is said when it gets none."""

import pytest

from e2e.differential import dra
from e2e.differential.dra import claim, counters, device, option, resource_slice, user
from testbed import node, pod, policy
from tests.devices.device_rig import DeviceRig

NONE_FREE = "cannot allocate all claims"
OWN = f'device.attributes["{dra.DRIVER}"]'
NUMA = f"{dra.DRIVER}/numa"


def with_numa(*values):
    return resource_slice("a", [device(f"d{index}", {"numa": it}) for index, it in enumerate(values)])


def test_counts_are_met_on_one_node_until_nothing_is_left():
    rig = DeviceRig(resource_slice("a", 1), resource_slice("b", 3), node("bare"))
    assert rig.ask(option(2)) == ["b/d0", "b/d1"]
    assert rig.ask(option(2)).startswith(f"0/3 nodes are available: 3 {NONE_FREE}. still not schedulable")


def test_all_needs_every_matching_device_and_at_least_one():
    rig = DeviceRig(with_numa(0, 1, 1))
    assert NONE_FREE in rig.ask(option("All", f"{OWN}.numa == 2"))
    assert rig.ask(option("All", f"{OWN}.numa == 1")) == ["a/d1", "a/d2"]
    assert NONE_FREE in rig.ask(option("All"))
    assert NONE_FREE in DeviceRig(resource_slice("a", 33)).ask(option("All"))


def test_admin_access_ignores_use_and_is_no_use():
    rig = DeviceRig(resource_slice("a", 2))
    assert rig.ask() == ["a/d0"]
    assert rig.ask(option("All", adminAccess=True)) == ["a/d0", "a/d1"]
    assert rig.ask() == ["a/d1"]


def test_first_available_backs_off_for_a_later_request_and_keeps_only_its_own_configuration():
    config = [dra.opaque(n=index) | {"requests": [f"r0/s{index}"]} for index in (0, 1)]
    rig = DeviceRig(resource_slice("a", 3), dra.device_class(config=[dra.opaque(of="class")]), user("p"))
    rig.put(claim("p", [option(3), option(2)], option(1), config=config))
    rig.run()
    devices = rig.claim("p")["status"]["allocation"]["devices"]
    assert [each["request"] for each in devices["results"]] == ["r0/s1", "r0/s1", "r1"]
    assert devices["config"] == [
        {"source": "FromClass", "requests": ["r0/s1", "r1"], **dra.opaque(of="class")},
        {"source": "FromClaim", **config[1]},
    ]


def test_attributes_match_or_differ_by_type_and_value():
    same, apart = [{"matchAttribute": NUMA}], [{"distinctAttribute": NUMA}]
    assert DeviceRig(with_numa(0, 1, "1", True, 1)).ask(option(2), constraints=same) == ["a/d1", "a/d4"]
    assert DeviceRig(with_numa(0, 0, 1)).ask(option(2), constraints=apart) == ["a/d0", "a/d2"]
    assert NONE_FREE in DeviceRig(resource_slice("a", 2)).ask(constraints=same)


def test_a_hopeless_request_among_like_devices_is_refused_and_not_timed_out():
    rig = DeviceRig(with_numa(*[0, 1, 2, 3] * 31))
    assert NONE_FREE in rig.ask(option(32), constraints=[{"matchAttribute": NUMA}])


def test_only_the_newest_generation_counts_and_only_once_it_is_complete():
    rig = DeviceRig(resource_slice("a", 4, name="old"), resource_slice("a", 1, generation=2, slices=2))
    for request in option("All"), option(1), option(adminAccess=True):
        assert "1 node(s) had a resource pool that is being updated" in rig.ask(request)
    rig.put(resource_slice("a", [device("e")], name="rest", generation=2, slices=2))
    assert rig.ask(option("All")) == ["a/d0", "a/e"]


def test_a_pool_with_duplicate_names_is_not_used_and_stops_no_other():
    rig = DeviceRig(*(resource_slice("a", 1, name=name, slices=2) for name in "xy"), resource_slice("b", 1))
    assert rig.ask() == ["b/d0"]
    assert "duplicate device names" in rig.ask()


@pytest.mark.parametrize(
    ("reach", "fields", "selector"),
    [
        ({"allNodes": True}, {}, None),
        ({"nodeSelector": dra.selecting("rack", "1")}, {}, dra.selecting("rack", "1")),
        ({"allNodes": True}, {"bindsToNode": True}, dra.only_on("a")),
        ({"perDeviceNodeSelection": True}, {"nodeName": "a"}, dra.only_on("a")),
    ],
)
def test_an_allocation_names_the_nodes_that_can_use_it(reach, fields, selector):
    nodes = node("a", cpu="64", labels={"rack": "1"}), node("b")
    rig = DeviceRig(
        *nodes, resource_slice("net", [device("d", **fields)], **reach), claim("p"), user("p", cpu="2")
    )
    assert rig.run() == {"p": "a"}
    assert rig.claim("p")["status"]["allocation"].get("nodeSelector") == selector
    assert f"2 {NONE_FREE}" in rig.ask()


def test_shared_slices_that_come_and_go_are_not_offered_and_leave_nothing_behind():
    rig = DeviceRig(node("a", labels={"rack": "1"}))
    for domain in range(20):
        selector = dra.selecting("rack", "1")
        selector["nodeSelectorTerms"][0]["matchExpressions"][0]["values"].append(f"other-{domain}")
        made = resource_slice(f"net-{domain}", 2, nodeSelector=selector)
        rig.put(made)
        assert rig.ask() == [f"net-{domain}/d0"]
        rig.drop("ResourceSlice", made["metadata"]["name"])
        assert NONE_FREE in rig.ask()
    assert list(rig.engine.cluster.devices.inventory.changed_since(0)) == []


def taint_rule(effect="NoSchedule", **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "bad", "effect": effect}}
    return {"apiVersion": dra.API, "kind": "DeviceTaintRule", "metadata": {"name": "rule"}, "spec": spec}


def test_taints_from_the_driver_and_from_rules_must_be_tolerated():
    taints = [[{"key": "bad", "effect": effect}] for effect in ("NoExecute", "None")]
    devices = [device("d0", taints=taints[0]), device("d1"), device("d2", taints=taints[1])]
    rig = DeviceRig(resource_slice("a", devices), taint_rule(pool="a", device="d1", deviceClassName="gpu"))
    assert rig.ask() == ["a/d2"]
    assert NONE_FREE in rig.ask()
    assert rig.ask(option(tolerations=[{"key": "bad", "operator": "Exists", "effect": "NoExecute"}])) == [
        "a/d0"
    ]
    rig.put(claim("waits"), user("waits"))
    assert rig.run() == {}
    rig.drop("DeviceTaintRule", "rule")
    assert rig.run() == {"waits": "a"}


def test_no_pod_joins_a_claim_whose_device_would_evict_it():
    shared = claim("p") | {"status": dra.held("a", "d0", by=["other"])}
    rig = DeviceRig(resource_slice("a", 1), taint_rule("NoExecute"), shared, user("p"))
    assert rig.run() == {}
    assert "resourceclaim not available on the node" in rig.message("p")


def partitions():
    def part(name, slots):
        return device(
            name,
            {"slots": slots},
            consumesCounters=[{"counterSet": "board", "counters": counters(slots=slots)}],
        )

    return [part("whole", 4), part("left", 2), part("right", 2)], [
        {"name": "board", "counters": counters(slots=4)}
    ]


def test_partitions_share_their_counters():
    devices, board = partitions()
    rig = DeviceRig(resource_slice("a", devices, sharedCounters=board))
    assert rig.ask(option(2, adminAccess=True)) == ["a/left", "a/right"]
    assert rig.ask(option(1, f"{OWN}.slots == 2")) == ["a/left"]
    assert rig.ask() == ["a/right"]
    assert NONE_FREE in rig.ask()


def test_counters_may_be_in_another_slice_and_serve_several_nodes():
    devices, board = partitions()
    devices = [each | {"nodeName": name} for each, name in zip(devices, "abb", strict=True)]
    spread = {"slices": 2, "perDeviceNodeSelection": True}
    rig = DeviceRig(node("a"), node("b"), resource_slice("pool", devices, **spread))
    assert "being updated" in rig.ask()
    rig.put(resource_slice("pool", [], name="counters", sharedCounters=board, **spread))
    assert rig.ask(option(1, f"{OWN}.slots == 4")) == ["pool/whole"]
    assert NONE_FREE in rig.ask()


@pytest.mark.parametrize(
    ("policy", "asked", "consumed"),
    [
        ({}, None, "10Gi"),
        ({}, "1500m", "1500000000n"),
        ({"default": "1Gi", "validRange": {"min": "1Gi", "step": "2Gi"}}, None, "1Gi"),
        ({"default": "1Gi", "validRange": {"min": "1Gi", "step": "2Gi"}}, "3073Mi", "5Gi"),
        ({"default": "1Gi", "validRange": {"min": "1Gi", "max": "2Gi"}}, "3Gi", None),
        ({"default": "1Gi", "validValues": ["1Gi", "4Gi"]}, "2Gi", "4Gi"),
        ({"default": "1Gi", "validValues": ["1Gi", "4Gi"]}, "5Gi", None),
    ],
)
def test_a_share_is_rounded_up_by_the_devices_policy(policy, asked, consumed):
    shared = device(
        "d", {}, {"size": {"value": "10Gi", "requestPolicy": policy}}, allowMultipleAllocations=True
    )
    wanted = option(capacity={"requests": {"size": asked} if asked else {}})
    rig = DeviceRig(resource_slice("a", [shared]), claim("p", wanted), user("p"))
    assert bool(rig.run()) == bool(consumed)
    if consumed:
        assert rig.claim("p")["status"]["allocation"]["devices"]["results"][0]["consumedCapacity"] == {
            "size": consumed
        }


def test_shares_fill_a_device_and_an_exclusive_one_need_only_be_large_enough():
    devices = [
        device("small", {}, {"size": "3"}),
        device("shared", {}, {"size": "9"}, allowMultipleAllocations=True),
    ]
    rig, four = DeviceRig(resource_slice("a", devices)), option(capacity={"requests": {"size": "4"}})
    assert rig.ask(four) == rig.ask(four) == ["a/shared"]
    assert NONE_FREE in rig.ask(four)
    assert NONE_FREE in rig.ask(option(capacity={"requests": {"other": "1"}}))
    assert rig.ask(option(capacity={"requests": {"size": "1"}})) == ["a/small"]


@pytest.mark.parametrize(
    ("fields", "spec", "named"),
    [
        ({"attributes": {"lanes": {"floats": [1.5]}}}, {}, "floats"),
        ({"nodeAllocatableResourceMappings": {"cpu": {}}}, {}, "nodeAllocatableResourceMappings"),
        ({"nodeAllocatableResources": {"cpu": {"mapping": {}}}}, {}, "malformed nodeAllocatableResources"),
        ({}, {"skipNodeOperations": ["*"]}, "skipNodeOperations"),
    ],
)
def test_a_device_with_a_feature_that_we_lack_is_never_given(fields, spec, named):
    rig = DeviceRig(resource_slice("a", [device("d") | fields], **spec), resource_slice("b", 1))
    assert rig.ask() == ["b/d0"]
    for request in option(), option("All"):
        assert f"1 node(s) had a device with {named}, which Stowage does not support" in rig.ask(request)


@pytest.mark.parametrize(
    ("request_", "devices", "cause"),
    [
        (option(derivedAttributes=[{}, {}]), {}, "it sets derivedAttributes, which Stowage does not support"),
        (option(), {"constraints": [{"matchExpression": "x"}]}, "it sets matchExpression"),
        (option(allocationMode="AtLeast"), {}, "unsupported count mode AtLeast"),
        (option(33), {}, "exceeds the claim limit of 32"),
        (option("two"), {}, "Expected `int`, got `str`"),
        (option(1, f"{OWN}.absent"), {}, 'selector #0: CEL runtime error: Key not found in map : "absent"'),
        (option(of="broken"), {}, "class broken: selector #1: CEL compile error"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_an_error_of_that_pod_alone(request_, devices, cause):
    rig = DeviceRig(resource_slice("a", 1), dra.device_class("broken", "nonsense("))
    rig.put(claim("bad", request_, **devices), user("bad"), claim("good"), user("good"))
    assert rig.run() == {"good": "a"}
    assert rig.failures("bad")[0].reason == "SchedulerError"
    assert cause in rig.failures("bad")[0].message


def test_a_selector_that_fails_only_on_nodes_ruled_out_is_no_error():
    rig = DeviceRig(with_numa(1), resource_slice("b", 1), claim("p", option(1, f"{OWN}.numa == 1")))
    rig.put(user("p", nodeSelector={"kubernetes.io/hostname": "a"}))
    assert rig.run() == {"p": "a"}


def test_an_unreadable_spec_still_holds_its_devices():
    rig = DeviceRig(resource_slice("a", 1), claim("new", option("two")) | {"status": dra.held("a", "d0")})
    assert NONE_FREE in rig.ask()


@pytest.mark.parametrize(("strategy", "nodes_used"), [("MostAllocated", 1), ("LeastAllocated", 4)])
def test_strategies_pack_or_spread_a_class_as_an_extended_resource(strategy, nodes_used):
    resources = [{"name": "deviceclass.resource.kubernetes.io/gpu", "weight": 5}]
    rig = DeviceRig(
        *(resource_slice(name, 4) for name in "abcd"),
        policy(strategy={"type": strategy, "resources": resources}),
    )
    rig.put(*(each for name in "wxyz" for each in (claim(name), user(name))))
    assert len(set(rig.run().values())) == nodes_used


def test_least_stranded_keeps_the_cpu_that_idle_devices_need():
    rig = DeviceRig(resource_slice("a", 2), node("plain", cpu="64"), policy(strategy="LeastStranded"))
    rig.put(claim("first"), user("first", cpu="2"))
    assert rig.run() == {"first": "a"}
    rig.put(pod("web", cpu="2"))
    assert rig.run() == {"web": "plain"}
