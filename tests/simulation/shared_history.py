"""A history beside a second scheduler that keeps pods waiting, so that Stowage gives way and holds nodes."""

from itertools import count

from tests.simulation import rules
from tests.simulation.history import Broken, History
from tests.simulation.server import merged
from tests.simulation.world import NODES

_HEALING = 40.0
"""Seconds in which a leader must have taken off a taint that has no use, even after a refusal."""
_REFUSED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def _without_our_taint(node):
    taints = [each for each in node["spec"].get("taints", ()) if each["key"] != rules.HOLD]
    return merged(node, {"metadata": {"resourceVersion": None}, "spec": {"taints": taints or None}})


class SharedHistory(History):
    def __init__(self, seed):
        super().__init__(seed)
        self.world.features.add("rival")
        self._names = (f"theirs{number}" for number in count())
        self._shown_held = set()
        """The nodes on which the leader has seen our taint, or has been refused it."""
        for _ in range(self._rng.randint(4, 10)):
            self._add_their_pod()
        self._their_turn()
        if self._rng.random() < 0.2:
            self._toggle_taint({"key": rules.HOLD, "value": "waiting-pod", "effect": "NoSchedule"})

    def run(self):
        super().run()
        for pod in self._pending():
            self.server.remove(pod)
        self._calm_down(until=self.now + _HEALING)
        self._require_no_taint("with no pod waiting")
        return self.seen

    def _pending(self, scheduler=None):
        pods = self.server.objects["Pod"].values()
        waiting = (each for each in pods if "nodeName" not in each["spec"])
        return [each for each in waiting if scheduler in (None, each["spec"]["schedulerName"])]

    def _require_no_taint(self, when):
        if held := [name for name, node in self.server.objects["Node"].items() if rules.hold_of(node)]:
            raise Broken(f"our taint is left on {held} {when}")

    def _add_their_pod(self):
        made = self.world.pod(next(self._names))
        theirs = {"schedulerName": "rival", "priority": None, "volumes": None, "resourceClaims": None}
        self.server.store(merged(made, {"spec": theirs}))

    def _their_turn(self):
        """The other scheduler binds each pod that fits, and reports on the rest."""
        objects = self.server.objects
        for pod in self._pending("rival"):
            if fitting := [name for name in NODES if not rules.objection(objects, pod, name)]:
                self.server.patch(pod, {"spec": {"nodeName": self._rng.choice(fitting)}, "status": None})
            elif "status" not in pod:
                self.server.patch(pod, {"status": {"conditions": [_REFUSED]}})

    def _toggle_taint(self, taint):
        """Somebody else adds the taint to a node, or takes it off."""
        if node := self.server.objects["Node"].get(self._rng.choice(list(NODES))):
            taints = node["spec"].get("taints", [])
            others = [each for each in taints if each["key"] != taint["key"]]
            self.server.patch(node, {"spec": {"taints": others + [taint] * (others == taints) or None}})

    def _chore(self):
        super()._chore()
        self._toggle_taint({"key": "spot", "effect": "PreferNoSchedule"})
        if len(self._pending("rival")) < 2:
            self._add_their_pod()
        if self._rng.random() < 0.7:
            self._their_turn()

    def _change_leader(self):
        """Some leaders are stopped with SIGTERM, and not killed or cut off."""
        if self._rng.random() < 0.3:
            self._stop_leader()
        self._shown_held.clear()
        super()._change_leader()

    def _stop_leader(self):
        leader = self.leader
        leader.engine.holds.close()
        self._strays.clear()
        leader.catch_up("Node", self.now)
        self._step(0)
        for _ in range(1000):
            if self._replies:
                self._reply()
            elif self._requests:
                write = self._requests.pop(0)
                self._replies.append((write, self.server.carry_out(write)))
            elif leader.engine.holds.cleared:
                break
            else:
                self.now += 0.1
            leader.catch_up("Node", self.now)
            self._step(0)
        if not any(map(leader.engine.holds.is_refused, NODES)):
            self.seen["stops"] += 1
            self._require_no_taint("by a leader that has stopped")

    def _step(self, limit):
        self._note_held()
        super()._step(limit)

    def _note_held(self):
        for name, node in self.leader.view["Node"].items():
            if rules.hold_of(node) or self.leader.engine.holds.is_refused(name):
                self._shown_held.add(name)

    def _check_deletion(self, write):
        super()._check_deletion(write)
        victim = self.leader.view["Pod"].get(write.key.rpartition("/")[2])
        is_named = victim and victim["metadata"]["uid"] == write.body["preconditions"]["uid"]
        if is_named and victim["spec"]["schedulerName"] == "rival":
            self.seen["their victims"] += 1
            if victim["spec"]["nodeName"] not in self._shown_held:
                raise Broken(f"{write.key} is evicted from a node that was never held")

    def _check_change(self, kind, old, new):
        super()._check_change(kind, old, new)
        if kind == "Node":
            self.seen["taints put on" if rules.hold_of(new) else "taints taken off"] += 1
            if _without_our_taint(old) != _without_our_taint(new):
                raise Broken(f"a write changed more of node {old['metadata']['name']} than our taint")
