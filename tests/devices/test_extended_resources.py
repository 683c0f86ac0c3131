"""Extended resources that a DeviceClass stands behind."""

import pytest

from e2e.differential import dra, vendors
from e2e.differential.dra import claim, option, resource_slice, user
from stowage.engine.engine import Engine
from stowage.plugins.steps import Note
from testbed import node, pod, policy
from testbed.gangs import gang, gpu_node
from tests.devices.device_rig import DeviceRig
from tests.planning.builders import anchor, plan_of, service

GPU = "example.com/gpu"
BACKING = dra.device_class(extendedResourceName=GPU)


def asking(name, count=1, **spec):
    return pod(name, resources={GPU: count}, **spec)


def claims(rig):
    return [obj for (kind, _), obj in rig.objects.items() if kind == "ResourceClaim"]


def status(rig, name):
    return rig.pod(name).get("status", {}).get("extendedResourceClaimStatus")


def test_a_pod_gets_a_claim_only_on_a_node_without_a_device_plugin():
    rig = DeviceRig(BACKING, resource_slice("dra", 2), node("plugin", resources={GPU: 1}), node("bare"))
    rig.put(asking("two", 2), asking("one"), asking("late"))
    assert rig.run() == {"two": "dra", "one": "plugin"}
    (made,) = claims(rig)
    assert dra.given(made) == ["dra/d0", "dra/d1"]
    assert made["metadata"]["ownerReferences"][0]["uid"] == rig.pod("two")["metadata"]["uid"]
    assert (status(rig, "two")["resourceClaimName"], status(rig, "one")) == (made["metadata"]["name"], None)
    assert f"1 Insufficient {GPU}, 2 cannot allocate all claims" in rig.message("late")
    assert not [each for each in rig.effects if isinstance(each, Note) and each.reason == "NodeOverfilled"]


def test_a_waiting_pod_is_woken_by_the_class_and_shares_devices_with_claims():
    rig = DeviceRig(resource_slice("a", 2), asking("p"), claim("q"), user("q"))
    assert rig.run() == {"q": "a"}
    rig.put(BACKING)
    assert rig.run(after=11) == {"p": "a"}
    rig.put(asking("third"))
    assert rig.run() == {}
    rig.put(resource_slice("a", 3))
    assert rig.run(after=11) == {"third": "a"}


def test_every_class_has_an_implicit_name_and_the_newer_of_two_has_the_explicit_one():
    def created(name, year, expression):
        made = dra.device_class(name, expression, extendedResourceName=GPU)
        made["metadata"]["creationTimestamp"] = f"{year}-01-01T00:00:00Z"
        return made

    rig = DeviceRig(resource_slice("a", 3), created("new", 2026, "false"), created("old", 2025, "true"))
    rig.put(asking("p"), pod("implicit", resources={"deviceclass.resource.kubernetes.io/old": 1}))
    assert rig.run() == {"implicit": "a"}
    rig.drop("DeviceClass", "new")
    assert rig.run(after=11) == {"p": "a"}


def test_more_than_a_claim_can_hold_rules_out_only_the_nodes_that_need_one():
    rig = DeviceRig(BACKING, resource_slice("a", 40), asking("p", 33))
    rig.run()
    assert "exceeds the claim limit of 32" in rig.message("p")
    rig.put(node("sliced", resources={GPU: 64}))
    assert rig.run(after=11) == {"p": "sliced"}


def test_a_refused_binding_leaves_no_claim_and_the_next_node_gets_no_stale_status():
    rig = DeviceRig(BACKING, resource_slice("a", 1), asking("p"))
    rig.answer(rig.run_until("binding"), 403, "denied")
    rig.put(node("a", unschedulable=True))
    rig.run()
    assert (claims(rig), bool(status(rig, "p"))) == ([], True)
    rig.put(node("plugin", resources={GPU: 1}))
    assert rig.run(after=11) == {"p": "plugin"}
    assert status(rig, "p") is None


@pytest.mark.parametrize("writes_made", [1, 2, 3])
@pytest.mark.parametrize("cordoned", [False, True])
def test_a_new_leader_finishes_or_removes_what_the_old_one_began(writes_made, cordoned):
    rig = DeviceRig(BACKING, resource_slice("a", 1), asking("p"))
    for _ in range(writes_made):
        (write,) = rig.step(0.1)
        rig.accept(write)
    rig.engine = Engine(alone=True)
    rig.put(node("a", unschedulable=cordoned), *[node("plugin", resources={GPU: 1})] * cordoned)
    rig.put(*list(rig.objects.values()))
    assert rig.run() | rig.run(after=11) == {"p": "plugin" if cordoned else "a"}
    assert list(map(dra.given, claims(rig))) == ([] if cordoned else [["a/d0"]])
    assert bool(status(rig, "p")) != cordoned


@pytest.mark.parametrize("name", [GPU, "deviceclass.resource.kubernetes.io/gpu"])
@pytest.mark.parametrize(("strategy", "nodes_used"), [("MostAllocated", 1), ("LeastAllocated", 4)])
def test_strategies_count_the_devices_under_either_name(name, strategy, nodes_used):
    weighted = policy(strategy={"type": strategy, "resources": [{"name": name, "weight": 5}]})
    rig = DeviceRig(BACKING, *(resource_slice(it, 4) for it in "abcd"), weighted)
    rig.put(asking("w"), claim("x", option()), user("x"), asking("y"), asking("z"))
    assert len(set(rig.run().values())) == nodes_used
    assert rig.engine.cluster.supply.countable() == [GPU]


def test_a_gang_of_ordinary_gpu_pods_runs_whole_on_both_kinds_of_node():
    rig = DeviceRig(*vendors.CLASSES, gpu_node("plugin"), vendors.gpus("a"), node("cpu-only"))
    rig.put(*gang("job", 3))
    assert (rig.run(), claims(rig)) == ({}, [])
    rig.put(node("b"), vendors.gpus("b"))
    assert sorted(rig.run(after=11).values()) == ["a", "b", "plugin"]
    assert [len(dra.given(each)) for each in claims(rig)] == [8, 8]


@pytest.mark.parametrize(("devices_on_b", "moves"), [(1, [("web-0", "b")]), (0, [])])
def test_a_plan_moves_such_a_pod_only_to_a_free_device(devices_on_b, moves):
    *owners, web = service("web", ["a"], resources={GPU: 1})
    del web["spec"]["nodeName"]
    rig = DeviceRig(BACKING, resource_slice("a", 1), *owners, web)
    assert rig.run() == {"web-0": "a"}
    rig.put(node("b"), anchor("b"), resource_slice("b", devices_on_b))
    assert [(move.pod.name, move.target) for move in plan_of(rig).moves] == moves
