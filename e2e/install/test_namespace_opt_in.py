"""The admission policy that opts a labelled namespace in, and the documented Kustomize recipes."""

import re

import pytest
import yaml

from e2e.versions import OLDEST
from testbed import ROOT, pod, tool, wait_for
from testbed.cluster import NAMESPACE, run
from tools.manifests import CHART, MANIFESTS

LABEL = "scheduling.stowage.io/policy"
DEFAULT = "default-scheduler"


def label_namespace(api, name, value):
    labels = {} if value is None else {LABEL: value}
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})


def admitted(api, namespace="team", scheduler=DEFAULT, metadata=None, **spec):
    """The scheduler that a pod would have."""
    trial = pod("trial", namespace=namespace, scheduler=scheduler, **spec)
    trial["metadata"] |= metadata or {}
    return api.create(trial, dryRun="All")["spec"]["schedulerName"]


def owned_by(kind):
    return {"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": "1"}]}


@pytest.fixture(scope="module")
def api(new_cluster):
    if OLDEST:
        pytest.skip("MutatingAdmissionPolicy is v1beta1 from Kubernetes 1.34")
    cluster = new_cluster(
        install=False,
        feature_gates={"MutatingAdmissionPolicy": True},
        runtime_config=["admissionregistration.k8s.io/v1beta1=true"],
    )
    namespaces = {"plain": None, "blank": "", "kube-system": "packer", NAMESPACE: "packer", "team": "packer"}
    for name, value in namespaces.items():
        label_namespace(cluster.api, name, value)
    cluster.api.create(pod("older", namespace="team", scheduler=DEFAULT))
    cluster.helm("install", "stowage", CHART, f"--namespace={NAMESPACE}", "--set=namespaceOptIn.enabled=true")
    wait_for(lambda: admitted(cluster.api) == "packer", "the admission policy to take effect")
    return cluster.api


@pytest.mark.parametrize(
    "case",
    [
        {"scheduler": None},
        {"metadata": owned_by("ReplicaSet")},
        {"metadata": {"annotations": {"team": "web"}}},
        {"labels": {"scheduling.stowage.io/opt-out": "false"}},
    ],
    ids=["unset", "replica", "annotated", "not-opted-out"],
)
def test_a_pod_goes_to_the_policy_that_its_namespace_names(api, case):
    assert admitted(api, **case) == "packer"


@pytest.mark.parametrize(
    "case",
    [
        {"namespace": "plain"},
        {"namespace": "blank"},
        {"namespace": "kube-system"},
        {"namespace": NAMESPACE},
        {"metadata": owned_by("DaemonSet")},
        {"metadata": {"annotations": {"kubernetes.io/config.mirror": "hash"}}, "nodeName": "a"},
        {"labels": {"scheduling.stowage.io/opt-out": "true"}},
    ],
    ids=["unlabelled", "blank-label", "kube-system", "stowage-itself", "daemonset", "mirror", "opted-out"],
)
def test_these_pods_stay_with_the_default_scheduler(api, case):
    assert admitted(api, **case) == DEFAULT


def test_another_scheduler_keeps_its_pods(api):
    assert admitted(api, scheduler="volcano") == "volcano"


def test_an_existing_pod_can_still_be_edited(api):
    edited = api.patch("Pod", "older", {"metadata": {"labels": {"edited": "yes"}}}, "team")
    assert edited["spec"]["schedulerName"] == DEFAULT


def recipe(heading):
    """The first YAML block under a heading of the pages on installing and opting in."""
    page = "".join((ROOT / "docs" / name).read_text() for name in ("install.md", "opt-in.md"))
    return re.search(rf"^#+ {heading}\n.*?^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


def test_the_kyverno_recipe_has_the_rules_that_are_tested_here():
    ours, _ = yaml.safe_load_all((MANIFESTS / "namespace-opt-in/v1/namespace-opt-in.yaml").read_text())
    pods_only = {"autogen": {"podControllers": {"controllers": []}}}
    theirs = yaml.safe_load((ROOT / "examples/opt-in/kyverno.yaml").read_text())
    assert theirs["spec"] == ours["spec"] | pods_only


def build(folder, kustomization):
    (folder / "kustomization.yaml").write_text(kustomization)
    output = run(tool("kubectl"), "kustomize", folder).stdout
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(output)}


def test_the_kustomize_recipe_opts_workloads_in(tmp_path):
    template = {"template": {"spec": {"containers": []}}}
    specs = dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "Job"), template)
    specs["CronJob"] = {"jobTemplate": {"spec": template}}
    workloads = [
        {
            "apiVersion": "batch/v1" if "Job" in kind else "apps/v1",
            "kind": kind,
            "metadata": {"name": "app"},
            "spec": spec,
        }
        for kind, spec in specs.items()
    ]
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all(workloads))
    built = build(tmp_path, recipe("With Kustomize patches"))
    opted_in = {kind for (kind, _), obj in built.items() if "schedulerName: stowage" in yaml.safe_dump(obj)}
    assert opted_in == {"Deployment", "StatefulSet", "Job", "CronJob"}


def test_the_documented_overlay_builds(tmp_path):
    (tmp_path / "stowage").symlink_to(ROOT)
    built = build(tmp_path, recipe("Kustomize"))
    (container,) = built["Deployment", "stowage"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example.com/stowage:0.2.0"
    assert ("MutatingAdmissionPolicy", "stowage-namespace-opt-in") in built
    assert not [key for key in built if "stowage-preemption" in key]
