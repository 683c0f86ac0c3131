"""Pods that wait for more than room are judged only when they can be placed, and are never left asleep."""

from random import Random

import pytest

from e2e.differential import dra, storage
from e2e.differential.generate import HOST, REQUIRED
from stowage.engine import waiting
from testbed import node, pod
from tests.core.rig import Rig
from tests.core.test_waiting_for_room import (
    GPU,
    assert_a_new_leader_would_do_no_more,
    full,
    gpu_node,
    gpu_pod,
    judged,
)
from tests.devices.device_rig import DeviceRig
from tests.preemption.stage import Stage
from tests.volumes.storage_rig import StorageRig, local

BACKING = dra.device_class(extendedResourceName=GPU)


def term(key, app="x"):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def apart(key, app="x"):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term(key, app)]}}}


def together(key, app="x"):
    return {"affinity": {"podAffinity": {REQUIRED: [term(key, app)]}}}


def spread(key, app="x"):
    return {
        "topologySpreadConstraints": [term(key, app) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    }


def member(name, port=None, gpus=1, app="x", **spec):
    made = gpu_pod(name, gpus, labels={"app": app}, **spec)
    made["spec"]["containers"][0]["ports"] = [{"hostPort": port}] if port else []
    return made


def leave(rig, name):
    return judged(rig, lambda: rig.drop("Pod", f"default/{name}"))


@pytest.mark.parametrize(
    ("placed", "queued"),
    [
        ({"port": 80}, {"port": 80}),
        (apart(HOST), apart(HOST)),
        (apart("pool"), apart("pool")),
        (apart(HOST), {}),
        ({}, spread("pool")),
    ],
)
def test_a_gpu_beside_a_pod_that_is_in_the_way_has_no_pod_judged(placed, queued):
    queue = [member(f"w{i}", cpu=f"{100 + i}m", priority=i % 3, **queued) for i in range(30)]
    holder = member("holder", gpus=0, nodeName="a", priority=9, **placed)
    rig = Rig(*full("a", priority=9), *full("b", "b", priority=9), holder, *queue)
    assert leave(rig, "a0") == []
    assert judged(rig, lambda: rig.put(node("cpu", labels={"pool": "b"}))) == []
    assert leave(rig, "holder") == ["w2"]
    assert leave(rig, "a1") == ([] if queued else ["w5"])


def test_a_term_that_repels_only_one_waiting_pod_does_not_rule_out_the_others():
    everyone = {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": {}}]}}}
    rig = Rig(*full("a"), gpu_node("b"), pod("alone", nodeName="b", **everyone))
    rig.put(member("first"), member("second", app="y"))
    rig.run()
    rig.put(pod("late", nodeName="a", **apart(HOST)))
    rig.drop("Pod", "default/a0")
    assert rig.run() == {"second": "a"}


def test_a_pod_that_leaves_a_zone_opens_the_other_nodes_there():
    holder = member("holder", gpus=0, nodeName="cpu")
    queue = [member(f"w{i}", **apart("pool")) for i in range(30)]
    rig = Rig(gpu_node("a"), node("cpu", labels={"pool": "a"}), holder, *queue)
    assert leave(rig, "holder") == ["w0"]


def test_pods_that_wait_for_a_peer_are_judged_only_as_far_as_there_is_room_near_it():
    queue = [member(f"w{i}", app="y", **together("pool")) for i in range(30)]
    rig = Rig(gpu_node("a"), gpu_node("b", "b"), node("cpu", labels={"pool": "a"}), *queue)
    assert judged(rig, lambda: rig.put(member("peer", gpus=0, nodeName="cpu"))) == ["w0", "w1"]


@pytest.mark.parametrize("need", [{"port": 80}, apart(HOST), spread("pool")])
def test_a_pod_that_could_evict_the_one_in_its_way_is_judged(need):
    holder = member("holder", gpus=0, nodeName="a", **need)
    queue = member("low", **need), member("never", priority=6, preemptionPolicy="Never", **need)
    stage = Stage(*full("a", priority=9), *full("b", "b", priority=9), holder, *queue)
    stage.put(member("urgent", priority=5, **need))
    assert leave(stage, "a0")[0] == "urgent"
    assert stage.evicted == ["holder"]


def test_a_pod_that_leaves_asks_only_the_pods_that_avoid_it(monkeypatch):
    queue = [member(f"w{i}", gpus=3, app=f"job{i}", **apart(HOST, f"job{i}")) for i in range(30)]
    rig = Rig(gpu_node("a"), member("peer", app="job7", nodeName="a"), *queue)
    rig.run()
    asked = []
    monkeypatch.setattr(waiting, "_cannot_help", lambda changes, triggers: asked.append(triggers))
    assert (leave(rig, "peer"), len(asked)) == ([], 1)


def test_a_freed_gpu_has_no_pod_judged_whose_volume_is_elsewhere():
    rig = StorageRig(*full("a"), *full("b", "b"))
    for i in range(30):
        rig.put(*storage.bound(f"w{i}", at={"pool": ["a" if i == 20 else "b"]}))
        rig.put(gpu_pod(f"w{i}", volumes=storage.mounts(f"w{i}")))
    assert leave(rig, "a0") == ["w20"]
    assert leave(rig, "a1") == []
    assert judged(rig, lambda: rig.put(storage.volume("w3", claim="w3"))) == ["w3"]


def test_a_free_volume_has_only_the_first_pod_that_can_use_it_judged():
    rig = StorageRig(gpu_node("a"), node("cpu"), storage.storage_class("local", storage.STATIC))
    for i in range(30):
        rig.put(storage.claim(f"w{i}", "local", "1Gi" if i > 9 else "5Gi"))
        rig.put(gpu_pod(f"w{i}", volumes=storage.mounts(f"w{i}")))
    assert judged(rig, lambda: rig.put(local("no-gpu", "cpu"))) == []
    assert judged(rig, lambda: rig.put(local("small", "a"))) == ["w10"]
    assert judged(rig, lambda: rig.put(local("kept", "a", "5Gi", claim="w4"))) == ["w4"]


def test_a_device_for_an_extended_resource_has_only_the_first_pod_that_can_use_it_judged():
    queue = [gpu_pod(f"w{i}", 1 if i > 9 else 2, f"{100 + i}m") for i in range(30)]
    rig = DeviceRig(BACKING, dra.resource_slice("a", 0), *queue)
    assert judged(rig, lambda: rig.put(node("cpu"))) == []
    assert judged(rig, lambda: rig.put(dra.resource_slice("a", 1, generation=2))) == ["w10"]
    assert judged(rig, lambda: rig.put(gpu_node("plugin", gpus=3))) == ["w0", "w11"]


@pytest.mark.parametrize("seed", range(8))
def test_no_pod_with_an_extended_resource_is_left_waiting_that_a_new_leader_would_place(seed):
    rng, rig = Random(seed), DeviceRig(BACKING)
    for step in range(40):
        roll, host = rng.random(), rng.choice("mno")
        running = [
            key for (kind, key), it in rig.objects.items() if kind == "Pod" and "nodeName" in it["spec"]
        ]
        if roll < 0.15:
            rig.put(node(host, 6, resources=rng.choice([{}, {}, {GPU: 2}])))
        elif roll < 0.3:
            rig.put(dra.resource_slice(host, rng.randint(0, 4), generation=step))
        elif roll < 0.35:
            rig.put(rng.choice([BACKING, dra.device_class()]))
        elif roll < 0.8:
            rig.put(
                member(f"p{step}", rng.choice([None, None, 80]), rng.randint(1, 2), cpu=rng.randint(1, 3))
            )
        elif running:
            gone = rng.choice(running)
            rig.drop("Pod", gone)
            for kind, key in list(rig.objects):
                if key.startswith(f"{gone}-extended"):
                    rig.drop(kind, key)
        rig.run(1)
        rig.run(1)
        rebuilt = DeviceRig()
        rebuilt.put(*rig.objects.values())
        assert rebuilt.run() == {}


@pytest.mark.parametrize("seed", range(8))
def test_no_pod_with_obstacles_is_left_waiting_that_a_new_leader_would_place_or_nominate(seed):
    rng, stage = Random(seed), Stage()
    needs = [{"port": 80}, {"preemptionPolicy": "Never"}, {"nodeSelector": {"pool": "a"}}]
    needs += [rule(key, app) for rule in (apart, together, spread) for key in (HOST, "pool") for app in "xy"]
    needs = rng.sample(needs, 4)
    for step in range(30):
        for number in range(rng.randint(1, 3)):
            roll, pods = rng.random(), [key for kind, key in stage.objects if kind == "Pod"]
            if roll < 0.15:
                stage.put(gpu_node(rng.choice("mnop"), rng.choice("ab"), rng.randint(0, 4)))
            elif roll < 0.75:
                spec = rng.choice(needs) | rng.choice(needs) | {"priority": rng.randint(0, seed % 3)}
                stage.put(member(f"p{step}-{number}", gpus=rng.randint(0, 2), app=rng.choice("xy"), **spec))
            elif pods:
                stage.drop("Pod", rng.choice(pods))
        assert_a_new_leader_would_do_no_more(stage)
