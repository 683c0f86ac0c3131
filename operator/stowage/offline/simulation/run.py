"""One policy's run. Pods reach the engine one at a time, so no decision knows of a later pod."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from stowage.engine.effects import Effect, Fault, Unplaced
from stowage.model.devices.claims import CLAIMS as DEVICE_CLAIMS
from stowage.model.pod import PODS, Pod
from stowage.model.storage.claims import CLAIMS
from stowage.model.storage.csi import ATTACHMENTS
from stowage.model.storage.volumes import VOLUMES
from stowage.model.writes import Reply, Verb, Write
from stowage.offline.inventory import Inventory, Item, is_pending
from stowage.offline.policy_choice import PolicySet
from stowage.offline.simulation import arrivals, controllers, repack
from stowage.offline.simulation.arrivals import Arrival
from stowage.offline.simulation.figures import Figures, figures_of
from stowage.offline.simulation.repack import Repack, Scope
from stowage.offline.simulation.store import Store
from stowage.plugins.steps import Note

_TICK = 1e-3
"""Simulated seconds between arrivals."""
_QUIET = 30.0
"""The run ends once no pod has been placed for this many simulated seconds, which is beyond any back-off."""


class Eviction(msgspec.Struct):
    node: str
    by: str


@dataclass
class Outcome:
    label: str
    figures: Figures
    placements: dict[str, str | None] = field(default_factory=dict)
    """In the order of arrival."""
    unplaced: dict[str, str] = field(default_factory=dict)
    evicted: dict[str, Eviction] = field(default_factory=dict)
    moved: list[str] = field(default_factory=list)
    stayed: list[str] = field(default_factory=list)
    """Pods that may move, but were left in place so that every running pod has a node."""


class Scenario(NamedTuple):
    """What is the same for every policy."""

    inventory: Inventory
    repack: Repack | None
    arrivals: list[Arrival]
    today: Figures

    @classmethod
    def of(cls, inventory: Inventory, scope: Scope | None) -> "Scenario":
        """Running pods go first, so that a pending one cannot take the room that they need."""
        cluster = inventory.engine().cluster
        chosen = repack.choose_pods(inventory, cluster, scope) if scope else None
        moving = chosen.moving if chosen else ()
        running = [Arrival(arrivals.lifted(item), item.position, []) for item in moving]
        pods = arrivals.in_order(running) + arrivals.pending(inventory)
        return cls(inventory, chosen, pods, figures_of(cluster))

    @property
    def moving(self) -> list[Item]:
        """The running pods, with which the arrivals begin."""
        return self.repack.moving if self.repack else []


class Run:
    """Call `place_running`, `place_pending` and `outcome`, in that order."""

    def __init__(self, scenario: Scenario, policies: PolicySet, staying: Collection[str]) -> None:
        """`staying` has the keys of the pods that may move, but are to be left where they are."""
        self._scenario, self._policies, self._staying = scenario, policies, staying
        self._engine = scenario.inventory.engine(without=[PODS])
        self._store = Store(scenario.inventory, self._engine)
        self._reasons: dict[str, str] = {}
        self._evicted: dict[str, Eviction] = {}
        self._last_binding = 0.0
        self._moving: dict[str, Pod] = {
            item.record.key: item.record for item in scenario.moving if item.record.key not in staying
        }
        policies.install(self._engine)
        self._set_up()

    def _set_up(self) -> None:
        inventory = self._scenario.inventory
        for pod in inventory.records(PODS):
            if pod.key in self._moving or (pod.preempted and pod.terminating):
                controllers.on_pod_gone(self._store, pod)
            elif pod.node_name:
                self._engine.put(PODS, pod, 0.0)
            elif pod.nominated_node and is_pending(pod):
                self._engine.cluster.nominations.set(pod, pod.nominated_node)
        keys = (volume.claim_key(pod.key) for pod in self._moving.values() for volume in pod.volumes)
        detached = {claim.record.volume for key in keys if (claim := inventory.items[CLAIMS].get(key))}
        for attachment in inventory.records(ATTACHMENTS):
            if attachment.volume in detached:
                self._store.delete(ATTACHMENTS, attachment.key)

    def place_running(self, on_arrival: Callable[[], None]) -> list[str]:
        """Returns the displaced pods: those with no node, or a virtual one, which would bill them anew."""
        self._place([it for it in self._scenario.arrivals if it.pod.record.key in self._moving], on_arrival)
        return [key for key, pod in self._moving.items() if self._is_displaced(pod)]

    def place_pending(self, on_arrival: Callable[[], None]) -> None:
        pending = self._scenario.arrivals[len(self._scenario.moving) :]
        for arrival in pending:  # From here on, DaemonSet pods have their room kept.
            self._engine.daemon_room.expect(arrival.pod.record)
        self._place(pending, on_arrival)

    def outcome(self, label: str) -> Outcome:
        figures = figures_of(self._engine.cluster)
        outcome = Outcome(label, figures, evicted=self._evicted, stayed=sorted(self._staying))
        for arrival in self._scenario.arrivals:
            key = arrival.pod.record.key
            node = outcome.placements[key] = self._node_of(key)
            if node is None:
                outcome.unplaced[key] = self._reason(arrival.pod.record)
            elif key in self._moving and node != self._moving[key].node_name:
                outcome.moved.append(key)
        return outcome

    def _place(self, pods: list[Arrival], on_arrival: Callable[[], None]) -> None:
        store = self._store
        for arrival in pods:
            store.now += _TICK
            self._arrive(arrival)
            self._settle()
            on_arrival()
        self._last_binding = store.now
        while (due := self._engine.next_due(store.now)) is not None and due <= self._last_binding + _QUIET:
            store.now = due
            self._settle()

    def _arrive(self, arrival: Arrival) -> None:
        controllers.make(self._store, arrival.needs)
        self._store.put(PODS, Item(self._policies.adopted(arrival.pod.record), arrival.pod.json))
        pod: Pod = arrival.pod.record
        for volume in pod.volumes:
            # A provisioner that is already at work will finish.
            if (claim := self._store.get(CLAIMS, volume.claim_key(pod.key))) and claim.record.selected_node:
                controllers.on_claim(self._store, claim.record)

    def _settle(self) -> None:
        engine, now = self._engine, self._store.now
        while engine.next_due(now) == now:
            for effect in engine.step(now):
                self._take(effect)

    def _take(self, effect: Effect) -> None:
        if isinstance(effect, Write):
            self._engine.answer(effect, self._serve(effect), self._store.now)
        elif isinstance(effect, Unplaced):
            self._reasons[effect.pod.key] = effect.message
        elif isinstance(effect, Note) and effect.reason == "Preempted" and effect.related:
            if isinstance(effect.about, Pod) and effect.about.key not in self._engine.pending:
                self._evicted[effect.about.key] = Eviction(effect.about.node_name, effect.related.key)
        elif isinstance(effect, Fault):
            cause = f"internal error ({type(effect.error).__name__})"
            self._scenario.inventory.add_problem(f"{effect.subject()}: {cause}")

    def _serve(self, write: Write) -> Reply:
        """Make the change and answer, as the API server would."""
        store, item = self._store, self._store.get(write.kind, write.key)
        if write.verb is Verb.CREATE and write.kind is DEVICE_CLAIMS:
            controllers.on_new_claim(store, dict(write.body))
            return Reply(201)
        if item is None:
            return Reply(404)
        if write.subresource == "binding":
            self._last_binding = store.now
            store.put(PODS, Item(self._engine.cluster.pods.placed[write.key], item.json))
        elif write.verb is not Verb.DELETE:
            item = store.patch(write.kind, item, write.body, strategic=write.verb is Verb.STRATEGIC_MERGE)
            if write.kind is VOLUMES:
                controllers.on_volume(store, item.record)
            elif write.kind is CLAIMS:
                controllers.on_claim(store, item.record)
            elif write.kind is DEVICE_CLAIMS:
                controllers.on_allocation(store, item)
            return Reply(200, body=bytes(item.json))
        elif not write.body.get("dryRun"):
            store.delete(write.kind, write.key)
            if write.kind is PODS:
                controllers.on_pod_gone(store, item.record)
                controllers.on_eviction(store, self._engine.cluster.workloads.budgets(item.record))
        return Reply(200)

    def _node_of(self, key: str) -> str | None:
        item = self._store.get(PODS, key)
        return (item and item.record.node_name) or None

    def _is_displaced(self, pod: Pod) -> bool:
        name = self._node_of(pod.key)
        node = self._engine.cluster.nodes.get(name) if name else None
        return node is None or node.virtual

    def _reason(self, pod: Pod) -> str:
        if pod.key in self._evicted:
            return "It was placed, and then evicted for a pod of higher priority."
        if pod.gates:
            return f"It waits for its scheduling gates: {', '.join(gate.name for gate in pod.gates)}."
        return self._reasons.get(pod.key, "It has a node, but its volumes or devices never became ready.")
