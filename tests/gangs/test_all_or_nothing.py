"""A gang is bound whole or not at all."""

import itertools
import random

import pytest

from testbed import node, policy
from testbed.gangs import GPU, RACK, gang, gpu_node, gpu_pod, member
from tests.gangs.gang_rig import GangRig, affinity_to, on_nodes, racks
from tests.preemption.stage import DENIED

HOSTNAME = "kubernetes.io/hostname"


def names(members):
    return {each["metadata"]["name"] for each in members}


def test_of_two_interleaved_gangs_one_is_bound_whole_and_the_other_follows_it():
    first, second = gang("first", 4), gang("second", 4)
    rig = GangRig(*racks(a=6))
    for pair in zip(first, second, strict=True):
        rig.put(*pair)
        bound = rig.run()
    assert bound.keys() == names(first)
    rig.set_phase("Succeeded", *names(first))
    assert rig.run().keys() == names(second)


def test_every_member_of_a_gang_that_lacks_one_node_is_unschedulable_and_told_what_is_short():
    rig = GangRig(*racks(a=3), *gang("train", 4))
    assert rig.settle() == {}
    for number in range(4):
        assert rig.condition(f"train-{number}")["reason"] == "Unschedulable"
        assert not rig.nominated(f"train-{number}")
        assert rig.message(f"train-{number}") == (
            "Gang default/train does not fit: 3 of 4 members fit. The other needs 8 nvidia.com/gpu."
            " With those placed, for pod train-3: 0/3 nodes are available: 3 Insufficient nvidia.com/gpu."
        )
    rig.put(gpu_node("new"))
    assert len(rig.run()) == 4


def test_the_count_follows_the_cluster():
    rig = GangRig(*racks(a=2), gpu_pod("other", nodeName="a0"), *gang("train", 4))
    rig.settle()
    assert "1 of 4 members fit" in rig.message("train-3")
    rig.delete("other")
    rig.settle()
    assert "2 of 4 members fit" in rig.message("train-3")


def test_a_gang_that_could_never_fit_holds_no_room_and_evicts_nobody():
    rig = GangRig(policy(gangs={"reserveAfter": "0s"}), *racks(a=3), gpu_pod("low", nodeName="a0"))
    rig.put(*gang("huge", 4, priority=100))
    rig.settle()
    assert rig.evicted == []
    assert "would not make the whole gang fit" in rig.message("huge-0")
    rig.put(gpu_pod("one"), gpu_pod("two"))
    assert rig.run().keys() == {"one", "two"}


def test_members_that_arrive_slowly_are_bound_the_moment_that_the_last_is_there():
    *early, last = gang("slow", 3)
    rig = GangRig(*racks(a=3), *early)
    assert rig.run() == {}
    assert rig.writes == []  # A gang that is still arriving costs the API server nothing.
    rig.settle()
    assert rig.message("slow-0") == "Gang default/slow waits for its members: 2 of 3 can be scheduled."
    rig.put(last)
    assert len(rig.run(0)) == 3


def test_members_beyond_the_size_are_placed_if_they_fit():
    rig = GangRig(*racks(a=3), *(member(f"m{number}", "elastic", 2) for number in range(5)))
    assert len(rig.settle()) == 3
    rig.put(gpu_node("new"))
    assert len(rig.run()) == 1


def test_members_beyond_the_size_stay_in_the_gangs_rack_and_are_told_so():
    members = [member(f"m{number}", "elastic", 2, required=RACK) for number in range(4)]
    rig = GangRig(*racks(a=2, b=2), *on_nodes(members[:2], "a0", "a1"), *members[2:])
    assert rig.settle() == {}
    assert f"has its size, and no further member fits in its domain {RACK}=a." in rig.message("m3")


def test_an_elastic_gang_keeps_its_launcher():
    workers = [member(f"w{number}", "job", 2, gpus=4) for number in range(6)]
    rig = GangRig(*racks(a=2), *workers, member("launcher", "job", 2, gpus=1))
    assert "launcher" in rig.settle()


def test_gated_members_are_waited_for_and_their_node_selectors_are_honoured():
    """Kueue holds a job's pods behind a gate, and adds a node selector to each as it lets it go."""
    members = gang("queued", 20, schedulingGates=[{"name": "kueue.x-k8s.io/topology"}])
    rig = GangRig(*racks(a=25), *members)
    for number in range(20):
        assert rig.settle(3) == {}
        if number == 1:
            assert "19 more wait behind the scheduling gate kueue.x-k8s.io/topology" in rig.message(
                "queued-0"
            )
        pod = rig.pod(f"queued-{number}")
        pod["spec"] |= {"schedulingGates": [], "nodeSelector": {HOSTNAME: f"a{number + 3}"}}
        rig.put(pod)
    assert rig.run() == {f"queued-{number}": f"a{number + 3}" for number in range(20)}


@pytest.mark.parametrize("strategy", ["LeastAllocated", "MostAllocated", "LeastStranded"])
@pytest.mark.parametrize("launcher_first", [True, False])
def test_a_launcher_does_not_take_the_room_that_a_worker_needs(strategy, launcher_first):
    members = [
        member("launcher", "mpi", 3, gpus=0, cpu=8),
        *(member(f"w{n}", "mpi", 3, cpu=90) for n in (0, 1)),
    ]
    rig = GangRig(policy(strategy=strategy), *racks(a=2), node("small", cpu=8))
    rig.put(*(members if launcher_first else reversed(members)))
    assert rig.run()["launcher"] == "small"


def fits_by_brute_force(capacities, wants):
    for rows in itertools.product(*(allowed for _, _, allowed in wants)):
        used = [[0, 0] for _ in capacities]
        for row, (cpu, gpus, _) in zip(rows, wants, strict=True):
            used[row][0] += cpu
            used[row][1] += gpus
        if all(cpu <= has[0] and gpus <= has[1] for (cpu, gpus), has in zip(used, capacities, strict=True)):
            return True
    return False


def test_unlike_members_are_placed_whenever_any_arrangement_holds_them():
    outcomes = set()
    for seed in range(120):
        lots = random.Random(seed)
        capacities = [(lots.choice((6, 8, 10)), lots.choice((0, 4, 8))) for _ in range(lots.randint(2, 4))]
        everywhere = list(range(len(capacities)))
        shapes = [
            (
                lots.randint(1, 6),
                lots.choice((0, 0, 1, 3, 4)),
                lots.choice((everywhere, lots.sample(everywhere, 2))),
            )
            for _ in range(lots.randint(2, 4))
        ]
        wants = [lots.choice(shapes) for _ in range(lots.randint(4, 6))]
        rig = GangRig(policy(strategy=lots.choice(("LeastAllocated", "MostAllocated"))))
        rig.put(*(node(f"n{row}", cpu, resources={GPU: gpus}) for row, (cpu, gpus) in enumerate(capacities)))
        for number, (cpu, gpus, allowed) in enumerate(wants):
            term = {
                "matchExpressions": [
                    {"key": HOSTNAME, "operator": "In", "values": [f"n{n}" for n in allowed]}
                ]
            }
            affinity = {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}
                }
            }
            rig.put(member(f"m{number}", "mixed", len(wants), gpus=gpus, cpu=cpu, affinity=affinity))
        fits = fits_by_brute_force(capacities, wants)
        assert len(rig.run()) == len(wants) * fits, seed
        assert all(slot.free(name) >= 0 for slot in rig.engine.cluster.nodes.slots for name in ("cpu", GPU))
        outcomes.add(fits)
    assert outcomes == {True, False}


def test_members_that_repel_each_other_get_a_node_each():
    apart = affinity_to({"gang": "apart"}, HOSTNAME, "podAntiAffinity")
    rig = GangRig(policy(strategy="MostAllocated"), *racks(a=2), *gang("apart", 3, gpus=1, affinity=apart))
    assert rig.settle() == {}
    assert "2 of 3 members fit" in rig.message("apart-0")
    rig.put(gpu_node("new"))
    assert set(rig.run().values()) == {"a0", "a1", "new"}


def test_a_running_pod_that_repels_one_member_is_honoured():
    members = gang("job", 2, gpus=1)
    members[1]["metadata"]["labels"]["noisy"] = "yes"
    quiet = gpu_pod(
        "quiet", 1, nodeName="a0", affinity=affinity_to({"noisy": "yes"}, HOSTNAME, "podAntiAffinity")
    )
    rig = GangRig(policy(strategy="MostAllocated"), *racks(a=2), quiet, *members)
    assert rig.run()["job-1"] == "a1"


def test_the_room_of_a_member_whose_binding_fails_is_kept_from_every_other_pod():
    rig = GangRig(*racks(a=3), *gang("job", 3))
    rig.refuse = lambda write: (
        DENIED if (write.key, write.subresource) == ("default/job-1", "binding") else None
    )
    rig.run()
    rig.put(gpu_pod("rival", priority=1000, preemptionPolicy="Never"))
    rig.settle(20)
    assert "nodeName" not in rig.pod("rival")["spec"]
    rig.refuse = lambda write: None
    assert rig.settle(15).keys() == {"job-1"}


def test_a_member_that_admission_always_refuses_does_not_keep_its_room_for_ever():
    rig = GangRig(*racks(a=2), *gang("job", 2))
    rig.refuse = lambda write: (
        DENIED if (write.key, write.subresource) == ("default/job-1", "binding") else None
    )
    rig.run()
    rig.put(gpu_pod("rival"))
    rig.settle(150)
    assert "nodeName" in rig.pod("rival")["spec"]


def test_a_new_leader_completes_a_half_bound_gang_before_any_other_pod():
    members = gang("job", 4)
    on_nodes(members[:2], "a0", "a1")
    rig = GangRig(*racks(a=4), gpu_pod("rival", priority=1000, preemptionPolicy="Never"), *members)
    assert rig.run().keys() == {"job-2", "job-3"}


def test_a_large_gang_leaves_room_for_other_pods_bindings():
    rig = GangRig(*racks(a=30), *gang("large", 200, gpus=1), gpu_pod("web", 0))
    keys = [write.key for write in rig.step()]
    assert "default/web" in keys
    assert len(keys) < 32


def test_a_long_search_lets_other_pods_go_first_and_never_overcommits():
    rule = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway"}
    apart = [rule | {"labelSelector": {"matchLabels": {"gang": "long"}}}]
    rig = GangRig(
        policy(strategy="MostAllocated"), *racks(a=155), *gang("long", 150, topologySpreadConstraints=apart)
    )
    rig.put(*(gpu_pod(f"lone-{number}") for number in range(5)))
    bound = rig.settle()
    assert next(iter(bound)).startswith("lone")
    assert len(set(bound.values())) == len(bound) == 155
