"""A pending DaemonSet pod that fits its node has its room kept, for just as long as that is so."""

import pytest

from testbed import node, pod, policy
from tests.core.rig import Rig
from tests.packing.builders import owned

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TAINT = {"key": "dedicated", "effect": "NoSchedule"}


def daemon(name="agent", cpu=1, kind="DaemonSet", scheduler="default-scheduler", affinity=None, **spec):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["new"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}, **(affinity or {})}
    return owned(pod(name, cpu, scheduler=scheduler, affinity=affinity, **spec), kind, name)


def backlog(*objects, **spec):
    pods = [pod(f"p{i}", 1, tolerations=[{"operator": "Exists"}], **spec) for i in range(6)]
    return Rig(policy(strategy="MostAllocated"), *pods, *objects)


@pytest.mark.parametrize("priority", [0, 1_000_000])
@pytest.mark.parametrize("node_first", [True, False])
def test_a_backlog_leaves_the_room(priority, node_first):
    rig = backlog(priority=priority)
    rig.run()
    arrivals = [node("new"), daemon(), daemon("logs")]
    rig.put(*(arrivals if node_first else arrivals[::-1]))
    assert len(rig.run(30)) == 2


def test_the_room_is_kept_once_the_node_is_ready():
    rig = Rig(node("new", taints=[TAINT]), daemon(), *(pod(f"p{i}", 1) for i in range(6)))
    assert rig.run() == {}
    rig.put(node("new"))
    assert len(rig.run(30)) == 3


@pytest.mark.parametrize(
    "stuck",
    [
        daemon(cpu=5),
        daemon(nodeSelector={"disk": "ssd"}),
        daemon(schedulingGates=[{"name": "later"}]),
        daemon(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]),
        daemon(kind="Job"),
    ],
)
def test_no_room_is_kept_for_a_pod_that_cannot_run_there_or_is_no_daemon(stuck):
    assert len(backlog(node("new"), stuck).run()) == 4


def test_room_that_will_not_do_for_both_goes_to_the_higher_priority():
    rig = backlog(node("new"), daemon("low", 2), daemon("high", 3, priority=10))
    assert len(rig.run()) == 1
    rig.drop("Pod", "default/high")
    assert len(rig.run(30)) == 1


def test_the_room_is_counted_once_when_the_pod_binds():
    rig = Rig(node("new"), daemon())
    rig.run()
    rig.put(rig.pod("agent") | {"spec": rig.pod("agent")["spec"] | {"nodeName": "new"}})
    rig.put(*(pod(f"p{i}", 1) for i in range(6)))
    assert len(rig.run()) == 3
    assert not rig.engine.cluster.daemon_room.by_pod


def test_a_daemon_of_ours_takes_its_room_behind_the_backlog():
    bound = backlog(node("new"), daemon(scheduler="stowage")).run()
    assert list(bound) == ["p0", "p1", "p2", "agent"]


@pytest.mark.parametrize(
    ("change", "placed"),
    [
        (lambda rig: rig.drop("Pod", "default/agent"), 2),
        (lambda rig: rig.put(node("new", taints=[TAINT])), 2),
        (lambda rig: rig.put(pod("other", 1, nodeName="new")), 1),
        (lambda rig: rig.put(rig.pod("agent") | {"status": {"phase": "Failed"}}), 2),
    ],
)
@pytest.mark.parametrize("edited", [False, True])
def test_the_room_is_freed_at_once_when_the_pod_goes_or_stops_fitting(change, placed, edited):
    rig = backlog(node("new"), daemon(cpu=2))
    assert len(rig.run()) == 2
    if edited:
        rig.pod("agent")["metadata"]["labels"]["edited"] = "yes"
        rig.put(rig.pod("agent"))
    change(rig)
    assert len(rig.run(11)) == placed
    assert not rig.engine.cluster.daemon_room.by_pod


def test_the_room_is_freed_when_a_pod_on_another_node_rules_it_out():
    apart = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "rival"}}}
    nodes = node("new", labels={"rack": "r"}), node("old", "100m", labels={"rack": "r"})
    rig = backlog(*nodes, daemon(affinity={"podAntiAffinity": {REQUIRED: [apart]}}))
    assert len(rig.run()) == 3
    rig.put(pod("rival", labels={"app": "rival"}, nodeName="old"))
    assert len(rig.run(11)) == 1


def test_a_deleted_node_leaves_nothing_behind():
    rig = Rig(node("new"), daemon())
    rig.run()
    rig.drop("Node", "new")
    rig.run()
    assert not rig.engine.cluster.nodes.rows
