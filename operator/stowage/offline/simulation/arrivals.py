"""The pods that a simulation places, in their order: by priority, and then as in the input."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from stowage.model.meta import BadObject
from stowage.model.node import NODES
from stowage.model.node_selection import named_nodes
from stowage.model.pod import PODS, Pod
from stowage.offline.documents import InputError
from stowage.offline.inventory import Inventory, Item, is_pending
from stowage.offline.replicas import Made, Replicas, template_problem
from stowage.offline.simulation.store import patched
from stowage.state.cluster import Cluster

MAX_NEW_PODS = 300_000


class Arrival(NamedTuple):
    pod: Item
    position: int
    needs: Made
    """Objects that are made just before it."""


def in_order(arrivals: list[Arrival]) -> list[Arrival]:
    return sorted(arrivals, key=lambda each: (-each.pod.record.priority, each.position))


def pending(inventory: Inventory) -> list[Arrival]:
    """The pending pods, and those that workloads lack. A faulty template joins the inventory's problems."""
    pods = inventory.items[PODS].values()
    arrivals = [Arrival(item, item.position, []) for item in pods if is_pending(item.record)]
    replicas, room = Replicas(inventory), MAX_NEW_PODS
    nodes = _NodesOnly(inventory)
    for item in replicas.leading():
        try:
            targets = nodes.lacking_daemon(replicas, item) if item.record.kind == "DaemonSet" else []
            lacking = replicas.lacking(item.record)
            room -= lacking + len(targets)
            if room < 0:
                where = f"{item.source}: {item.record.kind} {item.record.key}"
                raise InputError(f"{where}: the workloads lack more than the limit of {MAX_NEW_PODS:,} pods")
            made: Iterator[Made] = (replicas.daemon_pod(item, node) for node in targets)
            if lacking:
                made = replicas.new_pods(item, lacking)
            arrivals += [Arrival(each[-1][1], item.position, each[:-1]) for each in made]
        except BadObject as error:
            inventory.add_problem(template_problem(item, error))
    return in_order(arrivals)


class _NodesOnly:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._cluster = inventory, Cluster()

    def lacking_daemon(self, replicas: Replicas, item: Item) -> list[str]:
        """The nodes that a DaemonSet wants a pod on, and has none for."""
        nodes, matching = self._cluster.nodes, self._cluster.matching
        for node in () if nodes.count else self._inventory.records(NODES):
            nodes.put(node)
        rules = replicas.sample(item)[-1][1].record.rules
        wanted = matching.required(rules.node_selector, rules.required_nodes)
        served = set(map(_node_of, replicas.pods(item.record)))
        rows = (wanted & ~matching.repelled(rules.tolerations)).nonzero()[0].tolist()
        return [name for row in rows if (name := nodes.slots[row].name) not in served]


def _node_of(daemon: Pod) -> str:
    required = daemon.rules.required_nodes
    return daemon.node_name or min((required and named_nodes(required)) or [""])


def lifted(item: Item) -> Item:
    """A running pod as if it were yet to be placed. It evicts nothing, since what stays must stay."""
    pod = msgspec.structs.replace(item.record, node_name="", may_preempt=False)
    new = Item(pod, item.json, item.position, item.served)
    if pod.claims and pod.claims.costs:
        return patched(PODS, new, {"status": dict.fromkeys(_FROM_DEVICES)})
    return new


_FROM_DEVICES = ("nodeAllocatableResourceClaimStatuses", "allocatedResources", "resources")
