"""Input that is incomplete or slightly wrong must not change the answer unseen."""

import subprocess
import sys
from pathlib import Path

import pytest

from testbed import node, pod, policy
from tests.offline.manifests import claim, meta, owned, served, storage_class, thing, workload

WEB = workload("Deployment", "web")
DATABASE = workload("StatefulSet", "db", volumeClaimTemplates=[claim("data")])


def with_template(**fields):
    return workload("Deployment", "web", template=WEB["spec"]["template"] | fields)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (workload("Deployment", "web", replica=4), "did you mean `replicas`? - at `$.spec`"),
        (workload("Job", "web", nodeSelector={"a": "b"}), "`nodeSelector` does not belong here"),
        (node("b") | {"spec": {"taint": []}}, "did you mean `taints`?"),
        (WEB | {"replicas": 4}, "check its indentation - at `$`"),
        (with_template(tolerations=[]), "check its indentation - at `$.spec.template`"),
        (with_template(metadata={"label": {}}), "did you mean `labels`? - at `$.spec.template.metadata`"),
        (workload("Deployment", "web", template={}), "`spec` - at `$.spec.template`"),
        (workload("StatefulSet", "db", volumeClaimTemplates=[{}]), "at `$.spec.volumeClaimTemplates[...]`"),
        (pod("web") | {"nodeSelector": {"a": "b"}}, "`nodeSelector` does not belong here"),
        (pod("web", tolerations=[{"operator": "exists"}]), "at `$.spec.tolerations[0].operator`"),
        (
            meta(pod("web"), namespace="Shop"),
            "lower-case letters, digits and dashes - at `$.metadata.namespace`",
        ),
        (meta(pod("web"), namespace="shop "), "at `$.metadata.namespace`"),
        (meta(pod("web"), labels={"version": 2}), "in quotes - at `$.metadata.labels.version`"),
        (
            workload("Job", "web", pod_spec={"nodeSelector": {"gpu": True}}),
            "in quotes - at `$.spec.template.spec.nodeSelector.gpu`",
        ),
    ],
)
def test_a_stray_field_is_refused(simulate, bad, words):
    result = simulate.json([node("a"), bad, pod("good")], status=1)
    assert result["placements"] == {"default/good": "a"}
    assert words in result["problems"][0]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([pod("lost", nodeName="gone")], "not in the input, such as gone"),
        ([owned(pod("web-1"))], "Pods belong to ReplicaSets, but the input has none"),
        ([DATABASE], "no StorageClass"),
        ([WEB | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}], "Rollout web is not a workload"),
        ([WEB, served(pod("web-1", labels={"app": "web"}, nodeName="a"))], "no rollout is played"),
        ([workload("Job", "queued", suspend=True)], "Job default/queued is suspended"),
        ([pod("web", scheduler="stowgae")], "No policy is called stowgae"),
        ([policy(strategy={"type": "MostAllocated", "resources": [{"name": "CPU"}]})], "resource called CPU"),
    ],
)
def test_a_gap_gets_a_note(simulate, objects, words):
    assert words in simulate.run([node("a"), *objects]).stderr


def test_an_edited_export_of_a_running_workload_gets_a_note(simulate):
    cluster = [node("a"), served(WEB), served(pod("web-1", labels={"app": "web"}, nodeName="a"))]
    assert "no rollout" not in simulate.run(cluster).stderr
    edited = simulate.file(served(workload("Deployment", "web", cpu="20")))
    assert "no rollout is played" in simulate.run(cluster, "-f", edited).stderr


def test_whole_input_gets_no_note(simulate):
    assert simulate.run([node("a"), WEB, DATABASE, storage_class(), thing("ConfigMap", "c")]).stderr == ""


def test_policies_that_no_pod_names_each_get_a_run(simulate):
    both = simulate.file([policy("one", strategy="MostAllocated"), policy("two", strategy="LeastAllocated")])
    plain = pod("p", schedulerName="default-scheduler")
    objects = [node("a"), node("b"), pod("load", nodeName="a"), plain]
    runs = simulate.json(objects, "--policy", both)["runs"]
    assert {run["policy"]: run["placements"]["default/p"] for run in runs} == {"one": "a", "two": "b"}
    result = simulate.run([*objects, pod("q", schedulerName="one")], "--policy", both)
    assert "has no policy for 1 pod" in result.stderr


def test_a_list_is_read_whatever_it_is_called(explain):
    listed = {"apiVersion": "v1", "kind": "list", "items": [node("a"), pod("p")]}
    assert explain.json([listed])["pods"]["default/p"]["node"] == "a"


def test_workloads_of_one_name_each_get_their_pods(simulate):
    same = [workload(kind, "x") for kind in ("Job", "Deployment", "StatefulSet")]
    result = simulate.json([node("a"), *same])
    assert list(result["placements"]) == ["default/x.job-0", "default/x.deployment-0", "default/x-0"]
    assert result["resources"]["cpu"]["requested"] == 3000


def test_a_template_that_names_its_node_does_not_overfill_it(simulate, explain):
    objects = [
        node("a", "4"),
        node("b", "8"),
        workload("Deployment", "x", "3", {"nodeName": "a"}, replicas=2),
    ]
    assert simulate.json(objects)["placements"] == {"default/x-0": "a", "default/x-1": None}
    assert explain.json(objects)["pods"]["default/x"]["feasible"] == ["a"]


def test_a_repack_leaves_the_pods_of_absent_nodes_alone(simulate):
    result = simulate.json([node("a"), owned(pod("far", nodeName="gone"))], "--repack")
    assert (result["staying"], result["nodesUsed"]) == ({"default/far": "node-unknown"}, 0)


def test_a_class_that_binds_at_once_provides_for_a_new_claim(explain, simulate):
    objects = [node("a"), storage_class(mode="Immediate"), DATABASE, meta(DATABASE, name="other")]
    assert [it["node"] for it in explain.json(objects)["pods"].values()] == ["a", "a"]
    assert list(simulate.json(objects)["placements"].values()) == ["a", "a"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error_without_a_traceback(explain):
    command = [sys.executable, "-c", "from stowage.cli.main import main; main()", "explain", "-f"]
    with open("/dev/full", "w") as full:
        done = subprocess.run([*command, explain.file(node("a"), WEB)], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode != 0
    assert done.stderr.startswith(b"Error: [Errno 28] No space left on device")
    assert b"Traceback" not in done.stderr
