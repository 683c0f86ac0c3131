"""The nodes whose pods may all move, and a cheap set of them to keep for the pods of the rest."""

from collections import Counter
from collections.abc import Generator, Mapping
from typing import NamedTuple

import numpy as np

from stowage.engine.planning.movability import how_to_move, must_move, node_blocker, workload_name
from stowage.engine.planning.plan import Blocker, Method, Options
from stowage.model.node import ZONE, Node
from stowage.model.pod import Pod
from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster
from stowage.state.supply import is_countable

_ZONE_BONUS = 0.1
"""How much more a node is worth in a zone with no node kept so far than in one that has its share."""


class Candidate(NamedTuple):
    row: int
    pods: list[Pod]
    methods: dict[str, Method]
    """By the pod's key."""


def examine(cluster: Cluster, options: Options, node: Node) -> Candidate | list[Blocker]:
    """A node in use as a candidate, or else all that keeps it from being one."""
    row = cluster.nodes.rows[node.key]
    if blocker := node_blocker(node):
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
        return Blocker("not-selected", "", "has pods that are not among those to move")
    method = how_to_move(cluster, pod)
    return method if isinstance(method, Blocker) else options.objection(pod) or method


class Group(NamedTuple):
    """Pods that may run on the same nodes, by their node selectors, tolerations and devices."""

    eligible: Mask
    requests: Counter[str]


class Workload:
    """What the candidates' pods need, and the room that each node would have without them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._groups: dict[bytes, Group] = {}
        self._group_of: dict[object, Group] = {}
        self._on_rows: dict[str, Floats] = {}
        self.requests: Counter[str] = Counter()

    def add(self, candidate: Candidate) -> None:
        on_node: Counter[str] = Counter()
        for pod in candidate.pods:
            requests = self._cluster.supply.with_devices(pod, pod.demand.requests)
            self._group(pod, requests).requests.update(requests)
            on_node.update(requests)
        self.requests.update(on_node)
        for resource, amount in on_node.items():
            if resource not in self._on_rows:
                self._on_rows[resource] = np.zeros(len(self._cluster.nodes))
            self._on_rows[resource][candidate.row] = amount

    def groups(self) -> list[Group]:
        """Those with the fewest nodes to choose from come first."""
        return sorted(self._groups.values(), key=lambda group: np.count_nonzero(group.eligible))

    def on_rows(self, resource: str) -> Floats:
        return self._on_rows[resource]

    def room(self, usable: float, variety: float) -> Floats:
        """Per resource in `requests` and per node, its own pods' requests and what other pods could fill.

        Only the share `usable` of a node counts. Free CPUs are of no use without free memory and pod slots
        beside them, so each of the three counts up to `variety` times its usual proportion to the scarcest.
        """
        columns = {name: self._cluster.supply.counts(name) for name in self.requests}
        free = {name: usable * each.allocatable - each.requested for name, each in columns.items()}
        basic = [name for name in ("cpu", "memory", "pods") if name in free]
        scarcest = np.min([free[name].clip(0) / float(self.requests[name]) for name in basic], axis=0)
        for name in basic:
            free[name] = np.minimum(free[name], variety * scarcest * float(self.requests[name]))
        return np.array([free[name] + self._on_rows[name] for name in self.requests]).clip(0)

    def _group(self, pod: Pod, requests: Mapping[str, int]) -> Group:
        rules, matching = pod.rules, self._cluster.matching
        key = rules.node_selector, rules.required_nodes, rules.tolerations, tuple(requests)
        if (group := self._group_of.get(key)) is None:
            eligible = matching.required(rules.node_selector, rules.required_nodes)
            eligible = eligible & ~matching.repelled(rules.tolerations)
            for resource in filter(is_countable, requests):
                eligible &= self._cluster.supply.counts(resource).allocatable > 0
            group = self._groups.setdefault(np.packbits(eligible).tobytes(), Group(eligible, Counter()))
            self._group_of[key] = group
        return group


def choose_nodes_to_keep(
    cluster: Cluster, workload: Workload, staying: Mask, choices: Mask, worth: Floats, room: Floats
) -> Generator[None, None, Mask]:
    """Add nodes from `choices` to those that are staying, until each group of pods has room in total.

    The next node is the one that covers most of what the group still lacks, in the proportions in which it
    lacks it, times the node's `worth`. This only guides the simulation, which applies the real rules.
    """
    resources, kept = list(workload.requests), staying.copy()
    zones = cluster.nodes.label(ZONE).ids
    size = cluster.nodes.resource("cpu").allocatable
    for group in workload.groups():
        yield
        lacking = np.array([group.requests[name] for name in resources], dtype=np.float64)
        lacking = _take_room(room, kept & group.eligible, lacking)
        open_rows = np.flatnonzero(choices & group.eligible & ~kept)
        offered, value, zone = room[:, open_rows], worth[open_rows], zones[open_rows]
        kept_by_zone = np.bincount(zones, size * (kept & group.eligible))
        while (wanted := lacking > 0).any() and value.any():
            yield
            covered = (offered[wanted] / lacking[wanted, None]).min(axis=0).clip(max=1)
            behind = (kept_by_zone.max() - kept_by_zone) / max(kept_by_zone.max(), 1)
            merit = covered * value * (1 + _ZONE_BONUS * behind).take(zone)
            best = int(merit.argmax())
            if not merit[best]:
                break
            row, taken = open_rows[best], np.minimum(offered[:, best], lacking)
            kept[row], value[best] = True, 0
            kept_by_zone[zones[row]] += size[row]
            room[:, row] -= taken
            lacking -= taken
    return kept


def _take_room(room: Floats, rows: Mask, needed: Floats) -> Floats:
    """Take what is needed evenly from these rows, and return what they lack."""
    total = room[:, rows].sum(axis=1)
    room[:, rows] *= (1 - needed / np.maximum(total, 1)).clip(0)[:, None]
    lacking: Floats = (needed - total).clip(0)
    return lacking
