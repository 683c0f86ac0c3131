"""Which running pods a repack places anew, and why the others stay. The rules are the planner's."""

from collections.abc import Sequence
from typing import NamedTuple

from stowage.engine.planning.movability import how_to_move, node_blocker
from stowage.engine.planning.plan import Blocker
from stowage.model.pod import PODS, Pod
from stowage.model.selectors import Selector
from stowage.offline.inventory import Inventory, Item
from stowage.state.cluster import Cluster

_PART_OF_THE_NODE = {"DaemonSet": "daemonset", "Node": "static"}


class Scope(NamedTuple):
    namespaces: Sequence[str]
    selector: Selector

    def holds(self, pod: Pod) -> bool:
        return (not self.namespaces or pod.namespace in self.namespaces) and self.selector.matches(pod.labels)


class Repack(NamedTuple):
    moving: list[Item]
    staying: dict[str, str]
    """Each pod's key, and the reason in a word."""


def choose_pods(inventory: Inventory, cluster: Cluster, scope: Scope) -> Repack:
    """`cluster` is the state of the inventory."""
    repack = Repack([], {})
    for key, item in inventory.items[PODS].items():
        if item.record.node_name and not item.record.finished:
            if reason := _why_it_stays(cluster, item.record, scope):
                repack.staying[key] = reason
            else:
                repack.moving.append(item)
    return repack


def _why_it_stays(cluster: Cluster, pod: Pod, scope: Scope) -> str:
    node = cluster.nodes.get(pod.node_name)
    if node is None:
        return "node-unknown"
    if pod.controller and pod.controller.kind in _PART_OF_THE_NODE:
        return _PART_OF_THE_NODE[pod.controller.kind]
    if pod.terminating:
        return "terminating"
    if isinstance(blocker := node_blocker(cluster, node) or how_to_move(cluster, pod), Blocker):
        return blocker.reason
    return "" if scope.holds(pod) else "not-selected"
