"""What every attempt at a plan starts from: the nodes that could be emptied, and those that take pods."""

from collections.abc import Generator

import numpy as np

from stowage.engine.planning.candidates import Candidate, examine
from stowage.engine.planning.commitments import (
    keep_promised_room,
    keep_room_for_pending_pods,
    make_moves_under_way,
)
from stowage.engine.planning.movability import can_receive
from stowage.engine.planning.pausing import in_slices
from stowage.engine.planning.plan import Blocker, Options
from stowage.engine.planning.targets import Targets
from stowage.engine.planning.total_demand import TotalDemand
from stowage.model.meta import Owner
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster
from stowage.state.costs import Costs

RECEIVES = Blocker("receives-pods", "", "takes pods from the nodes that are freed")


class Survey:
    """`cluster` is the planner's own copy. The fields are complete once `take` has run to its end."""

    targets: Targets

    def __init__(self, cluster: Cluster, options: Options) -> None:
        self.cluster, self.options = cluster, options
        self.hourly = Costs(cluster.nodes, options.prices).hourly()
        self.in_use: Mask = cluster.replicas.in_use() & cluster.nodes.present
        """The rows that are in use today, before any move."""
        self.receivers: Mask = np.zeros(len(cluster.nodes), dtype=np.bool_)
        """The rows that may receive pods."""
        self.profiles: dict[str, Profile] = {}
        self.demand = TotalDemand(cluster)
        self.candidates: list[Candidate] = []
        """In the order in which they are tried: those with the fewest pods for their cost come first."""
        self.blocked: dict[int, list[Blocker]] = {}
        """The rows in use that are not candidates."""
        self.too_costly: dict[tuple[str, Owner | None], Blocker] = {}
        """By namespace and controller, the workloads that an attempt has found too costly to judge."""

    def take(self) -> Generator[None, None, None]:
        cluster, options = self.cluster, self.options
        for name, spec in options.policies.items():
            yield
            self.profiles[name] = Profile(name, spec, cluster)
        nodes = [(row, slot.node) for row, slot in enumerate(cluster.nodes.slots) if slot.node]
        for some in in_slices(nodes):
            yield
            for row, node in some:
                self.receivers[row] = can_receive(node) and options.may_receive(node)
        being_emptied, being_filled = yield from make_moves_under_way(cluster, options.under_way)
        self.receivers &= ~being_emptied
        yield from keep_promised_room(cluster)
        yield from keep_room_for_pending_pods(cluster, self.profiles, self.receivers & self.in_use)
        in_use = cluster.replicas.in_use()
        for row, node in nodes:
            if in_use[row]:
                yield
                found = [RECEIVES] if being_filled[row] else examine(cluster, options, node)
                if isinstance(found, Candidate):
                    self.candidates.append(found)
                    self.demand.add(found)
                else:
                    self.blocked[row] = found
        yield from self._sort_candidates()

    def _sort_candidates(self) -> Generator[None, None, None]:
        self.targets, slots = Targets(self.cluster, self.demand.requests), self.cluster.nodes.slots
        for candidate in self.candidates:
            yield
            candidate.pods.sort(key=self.targets.hardest_first)
        self.candidates.sort(key=lambda it: (len(it.pods) / self.hourly[it.row], slots[it.row].name))
