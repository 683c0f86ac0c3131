"""One seeded history: the real engine between lagging watches and a network that loses and delays."""

from collections import Counter, defaultdict
from itertools import combinations
from random import Random

import msgspec

from e2e.differential.generate import HOST, ZONE
from stowage.engine.cycle import judge
from stowage.engine.effects import Decided, Fault, Preempting
from stowage.engine.engine import Engine
from stowage.engine.queue import MAX_WAIT
from stowage.model.writes import Reply, Verb, Write
from tests.simulation import evictions, rules
from tests.simulation.server import BY_NAME, Server, merged
from tests.simulation.world import NODES, World

_ROUNDS = 130
_STORM_ENDS = 100.0
_WRITTEN = "Pod", "PersistentVolume", "PersistentVolumeClaim", "ResourceClaim", "SchedulingPolicy"


class Broken(AssertionError):
    """A promise was not kept."""


def _require(holds, message):
    if not holds:
        raise Broken(message)


def _record(obj):
    return BY_NAME[obj["kind"]].decode(msgspec.json.encode(obj))


class Replica:
    """An engine, and the objects that its watches have shown it."""

    def __init__(self, server, now):
        self.engine, self._server = Engine(seed=len(server.log["Pod"])), server
        self.view, self.read = defaultdict(dict), Counter()
        self.chosen = {}
        self.victims = set()
        """The UIDs of the pods that it has chosen to evict."""
        for kind in list(server.log):
            self.relist(kind, now)

    def lagging(self):
        return [kind for kind, log in self._server.log.items() if self.read[kind] < len(log)]

    def watch(self, kind, now):
        self.read[kind] += 1
        self._show(kind, *self._server.log[kind][self.read[kind] - 1], now)

    def catch_up(self, kind, now, but=0):
        while self.read[kind] + but < len(self._server.log[kind]):
            self.watch(kind, now)

    def relist(self, kind, now, after_each=lambda: None):
        self.read[kind], listed = len(self._server.log[kind]), self._server.objects[kind]
        for name in [*sorted(listed), *(name for name in self.view[kind] if name not in listed)]:
            if self.view[kind].get(name) is not listed.get(name):
                self._show(kind, name, listed.get(name), now)
                after_each()

    def assumed(self):
        return {
            name: node for name, node in self.chosen.items() if f"default/{name}" in self.engine.placements
        }

    def _show(self, kind, name, obj, now):
        if obj:
            self.view[kind][name] = obj
            self.engine.put(BY_NAME[kind], _record(obj), now)
        else:
            del self.view[kind][name]
            self.engine.drop(BY_NAME[kind], f"default/{name}" if BY_NAME[kind].namespaced else name, now)


class History:
    def __init__(self, seed):
        self._rng, self.now, self.seen = Random(seed), 0.0, Counter()
        self._calm = self._rng.choice([3, 15])
        """The weight of a request's being served in the ordinary way."""
        self.server = Server(self._check_change)
        self.world = World(self._rng, self.server, preempting=seed % 3 == 0)
        self.leader, self._standby = Replica(self.server, 0), Replica(self.server, 0)
        self._requests, self._replies = [], []
        self._strays = []
        """Requests that their sender has given up on, and that may still land."""

    def run(self):
        """Raises `Broken`, or returns how often each thing of note happened."""
        rng = self._rng
        for _ in range(rng.randint(3, 14)):
            self.world.add_pod()
        if any("nodeName" in each["spec"] for each in self.server.objects["Pod"].values()):
            self.leader.catch_up("Pod", self.now)  # Those pods ran before there was a leader.
        weights = {
            self.world.change: 12,
            self._watch: rng.choice([4, 12, 30]),
            self._decide: 25,
            self._serve: rng.choice([12, 30]),
            self._reply: 20,
            self._chore: 6,
            self.world.revive_pod: 1,
            self._land_stray: rng.choice([0, 2]),
            self._wait: 6,
            self._relist: 1,
            self._change_leader: rng.choice([0, 0.5, 3]),
        }
        for action in rng.choices(list(weights), list(weights.values()), k=_ROUNDS):
            action()
        self._calm_down()
        self._check_pending()
        self._check_state()
        return self.seen

    def _any(self, items):
        return items.pop(self._rng.randrange(len(items)))

    def _watch(self):
        if kinds := self.leader.lagging():
            kind = self._rng.choice(kinds)
            for _ in range(self._rng.randint(1, len(self.server.log[kind]) - self.leader.read[kind])):
                self.leader.watch(kind, self.now)
                self._step(0)

    def _relist(self):
        if kinds := self.leader.lagging():
            self.seen["gaps"] += 1
            self.leader.relist(self._rng.choice(kinds), self.now, lambda: self._step(0))

    def _decide(self):
        for _ in range(self._rng.randint(1, 3)):
            self._step(0)
            self._step(1)

    def _wait(self):
        self.now = min(self.now + self._rng.choice([0.1, 0.3, 1, 1, 6, 31]), _STORM_ENDS)
        self._step(0)

    def _chore(self):
        if chores := list(self.world.chores()):
            self._rng.choice(chores)()

    def _serve(self):
        if not self._requests:
            return
        write = self._any(self._requests)
        fate = self._rng.choices(
            ["served", "lost replies", "strays", "refusals", "restores"], [self._calm, 2, 2, 2, 0.3]
        )[0]
        self.seen[fate] += 1
        if fate == "refusals":
            reply = Reply(self._rng.choice([0, 403, 429, 500]), "refused")
        elif fate == "strays":
            self._strays.append(write)
            reply = Reply(0)
        elif fate == "restores" and (write.subresource == "binding" or write.verb is Verb.DELETE):
            reply = Reply(201)  # etcd went back before any watch showed it.
        else:
            reply = self.server.carry_out(write)
        self._replies.append((write, Reply(0) if fate == "lost replies" else reply))

    def _reply(self):
        if self._replies:
            self.leader.engine.answer(*self._any(self._replies), self.now)
            self._step(0)

    def _land_stray(self):
        if self._strays:
            self.server.carry_out(self._any(self._strays))

    def _change_leader(self):
        """By the time that the Lease expires, each of the old leader's requests has landed or never will."""
        self.seen["leader changes"] += 1
        for write in self._requests + self._strays:
            if self._rng.random() < 0.5:
                self.server.carry_out(write)
        self._requests, self._replies, self._strays = [], [], []
        self.leader, self._standby = self._standby, Replica(self.server, self.now)
        for kind in self.leader.lagging():
            self.leader.catch_up(kind, self.now, but=self._rng.randrange(8))
        self.pass_barrier()
        for _ in range(self._rng.randrange(6)):
            self._decide()

    def pass_barrier(self):
        for kind in _WRITTEN:
            self.leader.catch_up(kind, self.now)

    def _step(self, limit):
        leader = self.leader
        due = leader.engine.next_due(self.now, judging=bool(limit))
        if due is None or due > self.now:
            return
        before = leader.assumed()
        for effect in leader.engine.step(self.now, limit):
            if isinstance(effect, Fault):
                raise Broken(f"internal error: {effect.error!r}") from effect.error
            if isinstance(effect, Decided):
                leader.chosen[effect.pod.name] = effect.choice.node
            elif isinstance(effect, Preempting):
                self._check_victims(effect, before)
            elif isinstance(effect, Write):
                if effect.verb is Verb.DELETE and "dryRun" not in effect.body:
                    self._check_deletion(effect)
                self._requests.append(effect)
                self.seen[f"{effect.verb.method} {effect.kind.name}"] += 1
                if effect.subresource == "binding":
                    self._check_choice(effect.body["metadata"]["name"], effect.body["target"]["name"], before)

    def _calm_down(self, until=MAX_WAIT):
        """Nothing more goes wrong. Time stops short of the timed retry, which would hide a lost wake-up."""
        leader = self.leader
        for _ in range(5000):
            if self._replies:
                self._reply()
            elif self._requests:
                write = self._requests.pop(0)
                if (
                    write.verb is Verb.DELETE
                    and "dryRun" not in write.body
                    and not self.seen["undone deletes"]
                ):
                    self._undo_deletion(write)
                else:
                    self._replies.append((write, self.server.carry_out(write)))
            elif leader.lagging():
                self._watch()
            elif chore := next(self.world.chores(reliable=True), None):
                chore()
            elif (due := leader.engine.next_due(self.now)) != self.now and self._strays:
                self._land_stray()  # Late, when its room has most likely been given away.
            elif due is not None and due < until:
                self.now = due
                self._decide()
            else:
                return
        raise Broken("the engine never comes to rest")

    def _undo_deletion(self, write):
        """Few evictions get this far in the storm. So etcd goes back once more, seen by the watch or not."""
        self.seen["undone deletes"] += 1
        self._replies.append(
            (write, self.server.carry_out(write) if self._rng.random() < 0.5 else Reply(200))
        )
        self._reply()
        self.leader.catch_up("Pod", self.now)
        self._step(0)
        self.world.revive_pod()

    def _check_choice(self, name, node, before):
        """A binding must keep every rule in the leader's own view, with the room that it has promised."""
        view, after = self.leader.view, self.leader.assumed()
        if name not in view["Pod"]:  # It was deleted between the decision and this step.
            return
        released = [other for other in before if other not in after]  # Before or after the binding left.
        whys = []
        for count in range(len(released) + 1):
            for held in combinations(released, count):
                pods, promised = dict(view["Pod"]), after | {other: before[other] for other in held}
                for other in promised.keys() - {name}:
                    pods[other] = merged(pods[other], {"spec": {"nodeName": promised[other]}})
                whys.append(rules.objection(view | {"Pod": pods}, pods[name], node))
        _require(not all(whys), f"{name} was sent to {node} against a rule: {whys[0]}")

    def _check_victims(self, effect, assumed_before):
        leader = self.leader
        self.seen["victims"] += len(effect.victims)
        leader.victims.update(victim.uid for victim in effect.victims)
        nominated = {
            each.pod.name: each.node_name for each in leader.engine.cluster.nominations.by_pod.values()
        }
        names = [victim.name for victim in effect.victims]
        why = evictions.wrong_choice(
            leader.view, effect.pod.name, effect.node, names, assumed_before, nominated
        )
        _require(not why, why)

    def _check_deletion(self, write):
        name, uid = write.key.rpartition("/")[2], write.body["preconditions"]["uid"]
        why = evictions.wrong_deletion(self.leader.view, name, uid, self.leader.victims)
        _require(not why, why)

    def _check_change(self, kind, old, new):
        objects, name = self.server.objects, new["metadata"]["name"]
        if kind == "Pod" and (node := new["spec"].get("nodeName")) != old["spec"].get("nodeName"):
            self.seen["bindings"] += 1
            zone, cpus = NODES[node]
            if "rival" not in self.world.features:
                why = rules.crowding(new, cpus, rules.on_node(objects, node))
                _require(not why, f"{name} landed on {node}: {why}")
            for of, claim in rules.claims(new):
                ready = rules.has(objects, new, of, objects[of][claim], {HOST: node, ZONE: zone})
                _require(ready, f"{name} landed on {node} without its {of}")
        elif kind == "PersistentVolume":
            _require("claimRef" not in old["spec"], f"volume {name} was given twice")
            claim = objects["PersistentVolumeClaim"][new["spec"]["claimRef"]["name"]]
            if rules.volumes_of(objects, claim):  # The watch may lag for longer than a volume is held.
                self.seen["second volumes"] += 1
                freeable = "pv.kubernetes.io/bound-by-controller" in new["metadata"].get("annotations", ())
                _require(freeable, f"volume {name} is its claim's second, and will never be freed")
        elif kind == "ResourceClaim":
            given = rules.devices_given({kind: objects[kind] | {name: new}})
            _require(len(given) == len(set(given)), f"a device of {name} was given twice")
            for pod in objects["Pod"].values():
                if (node := pod["spec"].get("nodeName")) and (kind, name) in rules.claims(pod):
                    _require(
                        rules.has(objects, pod, kind, new, {HOST: node}), f"{name} was taken from a bound pod"
                    )

    def _check_pending(self):
        objects = self.server.objects
        served = "stowage", *objects["SchedulingPolicy"]
        others = (pod for pod in objects["Pod"].values() if pod["spec"]["schedulerName"] not in served)
        promised = {pod.get("status", {}).get("nominatedNodeName") for pod in others}
        nodes = [node for node in objects["Node"] if node not in promised]  # Others' promises are honoured.
        for name, pod in objects["Pod"].items():
            if pod["spec"]["schedulerName"] in served and "nodeName" not in pod["spec"]:
                fitting = [node for node in nodes if rules.fits(objects, pod, node)]
                _require(not fitting, f"{name} was left waiting, and fits {fitting}")
                reasons = [each.get("reason") for each in pod.get("status", {}).get("conditions", ())]
                _require("Unschedulable" in reasons, f"{name} is not marked as unschedulable")
                nominated = pod["status"].get("nominatedNodeName")
                _require(not nominated, f"{name} still waits for victims on {nominated}, and none is leaving")

    def _check_state(self):
        _require(not self.leader.engine.placements, "room is still held for a pod that is not bound")
        probes = [_record(self.world.pod(name)) for name in ("p0", "p1", "p2")]
        ours, rebuilt = (
            _digest(each.engine, probes) for each in (self.leader, Replica(self.server, self.now))
        )
        for part in ours:
            _require(
                ours[part] == rebuilt[part], f"{part} differ from a rebuild: {ours[part]}, {rebuilt[part]}"
            )


def _digest(engine, probes):
    cluster = engine.cluster
    slots = cluster.nodes.slots
    verdicts = (judge(cluster, engine.policies.profiles["stowage"], probe) for probe in probes)
    return {
        "pending pods": engine.pending,
        "queued pods": set(engine.queue.entries),
        "nominations": {key: each.node_name for key, each in cluster.nominations.by_pod.items()},
        "nodes": {name: (slots[row].pods, slots[row].requested) for name, row in cluster.nodes.rows.items()},
        "verdicts": [{slots[row].name: it.scores_at(i) for i, row in enumerate(it.rows)} for it in verdicts],
    }
