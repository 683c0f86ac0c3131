"""A policy that names only a packing strategy packs, and what a pod or a policy states still holds."""

import pytest

from stowage.model.policy import PolicySpec
from stowage.plugins.settings import KUBE_SCHEDULER_WEIGHTS, resolve, weights_in_force
from testbed import node, pod, policy
from tests.core.rig import Rig
from tests.packing.builders import GPU, PACKING, ZONE, controller, replicas, shape, tally, used

HOST = "kubernetes.io/hostname"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
packing = pytest.mark.parametrize("strategy", PACKING, ids=["most", "stranded", "rising"])


def spec(strategy, **fields):
    return PolicySpec.model_validate(policy(strategy=strategy, **fields)["spec"])


def zoned(count):
    return [node(f"n{i}", 16, "64Gi", labels={ZONE: f"z{i % 3}"}) for i in range(count)]


def spreading(key, when):
    selector = {"matchLabels": {"app": "web"}}
    return [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": selector}]


def near(kind, app):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}}


def on_node(name):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]}
    return {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": term}]}}


@pytest.mark.parametrize("strategy", ["LeastAllocated", shape((0, 10), (100, 0)), shape((0, 5), (100, 5))])
def test_a_strategy_that_does_not_pack_keeps_kube_schedulers_defaults(strategy):
    assert weights_in_force(spec(strategy)).items() >= (KUBE_SCHEDULER_WEIGHTS | {"ReplicaSpread": 0}).items()
    assert resolve(spec(strategy)).default_spreading.type == "System"


@packing
def test_what_a_policy_states_is_kept(strategy):
    weights = KUBE_SCHEDULER_WEIGHTS | {"ReplicaSpread": 0, "NodePreferAvoidPods": 0, "WholeRacks": 0}
    stated = {"weights": weights, "defaultSpreading": {"type": "System"}}
    assert weights_in_force(spec(strategy, **stated)) == weights
    rig = Rig(policy(strategy=strategy, **stated), *zoned(12), controller("web", 12), *replicas("web", 12))
    assert len(tally(rig.run())) == 12


@pytest.mark.parametrize(
    "strategy", [*PACKING, shape((0, 0), (100, 1)), shape((0, 0), (80, 10), (100, 0))], ids=str
)
def test_a_replica_set_takes_one_node_in_each_zone(strategy):
    rig = Rig(policy(strategy=strategy), *zoned(12), controller("web", 12), *replicas("web", 12))
    counts = tally(rig.run())
    assert {int(name[1:]) % 3: count for name, count in counts.items()} == {0: 4, 1: 4, 2: 4}


@packing
def test_pods_too_small_to_move_a_score_still_pack(strategy):
    nodes = [node(f"n{i}", 192, "2Ti") for i in range(8)]
    rig = Rig(policy(strategy=strategy), *nodes, *(pod(f"p{i}", "10m", "16Mi") for i in range(20)))
    assert list(tally(rig.run()).values()) == [20]


@packing
def test_lopsided_pods_and_cached_images_start_no_node(strategy):
    empty = node("empty", 16, "64Gi")
    empty["status"]["images"] = [{"names": ["registry.k8s.io/pause:3.10"], "sizeBytes": 2**32}]
    first = pod("first", 1, "1Mi", nodeName="a")
    rig = Rig(policy(strategy=strategy), node("a", 16, "64Gi"), first, empty)
    rig.put(*(pod(f"p{i}", 1, "1Mi") for i in range(15)))
    assert tally(rig.run()) == {"a": 15}


@packing
def test_a_node_without_a_zone_is_not_passed_over_for_an_empty_one(strategy):
    rig = Rig(policy(strategy=strategy), *used("bare", 4), *zoned(3), controller("web", 8))
    rig.put(*replicas("web", 8))
    bound = rig.run()
    assert bound["web-0"] == "bare"
    assert set(tally(bound).values()) == {2}


@packing
@pytest.mark.parametrize("when", ["ScheduleAnyway", "DoNotSchedule"])
def test_a_pods_own_spreading_beats_packing(strategy, when):
    rig = Rig(policy(strategy=strategy), *used("full", 14), *zoned(3), controller("web", 8))
    rig.put(*replicas("web", 8, topologySpreadConstraints=spreading(HOST, when)))
    assert tally(rig.run()) == dict.fromkeys(["full", "n0", "n1", "n2"], 2)


@packing
def test_a_pods_own_spreading_still_shuns_a_node_without_its_label(strategy):
    rig = Rig(policy(strategy=strategy), *used("bare", 14), *zoned(3))
    rig.put(*replicas("web", 3, topologySpreadConstraints=spreading(ZONE, "ScheduleAnyway")))
    assert tally(rig.run()) == {"n0": 1, "n1": 1, "n2": 1}


@packing
@pytest.mark.parametrize(
    "affinity", [on_node("empty"), near("podAffinity", "db"), near("podAntiAffinity", "x")]
)
def test_a_pods_preference_beats_packing(strategy, affinity):
    rig = Rig(policy(strategy=strategy), *used("full", 15), node("empty", 16, "64Gi"))
    rig.put(pod("db", labels={"app": "db"}, nodeName="empty"), pod("x", labels={"app": "x"}, nodeName="full"))
    rig.put(pod("plain", "100m"), pod("choosy", "100m", affinity=affinity))
    assert rig.run() == {"plain": "full", "choosy": "empty"}


@packing
@pytest.mark.parametrize("affinity", [on_node("small"), near("podAffinity", "web")])
def test_a_pods_preference_beats_packing_and_replica_spread_together(strategy, affinity):
    first, second = replicas("web", 2, affinity=affinity)
    first["spec"]["nodeName"] = "small"
    rig = Rig(policy(strategy=strategy), *used("full", 15), node("small", 16, "64Gi"), first, second)
    assert rig.run() == {"web-1": "small"}


@packing
@pytest.mark.parametrize("wish", ["zone", "lesser term", "peer", "taint"])
def test_a_pods_preference_beats_implied_spreading_and_packing_together(strategy, wish):
    def term(weight, operator, *values):
        expression = {"key": ZONE, "operator": operator, "values": list(values)}
        return {"weight": weight, "preference": {"matchExpressions": [expression]}}

    affinity = {
        "zone": {"nodeAffinity": {PREFERRED: [term(1, "In", "z0")]}},
        "lesser term": {"nodeAffinity": {PREFERRED: [term(100, "Exists"), term(60, "In", "z0")]}},
        "peer": near("podAffinity", "db"),
        "taint": {},
    }[wish]
    taints = [{"key": "draining", "effect": "PreferNoSchedule"}] * (wish == "taint")
    rig = Rig(policy(strategy=strategy), *used("full", 15, labels={ZONE: "z1"}, taints=taints), *zoned(1))
    rig.put(pod("db", labels={"app": "db"}, nodeName="n0"), controller("web", 4))
    rig.put(*replicas("web", 4, affinity=affinity))
    assert tally(rig.run()) == {"n0": 4}


@packing
def test_a_soft_taint_beats_packing_and_replica_spread_together(strategy):
    taint = {"key": "draining", "effect": "PreferNoSchedule"}
    rig = Rig(policy(strategy=strategy), *used("full", 15, taints=[taint]), node("empty", 16, "64Gi"))
    rig.put(controller("web", 2), *replicas("web", 2))
    assert tally(rig.run()) == {"empty": 2}


@pytest.mark.parametrize(("strategy", "expected"), [("MostAllocated", "half"), ("LeastAllocated", "spare")])
def test_an_extended_resource_settles_a_tie(strategy, expected):
    nodes = [node(name, resources={GPU: 4}) for name in ("half", "spare")]
    held = [pod("a", resources={GPU: 2}, nodeName="half"), pod("b", nodeName="spare")]
    assert Rig(policy(strategy=strategy), *nodes, *held, pod("p", resources={GPU: 1})).run() == {
        "p": expected
    }


def test_pods_with_no_requests_are_not_piled_on_the_best_balanced_node():
    lopsided = [pod(f"cpu-{name}", 1, "1Mi", nodeName=name) for name in "bc"]
    rig = Rig(*map(node, "abc"), pod("even", "500m", "2Gi", nodeName="a"), *lopsided)
    rig.put(*(pod(f"p{i}") for i in range(30)))
    assert all(9 <= count <= 11 for count in tally(rig.run()).values())


@pytest.mark.parametrize(("strategy", "score"), [("LeastAllocated", 0), *((each, 100) for each in PACKING)])
def test_usage_past_the_whole_node_scores_as_full(strategy, score):
    rig = Rig(
        policy(strategy=strategy), node("a", 1, "1Gi"), *(pod(f"p{i}", nodeName="a") for i in range(30))
    )
    assert rig.verdict(pod("probe"))["a"]["NodeResourcesFit"] == score
