"""When nodes are emptied, how many at once, and what keeps a cluster from churning."""

from datetime import UTC, datetime

import pytest

from stowage.model.policy import PolicySpec, doubts
from stowage.model.policy_consolidation import Consolidation, Window
from testbed import node, policy
from tests.consolidation.stage import Stage


def test_a_node_must_have_been_worth_emptying_for_the_whole_time():
    stage = Stage(consolidateAfter="2m")
    stage.add("web", ["a"])
    assert stage.run(100).status.state == "Waiting"
    guest = stage.server.store(stage.bare("guest", "1", nodeName="a"))
    assert stage.run(15).status.state == "Settled"
    stage.server.remove(guest)
    assert stage.run(115).homes("web") == ["a"]
    assert stage.run(25).held("emptied") == {"a"}


@pytest.mark.parametrize(
    ("settings", "most"), [({}, 2), ({"maxNodesPercent": 25}, 5), ({"maxNodesPercent": 25, "maxNodes": 3}, 3)]
)
def test_only_so_many_nodes_are_emptied_at_once(settings, most):
    stage = Stage(**settings)
    for number in range(19):
        stage.add(f"app{number}", [f"n{number}"])
    assert (len(stage.run(20).held("emptied")), stage.most_held) == (19, most)


def test_only_selected_nodes_are_emptied():
    others = {"key": "pool", "operator": "NotIn", "values": ["b"]}
    stage = Stage(nodeSelector={"matchExpressions": [others]})
    stage.add("web", ["a"])
    stage.add("api", ["b"])
    assert stage.run(10).held("emptied") == {"a"}


def test_nothing_is_begun_outside_a_window():
    stage = Stage(windows=[{"days": ["Mon"], "start": "13:01", "end": "14:00", "timeZone": "Europe/Berlin"}])
    stage.add("web", ["a"])
    assert "windows" in stage.run(59).status.message
    assert stage.run(5).held("emptied") == {"a"}


@pytest.mark.parametrize(
    ("day", "hour", "is_open"),
    [(11, 21, False), (11, 22, True), (12, 5, True), (12, 6, False), (12, 23, False), (11, 5, False)],
)
def test_a_window_over_midnight_belongs_to_the_day_on_which_it_opens(day, hour, is_open):
    friday_night = Window(days=["Fri"], start="22:00", end="06:00")
    assert Consolidation(windows=[friday_night]).is_open(datetime(2030, 1, day, hour, tzinfo=UTC)) == is_open


def test_a_dry_run_says_once_what_it_would_do_and_writes_nothing():
    stage = Stage(dryRun=True)
    stage.add("web", ["a"])
    versions = sum(map(len, stage.run(0.1).server.log.values()))
    status = stage.run(30).status
    assert (status.state, status.next, status.possible.moves) == ("DryRun", ["a"], 1)
    assert stage.said("WouldEmpty") == ["Dry run: moving 1 pod(s) would save an estimated $140 a month"]
    assert sum(map(len, stage.server.log.values())) == versions


def test_a_node_with_another_schedulers_pod_is_not_begun():
    stage = Stage()
    stage.add("web", ["a"])
    stage.server.store(stage.bare("theirs", "1", nodeName="a", scheduler="default-scheduler"))
    assert [each.reason for each in stage.run(10).status.blockers if "theirs" in each.message] == [
        "other-scheduler"
    ]
    assert (stage.homes("web"), stage.most_held) == (["a"], 0)


def test_a_moved_pod_stays_for_an_hour():
    stage = Stage()
    stage.add("web", ["a"])
    (home,) = stage.run(10).homes("web")
    # The load swings: the emptied node is refilled, and the pod is left alone on its new one.
    stage.server.store(stage.bare("guest", "1", nodeName="a"))
    for name in "kept-1", "kept-2":
        stage.server.remove(stage.server.objects["Pod"][f"anchor-{name}"])
    stage.server.store(node("b", 4))
    stage.server.store(stage.bare("anchor-b", "1", nodeName="b"))
    stage.now += 3500
    assert stage.run(10).homes("web") == [home]
    stage.now += 100
    assert stage.run(10).homes("web") != [home]


def test_a_node_is_begun_again_at_once_after_consolidation_was_switched_off_for_a_moment():
    stage = Stage()
    stage.add("web", ["a"], minReadySeconds=10)
    stage.run(5).configure(enabled=False)
    while stage.held("emptying"):
        stage.run(0.01)
    assert stage.consolidation.drains_of("stowage")
    stage.configure()
    assert stage.run(20).held("emptied") == {"a"}


def test_a_strategy_that_spreads_is_doubted():
    spec = policy(strategy="LeastAllocated", consolidation={"enabled": True})["spec"]
    assert "consolidation" in doubts(PolicySpec.model_validate(spec))[0]
