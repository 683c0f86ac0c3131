"""What a preemptor needs beside room is kept for it, so that nobody is evicted for what only one can have."""

from functools import partial
from random import Random

import pytest

from e2e.differential import dra, storage
from e2e.differential.generate import HOST, ZONE
from stowage.engine.effects import Decided, Fault
from stowage.plugins.devices.dynamic_resources import DynamicResources
from testbed import node, pod, policy
from tests.devices.test_allocation import partitions
from tests.devices.test_footprint import capable, cores
from tests.preemption.full_stage import FullStage
from tests.preemption.stage import running, urgent
from tests.volumes.storage_rig import local, user

ONE_POD = {"accessModes": ["ReadWriteOncePod"]}


def full(names="abcd", size=2):
    """The first two nodes are in one zone, and the others in a second."""
    nodes = [node(name, size, labels={ZONE: "north" if name in "ab" else "south"}) for name in names]
    return [*nodes, *(running(f"{name}{n}", name) for name in names for n in range(size))]


def rule(kind, key, app="group"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def with_device(name, *requests, **spec):
    return [dra.claim(name, *requests), dra.user(name, **spec)]


def with_volume(name, **spec):
    return [storage.claim(name, "local"), user(name, name, **spec)]


def with_new_volume(name, **spec):
    return [storage.claim(name, "fast"), user(name, name, **spec)]


def with_share(name, **spec):
    return with_device(name, dra.option(capacity={"requests": {"size": "4"}}), **spec)


def member(affinity):
    return lambda name, **spec: [pod(name, labels={"app": "group"}, affinity=affinity, **spec)]


def mounting(claim):
    return lambda name, **spec: [user(name, claim, **spec)]


_SHARED = dra.device("d", {}, {"size": "9"}, allowMultipleAllocations=True)
_PARTS, _BOARD = partitions()
SCARCE = {  # What there is, how a pod asks for it, and how many pods it will do for.
    "device": ([dra.resource_slice("a", 1)], with_device, 1),
    "devices on two nodes": ([dra.resource_slice("a", 1), dra.resource_slice("c", 1)], with_device, 2),
    "device behind an extended resource": (
        [dra.device_class(extendedResourceName="example.com/gpu"), dra.resource_slice("a", 1)],
        lambda name, **spec: [pod(name, resources={"example.com/gpu": 1}, **spec)],
        1,
    ),
    "fabric devices": ([dra.resource_slice("pool", 3, allNodes=True)], with_device, 3),
    "shares of a device": ([dra.resource_slice("pool", [_SHARED], allNodes=True)], with_share, 2),
    "counters": ([dra.resource_slice("pool", _PARTS, sharedCounters=_BOARD, allNodes=True)], with_device, 1),
    "shared resource claim": (
        [dra.claim("x"), *(dra.resource_slice(name, 2) for name in "abcd")],
        lambda name, **spec: [dra.user(name, "x", **spec)],
        2,
    ),
    "local volume": ([local("v", "a")], with_volume, 1),
    "network volumes": ([storage.volume(name, "local") for name in "uvw"], with_volume, 3),
    "storage capacity": (
        [storage.csi_driver(), *(storage.capacity(name, "fast", "1Gi", {HOST: name}) for name in "ac")],
        with_new_volume,
        2,
    ),
    "storage capacity of a zone": (
        [storage.csi_driver(), storage.capacity("north", "fast", "3Gi", {ZONE: "north"})],
        with_new_volume,
        3,
    ),
    "shared claim": (
        [storage.claim("x", "local"), *(local(name, name) for name in "abcd")],
        mounting("x"),
        2,
    ),
    "shared claim to provision": ([storage.claim("x", "fast")], mounting("x"), 2),
    "claim for one pod": (
        [storage.volume("v", claim="x", **ONE_POD), storage.claim("x", bound_to="v", **ONE_POD)],
        mounting("x"),
        1,
    ),
    "together on a host": ([], member(rule("podAffinity", HOST)), 2),
    "together in a zone": ([], member(rule("podAffinity", ZONE)), 4),
    "together but apart": ([], member(rule("podAffinity", ZONE) | rule("podAntiAffinity", HOST)), 2),
    "apart by zone": ([], member(rule("podAntiAffinity", ZONE)), 2),
}
each_scarcity = pytest.mark.parametrize(("supply", "asking", "enough_for"), SCARCE.values(), ids=SCARCE)


def burst(asking, count=8):
    return [each for n in range(count) for each in asking(f"u{n}", cpu=1, priority=100)]


@each_scarcity
@pytest.mark.parametrize("new_leader", [False, True])
def test_a_burst_evicts_for_no_more_pods_than_can_run(supply, asking, enough_for, new_leader):
    stage = FullStage(*full(), *supply, *burst(asking))
    stage.run()
    if new_leader:  # It comes to the pods without a nomination first.
        stage = stage.restarted(lambda objects: list(objects)[::-1])
    assert len(stage.settle()) == len(stage.evicted) == enough_for


@pytest.mark.parametrize(
    "case", ["fabric devices", "network volumes", "shares of a device", "together in a zone"]
)
def test_preemptors_for_which_there_is_enough_evict_at_once(case):
    supply, asking, enough_for = SCARCE[case]
    stage = FullStage(*full(), *supply, *burst(asking))
    stage.run()
    assert len(stage.evicted) == enough_for


def contest(case, thief_priority):
    """A preemptor waits for its victims, and a pod comes that needs no room."""
    supply, asking, _ = SCARCE[case]
    stage = FullStage(*full(), *supply, *asking("urgent", cpu=2, priority=100))
    stage.run()
    stage.put(*asking("thief", priority=thief_priority))
    return stage


SINGLE = ["device", "counters", "local volume", "claim for one pod"]


@pytest.mark.parametrize("case", SINGLE)
@pytest.mark.parametrize("priority", [0, 100])
def test_it_is_kept_from_equal_and_lower_priority(case, priority):
    assert list(contest(case, priority).settle()) == ["urgent"]


@pytest.mark.parametrize("priority", [0, 100])
@pytest.mark.parametrize("new_leader", [False, True])
def test_the_last_of_the_storage_capacity_is_kept_too(priority, new_leader):
    supply = [storage.csi_driver(), storage.capacity("north", "fast", "1Gi", {ZONE: "north"})]
    stage = FullStage(*full(), *supply, *with_new_volume("urgent", cpu=2, priority=100))
    stage.run()
    stage = stage.restarted() if new_leader else stage
    stage.put(*with_new_volume("thief", priority=priority))
    stage.run()
    assert storage.SELECTED_NODE not in stage.claim("thief")["metadata"]["annotations"]
    assert next(iter(stage.settle())) == "urgent"
    assert len(stage.evicted) == 2


@pytest.mark.parametrize("case", SINGLE)
def test_a_higher_pod_takes_it(case):
    stage = contest(case, 200)
    assert list(stage.settle()) == ["thief"]
    assert stage.nominated() == ""


@pytest.mark.parametrize("case", SINGLE)
@pytest.mark.parametrize("end", ["deleted", "switched off"])
def test_it_is_free_as_soon_as_the_nomination_ends(case, end):
    stage = contest(case, 0)
    assert stage.run() == {}
    if end == "deleted":
        stage.drop("Pod", "default/urgent")
    else:
        stage.put(policy(preemption={"enabled": False}))
    stage.run()
    stage.bind_claims()
    stage.run()
    assert "nodeName" in stage.pod("thief")["spec"]


@pytest.mark.parametrize("case", ["together on a host", "apart by zone"])
def test_a_lower_pod_does_not_spoil_the_place_in_the_group(case):
    stage = contest(case, 0)
    promised = stage.nominated()
    assert stage.settle()["urgent"] == promised
    assert len(stage.evicted) == 2


@pytest.mark.parametrize("ours", [True, False], ids=["the preemptor's rule", "the other pod's rule"])
def test_anti_affinity_keeps_a_lower_pod_out_of_the_nominated_zone(ours):
    repelling, repelled = {"affinity": rule("podAntiAffinity", ZONE)}, {"labels": {"app": "group"}}
    stage = FullStage(*full("ab"), urgent(**(repelling if ours else repelled)))
    stage.run()
    stage.put(pod("thief", **(repelled if ours else repelling)))
    assert list(stage.settle()) == ["urgent"]


def spreading(count, affinity):
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "group"}}
    return burst(partial(member(affinity), topologySpreadConstraints=[spread]), count)


@pytest.mark.parametrize("affinity", [{}, rule("podAffinity", ZONE, "db")], ids=["alone", "with affinity"])
@pytest.mark.parametrize("count", [3, 4, 7])
@pytest.mark.parametrize("seed", range(4))
def test_pods_that_spread_over_zones_may_share_nodes(affinity, count, seed):
    peers = [running(f"db-{name}", name, 0, 500, app="db") for name in "ac"]
    stage = FullStage(*full(), *peers, *spreading(count, affinity))
    stage.run()
    for name in Random(seed).sample(stage.evicted, count):
        stage.finish(name)
    assert len(stage.evicted) == count
    assert not stage.engine.pending


def test_free_room_that_will_do_once_another_has_landed_is_waited_for():
    stage = FullStage(*full("ac"), node("b", 2, labels={ZONE: "north"}), *spreading(3, {}))
    assert len(stage.settle()) == 3
    assert len(stage.evicted) == 1


def test_nobody_is_evicted_to_be_near_a_nominated_pod():
    stage = FullStage(*full("ab"), urgent(cpu=2, labels={"app": "group"}))
    stage.run()
    stage.put(urgent("follower", affinity=rule("podAffinity", ZONE) | rule("podAntiAffinity", ZONE, "other")))
    stage.run()
    assert len(stage.evicted) == 2
    assert list(stage.settle()) == ["urgent", "follower"]


@pytest.mark.parametrize(
    ("supply", "asking"),
    [([dra.resource_slice("a", 2)], with_device), ([local("v", "a"), local("w", "a")], with_volume)],
    ids=["device", "volume"],
)
def test_another_is_kept_when_a_higher_pod_takes_the_first(supply, asking):
    stage = FullStage(*full("a"), *supply, *asking("urgent", cpu=2, priority=100))
    stage.run()
    stage.put(*asking("higher", priority=200), *asking("thief"))
    assert sorted(stage.settle()) == ["higher", "urgent"]


@pytest.mark.parametrize(
    ("case", "kind"), [("device", "ResourceSlice"), ("local volume", "PersistentVolume")]
)
def test_the_nomination_ends_when_what_was_kept_is_gone(case, kind):
    stage = contest(case, 0)
    stage.wait(20)
    stage.drop(*next(key for key in stage.objects if key[0] == kind))
    stage.run()
    assert stage.nominated() == ""


def test_room_is_kept_for_what_the_devices_take_from_the_node():
    stage = FullStage(capable("a", "4"), running("p", "a", 2), running("q", "a", 2))
    stage.put(dra.resource_slice("a", [cores("d", "4")]), *with_device("urgent", priority=100))
    stage.run()
    stage.put(pod("thief", 2))
    assert stage.finish("p") == {}
    assert stage.finish("q") == {"urgent": "a"}


@pytest.mark.parametrize("seed", range(30))
def test_in_a_mixed_burst_every_eviction_places_a_pod_and_nothing_stays_kept(seed):
    rng, names = Random(seed), "abcd"
    stage = FullStage(*full(size=3), dra.resource_slice("pool", rng.randint(1, 2), allNodes=True))
    stage.put(*(dra.resource_slice(name, 1) for name in rng.sample(names, 2)))
    stage.put(*(local(f"v{n}", rng.choice(names)) for n in range(3)), storage.volume("anywhere", "local"))
    for n in range(12):
        name, spec = f"u{n}", rng.choice([{"cpu": 1, "priority": 100}] * 3 + [{}])
        if rng.random() < 0.6:
            stage.put(storage.claim(name, "local"))
            spec = spec | {"volumes": storage.mounts(name)}
        stage.put(*(with_device(name, **spec) if rng.random() < 0.6 else [pod(name, **spec)]))
        stage.run()
        if rng.random() < 0.2:
            stage.finish(*rng.sample(stage.evicted, min(len(stage.evicted), 1)))
    stage.settle()
    placed = [
        each for (kind, _), each in stage.objects.items() if kind == "Pod" and "nodeName" in each["spec"]
    ]
    assert sum(each["spec"].get("priority") == 100 for each in placed) == len(stage.evicted)
    cluster = stage.engine.cluster
    assert not (cluster.nominations.by_pod or cluster.storage.catalog.earmarked)
    assert not (cluster.devices.tracker.earmarked or cluster.devices.tracker.earmarked_use)


@pytest.mark.parametrize("gains", [True, False], ids=["gains", "loses"])
def test_a_kept_device_may_gain_or_lose_its_counters(gains):
    plain = dra.resource_slice("a", [dra.device("whole")])
    counted = dra.resource_slice("a", _PARTS[:1], sharedCounters=_BOARD)
    stage = FullStage(*full("a"), plain if gains else counted, *with_device("urgent", cpu=2, priority=100))
    stage.run()
    stage.put(counted if gains else plain)
    stage.run()
    stage.drop("Pod", "default/urgent")
    stage.put(counted, *with_device("next"))
    assert stage.run() == {"next": "a"}


def test_a_higher_preemptor_has_nobody_choose_again_whose_devices_it_leaves(monkeypatch):
    stage = FullStage(*full(size=1), *(dra.resource_slice(name, 1) for name in "abcd"))
    stage.put(*(each for name in "xyz" for each in with_device(name, cpu=1, priority=50)))
    stage.run()
    earmarks, chosen = stage.engine.cluster.earmarks, []
    choose = earmarks.choose
    monkeypatch.setattr(earmarks, "choose", lambda pod, kept: chosen.append(pod.key) or choose(pod, kept))
    stage.put(*with_device("urgent", cpu=1, priority=100, nodeSelector={HOST: "d"}))
    stage.run()
    assert set(chosen) == {"default/urgent"}


def test_a_preemptor_that_takes_the_device_kept_for_it_wakes_nobody():
    stage = contest("device", 0)
    stage.wait(20)
    waiting = stage.engine.queue.entries["default/thief"]
    attempts = waiting.attempts
    assert stage.finish() == {"urgent": "a"}
    assert waiting.attempts == attempts


def test_a_policy_that_cannot_be_applied_keeps_no_zone():
    repelling = urgent(affinity=rule("podAntiAffinity", ZONE), scheduler="other")
    stage = FullStage(*full("ab"), policy("other"), repelling)
    stage.run()
    stage.put(pod("later", labels={"app": "group"}))
    assert stage.run() == {}
    stage.put(policy("other", "NoSuchStrategy"))
    assert stage.run() == {"later": "b"}


@pytest.mark.parametrize("priority", [0, 100])
def test_a_pod_that_spreads_alike_leaves_the_place_in_the_zone(priority):
    (preemptor,) = spreading(1, {})
    thief = pod("thief", labels={"app": "group"}, priority=priority, nodeSelector={ZONE: "north"})
    thief["spec"]["topologySpreadConstraints"] = [
        preemptor["spec"]["topologySpreadConstraints"][0] | {"nodeAffinityPolicy": "Ignore"}
    ]
    stage = FullStage(*full(), preemptor)
    stage.run()
    stage.put(thief)
    assert (stage.settle(), stage.evicted) == ({"u0": "a"}, ["a0"])


def test_a_higher_preemptor_does_not_chase_a_lower_one_from_node_to_node():
    stage = FullStage(*full("ab"), urgent("lower", 2, 50))
    writes = stage.step()
    stage.put(urgent(cpu=2))
    for _ in range(30):
        writes, due = stage.step(0.1), writes
        for write in due:
            stage.accept(write)
    assert sorted(stage.evicted) == ["a0", "a1", "b0", "b1"]
    assert sorted(stage.finish()) == ["lower", "urgent"]


def test_a_bug_in_keeping_one_pods_devices_stops_no_other_pod(monkeypatch):
    monkeypatch.setattr(DynamicResources, "earmark", lambda *_: 1 / 0)
    claim, nominee = with_device("nominee", cpu=2, priority=10)
    nominee["status"] = {"nominatedNodeName": "a"}
    stage = FullStage(
        *full("a"), node("spare", 1), dra.resource_slice("a", 1), claim, nominee, pod("other", 1)
    )
    effects = stage.engine.step(0, 10)
    assert {each.about.name for each in effects if isinstance(each, Fault)} == {"nominee"}
    assert [each.pod.name for each in effects if isinstance(each, Decided)] == ["other"]
