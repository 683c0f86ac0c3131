"""Runs a repack again until every pod that runs today still has a node.

Placing pods anew, one at a time, can leave none for a pod that has one today. In a cluster that pod would
simply stay. So it is left where it is and the run is repeated, with more pods left in place each time.
The pending pods come only after the last round, so a pod that one of them evicts causes no further round.
"""

from collections.abc import Callable

from stowage.offline.policy_choice import PolicySet
from stowage.offline.simulation.run import Outcome, Run, Scenario

_ROUNDS_BY_POD = 2
_ROUNDS_BY_NODE = 3
"""In these later rounds, all pods on a displaced pod's node stay. After them, no pod is placed anew."""


def play(scenario: Scenario, policies: PolicySet, label: str, on_arrival: Callable[[], None]) -> Outcome:
    """`on_arrival` is called once for each pod, however many rounds there are."""
    homes = {item.record.key: item.record.node_name for item in scenario.moving}
    staying: set[str] = set()
    run = Run(scenario, policies, staying)
    displaced, rounds = run.place_running(on_arrival), 0
    while displaced:
        rounds += 1
        if rounds <= _ROUNDS_BY_POD:
            staying.update(displaced)
        elif rounds <= _ROUNDS_BY_POD + _ROUNDS_BY_NODE:
            nodes = {homes[key] for key in displaced}
            staying.update(key for key, node in homes.items() if node in nodes)
        else:
            staying.update(homes)
        run = Run(scenario, policies, staying)
        displaced = run.place_running(lambda: None)
    run.place_pending(on_arrival)
    return run.outcome(label)
