"""Which pods may move, and how."""

import pytest

from stowage.engine.planning.movability import how_to_move
from stowage.engine.planning.plan import Blocker
from testbed import node, pod
from tests.core.rig import Rig
from tests.offline.manifests import ZONE, claim, meta, mounting, owned, volume
from tests.planning.builders import HOSTNAME, anchor, budget, nodes, plan_of, quota, readiness, service

RECREATE = {"strategy": {"type": "Recreate"}}
NO_SURGE = {"strategy": {"rollingUpdate": {"maxSurge": "0%", "maxUnavailable": 1}}}
OLD_REVISION = {"replicas": 2, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"}
LIMITED = {"resources": {"memory": "1Gi"}}
HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


def web(replicas, **fields):
    return service("web", "ab"[:replicas], **fields)


def changing(objects, index, change):
    objects[index] = change(objects[index])
    return objects


def annotated(key, value):
    return changing(web(1), -1, lambda it: meta(it, annotations={key: value}))


def with_disk(replicas, access="ReadWriteOnce", key=ZONE, **source):
    bound = meta(claim("data", volumeName="data", accessModes=[access]), namespace="default")
    return [*web(replicas, volumes=mounting("data")), bound, volume("data", key, "a", **source)]


def sharing_a_disk(access):
    return [*with_disk(2, access), pod("backup", nodeName="a", volumes=mounting("data"))]


def with_node_name(objects):
    """The last owner comes just before the one pod."""
    objects[-2]["spec"]["template"]["spec"]["nodeName"] = "a"
    return objects


def one_of_three_not_ready(**spec):
    objects = service("web", "abb", kind="StatefulSet", spec=spec)
    return changing(objects, -1, lambda it: it | readiness(False))


CASES = {
    "one replica": (web(1), "surge"),
    "recreate": (web(2, spec=RECREATE), "evict"),
    "recreate, one replica": (web(1, spec=RECREATE), "only-replica"),
    "no surge, one replica": (web(1, spec=NO_SURGE), "only-replica"),
    "stateful": (web(2, kind="StatefulSet"), "evict"),
    "stateful, one replica": (web(1, kind="StatefulSet"), "only-replica"),
    "stateful, peer not ready": (
        changing(web(2, kind="StatefulSet"), -1, lambda it: it | readiness(False)),
        "only-replica",
    ),
    "stateful, in order, one not ready": (one_of_three_not_ready(), "not-ready"),
    "stateful, in parallel, one not ready": (one_of_three_not_ready(podManagementPolicy="Parallel"), "evict"),
    "template with a nodeName": (with_node_name(web(1)), "node-name"),
    "deployment unknown": (web(1)[1:], "only-replica"),
    "not ready": (changing(web(1), -1, lambda it: it | readiness(False)), "not-ready"),
    "rollout": (web(2, status=OLD_REVISION), "rollout"),
    "change not yet seen": (
        changing(web(2, status={"observedGeneration": 1}), 0, lambda it: meta(it, generation=2)),
        "rollout",
    ),
    "stateful rollout": (web(2, kind="StatefulSet", status=OLD_REVISION), "rollout"),
    "stateful rollout over": (
        web(2, kind="StatefulSet", status=OLD_REVISION | {"updatedReplicas": 2}),
        "evict",
    ),
    "budget with room": ([*web(2), budget("x", "web", 1)], "surge"),
    "budget without": ([*web(2), budget("x", "web", 0)], "budget"),
    "empty selector": ([*web(2), budget("x", "web", 0) | {"spec": {"selector": {}}}], "budget"),
    "two budgets": ([*web(2), budget("x", "web", 1), budget("y", "web", 1)], "several-budgets"),
    "quota with room": ([*web(1), quota({"cpu": "2"}, {"cpu": "1"})], "surge"),
    "quota of cpu": ([*web(1), quota({"requests.cpu": "1999m"}, {"requests.cpu": "1"})], "only-replica"),
    "quota of pods": ([*web(1), quota({"count/pods": "1"}, {"count/pods": "1"})], "only-replica"),
    "quota of limits": (
        [*web(1, **LIMITED), quota({"limits.memory": "1.5Gi"}, {"limits.memory": "1Gi"})],
        "only-replica",
    ),
    "quota full, two replicas": ([*web(2), quota({"pods": "2"}, {"pods": "2"})], "evict"),
    "quota exceeded": ([*web(2), quota({"pods": "1"}, {"pods": "2"})], "quota"),
    "quota of another class": ([*web(1), quota({"pods": "0"}, {"pods": "0"}, scopeSelector=HIGH)], "surge"),
    "quota of its class": (
        [*web(1, priorityClassName="high"), quota({"pods": "1"}, {"pods": "1"}, scopeSelector=HIGH)],
        "only-replica",
    ),
    "quota of best effort": ([*web(1), quota({"pods": "0"}, {"pods": "0"}, scopes=["BestEffort"])], "surge"),
    "shared disk": (with_disk(1, "ReadWriteMany"), "surge"),
    "single-writer disk": (with_disk(1), "only-replica"),
    "single-writer disk, kept attached": (sharing_a_disk("ReadWriteOnce"), "volume-pinned"),
    "shared disk, kept attached": (sharing_a_disk("ReadWriteMany"), "surge"),
    "disk of one node": (with_disk(2, key=HOSTNAME), "volume-pinned"),
    "local disk": (with_disk(2, local={"path": "/data"}), "volume-pinned"),
    "do not disrupt": (annotated("karpenter.sh/do-not-disrupt", "true"), "do-not-disrupt"),
    "gang": (annotated("scheduling.stowage.io/gang-size", "1"), "gang"),
    "job": ([owned(pod("web-0", nodeName="a"), "Job")], "job"),
    "workflow": ([owned(pod("web-0", nodeName="a"), "Workflow")], "unknown-controller"),
    "bare": ([pod("web-0", nodeName="a")], "ownerless"),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_how_a_pod_may_move(objects, expected):
    cluster = Rig(*nodes("ab"), *objects).engine.cluster
    found = how_to_move(cluster, cluster.pods.placed["default/web-0"])
    assert (found.reason if isinstance(found, Blocker) else found) == expected


FARGATE = node("a", labels={"eks.amazonaws.com/compute-type": "fargate"})
PROTECTED = meta(node("a"), annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})
CONTROL_PLANE = node("a", labels={"node-role.kubernetes.io/control-plane": ""})


def daemon(annotation, value):
    return meta(owned(pod("agent", nodeName="a"), "DaemonSet", "agent"), annotations={annotation: value})


@pytest.mark.parametrize(
    ("home", "reason"),
    [
        ([FARGATE], "virtual-node"),
        ([PROTECTED], "protected-node"),
        ([CONTROL_PLANE], "control-plane"),
        ([node("a"), daemon("karpenter.sh/do-not-disrupt", "true")], "do-not-disrupt"),
    ],
)
def test_nodes_that_are_not_emptied(plan, simulate, home, reason):
    others = [node("b"), anchor("b")]
    result = plan.json([*home, *others, *web(1)])
    assert result["moves"] == []
    assert [each["reason"] for each in result["staying"]["a"]] == [reason]
    assert simulate.json([*home, *others, *web(1)], "--repack")["staying"]["default/web-0"] == reason
    assert plan.json([*home, *others])["alreadyEmpty"] == []


def test_cluster_autoscaler_overlooks_its_annotation_on_a_daemonsets_pod():
    unsafe = daemon("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
    assert plan_of(Rig(*nodes("ab"), unsafe, anchor("b"), *web(1))).drains


@pytest.mark.parametrize(
    "target",
    [
        FARGATE,
        node("a", unschedulable=True),
        node("a", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]),
        node("a", taints=[{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]),
    ],
)
def test_even_a_pod_that_tolerates_all_is_not_moved_to_a_node_that_may_not_last(target):
    tolerant = service("web", "b", tolerations=[{"operator": "Exists"}])
    assert plan_of(Rig(node("a"), anchor("a"), node("b"), *tolerant)).drains
    assert not plan_of(Rig(target, anchor("a"), node("b"), *tolerant)).drains
