"""Which of the room in use on each node is about to be freed, and which nodes cannot be given up."""

import numpy as np

from stowage.model.budgets import Budget
from stowage.model.pod import Pod
from stowage.model.topology import PodQuery
from stowage.state.arrays import Floats, Mask
from stowage.state.carried_terms import CarriedTerms
from stowage.state.census import Census, Match
from stowage.state.feed import Feed
from stowage.state.namespaces import Namespaces
from stowage.state.nodes import Nodes
from stowage.state.supply import Supply
from stowage.state.tally import Tallies, Tally

_LARGEST_AMOUNT = 2**44
"""A tally holds floats. Capping what one pod adds, far above any real request, keeps its sums exact."""
_EXACT_UP_TO = 128
_PODS_A_CHANGE = 16


class Occupancy:
    def __init__(
        self, nodes: Nodes, supply: Supply, census: Census, namespaces: Namespaces, feed: Feed
    ) -> None:
        self._nodes, self._supply, self._census = nodes, supply, census
        self._terminating: Tallies[str] = Tallies()
        self._overhead: Tallies[str] = Tallies()
        self._protected, self._ownerless = Tally(), Tally()
        self._strict_budgets: dict[str, Match] = {}
        self.terminating_terms = CarriedTerms(namespaces, feed, nodes.work)
        """The preferred pod affinity and anti-affinity of terminating pods."""
        self.changes = 0
        """Rises with every change to the placed pods, and to the budgets that protect them."""
        self._pods = 0
        feed.pod_counted.follow(self._count)
        feed.budget_changed.follow(self._budget_changed)

    def used(self, resource: str) -> Floats:
        """What strategies see as used on each row, less what terminating pods hold. Do not write to it."""
        used = self._supply.scored(resource)[1]
        terminating = self._terminating.get(resource)
        return used - terminating.dense(len(used)) if terminating else used

    def overhead(self, resource: str) -> Floats:
        """The part of `used` that DaemonSet pods and static pods hold."""
        return self._overhead.get(resource, Tally()).dense(len(self._nodes))

    def with_protected_pods(self) -> Mask:
        """The rows with a pod that has a protecting annotation, a hostPath or a strict budget."""
        mask = self._mask(self._protected)
        for match in self._strict_budgets.values():
            mask[self._census.count(match).rows] = True
        return mask

    def with_ownerless_pods(self) -> Mask:
        return self._mask(self._ownerless)

    def is_recent(self, changes: int) -> bool:
        """Whether a summary of the whole cluster still holds, if it was made when `changes` had that value.

        In a small cluster any change outdates it. In a larger one it lasts until about one pod in a hundred
        has been replaced, so that the work of making it is shared among many pods.
        """
        allowed = self._pods // _PODS_A_CHANGE if self._pods > _EXACT_UP_TO else 0
        return self.changes - changes <= allowed

    def _mask(self, pods: Tally) -> Mask:
        mask = np.zeros(len(self._nodes), dtype=np.bool_)
        mask[pods.rows] = True
        return mask

    def _count(self, row: int, pod: Pod, sign: int) -> None:
        self.changes += 1
        self._pods += sign
        if pod.terminating:
            _charge(self._terminating, row, pod, sign)
            self.terminating_terms.add(row, pod.rules.preferred_pods, sign)
        elif pod.stays_with_node:
            _charge(self._overhead, row, pod, sign)
        elif pod.protected_by or pod.uses_host_path:
            self._protected.add(row, sign)
        elif pod.controller is None and not pod.ends:
            self._ownerless.add(row, sign)

    def _budget_changed(self, old: Budget | None, new: Budget | None) -> None:
        if old and old.strict:
            self.changes += 1
            del self._strict_budgets[old.key]
        if new and new.strict:
            self.changes += 1
            query = PodQuery(new.selector, frozenset([new.namespace]))
            self._strict_budgets[new.key] = Match((query,), with_terminating=False)


def _charge(totals: Tallies[str], row: int, pod: Pod, sign: int) -> None:
    for resource, amount in (pod.demand.requests | pod.demand.scored_placed).items():
        if amount:
            totals.add(resource, row, sign * min(amount, _LARGEST_AMOUNT))
