"""What we know of evictions that the watch does not show, or not yet.

A victim counts as leaving, and its budgets as charged, from the moment that it is chosen. Otherwise a burst
of preemptors would each evict for room that is being freed, and each spend a budget's last disruption.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import Enum
from functools import lru_cache, partial

from stowage.model.budgets import Budget
from stowage.model.pod import Pod
from stowage.model.topology import PodQuery
from stowage.state.census import Match
from stowage.state.changes import Change, Changed
from stowage.state.cluster import Cluster
from stowage.state.grouping import ungroup

_CHARGE_LASTS = 30.0
"""Seconds after which a budget's status is taken to include an eviction, even if it has not fallen."""

Identity = tuple[str, str]


def identity(pod: Pod) -> Identity:
    return pod.key, pod.uid


@lru_cache(16384)
def start_seconds(start_time: str | None) -> float:
    """A pod that has not started counts as the youngest."""
    try:
        return datetime.fromisoformat(start_time).timestamp() if start_time else math.inf
    except ValueError:
        return math.inf


class Fate(Enum):
    STAYING = "staying"
    CHOSEN = "chosen"
    """Chosen as a victim, and not yet shown by the watch as terminating."""
    TERMINATING = "terminating"
    SPARED = "spared"
    """Cannot be made to leave: its deletion was refused, or it has been terminating for too long."""


class Victims:
    def __init__(self, cluster: Cluster, touch: Callable[[Iterable[int]], None]) -> None:
        """`touch` is told the rows on which a pod's fate, or its standing with a budget, may have changed."""
        self._cluster, self._touch = cluster, touch
        self._fates: dict[int, dict[Identity, Fate]] = {}
        self._charges: dict[str, tuple[Budget, dict[Identity, bool]]] = {}
        """For each budget, the victims that its status does not show, and whether each is confirmed."""
        self._charged_for: dict[Identity, set[str]] = {}
        """The other way round: each of those victims' budgets."""
        self._expiries: deque[tuple[float, str, Identity]] = deque()
        self._on_trial: Counter[str] = Counter()
        cluster.feed.budget_changed.react(self._budget_changed)

    def fate(self, row: int, pod: Pod) -> Fate:
        noted = self._fates.get(row)
        fate = noted.get(identity(pod)) if noted else None
        return fate or (Fate.TERMINATING if pod.terminating else Fate.STAYING)

    def is_staying(self, pod: Pod) -> bool:
        """Whether a placed pod is neither terminating nor chosen as a victim."""
        row = self._cluster.nodes.rows.get(pod.node_name, -1)
        return not pod.terminating and self.fate(row, pod) is not Fate.CHOSEN

    def allowed(self, budget: Budget) -> int:
        charges = self._charges.get(budget.key)
        return budget.allowed - (len(charges[1]) if charges else 0) - self._on_trial.get(budget.key, 0)

    def violations(self, pods: Iterable[Pod]) -> int:
        """How many disruptions beyond what the budgets allow it would be to evict all of these pods."""
        return sum(max(count - max(self.allowed(budget), 0), 0) for budget, count in self._uses(pods).items())

    @contextmanager
    def charging(self, pods: Iterable[Pod]) -> Iterator[None]:
        """Within the block, budgets count these pods as evicted. A gang's victims are chosen in steps."""
        uses = self._uses(pods)
        self._on_trial = Counter({budget.key: count for budget, count in uses.items()})
        lowest = {budget: self.allowed(budget) for budget in uses}
        try:
            for budget, allowed in lowest.items():
                self._touch_covered(budget, allowed)
            yield
        finally:
            self._on_trial = Counter()
            for budget, allowed in lowest.items():
                self._touch_covered(budget, allowed)

    def _uses(self, pods: Iterable[Pod]) -> Counter[Budget]:
        budgets = self._cluster.workloads.budgets
        return Counter(budget for pod in pods for budget in budgets(pod) if pod.name not in budget.disrupted)

    def choose(self, pod: Pod) -> None:
        """Its budgets stay charged until `confirm` or `forget`, however long that takes."""
        self._note(pod, Fate.CHOSEN)
        self._charge(pod, None)

    def confirm(self, pods: Sequence[Pod], now: float) -> int:
        """These chosen pods are about to be evicted. Returns their `violations` as the budgets stand now."""
        for pod in pods:
            self._refund_all(pod)
        violations = self.violations(pods)
        for pod in pods:
            self._charge(pod, now + _CHARGE_LASTS)
        return violations

    def _charge(self, pod: Pod, until: float | None) -> None:
        for budget in self._cluster.workloads.budgets(pod):
            if self.allowed(budget) > 0 and pod.name not in budget.disrupted:
                self._charges.setdefault(budget.key, (budget, {}))[1][identity(pod)] = until is not None
                self._charged_for.setdefault(identity(pod), set()).add(budget.key)
                if until is not None:
                    self._expiries.append((until, budget.key, identity(pod)))
                self._touch_covered(budget, self.allowed(budget))

    def spare(self, pod: Pod) -> None:
        self._note(pod, Fate.SPARED)

    def forget(self, pod: Pod) -> None:
        """The pod is neither a victim nor spared after all."""
        self._note(pod, None)
        self._refund_all(pod)

    def follow_watch(self, pod: Pod) -> None:
        """The victim's deletion was accepted. From now on it counts as leaving only if the watch says so."""
        row = self._cluster.nodes.rows.get(pod.node_name)
        if row is not None and self.fate(row, pod) is Fate.CHOSEN:
            self._note(pod, None)

    def expire(self, now: float) -> None:
        while self._expiries and self._expiries[0][0] <= now:
            _, key, victim = self._expiries.popleft()
            if key in self._charges and self._charges[key][1].get(victim):  # It may have been chosen again.
                self._refund(key, victim)

    def _note(self, pod: Pod, fate: Fate | None) -> None:
        row = self._cluster.nodes.rows.get(pod.node_name)
        if row is None:
            return
        was_chosen = self.fate(row, pod) is Fate.CHOSEN
        present = set(map(identity, self._cluster.nodes.slots[row].pods.values()))
        noted = {**self._fates.pop(row, {}), identity(pod): fate}
        if kept := {who: each for who, each in noted.items() if each and who in present}:
            self._fates[row] = kept
        self._touch([row])
        still_there = self._cluster.pods.placed.get(pod.key)
        if was_chosen and still_there and self.fate(row, still_there) is Fate.STAYING:
            # A gang's victims are on many nodes, and a pod nominated to any of them may have counted on this
            # one.
            self._cluster.feed.changed.publish(Changed(Change.POD_PLACED, ("row", row), None, pod.labels))
        if pod.gang:
            self._cluster.feed.gang_changed.publish(pod.gang.id)

    def _refund_all(self, pod: Pod) -> None:
        """The pod's labels or its budgets' selectors may have changed since it was charged."""
        victim = identity(pod)
        for key in sorted(self._charged_for.get(victim, ())):
            self._refund(key, victim)

    def _refund(self, key: str, victim: Identity) -> None:
        if key in self._charges and victim in self._charges[key][1]:
            budget, victims = self._charges[key]
            self._touch_covered(budget, self.allowed(budget))
            del victims[victim]
            ungroup(self._charged_for, victim, key)
            if not victims:
                del self._charges[key]

    def _budget_changed(self, old: Budget | None, new: Budget | None) -> None:
        before = self.allowed(old) if old else 0
        charges = self._charges.pop(old.key, None) if old else None
        if old and new and charges:  # By as much as the status has fallen, it has caught up with us.
            confirmed = [victim for victim, is_confirmed in charges[1].items() if is_confirmed]
            for victim in confirmed[: max(old.allowed - new.allowed, 0)]:
                del charges[1][victim]
                ungroup(self._charged_for, victim, old.key)
            if charges[1]:
                self._charges[new.key] = new, charges[1]
        elif old and charges:
            for victim in charges[1]:
                ungroup(self._charged_for, victim, old.key)
        if old and new and (old.selector, old.disrupted) == (new.selector, new.disrupted):
            if before != self.allowed(new):
                self._touch_covered(new, min(before, self.allowed(new)))
        else:
            for budget in filter(None, (old, new)):
                self._touch_covered(budget, 0)

    def _touch_covered(self, budget: Budget, allowed: int) -> None:
        self._touch(self._rows_beyond(budget, allowed))

    def _rows_beyond(self, budget: Budget, allowed: int) -> Iterable[int]:
        """The rows with more of the budget's pods than it allows. Counted only if somebody iterates."""
        query = PodQuery(budget.selector, frozenset([budget.namespace]))
        count = partial(self._cluster.pods.census.count, Match((query,), with_terminating=False))
        covered = self._cluster.work.unstopped(count)  # A victim may be half way to being chosen.
        yield from covered.rows[covered.counts > allowed].tolist()
