"""One attempt at a plan: with a set of nodes to keep, try to empty each of the others in turn."""

from collections.abc import Generator
from functools import partial

import numpy as np

from stowage.engine.effort import TooCostly
from stowage.engine.planning.candidates import Candidate
from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.nodes_to_keep import MOST_TO_START
from stowage.engine.planning.pausing import in_turns
from stowage.engine.planning.plan import Blocker, Drain, Move
from stowage.engine.planning.simulation import Simulation, replacement_of
from stowage.engine.planning.survey import RECEIVES, Survey
from stowage.engine.planning.targets import is_accelerator
from stowage.engine.transaction import Transaction
from stowage.model.pod import Pod
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask

_OVER_LIMIT = Blocker("limit", "", "is beyond the limit on the nodes to empty")


class Attempt:
    def __init__(self, survey: Survey, transaction: Transaction, kept: Mask, *, last: bool) -> None:
        """The last attempt is not undone, so it commits as it goes and its undo log stays short."""
        self._last = last
        self._survey, self._transaction, self._cluster = survey, transaction, survey.cluster
        self._simulation = Simulation(survey.cluster, transaction)
        self._kept = kept.copy()
        self._in_use = survey.cluster.replicas.in_use().copy()
        self._open = survey.receivers.copy()
        """The receivers that have not been emptied."""
        self._queue_position = np.zeros(len(kept))
        self._queue_position[[each.row for each in survey.candidates]] = range(len(survey.candidates))
        self._savepoints = [transaction.savepoint()]
        self.drains: list[Drain] = []
        self.blocked: dict[int, Blocker] = {}

    def merit(self) -> tuple[float, int]:
        """The most money, and then the fewest moves."""
        return round(sum(it.saving for it in self.drains), 9), -sum(len(it.moves) for it in self.drains)

    def run(self) -> Generator[float, None, None]:
        """Yields the share of the candidates that have been tried."""
        candidates = self._survey.candidates
        # Last come the nodes that were to be kept, in case they have turned out not to be needed.
        order = sorted(candidates, key=lambda each: self._kept[each.row])
        expected = max(sum(not self._kept[each.row] for each in candidates), 1)
        for index, candidate in enumerate(order):
            for _ in self._consider(candidate):
                yield min(index / expected, 1)

    def undo(self) -> Generator[None, None, None]:
        """Roll the moves back, a node at a time."""
        while self._savepoints:
            self._transaction.rollback(self._savepoints.pop())
            yield

    def _consider(self, candidate: Candidate) -> Generator[None, None, None]:
        row, limit = candidate.row, self._survey.options.max_nodes
        if row in self.blocked:
            return
        if limit is not None and len(self.drains) >= limit:
            self.blocked[row] = _OVER_LIMIT
            return
        savepoint, was_open = self._transaction.savepoint(), self._open[row]
        kept, in_use = self._kept.copy(), self._in_use.copy()
        self._open[row] = self._kept[row] = self._in_use[row] = False
        outcome = yield from self._empty(candidate)
        if isinstance(outcome, Drain):
            self.drains.append(outcome)
            if self._last:
                self._transaction.commit()
            else:
                self._savepoints.append(savepoint)
            for move in outcome.moves:
                self.blocked[self._cluster.nodes.rows[move.target]] = RECEIVES
        else:
            self._transaction.rollback(savepoint)
            self._kept, self._in_use = kept, in_use
            self._kept[row], self._open[row], self.blocked[row] = True, was_open, outcome

    def _empty(self, candidate: Candidate) -> Generator[None, None, Drain | Blocker]:
        survey, slots = self._survey, self._cluster.nodes.slots
        source, cost = slots[candidate.row].name, float(survey.hourly[candidate.row])
        moves, starts, spent = [], [], 0.0
        for pod in candidate.pods:
            among = self._open & (self._in_use | (survey.hourly <= MOST_TO_START * cost - spent))
            row = yield from self._move_in_turns(pod, among)
            if isinstance(row, Blocker):
                return row
            moves.append(Move(pod, source, slots[row].name, candidate.methods[pod.key]))
            if not self._in_use[row]:
                starts.append(slots[row].name)
                spent += float(survey.hourly[row])
            self._kept[row] = self._in_use[row] = True
        return self._lack_of_headroom(candidate) or Drain(source, cost - spent, tuple(moves), tuple(starts))

    def _move_in_turns(self, pod: Pod, among: Mask) -> Generator[None, None, int | Blocker]:
        """A workload whose rules are too costly to judge is paid for once, and not for each of its pods."""
        too_costly, workload = self._survey.too_costly, (pod.namespace, pod.controller)
        if workload not in too_costly:
            try:
                return (
                    yield from in_turns(self._cluster, self._transaction, partial(self._move, pod, among))
                )
            except TooCostly as error:
                message = f"has pods that Stowage cannot evaluate: {error}"
                too_costly[workload] = Blocker("unreadable", workload_name(self._cluster, pod), message)
        return too_costly[workload]

    def _move(self, pod: Pod, among: Mask) -> int | Blocker:
        """Move the pod to one of these rows, and return that row."""
        profile, savepoint = self._survey.profiles[pod.scheduler_name], self._transaction.savepoint()
        row = self._choose(pod, profile, self._simulation.remove(pod, profile, among))
        if row is None:
            self._transaction.rollback(savepoint)
            return self._simulation.why_not(pod, profile, among)
        self._simulation.place(pod, profile, row)
        return row

    def _choose(self, pod: Pod, profile: Profile, feasible: Mask) -> int | None:
        """A node that is kept; failing that, the candidate that would be tried last; then an empty node."""
        targets, pending = self._survey.targets, replacement_of(pod)
        if len(rows := np.flatnonzero(feasible & self._kept)):
            return targets.best_fit(pod, targets.preferred(pending, profile, rows))
        if len(rows := np.flatnonzero(feasible & self._in_use)):
            rows = targets.preferred(pending, profile, rows)
            return int(rows[self._queue_position.take(rows).argmax()])
        if len(rows := np.flatnonzero(feasible)):
            return int(rows[self._survey.hourly.take(rows).argmin()])
        return None

    def _lack_of_headroom(self, emptied: Candidate) -> Blocker | None:
        """Of the resources that the emptied node offers, enough must stay free on the nodes in use."""
        headroom, supply = self._survey.options.headroom, self._cluster.supply
        if not headroom:
            return None
        staying = self._open & self._in_use
        for name in "cpu", "memory", *filter(is_accelerator, supply.countable()):
            counts = supply.counts(name)
            offered, requested = counts.allocatable[staying].sum(), counts.requested[staying].sum()
            if counts.allocatable[emptied.row] and offered - requested < headroom * offered:
                return Blocker("headroom", "", f"is needed to keep the headroom of {name}")
        return None
