"""A gang explained as one thing: its members are judged together, as the scheduler judges them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from stowage.engine.effects import Choice
from stowage.engine.engine import Engine
from stowage.engine.gangs.preemption import GangEvictions
from stowage.engine.gangs.remarks import reports_a_reservation, waiting_message
from stowage.engine.gangs.request import NotReady, reason_on_pods
from stowage.model.gangs import GangId
from stowage.model.meta import BadObject
from stowage.model.pod import PODS, Pod
from stowage.offline.inventory import Inventory, Item
from stowage.offline.policy_choice import PolicySet
from stowage.offline.replicas import Replicas
from stowage.offline.simulation import controllers
from stowage.offline.simulation.store import Store
from stowage.state.arrays import Mask

_MOST_MEMBERS = 50_000


@dataclass
class GangExplanation:
    name: str
    size: int | None
    keys: frozenset[str]
    """The members that were judged."""
    running: int = 0
    choices: dict[str, Choice] = field(default_factory=dict)
    """By member, if the gang fits."""
    domains: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each of its topology labels, how many members would be in each domain."""
    reason: str = ""
    message: str = ""
    evictions: GangEvictions | None = None
    violations: int = 0
    being_emptied: Mask | None = None
    """The nodes that would hold the members which lack room, once consolidation has given them back."""

    @cached_property
    def nominated(self) -> dict[str, str]:
        """By member, the node that the evictions would clear for it."""
        return {member.key: node for member, node in self.evictions.places} if self.evictions else {}

    def as_json(self) -> dict[str, Any]:
        """This goes with each member, so it holds nothing that grows with the gang."""
        return {
            "name": self.name,
            "size": self.size,
            "fits": bool(self.choices),
            "members": len(self.keys),
            "placed": len(self.choices),
            "running": self.running,
            "domains": {label: len(counts) for label, counts in self.domains.items()},
        }


class GangExplainer:
    def __init__(self, inventory: Inventory, policies: PolicySet, engine: Engine, store: Store) -> None:
        self._inventory, self._policies, self._engine, self._store = inventory, policies, engine, store
        self._known: dict[GangId, GangExplanation | None] = {}

    def explain(self, pod: Item) -> GangExplanation | None:
        """`None` for a member that is judged alone. The caller undoes what this puts into the store."""
        record: Pod = pod.record
        assert record.gang
        is_shared = record.key in self._engine.pending or record.key not in self._inventory.items[PODS]
        if is_shared and (known := self._known.get(record.gang.id)) and record.key in known.keys:
            return known
        self._add_members(record.gang.id, pod)
        found = self._decide(self._engine.pending[record.key])
        if is_shared:
            self._known[record.gang.id] = found
        return found

    def _add_members(self, gang_id: GangId, pod: Item) -> None:
        """Every pending member, and those that workloads have yet to create, as if no gate held them."""
        gang, items = self._engine.cluster.gangs.all.get(gang_id), self._inventory.items[PODS]
        members = {key: items[key] for key in (gang.pending if gang else ()) if key in items}
        for workload in self._workloads.get(gang_id, ()):
            lacking = min(self._replicas.lacking(workload.record), _MOST_MEMBERS)
            for *needs, (_, made) in self._replicas.new_pods(workload, lacking):
                controllers.make(self._store, needs)
                members[made.record.key] = made
        members[pod.record.key] = pod
        for item in members.values():
            free = replace(item.record, gates=(), node_name="", terminating=False, finished=False).paying(())
            self._store.put(PODS, Item(self._policies.adopted(free), item.json))

    def _decide(self, member: Pod) -> GangExplanation | None:
        engine, cluster = self._engine, self._engine.cluster
        gang = cluster.gangs.of(member)
        if gang is None or engine.gangs.goes_alone(member):
            return None
        found = GangExplanation(gang.id.key, cluster.gangs.size(member), frozenset(gang.pending))
        try:
            request, decision = engine.gangs.consider(gang)
        except NotReady as not_ready:
            found.reason = reason_on_pods(not_ready.reason)
            found.message = not_ready.message
            return found
        found.running = len(request.running)
        if decision.shortfall:
            found.reason = "SchedulerError" if decision.shortfall.unevaluable else "Unschedulable"
            found.message = waiting_message(
                decision.shortfall.message,
                decision.preemption_remark,
                has_reservation=any(map(reports_a_reservation, request.members)),
            )
            found.being_emptied = decision.shortfall.being_emptied
            found.evictions = evictions = decision.evictions
            found.violations = engine.preemption.evaluator.victims.violations(
                evictions.victims if evictions else ()
            )
            return found
        found.choices = {each.key: choice for each, choice in decision.placed}
        nodes = [cluster.nodes.get(choice.node) for choice in found.choices.values()]
        for label in filter(None, (request.topology.required, *request.topology.preferred)):
            found.domains[label] = dict(
                Counter(node.labels[label] for node in nodes if node and label in node.labels)
            )
        return found

    @cached_property
    def _replicas(self) -> Replicas:
        return Replicas(self._inventory)

    @cached_property
    def _workloads(self) -> dict[GangId, list[Item]]:
        """Those that lack pods, by the gang that the pods would belong to."""
        found: dict[GangId, list[Item]] = {}
        for item in self._replicas.leading():
            try:
                sample = (
                    self._replicas.sample(item)[-1][1].record if self._replicas.lacking(item.record) else None
                )
            except BadObject:
                continue  # It is reported where the workload itself is explained.
            if sample and sample.gang:
                found.setdefault(sample.gang.id, []).append(item)
        return found
