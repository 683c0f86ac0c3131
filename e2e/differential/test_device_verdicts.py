from random import Random

import msgspec
import pytest

from e2e.differential import dra, generate
from e2e.differential.compare import compare, seeds
from e2e.differential.devices import DeviceWorld, allow_admin_access, guard_claims
from e2e.differential.judges import Stowage
from e2e.differential.world import SCHEDULER
from e2e.versions import parity
from stowage.engine.cycle import judge
from stowage.model.pod import PODS
from stowage.plugins.devices.claims import claims_of
from stowage.plugins.devices.grants import grants_on
from stowage.plugins.devices.writes import allocation_json
from testbed import condition, node, wait_for

pytestmark = parity
PROFILE = {"schedulerName": SCHEDULER}


@pytest.fixture(scope="module")
def gated_cluster(new_cluster):
    gates = {"DRADeviceTaints": True, "DRAPartitionableDevices": True}
    return new_cluster(feature_gates=gates, runtime_config=["resource.k8s.io/v1alpha3=true"])


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_device_verdicts_match_kube_scheduler(private_cluster, seed):
    world = DeviceWorld(private_cluster.api, seed)
    assert len(compare(private_cluster, world)) == world.probes


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_verdicts_match_with_taints_and_counters(gated_cluster, seed):
    world = DeviceWorld(gated_cluster.api, seed, gated=True)
    assert len(compare(gated_cluster, world)) == world.probes


def decided(api, name):
    def verdict():
        pod = api.get("Pod", name)
        return pod if condition(pod, "PodScheduled") else None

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
    claims = api.create_all([dra.random_claim(rng, f"p{index}") for index in range(25)])
    ours, compared = Stowage(private_cluster, PROFILE), 0
    cluster = ours.engine.cluster
    with private_cluster.start_scheduler({"profiles": [PROFILE]}):
        for name in (claim["metadata"]["name"] for claim in claims):
            ours.catch_up()
            pod = PODS.decode(msgspec.json.encode(api.create(dra.user(name, scheduler=SCHEDULER))))
            feasible = judge(cluster, ours.profile, pod).rows
            theirs = decided(api, name)
            if chosen := theirs["spec"].get("nodeName"):
                assert cluster.nodes.rows[chosen] in feasible
                (grant,) = grants_on(cluster, claims_of(cluster.devices, pod), cluster.nodes.rows[chosen])
                allocation = allocation_json(grant.claim, grant.allocation, cluster.devices.classes)
                assert allocation == api.get("ResourceClaim", name)["status"]["allocation"]
                compared += 1
            else:
                (result,) = (each.post_filter(pod) for each in ours.profile.post_filters)
                assert not len(feasible)
                assert f". {result.message}, preemption: " in condition(theirs, "PodScheduled")["message"]
                api.delete("Pod", name)
    assert compared
