"""kube-scheduler's choice of victims and node, made for all nodes at once.

On each node it takes off every outranked pod, and puts them back from the most protected down, keeping off
each one that the preemptor would not fit beside. Putting a pod back never helps the preemptor, so the first
victim can be found by bisection. Every question goes to the ordinary filters, one pass for all rows.

Upstream: `SelectVictimsOnNode` in `plugins/defaultpreemption`, and `pickOneNodeForPreemption` in
`framework/preemption`.
"""

from typing import NamedTuple

import numpy as np

from stowage.engine.cycle import feasible
from stowage.engine.preemption.lineup import Lineup
from stowage.engine.preemption.removal import Removal
from stowage.model.pod import Pod
from stowage.plugins.base import Refusal
from stowage.plugins.profile import Profile
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster
from stowage.state.overlay import Without

_PRIORITY_OFFSET = 2**31
"""Makes every priority count for something in a sum, so that more victims never look like fewer."""


class EvictionPlan(NamedTuple):
    node: str
    victims: tuple[Pod, ...]
    """The most important first. Empty if the room will come free with no further eviction."""
    leaving: tuple[Pod, ...]
    """The outranked pods on the node that are already on their way out."""
    violations: int
    """How many of the victims exceed a disruption budget."""


class _Costs:
    """By row, what its victims cost. The lines of `table` are the tie-breaks in order, and less is better."""

    def __init__(self, lineup: Lineup) -> None:
        self._lineup = lineup
        self.table: Floats = np.zeros((6, len(lineup.first_seat)))
        self.violations, self.highest, self.total, self.count, self.daemons, self.seniority = self.table
        self.highest[:] = -np.inf
        self._last_gang: Ints = np.zeros_like(lineup.first_seat)

    def add(self, rows: Ints, seats: Ints) -> None:
        lineup = self._lineup
        priority, seniority = lineup.priority.take(seats), -lineup.started.take(seats)
        highest, known = self.highest.take(rows), self.seniority.take(rows)
        self.seniority[rows] = np.where(
            priority > highest, seniority, np.where(priority == highest, np.maximum(known, seniority), known)
        )
        self.highest[rows] = np.maximum(highest, priority)
        weight = lineup.weight.take(seats)
        if lineup.has_seated_gangs:
            # A gang's members have neighbouring seats, and their first victim pays for the whole gang.
            gang = lineup.gang.take(seats)
            weight *= (gang == 0) | (gang != self._last_gang.take(rows))
            self._last_gang[rows] = gang
        self.total[rows] += weight * (priority + _PRIORITY_OFFSET)
        self.count[rows] += weight
        self.violations[rows[lineup.protected.take(seats)]] += 1
        self.daemons[rows[lineup.is_daemon.take(seats)]] += 1

    def least(self, rows: Ints, tie_breaks: int | None = None) -> Ints:
        for line in self.table[:tie_breaks]:
            values = line.take(rows)
            rows = rows[values == values.min()]
        return rows

    def no_worse(self, rows: Ints, rival: int) -> Ints:
        """Those that may yet match the rival. More victims only raise the first three tie-breaks."""
        worse, tied = np.zeros(len(rows), dtype=np.bool_), np.ones(len(rows), dtype=np.bool_)
        for line in self.table[:3]:
            worse |= tied & (line[rows] > line[rival])
            tied &= line[rows] == line[rival]
        return rows[~worse]


class Search:
    """One preemptor on some rows. Good until the cluster next changes."""

    def __init__(
        self,
        cluster: Cluster,
        profile: Profile,
        pod: Pod,
        lineup: Lineup,
        among: Mask,
    ) -> None:
        self._cluster, self._profile, self._pod, self._lineup = cluster, profile, pod, lineup
        lineup.prepare(pod.priority, among)
        self._removal = Removal(lineup, among)
        self._needs_no_victim = self._will_do_as_they_are(among)
        self.tried: Mask = among & (lineup.outranked > 0) | self._needs_no_victim
        """The rows that have outranked pods to take off, or need none taken off."""
        self.refusals: list[tuple[str, Refusal]] = []
        """Why rows will not do even with all of those gone."""

    def plan(self) -> EvictionPlan | None:
        if not self.tried.any():
            return None
        cluster, profile, pod = self._cluster, self._profile, self._pod
        possible = feasible(cluster, profile, pod, self.tried, victims=self._removal, refusals=self.refusals)
        rows = possible.nonzero()[0]
        if not len(rows):
            return None
        lineup, costs = self._lineup, _Costs(self._lineup)
        needed = self._fewest_needed(rows)
        free = rows[needed == lineup.leaving[rows]]
        best = free if len(free) else costs.least(self._reprieve(rows, needed, costs))
        promised = self._cluster.nominations.by_pod.get(self._pod.key)
        row = promised.row if promised and promised.row in best else int(best[0])
        node, leaving = self._cluster.nodes.slots[row].name, tuple(lineup.pods[row][: lineup.leaving[row]])
        victims = self._with_gangs(row, self._removal.victims(row), leaving)
        return EvictionPlan(
            node, lineup.gangs.in_order(victims, (node,)), leaving, int(costs.violations[row])
        )

    def _with_gangs(self, row: int, chosen: list[Pod], leaving: tuple[Pod, ...]) -> list[Pod]:
        """Add the members that go with the victims. Those on this node may make a lone victim needless."""
        cluster, gangs = self._cluster, self._lineup.gangs
        victims, node = gangs.with_gangs(chosen), cluster.nodes.slots[row].name
        if not any(pod.node_name == node for pod in victims[len(chosen) :]):
            return victims
        among = np.arange(len(self.tried)) == row
        for lone in gangs.in_order((pod for pod in chosen if pod.gang is None), ()):
            fewer = [pod for pod in victims if pod is not lone]
            gone = Without(len(among), row, [pod for pod in (*leaving, *fewer) if pod.node_name == node])
            if feasible(cluster, self._profile, self._pod, among, victims=gone).any():
                victims = fewer
        return victims

    def _will_do_as_they_are(self, among: Mask) -> Mask:
        """The rows that the pod cannot be bound to now, and yet can have with no eviction.

        It may outrank the DaemonSet pod for which the room is kept. Or its spreading may allow the node once
        other nominated pods have been bound in their zones. Either way, some pod has been promised room.
        """
        cluster = self._cluster
        if not (among.any() and (cluster.nominations.by_pod or cluster.daemon_room.by_pod)):
            return np.zeros_like(among)
        return feasible(cluster, self._profile, self._pod, among, victims=Without(len(among), 0, ()))

    def _fits(self, rows: Ints, first: Ints) -> Mask:
        """Whether the pod fits on each of the rows without that many of its first pods, and its victims."""
        among = np.zeros_like(self.tried)
        among[rows] = True
        self._removal.first.fill(0)
        self._removal.first[rows] = first
        return feasible(self._cluster, self._profile, self._pod, among, victims=self._removal)[rows]

    def _fewest_needed(self, rows: Ints) -> Ints:
        """How many of each row's first pods must go. Mostly few must, so the steps start small and double."""
        leaving, enough = self._lineup.leaving[rows], self._lineup.outranked[rows]
        too_few = np.where(self._needs_no_victim[rows], leaving - 1, np.maximum(leaving - 1, 0))
        step = 1
        while len(unsure := (enough - too_few > 1).nonzero()[0]):
            low, high = too_few[unsure], enough[unsure]
            probe = np.minimum(low + step, (low + high) // 2)
            fits = self._fits(rows[unsure], probe)
            too_few[unsure], enough[unsure] = np.where(fits, low, probe), np.where(fits, probe, high)
            if (enough == leaving).any():  # Nothing beats a row where nobody has to be evicted.
                break
            step *= 2
        return enough

    def _reprieve(self, rows: Ints, needed: Ints, costs: _Costs) -> Ints:
        """Settle the victims of every row that might be the best, and return those rows."""
        removal, leaving = self._removal, self._lineup.leaving
        first = np.zeros_like(leaving)
        removal.first[rows] = first[rows] = needed - 1
        costs.add(rows, removal.single_out(rows))
        if not costs.violations[rows].all():  # The rest of such a row is unprotected, and ranks no higher.
            rows = costs.least(rows, tie_breaks=2)
        while (unsettled := first[rows] > leaving[rows]).any():
            open_rows, settled = rows[unsettled], rows[~unsettled]
            if len(settled):
                settled = costs.least(settled)
                open_rows = costs.no_worse(open_rows, settled[0])
            rows = np.sort(np.concatenate((open_rows, settled)))
            first[open_rows] -= 1
            victims = open_rows[~self._fits(open_rows, first[open_rows])]
            costs.add(victims, removal.single_out(victims))
        return rows
