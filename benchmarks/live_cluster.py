"""A dumped cluster brought to life on a control plane, with the real controllers and stand-in kubelets.

with ControlPlane() as cluster:
    cluster.install()
    load(cluster.api, clusters.load("night-1"))
    with running(cluster) as kubelets, Operator(cluster):
        ...
"""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from testbed import Client, ControlPlane, Kubelets, wait_for
from testbed.client import Object
from testbed.cluster import NAMESPACE
from testbed.kubelets import Delay

_OWNERS_FIRST = (
    ("Namespace",),
    ("Node", "DaemonSet", "Deployment", "StatefulSet", "Service", "PodDisruptionBudget"),
    ("ReplicaSet",),
    ("Pod",),
)
CONTROLLERS = ("deployment", "replicaset", "statefulset", "disruption")


def load(api: Client, objects: list[Object]) -> None:
    """Create the objects, with each pod on its node. No controller may be running yet.

    The server gives each object a new UID, so owner references are rewritten.
    """
    if unknown := {each["kind"] for each in objects}.difference(*_OWNERS_FIRST):
        raise ValueError(f"cannot load objects of the kinds {sorted(unknown)}")
    uids: dict[str, str] = {}
    for kinds in _OWNERS_FIRST:
        batch = [each for each in objects if each["kind"] in kinds]
        created = api.create_all([_as_new(each, uids) for each in batch])
        for old, new in zip(batch, created, strict=True):
            uids[old["metadata"].get("uid", "")] = new["metadata"]["uid"]


def _as_new(obj: Object, uids: dict[str, str]) -> Object:
    obj = copy.deepcopy(obj)
    for field in ("uid", "resourceVersion", "creationTimestamp"):
        obj["metadata"].pop(field, None)
    for owner in obj["metadata"].get("ownerReferences", ()):
        owner["uid"] = uids.get(owner["uid"], owner["uid"])
    if obj["kind"] != "Node":
        obj.pop("status", None)
    return obj


@contextmanager
def running(
    cluster: ControlPlane, ready_after: Delay = 0.5, stop_after: Delay = 0.3, flags: Iterable[str] = ()
) -> Iterator[Kubelets]:
    """Start the kubelets and the controllers, and wait until every Deployment is available.

    The pods that were loaded become Ready at once. The delays are for later ones. `flags` go to
    kube-controller-manager.
    """

    def all_ready() -> bool:
        return not cluster.api.list("Pod", fieldSelector="status.phase=Pending,spec.nodeName!=")

    # The operator runs as a process here, so its own Deployment would only add pods that never start.
    cluster.api.delete_all("Deployment", NAMESPACE)
    with Kubelets(cluster.api, stop_after=stop_after) as kubelets:
        wait_for(all_ready, "the loaded pods to start")
        kubelets.ready_after = ready_after
        with cluster.start_controllers(*CONTROLLERS, flags=list(flags)):
            wait_for(lambda: all(map(is_rolled_out, cluster.api.list("Deployment"))), "the Deployments")
            yield kubelets


def is_rolled_out(deployment: Object) -> bool:
    """As `kubectl rollout status` judges it."""
    status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and all(
        status.get(count, 0) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas")
    )
