"""Small clusters on which ranking by fullness wastes nodes, through the commands that users run."""

import json
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from stowage.cli.main import main


def run(command, name, *args):
    path = Path(__file__).with_name("inputs") / f"{name}.yaml"
    result = CliRunner().invoke(main, [command, "-f", str(path), *args], catch_exceptions=False)
    return result.stdout


def homes(name, prefix):
    placements = json.loads(run("simulate", name, "-o", "json"))["placements"]
    return Counter(node for key, node in placements.items() if key.startswith(f"default/{prefix}"))


def test_a_large_node_in_use_comes_before_small_empty_ones():
    assert homes("mixed-sizes-starts-empty-nodes", "w") == {"large": 8}


def test_terminating_pods_draw_no_pod_to_their_node():
    assert homes("terminating-pods-attract", "new") == {"keeper": 2}


def test_an_odd_replica_breaks_no_whole_gpu_node():
    assert sorted(homes("gpu-replicas-break-whole-nodes", "infer").values()) == [3, 4]


def test_a_virtual_node_is_not_a_zone():
    placed = homes("virtual-node-as-a-zone", "web")
    assert placed.total() == 6
    assert "virt" not in placed


def test_soft_spreading_takes_only_the_nodes_that_meet_max_skew():
    assert list(homes("soft-spread-ignores-maxskew", "infer").values()) == [2, 2, 2, 2]


def test_a_new_revision_does_not_avoid_the_old_and_explain_gives_each_nodes_role():
    name = "soft-anti-affinity-rollout"
    answer = json.loads(run("explain", name, "-o", "json"))["pods"]["default/web-new-0"]
    assert answer["node"] != "empty"
    assert answer["packing"]["empty"] == {"role": "empty", "hourlyCost": 0.768, "staysAnyway": False}
    assert sorted(each["role"] for each in answer["packing"].values()) == ["empty", "kept", "kept", "spare"]
    assert "kept nodes" in " ".join(run("explain", name).split())
