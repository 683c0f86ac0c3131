"""`explain` and `simulate` against a real API server: its defaulting, and reading it with few rights."""

import json
from random import Random

import msgspec
import pytest
from click.testing import CliRunner

from e2e.versions import parity
from stowage.cli.main import main
from stowage.model.pod import PODS, decode_containers
from stowage.model.quantity import amounts
from stowage.model.taints import Taint, tolerated
from stowage.offline import documents
from stowage.offline.inventory import Inventory
from testbed import ApiError, node, pod, policy, wait_for
from tests.offline.manifests import claim, meta, storage_class, thing, workload

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

TAINTS = [
    Taint(key, effect)
    for key in ("x", "sandbox", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    for effect in ("NoSchedule", "NoExecute")
]
LIMITS = [
    {
        "type": "Container",
        "max": {"cpu": "4"},
        "defaultRequest": {"memory": "64Mi"},
        "min": {"ephemeral-storage": "1Mi"},
    }
]
CLASSES = [
    thing("Namespace", "limited"),
    meta(thing("LimitRange", "limits", spec={"limits": LIMITS}), namespace="limited"),
    thing("PriorityClass", "usual", "scheduling.k8s.io/v1", value=7, globalDefault=True),
    thing("PriorityClass", "polite", "scheduling.k8s.io/v1", value=90, preemptionPolicy="Never"),
    thing(
        "RuntimeClass",
        "sandbox",
        "node.k8s.io/v1",
        handler="sandbox",
        overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        scheduling={
            "nodeSelector": {"sandbox": "yes"},
            "tolerations": [{"key": "sandbox", "operator": "Exists"}],
        },
    ),
    storage_class(),
]


def random_pod(lots):
    def maybe(**fields):
        return {key: value for key, value in fields.items() if lots.random() < 0.4}

    def container(name, port):
        limits = maybe(cpu="1500m", memory="1Gi", **{"nvidia.com/gpu": 1, "hugepages-2Mi": "4Mi"})
        resources = maybe(requests=maybe(cpu=0.25, memory="100M")) | {"limits": limits}
        return {
            "name": name,
            "image": "app",
            "resources": resources,
            **maybe(ports=[{"containerPort": port}]),
        }

    term = {"topologyKey": "zone", "labelSelector": {}} | maybe(
        matchLabelKeys=["rev", "no"], mismatchLabelKeys=["app"]
    )
    side = {REQUIRED: [term], PREFERRED: [{"weight": 5, "podAffinityTerm": term}]}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    tolerations = [
        {"operator": "Exists"},
        {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"},
        {"key": "x"},
    ]
    spec = maybe(
        initContainers=[container(f"init{i}", 90 + i) | maybe(restartPolicy="Always") for i in range(2)],
        resources=maybe(requests=maybe(cpu="7", memory="5Gi")) | {"limits": maybe(cpu="20", memory="9Gi")},
        hostNetwork=True,
        priorityClassName=lots.choice(["polite", "system-node-critical", ""]),
        runtimeClassName="sandbox",
        affinity=maybe(podAffinity=side, podAntiAffinity=side),
        topologySpreadConstraints=[spread | maybe(matchLabelKeys=["rev"])],
        tolerations=[lots.choice(tolerations)],
        nodeSelector=None,
        schedulerName="",
    )
    spec["containers"] = [container(f"c{i}", 80 + i) for i in range(lots.randint(1, 2))]
    metadata = {"name": "web", "labels": {"app": "web", "rev": "2"}} | maybe(namespace="limited")
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def admitted(*objects):
    inventory = Inventory(documents.parse(json.dumps(objects).encode(), "test"))
    assert not inventory.problems
    return inventory


def meaning(record):
    rules = record.rules
    tolerates = tuple(tolerated(taint, rules.tolerations) for taint in TAINTS)
    spreading = tuple(
        msgspec.structs.replace(it, selector=it.selector_for(record.labels)) for it in rules.spreading
    )
    rules = msgspec.structs.replace(rules, tolerations=tolerates, spreading=spreading)
    demand = record.demand
    if demand.containers:  # They are kept as JSON, in which one quantity has several spellings.
        stated = decode_containers(demand.containers)
        requests = [
            (it.name, amounts(it.resources.requests) if it.resources else {})
            for it in stated.init + stated.regular
        ]
        demand = msgspec.structs.replace(demand, containers=requests)
    return record.key, record.scheduler_name, record.priority, record.may_preempt, demand, rules


@parity
def test_manifests_are_defaulted_as_the_api_server_does(private_cluster):
    api = private_cluster.api
    for each in CLASSES:
        api.create(each)

    def ready():
        stored = api.create(pod("probe", namespace="limited", runtimeClassName="sandbox"), dryRun="All")[
            "spec"
        ]
        return stored["priority"] == 7 and stored["containers"][0]["resources"]

    wait_for(ready, "admission to see the classes")
    lots, compared = Random(3), 0
    for _ in range(400):
        manifest = random_pod(lots)
        try:
            stored = api.create(manifest, dryRun="All")
        except ApiError as error:
            assert error.status in (403, 422)
            continue
        (ours,) = admitted(*CLASSES, manifest).records(PODS)
        assert meaning(ours) == meaning(PODS.decode(json.dumps(stored).encode())), manifest
        compared += 1
    assert compared > 200
    stored = api.create(claim("data"), dryRun="All")["spec"]["storageClassName"]
    assert (
        admitted(*CLASSES, claim("data")).of("PersistentVolumeClaim")["default/data"].record.storage_class
        == stored
    )
    private_cluster.reset()


@pytest.fixture(scope="module")
def reader(private_cluster):
    """Makes a kubeconfig that may only list, and only in these API groups."""

    def make(name, groups, resources=("*",)):
        api, rbac = private_cluster.api, "rbac.authorization.k8s.io"
        rules = [{"apiGroups": groups, "resources": resources, "verbs": ["list"]}]
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
        role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
        api.create(thing("ServiceAccount", name))
        api.create(thing("ClusterRole", name, f"{rbac}/v1", rules=rules))
        api.create(thing("ClusterRoleBinding", name, f"{rbac}/v1", subjects=subjects, roleRef=role))
        token = private_cluster.token(name, "default")

        def granted():
            review = {"spec": {"resourceAttributes": {"verb": "list", "resource": "nodes"}}}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            return private_cluster.client(token).request("POST", path, review)["status"]["allowed"]

        wait_for(granted, "the role to take effect")
        return ["--kubeconfig", str(private_cluster.kubeconfig(token))]

    return make


def run(*words, stdin=None):
    return CliRunner().invoke(main, [*words, "-o", "json"], input=stdin, catch_exceptions=False)


def test_the_live_cluster_is_read_with_the_right_to_list_alone(private_cluster, reader):
    api, access = private_cluster.api, reader("lister", ["*"])
    pods = [pod("load", "2", nodeName="busy"), pod("web", "1"), workload("Deployment", "api", replicas=2)]
    api.create_all([node("empty"), node("busy"), policy(strategy="MostAllocated"), *pods])

    live = json.loads(run("explain", *access, "--context", "testbed").stdout)
    assert {key: it["node"] for key, it in live["pods"].items()} == {"default/web": "busy"}
    for form in ("yaml", "json"):
        dump = private_cluster.kubectl("get", "nodes,pods,schedulingpolicies", "-A", "-o", form).stdout
        assert json.loads(run("explain", "-f", "-", stdin=dump).stdout) == live
    assert (
        json.loads(run("explain", "deploy/api", *access).stdout)["pods"]["default/api"]["kind"]
        == "Deployment"
    )
    added = run("explain", "new", "--live", "-f", "-", *access, stdin=json.dumps(pod("new", "3")))
    assert json.loads(added.stdout)["pods"]["default/new"]["feasible"] == ["empty"]

    placements = json.loads(run("simulate", *access).stdout)["placements"]
    assert {"default/web", "default/api-0", "default/api-1"} <= {
        key for key, where in placements.items() if where
    }
    assert "nodeName" not in api.get("Pod", "web")["spec"]
    private_cluster.reset()


def test_a_missing_right_is_named(reader):
    result = run("explain", *reader("narrow", [""], ["nodes"]))
    assert result.exit_code == 1
    assert "list" in result.stderr
    assert "schedulingpolicies" in result.stderr


def test_the_operators_own_rights_are_enough(private_cluster):
    result = run("simulate", "--kubeconfig", str(private_cluster.kubeconfig(private_cluster.token())))
    assert result.exit_code == 0
    assert "for lack of the right to list them: daemonsets" in result.stderr


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_the_output_of_cluster_info_dump_is_read(private_cluster, tmp_path, form):
    api = private_cluster.api
    api.create_all([node("small", cpu="2"), node("large", cpu="4")])
    api.create_all([pod("waiting", "2"), pod("other", "3", nodeSelector={"no": "such"})])
    dump = ("cluster-info", "dump", "--all-namespaces", "-o", form)
    printed = private_cluster.kubectl(*dump).stdout
    private_cluster.kubectl(*dump, f"--output-directory={tmp_path}")
    private_cluster.reset()
    assert "==== START logs" in printed
    for result in (run("explain", "-f", "-", stdin=printed), run("explain", "-f", str(tmp_path))):
        pods = json.loads(result.stdout)["pods"]
        assert {key: it["node"] for key, it in pods.items()} == {
            "default/waiting": "large",
            "default/other": None,
            "stowage-system/stowage": None,
        }
        assert "leaves out disruption budgets" in result.stderr
