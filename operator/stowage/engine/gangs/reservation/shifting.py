"""Moves a reservation onto nodes that come free sooner than the ones that were chosen for it.

Nobody knows when a job will end. A gang that kept to 32 chosen nodes would wait for the slowest of them,
while other nodes came free and were filled again. With this it waits only for the first 32. Each move gives
one more member room that is free now, so the wait never gets longer.
"""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from stowage.engine.cycle import feasible
from stowage.engine.gangs.alike import has_rules_about_pods
from stowage.engine.gangs.reservation.line import ReservationLine
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.changes import Changed
from stowage.state.cluster import Cluster

_MOST_PASSES = 64
"""Through the filters, for one batch of changes."""


class Shifting:
    def __init__(
        self, cluster: Cluster, profiles: Mapping[str, Profile], line: ReservationLine, tasks: Tasks
    ) -> None:
        self._cluster, self._profiles, self._line, self._tasks = cluster, profiles, line, tasks
        self._kept = line.kept
        self._roomier: set[int] = set()
        self._is_following = False

    def follow(self) -> None:
        """Called once a gang has a reservation, so that a cluster without one pays nothing."""
        if not self._is_following:
            self._is_following = True
            self._cluster.feed.changed.react(self._changed)

    def _changed(self, change: Changed) -> None:
        if change.roomier is not None and self._line.holder is not None:
            if not self._roomier:
                self._tasks.call_later(0, self._shift)  # Before any waiting pod is offered the room.
            self._roomier.add(change.roomier)

    def _shift(self) -> None:
        cluster, holder = self._cluster, self._line.holder
        among = np.zeros_like(cluster.nodes.present)
        among[list(self._roomier)] = True
        self._roomier.clear()
        if holder is None or self._line.waiting[holder].searching:
            return
        places = self._kept.by_gang.get(holder, [])
        promises = [each for member, _ in places if (each := cluster.gang_room.by_pod.get(member.key))]
        if len(promises) < len(places) or any(has_rules_about_pods(each.pod) for each in promises):
            return  # Only a whole new search can place such members.
        refused, passes, moved = set[int](), 0, {}
        for promise in sorted(promises, key=lambda each: -self._shortage(each.row)):
            member = promise.pod
            if passes < _MOST_PASSES and id(member.demand) not in refused and self._shortage(promise.row) > 0:
                passes += 1
                rows = np.flatnonzero(self._fitting(member, among, promise.row))
                if len(rows):
                    moved[member.key] = cluster.nodes.slots[rows[0]].name
                    cluster.gang_room.set(member, moved[member.key])
                else:
                    refused.add(id(member.demand))
        if moved:
            places = [(member, moved.get(member.key, node)) for member, node in places]
            self._kept.keep(holder, places, promises[0].pod.priority)

    def _shortage(self, row: int) -> float:
        """The greatest share of a resource that the members promised this node still lack there."""
        slot = self._cluster.nodes.slots[row]
        members = [each.pod.demand.requests for each in self._cluster.gang_room.by_row.get(row, {}).values()]
        wanted = {name: sum(each.get(name, 0) for each in members) for each in members for name in each}
        return max((1 - slot.free(name) / amount for name, amount in wanted.items()), default=0)

    def _fitting(self, member: Pod, among: Mask, row: int) -> Mask:
        """The other nodes of the member's required domain that could take it now."""
        cluster, topology = self._cluster, self._cluster.gangs.topology(member)
        among = among & cluster.nodes.present
        among[row] = False
        if topology.required:
            domains = cluster.domains.of(topology.required, topology.preferred)
            among &= (domains == domains[row]) & (domains > 0)
        if (
            among.any()
            and (profile := self._profiles.get(member.scheduler_name))
            and not profile.reservers(member)
        ):
            with suppress(Rejected, Unevaluable):
                return feasible(cluster, profile, member, among)
        return np.zeros_like(among)
