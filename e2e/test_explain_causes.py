"""Causes that only a live cluster shows: no leader, a controller's failure, a provisioner, a rival."""

import json
import signal
from functools import partial

import pytest
from click.testing import CliRunner

from e2e.differential.storage import claim, mounts, storage_class
from stowage.cli.main import main
from testbed import Operator, node, pod, wait_bound, wait_event, wait_for
from tests.offline.manifests import thing, workload


@pytest.fixture
def api(private_cluster):
    private_cluster.api.create(node("a"))
    yield private_cluster.api
    private_cluster.api.delete_all("ResourceQuota")
    private_cluster.reset()


def causes_of(cluster, key):
    words = ["explain", "-o", "json", "--kubeconfig", str(cluster.admin_kubeconfig)]
    pods = json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)["pods"]
    return {each["kind"]: each["message"] for each in pods.get(key, {}).get("causes", ())}


@pytest.fixture
def causes(private_cluster):
    return partial(causes_of, private_cluster)


def test_stowage_is_down_and_then_a_provisioner(private_cluster, api, causes):
    api.create_all([storage_class("fast"), claim("x", "fast")])
    waiting = api.create(pod("web", volumes=mounts("x")))
    assert "Stowage has no leader" in causes("default/web")["NotServed"]
    with Operator(private_cluster):
        assert 'PVC "x" to be bound for node a' in wait_event(api, waiting, "WaitingForVolumes")["note"]
        ((kind, message),) = causes("default/web").items()
    assert kind == "WaitingForClaim"
    assert "claim default/x to get a volume on node a, since 20" in message


def test_workloads_over_their_quota_are_found_without_being_named(private_cluster, api, causes):
    private_cluster.start_controllers("deployment", "replicaset", "statefulset", "resourcequota")
    api.create(thing("ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    wait_for(
        lambda: api.get("ResourceQuota", "none").get("status", {}).get("used"), "the quota to be in force"
    )
    api.create_all([workload("Deployment", "web"), workload("StatefulSet", "db")])
    for key in "default/web", "default/db":
        failure = wait_for(lambda key=key: causes(key).get("ControllerFailure"), f"a cause for {key}")
        assert "exceeded quota: none" in failure


def test_a_pod_that_gives_way_to_another_schedulers(private_cluster, api, causes):
    """The leader gives way for 2 seconds only. So it is frozen, and its Lease outlasts the explanation."""
    with Operator(private_cluster) as operator:
        operator.sync()
        operator.signal(signal.SIGSTOP)
        try:
            api.create_all([pod("theirs", 3, scheduler="default-scheduler"), pod("web", 3)])
            ((kind, message),) = causes("default/web").items()
        finally:
            operator.signal(signal.SIGCONT)
        assert kind == "GivingWay"
        assert "the same room on a: default/theirs of default-scheduler" in message
        wait_for(lambda: operator.metrics().value("stowage_gave_way_total", result="timeout"), "the timeout")
        assert wait_bound(api, "web") == "a"
