"""Where a gang goes: required and preferred topology, and pod affinity among its members."""

import itertools
import random

import pytest

from testbed import node, policy
from testbed.gangs import BLOCK, RACK, gang, gpu_node, gpu_pod, member
from tests.gangs.gang_rig import GangRig, affinity_to, on_nodes, racks

HOSTNAME = "kubernetes.io/hostname"


def blocks(**layout):
    """`blocks(x=(2, 3))` gives a block with racks of two and three nodes. Rack names repeat across blocks."""
    return [
        gpu_node(f"{block}-r{rack}-{number}", f"r{rack}", block)
        for block, sizes in layout.items()
        for rack, size in enumerate(sizes)
        for number in range(size)
    ]


def spans(bound):
    return len({name.split("-")[0] for name in bound.values()}), len(
        {name.rpartition("-")[0] for name in bound.values()}
    )


@pytest.mark.parametrize("strategy", ["LeastAllocated", "LeastStranded"])
def test_a_required_label_takes_the_tightest_domain_that_holds_the_gang(strategy):
    rig = GangRig(policy(strategy=strategy), *racks(big=8, small=2, snug=4), gpu_node("unlabelled"))
    rig.put(*gang("job", 3, required=RACK))
    assert rig.spread(rig.run()) == {"snug": 3}


def test_the_tightest_domain_counts_room_that_only_the_smaller_members_can_use():
    sizes = {"a0": 8, "a1": 4, "a2": 2, "b0": 16, "b1": 16}
    rig = GangRig(*(gpu_node(name, name[0], gpus=gpus) for name, gpus in sizes.items()))
    rig.put(*(member(f"m{n}", "job", 4, required=RACK, gpus=gpus) for n, gpus in enumerate((2, 8, 2, 2))))
    assert rig.spread(rig.run()) == {"a": 4}


def test_the_message_names_the_label_when_no_one_domain_holds_the_gang():
    rig = GangRig(*racks(a=2, b=3), *gang("job", 4, required=RACK))
    assert rig.settle() == {}
    assert rig.message("job-0") == (
        "Gang default/job does not fit in one domain of example.com/rack: 3 of 4 members fit in the roomiest,"
        " example.com/rack=b. The other needs 8 nvidia.com/gpu. With those placed, for pod job-3:"
        " 0/5 nodes are"
        " available: 2 node(s) were outside example.com/rack=b, 3 Insufficient nvidia.com/gpu."
    )


def test_a_required_label_that_no_node_has_is_named():
    rig = GangRig(*racks(a=2), *gang("job", 2, required="example.com/typo"))
    assert rig.settle() == {}
    assert "no node has its required topology label example.com/typo" in rig.message("job-1")


def test_a_domain_that_the_filters_refuse_is_passed_over():
    tainted = [gpu_node(f"t{n}", "t", taints=[{"key": "k", "effect": "NoSchedule"}]) for n in range(2)]
    rig = GangRig(*tainted, *racks(a=5), *gang("job", 2, required=RACK))
    assert rig.spread(rig.run()) == {"a": 2}


def test_a_cloud_rack_whose_name_repeats_in_another_block_is_another_rack():
    block, rack = "cloud.google.com/gce-topology-block", "cloud.google.com/gce-topology-subblock"
    nodes = [gpu_node(name) for name in "xy"]
    for each in nodes:
        each["metadata"]["labels"] |= {block: each["metadata"]["name"], rack: "r0"}
    assert GangRig(*nodes, *gang("job", 2, required=rack)).settle() == {}


def test_a_launcher_without_the_annotation_may_be_outside_the_workers_rack():
    workers = [member(f"w{number}", "mpi", 3, required=RACK, cpu=96) for number in range(2)]
    rig = GangRig(
        *racks(a=1, b=2),
        node("cpu"),
        *workers,
        member("launcher", "mpi", 3, gpus=0, nodeSelector={HOSTNAME: "cpu"}),
    )
    assert rig.spread(rig.run()) == {"b": 2, None: 1}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("others_run", [False, True])
def test_a_member_made_again_is_bound_alone_in_its_gangs_rack(restart, others_run):
    rig = GangRig(*racks(big=6, tiny=1), *gang("job", 3, required=RACK))
    rig.run()
    rig.set_phase("Succeeded", "job-0", *["job-1"] * (not others_run))
    rig.set_phase("Failed", "job-2")
    rig = rig.restarted() if restart else rig
    rig.put(member("job-again", "job", 3, required=RACK))
    assert rig.spread(rig.run()) == {"big": 1}


def test_a_launcher_outside_the_rack_does_not_draw_new_workers_into_its_own():
    launcher = member("launcher", "job", 3, gpus=0, nodeName="cpu")
    rig = GangRig(*racks(a=2), gpu_node("cpu", "service", gpus=0), launcher)
    rig.put(*(member(f"w{number}", "job", 3, required=RACK) for number in range(2)))
    assert rig.spread(rig.run()) == {"a": 2}


def test_a_gang_whose_members_all_failed_starts_again_whole():
    rig = GangRig(*racks(a=2), *gang("job", 2))
    rig.run()
    rig.set_phase("Failed", "job-0", "job-1")
    rig.put(member("again-0", "job", 2))
    assert rig.settle() == {}
    rig.put(member("again-1", "job", 2))
    assert len(rig.run()) == 2


def test_a_member_made_again_waits_rather_than_leave_its_rack():
    members = gang("job", 2, required=RACK)
    on_nodes(members[:1], "a0")
    rig = GangRig(*racks(a=2, b=4), gpu_pod("other", nodeName="a1"), *members)
    assert rig.settle() == {}
    assert "has started, and 0 of its 1 waiting members fit in its domain example.com/rack=a" in rig.message(
        "job-1"
    )


def test_preferred_labels_take_one_rack_then_one_block_then_the_fewest_of_each():
    def place(size):
        rig = GangRig(
            *blocks(x=(2, 2, 2, 2), y=(4, 3, 2), z=(1, 1)), *gang("job", size, preferred=f"{RACK}, {BLOCK}")
        )
        bound = rig.run()
        assert len(bound) == size
        return bound

    assert set(place(3).values()) == {"y-r1-0", "y-r1-1", "y-r1-2"}
    assert spans(place(6)) == (1, 2)
    assert spans(place(9)) == (1, 3)
    assert spans(place(11)) == (2, 4)
    assert spans(place(19)) == (3, 9)


def test_one_preferred_level_always_spans_the_fewest_domains():
    for seed in range(60):
        lots = random.Random(seed)
        sizes = [lots.randint(1, 6) for _ in range(lots.randint(2, 6))]
        size = lots.randint(2, sum(sizes))
        rig = GangRig(policy(strategy=lots.choice(("LeastAllocated", "LeastStranded"))), *blocks(x=sizes))
        rig.put(*gang("job", size, preferred=RACK))
        fewest = next(
            n for n, total in enumerate(itertools.accumulate(sorted(sizes, reverse=True)), 1) if total >= size
        )
        assert spans(rig.run()) == (1, fewest), seed


def test_a_preferred_label_never_keeps_a_gang_from_starting():
    rig = GangRig(*racks(a=1), gpu_node("unlabelled"), *gang("job", 2, preferred=f"{RACK},example.com/none"))
    assert len(rig.run()) == 2


def test_a_required_block_with_preferred_racks():
    rig = GangRig(*blocks(x=(2, 2), y=(1, 3, 3)), *gang("job", 5, required=BLOCK, preferred=RACK))
    assert spans(rig.run()) == (1, 2)


def test_affinity_among_members_is_solved_for_the_whole_gang():
    rig = GangRig(policy(strategy="MostAllocated"), *racks(a=2, b=4), gpu_pod("tiny", 1, nodeName="a0"))
    rig.put(*gang("job", 8, gpus=4, affinity=affinity_to({"gang": "job"})))
    assert rig.spread(rig.run()) == {"b": 8}


def test_the_message_names_the_label_of_the_affinity():
    rig = GangRig(*racks(a=2, b=3), *gang("job", 4, affinity=affinity_to({"gang": "job"})))
    assert rig.settle() == {}
    assert "in one domain of example.com/rack: 3 of 4 members fit" in rig.message("job-0")


def test_workers_that_must_be_near_their_launcher_decide_its_rack():
    workers = [member(f"w{n}", "job", 4, affinity=affinity_to({"role": "launcher"})) for n in range(3)]
    launcher = member("launcher", "job", 4, gpus=0, labels={"role": "launcher"})
    rig = GangRig(*racks(a=2, b=3, c=2), *workers, launcher)
    assert rig.spread(rig.run()) == {"b": 4}


def test_each_job_of_a_gang_may_need_a_rack_of_its_own():
    def job(name, count):
        return [
            member(f"{name}{n}", "set", 5, labels={"job": name}, affinity=affinity_to({"job": name}))
            for n in range(count)
        ]

    rig = GangRig(*racks(a=3, b=1, c=2), *job("small", 2), *job("large", 3))
    assert {name: node[0] for name, node in rig.run().items()} == {
        **{f"small{n}": "c" for n in range(2)},
        **{f"large{n}": "a" for n in range(3)},
    }


@pytest.mark.parametrize("strategy", ["MostAllocated", "LeastStranded"])
def test_lone_pods_keep_out_of_whole_free_racks_while_gangs_want_them(strategy):
    running = on_nodes(gang("running", 2, required=RACK), "m0", "m1")
    rig = GangRig(policy(strategy=strategy), *racks(a=4, m=6, z=4), *running)
    rig.put(*(gpu_pod(f"lone-{number}", 4) for number in range(8)))
    assert rig.spread(rig.run()) == {"m": 8}
    rig.put(gpu_pod("overflow"))
    assert len(rig.run()) == 1
