"""How many members of a gang each node could hold, worked out from the nodes' columns.

This is only an estimate. It says which topology domains are worth a trial and in what order, and it refuses a
hopeless gang without any trial. Where a member really goes is decided by the ordinary filters. The estimate
may be too high but is never too low, so a gang that it refuses does not fit.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stowage.engine.cycle import feasible
from stowage.model.node import HOSTNAME
from stowage.model.pod import Pod
from stowage.plugins.base import Refusal, Rejected, Unevaluable
from stowage.plugins.inter_pod_affinity import ALONE
from stowage.plugins.node_resources_fit import Requested
from stowage.plugins.pod_topology_spread import SKEWED
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.arrays import LIMIT, Floats, Ints, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

Freed = Callable[[str], Ints]
"""For a resource, how much more of it each node would have free once some of its pods were gone."""

_MOST_ON_A_NODE = 100_000
_MAX_SHAPES = 16
"""With more, as when Kueue gives each member its own node selector, only requests tell shapes apart."""


class Shape:
    """Members that are alike in their requests and, as a rule, in their placement rules."""

    def __init__(self, members: list[Pod], profile: Profile, confined: bool) -> None:
        self.members, self.profile = members, profile
        self.sample = members[0]
        # A member that cannot be judged may name thousands of resources.
        self.requests = {"pods": 1} if self.sample.problem else profile.checked_requests(self.sample)
        self.confined = confined
        """Whether the gang's required topology holds for these members."""
        self.most_on_a_node = _MOST_ON_A_NODE
        self.in_footprint = True
        """Whether they count towards the gang's `Footprint`, and so must keep near each other."""
        self.rows: Mask = np.zeros(0, dtype=np.bool_)
        """The nodes that some of them might use."""
        self.slots: Ints = np.zeros(0, dtype=np.int64)
        """The most of them that each node could hold, if no other member came there."""
        self.slots_with_devices: Ints = self.slots
        """The same, counting DRA devices too. That may be too low, since devices can be shared."""

    def __len__(self) -> int:
        return len(self.members)


class Footprint(NamedTuple):
    """A gang's size in one unit, the slot: room for one member of the shape that takes the most room.

    A launcher without GPUs fills none of the GPU workers' slots, and a master with GPUs fills one.
    """

    slots: Ints
    """How many each node has."""
    size: float
    """How many the gang fills."""
    slots_with_scraps: Ints | Floats
    """`slots`, and as fractions the room that only the smaller members could use."""

    @property
    def whole_slots(self) -> int:
        return min(math.ceil(self.size), LIMIT)


class Room:
    def __init__(
        self,
        cluster: Cluster,
        profiles: Mapping[str, Profile],
        members: list[Pod],
        freed: Freed | None = None,
    ) -> None:
        """With `freed`, the estimate is for the cluster as it would be once some pods were gone."""
        self._cluster, self._freed = cluster, freed
        self.size = len(members)
        self.shapes = [
            Shape(alike, profiles[alike[0].scheduler_name], bool(cluster.gangs.topology(alike[0]).required))
            for alike in _group_alike(members)
        ]
        repelling = cluster.pods.repelling.selecting
        for shape in self.shapes:
            # One member speaks for all that have its rules, and that the same running pods repel.
            samples = {
                (each.rules, *(term for term, _ in repelling(each.namespace, each.labels))): each
                for each in shape.members
            }.values()
            shape.rows = np.logical_or.reduce([self._possible_rows(shape.profile, each) for each in samples])
            shape.most_on_a_node = 1 if self._one_a_node(shape) else _MOST_ON_A_NODE
            shape.slots = self.slots_now(shape)
            shape.slots_with_devices = self._with_devices(shape)
        # The shape that needs the greatest share of the room that is open to it is the hardest to place.
        self.shapes.sort(key=lambda shape: -len(shape) / max(int(shape.slots_with_devices.sum()), 1))
        self.footprint = self._footprint()

    def free(self, resource: str, shape: Shape) -> Ints:
        free = free_for(self._cluster, shape.sample, resource, preempting=self._freed is not None)
        return np.minimum(free + self._freed(resource), LIMIT) if self._freed else free

    def is_exact(self, resource: str) -> bool:
        """False if DRA devices stand for the resource on some node, which then lists none of it."""
        return all(
            self._listed(resource)[shape.rows].all() for shape in self.shapes if resource in shape.requests
        )

    def slots_now(self, shape: Shape) -> Ints:
        slots = shape.rows * shape.most_on_a_node
        for resource, amount in shape.requests.items():
            fitting = np.maximum(self.free(resource, shape), 0) // min(amount, LIMIT)
            np.minimum(slots, fitting, out=slots, where=self._listed(resource))
        return slots

    def most(self, domains: Ints, *, confine_all: bool = False) -> Floats:
        """For each domain, the most members that could be placed if the gang were confined to it."""
        most = np.zeros(int(domains.max()) + 1)
        for shape in self.shapes:
            slots = np.bincount(domains, shape.slots) if shape.confined or confine_all else shape.slots.sum()
            most += np.minimum(slots, len(shape))
        return most

    def _footprint(self) -> Footprint:
        if len(self.shapes) == 1:
            slots = self.shapes[0].slots_with_devices
            return Footprint(slots, self.size, slots)
        shapes = [shape for shape in self.shapes if shape.confined] or self.shapes
        main = max(shapes, key=lambda shape: len(shape) * self._share_of_a_node(shape)[0])
        resource = self._share_of_a_node(main)[1]
        a_slot = self._wants(main)[resource]
        total, slots, with_scraps = 0, main.slots_with_devices, np.zeros(len(main.rows))
        for shape in self.shapes:
            amount = self._wants(shape).get(resource, 0)
            alike = shape.requests == main.requests
            shape.in_footprint = (
                shape in shapes and amount > 0 and (alike or bool((shape.rows & main.rows).any()))
            )
            if shape.in_footprint:
                total += len(shape) * amount
                with_scraps = np.maximum(with_scraps, shape.slots_with_devices * (amount / a_slot))
            slots = np.maximum(slots, shape.slots_with_devices) if alike else slots
        return Footprint(slots, total / a_slot, with_scraps)

    def _wants(self, shape: Shape) -> Mapping[str, int]:
        return self._cluster.supply.with_devices(shape.sample, shape.requests)

    def _share_of_a_node(self, shape: Shape) -> tuple[float, str]:
        """The greatest share of a node that one member takes, and the resource that it takes it of."""
        counts = self._cluster.supply.counts
        return max(
            (min(amount, LIMIT) / counts(resource).allocatable.max(initial=1, where=shape.rows), resource)
            for resource, amount in self._wants(shape).items()
        )

    def _listed(self, resource: str) -> Mask:
        return self._cluster.nodes.resource(resource).allocatable > 0

    def _with_devices(self, shape: Shape) -> Ints:
        likely, supply = shape.slots, self._cluster.supply
        if not self._cluster.devices.may_need_devices(shape.sample):
            return likely
        countable = supply.countable()
        for resource, amount in self._wants(shape).items():
            if resource in countable:
                counts = supply.counts(resource)
                free = counts.allocatable if self._freed else counts.allocatable - counts.requested
                likely = np.minimum(likely, np.maximum(free // amount, 0).astype(np.int64))
        return likely

    def _one_a_node(self, shape: Shape) -> bool:
        matches = self._cluster.namespaces.matches
        return bool(shape.sample.demand.ports) or any(
            term.topology_key == HOSTNAME
            and bool((self._cluster.nodes.label(HOSTNAME).ids[shape.rows] > 0).all())
            and all(
                term in member.rules.anti_affinity and matches(term.query, member.namespace, member.labels)
                for member in shape.members
            )
            for term in shape.sample.rules.anti_affinity
        )

    def _possible_rows(self, profile: Profile, member: Pod) -> Mask:
        """The nodes that no filter refuses for a reason that other members, or freed room, cannot cure."""
        cluster = self._cluster
        refusals: list[tuple[str, Refusal]] = []
        with suppress(Rejected, Unevaluable):  # The trial meets these again, and reports them.
            feasible(cluster, profile, member, refusals=refusals)
        rows = cluster.nodes.present.copy()
        for _, refusal in refusals:
            # Members of one shape each have their own volumes and devices, so one cannot speak for the rest.
            if refusal.reason in (ALONE, SKEWED) or refusal.reason.wakes & (Change.STORAGE | Change.DEVICES):
                continue
            if not (self._freed and refusal.reason.curable):
                rows &= ~refusal.rows
            elif refusal.hopeless:
                rows &= ~(refusal.rows & refusal.hopeless())
        return rows


def how_many_fit(
    cluster: Cluster, requests: Mapping[str, int], rows: Ints | Mask, *, if_empty: bool = False
) -> Ints:
    """On each of these rows, how many pods with these requests the free resources would hold."""
    fitting = []
    for name, amount in requests.items():
        column = cluster.nodes.resource(name)
        fitting.append((column.allocatable if if_empty else column.free)[rows] // min(amount, LIMIT))
    least: Ints = np.minimum.reduce(fitting)
    return least


def free_for(cluster: Cluster, pod: Pod, resource: str, *, preempting: bool = False) -> Ints:
    """What each node has free for the pod, after what is promised to others."""
    free = cluster.nodes.resource(resource).free
    promised = View(cluster, pod, cluster.nodes.present, preempting=preempting).promised
    total = promised.total(Requested(resource)) if promised else None
    return free if total is None else np.maximum(free - total, -LIMIT)


def _group_alike(members: list[Pod]) -> Iterable[list[Pod]]:
    by_rules: dict[object, list[Pod]] = {}
    by_requests: dict[object, list[Pod]] = {}
    for member in members:
        demand = member.demand
        claims = len(member.claims.uses) if member.claims else 0, len(member.volumes)
        requests = (*demand.requests.items(), demand.ports, demand.features, claims)
        key = requests, member.scheduler_name, member.priority, member.gang
        by_requests.setdefault(key, []).append(member)
        by_rules.setdefault((key, member.rules), []).append(member)
    return (by_rules if len(by_rules) <= _MAX_SHAPES else by_requests).values()
