"""Each example is applied as a user would, and does what its comment says."""

from collections import Counter

import pytest

from testbed import ROOT, condition, node, pod, wait_bound, wait_for

POOL = "example.com/pool"


@pytest.fixture
def apply(cluster, operator):
    def apply_example(file, name):
        operator.sync()
        cluster.kubectl("apply", "-f", ROOT / "examples" / file)
        wait_for(
            lambda: condition(cluster.api.get("SchedulingPolicy", name), "Ready").get("status") == "True"
        )

    return apply_example


def place(api, scheduler, count, **requests):
    names = [
        api.create(pod(f"p{n}", scheduler=scheduler, **requests))["metadata"]["name"] for n in range(count)
    ]
    return Counter(wait_bound(api, name) for name in names)


def test_every_example_is_tested_here():
    source = (ROOT / "e2e" / "test_examples.py").read_text()
    assert [path.name for path in (ROOT / "examples").glob("*.yaml") if f'"{path.name}"' not in source] == []


@pytest.mark.parametrize(
    ("file", "name", "counts"),
    [("pack.yaml", "pack", [3]), ("default.yaml", "stowage", [3]), ("spread.yaml", "spread", [1] * 3)],
)
def test_pack_and_spread(api, apply, file, name, counts):
    api.create_all(node(letter) for letter in "abc")
    apply(file, name)
    assert list(place(api, name, 3, cpu="1", memory="4Gi").values()) == counts


def test_gpu_nodes_keep_their_cpu_for_gpu_pods(api, apply):
    api.create_all([node("gpus", resources={"nvidia.com/gpu": 4}), node("plain")])
    api.create(pod("training", cpu="1", memory="4Gi", resources={"nvidia.com/gpu": 1}, nodeName="gpus"))
    apply("gpu.yaml", "gpu")
    assert place(api, "gpu", 3, cpu="1", memory="4Gi") == {"plain": 3}


def test_the_shape_fills_nodes_to_four_fifths(api, apply):
    api.create_all(node(letter, resources={"example.com/fpga": 5}) for letter in "abc")
    apply("extended-resource-shape.yaml", "fpga")
    assert list(place(api, "fpga", 8, resources={"example.com/fpga": 1}).values()) == [4, 4]


def test_a_node_pool_holds_its_policys_pods(api, apply):
    taint = {"key": POOL, "value": "batch", "effect": "NoSchedule"}
    api.create_all([node("pooled", labels={POOL: "batch"}, taints=[taint]), node("shared")])
    api.create(pod("ballast", cpu="2", memory="8Gi", nodeName="shared"))
    apply("node-pool.yaml", "batch")
    assert wait_bound(api, "in-the-pool") == "pooled"
    assert place(api, "batch", 1, cpu="1", tolerations=[{"operator": "Exists"}]) == {"pooled": 1}
