"""A policy's status tells the truth, whenever its CRD comes or goes."""

from testbed import ROOT, apply_policy, condition, node, pod, policy, wait_bound, wait_for, wait_refused
from testbed.proxy import watch, write

CRD = ROOT / "manifests" / "crd.yaml"


def status_writes(proxy):
    writes = [each for each in proxy.seen(write) if "/schedulingpolicies/" in each.path]
    return [each for each in writes if b'"consolidation"' not in each.body]


def install_crd(cluster):
    cluster.kubectl("apply", "-f", CRD)
    cluster.kubectl("wait", "--for=condition=Established", "-f", CRD)


def applied(stored):
    """The status without the report on consolidation, which is written on a timetable of its own."""
    return {name: part for name, part in stored["status"].items() if name != "consolidation"}


def test_ready_waits_for_the_engine_and_is_written_only_on_change(api, start, proxy):
    replica = start()
    first = apply_policy(api, policy(weights={"ImageLocality": 7}))
    assert first["status"]["weights"]["ImageLocality"] == 7
    assert not {"finalizers", "annotations"} & first["metadata"].keys()

    def ours(request):
        return watch("schedulingpolicies")(request) and request.headers["User-Agent"] == "stowage"

    with proxy.silence(ours) as blind:
        api.apply(policy(strategy="MostAllocated"))
        blind.wait()
        replica.sync()
        assert api.get("SchedulingPolicy", "stowage")["status"]["observedGeneration"] == 1
    second = apply_policy(api, policy(strategy="MostAllocated"))
    assert condition(second, "Ready")["lastTransitionTime"] == condition(first, "Ready")["lastTransitionTime"]

    api.patch("SchedulingPolicy", "stowage", {"metadata": {"labels": {"team": "a"}}})
    replica.sync()
    assert len(status_writes(proxy)) == 2

    proxy.refuse(lambda request: request.path.endswith("stowage/status"), 500, times=2)
    api.patch("SchedulingPolicy", "stowage", {"status": {"weights": {"Stray": 1}}}, subresource="status")
    wait_for(lambda: applied(api.get("SchedulingPolicy", "stowage")) == applied(second), "a repair")
    assert api.list("Event", fieldSelector="regarding.kind=SchedulingPolicy") == []
    assert replica.lines("Kopf") == []


def test_the_crd_may_come_late_go_and_come_back(api, cluster, start):
    api.create(node("a"))
    cluster.kubectl("delete", "-f", CRD)
    replica = start()
    api.create_all([pod("plain"), pod("early", scheduler="pack")])
    assert wait_bound(api, "plain") == "a"

    install_crd(cluster)
    apply_policy(api, policy("pack", "MostAllocated"))
    assert wait_bound(api, "early") == "a"

    cluster.kubectl("delete", "-f", CRD)
    replica.wait_line("is not served")
    api.create(pod("orphan", scheduler="pack"))
    replica.sync()
    assert "nodeName" not in api.get("Pod", "orphan")["spec"]

    install_crd(cluster)
    apply_policy(api, policy("pack", "MostAllocated"))
    assert wait_bound(api, "orphan") == "a"
    assert len(replica.lines("is now served")) == 2


def test_a_policy_from_a_newer_release_is_not_ready_and_says_why(api, cluster, start):
    api.create(node("a"))
    schema = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    loosen = [{"op": "replace", "path": schema, "value": anything}]
    api.patch("CustomResourceDefinition", "schedulingpolicies.scheduling.stowage.io", loosen, type="json")
    try:
        start()
        api.create(policy("odd", "FromTheFuture"))
        ready = wait_for(lambda: condition(api.get("SchedulingPolicy", "odd"), "Ready"), "a condition")
        assert (ready["status"], ready["reason"]) == ("False", "Invalid")
        assert "scoringStrategy.type" in ready["message"]
        api.create(pod("web", scheduler="odd"))
        assert wait_refused(api, "web", "cannot be applied")["reason"] == "SchedulerError"
        api.patch("SchedulingPolicy", "odd", {"spec": {"scoringStrategy": {"type": "MostAllocated"}}})
        assert wait_bound(api, "web") == "a"
    finally:
        install_crd(cluster)
