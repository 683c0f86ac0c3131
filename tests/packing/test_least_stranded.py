"""LeastStranded: where it places pods, what it learns from, and the figures that it gives."""

from random import Random

import numpy as np
import pytest

from stowage.state.stranding import MAX_SHAPES
from stowage.state.supply import MAX_CHIEF
from testbed import node, pod, policy
from tests.core.rig import Rig
from tests.packing.builders import GPU, ZONE, controller, replicas


def rig_of(*objects):
    return Rig(policy(strategy="LeastStranded"), *objects)


def gpu_node(name, gpus=8, cpu=64, resource=GPU):
    return node(name, cpu, "512Gi", resources={resource: gpus})


def job(name, gpus=1, cpu=8, resource=GPU, **spec):
    return pod(name, cpu, "8Gi", resources={resource: gpus}, **spec)


def stranded(rig):
    return rig.engine.cluster.stranding.totals()


@pytest.mark.parametrize("resource", [GPU, "example.com/fpga"])
def test_cpu_pods_do_not_starve_a_gpu_node(resource):
    rig = rig_of(gpu_node("gpu", resource=resource), node("cpu", 64, "512Gi"))
    rig.put(job("first", resource=resource), *(pod(f"web{i}", 4) for i in range(16)))
    rig.put(*(job(f"job{i}", resource=resource) for i in range(7)))
    bound = rig.run()
    assert len(bound) == 24
    assert {home for name, home in bound.items() if name.startswith("web")} == {"cpu"}


def test_cpu_pods_avoid_gpu_nodes_before_any_gpu_pod_is_known_but_are_never_refused():
    rig = rig_of(gpu_node("gpu", cpu=8), node("cpu", 16, "512Gi"), *(pod(f"p{i}", 8) for i in range(3)))
    assert list(rig.run().values()) == ["cpu", "cpu", "gpu"]


def test_cpu_pods_use_what_the_gpus_of_a_node_in_use_will_never_need():
    rig = rig_of(gpu_node("gpu", 2), gpu_node("idle", 1, 32), node("cpu", 64, "512Gi"))
    rig.put(job("first", nodeName="gpu"), *(pod(f"p{i}", 16) for i in range(4)))
    assert list(rig.run().values()) == ["gpu", "gpu", "gpu", "cpu"]


@pytest.mark.parametrize("noise", [[], [pod("absurd", resources={GPU: 9})]])
def test_cpu_pods_that_overflow_before_any_gpu_pod_is_known_leave_each_gpu_some_cpu(noise):
    rig = rig_of(node("cpu", 16, "64Gi"), *(gpu_node(f"g{i}", 2) for i in range(3)), *noise)
    rig.put(*(pod(f"web{i}", 16) for i in range(7)), *(job(f"job{i}") for i in range(6)))
    assert len(rig.run()) == 13


def test_large_pods_leave_a_little_cpu_for_smaller_ones_not_yet_seen():
    rig = rig_of(gpu_node("a", 4, 32), gpu_node("b", 4, 32))
    rig.put(job("large0", 1, 16), job("large1", 1, 16), *(job(f"small{i}", 1, 2) for i in range(6)))
    assert len(rig.run()) == 8


def test_small_pods_leave_the_largest_nodes_whole_before_any_large_pod_is_known():
    rig = rig_of(gpu_node("large", 8, 32), gpu_node("small0", 2), gpu_node("small1", 2))
    rig.put(*(job(f"job{i}", 1, 2) for i in range(4)), job("whole", 8))
    assert rig.run()["whole"] == "large"


def test_a_resource_that_all_usable_nodes_have_and_no_pod_wants_starts_no_node():
    master = node("master", taints=[{"key": "control-plane", "effect": "NoSchedule"}])
    rig = rig_of(master, *(gpu_node(f"g{i}") for i in range(3)), *(pod(f"p{i}", 8) for i in range(8)))
    assert len(set(rig.run().values())) == 1


def test_a_gpu_pod_that_asks_for_no_cpu_does_not_hide_what_the_others_need():
    rig = rig_of(gpu_node("a"), job("first", 3, 24, nodeName="a"), pod("hog", 28, nodeName="a"))
    rig.put(pod("bare", resources={GPU: 1}, nodeName="a"))
    assert stranded(rig) == {GPU: pytest.approx(4 - 2 * 1 / 4)}, "12 CPUs feed 2 GPUs, and only `bare` fits"


def test_a_resource_that_outlasts_the_cpus_starts_no_node():
    lots, interface = Random(1), "vpc.amazonaws.com/pod-eni"
    objects = [node(f"n{i}", 16, "64Gi", resources={interface: 38}) for i in range(40)]
    for i in range(150):
        size = lots.choice(["250m", "500m", 1, 2]), lots.choice(["1Gi", "2Gi", "4Gi", "8Gi"])
        objects.append(pod(f"p{i}", *size, resources={} if i % 10 else {interface: 1}))
    rig = rig_of(*objects)
    assert len(set(rig.run().values())) <= 11
    assert stranded(rig) == {interface: 0}


def test_a_small_pod_leaves_a_whole_node_for_a_large_one():
    rig = rig_of(gpu_node("whole"), gpu_node("broken"), gpu_node("taken"), job("large", 8, nodeName="taken"))
    rig.put(pod("filler", 24, nodeName="whole"), job("small", 1, 1, nodeName="broken"), job("next", 1, 1))
    assert rig.run() == {"next": "broken"}


def test_stranded_units_are_those_that_the_shapes_cannot_use():
    rig = rig_of(gpu_node("a"), gpu_node("b"), job("small", 2, 2, nodeName="a"))
    assert stranded(rig) == {GPU: 0}
    rig.put(job("large", 8, 8, nodeName="b"))
    assert stranded(rig) == {GPU: pytest.approx(6 * 8 / 10)}
    rig.drop("Pod", "default/large")
    rig.put(pod("hog", 58, nodeName="a"))
    assert stranded(rig) == {GPU: pytest.approx(2)}, "4 CPUs feed 4 of the 6 free GPUs"


def test_figures_say_what_the_pod_would_change():
    rig = rig_of(gpu_node("a"), node("b", 64), job("first", nodeName="a"), pod("web", 16, scheduler="other"))
    cluster = rig.engine.cluster
    rows = np.array([cluster.nodes.rows[name] for name in "ab"])
    figures = cluster.stranding.figures(rig.engine.pending["default/web"], rows)[GPU]
    assert np.array(figures) == pytest.approx(np.array([[7, 0], [0, 0], [2, 0]]))


def test_a_refused_pod_counts_once_until_it_is_deleted():
    rig = rig_of(gpu_node("a"), job("small", 2, 2, nodeName="a"), job("large", 8, 8))
    assert stranded(rig) == {GPU: 0}, "it has not been tried yet"
    for _ in range(3):
        rig.run(400)
        assert stranded(rig) == {GPU: pytest.approx(4.8)}
    assert len(rig.failures("large")) >= 3
    rig.drop("Pod", "default/large")
    assert stranded(rig) == {GPU: 0}


@pytest.mark.parametrize(
    "absurd",
    [
        job("x", 9),
        job("x", 10**18),
        job("x", cpu="50E"),
        pod("x", 60, resources={GPU: 8, "example.com/no": 1}),
    ],
)
def test_a_pod_that_no_node_could_hold_teaches_nothing(absurd):
    rig = rig_of(gpu_node("a"), absurd)
    rig.run()
    assert stranded(rig) == {GPU: 0}
    rig.put(job("small"))
    assert rig.run() == {"small": "a"}
    assert stranded(rig) == {GPU: 0}


def test_an_overcommitted_or_deleted_node_strands_nothing():
    rig = rig_of(gpu_node("a"), gpu_node("b"), job("one", 8, nodeName="a"), job("two", 2, nodeName="b"))
    rig.put(gpu_node("a", 6))
    rig.drop("Node", "b")
    rig.put(pod("web", 1))
    assert rig.run() == {"web": "a"}
    assert stranded(rig) == {GPU: 0}


def test_a_rare_large_shape_is_kept_among_many_small_ones():
    rig = rig_of(gpu_node("whole"), gpu_node("broken"), job("small", 1, 1, nodeName="broken"))
    for i in range(4 * MAX_SHAPES):
        rig.put(pod(f"p{i}", f"{2 ** (i % 12)}m", f"{2 ** (i // 12)}Ki", resources={GPU: 1}, nodeName="gone"))
    assert stranded(rig) == {GPU: 0}
    rig.put(job("large", 8, nodeName="gone"))
    assert stranded(rig)[GPU] > 0


@pytest.mark.parametrize("extra", [{}, {"example.com/unused": 1000}])
def test_with_no_such_resource_in_demand_it_packs_as_most_allocated(extra):
    lots = Random(1)
    objects = [
        node(f"n{i}", lots.choice([4, 16]), resources=extra, labels={ZONE: f"z{i % 3}"}) for i in range(30)
    ]
    for i in range(20):
        count = lots.randint(1, 9)
        objects += [controller(f"s{i}", count), *replicas(f"s{i}", count, cpu=lots.choice(["100m", "1"]))]
    assert rig_of(*objects).run() == Rig(policy(strategy="MostAllocated"), *objects).run()


@pytest.mark.parametrize("seed", range(6))
def test_a_restart_loses_nothing_and_asking_changes_nothing(seed):
    lots, resources = Random(seed), [GPU, "example.com/fpga"]

    def some_pod(name):
        wanted = {each: lots.choice([1, 2, 4]) for each in resources if lots.random() < 0.5}
        return pod(name, f"{lots.randint(100, 12000)}m", f"{lots.randint(1, 40)}Gi", resources=wanted)

    rig = rig_of()
    for i in range(10):
        offered = {each: lots.choice([0, 4, 8]) for each in resources}
        rig.put(node(f"n{i}", lots.choice([16, 64]), "256Gi", resources=offered))
    probes = [some_pod(f"probe{i}") for i in range(5)]
    for _ in range(120):
        name = f"p{lots.randrange(70)}"
        if ("Pod", f"default/{name}") in rig.objects and lots.random() < 0.5:
            rig.drop("Pod", f"default/{name}")
        else:
            rig.put(some_pod(name))
        rig.run()
        rig.verdict(lots.choice(probes))
    assert rig.engine.pending
    restarted = Rig(*reversed(rig.objects.values()))
    assert stranded(restarted) == pytest.approx(stranded(rig))
    assert [restarted.verdict(each) for each in probes[::-1]] == [rig.verdict(each) for each in probes][::-1]
    for kind, key in list(rig.objects):
        if kind == "Pod":
            rig.drop(kind, key)
    assert not rig.engine.cluster.shapes.tables()


def test_a_node_that_lists_thousands_of_resources_displaces_no_other_nodes_resource():
    odd = node("odd", 1, resources={f"a.example.com/r{i}": 1 for i in range(2000)})
    rig = rig_of(odd, gpu_node("gpu"), node("cpu", 64, "512Gi"), job("first"))
    rig.put(*(pod(f"web{i}", 4) for i in range(16)), pod("rare", resources={"a.example.com/r1999": 1}))
    bound = rig.run()
    assert {home for name, home in bound.items() if name.startswith("web")} == {"cpu"}
    assert bound["rare"] == "odd"
    assert len(stranded(rig)) == MAX_CHIEF
    assert GPU in stranded(rig)


@pytest.mark.parametrize("seed", range(5))
def test_a_nodes_loss_is_the_same_whichever_other_nodes_fit(seed):
    lots = Random(seed)
    rig = rig_of(*(gpu_node(f"g{i}", lots.choice([0, 2, 8, 8]), lots.choice([32, 64])) for i in range(40)))
    rig.put(*(job(f"j{i}", lots.choice([1, 1, 2, 8]), lots.randint(1, 24)) for i in range(50)))
    rig.run()
    rig.put(job("next", lots.choice([0, 1]), 12))
    cluster, candidate = rig.engine.cluster, rig.engine.pending["default/next"]
    rows = cluster.nodes.present.nonzero()[0]
    whole = cluster.stranding.loss(candidate, rows, bool)
    assert whole.stranded.any()
    for some in np.split(rows, 8):
        part = cluster.stranding.loss(candidate, some, bool)
        assert part.stranded == pytest.approx(whole.stranded[some])
        assert part.broken == pytest.approx(whole.broken[some])
