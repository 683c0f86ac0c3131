"""`stowage explain` on files: which pods, which policy, and what is said."""

import subprocess
import sys

import pytest

from testbed import node, pod, policy
from tests.offline.manifests import (
    GPU,
    WANTS_DEVICE,
    ZONE,
    claim,
    devices,
    meta,
    owned,
    served,
    storage_class,
    thing,
    workload,
)

TWO = [node("empty"), node("busy"), pod("load", "2", "8Gi", nodeName="busy")]


def test_each_pending_pod_is_judged_alone(explain):
    done = pod("done") | {"status": {"phase": "Succeeded"}}
    pods = explain.json([node("a"), pod("one", "3"), pod("two", "3"), pod("on", nodeName="a"), done])["pods"]
    assert {key: it["feasible"] for key, it in pods.items()} == {"default/one": ["a"], "default/two": ["a"]}


def test_text_ranks_nodes_and_groups_refusals(explain):
    out = explain.run([*TWO, node("small", "100m"), node("tiny", "50m"), pod("web", "1", "1Gi")]).stdout
    assert "default/web would go to empty; it fits 2 of 4 nodes" in out
    assert out.index("1  empty") < out.index("2  busy")
    assert "NodeResourcesFit" in out
    assert "2  Insufficient cpu  small, tiny" in out


def test_nearest_misses_have_figures_and_every_obstacle(explain):
    taint = [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]
    nodes = [node("far", "1"), node("node-7", "4"), node("tainted", "4", taints=taint)]
    verdict = explain.json([*nodes, pod("big", "4250m")])["pods"]["default/big"]
    assert [miss["message"] for miss in verdict["nearestMisses"]] == [
        "node-7 lacks 250m cpu (4 of 4 free)",
        "far lacks 3250m cpu (1 of 1 free)",
        "tainted lacks 250m cpu (4 of 4 free); has the taint gpu=yes:NoSchedule",
    ]
    assert verdict["nearestMisses"][0]["insufficient"] == [
        {"resource": "cpu", "requested": 4250, "used": 0, "capacity": 4000}
    ]
    assert "node-7 lacks 250m cpu" in explain.run([*nodes, pod("big", "4250m")]).stdout


def test_a_tainted_gpu_node_is_nearer_than_nodes_with_no_gpu(explain):
    tainted = node("gpu", resources={GPU: 8}, taints=[{"key": GPU, "effect": "NoSchedule"}])
    nodes = [*(node(f"cpu-{index}") for index in range(6)), tainted]
    verdict = explain.json([*nodes, pod("train", resources={GPU: 8})])["pods"]["default/train"]
    assert verdict["nearestMisses"][0]["message"] == f"gpu has the taint {GPU}:NoSchedule"


def test_a_scheduler_name_that_no_policy_has_is_pointed_out(explain):
    objects = [node("a"), policy("pack"), pod("typo", scheduler="pakc"), pod("right", scheduler="pack")]
    objects += [pod("theirs", scheduler="default-scheduler"), pod("plain")]
    assert explain.run(objects).stderr.count("No policy is called") == 1
    assert "No policy is called pakc" in explain.run(objects, "typo").stderr
    assert explain.run(objects, "right").stderr == ""
    assert explain.json(objects)["pods"]["default/typo"]["schedulerName"] == "pakc"


def test_text_does_not_grow_with_the_cluster(explain):
    nodes = [node(f"n{index}", str(1 + index % 7)) for index in range(600)]
    assert len(explain.run([*nodes, pod("web", "3")]).stdout.splitlines()) < 45
    many = explain.run([*nodes[:20], *(pod(f"p{index}", f"{index * 50}m") for index in range(300))]).stdout
    assert "300 pods, each judged alone: 141 fit, 159 fit nowhere" in many
    assert len(many.splitlines()) < 130


def test_would_be_victims_are_named(explain):
    objects = [node("a"), pod("low", "3", nodeName="a"), pod("urgent", "2", priority=10)]
    verdict = explain.json(objects)["pods"]["default/urgent"]
    assert (verdict["feasible"], verdict["preemption"]["victims"]) == ([], ["default/low"])
    assert "default/low (priority 0)" in explain.run(objects).stdout


def test_least_stranded_shows_its_figures(explain):
    nodes = [node("gpus", "8", resources={GPU: 2}), node("plain", "8")]
    objects = [
        *nodes,
        policy(strategy="LeastStranded"),
        pod("train", "4", resources={GPU: 1}, nodeName="gpus"),
    ]
    verdict = explain.json([*objects, pod("web", "3")])["pods"]["default/web"]
    assert verdict["node"] == "plain"
    assert verdict["stranding"] == {GPU: {"gpus": {"free": 1, "before": 0, "after": 1}}}
    assert "0.0 > 1.0 of 1" in explain.run([*objects, pod("web", "3")]).stdout


def test_devices_come_from_templates_and_are_shown(explain):
    objects = [node("a"), node("b"), *devices("b", 1), workload("Job", "train", pod_spec=WANTS_DEVICE)]
    verdict = explain.json(objects)["pods"]["default/train"]
    assert (verdict["feasible"], verdict["devices"][0]["device"]) == (["b"], "gpu-0")
    assert "gpu.example.com/b/gpu-0" in explain.run(objects).stdout


@pytest.mark.parametrize(
    ("scheduler", "present", "judge"),
    [
        ("packer", ["packer", "stowage"], "packer"),
        ("default-scheduler", ["packer", "stowage"], "stowage"),
        ("default-scheduler", ["packer"], "packer"),
        ("unknown", ["packer", "other"], "stowage"),
        ("stowage", ["packer"], "stowage"),
    ],
)
def test_which_of_the_inputs_policies_judges(explain, scheduler, present, judge):
    policies = [policy(name, "MostAllocated") for name in present]
    verdict = explain.json([*TWO, *policies, pod("web", "1", scheduler=scheduler)])["pods"]["default/web"]
    assert (verdict["policy"], verdict["node"]) == (judge, "busy" if judge in present else "empty")


def test_a_single_policy_option_judges_every_pod(explain):
    objects = [*TWO, policy(), pod("web", "1")]
    packer = explain.file(policy("packer", "MostAllocated"))
    assert explain.json(objects, "--policy", packer)["pods"]["default/web"]["node"] == "busy"
    configuration = explain.file(
        {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    )
    assert (
        explain.json(objects, "--policy", configuration)["pods"]["default/web"]["policy"]
        == "default-scheduler"
    )


def test_an_invalid_policy_is_not_replaced_by_the_defaults(explain):
    result = explain.json([*TWO, policy(strategy="Fullest"), pod("web")], status=1)
    assert result["pods"]["default/web"]["reason"] == "SchedulerError"
    assert "spec.scoringStrategy.type" in result["problems"][0]


def test_a_bound_pod_is_judged_without_its_own_load(explain):
    verdict = explain.json([node("a"), pod("web", "3", nodeName="a")], "default/web")["pods"]["default/web"]
    assert (verdict["boundTo"], verdict["feasible"]) == ("a", ["a"])


def test_a_gated_pod_is_judged_and_its_gates_named(explain):
    objects = [node("a"), pod("web", schedulingGates=[{"name": "example.com/quota"}])]
    assert explain.json(objects)["pods"]["default/web"]["schedulingGates"] == ["example.com/quota"]
    assert "until its gates are removed" in explain.run(objects).stdout


def test_a_nominated_pod_keeps_its_room(explain):
    nominated = pod("first", "3") | {"status": {"nominatedNodeName": "a"}}
    pods = explain.json([node("a"), nominated, pod("second", "3")])["pods"]
    assert [it["feasible"] for it in pods.values()] == [["a"], []]


@pytest.mark.parametrize(
    ("args", "keys"),
    [
        (["team/web"], ["team/web"]),
        (["web", "-n", "team"], ["team/web"]),
        (["pod/web"], ["default/web"]),
        (["-n", "team"], ["team/web", "team/api"]),
        (["deploy/api"], ["default/api"]),
        (["default/deployment/api"], ["default/api"]),
    ],
)
def test_names_and_namespaces(explain, args, keys):
    objects = [node("a"), pod("web"), pod("web", namespace="team"), workload("Deployment", "api")]
    assert list(explain.json(objects, *args)["pods"]) == keys


def test_a_missing_pod_gets_a_suggestion(explain):
    error = explain.run([node("a"), pod("web", namespace="team")], "web", status=1).stderr
    assert "no pod or workload default/web. Did you mean team/web?" in error


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job", "DaemonSet", "ReplicaSet"])
def test_a_workload_stands_for_its_pod(explain, kind):
    verdict = explain.json([node("a", "1"), node("b"), workload(kind, "web", "2")])["pods"]["default/web"]
    assert (verdict["kind"], verdict["feasible"]) == (kind, ["b"])


def test_a_deployments_pod_is_spread_with_those_of_its_replica_set(explain):
    nodes = [node(name, labels={ZONE: name}) for name in "ab"]
    replica = owned(
        pod("web-abc-1", nodeName="a", labels={"app": "web", "pod-template-hash": "abc"}), name="web-abc"
    )
    deployment = served(meta(workload("Deployment", "web", replicas=2), namespace="default"))
    scores = explain.json([*nodes, replica, deployment])["pods"]["default/web"]["scores"]
    assert scores["a"]["PodTopologySpread"] < scores["b"]["PodTopologySpread"]
    deployment["spec"]["replicas"] = 1
    assert explain.json([*nodes, replica, deployment])["pods"] == {}


def test_a_stateful_sets_claims_get_the_default_class(explain):
    only_b = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
    objects = [
        *(node(name, labels={ZONE: name}) for name in "ab"),
        storage_class() | {"allowedTopologies": only_b},
        workload("StatefulSet", "db", volumeClaimTemplates=[claim("data")]),
    ]
    assert explain.json(objects)["pods"]["default/db"]["feasible"] == ["b"]


def test_what_a_server_returned_is_not_defaulted_again(explain):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "8"}}]
    objects = [node("a"), thing("LimitRange", "big", spec={"limits": limits}), served(pod("old")), pod("new")]
    assert [it["feasible"] for it in explain.json(objects)["pods"].values()] == [["a"], []]


def test_a_dump_without_priority_classes_shows_their_values_on_its_pods(explain):
    known = served(pod("old", nodeName="a", priorityClassName="high", priority=50))
    objects = [node("a"), known, pod("low", "4", nodeName="a"), pod("new", "1", priorityClassName="high")]
    assert explain.json(objects)["pods"]["default/new"]["preemption"]["victims"] == ["default/low"]


def test_nulls_are_absent_fields(explain):
    manifest = """
kind: Pod
apiVersion: v1
metadata: {name: web, labels: null, annotations: null}
spec:
  nodeSelector: {role: ""}
  tolerations:
  affinity: {nodeAffinity: null}
  containers:
  - {name: a, resources: null}
  - {name: b, ports: null, resources: {requests: null, limits: {cpu: 3}}}
"""
    nodes = [node("a", labels={"role": None}), node("b", "2", labels={"role": ""}), node("c")]
    assert explain.json([*nodes, manifest])["pods"]["default/web"]["feasible"] == ["a"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (pod("bad", "lots"), "Pod default/bad: 'lots' is not a quantity"),
        (pod("bad", "-1"), "negative - at `$.spec.containers[0].resources.requests.cpu`"),
        (served(pod("bad", "1 core")), "at `$.spec.containers[0].resources.requests.cpu`"),
        (node("bad", memory="16GB"), "at `$.status.capacity.memory`"),
        (pod("bad", containers="main"), "got `str` - at `$.spec.containers`"),
        (pod("bad", nodeselector={}), "did you mean `nodeSelector`?"),
        (pod("bad", nodeAffinity={}), "`nodeAffinity` does not belong here"),
        (
            pod("bad", affinity={"podAntiAfinity": {}}),
            "unknown field `podAntiAfinity` - at `$.spec.affinity`",
        ),
        (pod("bad", priorityClassName="gold"), "no PriorityClass gold"),
        (pod("bad", runtimeClassName="kata"), "no RuntimeClass kata"),
        (pod("bad", **WANTS_DEVICE), "no ResourceClaimTemplate gpu"),
        (workload("Deployment", "bad", "x"), "`$.spec.template.spec.containers[0].resources.requests.cpu`"),
        (workload("Job", "bad", template=None), "Job"),
        (workload("Deployment", "bad", replicas="3"), "at `$.spec.replicas`"),
        (thing("ResourceSlice", "bad", "resource.k8s.io/v1beta1"), "apiVersion resource.k8s.io/v1 is read"),
        (thing("pod", "bad"), "only kind Pod"),
        (thing("Node.", "bad"), "only kind Node"),
        (thing("Deploymnet", "bad", "apps/v1"), "only kind Deployment"),
        (thing("Pod", ""), "no name"),
        ({"metadata": {"name": "bad"}}, "has no `kind`"),
    ],
)
def test_a_bad_object_is_named_and_stops_no_other(explain, bad, words):
    result = explain.json([node("a"), bad, pod("good")], status=1)
    assert list(result["pods"]) == ["default/good"]
    (problem,) = result["problems"]
    assert "input-1.yaml: " in problem
    assert words in problem


def test_a_node_with_an_unreadable_pod_is_not_offered(explain):
    result = explain.run([node("a"), node("b"), pod("bad", "lots", nodeName="a"), pod("web")], status=1)
    assert "it fits 1 of 1 node" in result.stdout
    assert "Its node a is left out" in result.stderr


def test_doubtful_input_gets_a_note(explain):
    notes = explain.run([pod("web", "1"), pod("web", "2")], "-f", explain.file("kind: List")).stderr
    assert "Pod default/web appears twice" in notes
    assert "input-1.yaml holds no objects" in notes
    assert "The files hold no nodes" in notes


def test_other_groups_kinds_of_the_same_name_are_passed_over(explain):
    knative = thing("Service", "web", "serving.knative.dev/v1", spec={"selector": 7})
    kinds = ("ConfigMap", "PodTemplate", "ServiceAccount", "ResourceQuota", "Role", "Secret")
    assert explain.json([node("a"), knative, *(thing(kind, "x") for kind in kinds)]) == {
        "pods": {},
        "problems": [],
    }


@pytest.mark.parametrize("cpu", ["1", "100", "lots"])
@pytest.mark.parametrize("output", ["text", "json"])
def test_users_text_stays_text_and_secrets_stay_out(explain, cpu, output):
    hostile = "[bold]\x1b[2J:smile:"
    web = meta(pod(f"web{hostile}", cpu), annotations={"note": "hunter2"})
    web["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"]}
    out = explain.run([node(f"a{hostile}"), web], "-o", output, status=int(cpu == "lots")).output
    assert "\x1b" not in out
    assert "hunter2" not in out
    assert "web[bold]" in out
    assert "[2J:smile:" in out


@pytest.mark.parametrize("command", ["explain", "simulate"])
def test_files_need_no_client_library(explain, command):
    words = [command, "-f", explain.file(node("a"), pod("web"))]
    code = f"import sys, stowage.cli.main as m; m.main({words}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"kopf", "kubernetes", "aiohttp"} & set(loaded.split())
