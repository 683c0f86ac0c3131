"""`stowage plan` on a live cluster, whose statuses the real controllers have written."""

import json

from click.testing import CliRunner

from benchmarks.live_cluster import is_rolled_out
from stowage.cli.main import main
from testbed import Kubelets, node, wait_for
from tests.offline.manifests import meta, thing, workload

CONTROLLERS = ("deployment", "replicaset", "disruption", "resourcequota")


def test_the_plan_follows_what_the_controllers_report(private_cluster):
    api = private_cluster.api
    homes = {"free": "a", "recreated": "b", "guarded": "c", "rolling": "d", "limited": "e"}
    guard = {"selector": {"matchLabels": {"app": "guarded"}}, "minAvailable": 1}
    quota = thing("ResourceQuota", "team", spec={"hard": {"requests.cpu": "1500m"}})

    def deployment(name):
        strategy = {"type": "Recreate" if name == "recreated" else "RollingUpdate"}
        made = workload("Deployment", name, strategy=strategy)
        return meta(made, namespace="team" if name == "limited" else "default")

    def bind_new_pods():
        for each in api.list("Pod", fieldSelector="spec.nodeName="):
            if home := homes.get(each["metadata"]["labels"].get("app")):
                binding = {"metadata": {"name": each["metadata"]["name"]}, "target": {"name": home}}
                path = api.path("Pod", each["metadata"]["name"], each["metadata"]["namespace"], "binding")
                api.request("POST", path, binding)
        return all(is_rolled_out(it) for it in api.list("Deployment") if it["metadata"]["name"] in homes)

    def plan():
        words = ["plan", "--kubeconfig", str(private_cluster.admin_kubeconfig), "-o", "json"]
        return json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)

    def reasons():
        return {name: [each["reason"] for each in blockers] for name, blockers in plan()["staying"].items()}

    api.create_all([*map(node, homes.values()), thing("Namespace", "team")])
    api.create(meta(quota, namespace="team"))
    api.create(meta(thing("PodDisruptionBudget", "guarded", "policy/v1", spec=guard), namespace="default"))
    with Kubelets(api), private_cluster.start_controllers(*CONTROLLERS):
        wait_for(
            lambda: "used" in api.get("ResourceQuota", "team", "team").get("status", {}), "the quota's status"
        )
        api.create_all(list(map(deployment, homes)))
        wait_for(bind_new_pods, "the Deployments")
        # Its new pod is too large for any node, so the rollout never ends.
        api.patch("Deployment", "rolling", {"spec": workload("Deployment", "rolling", cpu="99")["spec"]})
        expected = {"b": ["only-replica"], "c": ["budget"], "d": ["rollout"], "e": ["only-replica"]}
        wait_for(lambda: reasons() == expected, "the rollout to be seen")
        result = plan()
    assert result["freed"] == ["a"]
    assert "ResourceQuota team has no room" in result["staying"]["e"][0]["message"]
