"""Holding nodes for our pods that have precedence over rivals, so that giving way does not starve them.

A pod has precedence when it outranks the rivals, or has lost room to them twice. The other scheduler takes
freed room faster than a taint can be written, so a node has to be held *before* a pod ends there. Each time
that such a pod loses room, one more node is therefore held. The held nodes serve all of our pods alike, which
keeps the writes few.
"""

from functools import partial
from itertools import islice

import msgspec
import numpy as np

from stowage.engine.cycle import feasible
from stowage.engine.effort import SHORT_TURN, in_one_turn
from stowage.engine.sharing.holds import Holds
from stowage.engine.sharing.rivals import RivalGroup, Rivals
from stowage.engine.tasks import Tasks
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Sleep, Task
from stowage.state.cluster import Cluster
from stowage.state.holds import Hold
from stowage.state.overlay import Without

_OWNER = "pods that have precedence"
_LOSSES = 2
"""How often a pod lets rivals of its own priority go first."""
_MOST_BEFORE_A_LOSS = 8
"""How many nodes are held for pods that outrank the rivals and have lost nothing yet."""
_IDLE = 15.0
"""Seconds for which a held node may keep a rival from room that none of our pods takes."""
_UNHELPED = 10.0
"""Seconds after which a pod that has precedence stops giving way, if no node can be held for it."""
_REVIEW = 0.5
_MOST_WEIGHED = 32
"""How many nodes are weighed for one hold, and how many pods for keeping one."""


class _Standing(msgspec.Struct):
    """What is remembered of a pod that has met rivals."""

    outranks: bool = False
    """It has a higher priority than the rivals, and so has precedence until it is bound."""
    losses: int = 0
    wants_hold: bool = False
    """A node is to be held when the pod next fits nowhere."""
    lost_on: str = ""
    unhelped_since: float | None = None
    """When it first lost room that no hold could make up for."""


class _HeldNode(msgspec.Struct):
    used: float
    """When the hold began, or one of our pods last got room there."""
    idle_since: float | None = None


class Precedence:
    def __init__(self, cluster: Cluster, rivals: Rivals, holds: Holds, tasks: Tasks) -> None:
        self._cluster, self._nodes = cluster, cluster.nodes
        self._rivals, self._holds, self._tasks = rivals, holds, tasks
        self._standings: dict[str, _Standing] = {}
        self._preceding: dict[str, None] = {}
        """The keys of the pods that have precedence."""
        self._held: dict[str, _HeldNode] = {}
        self._reviewing = False
        cluster.feed.pending_changed.react(self._pending_changed)

    def has_waited_enough(self, pod: Pod) -> bool:
        """Whether the pod must take its chance in a race, because no hold can get it room."""
        standing = self._standings.get(pod.key)
        return bool(
            standing
            and standing.unhelped_since is not None
            and self._tasks.now > standing.unhelped_since + _UNHELPED
        )

    def contests(self, pod: Pod, node: str, rivals: list[RivalGroup]) -> None:
        """Rivals of no higher priority want the pod's room. Hold the node if the pod has precedence."""
        if all(group.example.priority < pod.priority for group in rivals):
            self._standings.setdefault(pod.key, _Standing()).outranks = True
            self._preceding[pod.key] = None
        # A scheduler that has been trying its pods will have taken the room before the taint is written.
        if (
            pod.key in self._preceding
            and self._holds.spare > 0
            and not any(group.is_tried for group in rivals)
        ):
            self._hold(node, pod)

    def lost(self, pod: Pod, node: str) -> None:
        """A rival of no higher priority has taken the room that the pod waited for."""
        standing = self._standings.setdefault(pod.key, _Standing())
        standing.losses, standing.lost_on = standing.losses + 1, node
        if standing.losses >= _LOSSES or pod.key in self._preceding:
            self._preceding[pod.key] = None
            standing.wants_hold = True

    def placed(self, pod: Pod, node: str) -> None:
        """The pod has been given room on the node. On a held node, that uses up one pod's precedence.

        It may be another pod's, since the queue decides which of our pods goes first. Otherwise the hold
        would last for as long as we have pods, and the other scheduler would starve instead.
        """
        if held := self._held.get(node):
            held.used, pending = self._tasks.now, self._cluster.pending
            if pod.key not in self._preceding:
                equals = (key for key in self._preceding if pending[key].priority == pod.priority)
                self._preceding.pop(
                    next((key for key in equals if not self._standings[key].outranks), ""), None
                )

    def refused(self, pod: Pod, profile: Profile) -> None:
        """The pod fits nowhere, and is not about to preempt. Hold a node for it if it has precedence."""
        standing = self._standings.get(pod.key)
        if standing and standing.wants_hold:
            standing.wants_hold = False
            self._hold_another(pod, profile, standing)
        elif standing is None and self._rivals.any_below(pod.priority):
            self._hold_ahead(pod, profile)

    def _hold_ahead(self, pod: Pod, profile: Profile) -> None:
        if self._holds.spare > 0 and len(self._held) < _MOST_BEFORE_A_LOSS:
            standing = self._standings[pod.key] = _Standing()
            if node := self._choose(pod, profile, "", pod.priority - 1):
                standing.outranks = True
                self._preceding[pod.key] = None
                self._hold(node, pod)

    def _hold_another(self, pod: Pod, profile: Profile, standing: _Standing) -> None:
        hosts, rows = self._rivals.hosts(pod), self._nodes.rows
        serving = [name for name in self._held if self._nodes.get(name) and hosts[rows[name]]]
        node = self._choose(pod, profile, standing.lost_on, pod.priority)
        if node and (self._holds.spare > 0 or self._give_up_one(serving)):
            self._hold(node, pod)
        if any(name and not self._holds.is_refused(name) for name in (node, *serving)):
            standing.unhelped_since = None
        elif standing.unhelped_since is None:
            standing.unhelped_since = self._tasks.now

    def _give_up_one(self, serving: list[str]) -> bool:
        """At the limit, end the least used hold, unless one that could serve the pod has just been used."""
        if not self._held or self._holds.queued:
            return False
        least_used = min(self._held, key=lambda name: self._held[name].used)
        if any(self._tasks.now < self._held[name].used + _IDLE for name in (least_used, *serving)):
            return False
        self._release(least_used)
        return True

    def _choose(self, pod: Pod, profile: Profile, lost_on: str, highest_rival: int) -> str:
        """The node, not yet held, on which room for the pod is likeliest to come free.

        That is one where a pod is terminating. Failing that, a pod has just ended where the room was lost,
        and others may follow; unless the rival that took its place is the only pod there that could.
        """
        slots = self._nodes.slots

        def promise(row: int) -> tuple[bool, bool, int]:
            pods = [other for other in slots[row].pods.values() if not other.stays_with_node]
            return (
                any(other.terminating for other in pods),
                slots[row].name == lost_on and len(pods) > 1,
                len(pods),
            )

        hosts = self._rivals.hosts(pod) > self._cluster.matching.named(tuple(self._held))
        rows = hosts.nonzero()[0]
        if not len(rows):
            return ""
        # Of a large cluster, weigh the nodes that are nearest to having the room.
        nearness = [
            self._nodes.resource(name).free[rows] / float(it)
            for name, it in self._rivals.requests_of(pod).items()
        ]
        weighed: list[int] = rows[(-np.min(nearness, axis=0)).argsort(kind="stable")[:_MOST_WEIGHED]].tolist()
        if (lost_row := self._nodes.rows.get(lost_on)) is not None and hosts[lost_row]:
            weighed.append(lost_row)
        for row in sorted(weighed, key=promise, reverse=True):
            if self._is_worth_holding(row, highest_rival) and self._could_make_room(pod, profile, row):
                return slots[row].name
        return ""

    def _is_worth_holding(self, row: int, highest_rival: int) -> bool:
        """Whether rivals wait for the node, and none of them has a better right to it."""
        priorities = [group.example.priority for group in self._rivals.waiting_for(row, self._tasks.now)]
        return bool(priorities) and max(priorities) <= highest_rival

    def _could_make_room(self, pod: Pod, profile: Profile, row: int) -> bool:
        """Whether the pod would fit if the node's pods ended, which a missing volume or zone may rule out."""
        slot = self._nodes.slots[row]
        ending = Without(
            len(self._nodes), row, [each for each in slot.pods.values() if not each.stays_with_node]
        )
        among = self._cluster.matching.named((slot.name,))
        try:
            passing = partial(feasible, self._cluster, profile, pod, among, victims=ending)
            return bool(in_one_turn(self._cluster, passing, otherwise=among, allowance=SHORT_TURN / 4).any())
        except (Rejected, Unevaluable):
            return False

    def _hold(self, node: str, pod: Pod) -> None:
        self._holds.put(node, _OWNER, Hold(Purpose.WAITING_POD, pod.priority))
        self._held.setdefault(node, _HeldNode(self._tasks.now))
        if not self._reviewing:
            self._reviewing = True
            self._tasks.start(self._review_while_held())

    def _release(self, node: str) -> None:
        self._holds.release(node, _OWNER)
        del self._held[node]

    def _review_while_held(self) -> Task:
        try:
            while self._held:
                yield Sleep(_REVIEW)
                self._review()
        finally:
            self._reviewing = False

    def _review(self) -> None:
        preceding = [self._cluster.pending[key] for key in self._preceding]
        unlike = {(pod.priority, pod.rules, *pod.demand.requests.items()): pod for pod in preceding}
        hosts = [(pod.priority, self._rivals.hosts(pod)) for pod in islice(unlike.values(), _MOST_WEIGHED)]
        for name in list(self._held):
            if not self._holds.has(name, _OWNER) or not self._nodes.get(name):
                self._release(name)
                continue
            row = self._nodes.rows[name]
            priority = max((priority for priority, rows in hosts if rows[row]), default=None)
            if priority is None or not self._is_worth_holding(row, priority) or self._lies_idle(name, row):
                self._release(name)
        # A preemption that waits for its hold goes before these.
        waiting = [name for name in self._holds.queued if name not in self._held]
        for name in sorted(self._held, key=lambda name: self._held[name].used)[: len(waiting)]:
            self._release(name)

    def _lies_idle(self, name: str, row: int) -> bool:
        held, now = self._held[name], self._tasks.now
        if not any(self._rivals.fitting(row, now)):
            held.idle_since = None
        elif held.idle_since is None:
            held.idle_since = now
        return held.idle_since is not None and now > max(held.idle_since, held.used) + _IDLE

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new is None and self._standings.pop(old.key, None):
            self._preceding.pop(old.key, None)
