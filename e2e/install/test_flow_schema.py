"""The real API server queues our requests for the Lease apart from all our other requests."""

import urllib3

from stowage.controller import lease
from testbed import Metrics, wait_for


def priority_level(cluster, method, path):
    """The server names, in each reply, the priority level that the request waited in."""
    headers = {"Authorization": f"Bearer {cluster.token()}"}
    with urllib3.PoolManager(ca_certs=str(cluster.ca_file)) as pool:
        reply = pool.request(method, cluster.server + path, headers=headers)
    levels = {each["metadata"]["uid"]: each for each in cluster.api.list("PriorityLevelConfiguration")}
    return levels[reply.headers["X-Kubernetes-PF-PriorityLevel-UID"]]["metadata"]["name"]


def test_only_our_lease_has_the_priority_of_leader_election(cluster):
    wait_for(lambda: priority_level(cluster, "PUT", lease.PATH) == "leader-election", "the FlowSchema")
    assert priority_level(cluster, "GET", lease.PATH) == "leader-election"
    assert priority_level(cluster, "POST", "/api/v1/namespaces/default/pods/web/binding") == "workload-low"


def test_the_leaders_renewals_go_through_it(api, operator):
    def dispatched():
        labels = {"flow_schema": "stowage-leader-election", "priority_level": "leader-election"}
        metrics = Metrics(api.request("GET", "/metrics"))
        return metrics.value("apiserver_flowcontrol_dispatched_requests_total", **labels)

    before = dispatched()
    wait_for(lambda: dispatched() > before, "a renewal")
