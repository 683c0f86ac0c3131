"""A real Kubernetes control plane without Docker, for tests, benchmarks and the demo.

    with ControlPlane() as cluster:
        cluster.install()                       # kubectl apply -k manifests
        cluster.api.create(node("a", cpu="4"))
        with Operator(cluster):
            cluster.api.create(pod("web", cpu="1"))
            assert wait_bound(cluster.api, "web") == "a"

There is no kubelet: a bound pod stays `Pending`, and a pod that is deleted gracefully stays terminating.
`Kubelets` stands in for them where that matters.
"""

from testbed.client import ApiError, Client
from testbed.cluster import ROOT, Cluster
from testbed.control_plane import ControlPlane
from testbed.kubelets import Kubelets
from testbed.objects import node, pod, policy
from testbed.operator import Metrics, Operator
from testbed.process import Process, free_port
from testbed.tools import tool
from testbed.waiting import apply_policy, condition, wait_bound, wait_event, wait_for, wait_refused

__all__ = [
    "ROOT",
    "ApiError",
    "Client",
    "Cluster",
    "ControlPlane",
    "Kubelets",
    "Metrics",
    "Operator",
    "Process",
    "apply_policy",
    "condition",
    "free_port",
    "node",
    "pod",
    "policy",
    "tool",
    "wait_bound",
    "wait_event",
    "wait_for",
    "wait_refused",
]
