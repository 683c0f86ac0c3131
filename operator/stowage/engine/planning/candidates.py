"""The nodes whose pods may all move."""

from typing import NamedTuple

from stowage.engine.planning.movability import how_to_move, must_move, node_blocker, workload_name
from stowage.engine.planning.plan import Blocker, Method, Options
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster


class Candidate(NamedTuple):
    row: int
    pods: list[Pod]
    methods: dict[str, Method]
    """By the pod's key."""


def examine(cluster: Cluster, options: Options, node: Node) -> Candidate | list[Blocker]:
    """A node in use as a candidate, or else all that keeps it from being one."""
    row = cluster.nodes.rows[node.key]
    if blocker := node_blocker(cluster, node):
        return [blocker]
    if not options.may_empty(node):
        return [Blocker("not-selected", "", "is not among the nodes to empty")]
    if not options.prices.of_node(node).hourly:
        return [Blocker("no-cost", "", "costs nothing")]
    candidate, blockers = Candidate(row, [], {}), []
    for pod in filter(must_move, cluster.nodes.slots[row].pods.values()):
        method = _how_to_move(cluster, options, pod)
        if isinstance(method, Blocker):
            blockers.append(method)
        else:
            candidate.pods.append(pod)
            candidate.methods[pod.key] = method
    return sorted({each[:2]: each for each in blockers}.values()) if blockers else candidate


def _how_to_move(cluster: Cluster, options: Options, pod: Pod) -> Method | Blocker:
    if pod.key in cluster.pending:
        return Blocker("pending-pod", "", "has room that a pending pod needs")
    if pod.scheduler_name not in options.policies:
        message = f"has pods whose schedulerName is {pod.scheduler_name}"
        return Blocker("other-scheduler", workload_name(cluster, pod), message)
    if not options.may_move(pod):
        return Blocker("not-selected", workload_name(cluster, pod), "is not among the workloads to move")
    method = how_to_move(cluster, pod)
    return method if isinstance(method, Blocker) else options.objection(pod) or method
