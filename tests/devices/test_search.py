"""The search for devices: against trying every way, on real drivers' slices, and within its limits."""

from itertools import combinations, permutations, product
from random import Random

import pytest

from e2e.differential import dra, vendors
from e2e.differential.dra import claim, device, option, resource_slice, user
from e2e.differential.vendors import NVIDIA, SAME_GPU, mig
from stowage.engine import effort
from stowage.model.devices.cel.environment import Program
from stowage.state.devices import search
from testbed import node, pod
from tests.devices.device_rig import DeviceRig

NONE_FREE = "cannot allocate all claims"
OWN = f'device.attributes["{dra.DRIVER}"]'


def nvidia(*objects):
    return DeviceRig(*vendors.CLASSES, *objects)


def fits(rig, *requests, **devices):
    rig.put(claim("probe", *requests, **devices))
    verdict = rig.verdict(user("probe"))
    return verdict if isinstance(verdict, str) else sorted(verdict)


def can_be_met(devices, requests, constraint, slots):
    """Every way to give each request its number of devices."""
    choices = [combinations([it for it in devices if it["kind"] in kinds], n) for n, kinds in requests]
    for chosen in product(*choices):
        every = [it for part in chosen for it in part]
        bound = [it["numa"] for number in constraint[1] for it in chosen[number]]
        agree = {
            "matchAttribute": not bound or set.intersection(*bound),
            "distinctAttribute": sum(map(len, bound)) == len(set().union(*bound)),
        }
        unique = len({it["name"] for it in every}) == len(every)
        if unique and agree[constraint[0]] and sum(it["slots"] for it in every) <= slots:
            return True
    return False


@pytest.mark.parametrize("listed_order", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_devices_are_found_exactly_when_some_way_exists(seed, listed_order, monkeypatch):
    if not listed_order:
        monkeypatch.setattr(search, "_STEPS_IN_LISTED_ORDER", -1000)
    rng, outcomes = Random(seed), set()
    for _ in range(40):
        devices = [
            {"name": f"d{index}", "kind": rng.choice("ab"), "slots": rng.choice([0, 1, 2])}
            | {"numa": set(rng.sample(range(4), rng.choice([1, 1, 2])))}
            for index in range(rng.randint(4, 7))
        ]
        requests = [(rng.randint(1, 2), rng.choice(["a", "b", "ab"])) for _ in range(rng.randint(1, 3))]
        bound = rng.sample(range(len(requests)), rng.randint(0, len(requests)))
        constraint, slots = (rng.choice(["matchAttribute", "distinctAttribute"]), bound), rng.randint(2, 6)
        published = [
            device(
                it["name"],
                {"kind": it["kind"], "numa": {"ints": sorted(it["numa"])}},
                consumesCounters=[{"counterSet": "board", "counters": dra.counters(slots=it["slots"])}],
            )
            for it in devices
        ]
        board = [{"name": "board", "counters": dra.counters(slots=slots)}]
        rig = DeviceRig(resource_slice("a", published, sharedCounters=board))
        stated = [{constraint[0]: f"{dra.DRIVER}/numa", "requests": [f"r{it}" for it in bound]}]
        options = [option(n, f"{OWN}.kind in {list(kinds)}") for n, kinds in requests]
        given = rig.ask(*options, constraints=stated * bool(bound))
        outcomes.add(isinstance(given, list))
        assert isinstance(given, list) == can_be_met(devices, requests, constraint, slots)
        if isinstance(given, list):
            chosen = [it for it in devices if f"a/{it['name']}" in given]
            assert len(chosen) == sum(n for n, _ in requests)
            assert can_be_met(chosen, requests, constraint, slots)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "requests",
    [
        [mig("1g.5gb", 16), mig("4g.20gb", 8)],
        [mig("1g.5gb", 8), mig("2g.10gb", 8), mig("3g.20gb", 8)],
        [mig("1g.5gb", 20), mig("3g.20gb", 6), dra.option(2, of=NVIDIA)],
    ],
)
def test_the_order_of_requests_does_not_decide_whether_partitions_are_found(requests):
    rig = nvidia(*vendors.dynamic_migs("a"))
    for order in permutations(requests):
        assert fits(rig, *order) == ["a"]


def test_a_late_request_gets_the_device_that_an_early_one_would_have_taken():
    devices = [device(f"d{index}", {"index": index}) for index in range(64)]
    spread = [{"distinctAttribute": f"{dra.DRIVER}/index"}]
    requests = [option(12), option(12), option(4, f"{OWN}.index < 4")]
    rig = DeviceRig(resource_slice("a", devices))
    assert all(fits(rig, *order, constraints=spread) == ["a"] for order in permutations(requests))
    assert rig.ask(*requests, constraints=spread)[24:] == [f"a/d{index}" for index in range(4)]


@pytest.mark.parametrize("requests", [[mig("1g.5gb", 4)], [mig("1g.5gb")] * 4])
def test_four_slices_of_one_gpu_are_found_on_the_one_node_that_has_them(requests):
    rng, names = Random(0), [f"n{index:02}" for index in range(40)]
    rig = nvidia(*map(vendors.static_migs, names))
    for name in names:
        taken = [3 if (name, gpu) == ("n39", 7) else rng.randint(4, 6) for gpu in range(8)]
        held = [vendors.mig_name(gpu, "1g.5gb", it) for gpu, n in enumerate(taken) for it in range(n)]
        rig.put(*vendors.holding(name, held))
    assert rig.ask(*requests, constraints=SAME_GPU) == [f"n39/gpu-7-mig-1g5gb-{it}" for it in range(3, 7)]
    assert f"40 {NONE_FREE}" in rig.ask(*requests, constraints=SAME_GPU)


def test_small_partitions_go_where_they_block_least():
    rig = nvidia(*vendors.dynamic_migs("a", 2))
    assert rig.ask(mig("1g.5gb")) == ["a/gpu-0-mig-1g5gb-6"]
    assert rig.ask(mig("1g.5gb", 2)) == ["a/gpu-0-mig-1g5gb-4", "a/gpu-0-mig-1g5gb-5"]
    assert rig.ask(mig("4g.20gb")) == ["a/gpu-0-mig-4g20gb-0"]
    assert rig.ask(option(of=NVIDIA)) == ["a/gpu-1"]


def test_a_claim_that_names_a_gpu_does_not_run_its_selector_on_each(monkeypatch):
    runs, holds_for = [], Program.holds_for
    monkeypatch.setattr(Program, "holds_for", lambda *it: runs.append(1) or holds_for(*it))
    rig = nvidia(*(vendors.gpus(f"n{index}") for index in range(30)))
    assert rig.ask(vendors.gpu_named("n17", 5)) == ["n17/gpu-5"]
    assert len(runs) <= 4


def test_a_gpu_and_a_nic_share_a_pcie_root():
    rig = nvidia(vendors.gpus("a"), vendors.nics("a"))
    subnet = "cidr('10.2.0.0/15').containsCIDR(device.attributes['dra.net']['ipv4'])"
    near = "device.attributes['resource.kubernetes.io'].numaNode.includes(1)"
    requests = option(2, of=NVIDIA), option(1, subnet, near, of="dranet")
    aligned = [{"matchAttribute": vendors.PCIE_ROOT}]
    assert rig.ask(*requests, constraints=aligned) == ["a/gpu-4", "a/gpu-5", "a/pci-0000-21-00-0"]


def test_a_nodes_own_device_can_match_a_shared_one_that_comes_later():
    rig = DeviceRig(*dra.CLASSES, *(resource_slice(it, [device("d", {"a.io/rack": it})]) for it in "ab"))
    asked = {"constraints": [{"matchAttribute": "a.io/rack"}]}
    assert NONE_FREE in fits(rig, option(), option(of="link"), **asked)
    rig.put(resource_slice("net", [device("d", {"a.io/rack": "b"})], driver=dra.FABRIC, allNodes=True))
    assert fits(rig, option(), option(of="link"), **asked) == ["b"]


def test_a_search_that_does_not_end_rules_out_only_its_node(monkeypatch):
    monkeypatch.setattr(search, "MAX_STEPS", 2000)
    rig, requests = nvidia(*vendors.dynamic_migs("a")), (mig("3g.20gb", 10), mig("2g.10gb", 13))
    assert "1 timed out trying to allocate devices" in fits(rig, *requests)
    roomy = vendors.dynamic_migs("b")
    for each in roomy:
        each["spec"]["sharedCounters"][0]["counters"] = {
            name: {"value": "1Ti"} for name in each["spec"]["sharedCounters"][0]["counters"]
        }
    rig.put(node("b"), *roomy)
    assert fits(rig, *requests) == ["b"]


def test_looping_selectors_let_other_pods_pass_and_end_in_an_error(monkeypatch):
    monkeypatch.setattr(effort, "LIMIT", 500_000)
    loop = f"lists.range(90).all(a, lists.range(90).all(b, {vendors.GPU}.uuid.size() + a + b > NUMBER))"
    selectors = [loop.replace("NUMBER", str(-number)) for number in range(32)]
    rig = nvidia(*(vendors.gpus(f"n{index}") for index in range(4)))
    rig.put(claim("costly", option(1, *selectors, of=NVIDIA)), user("costly"), pod("web"))
    assert list(rig.run()) == ["web"]
    for _ in range(20):
        rig.run()
    (failure,) = rig.failures("costly")
    assert failure.reason == "SchedulerError"
    assert "the CEL selectors of ResourceClaim default/costly" in failure.message


def test_nodes_are_scored_by_the_subrequest_that_they_meet():
    rig = DeviceRig(*(resource_slice(name, size) for name, size in zip("abc", (4, 2, 1), strict=True)))
    rig.put(claim("p", [option(4), option(2), option(1)]), claim("plain"))
    scores = {name: each["DynamicResources"] for name, each in rig.verdict(user("p")).items()}
    assert scores == {"a": 100, "b": 87, "c": 75}
    assert "DynamicResources" not in rig.verdict(user("plain"))["a"]
