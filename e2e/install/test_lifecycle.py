"""Install, upgrade and uninstall on a real API server, with Helm and with Kustomize."""

import re
import shlex
import shutil

import pytest
import yaml

from testbed import ROOT, ApiError, Operator, node, pod, policy, tool, wait_bound, wait_for
from testbed.cluster import NAMESPACE, run
from tools.manifests import CHART, MANIFESTS

CRD = "schedulingpolicies.scheduling.stowage.io"


@pytest.fixture(scope="module")
def plane(new_cluster):
    started = new_cluster(install=False)
    started.start_controllers("deployment", "replicaset", "resourcequota")
    started.start_scheduler()
    return started


@pytest.fixture
def cluster(plane):
    """A cluster without Stowage. Its namespace stays, since deleting one takes many seconds."""
    yield plane
    parts = yaml.safe_load_all(plane.kubectl("kustomize", MANIFESTS).stdout)
    rest = yaml.safe_dump_all(obj for obj in parts if obj["kind"] != "Namespace")
    plane.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=rest)
    for kind in ("ReplicaSet", "Pod", "Node"):
        plane.api.delete_all(kind, NAMESPACE)


def older_copy(source, target):
    """A copy of the chart or the base whose CRD lacks `spec.preemption`."""
    shutil.copytree(source, target)
    crd = yaml.safe_load((target / "crd.yaml").read_text())
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][
        "preemption"
    ]
    (target / "crd.yaml").write_text(yaml.safe_dump(crd))
    return target


def knows_preemption(api):
    stored = api.create(policy("trial", preemption={"enabled": False}), dryRun="All")
    return "preemption" in stored["spec"]


def create_policy(cluster):
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{CRD}", "--timeout=60s")
    wait_for(lambda: cluster.api.serves("SchedulingPolicy"), "the CRD to be served")
    return cluster.api.create(policy("packer", "MostAllocated"))


def image(api):
    return api.get("Deployment", "stowage", NAMESPACE)["spec"]["template"]["spec"]["containers"][0]["image"]


def test_helm_installs_upgrades_and_uninstalls(cluster, api, tmp_path):
    install = ("upgrade", "--install", "stowage", f"--namespace={NAMESPACE}", "--create-namespace")
    cluster.helm(*install, older_copy(CHART, tmp_path / "chart"))
    kept = create_policy(cluster)
    assert not knows_preemption(api)
    assert api.find("ClusterRole", "stowage-preemption")

    cluster.helm(*install, CHART, "--set=image.tag=newer,preemption.enabled=false")
    wait_for(lambda: knows_preemption(api), "the new schema")
    assert image(api) == "stowage:newer"
    assert api.get("SchedulingPolicy", "packer") == kept
    assert not api.find("ClusterRole", "stowage-preemption")

    cluster.helm("uninstall", "stowage", f"--namespace={NAMESPACE}")
    assert not api.find("Deployment", "stowage", NAMESPACE)
    assert not api.find("ClusterRoleBinding", "stowage")
    assert api.get("SchedulingPolicy", "packer") == kept

    cluster.helm(*install, CHART)
    assert api.get("SchedulingPolicy", "packer") == kept
    cluster.helm("uninstall", "stowage", f"--namespace={NAMESPACE}")


def test_make_install_builds_pushes_and_upgrades(cluster, api, tmp_path):
    cluster.kubectl("apply", "-k", older_copy(MANIFESTS, tmp_path / "manifests"))
    kept = create_policy(cluster)
    assert not knows_preemption(api)

    name = "registry.example.com:5000/stowage:1"
    kubectl = f"KUBECTL={tool('kubectl')} --kubeconfig={cluster.admin_kubeconfig} --cache-dir={tmp_path}"
    output = run("make", "-s", "-C", ROOT, "install", f"IMAGE={name}", "DOCKER=echo docker", kubectl).stdout
    assert f"docker build --platform linux/amd64 --tag {name} .\ndocker push {name}\n" in output
    wait_for(lambda: knows_preemption(api), "the new schema")
    assert image(api) == name
    assert api.list("SchedulingPolicy") == [kept]  # An upgrade changes nobody's strategy.


def test_a_first_make_install_packs(cluster, api, tmp_path):
    kubectl = f"KUBECTL={tool('kubectl')} --kubeconfig={cluster.admin_kubeconfig} --cache-dir={tmp_path}"
    run("make", "-s", "-C", ROOT, "install", "IMAGE=stowage:1", "DOCKER=true", kubectl)
    assert api.get("SchedulingPolicy", "stowage")["spec"] == {"scoringStrategy": {"type": "LeastStranded"}}


def documented_install():
    page = (ROOT / "docs" / "install.md").read_text().replace("\\\n", "")
    install = shlex.split(re.search(r"^helm (upgrade .*)", page, re.MULTILINE)[1])
    install[install.index("charts/stowage")] = CHART
    return install


def stored_policy(api):
    stored = api.get("SchedulingPolicy", "stowage")
    return stored["metadata"]["uid"], stored["spec"]


def test_the_documented_helm_install_packs(cluster, api):
    cluster.helm(*documented_install())
    api.create_all([node("busy"), node("empty"), pod("ballast", cpu="2", memory="8Gi", nodeName="busy")])
    with Operator(cluster):
        api.create(pod("web", cpu="100m"))
        assert wait_bound(api, "web") == "busy"
    api.delete_all("Pod")
    refused = cluster.helm(*documented_install(), "--set=namespaceOptIn.enabled=true", check=False)
    assert "needs MutatingAdmissionPolicy, which this cluster does not serve" in refused.stderr
    cluster.helm("uninstall", "stowage", f"--namespace={NAMESPACE}")


@pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "as Helm 3 applies"])
def test_helm_changes_its_policy_in_place_and_never_deletes_it(cluster, api, server_side):
    install = [*documented_install(), f"--server-side={str(server_side).lower()}"]
    strategy = "--set=policies.stowage.scoringStrategy.type="
    cluster.helm(*install)
    uid, spec = stored_policy(api)
    if not server_side:
        refused = cluster.helm(*install, f"{strategy}MostAllocated", check=False)
        assert stored_policy(api) == (uid, spec)
        cluster.kubectl(*shlex.split(re.search(r"kubectl (patch .*')", refused.stderr)[1]))
    cluster.helm(*install, f"{strategy}MostAllocated")
    assert stored_policy(api) == (uid, {"scoringStrategy": {"type": "MostAllocated"}})

    by_hand = {"preemption": {"enabled": False}}
    api.patch("SchedulingPolicy", "stowage", {"spec": by_hand})
    cluster.helm(*install, f"{strategy}LeastAllocated")
    wanted = uid, {"scoringStrategy": {"type": "LeastAllocated"}, **by_hand}
    assert stored_policy(api) == wanted
    assert cluster.helm(*install, f"{strategy}Misspelt", check=False).returncode
    cluster.helm("rollback", "stowage", "1", f"--namespace={NAMESPACE}")
    cluster.helm("uninstall", "stowage", f"--namespace={NAMESPACE}")
    assert stored_policy(api) == wanted


def test_make_install_asks_for_an_image():
    done = run("make", "-C", ROOT, "install", "IMAGE=", "DOCKER=false", "KUBECTL=false", check=False)
    assert done.returncode
    assert "make install IMAGE=" in done.stderr


def test_the_default_scheduler_spreads_two_restricted_replicas(cluster, api):
    for name, cpu in {"large": 64, "small": 4}.items():
        api.create(node(name, cpu, labels={"kubernetes.io/os": "linux"}))
    api.create(pod("probe", scheduler="default-scheduler", nodeSelector={"kubernetes.io/hostname": "small"}))
    wait_bound(api, "probe")  # kube-scheduler has seen both nodes
    cluster.kubectl("apply", "-k", MANIFESTS)
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        api.create(pod("careless", namespace=NAMESPACE), dryRun="All")

    def placed():
        nodes = [each["spec"].get("nodeName") for each in api.list("Pod", NAMESPACE)]
        return len(nodes) == 2 and all(nodes) and nodes

    assert sorted(wait_for(placed, "both replicas to be bound")) == ["large", "small"]
    for replica in api.list("Pod", NAMESPACE):
        assert replica["spec"]["priority"] == 2_000_000_000


def test_kustomize_uninstalls_everything(cluster, api):
    cluster.kubectl("apply", "-k", MANIFESTS)
    create_policy(cluster)
    with cluster.start_controllers("namespace"):
        cluster.kubectl("delete", "-k", MANIFESTS, "--timeout=120s")
    assert cluster.kubectl("get", "-k", MANIFESTS, "--ignore-not-found").stdout == ""
    assert not api.find("Namespace", NAMESPACE)
