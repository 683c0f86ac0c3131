"""The pods that other schedulers have waiting, and which nodes they could take.

Pods that ask for the same are kept as one group, and the groups' requests as columns, so that a long queue of
another scheduler's costs each of our decisions a few array operations.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from stowage.engine.effort import in_one_turn
from stowage.engine.policies import Policies
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.model.quantity import Amounts
from stowage.model.rules import Rules
from stowage.model.taints import tolerated
from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster

_IGNORED_FOR = 300.0
"""Seconds for which a group is ignored after its scheduler has left room for it unused."""
_PLACES_LAST = 0.1
"""Seconds for which a count of the places that a group has in the whole cluster is used."""
_MOST_RESOURCES = 32
"""Each resource that a rival names costs all of our decisions a little. A pod with more is ignored."""
_MOST_RULES_READ = 64
"""For how many groups one question may work out the nodes that their rules allow. The rest are left out."""


class RivalGroup:
    """Waiting pods of one other scheduler that differ in nothing that bears on where they fit."""

    __slots__ = ("allowed", "departures", "example", "index", "is_tried", "passes_holds", "places", "pods")

    def __init__(self, example: Pod, index: int) -> None:
        self.example, self.index = example, index
        self.pods: set[str] = set()
        self.departures = 0
        """How many of its pods have been bound or deleted."""
        self.is_tried = False
        """Whether its scheduler has reported on one of its pods, and so is known to exist."""
        self.passes_holds = tolerated(Purpose.WAITING_POD.taint, example.rules.tolerations)
        self.places = 0, -math.inf
        """How many of its pods the cluster has room for, and when that was counted."""
        self.allowed: tuple[Mask, object] | None = None
        """The nodes that its selectors and tolerations allow, and for which state of the nodes."""


def _group_key(pod: Pod) -> Hashable:
    demand, claims = pod.demand, pod.claims and pod.claims.uses
    requests = tuple(demand.requests.items())
    return pod.scheduler_name, pod.priority, requests, demand.ports, pod.rules, pod.volumes, claims


class Rivals:
    def __init__(self, cluster: Cluster, policies: Policies) -> None:
        self._cluster, self._nodes, self._policies = cluster, cluster.nodes, policies
        self._groups: dict[Hashable, RivalGroup] = {}
        self._group_of: dict[str, tuple[Hashable, RivalGroup]] = {}
        self._priorities: Counter[int] = Counter()
        self._by_index: list[RivalGroup] = []
        self._requests: dict[str, Floats] = {}
        """By resource, and then by the group's index."""
        self._heeded_from: Floats = np.zeros(0)
        """By index, the time from which the group counts."""
        self._allowed = cluster.nodes.memo(self._find_allowed)
        self._state_of_nodes = cluster.nodes.memo(object)
        """Gives another object whenever a node's labels or taints may have changed."""
        self.version = 0
        """Goes up whenever `waiting_for` may have changed."""
        cluster.feed.pending_changed.react(self._pending_changed)
        cluster.feed.policies_changed.react(self._policies_changed)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def any_below(self, priority: int) -> bool:
        return min(self._priorities, default=priority) < priority

    def fitting(self, row: int, now: float) -> Iterator[RivalGroup]:
        """The groups whose requests and node rules let a pod onto the node as it is now."""
        slot = self._nodes.slots[row]
        return self._within(row, {resource: slot.free(resource) for resource in self._requests}, now)

    def waiting_for(self, row: int, now: float) -> Iterator[RivalGroup]:
        """The groups that a hold would keep from the room that comes free on the node."""
        slot = self._nodes.slots[row]
        groups = self._within(row, {resource: slot.allocatable(resource) for resource in self._requests}, now)
        return (group for group in groups if group.is_tried and not group.passes_holds)

    def expected_on(self, group: RivalGroup, row: int, now: float) -> float:
        """How many of the group's pods the node gets if they spread over all the room that they have."""
        slot, requests = self._nodes.slots[row], self.requests_of(group.example)
        here = min(slot.free(resource) // amount for resource, amount in requests.items())
        if now > group.places[1] + _PLACES_LAST:
            places = [self._nodes.resource(name).free // float(amount) for name, amount in requests.items()]
            usable = np.min(places, axis=0)[self.hosts(group.example)]
            group.places = int(usable.clip(0).sum()), now
        return here * min(len(group.pods) / max(group.places[0], here, 1), 1)

    def requests_of(self, pod: Pod) -> Amounts:
        """What any pod needs of a node's allocatable. A DeviceClass may supply its other resources."""
        requests, backed = pod.demand.requests, self._cluster.devices.backed_resources(pod)
        return (
            {name: amount for name, amount in requests.items() if name not in backed} if backed else requests
        )

    def hosts(self, pod: Pod) -> Mask:
        """The nodes that any pod's selectors and tolerations allow, and that are large enough for it."""
        rows = self._allowed(pod.rules).copy()
        for resource, amount in self.requests_of(pod).items():
            if not self._nodes.offers(resource):
                return np.zeros_like(rows)
            rows &= self._nodes.resource(resource).allocatable >= float(amount)
        return rows

    def ignore(self, group: RivalGroup, now: float) -> None:
        """Its scheduler is down, or refuses the room for a reason that we cannot see.

        The group counts again as soon as one of its pods is bound.
        """
        if group.pods:
            self._heeded_from[group.index] = now + _IGNORED_FOR
            self.version += 1

    def _within(self, row: int, room: dict[str, int], now: float) -> Iterator[RivalGroup]:
        within = self._heeded_from <= now
        for resource, requests in self._requests.items():
            if resource not in self._cluster.devices.class_of_resource:
                within &= requests <= max(room[resource], 0)
        state, read = self._state_of_nodes(), 0
        for index in within.nonzero()[0].tolist():
            group = self._by_index[index]
            if group.allowed is None or group.allowed[1] is not state:
                read += 1
                if read > _MOST_RULES_READ:
                    continue
                group.allowed = self._allowed(group.example.rules), state
            if group.allowed[0][row]:
                yield group

    def _find_allowed(self, rules: Rules) -> Mask:
        """The nodes that selectors and tolerations allow. Too costly rules are taken to allow all."""
        matching = self._cluster.matching

        def allowed() -> Mask:
            return matching.required(rules.node_selector, rules.required_nodes) > matching.repelled(
                rules.tolerations
            )

        return in_one_turn(self._cluster, allowed, otherwise=self._nodes.present)

    def _is_rival(self, pod: Pod) -> bool:
        """A DaemonSet's pod is none, because its room is kept for it in any case."""
        if len(pod.demand.requests) > _MOST_RESOURCES:
            return False
        return not (self._policies.serves(pod.scheduler_name) or pod.gates or pod.stays_with_node)

    def _policies_changed(self) -> None:
        for pod in self._cluster.pending.values():
            if self._is_rival(pod) != (pod.key in self._group_of):
                self._pending_changed(pod, pod)

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        key = _group_key(new) if new and self._is_rival(new) else None
        if old and old.key in self._group_of and self._group_of[old.key][0] != key:
            self._leave(old.key)
        if new and key:
            group = self._groups.get(key) or self._add_group(key, new)
            group.pods.add(new.key)
            self._group_of[new.key] = key, group
            if new.not_scheduled and not group.is_tried:
                group.is_tried = True
                self.version += 1

    def _leave(self, pod_key: str) -> None:
        key, group = self._group_of.pop(pod_key)
        group.pods.remove(pod_key)
        group.departures += 1
        self.version += bool(self._heeded_from[group.index] > -math.inf)
        self._heeded_from[group.index] = -math.inf
        if not group.pods:
            self._remove_group(key, group)

    def _add_group(self, key: Hashable, example: Pod) -> RivalGroup:
        group = self._groups[key] = RivalGroup(example, len(self._by_index))
        self._by_index.append(group)
        self._priorities[example.priority] += 1
        if group.index == len(self._heeded_from):
            extra = 0, group.index + 8
            self._heeded_from = np.pad(self._heeded_from, extra, constant_values=math.inf)
            self._requests = {resource: np.pad(column, extra) for resource, column in self._requests.items()}
        self._heeded_from[group.index] = -math.inf
        for resource in example.demand.requests.keys() - self._requests.keys():
            self._requests[resource] = np.zeros(len(self._heeded_from))
        for resource, column in self._requests.items():
            column[group.index] = example.demand.requests.get(resource, 0)
        return group

    def _remove_group(self, key: Hashable, group: RivalGroup) -> None:
        """The last group takes its index, so that the columns have no gaps."""
        del self._groups[key]
        self._priorities -= Counter([group.example.priority])
        last = self._by_index.pop()
        for column in self._heeded_from, *self._requests.values():
            column[group.index], column[last.index] = column[last.index], 0
        self._heeded_from[last.index] = math.inf
        if last is not group:
            last.index, self._by_index[group.index] = group.index, last
        for resource in group.example.demand.requests:
            if not self._requests[resource].any():
                del self._requests[resource]
        self.version += group.is_tried
