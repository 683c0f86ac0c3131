"""A history in which consolidation moves pods, while workloads change and leaders die at any moment."""

from collections import Counter
from datetime import UTC, datetime
from random import Random

from stowage.model.moves import MOVING_TO
from testbed.availability import is_ready
from tests.simulation import rules
from tests.simulation.history import Broken, History, Replica
from tests.simulation.server import Server
from tests.simulation.workloads import CPUS, NODES, Workloads, controller_of

_ROUNDS = 600
_STILLNESS = 40.0
_HEALING = 1500.0
"""Long enough for the replacement of a StatefulSet's pod to be given up."""
_MARKED_AT = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
"""The model server writes this time into every mark."""


class MovingHistory(History):
    def __init__(self, seed):
        self._rng, self.now, self.seen = Random(seed), 0.0, Counter()
        self._calm = self._rng.choice([10, 40])
        self.server = Server(self._check_change)
        self.world = Workloads(self._rng, self.server)
        self.world.scatter()
        self.leader, self._standby = Replica(self.server, 0), Replica(self.server, 0)
        self._requests, self._replies, self._strays = [], [], []
        self.pass_barrier()

    def run(self):
        rng = self._rng
        weights = {
            self.world.change: rng.choice([0, 1, 2]),
            self._watch: rng.choice([12, 30]),
            self._decide: 25,
            self._serve: 25,
            self._reply: 25,
            self._chore: rng.choice([4, 15]),
            self._land_stray: rng.choice([0.3, 2]),
            self._wait: 15,
            self._relist: 1,
            self._change_leader: rng.choice([0, 0.5, 1]),
        }
        for action in rng.choices(list(weights), list(weights.values()), k=_ROUNDS):
            action()
            self._check_capacity()
        if rng.random() < 0.5:
            self.world.switch(False)
        self._heal()
        self._check_nothing_is_left()
        return self.seen

    def pass_barrier(self):
        super().pass_barrier()
        self.leader.engine.consolidation.start(self.now, _MARKED_AT + self._rng.choice([0, 15]))

    def _wait(self):
        self.now += self._rng.choices([0.1, 0.3, 1, 6, 31], [10, 20, 10, 1, 0.3])[0]
        self._step(0)

    def _decide(self):
        """Plans take many steps. Most are made at one go."""
        for _ in range(self._rng.choice([3, 200, 200])):
            if self.leader.engine.next_due(self.now) != self.now:
                return
            self._step(0)
            self._step(1)

    def _heal(self):
        """Nothing more goes wrong, until the leader has written nothing for a long time."""
        began = quiet_since = self.now
        while self.now < quiet_since + _STILLNESS:
            if self.now > began + _HEALING:
                raise Broken("the cluster never comes to rest")
            if self._replies:
                self._reply()
            elif self._requests:
                write, quiet_since = self._requests.pop(0), self.now
                self._replies.append((write, self.server.carry_out(write)))
            elif self.leader.lagging():
                self._watch()
            elif chore := next(self.world.chores(), None):
                chore()
            elif self._strays and self._rng.random() < 0.3:
                self._land_stray()
                quiet_since = self.now
            else:
                engine = self.leader.engine
                if engine.next_due(self.now) != self.now:
                    self.now += 1 + (self.now - quiet_since) / 2 + (self.now - began) / 20
                if engine.placements or engine.consolidation.under_way.by_pod:
                    quiet_since = self.now
                self._decide()
                continue
            self._check_capacity()

    def _check_change(self, kind, old, new):
        if kind != "Pod":
            return
        if (node := new["spec"].get("nodeName")) != old["spec"].get("nodeName"):
            if why := rules.crowding(new, CPUS, rules.on_node(self.server.objects, node)):
                raise Broken(f"{new['metadata']['name']} landed on {node}: {why}")
        elif controller_of(old) != controller_of(new):
            self.seen[f"given to a {controller_of(new)['kind']}"] += 1

    def _change_leader(self):
        self.seen["leader changes in mid-move"] += bool(self.leader.engine.consolidation.under_way.running)
        super()._change_leader()

    def _check_capacity(self):
        for app, fewest in self.world.fewest_ready.items():
            if (ready := sum(map(is_ready, self.world.pods_of(app)))) < fewest:
                raise Broken(f"{app} is short of Ready pods: it has {ready} and needs {fewest}")

    def _check_nothing_is_left(self):
        objects = self.server.objects
        for name, pod in objects["Pod"].items():
            if (
                MOVING_TO in pod["metadata"].get("annotations", ())
                or controller_of(pod)["kind"] == "Deployment"
            ):
                raise Broken(f"pod {name} is left detached")
        holds = Counter(map(rules.hold_of, objects["Node"].values()))
        if holds["emptying"]:
            raise Broken("a node is left held")
        self.seen["nodes emptied"] += holds["emptied"]
        for app in self.world.fewest_ready:
            homes = [pod["spec"].get("nodeName") for pod in self.world.pods_of(app)]
            if len(homes) != self.world.wanted(app) or not set(homes) <= NODES.keys():
                raise Broken(f"{app} wants {self.world.wanted(app)} pods, and is left with pods on {homes}")
        under_way = self.leader.engine.consolidation.under_way
        if under_way.by_pod or under_way.kept_on:
            raise Broken("room is left kept for a move")
