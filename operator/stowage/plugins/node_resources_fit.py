"""Refuses nodes that lack the room for a pod."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec
from stowage.model.quantity import BUILT_IN, is_extended
from stowage.plugins.base import Filter, Reason, Refusal
from stowage.plugins.view import View
from stowage.state.arrays import LIMIT, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.overlay import Overlay


@lru_cache(256)
def insufficient(resource: str) -> Reason:
    message = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
    return Reason(message, Change.ROOM, curable=True, cumulative=True, local=True)


class Requested(Value, frozen=True):
    resource: str

    def __call__(self, pod: Pod) -> int:
        return pod.demand.requests.get(self.resource, 0)


class Shortfall(NamedTuple):
    resource: str
    requested: int
    used: int
    capacity: int


class NodeResourcesFit(Filter):
    name = "NodeResourcesFit"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._nodes = cluster, cluster.nodes
        self._ignored = frozenset(spec.ignored_resources or ())
        self._ignored_groups = frozenset(spec.ignored_resource_groups or ())
        self._checked = lru_cache(256)(self._order)

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        for resource, amount in self.requests(pod):
            short = self._short(resource, amount, view.overlay)
            yield Refusal(insufficient(resource), short, None, partial(self._too_small, resource, amount))

    def requests(self, pod: Pod) -> list[tuple[str, int]]:
        """The requests that this policy checks, in the order that they are reported in."""
        requests = pod.demand.requests
        return [(resource, requests[resource]) for resource in self._checked(tuple(requests))]

    def shortfalls(self, pod: Pod, row: int) -> list[Shortfall]:
        """What one node lacks, in figures. Room that is promised to other pods counts as used."""
        slot, nominated = self._nodes.slots[row], View(self._cluster, pod, self._nodes.present).promised
        found = []
        for resource, amount in self.requests(pod):
            if self._short(resource, amount, nominated)[row]:
                promised = nominated.total(Requested(resource)) if nominated else None
                used = slot.requested.get(resource, 0) + (0 if promised is None else int(promised[row]))
                found.append(Shortfall(resource, amount, used, slot.allocatable(resource)))
        return found

    def _order(self, resources: tuple[str, ...]) -> list[str]:
        rest = sorted(name for name in resources if name not in BUILT_IN and not self.is_ignored(name))
        return [name for name in BUILT_IN if name in resources] + rest

    def is_ignored(self, resource: str) -> bool:
        return is_extended(resource) and (
            resource in self._ignored or resource.partition("/")[0] in self._ignored_groups
        )

    def _short(self, resource: str, amount: int, overlay: Overlay | None) -> Mask:
        if not self._nodes.offers(resource):  # A pod may name thousands, and a column for each is costly.
            return self._nodes.present
        free = self._nodes.resource(resource).free
        change = overlay.total(Requested(resource)) if overlay else None
        if amount > LIMIT:  # Beyond what a column holds, so ask the rows themselves.
            free = np.array([slot.free(resource) for slot in self._nodes.slots], dtype=object)
        return (free if change is None else free - change) < amount

    def _too_small(self, resource: str, amount: int) -> Mask:
        if not self._nodes.offers(resource):
            return self._nodes.present
        return self._nodes.resource(resource).allocatable < float(amount)
