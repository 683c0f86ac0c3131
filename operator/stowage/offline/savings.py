"""A plan for the input of an offline command, with the figures that a report on it needs."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from stowage.engine.planning.movability import must_move, node_blocker
from stowage.engine.planning.plan import Options, Plan
from stowage.engine.planning.planner import find_plan
from stowage.engine.planning.simulation import replacement_of
from stowage.engine.transaction import Transaction
from stowage.model.cost import HOURS_IN_A_MONTH, capacity_type, gpus, instance_type
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.node import Node
from stowage.model.policy import DEFAULT_NAME, DEFAULT_SPEC, PolicySpec
from stowage.offline.policy_choice import PolicySet
from stowage.offline.simulation.figures import Figures, figures_of
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster

_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
)


def node_pool(node: Node) -> str:
    return next(filter(None, map(node.labels.get, _POOL_LABELS)), "")


def machine_type(node: Node) -> str:
    """The instance type, with the capacity type unless that is on-demand."""
    bought = capacity_type(node)
    return instance_type(node) + f" ({bought})" * (bought != "on-demand")


def monthly(hourly: float) -> float:
    return round(hourly * HOURS_IN_A_MONTH, 2)


def policies_by_scheduler(cluster: Cluster, policies: PolicySet) -> dict[str, PolicySpec]:
    """Every pod is treated as opted in. Only one whose policy is not valid has none."""
    pods = (*cluster.pods.placed.values(), *cluster.pending.values())
    names = sorted({pod.scheduler_name for pod in pods})
    specs = ((name, policies.specs.get(policies.name_for(name), DEFAULT_SPEC)) for name in names)
    return {name: spec for name, spec in specs if spec}


def make_plan(cluster: Cluster, options: Options, on_progress: Callable[[float], None]) -> Plan:
    steps = find_plan(cluster, options)
    while True:
        try:
            on_progress(next(steps))
        except StopIteration as end:
            plan: Plan = end.value
            return plan


class Share(msgspec.Struct, rename="camel"):
    """The part of a saving that comes from one node pool or instance type."""

    name: str
    nodes_used: int
    freed: list[str]
    started: list[str]
    monthly_saving: float


class OptIn(NamedTuple):
    pods: int
    """The running pods, other than DaemonSet and static pods."""
    not_opted_in: int
    moving_but_not_opted_in: int


class Savings:
    """`cluster` is as it is today."""

    def __init__(self, cluster: Cluster, options: Options, plan: Plan, policies: PolicySet) -> None:
        self.cluster, self.options, self.plan = cluster, options, plan
        self.nodes = {slot.name: slot.node for slot in cluster.nodes.slots if slot.node}
        in_use = cluster.replicas.in_use()
        self.used = sorted(name for name in self.nodes if in_use[cluster.nodes.rows[name]])
        self.freed = [drain.node for drain in plan.drains]
        self.started = [name for drain in plan.drains for name in drain.starts]
        idle = self.nodes.keys() - {*self.used, *self.started}
        self.empty = sorted(name for name in idle if not node_blocker(cluster, self.nodes[name]))
        """These could be given back with no move: they hold only DaemonSet and static pods."""
        machines = (self.nodes[name] for name in (*self.used, *self.started) if not self.nodes[name].virtual)
        estimated = {node.key: options.prices.of_node(node).estimated for node in machines}
        self.estimated = [name for name, is_estimated in estimated.items() if is_estimated]
        self.any_priced = len(self.estimated) < len(estimated)
        self._served = {DEFAULT_NAME, *policies.specs} - {CLUSTER_SCHEDULER}

    def by(self, name_of: Callable[[Node], str]) -> list[Share]:
        """The largest saving comes first."""
        used = Counter(name_of(self.nodes[name]) for name in self.used)
        shares = {name: Share(name, nodes, [], [], 0) for name, nodes in used.items()}
        for name in sorted(self.freed):
            shares[name_of(self.nodes[name])].freed.append(name)
        for name in sorted(self.started):
            group = name_of(self.nodes[name])
            shares.setdefault(group, Share(group, 0, [], [], 0)).started.append(name)
        for share in shares.values():
            share.monthly_saving = monthly(self.plan.cost_of(share.freed) - self.plan.cost_of(share.started))
        return sorted(shares.values(), key=lambda share: (-share.monthly_saving, share.name))

    def gpus_freed(self) -> tuple[int, int]:
        """The GPU nodes that are freed, and their GPUs."""
        counts = [count for name in self.freed if (count := gpus(self.nodes[name]))]
        return len(counts), sum(counts)

    def before_and_after(self) -> list[tuple[str, Figures]]:
        states = [("Today", figures_of(self.cluster))]
        profiles = {name: Profile(name, spec, self.cluster) for name, spec in self.options.policies.items()}
        with Transaction(self.cluster) as transaction:
            for move in self.plan.moves:
                pod, target = move.pod, move.target
                transaction.remove(pod)
                transaction.place(
                    replacement_of(pod), profiles[pod.scheduler_name], self.cluster.nodes.rows[target]
                )
            return states + [("After the moves", figures_of(self.cluster))] * bool(self.freed)

    def opt_in(self) -> OptIn:
        running = [pod.scheduler_name for pod in self.cluster.pods.placed.values() if must_move(pod)]
        moving = (move.pod.scheduler_name for move in self.plan.moves)
        outside = (sum(name not in self._served for name in names) for names in (running, moving))
        return OptIn(len(running), *outside)
