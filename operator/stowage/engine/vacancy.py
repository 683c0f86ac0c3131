"""The queueing hint for the commonest reasons: a node's labels, its taints, its room and the pod's obstacles.

A node that was refused for one of these can come to suit the pod only by a change of its own. So the hint
looks at the changed nodes alone, and agrees only if one of them passes all of those checks together. A pod
that waits for a GPU is then not woken by a node without GPUs, nor by a GPU in a pool that it may not use.

Obstacles are the pod's other needs that plugins can check apart from an attempt: devices, host ports,
volumes, affinity and spreading. `engine/waiting_for_room.py` checks them on the nodes that have room.
"""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from stowage.engine.cycle import lifting_earmarks
from stowage.model.pod import Pod
from stowage.plugins.base import Obstacle
from stowage.plugins.node_resources_fit import Requested
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.arrays import LIMIT, Ints, Mask
from stowage.state.changes import Changes
from stowage.state.cluster import Cluster
from stowage.state.outranked import WithoutOutranked
from stowage.state.promised_room import Promise

_MAX_REQUESTS = 8
"""Any further resources of a pod are left to its next attempt."""


def own_promise(cluster: Cluster, key: str) -> Promise | None:
    return next((each.by_pod[key] for each in cluster.promised_rooms if key in each.by_pod), None)


def _is_set_apart(cluster: Cluster, pod: Pod) -> bool:
    """Whether the pod has been promised room, or may be."""
    return pod.stays_with_node or own_promise(cluster, pod.key) is not None


def obstacles_of(cluster: Cluster, profile: Profile, pod: Pod) -> tuple[Obstacle, ...]:
    """A pod with a promise has none, because what is kept for it stands in the way of the others alone."""
    return () if _is_set_apart(cluster, pod) else profile.obstacles(pod)


@dataclass(frozen=True, slots=True)
class Vacancy:
    """What a pod needs of a node. Two are equal if, obstacles aside, the same nodes meet them."""

    cluster: Cluster = field(compare=False)
    pod: Pod = field(compare=False)
    node_rules: tuple[object, ...]
    profile: Profile
    requests: tuple[tuple[str, int], ...]
    """Empty if no node was refused for want of room. The pod then wakes for any node that it may use."""
    obstacles: tuple[Obstacle, ...] = field(compare=False)
    priority: int
    evicts: bool
    """Whether the room of pods with a lower priority counts as free."""
    promised_to: str
    """The pod's key if it has been promised room or may be, which sets it apart from all others."""

    @classmethod
    def of(
        cls,
        cluster: Cluster,
        profile: Profile,
        pod: Pod,
        obstacles: tuple[Obstacle, ...],
        *,
        needs_room: bool,
    ) -> "Vacancy":
        rules, settings = pod.rules, profile.spec.preemption
        requests = profile.fit.requests(pod)[:_MAX_REQUESTS] if needs_room else ()
        nomination = cluster.nominations.by_pod.get(pod.key)
        return cls(
            cluster,
            pod,
            (profile, rules.node_selector, rules.required_nodes, rules.tolerations),
            profile,
            tuple((resource, min(amount, LIMIT)) for resource, amount in requests),
            obstacles,
            pod.priority,
            pod.may_preempt and not nomination and not (settings and not settings.enabled),
            pod.key if _is_set_apart(cluster, pod) else "",
        )

    def __call__(self, changes: Changes) -> bool:
        # A pod's own promise does not stand in its way, so on that row its answer is its own.
        promise = own_promise(self.cluster, self.promised_to)
        own = self.promised_to if promise and promise.row in changes.roomier else ""
        key = self.node_rules, self.requests, self.priority, self.evicts, own
        if key not in changes.memo:
            rows = self.admitted(np.fromiter(changes.roomier, np.int64))
            changes.memo[key] = bool(self.holds_pod(self.room(rows), len(rows)).any())
        return cast(bool, changes.memo[key])

    def admitted(self, rows: Ints) -> Ints:
        """Those of the rows that have a node whose labels and taints let the pod on."""
        present = self.cluster.nodes.present
        view, rows = View(self.cluster, self.pod, present, keeps_promises=False), rows[present.take(rows)]
        for plugin in self.profile.node_filters:
            for refusal in plugin.filter(self.pod, view):
                rows = rows[~refusal.rows.take(rows)]
        self.cluster.work.count(20 + len(rows) / 100)
        return rows

    def blocked(self, obstacle: Obstacle, rows: Ints) -> Mask:
        """Which of the rows the obstacle keeps the pod off, even if it evicts all the pods that it may."""
        cluster, pod = self.cluster, self.pod
        among = np.zeros(len(cluster.nodes), dtype=np.bool_)
        among[rows] = True

        def refused(view: View) -> Mask:
            found = np.zeros(len(rows), dtype=np.bool_)
            for refusal in obstacle.refusals(view):
                found |= refusal.rows.take(rows)
                cluster.work.spend(20 + len(among) / 100)
            return found

        with lifting_earmarks(cluster, self.profile, pod):
            blocked = refused(View(cluster, pod, among))
            if self._may_evict() and any(each.curable for each in obstacle.reasons) and blocked.any():
                victims = WithoutOutranked(cluster.outranked, self.priority, rows[blocked])
                blocked &= refused(View(cluster, pod, among, victims, preempting=True))
        cluster.work.count(50)
        return blocked

    def room(self, rows: Ints) -> list[Ints]:
        """For each request, the most that the rows can give to a pod of this priority or a lower one."""
        cluster, priority = self.cluster, self.priority
        promises = [each.ahead_of(self.pod, priority) for each in cluster.promised_rooms]
        evicts = self._may_evict()
        found = []
        for resource, _ in self.requests:
            if not cluster.nodes.offers(resource):
                found.append(np.zeros_like(rows))
                continue
            room = cluster.nodes.resource(resource).free.take(rows)
            if evicts:
                room += cluster.outranked.totals(priority, Requested(resource), rows)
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

    def _may_evict(self) -> bool:
        return self.evicts and self.cluster.pods.outranks_any(self.pod)
