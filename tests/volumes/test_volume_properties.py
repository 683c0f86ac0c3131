"""Seeded random histories of storage."""

import copy
from random import Random

import pytest

from e2e.differential import generate, storage
from stowage.model.storage.volumes import VOLUMES
from stowage.plugins.volumes.pod_volumes import PodVolumes
from stowage.state.storage import topology
from testbed import node, pod
from tests.volumes.storage_rig import StorageRig, local, merge, user

NAMES = [f"n{index}" for index in range(6)]


def random_node(rng, name):
    return node(name, labels=generate.node_labels(rng))


def random_pod(rng, name, **spec):
    return pod(name, volumes=storage.random_mounts(rng), **spec)


def start(rng):
    return StorageRig(*(random_node(rng, name) for name in NAMES), *storage.random_storage(rng, NAMES))


def change(rng, rig, ours):
    roll = rng.random()
    if roll < 0.45:
        rig.put(storage.random_object(rng, NAMES))
    elif roll < 0.52:
        rig.put(random_node(rng, rng.choice(NAMES)))
    elif roll < 0.62:
        rig.put(random_pod(rng, f"p{rng.randrange(8)}", nodeName=rng.choice(NAMES)))
    elif roll < 0.66:
        nominated = {"status": {"nominatedNodeName": rng.choice(NAMES)}}
        rig.put(random_pod(rng, f"p{rng.randrange(8)}", scheduler="other") | nominated)
    elif roll < 0.85 and ours:
        rig.put(random_pod(rng, f"ours{rng.randrange(25)}"))
    elif roll < 0.9:
        rig.bind_claims()
    else:
        rig.drop(*rng.choice(list(rig.objects)))


@pytest.mark.parametrize("seed", range(10))
def test_incremental_state_equals_a_rebuild_in_any_order_and_either_layout(seed, monkeypatch):
    rng = Random(seed)
    rig, probes = start(rng), [random_pod(rng, "probe") for _ in range(25)]
    for _ in range(10):
        for _ in range(8):
            change(rng, rig, ours=False)
            rig.verdict(rng.choice(probes))
        verdicts = list(map(rig.verdict, probes))
        with monkeypatch.context() as patch:
            patch.setattr(topology, "_FEW", 0)
            rebuilt = StorageRig(*rng.sample(list(rig.objects.values()), len(rig.objects)))
            assert verdicts == list(map(rebuilt.verdict, probes))


@pytest.mark.parametrize("seed", range(15))
def test_any_change_that_makes_a_waiting_pod_fit_wakes_it(seed):
    rng = Random(seed)
    rig = start(rng)
    for _ in range(200):
        change(rng, rig, ours=True)
        rig.run()
        rig.run()
        for key, entry in rig.engine.queue.entries.items():
            if entry.stage.value == "unschedulable":
                assert isinstance(rig.verdict(rig.objects["Pod", key]), str), (
                    f"{key} fits and was left waiting"
                )


@pytest.mark.parametrize("seed", range(4))
def test_claims_choose_from_changing_volumes_as_from_fresh_ones(seed, monkeypatch):
    def choices(rig):
        cluster = rig.engine.cluster
        plan = PodVolumes(cluster, [cluster.storage.catalog.claims[f"default/{name}"] for name in "xy"])
        return {name: [each and each.key for _, each in plan.on(cluster.nodes.rows[name])] for name in NAMES}

    def some_node(name):
        return node(name, labels={generate.ZONE: rng.choice("ab")}, unschedulable=rng.random() < 0.5)

    monkeypatch.setattr(topology, "_FEW", 1)
    rng = Random(seed)
    claims = storage.claim("x", "local"), storage.claim("y", "local", "2Gi")
    rig = StorageRig(*map(some_node, NAMES), storage.storage_class("local", storage.STATIC), *claims)
    for _ in range(150):
        roll, name = rng.random(), f"v{rng.randrange(20)}"
        if roll < 0.2:
            rig.put(some_node(rng.choice(NAMES)))
        elif roll < 0.4 and ("PersistentVolume", name) in rig.objects:
            rig.drop("PersistentVolume", name)
        else:
            at = rng.choice([{generate.HOST: [rng.choice(NAMES)]}, {generate.ZONE: [rng.choice("ab")]}])
            rig.put(storage.volume(name, "local", rng.choice(["1Gi", "2Gi", "3Gi"]), at=at))
        if rng.random() < 0.3:
            assert choices(rig) == choices(StorageRig(*rig.objects.values()))


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_left_when_every_object_has_gone(seed):
    rng = Random(seed)
    rig = start(rng)
    for _ in range(200):
        change(rng, rig, ours=True)
        rig.run()
    for key in rng.sample(list(rig.objects), len(rig.objects)):
        rig.drop(*key)
    rig.run()
    state = rig.engine.cluster.storage
    for part in state.catalog, state.usage, state.usage.slots, state.free_volumes, state.capacities:
        assert not {name for name, value in vars(part).items() if isinstance(value, dict) and value}
    assert not rig.engine.cluster.nodes.rows


@pytest.mark.parametrize("seed", range(15))
def test_with_a_slow_watch_no_volume_is_asked_for_twice_and_all_are_used(seed):
    rng = Random(seed)
    volumes = [local(f"v{index}", rng.choice(NAMES)) for index in range(12)]
    rig = StorageRig(*map(node, NAMES), storage.storage_class("local", storage.STATIC), *volumes)
    rig.put(*(storage.claim(f"c{index}", "local") for index in range(20)))
    rig.put(*(user(f"p{index}", f"c{index % 20}") for index in range(26)))
    asked, writes, unseen = {}, [], []
    for _ in range(150):
        writes += rig.step(0.05)
        if writes and rng.random() < 0.7:
            write = writes.pop(rng.randrange(len(writes)))
            if write.kind is not VOLUMES:
                rig.accept(write)
            elif write.key in asked:
                assert asked[write.key] == write.body["spec"]["claimRef"]["name"]
                rig.answer(write, 409)
            else:
                asked[write.key] = write.body["spec"]["claimRef"]["name"]
                unseen.append(copy.deepcopy(rig.volume(write.key)))
                merge(unseen[-1], write.body)
                rig.answer(write, 200)
                if rng.random() < 0.3 and ("Pod", key := f"default/p{asked[write.key][1:]}") in rig.objects:
                    rig.drop("Pod", key)
        if unseen and rng.random() < 0.2:
            rig.put(unseen.pop(0))
            rig.bind_claims()
    assert len(set(asked.values())) == len(asked) == len(volumes)
