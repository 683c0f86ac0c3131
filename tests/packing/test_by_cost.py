"""Packing by cost: which nodes are kept, which of them a pod takes, and what switches it off."""

from random import Random

import numpy as np
import pytest

from stowage.plugins.packing.ranking import NodesInUse, rank
from testbed import node, pod, policy
from tests.core.rig import Rig
from tests.packing.builders import GPU, PACKING, ZONE, owned, shape, tally

packing = pytest.mark.parametrize("strategy", PACKING, ids=["most", "stranded", "rising"])
TYPE = "node.kubernetes.io/instance-type"
KEEP = {"karpenter.sh/do-not-disrupt": "true"}


def running(home, cpu, gib, **spec):
    name = f"on-{home}"
    return owned(pod(name, cpu, f"{gib}Gi", labels={"app": name}, nodeName=home, **spec), "ReplicaSet", name)


def home_of(*objects, strategy="MostAllocated", new=None, **fields):
    return Rig(policy(strategy=strategy, **fields), *objects, new or pod("new", 1, "2Gi")).run()["new"]


@packing
def test_the_cheaper_node_is_kept_although_the_dearer_is_fuller(strategy):
    objects = (
        node("cheap", 16, "64Gi"),
        node("dear", 16, "128Gi"),
        running("cheap", 2, 4),
        running("dear", 9, 18),
    )
    assert home_of(*objects, strategy=strategy) == "cheap"
    assert home_of(*objects, strategy=strategy, weights={"NodeResourcesFit": 1}) == "dear"


@pytest.mark.parametrize("in_use", [True, False])
@pytest.mark.parametrize("cheaper", ["a", "b"])
def test_prices_decide_between_like_nodes(cheaper, in_use):
    nodes = [node(name, 16, "64Gi", labels={TYPE: name}) for name in "ab"]
    pods = [running("a", 4, 8), running("b", 2, 4)] * in_use
    assert home_of(*nodes, *pods, prices=[{"instanceType": cheaper, "hourly": 0.2}]) == cheaper


@pytest.mark.parametrize("reason", ["", "pod", "node", "hostPath", "budget", "rolling budget", "no owner"])
def test_a_node_that_stays_anyway_comes_before_a_fuller_one(reason):
    machine, tenant, others = node("stays", 16, "64Gi"), running("stays", 1, 2), []
    if reason in ("pod", "node"):
        (tenant if reason == "pod" else machine)["metadata"]["annotations"] = KEEP
    elif reason == "hostPath":
        tenant["spec"]["volumes"] = [{"name": "data", "hostPath": {"path": "/data"}}]
    elif reason == "no owner":
        del tenant["metadata"]["ownerReferences"]
    elif reason:
        status = {"disruptionsAllowed": 0, "desiredHealthy": 1, "expectedPods": 1 + (reason != "budget")}
        spec = {"selector": {"matchLabels": {"app": "on-stays"}}}
        metadata = {"name": "budget", "namespace": "default"}
        others = [{"kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec, "status": status}]
    expected = "fuller" if reason in ("", "rolling budget") else "stays"
    assert home_of(machine, tenant, *others, node("fuller", 16, "64Gi"), running("fuller", 8, 16)) == expected


@pytest.mark.parametrize(("cpu", "memory", "expected"), [(2, "1Gi", "b"), ("250m", "8Gi", "a")])
def test_a_pod_goes_where_the_free_room_has_its_shape(cpu, memory, expected):
    objects = node("a", 16, "64Gi"), node("b", 16, "64Gi"), running("a", 13, 40), running("b", 11, 54)
    assert home_of(*objects, new=pod("new", cpu, memory)) == expected


def test_a_tainted_pool_is_ranked_against_its_own_pods():
    taints, spec = [{"key": "pool", "effect": "NoSchedule"}], {"nodeSelector": {"pool": "own"}}
    sizes = {"cheap": "64Gi", "dear": "128Gi"}
    pool = [node(name, 16, memory, labels={"pool": "own"}, taints=taints) for name, memory in sizes.items()]
    objects = (
        *pool,
        running("cheap", 2, 4),
        running("dear", 9, 18),
        node("other", 64),
        running("other", 60, 1),
    )
    assert home_of(*objects, new=pod("new", 1, "2Gi", tolerations=[{"key": "pool"}], **spec)) == "cheap"


def test_a_cpu_pod_takes_a_cpu_node_in_use_before_a_fuller_gpu_node():
    nodes = node("cpu", 16, "64Gi"), node("gpu", 16, "64Gi", resources={GPU: 4})
    assert home_of(*nodes, running("cpu", 1, 2), running("gpu", 8, 32, resources={GPU: 1})) == "cpu"


@packing
@pytest.mark.parametrize("lean", "abc")
def test_of_empty_gpu_nodes_the_one_with_least_to_spare_is_started(strategy, lean):
    nodes = [node(name, 64 if name == lean else 96, "512Gi", resources={GPU: 2}) for name in "abc"]
    assert home_of(*nodes, strategy=strategy, new=pod("new", 8, "2Gi", resources={GPU: 1})) == lean


def test_a_shape_that_falls_keeps_its_ceiling():
    nodes = [node(f"n{i}", 10, "40Gi") for i in range(5)]
    rig = Rig(policy(strategy=shape((0, 0), (80, 10), (85, 0))), *nodes)
    rig.put(*(pod(f"p{i}", 1, "1Gi") for i in range(24)))
    assert list(tally(rig.run()).values()) == [8, 8, 8]


def test_a_virtual_node_takes_what_fits_nowhere_else():
    virtual = node("virtual", 1000, "4Ti", labels={"type": "virtual-kubelet"})
    rig = Rig(
        policy(strategy="MostAllocated"), virtual, node("machine", 2), *(pod(f"p{i}", 1) for i in range(3))
    )
    assert list(rig.run().values()) == ["machine", "machine", "virtual"]


@pytest.mark.parametrize("seed", range(20))
def test_the_kept_nodes_hold_the_workload_and_little_more(seed):
    lots = np.random.default_rng(seed)
    count = int(lots.choice([40, 200, 2000]))
    room = np.array([[8, 32], [16, 32], [16, 128], [32, 128]], dtype=float)[lots.integers(4, size=count)].T
    load = room * lots.uniform(0, [[0.9], [lots.uniform(0.4, 0.9)]], room.shape)
    zone = lots.integers(3, size=count)
    order, kept = rank(NodesInUse(room, load, np.array([0.032, 0.004]) @ room, np.ones(count), zone))
    assert sorted(order) == list(range(count))
    assert 1.05 <= (room @ kept / load.sum(axis=1)).min() <= 1.17
    by_zone = np.bincount(zone, room[0] * kept)
    assert by_zone.min() >= by_zone.max() / 2


@pytest.mark.parametrize("seed", range(4))
def test_scores_follow_from_the_cluster_and_not_from_its_history(seed):
    lots = Random(seed)
    nodes = [node(f"n{i}", lots.choice([4, 16]), "64Gi", labels={ZONE: f"z{i % 3}"}) for i in range(15)]
    rig, probe = Rig(policy(strategy="MostAllocated"), *nodes), pod("probe", "100m", "1Gi")
    for _ in range(150):
        name = f"p{lots.randrange(40)}"
        if ("Pod", f"default/{name}") in rig.objects:
            rig.drop("Pod", f"default/{name}")
        else:
            new = pod(name, lots.choice(["100m", 1]), "2Gi", nodeName=f"n{lots.randrange(15)}")
            marks = [{}, {"annotations": KEEP}, {"deletionTimestamp": "2026-01-01T00:00:00Z"}]
            new["metadata"] |= lots.choices(marks, [8, 1, 2])[0]
            rig.put(owned(new, lots.choice(["ReplicaSet", "ReplicaSet", "DaemonSet"]), "owner"))
        rig.verdict(probe)
    assert Rig(*reversed(rig.objects.values())).verdict(probe) == rig.verdict(probe)
