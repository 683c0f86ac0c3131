"""Chooses the victims for a gang, so that nobody is evicted unless the whole gang then fits.

Member by member, in one trial, this asks the search that a lone preemptor uses for the cheapest victims on
any node. The result is then improved in the two ways in which such a greedy choice goes wrong: it overlooks
that one evicted gang frees many nodes, and it may take a victim that a later one makes needless.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from stowage.engine.cycle import lifting_earmarks
from stowage.engine.gangs.clearing import Clearing, Cost, cheapest_clearing, clear
from stowage.engine.gangs.request import Places
from stowage.engine.gangs.room import Room, Shape
from stowage.engine.gangs.trial import Searching, Trial
from stowage.engine.preemption.evaluator import Evaluator
from stowage.engine.preemption.removal import Removal
from stowage.engine.preemption.search import EvictionPlan, Search
from stowage.engine.preemption.victims import Fate
from stowage.engine.transaction import Conflict
from stowage.model.gangs import GangId
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.node_resources_fit import Requested
from stowage.state.arrays import Ints, Mask

_PASSES_A_SEARCH = 4
_NODES_TO_TRY = 8
_GANGS_TO_TRY = 4
_REPRIEVES_TO_TRY = 32
_PRIORITY_OFFSET = 2**31
"""Makes every priority positive, so that one more victim always costs more."""


class GangEvictions(NamedTuple):
    places: Places
    victims: list[Pod]
    """The most important first. Empty if the gang only has to wait for pods that are leaving anyway."""
    leaving: list[Pod]


class VictimFinder:
    patience = 4000

    def __init__(self, trial: Trial, evaluator: Evaluator, spares_foreign: bool) -> None:
        self._trial, self._cluster, self._request = trial, trial.cluster, trial.request
        self._victims, self._gangs = evaluator.victims, evaluator.gangs
        self._lineup = evaluator.lineup(spares_foreign)
        self._priority = trial.request.priority

    def find(self, room_now: Room, nominated: Places) -> Searching[GangEvictions | None]:
        """`nominated` has the members that an earlier round of evictions promised a node."""
        trial = self._trial
        if len(nominated) >= self._request.needed:
            leaving = list(self._leaving({node for _, node in nominated}))
            if (yield from self._fits_without(leaving, nominated)):
                return GangEvictions(nominated, [], leaving)
        best = yield from cheapest_clearing(trial, self, room_now)
        if best is None:
            return None
        room = trial.room(self._request.members, self.freed)
        for members in self._cheaper_gangs(best):
            trial.remove(members)
            found = yield from clear(trial, self, room, best.domain)
            if found and found.cost < best.cost:
                best = found
        removed = yield from self._reprieve(best)
        if trial.has_paused:
            trial.may_pause = False
            if not (yield from self._fits_without(removed, best.places)):
                raise Conflict("the gang would no longer fit without its victims")
        victims = self._gangs.with_gangs(self._staying(removed))
        chosen = {victim.key for victim in victims}
        in_order = self._gangs.in_order(victims, {node for _, node in best.places})
        return GangEvictions(best.places, list(in_order), [pod for pod in removed if pod.key not in chosen])

    def freed(self, resource: str) -> Ints:
        present = self._cluster.nodes.present
        self._lineup.prepare(self._priority, present)
        return -Removal(self._lineup, present).total(Requested(resource))

    def cost(self, removed: list[Pod]) -> Cost:
        """kube-scheduler's order: broken budgets, the highest priority, the sum of priorities, the count."""
        victims = self._staying(removed)
        self._gangs.refresh()
        ranks = [self._gangs.priority(victim) + _PRIORITY_OFFSET + 1 for victim in victims]
        members = sum(victim.gang is not None for victim in victims)
        return self._victims.violations(victims), max(ranks, default=0), sum(ranks), members

    def make_room(self, shape: Shape, member: Pod, among: Mask, missing: int) -> Searching[int | None]:
        trial = self._trial
        for _ in range(_NODES_TO_TRY):
            counts = self._counts_to_try(shape, member, among, missing)
            yield from trial.spend(_PASSES_A_SEARCH * len(counts))
            plan, before = self._cheapest_plan(shape, member, among, counts), trial.mark()
            if plan is None:
                break
            trial.remove((*plan.leaving, *plan.victims))
            node = self._cluster.matching.named((plan.node,))
            if trial.transaction.feasible(member, shape.profile, node).any():
                return self._cluster.nodes.rows[plan.node]
            # The plan counts on room that is kept for a DaemonSet's pod, or on a nominated pod's arrival.
            trial.rollback(before)
            among = among & ~node
        return None

    def _cheapest_plan(
        self, shape: Shape, member: Pod, among: Mask, counts: list[int]
    ) -> EvictionPlan | None:
        """The plan that costs least for each member that it makes room for."""
        best: tuple[Cost, EvictionPlan] | None = None
        for count in counts:
            plan = self._search(shape, member, among, count)
            if plan is None:
                break
            violations, highest, total, members = self.cost(list(plan.victims))
            if best is None or (violations, highest, total / count, members) < best[0]:
                best = (violations, highest, total / count, members), plan
            if not plan.victims:
                break
        return best[1] if best else None

    def _counts_to_try(self, shape: Shape, member: Pod, among: Mask, missing: int) -> list[int]:
        """One large victim may make room for several small members, so room is sought for several at once."""
        rules = member.rules
        if rules.anti_affinity or rules.spreading or shape.profile.reservers(member):
            return [1]
        most = min(missing, len(shape), int(shape.slots.max(initial=1, where=among)))
        return sorted({most, *(count for count in (1, 2, 4, 16) if count < most)})

    def _search(self, shape: Shape, member: Pod, among: Mask, count: int) -> EvictionPlan | None:
        requests = {name: amount * count for name, amount in member.demand.requests.items()}
        demand = msgspec.structs.replace(member.demand, requests=requests)
        preemptor = msgspec.structs.replace(member, priority=self._priority, demand=demand)
        try:
            with (
                self._victims.charging(self._staying(self._trial.removed)),
                lifting_earmarks(self._cluster, shape.profile, preemptor),
            ):
                return Search(
                    self._cluster, shape.profile, preemptor, self._lineup, among & shape.rows
                ).plan()
        except (Rejected, Unevaluable):
            return None

    def _staying(self, pods: list[Pod]) -> list[Pod]:
        return list(filter(self._victims.is_staying, pods))

    def _leaving(self, names: set[str]) -> Iterator[Pod]:
        nodes = self._cluster.nodes
        for row in (nodes.rows[name] for name in names if name in nodes.rows):
            for pod in nodes.slots[row].pods.values():
                if self._victims.fate(row, pod) in (Fate.CHOSEN, Fate.TERMINATING):
                    yield pod

    def _cheaper_gangs(self, best: Clearing) -> list[list[Pod]]:
        """The gangs in the domain that each cost less than all the victims, from the largest down."""
        if len(best.removed) < 2:
            return []
        self._lineup.prepare(self._priority, best.domain)
        samples: dict[GangId, list[Pod]] = {}
        for row in np.flatnonzero(best.domain & (self._lineup.outranked > 0)).tolist():
            for pod in self._lineup.pods[row][self._lineup.leaving[row] : self._lineup.outranked[row]]:
                if pod.gang:
                    samples.setdefault(pod.gang.id, []).append(pod)
        gangs = (self._gangs.with_gangs(pods) for pods in sorted(samples.values(), key=len, reverse=True))
        return [members for members in gangs if self.cost(members) < best.cost][:_GANGS_TO_TRY]

    def _reprieve(self, best: Clearing) -> Searching[list[Pod]]:
        """Keep each victim, or each whole gang, that the members would fit beside after all."""
        units: dict[object, list[Pod]] = {}
        for victim in self._gangs.in_order(self._staying(best.removed), ()):
            units.setdefault(victim.gang.id if victim.gang else victim.key, []).append(victim)
        removed, tries = best.removed, 0
        left = self._left_over(best)
        for unit in units.values():
            wanted = Counter[tuple[str, str]]()
            for pod in unit:
                wanted.update({(pod.node_name, name): amount for name, amount in pod.demand.requests.items()})
            if tries == _REPRIEVES_TO_TRY or any(
                amount > left.get(key, amount) for key, amount in wanted.items()
            ):
                continue
            tries, keys = tries + 1, {pod.key for pod in unit}
            fewer = [pod for pod in removed if pod.key not in keys]
            if (yield from self._fits_without(fewer, best.places)):
                removed = fewer
                left.update({key: left[key] - amount for key, amount in wanted.items() if key in left})
        return removed

    def _left_over(self, best: Clearing) -> dict[tuple[str, str], int]:
        """What the members would leave free on their nodes, of each resource that they ask for there."""
        nodes, left = self._cluster.nodes, dict[tuple[str, str], int]()
        for member, node in best.places:
            for name, amount in self._trial.profile(member).checked_requests(member).items():
                free = nodes.slots[nodes.rows[node]].free(name) if node in nodes.rows else 0
                left[node, name] = left.get((node, name), free) - amount
        for pod in best.removed:
            for name, amount in pod.demand.requests.items():
                if (pod.node_name, name) in left:
                    left[pod.node_name, name] += amount
        return left

    def _fits_without(self, pods: list[Pod], places: Places) -> Searching[bool]:
        self._trial.remove(pods)
        fits = (yield from self._trial.place_again(places)) and self._trial.keeps_topology()
        self._trial.rollback(self._trial.start)
        return fits
