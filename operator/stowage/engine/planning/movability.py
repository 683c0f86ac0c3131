"""Which running pods may move and how, and which nodes may be emptied or filled.

A pod may move only if a controller will make it again, no work or data is lost with it, and its service has a
Ready pod throughout. What the cluster does not show is taken to forbid the move.
"""

from stowage.engine.planning.plan import Blocker, Method
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.pod_volumes import Volume
from stowage.model.protection import DO_NOT_DISRUPT
from stowage.model.storage.volumes import PersistentVolume
from stowage.model.workloads import CONTROLLER_KINDS
from stowage.state.cluster import Cluster

_SHARED_ACCESS = frozenset(["ReadWriteMany", "ReadOnlyMany"])
_LEAVING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
)
"""Prefixes of the taints on a node that is unwell or being removed."""


def must_move(pod: Pod) -> bool:
    """Whether the pod keeps its node in use. DaemonSet and static pods go with their node."""
    return not pod.terminating and not pod.stays_with_node


def still_running(cluster: Cluster, pod: Pod) -> Pod | None:
    """The pod as it is now, unless it is gone or terminating."""
    current = cluster.pods.placed.get(pod.key)
    return current if current and current.uid == pod.uid and not current.terminating else None


def node_blocker(cluster: Cluster, node: Node) -> Blocker | None:
    """Why the node would not be given back even if every pod that can move had left it."""
    if node.virtual:
        return Blocker("virtual-node", "", "is virtual, so it is billed by the pod")
    if node.protected_by:
        return Blocker("protected-node", f"Node {node.key}", f"is annotated {node.protected_by}")
    if node.control_plane:
        return Blocker("control-plane", "", "runs the control plane")
    for pod in cluster.nodes.slots[cluster.nodes.rows[node.key]].pods.values():
        # Karpenter obeys its annotation on these pods too (`ValidatePodsDisruptable`, statenode.go).
        if pod.protected_by == DO_NOT_DISRUPT and pod.stays_with_node:
            message = f"has pods annotated {DO_NOT_DISRUPT}"
            return Blocker("do-not-disrupt", workload_name(cluster, pod), message)
    return None


def can_receive(node: Node) -> bool:
    """No pod is moved to a node that may not last, even if it tolerates that node's taints."""
    leaving = any(taint.key.startswith(_LEAVING_TAINTS) for taint in node.taints)
    return not (node.virtual or node.unschedulable or node.hold or leaving)


def workload_name(cluster: Cluster, pod: Pod) -> str:
    """The object that a user would edit, such as `Deployment shop/web`."""
    controller = cluster.workloads.controller(pod)
    owner = (controller and controller.owner) or pod.controller
    return f"{owner.kind} {pod.namespace}/{owner.name}" if owner else f"Pod {pod.key}"


def how_to_move(cluster: Cluster, pod: Pod) -> Method | Blocker:
    """For a placed pod of which `must_move` is true."""
    # A lasting reason comes first, since changing the budget or waiting would not help against it.
    for check in _lasting_blocker, _budget_blocker, _temporary_blocker:
        if blocker := check(cluster, pod):
            return blocker
    obstacle = _why_no_surge(cluster, pod)
    if not obstacle:
        return Method.SURGE
    return _eviction_blocker(cluster, pod, obstacle) or Method.EVICT


def _lasting_blocker(cluster: Cluster, pod: Pod) -> Blocker | None:
    """What follows from the pod's spec and owner, and so will not change."""
    owner, controller = pod.controller, cluster.workloads.controller(pod)
    if owner is None:
        reason, message = "ownerless", "has no controller to make it again"
    elif pod.protected_by:
        reason, message = "do-not-disrupt", f"has pods annotated {pod.protected_by}"
    elif pod.gang:
        reason, message = "gang", "runs as a gang, whose pods are placed together"
    elif owner.kind == "Job":
        reason, message = "job", "would lose the work that its pods have done"
    elif owner.kind not in CONTROLLER_KINDS:
        reason, message = "unknown-controller", "is of a kind that may not replace a pod safely"
    elif controller and controller.node_name:
        reason, message = "node-name", f"has nodeName {controller.node_name} in its pod template"
    elif pod.problem:
        reason, message = "unreadable", f"has pods that Stowage cannot evaluate: {pod.problem}"
    elif pinned := _pinning_volume(cluster, pod):
        reason, message = "volume-pinned", f"uses {pinned}"
    else:
        return None
    return Blocker(reason, workload_name(cluster, pod), message)


def _budget_blocker(cluster: Cluster, pod: Pod) -> Blocker | None:
    """The Eviction API refuses a pod under two budgets (pkg/registry/core/pod/storage/eviction.go)."""
    budgets = cluster.workloads.budgets(pod)
    if len(budgets) > 1:
        names = ", ".join(sorted(budget.name for budget in budgets))
        message = f"has pods under several disruption budgets ({names}), so none can be evicted"
        return Blocker("several-budgets", workload_name(cluster, pod), message)
    if budgets and budgets[0].allowed < 1:
        return Blocker("budget", f"PodDisruptionBudget {budgets[0].key}", "allows no disruption")
    return None


def _temporary_blocker(cluster: Cluster, pod: Pod) -> Blocker | None:
    """What follows from the workload's present state."""
    workloads = cluster.workloads
    for controller in workloads.deployment(pod), workloads.controller(pod):
        if controller and controller.rolling_out:
            return Blocker("rollout", workload_name(cluster, pod), "has a rollout under way")
    if not pod.ready:
        return Blocker("not-ready", workload_name(cluster, pod), "has a pod that is not Ready")
    for quota in workloads.quotas(pod.namespace):
        if not quota.admits(pod, extra=0):
            return Blocker(
                "quota", f"ResourceQuota {quota.key}", "is exceeded, and would refuse a replacement"
            )
    return None


def _why_no_surge(cluster: Cluster, pod: Pod) -> str:
    """Why the pod's replacement cannot run beside it. Empty if it can."""
    deployment = cluster.workloads.deployment(pod)
    if deployment is None:
        stateful = _is_stateful(pod)
        return "the new pod needs the old one's name" if stateful else "no Deployment is known to own it"
    if not deployment.surges:
        return "its strategy allows no surge"
    for volume in pod.volumes:
        if _attaches_to_one_node(cluster, pod, volume):
            return f"its volume {volume.name} attaches to one node at a time"
    if pod.claims and not all(use.generated for use in pod.claims.uses):
        return "both pods would use the same ResourceClaim"
    for quota in cluster.workloads.quotas(pod.namespace):
        if not quota.admits(pod, extra=1):
            return f"ResourceQuota {quota.name} has no room for it"
    return ""


def _eviction_blocker(cluster: Cluster, pod: Pod, why_no_surge: str) -> Blocker | None:
    """Why the pod may not be evicted before it has a replacement."""
    ready, controller = cluster.replicas.ready(pod), cluster.workloads.controller(pod)
    if ready < 2:
        message = f"has one Ready replica, and cannot start another first: {why_no_surge}"
        return Blocker("only-replica", workload_name(cluster, pod), message)
    if _is_stateful(pod) and controller and not controller.parallel and ready < controller.replicas:
        message = "has a pod that is not Ready, and makes its pods in order, so it may not replace another"
        return Blocker("not-ready", workload_name(cluster, pod), message)
    return None


def _is_stateful(pod: Pod) -> bool:
    return pod.controller is not None and pod.controller.kind == "StatefulSet"


def _attaches_to_one_node(cluster: Cluster, pod: Pod, volume: Volume) -> bool:
    """An ephemeral volume does not count, because the replacement gets one of its own."""
    claim = cluster.storage.catalog.claims.get(volume.claim_key(pod.key))
    return not volume.ephemeral and not (claim and claim.traits.access_modes & _SHARED_ACCESS)


def _pinning_volume(cluster: Cluster, pod: Pod) -> str:
    """Words for a volume that ties the pod to its node. A zonal one lets it move within its zone."""
    if pod.uses_host_path:
        return "a hostPath volume"
    catalog, row = cluster.storage.catalog, cluster.nodes.rows[pod.node_name]
    keys = [volume.claim_key(pod.key) for volume in pod.volumes]
    for key, volume in zip(keys, pod.volumes, strict=True):
        if not key:
            continue
        claim = catalog.claims.get(key)
        bound = catalog.volumes.get(claim.volume) if claim else None
        if bound is None:
            return "a claim whose PersistentVolume is not known"
        if _is_tied_to_node(bound):
            return "a PersistentVolume that is tied to its node"
        shared = cluster.storage.usage.claims.on(key, row) > keys.count(key)
        if shared and _attaches_to_one_node(cluster, pod, volume):
            return "a ReadWriteOnce claim that another pod keeps attached to its node"
    return ""


def _is_tied_to_node(volume: PersistentVolume) -> bool:
    keys = (each.key for term in volume.area for each in term.requirements)
    return volume.on_host or not all(key.lower().endswith(("zone", "region")) for key in keys)
