"""Gangs as preemptors, and as victims."""

from testbed.gangs import RACK, gang, gpu_pod, member
from tests.gangs.gang_rig import GangRig, affinity_to, on_nodes, racks, upstream_group
from tests.preemption.stage import DENIED, budget


def low(name, node, gpus=8, priority=0, **spec):
    return gpu_pod(name, gpus, nodeName=node, priority=priority, **spec)


def test_a_gang_evicts_the_cheapest_victims_across_nodes_and_gets_their_room():
    rig = GangRig(
        *racks(a=5), low("p5", "a0", priority=5), low("p1", "a1", priority=1), low("p2", "a2", priority=2)
    )
    rig.put(low("p9", "a3", priority=9), *gang("urgent", 3, priority=100))
    assert rig.run() == {}
    assert sorted(rig.evicted) == ["p1", "p2"]
    assert {rig.nominated(f"urgent-{number}") for number in range(3)} == {"a1", "a2", "a4"}
    rig.put(gpu_pod("rival"))
    assert rig.finish("p1") == {}
    assert rig.finish("p2").keys() == {"urgent-0", "urgent-1", "urgent-2"}
    assert sorted(rig.evicted) == ["p1", "p2"]


def test_a_new_leader_waits_for_the_same_victims():
    rig = GangRig(*racks(a=4), *(low(f"p{n}", f"a{n}") for n in range(4)), *gang("urgent", 2, priority=100))
    rig.run()
    rig = rig.restarted()
    rig.settle()
    assert rig.evicted == []
    assert len(rig.finish()) == 2


def test_victims_are_taken_in_the_one_rack_where_they_cost_least():
    rig = GangRig(*racks(a=2, b=2, c=2), low("a-dear", "a0", priority=50), low("c-fixed", "c0", priority=200))
    rig.put(
        low("b-0", "b0", priority=1),
        low("b-1", "b1", priority=1),
        *gang("urgent", 2, required=RACK, priority=100),
    )
    rig.run()
    assert sorted(rig.evicted) == ["b-0", "b-1"]
    assert rig.spread(rig.finish()) == {"b": 2}


def test_a_gang_that_affinity_ties_evicts_in_one_rack():
    rig = GangRig(*racks(a=1, b=3), *(low(f"p{n}", f"b{n}", priority=n) for n in range(3)))
    rig.put(*gang("urgent", 2, affinity=affinity_to({"gang": "urgent"}), priority=100))
    rig.run()
    assert sorted(rig.evicted) == ["p0", "p1"]
    assert rig.spread(rig.finish()) == {"b": 2}


def test_one_large_victim_is_cheaper_than_a_small_one_for_each_member():
    rig = GangRig(*racks(a=2), *(low(f"small-{n}", "a0", 2) for n in range(4)), low("large", "a1"))
    rig.put(*gang("urgent", 4, gpus=2, priority=100))
    rig.run()
    assert rig.evicted == ["large"]


def test_one_gang_that_frees_every_node_is_cheaper_than_many_lone_pods():
    lone = [low(f"lone-{node}-{n}", f"a{node}", 4) for node in range(3) for n in range(2)]
    rig = GangRig(*racks(a=3, b=3), *lone, *on_nodes(gang("victim", 3), "b0", "b1", "b2"))
    rig.put(*gang("urgent", 3, priority=100))
    rig.run()
    assert sorted(rig.evicted) == ["victim-0", "victim-1", "victim-2"]


def test_a_budget_is_counted_over_all_of_a_gangs_victims():
    guarded = [low(f"guarded-{n}", f"a{n}", labels={"app": "db"}) for n in range(2)]
    rig = GangRig(*racks(a=3), budget("db", 1), *guarded, low("dearer", "a2", priority=5))
    rig.put(*gang("urgent", 2, priority=100))
    rig.run()
    assert len(rig.evicted) == 2
    assert "dearer" in rig.evicted


def test_nobody_is_evicted_if_one_victims_deletion_would_be_refused():
    rig = GangRig(*racks(a=2), low("free", "a0"), low("guarded", "a1"), *gang("urgent", 2, priority=100))
    rig.refuse = lambda write: DENIED if write.key == "default/guarded" else None
    rig.settle(20)
    assert rig.evicted == []
    assert not rig.nominated("urgent-0")
    assert not rig.nominated("urgent-1")


def test_a_gang_that_may_not_preempt_evicts_nobody():
    rig = GangRig(*racks(a=2), low("p", "a0"), *gang("polite", 2, priority=100, preemptionPolicy="Never"))
    rig.settle()
    assert rig.evicted == []
    assert "preemptionPolicy=Never" in rig.message("polite-0")


def test_a_higher_gang_takes_the_room_that_another_gang_has_evicted_for():
    rig = GangRig(
        *racks(a=4), *on_nodes(gang("low", 4), "a0", "a1", "a2", "a3"), *gang("mid", 2, priority=10)
    )
    rig.settle()
    rig.put(*gang("high", 3, priority=20), *gang("again", 4))
    rig.settle()
    assert (rig.finish() | rig.settle(15)).keys() == {"high-0", "high-1", "high-2"}
    assert not rig.nominated("mid-0")
    assert not rig.nominated("mid-1")


def test_preemptors_share_the_room_of_one_evicted_gang():
    low = [*on_nodes(gang("one", 3), "a0", "a1", "a2"), *on_nodes(gang("two", 3), "a3", "a4", "a5")]
    rig = GangRig(*racks(a=6), *low)
    rig.put(*gang("x", 2, priority=10), *gang("y", 1, priority=10), *gang("too-large", 4, priority=10))
    rig.settle()
    assert len(rig.evicted) == 3
    assert (rig.finish() | rig.settle()).keys() == {"x-0", "x-1", "y-0"}


def test_a_preemptor_that_loses_a_member_gives_up_its_nominations():
    rig = GangRig(*racks(a=2), gpu_pod("p", nodeName="a0"), gpu_pod("q", nodeName="a1"))
    rig.put(*gang("urgent", 2, priority=10))
    rig.settle()
    assert rig.nominated("urgent-1")
    rig.delete("urgent-0")
    rig.settle()
    assert not rig.nominated("urgent-1")
    assert rig.finish() == {}


def test_a_lone_pod_of_the_same_priority_goes_before_a_gang():
    rig = GangRig(
        *racks(a=3), *on_nodes(gang("job", 2), "a0", "a1"), low("lone", "a2"), gpu_pod("urgent", priority=100)
    )
    rig.run()
    assert rig.evicted == ["lone"]


def test_on_one_node_too_a_lone_pod_goes_before_a_member():
    rig = GangRig(*racks(a=1), *on_nodes(gang("job", 2, gpus=2), "a0", "a0"), low("z-lone", "a0", 4))
    rig.put(gpu_pod("urgent", 2, priority=100))
    rig.run()
    assert rig.evicted == ["z-lone"]


def test_a_gang_that_would_fall_below_its_size_goes_whole_and_the_smaller_gang_costs_less():
    rig = GangRig(
        *racks(a=5), *on_nodes(gang("large", 3), "a0", "a1", "a2"), *on_nodes(gang("small", 2), "a3", "a4")
    )
    rig.put(gpu_pod("urgent", priority=100))
    rig.run()
    assert sorted(rig.evicted) == ["small-0", "small-1"]


def test_a_lone_pod_is_spared_if_the_gang_that_must_go_frees_enough():
    rig = GangRig(*racks(a=1), *on_nodes(gang("job", 2, gpus=3), "a0", "a0"), low("lone", "a0", 2))
    rig.put(gpu_pod("urgent", 5, priority=100))
    rig.run()
    assert sorted(rig.evicted) == ["job-0", "job-1"]


def test_a_member_beyond_the_size_goes_alone():
    members = on_nodes([member(f"m{n}", "elastic", 2) for n in range(3)], "a0", "a1", "a2")
    rig = GangRig(*racks(a=3), *members, gpu_pod("urgent", priority=100))
    rig.run()
    assert len(rig.evicted) == 1
    rig.put(gpu_pod("second", priority=100))
    rig.run()
    assert len(rig.evicted) == 3


def test_a_gang_with_one_member_that_outranks_the_preemptor_is_left_alone():
    members = on_nodes([member("worker", "job", 2), member("chief", "job", 2, priority=500)], "a0", "a1")
    rig = GangRig(*racks(a=2), *members, gpu_pod("urgent", priority=100))
    rig.settle()
    assert rig.evicted == []


def test_disruption_mode_all_takes_even_spare_members_together():
    members = [low(f"m{n}", f"a{n}", schedulingGroup={"podGroupName": "g"}) for n in range(3)]
    rig = GangRig(*racks(a=3), upstream_group("g", 1, disruptionMode={"all": {}}), *members)
    rig.put(gpu_pod("urgent", priority=100))
    rig.run()
    assert len(rig.evicted) == 3


def test_a_gang_that_has_begun_to_be_evicted_is_finished_even_if_the_preemptor_leaves():
    rig = GangRig(*racks(a=3), *on_nodes(gang("job", 3), "a0", "a1", "a2"), gpu_pod("urgent", priority=100))
    while not rig.evicted:
        for write in rig.step(0.1):
            rig.accept(write)
    rig.delete("urgent")
    rig.run()
    assert len(rig.evicted) == 3


def test_an_evicted_gangs_replacements_are_not_bound_one_by_one():
    rig = GangRig(*racks(a=2), *on_nodes(gang("job", 2), "a0", "a1"), gpu_pod("urgent", priority=100))
    rig.run()
    rig.put(member("again-0", "job", 2))
    assert rig.finish().keys() == {"urgent"}
    rig.put(member("again-1", "job", 2))
    assert rig.settle() == {}
