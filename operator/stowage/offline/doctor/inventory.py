"""One listing of all that can depend on Stowage. A kind that cannot be listed does not stop the others."""

from dataclasses import dataclass, field

from stowage.kube.reader import ApiError, Reader
from stowage.model.meta import Kind
from stowage.offline.doctor.objects import NAMESPACES, NODES, PODS, POLICIES, WORKLOADS, Item


@dataclass
class Inventory:
    policies: list[Item] = field(default_factory=list)
    namespaces: list[Item] = field(default_factory=list)
    nodes: list[Item] = field(default_factory=list)
    workloads: list[Item] = field(default_factory=list)
    pods: list[Item] = field(default_factory=list)
    """Those that have not ended, and do not name the cluster's own scheduler."""
    failures: dict[Kind[Item], ApiError] = field(default_factory=dict)

    @property
    def has_crd(self) -> bool:
        return POLICIES not in self.failures or self.failures[POLICIES].answer.status != 404

    @property
    def knows_policies(self) -> bool:
        return POLICIES not in self.failures or not self.has_crd

    @property
    def held_nodes(self) -> list[Item]:
        return [node for node in self.nodes if node.hold]

    @property
    def moving_pods(self) -> list[Item]:
        return [pod for pod in self.pods if pod.move and not pod.over]

    @property
    def gaps(self) -> list[ApiError]:
        return [error for kind, error in self.failures.items() if kind is not POLICIES or self.has_crd]


def take_inventory(reader: Reader) -> Inventory:
    found = Inventory()
    # Pods come first, so that no pod is listed without its owner.
    lists = {PODS: found.pods, POLICIES: found.policies, NAMESPACES: found.namespaces, NODES: found.nodes}
    for kind, items in (lists | dict.fromkeys(WORKLOADS, found.workloads)).items():
        try:
            items += map(kind.decode, reader.list(kind))
        except ApiError as error:
            found.failures[kind] = error
    return found
