"""`stowage doctor` with the operator down, and its runbook run until kube-scheduler has bound everything."""

import json
import os
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from e2e.versions import OLDEST, needs_opt_in
from stowage.model.holds import HOLD_KEY
from testbed import ROOT, node, pod, policy, tool, wait_for
from testbed.operator import STOWAGE
from tests.offline.manifests import thing

OPT_IN = "scheduling.stowage.io/policy"
CONTROLLERS = "deployment replicaset replicationcontroller statefulset daemonset job garbagecollector"


@pytest.fixture(scope="module")
def plane(new_cluster):
    if OLDEST:
        return new_cluster()
    return new_cluster(
        feature_gates={"MutatingAdmissionPolicy": True},
        runtime_config=["admissionregistration.k8s.io/v1beta1=true"],
    )


def environment(plane, kubeconfig=None):
    path = f"{tool('kubectl').parent}{os.pathsep}{os.environ['PATH']}"
    kubeconfig = kubeconfig or plane.admin_kubeconfig
    return os.environ | {
        "KUBECONFIG": str(kubeconfig),
        "KUBECACHEDIR": str(plane.folder / "kubectl"),
        "PATH": path,
    }


def doctor(plane, *args, kubeconfig=None):
    env = environment(plane, kubeconfig)
    result = subprocess.run([STOWAGE, "doctor", *args], env=env, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result


def report(plane, *args, kubeconfig=None):
    result = doctor(plane, "-o", "json", *args, kubeconfig=kubeconfig)
    found = json.loads(result.stdout)
    checks = {check["name"]: f"{check['status']}: {check['message']}" for check in found["checks"]}
    return result.returncode, checks, {each["name"]: each for each in found["schedulers"]}


def workload(kind, name, scheduler="stowage", namespace="default", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, scheduler=scheduler)["spec"]}
    if kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
        job = {"template": template, "backoffLimit": 0}
        version, body = "batch/v1", job if kind == "Job" else {"jobTemplate": {"spec": job}}
    elif kind == "ReplicationController":
        version, body = "v1", {"template": template}
    else:
        version, body = "apps/v1", {"template": template, "selector": {"matchLabels": {"app": name}}}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": body | spec}


@contextmanager
def leading(api):
    """A Lease that is held inside the `with`, and has run out after it."""
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "one", "leaseDurationSeconds": 3600, "renewTime": renewed}
    metadata = {"name": "stowage", "namespace": "stowage-system"}
    api.delete_all("Lease", "stowage-system")
    api.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
    yield
    api.patch("Lease", "stowage", {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}, "stowage-system")


def test_checks_follow_the_clusters_health(plane):
    api = plane.api
    with leading(api):
        status, checks, schedulers = report(plane)
    assert (status, schedulers) == (0, {})
    assert [check for check in checks.values() if not check.startswith("ok")] == []

    api.delete("ClusterRoleBinding", "stowage")
    api.delete("CustomResourceDefinition", "schedulingpolicies.scheduling.stowage.io")
    wait_for(lambda: not api.find("CustomResourceDefinition", "schedulingpolicies.scheduling.stowage.io"))
    status, checks, _ = report(plane)
    plane.install()
    assert status == 1
    assert [name for name, check in checks.items() if check.startswith("fail")] == ["crd", "rights", "leader"]
    assert "create pods/binding" in checks["rights"]


def test_a_taint_that_no_leader_will_take_off_is_found_and_cured(plane):
    theirs = {"key": "dedicated", "effect": "NoSchedule"}
    ours = {"key": HOLD_KEY, "value": "emptying", "effect": "NoSchedule", "timeAdded": "2026-01-02T03:04:05Z"}
    plane.api.create(node("held", taints=[theirs, ours]))
    check = report(plane)[1]["holds"]
    assert check.startswith("fail") and "held (emptying since 2026-01-02T03:04:05Z)" in check
    script = doctor(plane, "-o", "script").stdout
    subprocess.run(["sh", "-ec", script], env=environment(plane), check=True)
    assert plane.api.get("Node", "held")["spec"]["taints"] == [theirs]
    plane.api.delete("Node", "held")


def test_a_taint_is_left_to_a_leader_only_while_it_may_take_it_off(plane):
    api = plane.api
    api.create(node("held", taints=[{"key": HOLD_KEY, "value": "emptied", "effect": "PreferNoSchedule"}]))
    with leading(api):
        assert "Nothing depends on Stowage." in doctor(plane).stdout
        api.delete("ClusterRoleBinding", "stowage-holds")
        wait_for(lambda: "taint node held" in doctor(plane, "-o", "script").stdout, "the right to be gone")
    api.delete("Node", "held")
    plane.install()


def test_a_user_who_may_not_list_is_told_that_the_lists_are_incomplete(plane):
    kubeconfig = plane.kubeconfig(plane.token())
    _, checks, _ = report(plane, kubeconfig=kubeconfig)
    assert checks["inventory"].startswith("fail") and "daemonsets" in checks["inventory"]
    assert checks["rights"].startswith("warn: not checked")
    assert doctor(plane, "-o", "script", kubeconfig=kubeconfig).returncode == 1


def test_a_user_who_may_not_list_policies_is_not_told_that_one_is_missing(plane):
    api, rbac = plane.api, "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": "default"}]
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "viewer"}
    api.create(thing("ServiceAccount", "viewer"))
    api.create(thing("ClusterRole", "viewer", f"{rbac}/v1", rules=rules))
    api.create(thing("ClusterRoleBinding", "viewer", f"{rbac}/v1", subjects=subjects, roleRef=role))
    api.create(pod("unseen", scheduler="hidden"))
    kubeconfig = plane.kubeconfig(plane.token("viewer", "default"))
    wait_for(lambda: report(plane, kubeconfig=kubeconfig)[2], "the role to take effect")
    _, checks, schedulers = report(plane, kubeconfig=kubeconfig)
    api.delete("Pod", "unseen")
    assert checks["names"].startswith("warn: not checked")
    assert schedulers["hidden"]["state"] == "unknown"


def play_kubelet(api):
    """Make bound pods Ready and finish deletions, which rollouts wait for. Returns the pods."""
    pods = [each for each in api.list("Pod") if each["metadata"]["namespace"] != "stowage-system"]
    for each in pods:
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        if "nodeName" in each["spec"] and each["status"]["phase"] == "Pending":
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            api.patch("Pod", name, {"status": status}, namespace, "status", "strategic")
        elif "nodeName" in each["spec"] and "deletionTimestamp" in each["metadata"]:
            api.delete_all("Pod", namespace, fieldSelector=f"metadata.name={name}")
    return pods


@needs_opt_in
def test_the_runbook_hands_everything_back_and_nothing_else(plane, tmp_path):
    api = plane.api
    plane.kubectl("apply", "-k", ROOT / "manifests/namespace-opt-in/v1beta1")
    api.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {OPT_IN: "pack"}}}
    )
    probe = pod("probe", scheduler="default-scheduler", namespace="shop")
    wait_for(lambda: api.create(probe, dryRun="All")["spec"]["schedulerName"] == "pack", "the opt-in")
    started = workload("Job", "started")
    started["spec"]["template"]["spec"]["nodeName"] = "a"
    api.create_all(
        [
            node("a"),
            policy("pack", "MostAllocated"),
            workload("Deployment", "web", replicas=2),
            workload("StatefulSet", "db", "pack", replicas=2),
            workload("DaemonSet", "agent"),
            workload("ReplicaSet", "set"),
            workload("ReplicationController", "old", "deleted-policy"),
            workload("Job", "once"),
            workload("CronJob", "nightly", schedule="0 0 1 1 *"),
            started,
            pod("bare"),
            workload("Deployment", "cart", "default-scheduler", "shop"),
            workload("Job", "report", "default-scheduler", "shop"),
            pod("lone", scheduler="default-scheduler", namespace="shop"),
            pod("theirs-bound", scheduler="volcano", nodeName="a"),
            pod("theirs-pending", scheduler="volcano"),
        ]
    )
    plane.start_controllers(*CONTROLLERS.split())
    plane.start_scheduler()
    wait_for(lambda: len(play_kubelet(api)) == 14, "the controllers to make their pods")
    untouched = [("Pod", "theirs-pending"), ("Job", "started")]
    uids = [api.get(*each)["metadata"]["uid"] for each in untouched]

    status, checks, schedulers = report(plane)
    assert status == 1
    assert "deleted-policy" in checks["names"]
    states = {name: each["state"] for name, each in schedulers.items()}
    assert states == {
        "stowage": "served",
        "pack": "served",
        "deleted-policy": "missing",
        "volcano": "unknown",
    }
    assert (schedulers["pack"]["namespaces"], len(schedulers["pack"]["pendingPods"])) == (["shop"], 4)
    assert schedulers["pack"]["workloads"] == [{"kind": "StatefulSet", "namespace": "default", "name": "db"}]
    text = doctor(plane, "--name", "volcano").stdout
    for words in (
        "Deployment default/web",
        "Job default/started has started",
        "patch -n default pod/theirs-pending",
    ):
        assert words in text

    script = doctor(plane, "-o", "script", "--context", "testbed")
    assert script.returncode == 0
    ran = subprocess.run(
        ["sh", "-e"],
        input=script.stdout,
        text=True,
        capture_output=True,
        env=environment(plane),
        cwd=tmp_path,
    )
    assert ran.returncode == 0, ran.stderr

    def handed_back():
        pods = [p for p in play_kubelet(api) if not p["metadata"]["name"].startswith(("theirs", "started"))]
        placed = [
            p for p in pods if p["spec"]["schedulerName"] == "default-scheduler" and "nodeName" in p["spec"]
        ]
        return len(pods) == len(placed) == 12

    wait_for(handed_back, "kube-scheduler to bind every replacement", timeout=120)
    assert [api.get(*each)["metadata"]["uid"] for each in untouched] == uids
    assert len(list(tmp_path.glob("*.yaml"))) == 4
    _, _, schedulers = report(plane)
    assert schedulers.keys() == {"stowage", "volcano"}
    assert [each["name"] for each in schedulers["stowage"]["workloads"]] == ["started"]
