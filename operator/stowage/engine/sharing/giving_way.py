"""Letting another scheduler go first into room that both of us could give away.

When a pod ends, every scheduler that has a pod waiting sees the room at the same moment. The API server
accepts both bindings, and the kubelet rejects the second pod (kubernetes/kubernetes#72043). So where a rival
could take the room that we have chosen, and not both would fit, our pod keeps the room in memory and its
binding waits. Our other pods go on being placed meanwhile. The wait ends in one of four ways:

- The rival lands there. Our pod has lost the room, and is judged again.
- The rivals have all been bound elsewhere, or deleted.
- A hold on the node comes into force, which `precedence` asks for if our pod has that.
- `PATIENCE` runs out. Rivals whose scheduler has done nothing in that time are ignored from then on.
"""

from collections import Counter
from functools import partial
from itertools import islice

import msgspec

from stowage.engine.cycle import feasible
from stowage.engine.effort import in_one_turn
from stowage.engine.sharing.holds import Holds, has_hard_taint
from stowage.engine.sharing.precedence import Precedence
from stowage.engine.sharing.rivals import RivalGroup, Rivals
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_SPEC
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Observation, Permit, Until
from stowage.state.census import Match
from stowage.state.cluster import Cluster
from stowage.state.nodes import Slot

PATIENCE = 2.0
"""Seconds. kube-scheduler binds a pod within milliseconds of seeing room for it, unless it has a backlog."""
_MOST_GROUPS = 16
"""How many groups of rivals are weighed for one decision."""


class _Contest(msgspec.Struct):
    """One node's free room, which some of our pods and some rivals want."""

    slot: Slot
    rivals: dict[RivalGroup, int]
    """Each with the number of its departures when the contest began."""
    deadline: float
    waiting: int = 0
    lost: bool = False


class GivingWay:
    def __init__(
        self, cluster: Cluster, rivals: Rivals, holds: Holds, precedence: Precedence, tasks: Tasks
    ) -> None:
        self._cluster, self._tasks = cluster, tasks
        self._rivals, self._holds, self._precedence = rivals, holds, precedence
        self._stock = Profile("", DEFAULT_SPEC, cluster)
        """What we take any other scheduler's filters to be."""
        self._contests: dict[str, _Contest] = {}

    def before_binding(self, pod: Pod, node: str) -> Permit | None:
        """What the pod must wait for on the chosen node, if anything. Ask before it takes its room."""
        if self._precedence.has_waited_enough(pod):
            return None
        contest = self._contests.get(node)
        if contest is None or contest.lost:
            row = self._cluster.nodes.rows[node]
            contenders = self.contenders(pod, node, is_held=self._holds.in_force(node))
            rivals = {group: group.departures for group in contenders}
            if not rivals:
                return None
            contest = _Contest(self._cluster.nodes.slots[row], rivals, self._tasks.now + PATIENCE)
        return self._wait(pod, node, contest)

    def contenders(self, pod: Pod, node: str, *, is_held: bool) -> list[RivalGroup]:
        """The rivals that could be bound to the node now, if the pod would not fit beside them."""
        row = self._cluster.nodes.rows[node]
        fitting = self._rivals.fitting(row, self._tasks.now)
        if is_held:
            fitting = (group for group in fitting if group.passes_holds)
        groups = list(islice(fitting, _MOST_GROUPS))
        if not self._crowd_out(groups, pod, row):
            return []
        groups = [group for group in groups if self._passes_filters(group.example, node)]
        return groups if self._crowd_out(groups, pod, row) else []

    def _crowd_out(self, groups: list[RivalGroup], pod: Pod, row: int) -> bool:
        """The node may get any one of the rivals, or its share of them all."""
        largest: Counter[str] = Counter()
        share: dict[str, float] = dict.fromkeys(self._rivals.requests_of(pod), 0)
        for group in groups:
            rival, expected = group.example, self._rivals.expected_on(group, row, self._tasks.now)
            if self._exclude_each_other(pod, rival):
                return True
            for resource in share.keys() & rival.demand.requests.keys():
                largest[resource] = max(largest[resource], rival.demand.requests[resource])
                share[resource] += expected * rival.demand.requests[resource]
        slot, requests = self._cluster.nodes.slots[row], pod.demand.requests
        return any(
            requests[resource] + max(amount, share[resource]) > slot.free(resource)
            for resource, amount in largest.items()
        )

    def _exclude_each_other(self, pod: Pod, rival: Pod) -> bool:
        """Whatever room there is: by a host port, by anti-affinity, or because both may choose one device."""
        census = self._cluster.pods.census
        return (
            any(port.clashes(theirs) for port in pod.demand.ports for theirs in rival.demand.ports)
            or all(map(self._cluster.devices.may_need_devices, (pod, rival)))
            or any(
                census.matches(Match((term.query,), with_terminating=True), second)
                for first, second in ((pod, rival), (rival, pod))
                for term in first.rules.anti_affinity
            )
        )

    def _passes_filters(self, rival: Pod, node: str) -> bool:
        try:
            among = self._cluster.matching.named((node,))
            passing = partial(feasible, self._cluster, self._stock, rival, among)
            return bool(in_one_turn(self._cluster, passing, otherwise=among).any())
        except Rejected:
            return False
        except Unevaluable:
            return True

    def _wait(self, pod: Pod, node: str, contest: _Contest) -> Permit:
        rivals = contest.rivals
        can_be_held_off = not any(group.passes_holds for group in rivals)
        is_our_concern = all(group.example.priority <= pod.priority for group in rivals)
        # The pod has taken its room by now. A resource that is short already is one that its policy ignores.
        checked = [name for name in pod.demand.requests if contest.slot.free(name) >= 0]

        def is_over() -> bool:
            contest.lost = contest.lost or any(contest.slot.free(name) < 0 for name in checked)
            held_off = can_be_held_off and self._holds.in_force(node)
            return contest.lost or held_off or not any(group.pods for group in rivals)

        self._contests[node] = contest
        contest.waiting += 1
        try:
            if can_be_held_off and is_our_concern:
                self._precedence.contests(pod, node, list(rivals))
            in_time = yield Until(is_over, contest.deadline - self._tasks.now)
        finally:
            contest.waiting -= 1
            if not contest.waiting and self._contests.get(node) is contest:
                del self._contests[node]
        if not in_time:
            is_tainted = has_hard_taint(contest.slot.node)
            for group, departures in rivals.items():
                if group.departures == departures and (group.passes_holds or not is_tainted):
                    self._rivals.ignore(group, self._tasks.now)
        elif contest.lost and is_our_concern:
            self._precedence.lost(pod, node)
        result = "lost" if contest.lost else "kept" if in_time else "timeout"
        yield Observation("stowage_gave_way_total", 1, (result,))
        return not contest.lost
