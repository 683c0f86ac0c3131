"""A history in which most pods belong to gangs, with the promises that gangs add."""

from itertools import permutations, product

from e2e.differential import storage
from e2e.differential.generate import HOST, REQUIRED, ZONE
from stowage.engine.effects import Decided
from testbed import policy
from testbed.gangs import member
from tests.simulation import rules
from tests.simulation.history import Broken, History
from tests.simulation.server import merged
from tests.simulation.world import NODES

_GANGS = {"g0": ("p0", "p1"), "g1": ("p2", "p3", "p4"), "g2": ("p5", "p6"), "g3": ("p7", "p8", "p9")}
_GANG_OF = {name: gang for gang, names in _GANGS.items() for name in names}


def _on(pod, node):
    return merged(pod, {"spec": {"nodeName": node}})


def _staying(pods, gang):
    members = (pods[name] for name in _GANGS[gang] if name in pods)
    return [
        pod for pod in members if "nodeName" in pod["spec"] and "deletionTimestamp" not in pod["metadata"]
    ]


class GangHistory(History):
    def __init__(self, seed):
        super().__init__(seed)
        rng = self._rng
        self.world.features -= {"policies"}
        self._kinds = {gang: rng.choice(["free", "free", "one zone", "together", "apart"]) for gang in _GANGS}
        self._priorities = {gang: rng.choice([0, 0, 10, 20]) for gang in _GANGS}
        self._lone_pod, self.world.pod = self.world.pod, self._pod
        if rng.random() < 0.5:
            self.server.store(
                policy(strategy="MostAllocated", gangs={"reserveAfter": rng.choice(["0s", "20s"])})
            )
        for _ in range(10):
            self.world.add_pod()
        self.pass_barrier()  # The leader must know of the pods that were bound from the start.
        self.world.change()

    def _pod(self, name):
        gang, rng = _GANG_OF.get(name), self._rng
        if gang is None:
            return merged(self._lone_pod(name), {"spec": {"restartPolicy": rng.choice(["Always", "Never"])}})
        kind = self._kinds[gang]
        made = member(
            name, gang, len(_GANGS[gang]), ZONE * (kind == "one zone"), gpus=0, labels={"app": gang}
        )
        made["spec"]["containers"][0]["resources"]["requests"]["cpu"] = rng.choice(
            ["500m", "1000m", "1000m", "2000m"]
        )
        term = {
            "labelSelector": {"matchLabels": {"app": gang}},
            "topologyKey": ZONE if kind == "together" else HOST,
        }
        side = {"together": "podAffinity", "apart": "podAntiAffinity"}.get(kind)
        made["spec"] |= {
            "priority": self._priorities[gang],
            "affinity": {side: {REQUIRED: [term]}} if side else {},
        }
        if "volumes" in self.world.features and rng.random() < 0.3:
            made["spec"]["volumes"] = storage.mounts(name)
        if "devices" in self.world.features and rng.random() < 0.3:
            made["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        return made

    def _with_assumed(self, assumed):
        pods = self.leader.view["Pod"]
        return pods | {name: _on(pods[name], node) for name, node in assumed.items()}

    def _step(self, limit):
        """Checks each decision against what the leader knew just before it."""
        leader, decided = self.leader, {}
        step, before = leader.engine.step, self._with_assumed(leader.assumed())

        def noting(now, limit):
            effects = step(now, limit)
            decided.update({each.pod.name: each.choice.node for each in effects if isinstance(each, Decided)})
            return effects

        leader.engine.step = noting
        try:
            super()._step(limit)
        finally:
            del leader.engine.step
        for gang in {_GANG_OF[name] for name in decided if name in _GANG_OF}:
            self._check_start(gang, before, {name: decided[name] for name in _GANGS[gang] if name in decided})

    def _check_start(self, gang, before, decided):
        running = [pod for pod in _staying(before, gang) if pod["metadata"]["name"] not in decided]
        self.seen["gangs completed" if running else "gangs started"] += 1
        if not running and len(decided) < len(_GANGS[gang]):
            raise Broken(f"gang {gang} was started with only {sorted(decided)}")
        zones = {NODES[node][0] for node in decided.values()}
        nodes = self.leader.view["Node"]
        started_in = {
            NODES[pod["spec"]["nodeName"]][0] for pod in running if pod["spec"]["nodeName"] in nodes
        }
        if self._kinds[gang] == "one zone" and (len(zones) > 1 or (started_in and not zones <= started_in)):
            raise Broken(f"gang {gang} was placed across zones: {decided}")

    def _check_choice(self, name, node, before):
        if name not in _GANG_OF or self._kinds[_GANG_OF[name]] != "together":
            super()._check_choice(
                name, node, before
            )  # Affinity held in the order of placing, not of binding.

    def _check_victims(self, effect, assumed_before):
        pods, names = self._with_assumed(assumed_before), {victim.name for victim in effect.victims}
        room_is_kept = self.leader.engine.cluster.gang_room.by_pod  # The plain check knows nothing of that.
        if effect.pod.gang is None and names.isdisjoint(_GANG_OF) and not room_is_kept:
            super()._check_victims(effect, assumed_before)
            return
        self.seen["evictions for gangs" if effect.pod.gang else "evictions of gangs"] += 1
        self.leader.victims.update(victim.uid for victim in effect.victims)
        if any(victim.priority >= effect.pod.priority for victim in effect.victims):
            raise Broken(f"a victim among {names} does not rank below {effect.pod.name}")
        for gang in {_GANG_OF[name] for name in names if name in _GANG_OF}:
            left = [pod for pod in _staying(pods, gang) if pod["metadata"]["uid"] not in self.leader.victims]
            if left:
                raise Broken(f"gang {gang} is left half alive by the eviction of {names}")
        if effect.pod.gang:
            gang = _GANG_OF[effect.pod.name]
            gone = {
                name
                for name, pod in pods.items()
                if pod["metadata"]["uid"] in self.leader.victims and _GANG_OF.get(name) != gang
            }
            rest = {
                name: pod
                for name, pod in pods.items()
                if name not in gone and "deletionTimestamp" not in pod["metadata"]
            }
            if not self._arrangement(
                self.leader.view | {"Pod": rest}, gang, list(self.leader.view["Node"]), claims=False
            ):
                raise Broken(f"{names} are evicted for gang {gang}, which would still not fit")

    def _arrangement(self, objects, gang, nodes, *, claims=True):
        """Nodes for all of the gang's pending members, found by trying every arrangement in every order."""
        pods = objects["Pod"]
        pending = [name for name in _GANGS[gang] if name in pods and "nodeName" not in pods[name]["spec"]]
        started_in = {NODES[pod["spec"]["nodeName"]][0] for pod in _staying(pods, gang)}
        for names, places in product(permutations(pending), product(nodes, repeat=len(pending))):
            zones = {NODES[node][0] for node in places}
            if self._kinds[gang] == "one zone" and len(zones | started_in if claims else zones) > 1:
                continue
            trial = dict(pods)
            for name, node in zip(names, places, strict=True):
                if rules.objection(objects | {"Pod": trial}, pods[name], node):
                    break
                trial[name] = _on(pods[name], node)
            else:
                return places
        return None

    def _check_pending(self):
        objects, cluster = self.server.objects, self.leader.engine.cluster
        pods = objects["Pod"]
        kept = {promise.node_name for promise in cluster.gang_room.by_pod.values()}
        waiting = {
            name: pod
            for name, pod in pods.items()
            if "nodeName" not in pod["spec"] and pod["spec"]["schedulerName"] == "stowage"
        }
        for name, pod in waiting.items():
            if "Unschedulable" not in [
                each.get("reason") for each in pod.get("status", {}).get("conditions", ())
            ]:
                raise Broken(f"{name} is not marked as unschedulable")
            if nominated := pod["status"].get("nominatedNodeName"):
                raise Broken(f"{name} still waits for victims on {nominated}, and none is leaving")
            fitting = [
                node for node in objects["Node"] if node not in kept and rules.fits(objects, pod, node)
            ]
            if name not in _GANG_OF and fitting:
                raise Broken(f"{name} was left waiting, and fits {fitting}")
        self.seen["reservations"] += bool(kept)
        for gang, names in _GANGS.items():
            pending = [waiting[name] for name in names if name in waiting]
            is_ready = pending and (len(pending) == len(names) or _staying(pods, gang))
            if is_ready and not any(any(rules.claims(pod)) for pod in pending):
                own = {
                    each.node_name
                    for each in cluster.gang_room.by_pod.values()
                    if _GANG_OF[each.pod.name] == gang
                }
                nodes = [node for node in objects["Node"] if node not in kept - own]
                if places := self._arrangement(objects, gang, nodes):
                    raise Broken(f"gang {gang} was left waiting, and fits {places}")
        if stale := set(self.leader.engine.gangs.waiting) - {
            each.gang.id for each in cluster.pending.values() if each.gang
        }:
            raise Broken(f"gangs with no pending member are still remembered: {stale}")

    def _check_state(self):
        """A rebuilt engine has not yet chosen a reservation."""
        kept = self.leader.engine.gangs.kept
        for gang in list(kept.by_gang):
            kept.release(gang)
        super()._check_state()
