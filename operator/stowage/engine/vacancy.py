"""The queueing hint for the commonest reasons: a node's labels, its taints, its room and its free devices.

A node that was refused for one of these can come to suit the pod only by a change of its own. So the hint
looks at the changed nodes alone, and agrees only if one of them passes all of those checks together. A pod
that waits for a GPU is then not woken by a node without GPUs, nor by a GPU in a pool that it may not use.
"""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from stowage.engine.cycle import lifting_earmarks
from stowage.model.devices.claim_spec import ClaimSpec
from stowage.model.pod import Pod
from stowage.plugins.node_resources_fit import Requested
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.arrays import LIMIT, Ints, Mask
from stowage.state.changes import Change, Changes
from stowage.state.cluster import Cluster
from stowage.state.devices.tracker import FREED
from stowage.state.promised_room import Promise

_MAX_REQUESTS = 8
"""Any further resources of a pod are left to its next attempt."""
_FREED = frozenset([FREED])


def frees_devices(changes: Changes) -> bool:
    return bool(changes.kinds & Change.DEVICES) and changes.may_concern(_FREED)


def own_promise(cluster: Cluster, key: str) -> Promise | None:
    return next((each.by_pod[key] for each in cluster.promised_rooms if key in each.by_pod), None)


def _unallocated_claims(cluster: Cluster, pod: Pod) -> tuple[ClaimSpec, ...]:
    """Empty if the pod needs devices for extended resources too, since those differ from node to node."""
    if not pod.claims or pod.extended_claim or cluster.devices.backed_resources(pod):
        return ()
    claims = map(cluster.devices.tracker.claims.get, pod.claim_keys())
    return tuple(claim.spec for claim in claims if claim and not claim.allocation)


@dataclass(frozen=True, slots=True)
class Vacancy:
    """What a pod needs of a node. Those of two pods are equal if the same nodes meet them."""

    cluster: Cluster = field(compare=False)
    pod: Pod = field(compare=False)
    node_rules: tuple[object, ...]
    profile: Profile
    requests: tuple[tuple[str, int], ...]
    """Empty if no node was refused for want of room. The pod then wakes for any node that it may use."""
    claims: tuple[ClaimSpec, ...]
    """What the node's free devices must meet. Empty for a pod with a promise, which has its own earmarked."""
    priority: int
    evicts: bool
    """Whether the room of pods with a lower priority counts as free."""
    promised_to: str
    """The pod's key if it has been promised room or may be, which sets it apart from all others."""

    @classmethod
    def of(cls, cluster: Cluster, profile: Profile, pod: Pod, *, needs_room: bool) -> "Vacancy":
        rules, settings = pod.rules, profile.spec.preemption
        requests = profile.fit.requests(pod)[:_MAX_REQUESTS] if needs_room else ()
        nomination = cluster.nominations.by_pod.get(pod.key)
        promised_to = pod.key if own_promise(cluster, pod.key) or pod.stays_with_node else ""
        claims = _unallocated_claims(cluster, pod) if needs_room and not promised_to else ()
        return cls(
            cluster,
            pod,
            (profile, rules.node_selector, rules.required_nodes, rules.tolerations, claims),
            profile,
            tuple((resource, min(amount, LIMIT)) for resource, amount in requests),
            claims,
            pod.priority,
            pod.may_preempt and not nomination and not (settings and not settings.enabled),
            promised_to,
        )

    def __call__(self, changes: Changes) -> bool:
        # A pod's own promise does not stand in its way, so on that row its answer is its own.
        promise = own_promise(self.cluster, self.promised_to)
        own = self.promised_to if promise and promise.row in changes.roomier else ""
        key = self.node_rules, self.requests, self.priority, self.evicts, own
        if key not in changes.memo:
            is_anywhere = self.claims and frees_devices(changes)
            changed = range(len(self.cluster.nodes)) if is_anywhere else changes.roomier
            rows = self.admitted(np.fromiter(changed, np.int64))
            changes.memo[key] = bool(self.holds_pod(self.room(rows), len(rows)).any())
        return cast(bool, changes.memo[key])

    def admitted(self, rows: Ints) -> Ints:
        """Those of the rows that have a node whose labels and taints let the pod on, and its devices."""
        present = self.cluster.nodes.present
        view, rows = View(self.cluster, self.pod, present, keeps_promises=False), rows[present.take(rows)]
        for plugin in self.profile.node_filters:
            for refusal in plugin.filter(self.pod, view):
                rows = rows[~refusal.rows.take(rows)]
        self.cluster.work.count(20 + len(rows) / 100)
        return rows[self._with_devices(rows).take(rows)] if self.claims and len(rows) else rows

    def _with_devices(self, rows: Ints) -> Mask:
        devices = self.cluster.devices
        among, found = np.zeros((2, len(self.cluster.nodes)), dtype=np.bool_)
        among[rows] = True
        options = (option for claim in self.claims for request in claim.requests for option in request)
        if all(option.device_class in devices.classes for option in options):
            with lifting_earmarks(self.cluster, self.profile, self.pod):
                for result, part in devices.allocator(self.claims).results(among):
                    found |= part & result.found
        self.cluster.work.count(50)
        return found

    def room(self, rows: Ints) -> list[Ints]:
        """For each request, the most that the rows can give to a pod of this priority or a lower one."""
        cluster, priority = self.cluster, self.priority
        promises = [each.ahead_of(self.pod, priority) for each in cluster.promised_rooms]
        evicts = self.evicts and cluster.pods.outranks_any(self.pod)
        found = []
        for resource, _ in self.requests:
            if not cluster.nodes.offers(resource):
                found.append(np.zeros_like(rows))
                continue
            room = cluster.nodes.resource(resource).free.take(rows)
            if evicts:
                room += cluster.outranked.requests(priority, resource, rows)
            for promised in filter(None, promises):
                if (total := promised.total(Requested(resource))) is not None:
                    room = room.clip(0, LIMIT) - total.take(rows)
            found.append(room)
        cluster.work.count(len(found) * (10 + len(rows) / 200))
        return found

    def holds_pod(self, room: list[Ints], rows: int) -> Mask:
        fits = np.ones(rows, dtype=np.bool_)
        for (_, amount), free in zip(self.requests, room, strict=True):
            fits &= free >= amount
        return fits
