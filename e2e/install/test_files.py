"""What can be checked of the chart, manifests and workflow without a cluster."""

import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from testbed import ROOT, tool
from testbed.cluster import run
from tools import manifests
from tools.manifests import CHART, MANIFESTS

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EVERYTHING = ("--set", ",".join(manifests.OPTIONAL_PARTS.values()))


def chart(*options):
    output = run(tool("helm"), "template", "stowage", CHART, *options).stdout
    return [obj for obj in yaml.safe_load_all(output) if obj]


def kustomize(folder=MANIFESTS):
    return list(yaml.safe_load_all(run(tool("kubectl"), "kustomize", folder).stdout))


def by_name(objects):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def test_the_generated_files_are_up_to_date():
    stale = [
        path for path, text in manifests.files().items() if not path.exists() or path.read_text() != text
    ]
    assert not stale, "run `make generate`"


def test_the_base_and_the_chart_give_the_same_objects():
    from_chart = by_name(chart("--namespace=default"))
    crd = from_chart["CustomResourceDefinition", "schedulingpolicies.scheduling.stowage.io"]
    assert crd["metadata"].pop("annotations") == {"helm.sh/resource-policy": "keep"}
    assert from_chart == by_name(kustomize())


def test_the_chart_suits_gitops_tools():
    run(tool("helm"), "lint", "--strict", CHART, *EVERYTHING)
    assert chart(*EVERYTHING) == chart(*EVERYTHING, "--is-upgrade")
    # Argo CD renders with the cluster's API versions and no access to it.
    packing = "--set=policies.stowage.scoringStrategy.type=LeastStranded"
    rendered = chart(*EVERYTHING, packing, "--api-versions=scheduling.stowage.io/v1alpha1")
    assert by_name(rendered)["SchedulingPolicy", "stowage"]["spec"] == {
        "scoringStrategy": {"type": "LeastStranded"}
    }
    assert "helm.sh/hook" not in yaml.safe_dump(rendered)


@pytest.mark.parametrize(
    ("served", "told", "chosen"),
    [
        ([], "", "v1"),
        (["v1beta1"], "", "v1beta1"),
        (["v1", "v1beta1"], "", "v1"),
        (["v1"], "v1beta1", "v1beta1"),
    ],
)
def test_the_opt_in_has_the_best_version_that_is_served_unless_told(served, told, chosen):
    kinds = [f"--api-versions=admissionregistration.k8s.io/{each}/MutatingAdmissionPolicy" for each in served]
    rendered = chart(f"--set=namespaceOptIn.enabled=true,namespaceOptIn.version={told}", *kinds)
    versions = {obj["apiVersion"] for obj in rendered if obj["kind"].startswith("MutatingAdmissionPolicy")}
    assert versions == {f"admissionregistration.k8s.io/{chosen}"}


def test_values_reach_the_deployment_as_text():
    values = (
        "--set=image.repository=registry.example.com:5000/stowage,replicas=3,imagePullSecrets[0].name=pull",
        "--set-string=image.tag=1234567,extraArgs[0]=--x=a: #b,podLabels.team=7",
    )
    deployment = by_name(chart(*values))["Deployment", "stowage"]["spec"]
    template = deployment["template"]
    (container,) = template["spec"]["containers"]
    assert deployment["replicas"] == 3
    assert container["image"] == "registry.example.com:5000/stowage:1234567"
    assert container["args"][-1] == "--x=a: #b"
    assert template["metadata"]["labels"] == {"app.kubernetes.io/name": "stowage", "team": "7"}
    assert template["spec"]["imagePullSecrets"] == [{"name": "pull"}]


@pytest.mark.parametrize("option", ["--set=image.tag=20270101", "--set-json=image.tag=20270101"])
def test_a_tag_may_be_a_number(option):
    template = by_name(chart(option))["Deployment", "stowage"]["spec"]["template"]
    assert template["spec"]["containers"][0]["image"] == "stowage:20270101"


def test_a_misspelt_value_is_refused():
    done = run(tool("helm"), "template", CHART, "--set=preemption.enable=false", check=False)
    assert done.returncode
    assert re.search(r"additional propert\w+ '?enable\b", done.stderr, re.IGNORECASE)


def test_the_two_forms_of_the_opt_in_differ_only_in_version():
    v1, v1beta1 = (kustomize(MANIFESTS / "namespace-opt-in" / form) for form in ("v1", "v1beta1"))
    assert len(v1) == 2
    assert v1 == [{**obj, "apiVersion": "admissionregistration.k8s.io/v1"} for obj in v1beta1]


def test_the_chart_has_the_version_of_the_package():
    meta = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert meta["version"] == meta["appVersion"] == PROJECT["project"]["version"]


@pytest.mark.parametrize(
    ("lock", "wanted"),
    [
        ("requirements.txt", PROJECT["project"]["dependencies"]),
        ("requirements-dev.txt", PROJECT["project"]["dependencies"] + PROJECT["dependency-groups"]["dev"]),
        ("requirements-build.txt", PROJECT["build-system"]["requires"]),
    ],
    ids=["run", "dev", "build"],
)
def test_the_locks_cover_the_dependencies(lock, wanted):
    text = (ROOT / lock).read_text()
    pinned = dict(re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE))
    assert "://" not in text
    for requirement in map(Requirement, wanted):
        assert requirement.name in pinned, "run `make lock`"
        assert pinned[requirement.name] in requirement.specifier, "run `make lock`"


def test_the_workflow_passes_actionlint():
    assert run(tool("actionlint"), ROOT / ".github" / "workflows" / "ci.yaml").stdout == ""
