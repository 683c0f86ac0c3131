"""One move: where its replacement lands, what it waits for, and what comes before it."""

from datetime import UTC, datetime

import pytest

from testbed import node
from tests.consolidation.stage import Stage
from tests.simulation.workloads import DEADLINE


def test_the_old_pod_stays_for_min_ready_seconds():
    stage = Stage()
    stage.add("web", ["a"], minReadySeconds=30)
    assert len(stage.run(30).homes("web")) == 2
    assert stage.run(6).held("emptied") == {"a"}


def test_a_workload_whose_replacement_fails_is_left_alone_and_the_others_are_moved():
    stage = Stage()
    stage.workloads.broken.add(stage.add("broken", ["a"]))
    stage.add("web", ["b"])
    stage.run(DEADLINE + 100)
    assert (stage.homes("broken"), stage.held("emptying"), stage.held("emptied")) == (["a"], set(), {"b"})
    assert len(stage.said("MoveUndone")) == 1


def test_after_an_eviction_that_is_not_made_good_no_other_pod_is_evicted_first():
    stage = Stage()
    for app, home in ("first", "a"), ("second", "b"):
        stage.workloads.broken.add(stage.add(app, [home, "kept-1"], "Recreate"))
    stage.run(DEADLINE + 100)
    assert len(stage.said("Moving")) == len(stage.said("MoveFailed")) == 1
    assert "did not recover from an eviction" in str(stage.status.blockers)


def test_no_pod_is_evicted_first_for_a_node_that_a_failed_replacement_keeps_in_use():
    stage = Stage()
    stage.add("db", ["a", "kept-1"], "StatefulSet")
    stage.workloads.broken.add(stage.add("web", ["a"]))
    stage.run(DEADLINE + 10)
    assert (len(stage.said("MoveUndone")), stage.homes("db")) == (1, ["a", "kept-1"])


@pytest.mark.parametrize("replicas", [1, 3])
def test_a_move_is_finished_when_an_autoscaler_scales_its_deployment(replicas):
    stage = Stage()
    stage.add("web", ["a", "kept-1"], minReadySeconds=10)
    server, scaled = stage.run(5).server, {"spec": {"replicas": replicas}}
    unseen = {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}
    deployment = server.patch(server.objects["Deployment"]["web"], scaled | unseen)
    stage.run(2)
    server.patch(*server.objects["ReplicaSet"].values(), scaled)
    server.patch(deployment, {"status": {"observedGeneration": 2}})
    assert (stage.run(15).held("emptied"), len(stage.homes("web"))) == ({"a"}, replicas)
    assert not stage.said("MoveUndone")


def test_a_move_is_undone_when_its_replacement_goes():
    stage = Stage()
    stage.add("web", ["a"], minReadySeconds=10)
    old, new = stage.run(5).workloads.pods_of("web")
    stage.server.remove(new)  # As if the kubelet had rejected it, and would reject the next one too.
    assert [each["metadata"]["uid"] for each in stage.run(20).workloads.pods_of("web")] == [
        old["metadata"]["uid"]
    ]
    assert ["has gone" in message for message in stage.said("MoveUndone")] == [True]


def test_a_replacement_that_has_waited_long_for_a_leader_still_goes_where_it_was_planned():
    stage = Stage()
    stage.add("web", ["a"], minReadySeconds=10)
    stage.server.patch(stage.server.objects["Deployment"]["web"], {"spec": {"progressDeadlineSeconds": 600}})
    _, new = stage.run(5).workloads.pods_of("web")
    planned = new["spec"]["nodeName"]
    stage.server.remove(new)
    stage.run_controllers()
    (other,) = {"kept-1", "kept-2"} - {planned}
    stage.server.store(stage.bare("makes-it-the-fullest", "5", nodeName=other))
    stage.start_leader(datetime(2030, 1, 1, 0, 2, tzinfo=UTC))  # Two minutes after the time in the mark.
    assert (stage.run(15).homes("web"), stage.said("MoveUndone")) == ([planned], [])


def test_a_new_leader_claims_no_saving_for_a_node_whose_plan_it_does_not_know():
    stage = Stage()
    for name in "kept-1", "kept-2":
        stage.server.store(stage.bare(f"fills-{name}", "7", nodeName=name))
    stage.server.store(node("small", 2))
    stage.add("web", ["a"], minReadySeconds=10)
    assert stage.run(5).homes("web") == ["a", "small"]
    stage.start_leader(datetime(2030, 1, 1, tzinfo=UTC))
    freed = stage.run(20).status.freed
    assert (stage.homes("web"), freed.nodes, freed.hourly_saving) == (["small"], 1, 0)
    assert ["saving is not known" in message for message in stage.said("Emptied")] == [True]


def test_a_workload_with_a_replica_that_is_not_ready_is_not_touched():
    stage = Stage()
    stage.workloads.broken.add(stage.add("db", ["a", "kept-1", "kept-2"], "StatefulSet"))
    stage.server.patch(
        stage.server.objects["Pod"]["db-2"], {"status": {"phase": "Pending", "conditions": None}}
    )
    assert (stage.run(20).homes("db")[0], stage.most_held) == ("a", 0)


def slow_second_move(free_elsewhere):
    """Two pods of 500m are to go from `a` to the only two nodes with room. The second waits for the first."""
    stage = Stage()
    stage.add("web", ["a", "a"], minReadySeconds=10)
    for name in "kept-1", "kept-2":
        stage.server.store(stage.bare(f"filler-{name}", "6500m", nodeName=name))
    stage.run(5)
    (kept,) = stage.consolidation.under_way.kept_on
    if free_elsewhere:
        stage.server.store(node("roomy", 64))
    stage.server.store(stage.bare("new", "500m"))
    return stage.run(30), kept


def test_a_new_pod_keeps_out_of_the_room_of_a_move():
    stage, _ = slow_second_move(free_elsewhere=True)
    assert (stage.homes("new"), stage.homes("web")) == (["roomy"], ["kept-1", "kept-2"])


def test_a_pod_that_fits_nowhere_else_takes_the_room_of_a_move():
    stage, kept = slow_second_move(free_elsewhere=False)
    assert (stage.homes("new"), stage.homes("web"), stage.held("emptying")) == ([kept], ["a", "a"], set())
    assert "no longer has the room" in stage.said("EmptyingStopped")[0]


def test_a_pod_that_fits_only_on_the_node_that_is_being_emptied_gets_it():
    stage = Stage()
    stage.add("web", ["a"], minReadySeconds=10)
    stage.run(5).server.store(stage.bare("picky", "1", nodeSelector={"pool": "a"}))
    assert (stage.run(10).homes("picky"), len(stage.homes("web"))) == (["a"], 1)
    assert "a pending pod fits only on node a" in stage.said("MoveUndone")[0]


def test_a_replacement_that_fits_no_node_that_stays_is_not_called_unschedulable():
    stage = Stage()
    stage.add("web", ["a"])
    stage.server.store(node("empty", 64))
    stage.workloads.cpu = "16000m"  # As if a webhook raised the requests of new pods.
    assert stage.run(60).homes("web") == ["a"]
    assert ["fits no node that stays" in message for message in stage.said("MoveUndone")] == [True]
    versions = [each for _, each in stage.server.log["Pod"] if each]
    assert not [each for each in versions if "Unschedulable" in str(each.get("status"))]


def test_a_stateful_set_loses_its_next_pod_only_when_the_last_one_has_been_ready_for_long_enough():
    stage = Stage()
    stage.add("db", ["a", "a"], "StatefulSet", minReadySeconds=30)
    assert stage.run(30).homes("db").count("a") == 1
    assert stage.run(6).homes("db") == ["kept-1", "kept-2"]
