"""Moves beside the real controllers, garbage collector and kube-scheduler.

Each test has an operator of its own, without leader election so that a successor need not wait.
"""

import signal
import subprocess

import pytest

from benchmarks.live_cluster import CONTROLLERS, is_rolled_out
from e2e.consolidation.scene import KEPT, RIGHTS, Scene, budget, workload
from e2e.sharing.contention import held
from e2e.test_doctor import doctor, environment, report
from e2e.test_explain_causes import causes_of
from stowage.model.moves import MOVING_SINCE, MOVING_TO
from testbed import ApiError, Kubelets, Operator, condition, pod, wait_bound, wait_event, wait_for
from testbed.cluster import NAMESPACE
from testbed.proxy import Proxy


@pytest.fixture(scope="module")
def plane(private_cluster):
    private_cluster.api.delete_all("Deployment", NAMESPACE)
    private_cluster.start_controllers(*CONTROLLERS, "garbagecollector", "resourcequota")
    private_cluster.start_scheduler()
    return private_cluster


@pytest.fixture
def scene(plane):
    plane.kubectl("apply", "-k", RIGHTS)
    with Kubelets(plane.api) as kubelets:
        yield Scene(plane, kubelets)
    plane.api.delete_all("ResourceQuota")
    plane.reset()
    assert kubelets.rejected == []


@pytest.fixture
def start(scene):
    started = []

    def start(**options):
        started.append(Operator(scene.cluster, "--no-leader-elect", **options))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        print(each.log()[-10_000:])  # pytest shows it if the test failed
        assert "internal error" not in each.log()


def test_a_scattered_cluster_is_reported_on_and_then_emptied(scene, start):
    api, operator = scene.api, start()
    web = workload("web", 2)
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
    by_revision = {
        "maxSkew": 2,
        "whenUnsatisfiable": "DoNotSchedule",
        "matchLabelKeys": ["pod-template-hash"],
    }
    web["spec"]["template"]["spec"]["topologySpreadConstraints"] = [term | by_revision]
    recreated = workload("recreated", 2, strategy={"type": "Recreate"})
    scene.scatter(web, workload("lone"), workload("db", 2, "StatefulSet"), recreated, workload("guarded"))
    revision = {"matchLabels": scene.pods("web")[0]["metadata"]["labels"]}
    assert "pod-template-hash" in revision["matchLabels"]
    api.create_all([budget("web", selector=revision, maxUnavailable=1), budget("db", minAvailable=1)])
    api.create_all([budget("lone", maxUnavailable=1), budget("guarded", maxUnavailable=0)])
    wait_for(lambda: sum(it["status"]["disruptionsAllowed"] for it in api.list("PodDisruptionBudget")) == 3)

    scene.consolidate(enabled=False)
    status = scene.wait_status(lambda status: status["possible"]["nodes"] == 4)
    assert (status["state"], status["possible"]) == ("Off", {"nodes": 4, "moves": 7, "hourlySaving": 0.768})
    assert "PodDisruptionBudget default/guarded allows no disruption." in str(status["blockers"])
    assert operator.metrics().value("stowage_freeable_nodes", policy="stowage") == 4
    assert operator.metrics().value("stowage_blocked_nodes", reason="budget") == 1
    assert not scene.availability.created

    scene.consolidate()
    scene.wait_emptied("web", "lone", "db", "recreated")
    status = scene.wait_status(lambda status: status["state"] == "Settled")
    assert status["freed"] == {"nodes": 4, "moves": 7, "hourlySaving": 0.768}
    assert scene.availability.shortfalls() == {"db": 1, "recreated": 1}
    assert len(scene.availability.created) == 7
    assert scene.homes("web") == scene.homes("db") == list(KEPT)
    assert scene.names("guarded") == scene.originals["guarded"]
    assert not scene.detached()
    assert {each["metadata"]["generation"] for each in api.list("Deployment")} == {1}

    metrics = operator.metrics()
    assert [metrics.value("stowage_moves_total", method=it, result="moved") for it in ("surge", "evict")] == [
        3,
        4,
    ]
    assert metrics.value("stowage_freed_hourly_cost_total") == pytest.approx(0.768)
    assert "saves an estimated $140 a month" in wait_event(api, api.get("Node", "web"), "Emptied")["note"]
    assert "allows no disruption" in wait_event(api, api.get("Node", "guarded"), "CannotEmpty")["note"]
    assert "moved off node lone" in wait_event(api, scene.pods("lone")[0], "Moved")["note"]
    assert not api.list("Event", fieldSelector="reason=UnmanagedPods")

    # kube-scheduler prefers empty nodes, and now takes one only for a pod that fits nowhere else.
    api.create(pod("theirs", "1", scheduler="default-scheduler", nodeSelector={"web": "yes"}))
    assert wait_bound(api, "theirs") in KEPT
    api.create(pod("picky", scheduler="default-scheduler", nodeSelector={"kubernetes.io/hostname": "web"}))
    assert wait_bound(api, "picky") == "web"


def test_whatever_becomes_of_a_workload_in_mid_move_no_pod_is_left_over(scene, start):
    api, _ = scene.api, start()
    others = "deleted", "foreground", "orphaned", "zero", "wanted"
    scene.scatter(
        workload("never", progressDeadlineSeconds=2),
        workload("rolled"),
        workload("pruned", revisionHistoryLimit=0),
        workload("shrunk", 2),
        *map(workload, others),
    )
    scene.stall(*scene.originals)
    scene.consolidate()
    scene.wait_replacement(*scene.originals.keys() - {"never"})

    for name in "rolled", "pruned":
        api.patch("Deployment", name, {"spec": {"template": {"metadata": {"labels": {"revision": "2"}}}}})
    for name, replicas in ("shrunk", 1), ("zero", 0):
        api.patch("Deployment", name, {"spec": {"replicas": replicas}})
    for name, propagation in ("deleted", "Background"), ("foreground", "Foreground"), ("orphaned", "Orphan"):
        api.request("DELETE", api.path("Deployment", name, "default"), {"propagationPolicy": propagation})
    api.create(
        pod("theirs", scheduler="default-scheduler", nodeSelector={"kubernetes.io/hostname": "wanted"})
    )

    expected = {"rolled": 1, "pruned": 1, "deleted": 0, "foreground": 0, "zero": 0}
    wait_for(lambda: {app: len(scene.pods(app)) for app in expected} == expected, "the extra pods to go")
    wait_for(lambda: len(scene.names("shrunk") & scene.originals["shrunk"]) == 1, "one old pod to go")
    assert wait_bound(api, "theirs") == "wanted"
    status = scene.wait_status(lambda status: any(it["reason"] == "failed-move" for it in status["blockers"]))
    assert "default/never is left alone for a while, because the replacement" in str(status["blockers"])
    scene.consolidate(enabled=False)
    scene.wait_undone("never", "orphaned", "wanted")
    wait_for(lambda: all(map(is_rolled_out, api.list("Deployment"))), "the Deployments to be whole")
    wait_for(lambda: len(scene.pods("shrunk")) == 1, "the replacement to go")
    wait_for(lambda: "emptying" not in held(api).values(), "the nodes to be given back")
    assert scene.availability.shortfalls() == {"shrunk": 1, "deleted": 1, "foreground": 1, "zero": 1}
    assert "was not Ready within 2 seconds" in wait_event(api, scene.pods("never")[0], "MoveUndone")["note"]
    assert sum(each["metadata"]["name"].startswith("never-") for each in scene.availability.created) == 1


def test_the_old_pod_never_blocks_its_replacement(scene, start):
    """`crowded` could move only within its zone, where its old pod's anti-affinity refuses a second pod."""
    api, _ = scene.api, start()
    apart, crowded = workload("apart"), workload("crowded")
    for each, key in (apart, "kubernetes.io/hostname"), (crowded, "crowded"):
        term = {"topologyKey": key, "labelSelector": each["spec"]["selector"]}
        rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        each["spec"]["template"]["spec"]["affinity"] = rule
    scene.scatter(apart, crowded)
    scene.consolidate()
    scene.wait_emptied("apart")
    assert "while the old pod runs" in wait_event(api, api.get("Node", "crowded"), "CannotEmpty")["note"]
    assert (len(scene.availability.created), scene.availability.shortfalls()) == (1, {})


def detaching(request):
    return request.method == "PATCH" and MOVING_TO.encode() in request.body


def evicting(request):
    return request.path.endswith("/eviction") and b"dryRun" not in request.body


def binding(request):
    return request.path.endswith("/binding")


def of(app, match):
    return lambda request: f"/pods/{app}-" in request.path and match(request)


def test_a_new_leader_finishes_or_undoes_a_move_at_any_step(scene, start):
    with Proxy(scene.cluster) as proxy:
        first = start(server=proxy.url)
        steps = {"held": detaching, "detached": binding, "ready": evicting}
        late = workload("late", progressDeadlineSeconds=4)
        scene.scatter(*map(workload, steps), workload("bound"), late, workload("db", 2, "StatefulSet"))
        scene.stall("bound", "late")
        rules = [proxy.hold(of(app, match)) for app, match in (steps | {"db": binding}).items()]
        scene.consolidate()
        for rule in rules:
            rule.wait()
        scene.wait_replacement("bound", "late")
        first.kill()
        assert set(held(scene.api).values()) == {"emptying"}
        start()
        (new,) = scene.names("bound") - scene.originals["bound"]
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        scene.api.patch("Pod", new, ready, subresource="status", type="strategic")
        scene.wait_emptied(*steps, "bound", "db")
        scene.wait_undone("late")
        assert scene.availability.shortfalls() == {"db": 1}
        assert len(scene.availability.created) == 7


def test_switching_off_stopping_and_uninstalling_leave_nothing_behind(scene, start):
    api, cluster, operator = scene.api, scene.cluster, start()
    scene.scatter(workload("web"), workload("deleted"))
    scene.stall("web", "deleted")
    originals = scene.pods("web")
    scene.consolidate()
    scene.wait_replacement("web")
    # Whatever selected the old pod still does, even by `pod-template-hash`.
    assert [each["metadata"]["labels"] for each in scene.pods("web")] == 2 * [
        originals[0]["metadata"]["labels"]
    ]
    assert condition(api.get("Deployment", "web"), "Progressing")["reason"] == "NewReplicaSetAvailable"
    scene.consolidate(enabled=False)
    scene.wait_undone("web", "deleted")
    wait_for(lambda: not held(api), "the node to be given back")

    scene.consolidate()
    scene.wait_replacement("web")
    assert operator.stop() == 0
    assert not scene.detached() and not held(api)
    scene.wait_undone("web", "deleted")

    # An uninstall may take the rights away before it stops the operator.
    operator = start()
    scene.wait_replacement("web", "deleted")
    cluster.kubectl("delete", "-k", RIGHTS)
    stowage, (old,) = cluster.client(cluster.token()), scene.originals["web"]
    wait_for(lambda: "forbidden: User" in refusal(stowage, old, {}), "the rights to go")
    api.delete("SchedulingPolicy", "stowage")
    wait_for(lambda: operator.metrics().value("stowage_stuck_moves"), "the move to be stuck")
    assert operator.stop() == 0
    api.delete("Deployment", "deleted")
    wait_for(lambda: not scene.pods("deleted"), "the garbage collector to delete the detached pod")
    status, checks, _ = report(cluster)
    assert status == 1
    assert checks["moves"].startswith(
        f"fail: no leader is there to finish or undo the move of default/{old} "
    )
    (cure,) = (line for line in doctor(cluster, "-o", "script").stdout.splitlines() if f"pod/{old}" in line)
    subprocess.run(["sh", "-c", cure], env=environment(cluster), check=True)
    scene.wait_undone("web")
    assert scene.availability.shortfalls() == {"deleted": 1}


def test_a_missing_right_is_reported_and_a_quota_is_never_exceeded(scene, start):
    api, _ = scene.api, start()
    scene.cluster.kubectl("delete", "-k", RIGHTS)
    scene.scatter(*map(workload, "abc"))
    api.create(
        {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "team"},
            "spec": {"hard": {"pods": 6}},
        }
    )
    wait_for(lambda: api.get("ResourceQuota", "team")["status"].get("used") == {"pods": "5"}, "the quota")
    scene.consolidate()
    assert "manifests/consolidation" in scene.wait_status(lambda it: it["state"] == "Forbidden")["message"]
    assert not held(api)
    scene.cluster.kubectl("apply", "-k", RIGHTS)
    scene.wait_emptied(*"abc")
    assert scene.availability.shortfalls() == {}
    assert not api.list("Event", fieldSelector="reason=FailedCreate")


def refusal(client, name, patch):
    try:
        path, kind = client.path("Pod", name, "default"), "application/merge-patch+json"
        client.request("PATCH", path, patch, kind, dryRun="All")
    except ApiError as error:
        return error.message
    return ""


def test_the_admission_policy_admits_only_the_marks_of_a_move(scene):
    def owner(kind, controller, name="web"):
        return {
            "apiVersion": "apps/v1",
            "kind": kind,
            "name": name,
            "uid": name + kind,
            "controller": controller,
        }

    def marked(*owners):
        return {"metadata": {"annotations": {MOVING_TO: "a", MOVING_SINCE: "now"}, "ownerReferences": owners}}

    api, stowage = scene.api, scene.cluster.client(scene.cluster.token())
    web = workload("web", 1, "ReplicaSet")
    web["spec"]["template"]["metadata"]["annotations"] = {"theirs": "yes"}
    web["spec"]["template"]["spec"]["schedulingGates"] = [{"name": "example.com/gate"}]
    api.create_all([web, pod("bare")])
    (meta,) = (each["metadata"] for each in wait_for(lambda: scene.pods("web"), "the ReplicaSet's pod"))
    owned, released = meta["name"], meta["ownerReferences"][0] | {"controller": False}
    deployment = owner("Deployment", True)
    refused = {
        "a deadline": {"spec": {"activeDeadlineSeconds": 1}},
        "a gate": {"spec": {"schedulingGates": None}},
        "a label": {"metadata": {"labels": {"app": None}}},
        "a finalizer": {"metadata": {"finalizers": ["example.com/keep"]}},
        "a new annotation": {"metadata": {"annotations": {"note": "hello"}}},
        "an old annotation": {"metadata": {"annotations": {"theirs": None}}},
        "no owner": marked(),
        "no controller": marked(released),
        "no ReplicaSet": marked(deployment),
        "another ReplicaSet": marked(owner("ReplicaSet", True, "other")),
        "another kind": marked(released, owner("StatefulSet", True)),
        "no mark": {"metadata": {"ownerReferences": [released, deployment]}},
    }
    denied = "denied request: Stowage"
    wait_for(lambda: denied in refusal(stowage, owned, refused["a label"]), "the policy to be in force")
    for what, patch in refused.items():
        assert denied in refusal(stowage, owned, patch), what
        assert not refusal(api, owned, patch), what
    assert denied in refusal(stowage, "bare", marked(deployment))
    assert not refusal(stowage, owned, marked(released, deployment))


def test_explain_names_the_node_that_is_being_emptied_and_the_leader_gives_it_back(scene, start):
    api, operator = scene.api, start()
    scene.scatter(workload("web"))
    scene.stall("web")
    scene.consolidate()
    scene.wait_replacement("web")
    operator.signal(signal.SIGSTOP)  # Otherwise it would give the node back before the pod is explained.
    api.create(pod("picky", nodeSelector={"kubernetes.io/hostname": "web"}))
    cause = causes_of(scene.cluster, "default/picky")["RoomKept"]
    operator.signal(signal.SIGCONT)
    assert cause.startswith("Node web is being emptied by consolidation, since 20")
    assert wait_bound(api, "picky") == "web"
    scene.wait_undone("web")
