"""Seeded runs against a server that delays, refuses and loses writes, and against a rebuilt state."""

from collections import Counter
from random import Random

import pytest

from e2e.differential import dra, generate
from stowage.engine.engine import Engine
from stowage.model.devices.claims import CLAIMS
from testbed import node
from tests.devices.device_rig import DeviceRig


class Storm:
    """Writes are carried out in any order, some long after their sender was told that it has no answer."""

    def __init__(self, seed):
        self.rng, self.open, self.stray = Random(seed), [], []
        self.rig = DeviceRig(dra.resource_slice("a", 3), dra.resource_slice("b", 2))
        self.rig.put(dra.resource_slice("net", 2, allNodes=True))
        self.claims = [f"c{index}" for index in range(10)]
        self.rig.put(*(dra.claim(name, dra.option(self.rng.choice([1, 1, 2]))) for name in self.claims))
        self.rig.slow_watch = True

    def pods(self):
        return [obj for (kind, _), obj in self.rig.objects.items() if kind == "Pod"]

    def turn(self, number):
        rng, rig = self.rng, self.rig
        self.open += rig.step(rng.choice([0, 0.1, 0.1, 1, 1, 40 * (rng.random() < 0.1)]))
        roll = rng.random()
        if roll < 0.08:
            rig.put(dra.user(f"p{number}", *rng.sample(self.claims, rng.choice([1, 1, 2]))))
        elif roll < 0.12 and self.pods():
            rig.drop("Pod", "default/" + rng.choice(self.pods())["metadata"]["name"])
        elif roll < 0.16:
            self.collect()
        elif roll < 0.17:
            self.restart()
        elif roll < 0.22 and self.stray:
            rig.apply(self.stray.pop(rng.randrange(len(self.stray))))
        elif roll < 0.45:
            rig.deliver(rng.randint(1, 4))
        else:
            for _ in range(min(len(self.open), 3)):
                self.serve(self.open.pop(rng.randrange(len(self.open))))

    def serve(self, write):
        roll = self.rng.random()
        if roll < 0.1:
            self.rig.answer(write, self.rng.choice([403, 429]))
        elif roll < 0.3 and write.kind is CLAIMS:
            self.stray.append(write) if roll < 0.2 else self.rig.apply(write)
            self.rig.answer(write, 0)
        else:
            self.rig.accept(write)

    def collect(self):
        """What the claim controller does about pods that are gone."""
        alive = {pod["metadata"]["uid"] for pod in self.pods()}
        for claim in map(self.rig.claim, self.claims):
            consumers = claim.get("status", {}).get("reservedFor", [])
            if (rest := [each for each in consumers if each["uid"] in alive]) != consumers:
                self.rig.store(claim | {"status": claim["status"] | {"reservedFor": rest} if rest else {}})

    def restart(self):
        """The Lease outlasts the old process's writes, and the new one starts from a listing."""
        rig = self.rig
        for write in self.open + self.stray:
            if write.kind is CLAIMS and self.rng.random() < 0.5:
                rig.apply(write)
        self.open, self.stray, rig.engine = [], [], Engine()
        rig.unseen.clear()
        rig.put(*list(rig.objects.values()))

    def check(self):
        given = Counter(each for name in self.claims for each in self.rig.given(name))
        assert max(given.values(), default=1) == 1
        for pod in self.pods():
            for use in pod["spec"]["resourceClaims"] if "nodeName" in pod["spec"] else ():
                claim = self.rig.claim(use["resourceClaimName"])
                assert pod["metadata"]["uid"] in [each["uid"] for each in claim["status"]["reservedFor"]]
                assert {each.partition("/")[0] for each in dra.given(claim)} <= {
                    pod["spec"]["nodeName"],
                    "net",
                }


@pytest.mark.parametrize("seed", range(25))
def test_no_device_is_given_twice_and_nothing_stays_held(seed):
    storm = Storm(seed)
    for number in range(400):
        storm.turn(number)
        storm.check()
    rig = storm.rig
    rig.slow_watch = False
    rig.deliver()
    for write in storm.open:
        rig.accept(write)
    for _ in range(10):
        rig.run(after=31)
    storm.check()
    tracker = rig.engine.cluster.devices.tracker
    assert not any(tracker.unsettled(key) for key in tracker.claims)
    assert {f"{each.pool}/{each.device}" for each in tracker.use} == {
        each for name in storm.claims for each in rig.given(name)
    }


@pytest.mark.parametrize("seed", range(8))
def test_kept_answers_equal_those_of_a_fresh_state_and_no_pod_that_fits_is_left_waiting(seed):
    rng, names = Random(seed), [f"n{index}" for index in range(12)]
    kinds = [dra.random_claim(rng, f"kind{index}", gated=True) for index in range(5)]
    rig = DeviceRig(*dra.CLASSES, *kinds)

    def drop_any(kind):
        if keys := [key for it, key in rig.objects if it == kind and not key.startswith("default/kind")]:
            rig.drop(kind, rng.choice(keys))

    def add_pod(name):
        rig.put(dra.claim(name) | {"spec": rng.choice(kinds)["spec"]}, dra.user(name))

    def view(of):
        devices, nodes = of.engine.cluster.devices, of.engine.cluster.nodes
        verdicts = [of.verdict(dra.user("probe", kind["metadata"]["name"])) for kind in kinds]
        counts = {
            (resource, name): (
                devices.counts(resource).allocatable[row],
                devices.counts(resource).requested[row],
            )
            for resource in devices.countable()
            for name, row in nodes.rows.items()
        }
        return verdicts, counts

    changes = [
        *[lambda _: rig.put(node(rng.choice(names), labels=generate.node_labels(rng)))] * 3,
        *[lambda _: rig.put(dra.random_gpus(rng, rng.choice(names), gated=True))] * 3,
        *[add_pod] * 3,
        lambda _: rig.put(dra.random_links(rng, rng.choice(["east", "west"]))),
        lambda _: drop_any(rng.choice(["Node", "ResourceSlice", "ResourceClaim"])),
    ]
    for number in range(60):
        rng.choice(changes)(f"p{number}")
        rig.run(after=1)
        kept = view(rig)
        if number % 4 == 3:
            fresh = DeviceRig(*(obj for obj in rig.objects.values() if obj["kind"] != "ResourceSlice"))
            fresh.put(*(obj for obj in rig.objects.values() if obj["kind"] == "ResourceSlice"))
            assert kept == view(fresh)
            assert fresh.run() == {}
