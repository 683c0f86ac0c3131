"""Each node's pods in the order that they would be given up, kept as columns from one preemptor to the next.

A row's pods take consecutive seats in flat arrays: those that are leaving anyway, then those that no budget
protects, then those that one does, each group from the least important up. Pods that the preemptor does not
outrank come last. What any number of a row's first pods hold is then one look-up in a running sum.
A row is sorted and summed again only when it has changed and a preemptor looks at it.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, filterfalse

import numpy as np

from stowage.engine.preemption.gang_victims import GangVictims
from stowage.engine.preemption.victims import Fate, Victims, start_seconds
from stowage.model.pod import Pod
from stowage.state.arrays import LIMIT, Floats, Ints, Mask, clamp
from stowage.state.cluster import Cluster
from stowage.state.overlay import Located, Measure
from stowage.state.work import INDEXING

_MAX_SUMS = 32


def _is_static(pod: Pod) -> bool:
    """Deleting a static pod frees nothing: the kubelet goes on running it, and makes its mirror again."""
    return pod.controller is not None and pod.controller.kind == "Node"


class Lineup:
    def __init__(
        self, cluster: Cluster, victims: Victims, gangs: GangVictims, schedulers: frozenset[str] | None
    ) -> None:
        """With `schedulers`, only their pods may be evicted."""
        self._cluster, self._victims, self.schedulers = cluster, victims, schedulers
        self.gangs = gangs
        self.pods: dict[int, list[Pod]] = {}
        self._touched: set[int] = set()
        self._outranked_by = 0
        self._sums: dict[Measure, tuple[Ints, Ints]] = {}
        """The running sums by seat, and by row the edition that they were made from."""

        self.first_seat: Ints = np.zeros(0, dtype=np.int64)
        self.leaving: Ints = np.zeros(0, dtype=np.int64)
        self.outranked: Ints = np.zeros(0, dtype=np.int64)
        """How many of the row's pods the preemptor outranks, those that are leaving among them."""
        self._length: Ints = np.zeros(0, dtype=np.int64)
        self._capacity: Ints = np.zeros(0, dtype=np.int64)
        self._edition: Ints = np.zeros(0, dtype=np.int64)
        self._fresh: Mask = np.zeros(0, dtype=np.bool_)
        self._plain: Mask = np.zeros(0, dtype=np.bool_)
        """The rows whose order is that of importance alone, and so the same for every preemptor."""

        self._seats_taken = 1  # Rows that have no seats yet read their empty sum from the first.
        self.priority: Ints = np.zeros(1, dtype=np.int64)
        self.started: Floats = np.zeros(1)
        self.is_daemon: Mask = np.zeros(1, dtype=np.bool_)
        self.protected: Mask = np.zeros(1, dtype=np.bool_)
        self.weight: Floats = np.zeros(1)
        """How many pods go if this one does."""
        self.gang: Ints = np.zeros(1, dtype=np.int64)
        """The same number for the members of a gang that would go whole, on one row. Otherwise zero."""
        self.has_seated_gangs = False
        """Until it has, all of `gang` is zero."""

    def touch(self, rows: Iterable[int]) -> None:
        self._touched.update(rows)

    def forget_sums(self) -> None:
        self._sums.clear()

    def prepare(self, priority: int, among: Mask) -> None:
        """Bring some rows up to date for a preemptor of this priority."""
        if len(among) > len(self._fresh):
            self._add_rows(len(among) - len(self._fresh))
        self.gangs.refresh()
        self._fresh[list(self._touched)] = False
        self._touched.clear()
        if priority != self._outranked_by:
            self._outranked_by = priority
            below = np.concatenate(([0], np.cumsum(self.priority < priority)))
            outranked = below[self.first_seat + self._length] - below[self.first_seat]
            self._fresh &= self._plain | (outranked == self.outranked)
            self.outranked = outranked
        for row in (among & ~self._fresh).nonzero()[0].tolist():
            self._arrange(row)
            self._cluster.work.spend(10 + 3 * len(self.pods[row]), INDEXING)

    def sums(self, measure: Measure, among: Mask) -> Ints:
        """By seat, the measure of the pods ahead of it in its row. Good for the given, prepared rows."""
        if measure not in self._sums:
            self._sums[measure] = np.zeros_like(self.priority), self._known_zero(measure)
        sums, editions = self._sums[measure] = self._sums.pop(measure)  # Now the last to be dropped.
        if len(self._sums) > _MAX_SUMS:
            del self._sums[next(iter(self._sums))]
        stale = (among & (editions != self._edition)).nonzero()[0]
        for row, seat in zip(stale.tolist(), self.first_seat[stale].tolist(), strict=True):
            running = list(accumulate(map(measure, self.pods[row]), initial=0))
            sums[seat : seat + len(running)] = running if running[-1] <= LIMIT else list(map(clamp, running))
            editions[row] = self._edition[row]
            self._cluster.work.spend(3 + len(running) / 3)
        return sums

    def _known_zero(self, measure: Measure) -> Ints:
        """The editions for new sums: current on the rows where it is known that no pod counts."""
        editions = self._edition.copy()
        editions[list(measure.rows()) if isinstance(measure, Located) else slice(None)] = 0
        return editions

    def _arrange(self, row: int) -> None:
        leaving, outranked, others, plain = self._divide(row)
        covered, protected = self._protected(outranked)
        unprotected = [pod for pod in outranked if pod.key not in protected]
        pods = [*leaving, *unprotected, *reversed(protected.values()), *others]
        self.pods[row] = pods
        self.leaving[row], self.outranked[row] = len(leaving), len(leaving) + len(outranked)
        self._plain[row] = plain and not covered and not any(map(self._cluster.workloads.budgets, others))
        self._length[row], self._fresh[row] = len(pods), True
        self._edition[row] += 1
        if len(pods) >= self._capacity[row]:
            self._move(row, len(pods) * 5 // 4 + 2)
        seat = int(self.first_seat[row])
        seats = slice(seat, seat + len(pods))
        self.priority[seats] = [pod.priority for pod in pods]
        self.started[seats] = [start_seconds(pod.start_time) for pod in pods]
        self.is_daemon[seats] = [pod.stays_with_node for pod in pods]
        self.protected[seats] = [pod.key in protected for pod in pods] if protected else False
        self.weight[seats], self.gang[seats] = 1, 0
        if members := [(seat + index, pod) for index, pod in enumerate(pods) if pod.gang]:
            self._seat_members(members)

    def _seat_members(self, members: list[tuple[int, Pod]]) -> None:
        """Give the seats of one row's gang members their gangs' standing."""
        self.has_seated_gangs = True
        here = Counter(pod.gang.id for _, pod in members if pod.gang)
        numbers = {gang: number for number, gang in enumerate(here, 1)}
        for seat, pod in members:
            assert pod.gang
            standing = self.gangs.standing(pod)
            self.priority[seat] = standing.priority
            if here[pod.gang.id] > standing.spare:
                # The half lets a lone pod go first where the counts are equal.
                self.weight[seat], self.gang[seat] = standing.weight + 0.5, numbers[pod.gang.id]
                self.protected[seat] |= standing.protected

    def _divide(self, row: int) -> tuple[list[Pod], list[Pod], list[Pod], bool]:
        """The outranked pods that are leaving, those that are not, the rest, and whether all are staying."""
        leaving: list[Pod] = []
        outranked: list[Pod] = []
        others: list[Pod] = []
        plain = True
        pods = filterfalse(_is_static, self._cluster.nodes.slots[row].pods.values())
        for pod in sorted(pods, key=self.gangs.importance):
            fate, is_outranked = self._victims.fate(row, pod), self.gangs.priority(pod) < self._outranked_by
            if fate is Fate.STAYING:
                may_go = self.schedulers is None or pod.scheduler_name in self.schedulers
                if may_go and not (pod.gang and self.gangs.standing(pod).spared):
                    (outranked if is_outranked else others).append(pod)
            elif fate is not Fate.SPARED:
                plain = False
                (leaving if is_outranked else others).append(pod)
        return leaving, outranked, others, plain

    def _protected(self, pods: list[Pod]) -> tuple[bool, dict[str, Pod]]:
        """Whether a budget covers any, and from the most important down, those that exceed one if all go."""
        left: dict[str, int] = {}
        protected: dict[str, Pod] = {}
        for pod in reversed(pods):
            budgets = self._cluster.workloads.budgets(pod)
            self._cluster.work.count(len(budgets))
            for budget in budgets:
                if pod.name not in budget.disrupted:
                    left[budget.key] = left.get(budget.key, self._victims.allowed(budget)) - 1
                    if left[budget.key] < 0:
                        protected[pod.key] = pod
        return bool(left), protected

    def _move(self, row: int, capacity: int) -> None:
        """Give the row new seats at the end. Capacities grow by a share, so the seats left behind are few."""
        self.first_seat[row], self._capacity[row] = self._seats_taken, capacity
        self._seats_taken += capacity
        if self._seats_taken > len(self.priority):
            extra = 0, self._seats_taken * 3 // 2 - len(self.priority)
            self.priority, self.started = np.pad(self.priority, extra), np.pad(self.started, extra)
            self.is_daemon, self.protected = np.pad(self.is_daemon, extra), np.pad(self.protected, extra)
            self.weight, self.gang = np.pad(self.weight, extra), np.pad(self.gang, extra)
            self._sums = {each: (np.pad(sums, extra), rows) for each, (sums, rows) in self._sums.items()}

    def _add_rows(self, count: int) -> None:
        extra = 0, count
        self.first_seat, self.leaving, self.outranked, self._length, self._capacity, self._edition = (
            np.pad(column, extra)
            for column in (
                self.first_seat,
                self.leaving,
                self.outranked,
                self._length,
                self._capacity,
                self._edition,
            )
        )
        self._fresh, self._plain = np.pad(self._fresh, extra), np.pad(self._plain, extra)
        self._sums = {each: (sums, np.pad(rows, extra)) for each, (sums, rows) in self._sums.items()}
