"""Runs a repack again until every pod that runs today still has a node.

Placing pods anew, one at a time, can leave none for a pod that has one today. In a cluster that pod would
simply stay. So it is left where it is and the run is repeated, with more pods left in place each time.
"""

from collections.abc import Callable

from stowage.offline.policy_choice import PolicySet
from stowage.offline.simulation.repack import Repack
from stowage.offline.simulation.run import Outcome, Run, Scenario

_ROUNDS_BY_POD = 2
_ROUNDS_BY_NODE = 3
"""In these later rounds, all pods on a displaced pod's node stay. After them, no pod is placed anew."""


def play(scenario: Scenario, policies: PolicySet, label: str, on_arrival: Callable[[], None]) -> Outcome:
    """`on_arrival` is called for the first round only."""
    outcome = Run(scenario, policies).play(label, on_arrival)
    homes = {item.record.key: item.record.node_name for item in scenario.moving}
    staying: set[str] = set()
    rounds = 0
    while outcome.displaced:
        rounds += 1
        if rounds <= _ROUNDS_BY_POD:
            staying.update(outcome.displaced)
        elif rounds <= _ROUNDS_BY_POD + _ROUNDS_BY_NODE:
            nodes = {homes[key] for key in outcome.displaced}
            staying.update(key for key, node in homes.items() if node in nodes)
        else:
            staying.update(homes)
        outcome = Run(_without(scenario, staying), policies).play(label, lambda: None)
    outcome.stayed = sorted(staying)
    outcome.placements = {key: homes[key] for key in outcome.stayed} | outcome.placements
    return outcome


def _without(scenario: Scenario, staying: set[str]) -> Scenario:
    moving = [item for item in scenario.moving if item.record.key not in staying]
    arrivals = [each for each in scenario.arrivals if each.pod.record.key not in staying]
    return scenario._replace(repack=Repack(moving, {}), arrivals=arrivals)
