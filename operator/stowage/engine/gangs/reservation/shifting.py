"""Shifts a reservation onto nodes that come free sooner than the ones that were chosen for it.

Nobody knows when a job will end. A gang that kept to 32 chosen nodes would wait for the slowest of their
jobs, while other nodes came free and were filled again. But a gang that took every node as it came free would
keep them idle, and stop all other jobs, for as long as it was collecting. So there are two rules:

- A member that waits for lone pods takes any room that comes free. That is one job fewer to wait for.
- A member that waits for a running gang stays, since that gang's nodes will all come free at once. It shifts
  only if the free room would hold at least half of the members that still wait, and its gang needs just a
  small part of the cluster. Lone pods have the first offer of that room, or else one reservation after
  another could starve them.

Each shift gives a member room that is free now, so the wait never gets longer.
"""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from stowage.engine.cycle import feasible
from stowage.engine.gangs.alike import has_rules_about_pods
from stowage.engine.gangs.domains import nearness
from stowage.engine.gangs.reservation.line import ReservationLine
from stowage.engine.gangs.room import how_many_fit
from stowage.engine.tasks import Tasks
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.state.arrays import Ints
from stowage.state.changes import Changed
from stowage.state.cluster import Cluster
from stowage.state.promised_room import Promise

_MOST_AT_ONCE = 64
"""Members that are looked at in one go. Each costs a pass through the filters."""
_SMALL_SHARE = 1 / 8
"""Of the members that the empty cluster would hold. On the `gang-day` benchmark, larger gangs that collect
nodes as they come free delay the other jobs by more than they gain."""
_NO_ROWS: Ints = np.zeros(0, dtype=np.int64)


class Shifting:
    def __init__(
        self, cluster: Cluster, profiles: Mapping[str, Profile], line: ReservationLine, tasks: Tasks
    ) -> None:
        self._cluster, self._profiles, self._line, self._tasks = cluster, profiles, line, tasks
        self._is_following = False
        self._first_rule_due = self._second_rule_due = False

    def follow(self) -> None:
        """Called once a gang has a reservation, so that a cluster without one pays nothing."""
        if not self._is_following:
            self._is_following = True
            self._cluster.feed.changed.react(self._changed)

    def before_a_search(self) -> None:
        """The second rule, before any other gang can take the room."""
        if self._second_rule_due:
            self._second_rule_due = False
            waiting = self._waiting_members()
            if waiting and self._is_small(waiting[0]) and 2 * self._free_slots(waiting[0]) >= len(waiting):
                self._shift(waiting)

    def _changed(self, change: Changed) -> None:
        if change.roomier is not None and self._line.holder is not None:
            if not self._first_rule_due:
                self._tasks.call_later(0, self._before_any_pod)
            self._first_rule_due = self._second_rule_due = True

    def _before_any_pod(self) -> None:
        """The first rule."""
        self._first_rule_due = False
        self._shift([each for each in self._waiting_members() if not self._waits_for_a_gang(each)])

    def _waiting_members(self) -> list[Promise]:
        """The promises that could shift and are not yet free, from the one that lacks the most."""
        holder, by_pod = self._line.holder, self._cluster.gang_room.by_pod
        if holder is None or self._line.waiting[holder].searching:
            return []
        places = self._line.kept.by_gang.get(holder, [])
        if any(member.key not in by_pod or has_rules_about_pods(member) for member, _ in places):
            return []  # Only a whole new search can place such members.
        promises = [by_pod[member.key] for member, _ in places]
        shortages = {row: self._shortage(row) for row in {each.row for each in promises}}
        return sorted((each for each in promises if shortages[each.row] > 0), key=lambda p: -shortages[p.row])

    def _waits_for_a_gang(self, promise: Promise) -> bool:
        slot, requests = self._cluster.nodes.slots[promise.row], promise.pod.demand.requests
        lacking = {name for name, amount in requests.items() if slot.free(name) < amount}
        gangs = (pod for pod in slot.pods.values() if pod.gang and pod.ends)
        return any(not lacking.isdisjoint(pod.demand.requests) for pod in gangs)

    def _shift(self, waiting: list[Promise]) -> None:
        cluster, holder = self._cluster, self._line.holder
        if holder is None:
            return
        places = {member.key: (member, node) for member, node in self._line.kept.by_gang.get(holder, [])}
        refused, has_shifted = set[object](), False
        for promise in waiting[:_MOST_AT_ONCE]:
            member = promise.pod
            shape = id(member.demand), member.rules
            if shape in refused or self._shortage(promise.row) <= 0:
                continue
            if not len(rows := self._free_rows(promise)):
                refused.add(shape)
                continue
            others = [cluster.nodes.rows[node] for key, (_, node) in places.items() if key != member.key]
            near = nearness(cluster, cluster.gangs.topology(member), others)
            node = cluster.nodes.slots[rows[near[rows].argmax()]].name
            cluster.gang_room.set(member, node)
            places[member.key], has_shifted = (places[member.key][0], node), True
        if has_shifted:
            self._line.kept.keep(holder, list(places.values()), waiting[0].pod.priority)

    def _shortage(self, row: int) -> float:
        """The greatest share of a resource that the members promised this node still lack there."""
        slot = self._cluster.nodes.slots[row]
        members = [each.pod.demand.requests for each in self._cluster.gang_room.by_row.get(row, {}).values()]
        wanted = {name: sum(each.get(name, 0) for each in members) for each in members for name in each}
        return max((1 - slot.free(name) / amount for name, amount in wanted.items()), default=0)

    def _is_small(self, promise: Promise) -> bool:
        cluster, requests = self._cluster, promise.pod.demand.requests
        slots = how_many_fit(cluster, requests, cluster.nodes.present, if_empty=True)
        members = len(self._line.kept.by_gang[promise.pod.gang.id]) if promise.pod.gang else 0
        return bool(members <= _SMALL_SHARE * slots.sum())

    def _free_slots(self, promise: Promise) -> int:
        """About how many members like this one the other nodes could take now."""
        if not len(rows := self._free_rows(promise)):
            return 0
        requests = self._profiles[promise.pod.scheduler_name].checked_requests(promise.pod)
        return int(how_many_fit(self._cluster, requests, rows).sum())

    def _free_rows(self, promise: Promise) -> Ints:
        """The other nodes of the member's required domain that could take it now."""
        cluster, member = self._cluster, promise.pod
        profile, topology = self._profiles.get(member.scheduler_name), cluster.gangs.topology(member)
        if profile is None or profile.reservers(member):
            return _NO_ROWS  # A promise of room does not say which volumes and devices are free.
        among = cluster.nodes.present.copy()
        among[promise.row] = False
        if topology.required:
            domains = cluster.domains.of(topology.required, topology.preferred)
            among &= (domains == domains[promise.row]) & (domains > 0)
        with suppress(Rejected, Unevaluable):
            return np.flatnonzero(feasible(cluster, profile, member, among))
        return _NO_ROWS
