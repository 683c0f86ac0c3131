"""A long queue costs only what can be placed, loses no wake-up, and writes no needless message."""

from random import Random

import pytest

from e2e.differential import dra, storage
from stowage.engine import waiting
from stowage.engine.effects import Decided, Unplaced
from testbed import node, pod
from tests.core.rig import Rig
from tests.devices.device_rig import DeviceRig
from tests.preemption.stage import Stage

GPU = "nvidia.com/gpu"
TAINT = {"key": "reserved", "effect": "NoSchedule"}


def gpu_node(name, pool="a", gpus=2, **spec):
    return node(name, 16, resources={GPU: gpus}, labels={"pool": pool}, **spec)


def gpu_pod(name, gpus=1, cpu="1", **spec):
    return pod(name, cpu, resources={GPU: gpus}, **spec)


def full(name, pool="a", **spec):
    return [gpu_node(name, pool), *(gpu_pod(f"{name}{i}", nodeName=name, **spec) for i in range(2))]


def judged(rig, change):
    """The pods that are judged because of a change."""
    rig.run()
    rig.effects.clear()
    change()
    rig.run()
    return [each.pod.name for each in rig.effects if isinstance(each, Decided | Unplaced)]


def test_a_freed_gpu_has_only_the_first_pod_that_can_use_it_judged():
    queue = [gpu_pod(f"w{i}", cpu=f"{100 + i}m", priority=i % 3) for i in range(60)]
    others = gpu_pod("large", 3, priority=9), gpu_pod("elsewhere", priority=9, nodeSelector={"pool": "b"})
    rig = Rig(*full("a", priority=9), pod("low", nodeName="a", priority=-1), *others, *queue)
    assert judged(rig, lambda: rig.drop("Pod", "default/a0")) == ["w2"]
    assert judged(rig, lambda: rig.drop("Pod", "default/a1")) == ["w5"]


def test_room_that_is_promised_to_a_preemptor_has_no_other_pod_judged():
    stage = Stage(*full("a"), *(gpu_pod(f"w{i}") for i in range(20)), gpu_pod("urgent", priority=5))
    assert judged(stage, stage.finish) == ["urgent"]


@pytest.mark.parametrize("selector", [{}, {"pool": "a"}])
def test_a_node_that_cannot_help_has_no_pod_judged(selector):
    def join():
        rig.put(node("cpu", taints=[TAINT]))
        rig.run()
        rig.put(node("cpu"), gpu_node("tainted", taints=[TAINT]))

    rig = Rig(*full("a"), *(gpu_pod(f"w{i}", nodeSelector=selector) for i in range(20)))
    assert judged(rig, join) == []
    assert judged(rig, lambda: rig.put(gpu_node("tainted"))) == ["w0", "w1"]


def test_a_message_with_only_new_counts_waits_for_the_next_timed_retry():
    claim = storage.claim("data", bound_to="data", accessModes=["ReadWriteOncePod"])
    users = [pod("p", volumes=storage.mounts("data")), pod("q", volumes=storage.mounts("data"), nodeName="a")]
    rig = Rig(node("a"), storage.volume("data", claim="data"), claim, *users)
    rig.run()
    rig.put(node("b"))
    assert rig.step(20) == []
    assert [each.is_news for each in rig.failures("p")] == [True, False]
    rig.run(301)
    assert rig.pod("p")["status"]["conditions"][0]["message"].startswith("0/2 nodes")


def test_messages_leave_room_for_bindings_and_are_all_written():
    rig = Rig(node("a"), *(gpu_pod(f"w{i}") for i in range(100)), pod("fits"))
    binding, *messages = rig.step()
    assert (binding.key, len(messages)) == ("default/fits", 4)
    for write in binding, *messages:
        rig.accept(write)
    rig.run()
    assert all(rig.pod(f"w{i}")["status"]["conditions"] for i in range(100))


def test_the_timed_retry_of_a_long_queue_goes_after_a_new_pod():
    rig = Rig(node("a"), *(gpu_pod(f"w{i}", priority=5) for i in range(20)))
    rig.run()
    rig.now += 301
    assert judged(rig, lambda: None) == []
    rig.now += 301
    rig.put(pod("new"))
    assert next(each for each in rig.engine.step(rig.now) if isinstance(each, Decided)).pod.name == "new"


def assert_a_new_leader_would_do_no_more(stage):
    stage.run()
    while stage.engine.cluster.nominations.by_pod:
        stage.finish()
    rebuilt = Stage(*stage.objects.values())
    assert (rebuilt.run(), rebuilt.evicted) == ({}, [])


@pytest.mark.parametrize("seed", range(6))
def test_no_pod_is_left_waiting_that_a_new_leader_would_place_or_nominate(seed):
    rng, stage = Random(seed), Stage()

    def some_pod(name, **spec):
        spec |= rng.choice([{}, {}, {"nodeSelector": {"pool": rng.choice("ab")}}])
        spec |= rng.choice([{}, {"tolerations": [{"operator": "Exists"}]}])
        spec |= rng.choice([{}, {"preemptionPolicy": "Never"}])
        made = gpu_pod(name, rng.randint(0, 3), rng.randint(1, 12), priority=rng.randint(0, seed % 3), **spec)
        made["spec"]["containers"][0]["resources"]["requests"]["memory"] = f"{rng.randint(1, 12)}Gi"
        return made

    for step in range(35):
        for number in range(rng.randint(1, 3)):
            roll, pods = rng.random(), [key for kind, key in stage.objects if kind == "Pod"]
            if roll < 0.2:
                taints = [TAINT] * (rng.random() < 0.3)
                stage.put(gpu_node(rng.choice("mnop"), rng.choice("ab"), rng.randint(0, 4), taints=taints))
            elif roll < 0.7:
                stage.put(some_pod(f"p{step}-{number}"))
            elif pods:
                stage.drop("Pod", rng.choice(pods))
        assert_a_new_leader_would_do_no_more(stage)


def device_user(name, *requests, **spec):
    return dra.claim(name, *requests), dra.user(name, **spec)


def release(rig, name):
    rig.drop("Pod", f"default/{name}")
    rig.drop("ResourceClaim", f"default/{name}")


def test_a_freed_device_has_only_the_first_pod_that_can_use_it_judged():
    rig = DeviceRig(dra.resource_slice("a", 2), *device_user("r0"), *device_user("r1"))
    rig.run()
    rig.put(*device_user("large", dra.option(2), priority=1, preemptionPolicy="Never"))
    rig.put(*(each for i in range(30) for each in device_user(f"w{i}")))
    assert judged(rig, lambda: release(rig, "r0")) == ["w0"]
    assert judged(rig, lambda: rig.put(node("cpu"))) == []
    assert judged(rig, lambda: rig.put(dra.resource_slice("cpu", 3))) == ["large", "w1"]


@pytest.mark.parametrize("seed", range(8))
def test_no_pod_with_claims_is_left_waiting_that_a_new_leader_would_place(seed):
    rng, rig = Random(seed), DeviceRig()
    for step in range(40):
        for number in range(rng.randint(1, 2)):
            name, roll, host = f"p{step}-{number}", rng.random(), rng.choice("mno")
            claims = [key for kind, key in rig.objects if kind == "ResourceClaim"]
            pods = [key for kind, key in rig.objects if kind == "Pod"]
            spec = rng.choice([{}, {"nodeSelector": {"pool": rng.choice("ab")}}]) | {"cpu": rng.randint(1, 3)}
            if roll < 0.1:
                rig.put(node(host, rng.randint(2, 8), labels={"pool": rng.choice("ab")}))
            elif roll < 0.2:
                where = rng.choice([{}, {}, {"allNodes": True}])
                rig.put(dra.resource_slice(host, rng.randint(0, 4), generation=step, **where))
            elif roll < 0.5:
                rig.put(*device_user(name, dra.option(rng.randint(1, 2)), **spec))
            elif roll < 0.6 and claims:
                rig.put(dra.user(name, rng.choice(claims).removeprefix("default/"), **spec))
            elif roll < 0.7:
                rig.put(pod(name, **spec))
            elif roll < 0.85 and pods:
                rig.drop("Pod", rng.choice(pods))
            elif claims:
                rig.drop("ResourceClaim", rng.choice(claims))
        rig.run(1)
        rig.run(1)
        rebuilt = DeviceRig()
        rebuilt.put(*rig.objects.values())
        assert rebuilt.run() == {}


def test_a_change_on_one_node_asks_no_preemptor_that_waits_for_another(monkeypatch):
    stage = Stage(*(each for name in "abcdef" for each in full(name)), node("cpu"))
    stage.put(*(gpu_pod(f"urgent{i}", 2, priority=5) for i in range(6)))
    stage.run()
    asked = []
    monkeypatch.setattr(waiting, "_cannot_help", lambda changes, triggers: asked.append(triggers))
    assert judged(stage, lambda: stage.put(pod("plain", nodeName="cpu"))) == []
    assert (len(stage.engine.cluster.nominations.by_pod), asked) == (6, [])
