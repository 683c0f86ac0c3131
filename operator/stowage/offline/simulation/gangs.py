"""What became of each gang in a simulation."""

from collections import Counter

import msgspec

from stowage.model.gangs import GangId
from stowage.model.node import NODES
from stowage.model.pod import Pod
from stowage.model.pod_groups import POD_GROUPS
from stowage.offline.simulation.run import Outcome, Scenario


class GangOutcome(msgspec.Struct, omit_defaults=True):
    name: str
    members: int
    """Those that were to be placed."""
    placed: int
    domains: dict[str, dict[str, int]]
    """For each of the gang's topology labels, how many of the placed members are in each domain."""
    message: str = ""
    """Why it waits, if no member was placed."""


def gangs_of(scenario: Scenario, outcome: Outcome) -> list[GangOutcome]:
    members: dict[GangId, list[Pod]] = {}
    for arrival in scenario.arrivals:
        pod: Pod = arrival.pod.record
        if pod.gang:
            members.setdefault(pod.gang.id, []).append(pod)
    return [_outcome(scenario, outcome, gang_id, pods) for gang_id, pods in members.items()]


def _outcome(scenario: Scenario, outcome: Outcome, gang_id: GangId, members: list[Pod]) -> GangOutcome:
    items = scenario.inventory.items
    nodes = [items[NODES][name].record for pod in members if (name := outcome.placements[pod.key])]
    topologies = [pod.gang.topology for pod in members if pod.gang]
    if gang_id.source in POD_GROUPS and (group := items[POD_GROUPS[gang_id.source]].get(gang_id.key)):
        topologies.append(group.record.topology)
    labels = dict.fromkeys(
        label for each in topologies for label in (each.required, *each.preferred) if label
    )
    domains = {
        label: dict(Counter(node.labels[label] for node in nodes if label in node.labels)) for label in labels
    }
    return GangOutcome(
        gang_id.key, len(members), len(nodes), domains, "" if nodes else outcome.unplaced[members[0].key]
    )
