"""The real engine on a small cluster, with the simulation's model server and controllers and no faults."""

from datetime import UTC, datetime
from random import Random

from stowage.engine.effects import Fault
from stowage.model.writes import Write
from stowage.plugins.steps import Note
from testbed import node, pod, policy
from tests.simulation import rules
from tests.simulation.history import Replica
from tests.simulation.server import Server
from tests.simulation.workloads import Workloads

MONDAY_NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)


class Stage:
    """Two nodes stay in any case. `add` puts a workload on other nodes, which are made as they are named."""

    def __init__(self, **settings):
        self.server = Server(lambda *change: None)
        self.workloads = Workloads(Random(0), self.server)
        for name in "kept-1", "kept-2":
            self.server.store(node(name, 8))
            self.server.store(self.bare(f"anchor-{name}", "1", nodeName=name))
        self.configure(**settings)
        self.now, self.notes, self.most_held = 0.0, [], 0
        self.start_leader(MONDAY_NOON)

    def start_leader(self, moment):
        """Any earlier leader is killed."""
        self.leader = Replica(self.server, self.now)
        self.consolidation = self.leader.engine.consolidation
        self.consolidation.start(self.now, moment.timestamp())

    def configure(self, **settings):
        settings = {"enabled": True, "consolidateAfter": "0s", **settings}
        self.server.store(policy("stowage", "MostAllocated", consolidation=settings))

    def bare(self, name, cpu, **spec):
        made = pod(name, cpu, labels={"app": name}, **spec)
        return made | {"metadata": made["metadata"] | {"ownerReferences": []}}

    def add(self, app, homes, strategy="RollingUpdate", **spec):
        for home in set(homes) - self.server.objects["Node"].keys():
            self.server.store(node(home, 4, labels={"pool": home}))
        return self.workloads.add(app, strategy, homes, **spec)["metadata"]["uid"]

    def run_controllers(self):
        while chore := next(self.workloads.chores(), None):
            chore()

    def run(self, seconds):
        engine, end = self.leader.engine, self.now + seconds
        while True:
            self.run_controllers()
            for kind in self.leader.lagging():
                self.leader.catch_up(kind, self.now)
            self.most_held = max(self.most_held, len(self.held("emptying")))
            self.now = min(engine.next_due(self.now), end)
            for effect in engine.step(self.now):
                if isinstance(effect, Fault):
                    raise effect.error
                if isinstance(effect, Write):
                    engine.answer(effect, self.server.carry_out(effect), self.now)
                elif isinstance(effect, Note):
                    self.notes.append(effect)
            if self.now == end:
                return self

    def homes(self, app):
        return sorted(each["spec"].get("nodeName", "") for each in self.workloads.pods_of(app))

    def held(self, purpose):
        return {name for name, each in self.server.objects["Node"].items() if rules.hold_of(each) == purpose}

    def said(self, reason):
        return [note.message for note in self.notes if note.reason == reason]

    @property
    def status(self):
        return self.consolidation.status("stowage")
