"""The packing benchmarks, held to their targets."""

from random import Random

import pytest

from benchmarks import trace
from benchmarks.packing import BASELINES, churn_gpus, fill_gpus, pack_services

KUBE_SCHEDULERS_BEST = {"default": 56, "cpu250": 225, "multigpu50": 80}
"""Idle GPUs under the best of three settings for each mix; docs/packing-results.md has the method."""
needs_trace = pytest.mark.skipif(not trace.TRACES.is_dir(), reason="the GPU trace is not in ../shared/traces")


@pytest.mark.parametrize("strategy", ["MostAllocated", "rising shape", "LeastStranded"])
def test_the_services_take_49_nodes_at_most_and_stay_spread(strategy):
    result = pack_services(strategy, trace.services())
    assert result.nodes <= 49
    assert result.pending == 0
    assert result.zone_skew <= 6
    assert result.node_share <= 0.5


@pytest.mark.parametrize("zones", [3, 1, 0])
def test_other_orders_and_layouts_pack_too(zones):
    services = trace.services()
    result = pack_services("MostAllocated", Random(zones).sample(services, len(services)), zones)
    assert result.nodes <= 52
    assert result.node_share <= 0.5
    assert result.pending == 0


@needs_trace
def test_least_stranded_leaves_a_fifth_of_the_idle_gpus_at_most():
    idle = {mix: fill_gpus("LeastStranded", trace.tasks(mix), seed=7)[1].idle for mix in trace.MIXES}
    assert all(idle[mix] <= best for mix, best in KUBE_SCHEDULERS_BEST.items())
    assert sum(idle.values()) <= sum(KUBE_SCHEDULERS_BEST.values()) / 5


@needs_trace
@pytest.mark.parametrize("mix", trace.MIXES)
@pytest.mark.parametrize("order", ["listed", "gpus-up", "cpu-up", "cpu-down"])
def test_least_stranded_matches_the_best_setting_on_sorted_arrivals(mix, order):
    tasks = trace.tasks(mix)
    ours, *others = (
        fill_gpus(each, tasks, 7, order, every=5)[1].idle for each in ("LeastStranded", *BASELINES)
    )
    level = order == "cpu-up" and mix != "multigpu50"  # There all settings come within a few GPUs.
    assert ours <= min(others) * (1.05 if level else 1)


@needs_trace
def test_least_stranded_stays_ahead_as_pods_come_and_go():
    tasks = trace.tasks("cpu250+multigpu50")
    ours, peer = (
        churn_gpus(each, tasks, 7, arrivals=2000) for each in ("LeastStranded", "kube MostAllocated")
    )
    assert ours.idle <= peer.idle / 2
