"""The rollout benchmark, held near its figures."""

import statistics

from benchmarks import clusters, fleets
from benchmarks.rollouts import Model


def after_two_rollouts(strategy, objects):
    model = Model(strategy, objects)
    model.play("rollout")
    return model.play("rollout")


def test_two_rollouts_make_most_of_the_possible_saving():
    strategies = ["MostAllocated", "LeastStranded", "rising shape", "MostAllocated"]
    shares = list(map(after_two_rollouts, strategies, map(clusters.load, clusters.NAMES)))
    assert statistics.mean(shares) >= 0.85


def test_it_beats_kube_schedulers_best_setting_on_other_node_types():
    objects = fleets.generate("shapes", 7)
    assert after_two_rollouts("MostAllocated", objects) >= after_two_rollouts("kube tuned", objects) + 0.05
