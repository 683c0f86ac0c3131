from random import Random

import msgspec
import pytest

from e2e.differential import dra, generate
from e2e.differential.compare import compare, seeds
from e2e.differential.devices import EXTENDED, DeviceWorld, allow_admin_access, guard_claims
from e2e.differential.judges import Stowage
from e2e.differential.selectors import TRUE_IN_1_34
from e2e.differential.world import SCHEDULER
from e2e.versions import parity
from stowage.engine.cycle import judge
from stowage.model.pod import PODS
from stowage.model.quantity import nanos
from stowage.plugins.devices.extended import extended_claim_on
from stowage.plugins.devices.grants import claims_on, grants_on
from stowage.plugins.devices.writes import allocation_json
from testbed import condition, node, pod, wait_for

pytestmark = parity
PROFILE = {"schedulerName": SCHEDULER}


@pytest.fixture(scope="module")
def gated_cluster(new_cluster):
    """Without consumable capacity, under which some of these claims crash kube-scheduler 1.34.3."""
    gates = dra.GATES | {"DRAConsumableCapacity": False}
    return new_cluster(feature_gates=gates, runtime_config=["resource.k8s.io/v1alpha3=true"])


@pytest.fixture(scope="module")
def consumable_cluster(new_cluster):
    return new_cluster(feature_gates={"DRAConsumableCapacity": True})


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_device_verdicts_match_kube_scheduler(private_cluster, seed):
    world = DeviceWorld(private_cluster.api, seed)
    assert len(compare(private_cluster, world)) == world.probes


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_verdicts_match_with_the_gates_on(gated_cluster, seed):
    world = DeviceWorld(gated_cluster.api, seed, gated=True)
    assert len(compare(gated_cluster, world)) == world.probes


def decided(api, name):
    def verdict():
        found = api.get("Pod", name)
        return found if condition(found, "PodScheduled") else None

    return wait_for(verdict, f"a verdict on {name}")


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_allocations_are_those_that_kube_scheduler_writes(private_cluster, seed):
    """It takes pools in random order, so here no class has two."""
    api, rng = private_cluster.api, Random(seed)
    guard_claims(api, False)
    private_cluster.reset()
    allow_admin_access(api)
    names = [f"n{index}" for index in range(12)]
    api.create_all([node(name, labels={generate.ZONE: rng.choice("abc")}) for name in names])
    api.create_all([*dra.CLASSES, dra.random_links(rng, "east"), *(dra.random_gpus(rng, it) for it in names)])
    compare_allocations(private_cluster, [dra.random_claim(rng, f"p{index}") for index in range(25)])


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_shares_of_consumable_capacity_are_those_that_kube_scheduler_writes(consumable_cluster, seed):
    api, rng = consumable_cluster.api, Random(seed)
    consumable_cluster.reset()
    names = [f"n{index}" for index in range(5)]
    api.create_all([*map(node, names), dra.device_class(), *(dra.random_shareable(rng, it) for it in names)])
    compare_allocations(consumable_cluster, [dra.random_share(rng, f"p{index}") for index in range(20)])


def comparable_allocation(allocation):
    """Share IDs are random, and a quantity can be spelled in several ways."""
    for result in allocation["devices"]["results"]:
        result["shareID"] = "shareID" in result
        consumed = result.get("consumedCapacity", {})
        result["consumedCapacity"] = {name: nanos(amount) for name, amount in consumed.items()}
    allocation.pop("allocationTimestamp", None)  # With its gate on, kube-scheduler stamps every allocation.
    return allocation


def compare_allocations(plane, claims):
    """kube-scheduler places a pod for each claim in turn, and Stowage says what it would have written."""
    api = plane.api
    api.create_all(claims)
    ours, compared = Stowage(plane, PROFILE), 0
    cluster = ours.engine.cluster
    with plane.start_scheduler({"profiles": [PROFILE]}):
        for name in (claim["metadata"]["name"] for claim in claims):
            ours.catch_up()
            record = PODS.decode(msgspec.json.encode(api.create(dra.user(name, scheduler=SCHEDULER))))
            feasible = judge(cluster, ours.profile, record).rows
            theirs = decided(api, name)
            if chosen := theirs["spec"].get("nodeName"):
                assert cluster.nodes.rows[chosen] in feasible
                row = cluster.nodes.rows[chosen]
                (grant,) = grants_on(cluster, claims_on(cluster, record, row), row)
                allocation = allocation_json(grant.claim, grant.allocation, cluster.devices.classes)
                written = api.get("ResourceClaim", name)["status"]["allocation"]
                assert comparable_allocation(allocation) == comparable_allocation(written)
                compared += 1
            else:
                (result,) = (each.post_filter(record) for each in ours.profile.post_filters)
                message = condition(theirs, "PodScheduled")["message"]
                assert not len(feasible), message
                assert f". {result.message}, preemption: " in message
                api.delete("Pod", name)
    assert compared


def test_claims_for_extended_resources_and_binding_conditions_are_kube_schedulers(gated_cluster):
    api = gated_cluster.api
    guard_claims(api, False)
    gated_cluster.reset()
    remote = [dra.device(f"r{index}", **dra.BINDING_CONDITIONS) for index in range(2)]
    pools = dra.resource_slice("attached", remote, nodeName="n"), dra.resource_slice("n", 2)
    api.create_all([node("n"), dra.device_class(extendedResourceName=EXTENDED), *pools])
    made = pod("p", cpu=1, resources={EXTENDED: 2}, scheduler=SCHEDULER)
    second = pod("p", resources={EXTENDED: 1})["spec"]["containers"][0] | {"name": "second"}
    made["spec"]["containers"].append(second)

    ours = Stowage(gated_cluster, PROFILE)
    ours.catch_up()
    cluster, record = ours.engine.cluster, PODS.decode(msgspec.json.encode(api.create(made)))
    row = cluster.nodes.rows["n"]
    extended = extended_claim_on(cluster, record, row)
    (grant,) = grants_on(cluster, claims_on(cluster, record, row), row)
    allocation = allocation_json(grant.claim, grant.allocation, cluster.devices.classes)

    with gated_cluster.start_scheduler({"profiles": [PROFILE]}):
        status = wait_for(lambda: api.get("Pod", "p")["status"].get("extendedResourceClaimStatus"))
        theirs = api.get("ResourceClaim", status["resourceClaimName"])
    assert msgspec.json.decode(msgspec.json.encode(extended.requests.mappings)) == status["requestMappings"]
    assert extended.requests.stated == theirs["spec"]
    assert allocation.keys() == theirs["status"]["allocation"].keys()
    assert allocation["devices"] == theirs["status"]["allocation"]["devices"]


def test_the_selectors_that_the_unit_tests_take_for_true_are_so_in_kube_scheduler(private_cluster):
    api = private_cluster.api
    guard_claims(api, False)
    private_cluster.reset()
    api.create_all([node("n"), dra.device_class(), dra.resource_slice("n", len(TRUE_IN_1_34))])
    names = [f"p{index}" for index in range(len(TRUE_IN_1_34))]
    for name, selector in zip(names, TRUE_IN_1_34, strict=True):
        api.create_all([dra.claim(name, dra.option(1, selector)), dra.user(name, scheduler=SCHEDULER)])
    with private_cluster.start_scheduler({"profiles": [PROFILE]}):
        verdicts = [condition(decided(api, name), "PodScheduled") for name in names]
    refused = {it: each for it, each in zip(TRUE_IN_1_34, verdicts, strict=True) if each["status"] != "True"}
    assert not refused
