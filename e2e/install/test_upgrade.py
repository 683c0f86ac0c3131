"""An installation of 0.1.0, with its stored policies, is upgraded by the documented commands."""

from pathlib import Path

import pytest
import yaml

from testbed import Operator, condition, node, pod, wait_bound, wait_for
from testbed.cluster import NAMESPACE, run
from testbed.operator import STOWAGE
from tools.manifests import CHART, MANIFESTS

RELEASE = Path(__file__).with_name("v0.1.0")
HELM_INSTALL = ("upgrade", "--install", "stowage", f"--namespace={NAMESPACE}", "--create-namespace")


def old_chart(folder):
    """The chart of 0.1.0 rendered the objects of its manifests, but for the namespace of the release."""
    objects = yaml.safe_load_all((RELEASE / "manifests.yaml").read_text())
    (folder / "templates").mkdir()
    (folder / "templates/all.yaml").write_text(
        yaml.safe_dump_all(o for o in objects if o["kind"] != "Namespace")
    )
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: stowage, version: 0.1.0}")
    return folder


def stored(api):
    return {each["metadata"]["uid"]: each["spec"] for each in api.list("SchedulingPolicy")}


@pytest.mark.parametrize("installer", ["kubectl", "helm"])
def test_an_upgrade_keeps_every_policy_and_serves_it(new_cluster, tmp_path, installer):
    cluster = new_cluster(install=False)
    api = cluster.api
    if installer == "helm":
        cluster.helm(*HELM_INSTALL, old_chart(tmp_path))
    else:
        cluster.kubectl("apply", "-f", RELEASE / "manifests.yaml")
    wait_for(lambda: api.serves("SchedulingPolicy"), "the CRD to be served")
    written = list(yaml.safe_load_all((RELEASE / "policies.yaml").read_text()))
    api.create_all(written)
    before = stored(api)
    assert all(each["spec"] in before.values() for each in written)
    api.create_all([node("busy"), node("empty"), pod("ballast", cpu="2", memory="8Gi", nodeName="busy")])
    api.create(pod("waiting", cpu="100m", scheduler="pack"))

    if installer == "helm":
        cluster.helm(*HELM_INSTALL, CHART)
    else:
        cluster.kubectl("apply", "-k", MANIFESTS)
    [container] = api.get("Deployment", "stowage", NAMESPACE)["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"stowage:{yaml.safe_load((CHART / 'Chart.yaml').read_text())['appVersion']}"

    def all_ready():
        return all(condition(each, "Ready").get("status") == "True" for each in api.list("SchedulingPolicy"))

    with Operator(cluster):
        assert wait_bound(api, "waiting") == "busy"
        wait_for(all_ready, "every stored policy to be Ready")
        assert stored(api) == before
        report = run(STOWAGE, "doctor", f"--kubeconfig={cluster.admin_kubeconfig}").stdout
    assert not [line for line in report.splitlines() if line.startswith(("warn", "fail"))]
