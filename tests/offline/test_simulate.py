"""`stowage simulate` on files."""

import os
import subprocess
import sys
from collections import Counter
from itertools import chain
from random import Random

import pytest

from stowage.model.selectors import BadSelector
from stowage.offline.selector_text import parse_selector
from testbed import node, pod, policy
from tests.offline.manifests import (
    GPU,
    WANTS_DEVICE,
    ZONE,
    claim,
    devices,
    meta,
    mounting,
    owned,
    served,
    storage_class,
    thing,
    volume,
    workload,
)

HOSTNAME = "kubernetes.io/hostname"
PACKER = policy(strategy="MostAllocated")


def test_a_daemon_set_listed_after_a_backlog_has_its_room_kept(simulate):
    objects = [node("a", "4"), workload("Job", "backlog", parallelism=4), workload("DaemonSet", "agent")]
    result = simulate.json(objects)
    assert result["placements"]["default/agent-a"] == "a"
    assert list(result["unplaced"]) == ["default/backlog-3"]


def test_pods_go_by_priority_then_input_order(simulate):
    result = simulate.json([node("a"), pod("z", "2"), pod("y", "2"), pod("urgent", "2", priority=5)])
    assert list(result["placements"].items()) == [
        ("default/urgent", "a"),
        ("default/z", "a"),
        ("default/y", None),
    ]
    assert result["unplaced"]["default/y"].startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert result["evicted"] == {}


def test_a_pod_that_waits_for_a_later_one_is_placed(simulate):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "db"}}}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    objects = [node("a"), node("b"), pod("web", affinity=near), pod("db", labels={"app": "db"})]
    placed = simulate.json(objects)["placements"]
    assert placed["default/web"] == placed["default/db"] is not None


def test_gated_pods_and_missing_claims_are_left_over_with_reasons(simulate):
    missing = pod("device", resourceClaims=[{"name": "x", "resourceClaimName": "absent"}])
    objects = [
        node("a"),
        pod("gated", schedulingGates=[{"name": "quota"}]),
        pod("disk", volumes=mounting("no")),
    ]
    reasons = simulate.json([*objects, missing])["unplaced"]
    assert "gates: quota" in reasons["default/gated"]
    assert '"no" not found' in reasons["default/disk"]
    assert "absent" in reasons["default/device"]


def test_only_the_replicas_that_are_lacking_are_added(simulate):
    deployment = served(meta(workload("Deployment", "web", replicas=3), namespace="default"))
    replica_set = owned(workload("ReplicaSet", "web-abc", replicas=3), "Deployment", "web")
    objects = [
        node("a", "32"),
        node("b", "32"),
        node("tainted", taints=[{"key": "x", "effect": "NoSchedule"}]),
        deployment,
        replica_set,
        owned(pod("web-abc-x", nodeName="a", labels={"app": "web"}), name="web-abc"),
        workload("StatefulSet", "db", replicas=3),
        owned(pod("db-1", nodeName="a", labels={"app": "db"}), "StatefulSet", "db"),
        workload("Job", "batch", parallelism=4, completions=5) | {"status": {"succeeded": 3}},
        workload("Job", "paused", suspend=True),
        workload("DaemonSet", "agent"),
        owned(pod("agent-x", nodeName="a", labels={"app": "agent"}), "DaemonSet", "agent"),
    ]
    placed = simulate.json(objects)["placements"]
    names = ["web-0", "web-1", "db-0", "db-2", "batch-0", "batch-1", "agent-b"]
    assert list(placed) == [f"default/{name}" for name in names]
    assert all(placed.values())
    assert placed["default/agent-b"] == "b"


def test_absurd_replicas_are_refused(simulate):
    error = simulate.run([node("a"), workload("Deployment", "web", replicas=10**9)], status=1).stderr
    assert "Deployment default/web: the workloads lack more than the limit of 300,000 pods" in error


def test_preemption_is_carried_out(simulate):
    running = [pod("low", "2", nodeName="a"), pod("mid", "2", nodeName="a", priority=5)]
    objects = [node("a"), *running, pod("urgent", "2", priority=9), pod("late", "1")]
    result = simulate.json(objects)
    assert result["placements"] == {"default/urgent": "a", "default/late": None}
    assert result["evicted"] == {"default/low": {"node": "a", "by": "default/urgent"}}
    assert "For default/urgent, on a." in simulate.run(objects).stdout


def test_an_eviction_draws_on_its_disruption_budget(simulate):
    guarded = [pod(f"db-{name}", "4", nodeName=name, labels={"app": "db"}) for name in "ab"]
    spec, status = {"selector": {"matchLabels": {"app": "db"}}}, {"disruptionsAllowed": 1}
    budget = thing("PodDisruptionBudget", "db", "policy/v1", spec=spec, status=status)
    urgent = [pod(f"urgent-{index}", "4", priority=9) for index in range(2)]
    objects = [*map(node, "abc"), *guarded, pod("plain", "4", nodeName="c", priority=5), budget, *urgent]
    assert [key[:10] for key in simulate.json(objects)["evicted"]] == ["default/db", "default/pl"]


def test_no_static_volume_goes_to_two_claims(simulate):
    volumes = [volume(f"pv-{name}", HOSTNAME, name, storageClassName="disk") for name in "ab"]
    stateful = workload("StatefulSet", "db", replicas=3, volumeClaimTemplates=[claim("data")])
    objects = [
        *map(node, "abc"),
        storage_class(provisioner="kubernetes.io/no-provisioner"),
        *volumes,
        stateful,
    ]
    assert Counter(simulate.json(objects)["placements"].values()) == {"a": 1, "b": 1, None: 1}


@pytest.mark.parametrize("mode", ["WaitForFirstConsumer", "Immediate"])
def test_provisioned_volumes_count_against_attach_limits(simulate, mode):
    driver = {"name": "disk.example.com", "nodeID": "a", "topologyKeys": [ZONE], "allocatable": {"count": 2}}
    objects = [
        node("a", labels={ZONE: "one"}),
        thing("CSINode", "a", "storage.k8s.io/v1", spec={"drivers": [driver]}),
        storage_class(mode=mode),
        workload("StatefulSet", "db", replicas=3, volumeClaimTemplates=[claim("data")]),
    ]
    assert list(simulate.json(objects)["placements"].values()) == ["a", "a", None]


def test_no_device_is_given_twice(simulate):
    objects = [
        node("a"),
        node("b"),
        *devices("b", 2),
        workload("Job", "train", pod_spec=WANTS_DEVICE, parallelism=3),
    ]
    assert list(simulate.json(objects)["placements"].values()) == ["b", "b", None]


def deployed(manifest):
    """A running pod, after a Deployment and a ReplicaSet of its own."""
    name, namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
    owners = workload("Deployment", name), owned(workload("ReplicaSet", name), "Deployment", name)
    return [*(meta(each, namespace=namespace) for each in owners), owned(manifest, name=name)]


def spread_out(count=4):
    pods = (pod(f"p{index}", "1", nodeName=f"n{index}", labels={"n": str(index)}) for index in range(count))
    return [*(node(f"n{index}", "8") for index in range(count)), *chain.from_iterable(map(deployed, pods))]


def test_repack_frees_nodes_and_says_what_that_takes(simulate):
    daemons = [owned(pod(f"d{index}", "100m", nodeName=f"n{index}"), "DaemonSet") for index in range(4)]
    objects = [*spread_out(), *daemons, PACKER]
    result = simulate.json(objects, "--repack")
    assert (result["today"]["nodesUsed"], result["nodesUsed"], len(result["moved"])) == (4, 1, 3)
    assert result["resources"]["cpu"] == {
        "allocatable": 32000,
        "requested": 4400,
        "onEmptyNodes": 24000,
        "utilization": 0.5125,
        "stranded": 0,
    }
    out = simulate.run(objects, "--repack").stdout
    assert "stowage frees 3 nodes, with 24 cpu, 48Gi memory. That saves $701 a month." in out
    assert "turnover" in out
    assert "autoscaler" in out


def test_pods_that_stay(simulate):
    def running(name, **spec):
        return owned(pod(name, nodeName="a", **spec))

    objects = [
        node("a", labels={ZONE: "one"}),
        owned(running("daemon"), "DaemonSet"),
        owned(running("static"), "Node"),
        pod("bare", nodeName="a"),
        meta(running("karpenter"), annotations={"karpenter.sh/do-not-disrupt": "true"}),
        meta(running("unsafe"), annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
        running("host", volumes=[{"name": "x", "hostPath": {"path": "/data"}}]),
        *(running(name, volumes=mounting(name)) for name in ("local", "zonal", "unknown")),
        *(claim(name, volumeName=name) for name in ("local", "zonal")),
        volume("local", HOSTNAME, "a"),
        volume("zonal", ZONE, "one"),
    ]
    result = simulate.json(objects, "--repack")
    assert result["placements"] == {"default/zonal": "a"}
    assert {key.removeprefix("default/"): why for key, why in result["staying"].items()} == {
        "daemon": "daemonset",
        "static": "static",
        "bare": "ownerless",
        "karpenter": "do-not-disrupt",
        "unsafe": "do-not-disrupt",
        **dict.fromkeys(["host", "local", "unknown"], "volume-pinned"),
    }


def test_namespace_and_selector_limit_what_moves(simulate):
    objects = [*spread_out(), *deployed(pod("p", nodeName="n0", namespace="team", labels={"n": "1"}))]
    assert list(simulate.json(objects, "--repack", "-n", "team")["placements"]) == ["team/p"]
    limited = simulate.json(objects, "--repack", "-n", "default", "-l", "n in (1, 2),n!=2")
    assert list(limited["placements"]) == ["default/p1"]
    assert "need --repack" in simulate.run(objects, "-l", "n=1", status=2).stderr


@pytest.mark.parametrize(
    ("text", "matches"),
    [("", True), ("a", True), ("!a", False), ("a==1, !b", True), ("a notin (1,2)", False), ("x.io/y=", True)],
)
def test_selector_syntax(text, matches):
    assert parse_selector(text).matches({"a": "1", "x.io/y": ""}) is matches


@pytest.mark.parametrize("text", ["a=1,", "a b", "a in 1", "=1", "a=1=2"])
def test_bad_selectors(text):
    with pytest.raises(BadSelector):
        parse_selector(text)


def test_what_no_pod_fits_beside_is_stranded(simulate):
    objects = [node("a", "4", "4Gi"), pod("one", "1", "4Gi"), pod("two", "1", "4Gi")]
    assert simulate.json(objects)["resources"]["cpu"]["stranded"] == 3000
    assert "1  Insufficient memory.\n" in simulate.run(objects).stdout


def test_a_repack_frees_the_devices_of_the_pods_that_it_moves(simulate):
    held = {
        "allocation": {
            "devices": {
                "results": [{"request": "one", "driver": "gpu.example.com", "pool": "a", "device": "gpu-0"}]
            }
        },
        "reservedFor": [{"resource": "pods", "name": "train", "uid": "uid-train"}],
    }
    device_class, template, on_a = devices("a", 1)
    taken = thing("ResourceClaim", "taken", "resource.k8s.io/v1", spec=template["spec"]["spec"], status=held)
    train = pod("train", "1", nodeName="a", resourceClaims=[{"name": "gpu", "resourceClaimName": "taken"}])
    objects = [node("a", unschedulable=True), node("b"), device_class, on_a, devices("b", 1)[2], taken]
    peer = pod("peer", nodeName="b", nodeSelector={HOSTNAME: "b"})
    result = simulate.json([*objects, served(owned(train)), owned(peer)], "--repack")
    assert result["placements"] == {"default/train": "b", "default/peer": "b"}
    gpus = result["resources"]["deviceclass.resource.kubernetes.io/gpu"]
    assert (gpus["requested"], gpus["onEmptyNodes"]) == (1, 1)


def test_a_pod_that_fits_nowhere_else_stays_and_evicts_nobody(simulate):
    objects = [node("a"), node("cordoned", unschedulable=True), pod("bare", "3", nodeName="a")]
    out = simulate.run(
        [*objects, *deployed(pod("web", "3", nodeName="cordoned", priority=9))], "--repack"
    ).stdout
    assert "stowage saves nothing." in out
    assert "every running pod has a node: 1 under stowage." in out
    assert "evicted" not in out


def test_a_victim_of_a_pending_pod_does_not_undo_the_repack(simulate):
    urgent = pod("urgent", "8", priority=9)
    objects = [node("n0", "8"), node("n1", "8", unschedulable=True), urgent]
    result = simulate.json([*objects, *deployed(pod("web", "1", nodeName="n1"))], "--repack")
    assert result["stayed"] == []
    assert result["placements"] == {"default/web": None, "default/urgent": "n0"}
    assert result["evicted"] == {"default/web": {"node": "n0", "by": "default/urgent"}}


def test_a_pod_that_was_left_in_place_and_then_evicted_has_no_node(simulate):
    urgent = pod("urgent", "4", priority=9, tolerations=[{"operator": "Exists"}])
    objects = [node("a", unschedulable=True), *deployed(pod("web", "1", nodeName="a")), urgent]
    result = simulate.json(objects, "--repack")
    assert result["placements"] == {"default/web": None, "default/urgent": "a"}
    assert "evicted" in result["unplaced"]["default/web"]


def test_no_saving_is_claimed_while_evicted_pods_have_no_node(simulate):
    """The victim's replacement would need the node that seems to be freed."""
    running = [*deployed(pod("web", "1", nodeName="small")), pod("bare", "3", nodeName="large")]
    objects = [node("small", "4"), node("large", "8"), *running, pod("urgent", "7", priority=9), PACKER]
    out = simulate.run(objects, "--repack").stdout
    assert "stowage has no saving to show: its cost leaves out 1 evicted pod." in out
    assert "saves" not in out


def test_a_saving_names_what_the_nodes_in_use_have_more_of(simulate):
    gpu_node = node("gpu", "8", "16Gi", resources={GPU: 1}, unschedulable=True)
    larger = node("gpus", "8", "16Gi", resources={GPU: 2})
    train = deployed(pod("train", "1", nodeName="gpu", resources={GPU: 1}))
    objects = [gpu_node, larger, *train, *spread_out(8), PACKER]
    out = " ".join(simulate.run(objects, "--repack").stdout.split())
    assert "memory, but the nodes that it uses have 1 more nvidia.com/gpu. That saves" in out


def test_policies_run_side_by_side(simulate):
    files = [simulate.file(policy()), simulate.file(PACKER), simulate.file(policy("mine"))]
    result = simulate.json(spread_out(), "--repack", "--compare", *(f"--policy={path}" for path in files))
    assert {run["policy"]: run["nodesUsed"] for run in result["runs"]} == {
        files[0]: 4,
        files[1]: 1,
        "mine": 4,
        "kube-scheduler's MostAllocated": 1,
        "kube-scheduler, tuned": 1,
        "LeastAllocated": 4,
        "MostAllocated": 1,
        "RequestedToCapacityRatio": 1,
        "LeastStranded": 1,
    }


def gpu_cluster(pods):
    lots = Random(1)
    nodes = [node(f"n{index}", "32", "128Gi", resources={GPU: lots.choice([0, 2, 8])}) for index in range(20)]
    asks = [(lots.choice(["2", "6", "14"]), lots.choice([0, 1, 1, 4])) for _ in range(pods)]
    tasks = [pod(f"p{index}", cpu, resources={GPU: gpus}) for index, (cpu, gpus) in enumerate(asks)]
    return [policy(strategy="LeastStranded"), *nodes, *tasks]


def test_no_decision_knows_of_a_later_pod(simulate):
    early, late = (simulate.json(gpu_cluster(pods))["placements"] for pods in (30, 90))
    assert early == {key: late[key] for key in early}


def test_no_node_is_overcommitted_and_the_figures_add_up(simulate):
    objects = gpu_cluster(120)
    result, taken = simulate.json(objects), Counter()
    for each in objects[21:]:
        asked = each["spec"]["containers"][0]["resources"]["requests"]
        taken[result["placements"][f"default/{each['metadata']['name']}"]] += int(asked[GPU])
    assert all(taken[it["metadata"]["name"]] <= int(it["status"]["allocatable"][GPU]) for it in objects[1:21])
    assert result["resources"][GPU]["requested"] == taken.total() - taken[None]


def test_the_output_does_not_depend_on_the_hash_seed(simulate):
    path = simulate.file(
        *gpu_cluster(80), workload("Deployment", "web", replicas=9), pod("big", "30", priority=1)
    )
    command = [sys.executable, "-c", "from stowage.cli.main import main; main()", "simulate", "-f", path]
    first, second = (
        subprocess.check_output(
            [*command, "--compare", "-o", "json"], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_the_page_is_self_contained_and_escaped(simulate, tmp_path):
    hostile = '"><script>alert(1)<'
    page = tmp_path / "page.html"
    objects = [
        node(hostile, resources={f"x.io/{hostile}": 1}),
        node("b"),
        pod("web", "1"),
        pod(hostile, "99"),
    ]
    simulate.run(objects, "--compare", "--html", str(page))
    html = page.read_text()
    assert html.count("<a title=") == 2 * 6
    assert "&lt;script&gt;" in html
    assert not any(mark in html for mark in ("<script", "src=", "href=", "url(", "@import"))
