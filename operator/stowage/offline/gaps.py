"""Notes on what an input seems to lack. It is taken not to exist, which changes the answer unseen."""

from collections.abc import Iterable, Iterator, Mapping

from stowage.model.cost import PriceList, instance_type
from stowage.model.deployments import DEPLOYMENTS
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.node import NODES
from stowage.model.pod import PODS, Pod
from stowage.model.policy import DEFAULT_NAME, PolicySpec, doubts
from stowage.model.policy_prices import Price
from stowage.model.storage.claims import CLAIMS
from stowage.model.storage.classes import CLASSES
from stowage.model.workloads import CONTROLLERS, NAMESPACES
from stowage.offline import workloads
from stowage.offline.admission.objects import NAMESPACE_NAME
from stowage.offline.inventory import Inventory
from stowage.offline.notes import Notes
from stowage.offline.replicas import Replicas


def of_files(inventory: Inventory) -> Iterator[str]:
    nodes = inventory.items[NODES]
    pods = [pod for pod in inventory.records(PODS) if not pod.finished]
    if not nodes:
        yield "The files hold no nodes. Add them with -f, or add --live to use the cluster's."
    elif absent := {pod.node_name for pod in pods if pod.node_name} - nodes.keys():
        yield f"Pods on nodes that are not in the input, such as {min(absent)}, take no room."
    declared = any(item.source for item in inventory.items[NAMESPACES].values())
    if not declared and any(map(_selects_namespaces, pods)):
        yield "Pods select namespaces by label, but the input has no Namespace objects."
    owners = {pod.controller.kind for pod in pods if pod.controller}
    for kind in CONTROLLERS:
        if kind.name in owners and not inventory.items[kind]:
            yield f"Pods belong to {kind.name}s, but the input has none, so their spreading may differ."
    if not inventory.items[CLASSES] and _needs_volumes(inventory):
        yield "Claims need volumes, but the input has no StorageClass to provide them."


def of_workloads(inventory: Inventory) -> Iterator[str]:
    """A manifest adds only the replicas that its workload lacks now."""
    written = [
        item
        for kind in workloads.KINDS
        for item in inventory.items[kind].values()
        if not item.served or (kind.name, item.record.key) in inventory.replaced
    ]
    if written:
        replicas, pods, notes = Replicas(inventory), inventory.items[PODS], Notes()
        for item in written:
            name = f"{item.record.kind} {item.record.key}"
            if any(pods[pod.key].served for pod in replicas.pods(item.record)):
                notes.add(name, "{} keeps the pods that it has, as they are: no rollout is played.")
            elif not item.record.wanted and item.record.kind != "DaemonSet":
                notes.add(
                    name, "{} is suspended or wants no pod now, so it adds none. Try `stowage explain`."
                )
        yield from notes


def of_moves(inventory: Inventory) -> Iterator[str]:
    """Whether a pod may move depends on objects that a dump made for placement alone leaves out."""
    owners = {pod.controller.kind for pod in inventory.records(PODS) if pod.controller and pod.node_name}
    if "ReplicaSet" in owners and not (inventory.of("ReplicaSet") and inventory.items[DEPLOYMENTS]):
        yield (
            "The input lacks Deployments or ReplicaSets, so no replacement is known to be able to start"
            " first, and a service's only replica stays."
        )


def of_prices(inventory: Inventory, prices: list[Price]) -> Iterator[str]:
    """A slip in an instance type would otherwise give an estimate with no word of it in JSON output."""
    priced, notes = PriceList(prices), Notes()
    unpriced = (node for node in inventory.records(NODES) if prices and priced.of_node(node).estimated)
    for name in sorted({instance_type(node) or "(none)" for node in unpriced}):
        notes.add(name, "Nodes of instance type {} have no price, so their cost is an estimate.")
    yield from notes


def of_policies(inventory: Inventory, given: Mapping[str, PolicySpec], pods: Iterable[Pod]) -> Iterator[str]:
    """Slips in the policies in use, and in the pods' names for them: any pod is judged as if it were ours."""
    for name, spec in (given or inventory.policies).items():
        yield from (f"Policy {name}: {doubt}" for doubt in (doubts(spec) if spec else ()))
    names = {pod.scheduler_name for pod in pods if not pod.node_name}
    notes = Notes()
    for name in sorted(names - {CLUSTER_SCHEDULER, DEFAULT_NAME, *given, *inventory.policies}):
        notes.add(
            name, "No policy is called {}. Its pods stay pending, unless another scheduler serves them."
        )
    yield from notes


def _selects_namespaces(pod: Pod) -> bool:
    terms = pod.rules.affinity + pod.rules.anti_affinity + pod.rules.preferred_pods
    selectors = filter(None, (term.query.namespace_selector for term in terms))
    return any(each.key != NAMESPACE_NAME for selector in selectors for each in selector.requirements)


def _needs_volumes(inventory: Inventory) -> bool:
    return any(not claim.volume for claim in inventory.records(CLAIMS)) or any(
        each.claim_templates for kind in workloads.KINDS for each in inventory.records(kind)
    )
