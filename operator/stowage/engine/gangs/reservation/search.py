"""Chooses the nodes on which room is reserved for a gang.

The gang is promised the nodes on which it has the fewest jobs to wait for. It waits only for pods that will
end by themselves, and nobody is evicted. A promise keeps just the members' own requests from pods of equal or
lower priority, so the rest of those nodes, and every other node, goes on working.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from stowage.engine.gangs.clearing import Clearing, Cost, cheapest_clearing
from stowage.engine.gangs.domains import nearness
from stowage.engine.gangs.request import Places
from stowage.engine.gangs.room import Room, Shape
from stowage.engine.gangs.trial import Searching, Trial
from stowage.model.pod import Pod
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.ending import will_end

_NODES_TO_TRY = 64
"""For one member, of the nodes that would have the room but that some other rule may still refuse."""
_GANGS_TO_TRY = 3


class ReservationFinder:
    patience = 600

    def __init__(self, trial: Trial) -> None:
        self._trial, self._cluster = trial, trial.cluster
        self._ending = trial.cluster.ending

    def find(self, room_now: Room, promised: Places) -> Searching[Places | None]:
        """The members' nodes, or `None` if the gang would not fit even after every job had ended.

        The nodes that are `promised` already are given up only for ones with strictly less to wait for. No
        new pod can lengthen the wait on either, so the gang starts in bounded time.
        """
        kept = yield from self._still_good(promised)
        if kept and kept.cost <= (1,):
            return kept.places  # One job is the least that a gang which does not fit can wait for.
        best = yield from cheapest_clearing(self._trial, self, room_now)
        inherited = (yield from self._after_one_gang(room_now)) if best else None
        found = [each for each in (kept, inherited, best) if each]
        return min(found, key=lambda each: each.cost).places if found else None

    def _after_one_gang(self, room_now: Room) -> Searching[Clearing | None]:
        """A place on the nodes of one running gang. They come free together, so none is idle meanwhile."""
        nodes, members = self._cluster.nodes, self._trial.request.members
        footprint = self._trial.room(members, self.freed).footprint
        large_enough = [
            rows for rows in self._running_gangs() if footprint.slots[rows].sum() >= footprint.whole_slots
        ]
        for rows in sorted(large_enough, key=len)[:_GANGS_TO_TRY]:
            among = np.isin(np.arange(len(nodes)), rows)
            if found := (yield from cheapest_clearing(self._trial, self, room_now, among)):
                return found
        return None

    def _running_gangs(self) -> Iterator[list[int]]:
        """The rows of each other gang's members that will end."""
        rows = self._cluster.nodes.rows
        for gang in self._cluster.gangs.all.values():
            if gang.id != self._trial.request.id:
                yield list({rows[pod.node_name] for pod in gang.placed.values() if will_end(pod)})

    def freed(self, resource: str) -> Ints:
        return self._ending.requested(resource)

    def cost(self, removed: list[Pod]) -> Cost:
        """The members of a gang end together, so they are one job to wait for."""
        return (len({pod.gang.id if pod.gang else pod.key for pod in removed if not pod.terminating}),)

    def make_room(self, shape: Shape, member: Pod, among: Mask, missing: int) -> Searching[int | None]:
        ending = self._ending_but_for_members({"pods", *shape.requests})
        rows = np.flatnonzero(among & (shape.slots > 0) & (ending["pods"] > 0))
        nodes, short = self._cluster.nodes, np.zeros(len(rows))
        possible = np.ones(len(rows), dtype=np.bool_)
        for name, amount in shape.requests.items():
            column = nodes.resource(name)
            lacking = np.maximum(float(amount) - column.free[rows], 0) * (column.allocatable[rows] > 0)
            possible &= lacking <= ending[name][rows]
            short = np.maximum(short, lacking / np.maximum(ending[name][rows], 1))
        # The share of a node's jobs that must end, times their number, is about how many it must wait for.
        jobs = np.ceil(short * ending["pods"][rows])
        # Among equals, a running gang that frees several nodes at once saves waiting for further jobs.
        freed_together = np.minimum(self._largest_gangs[rows], missing)
        taken = [nodes.rows[choice.node] for _, choice in self._trial.placed]
        near = nearness(self._cluster, self._trial.request.topology, taken)[rows]
        order = np.lexsort((short, -near, -freed_together, jobs))
        for row in rows[order][possible[order]][:_NODES_TO_TRY].tolist():
            if (yield from self._wait_on(member, row)):
                return int(row)
        return None

    @cached_property
    def _largest_gangs(self) -> Ints:
        """For each node, how many nodes the largest gang that will end there has, or 1."""
        sizes = np.ones(len(self._cluster.nodes), dtype=np.int64)
        for rows in self._running_gangs():
            sizes[rows] = np.maximum(sizes[rows], len(rows))
        return sizes

    def _ending_but_for_members(self, resources: set[str]) -> dict[str, Floats]:
        """The gang's own members will end too, but it cannot wait for them."""
        nodes, gang = self._cluster.nodes, self._cluster.gangs.all.get(self._trial.request.id)
        own = [pod for pod in gang.placed.values() if will_end(pod)] if gang else []
        rows = np.array([nodes.rows[pod.node_name] for pod in own], dtype=np.int64)
        return {
            name: self._ending.requested(name).astype(np.float64)
            - np.bincount(rows, [float(pod.demand.requests.get(name, 0)) for pod in own], len(nodes))
            for name in resources
        }

    def _wait_on(self, member: Pod, row: int) -> Searching[bool]:
        """Take jobs off the node, the largest first, until the member fits. If it never does, undo that."""
        trial, slot = self._trial, self._cluster.nodes.slots[row]
        before, profile = trial.mark(), trial.profile(member)
        node = np.arange(len(self._cluster.nodes)) == row
        own = trial.request.id
        lacking = [name for name, amount in member.demand.requests.items() if slot.free(name) < amount]
        jobs = [pod for pod in slot.pods.values() if will_end(pod) and not (pod.gang and pod.gang.id == own)]
        jobs.sort(key=lambda pod: (pod.terminating, [pod.demand.requests.get(name, 0) for name in lacking]))
        while True:
            yield from trial.spend()
            if trial.transaction.feasible(member, profile, node).any():
                return True
            if not jobs:
                trial.rollback(before)
                return False
            job = jobs.pop()
            gang = self._cluster.gangs.of(job)
            trial.remove([pod for pod in gang.placed.values() if will_end(pod)] if gang else [job])

    def _still_good(self, promised: Places) -> Searching[Clearing | None]:
        trial, nodes, found = self._trial, self._cluster.nodes, None
        for member, node in promised:
            if not (nodes.get(node) and (yield from self._wait_on(member, nodes.rows[node]))):
                break
            trial.place(member, nodes.rows[node])
        if len(trial.placed) >= max(trial.request.needed, len(promised)) and trial.keeps_topology():
            found = Clearing(self.cost(trial.removed), promised, trial.removed.copy(), nodes.present)
        trial.rollback(trial.start)
        return found
