"""For a pod that fits nowhere: the nodes that come closest, and everything that stands in the way on each."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np

from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.quantity import spell
from stowage.model.taints import tolerated
from stowage.plugins.base import Refusal, Rejected, Unevaluable
from stowage.plugins.node_resources_fit import Shortfall
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.cluster import Cluster

_OTHER_OBSTACLE = 1.01
"""A node is further off for any other refusal than for lacking all of one resource."""
_NONE_OFFERED = 2
"""And further still for not having that resource at all."""


class Lack(msgspec.Struct):
    """Millicores for cpu, and otherwise bytes or units."""

    resource: str
    requested: int
    used: int
    capacity: int


class Miss(msgspec.Struct):
    node: str
    message: str
    insufficient: list[Lack]


def nearest_misses(cluster: Cluster, profile: Profile, pod: Pod, amount: int) -> list[Miss]:
    nodes = cluster.nodes
    distance = np.where(nodes.present, 0.0, np.inf)
    for resource, wanted in profile.fit.requests(pod):
        columns = nodes.resource(resource)
        distance += np.clip(1 - columns.free / float(wanted), 0, None)
        distance += _NONE_OFFERED * (columns.allocatable == 0)
    refusals = list(_other_refusals(cluster, profile, pod))
    for _, refusal in refusals:
        distance += _OTHER_OBSTACLE * refusal.rows
    misses = []
    for row in np.argsort(distance, kind="stable")[: min(amount, nodes.count)].tolist():
        node, shortfalls = nodes.slots[row].node, profile.fit.shortfalls(pod, row)
        assert node
        obstacles = [*map(_lacks, shortfalls)]
        for plugin, refusal in refusals:
            if refusal.rows[row]:
                obstacles += list(_particulars(plugin, pod, node)) or [_of_one_node(refusal.reason.message)]
        if obstacles:
            message = f"{node.key} {'; '.join(dict.fromkeys(obstacles))}"
            misses.append(Miss(node.key, message, [Lack(*each) for each in shortfalls]))
    return misses


def _other_refusals(cluster: Cluster, profile: Profile, pod: Pod) -> Iterator[tuple[str, Refusal]]:
    """Each filter is asked about every node, where a verdict stops at a node's first refusal."""
    for plugin in profile.filters(pod):
        if plugin is profile.fit:
            continue
        view = View(cluster, pod, cluster.nodes.present.copy())
        with suppress(Rejected, Unevaluable):
            for refusal in plugin.filter(pod, view):
                rows = refusal.rows & (cluster.nodes.present if refusal.reason.cumulative else view.open)
                view.open &= ~rows
                yield plugin.name, refusal._replace(rows=rows)


def _lacks(shortfall: Shortfall) -> str:
    resource, requested, used, capacity = shortfall
    if resource == "pods":
        return f"lacks a pod slot ({used} of {capacity} taken)"
    lacking = f"lacks {spell(resource, requested + used - capacity)} {resource}"
    if not capacity:
        return f"{lacking} (it has none)"
    return f"{lacking} ({spell(resource, max(capacity - used, 0))} of {spell(resource, capacity)} free)"


def _particulars(plugin: str, pod: Pod, node: Node) -> Iterator[str]:
    if plugin == "NodeUnschedulable":
        yield "is cordoned"
    elif plugin == "TaintToleration":
        for taint in node.taints:
            if taint.effect != "PreferNoSchedule" and not tolerated(taint, pod.rules.tolerations):
                yield f"has the taint {taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}"
    elif plugin == "NodeAffinity":
        for wanted in sorted(pod.rules.node_selector.requirements, key=lambda each: each.key):
            if not wanted.accepts(node.labels.get(wanted.key)):
                yield f"lacks the label {wanted.key}={min(wanted.values)}"


def _of_one_node(reason: str) -> str:
    return reason.removeprefix("node(s) ") if reason.startswith("node(s) ") else f"is refused: {reason}"
