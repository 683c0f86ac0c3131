"""A control plane with the real kube-scheduler and ReplicaSet controller, for Stowage to share nodes with."""

import pytest

from testbed import Operator

URGENT = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 100,
}


@pytest.fixture(scope="module")
def plane(private_cluster):
    private_cluster.start_controllers("replicaset")
    private_cluster.start_scheduler()
    return private_cluster


@pytest.fixture
def api(plane):
    plane.api.create(URGENT)
    yield plane.api
    plane.reset()


@pytest.fixture
def operator(plane, api):
    """An operator of the test's own, without leader election so that a successor need not wait."""
    with Operator(plane, "--no-leader-elect") as running:
        yield running
        print(running.log()[-20_000:])  # pytest shows it if the test failed
