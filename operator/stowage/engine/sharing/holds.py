"""Holding a node against other schedulers, for whichever part of the engine needs that.

An owner puts a hold on a node, and releases it. A node has our taint exactly while some hold calls for it:
every change is compared with the holds afresh, so a taint that an earlier leader left, or a write that lands
late, is put right like any other difference. Nothing is written outside `refresh`, which a standby never
calls.

Another scheduler learns of a taint through a watch of its own, and may have bindings on their way by then. So
a hold is *in force* only once our watch has shown the taint for a moment. For the same reason the taint stays
a moment after the last hold, until that scheduler has seen the pod that we bound there.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

import msgspec

from stowage.engine.sharing.rivals import Rivals
from stowage.engine.sharing.taints import Taints, shows
from stowage.engine.tasks import Tasks
from stowage.model.holds import Purpose
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.plugins.steps import Step, Until
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster
from stowage.state.holds import Hold

SETTLING = 0.25
"""Seconds from our watch showing a taint until the hold is in force."""
_LINGERING = 0.5
"""Seconds for which a taint outlasts the hold for a pod or a gang. The next such hold then needs no write."""
_UNCLAIMED = 10.0
"""Seconds for which a taint that we find on a node waits for an owner to take it over."""
_LONGEST = {Purpose.WAITING_POD: 300.0, Purpose.EMPTIED: 3600.0}
_FOR_ARRIVALS = Purpose.WAITING_POD, Purpose.WAITING_GANG
_EARLIER_LEADER = "an earlier leader"


class _HeldNode(msgspec.Struct):
    expiries: dict[str, float] = msgspec.field(default_factory=dict)
    """By owner."""
    wanted: Purpose | None = None
    """The taint that the holds called for when they were last looked at."""
    taint_stays_until: float = -math.inf
    """Until then, a taint that no hold calls for is left on."""
    settles_at: float = math.inf
    """Infinite while the watch shows no hard taint."""
    alarm: float = math.inf


def _is_hard(purpose: Purpose | None) -> bool:
    return purpose is not None and purpose.effect == "NoSchedule"


def has_hard_taint(node: Node | None) -> bool:
    return node is not None and _is_hard(node.hold)


class Holds:
    def __init__(self, cluster: Cluster, rivals: Rivals, tasks: Tasks, *, alone: bool) -> None:
        """If we are `alone`, every hold is in force with no taint."""
        self._nodes, self._held, self._rivals = cluster.nodes, cluster.held, rivals
        self._tasks, self._alone = tasks, alone
        self._states: dict[str, _HeldNode] = {}
        """Every node that has a hold, our taint, or a write that we are waiting for."""
        self._stale: dict[str, None] = {}
        self._alarms: list[tuple[float, str]] = []
        self._taints = Taints(tasks, self._touch)
        self._for_pods: set[str] = set()
        """The nodes that count against the limit on holds for waiting pods."""
        self.queued: dict[str, None] = {}
        """The nodes whose holds wait until that limit allows them."""
        self._on_demand: set[str] = set()
        """The nodes with a hold that calls for a taint only while rivals wait."""
        self._rivals_version = rivals.version
        self._closed = False
        cluster.feed.node_changed.react(self._node_changed)
        cluster.feed.pod_counted.react(self._pod_counted)

    def put(self, node: str, owner: str, hold: Hold) -> None:
        """Hold the node until `release`. A hold may end sooner by itself, which `has` tells."""
        if self._held.get(node, owner) != hold and self._nodes.get(node):
            self._held.put(node, owner, hold)
            expiry = self._tasks.now + _LONGEST.get(hold.purpose, math.inf)
            self._states.setdefault(node, _HeldNode()).expiries[owner] = expiry
            self._touch(node)

    def release(self, node: str, owner: str) -> None:
        if self.has(node, owner):
            self._held.release(node, owner)
            del self._states[node].expiries[owner]
            self._touch(node)

    def has(self, node: str, owner: str) -> bool:
        return self._held.get(node, owner) is not None

    def in_force(self, node: str) -> bool:
        """Whether the node is held, and every other scheduler has had the time to see that."""
        if self._alone:
            return True
        state = self._states.get(node)
        return bool(state and state.wanted and state.settles_at <= self._tasks.now)

    def wait(
        self, node: str, timeout: float, wanted: Callable[[], bool] = lambda: True
    ) -> Generator[Step, Any, bool]:
        """Returns whether the node is safe from other schedulers: its hold is in force, or needs no taint.

        It returns False at once if the hold has ended, the API server refuses the taint, or the caller has
        no longer `wanted` it.
        """

        def is_decided() -> bool:
            state = self._states.get(node)
            is_coming = node in self._stale or node in self.queued or bool(state and state.wanted)
            return self.in_force(node) or self.is_refused(node) or not is_coming or not wanted()

        if self._called_for(node):
            yield Until(is_decided, timeout)
        return self.is_safe(node)

    def is_safe(self, node: str) -> bool:
        return node in self._held.by_node and (self.in_force(node) or not self._called_for(node))

    @property
    def permitted(self) -> bool:
        """False for a while after a write has shown that we lack the right to taint nodes."""
        return self._taints.permitted

    def is_refused(self, node: str) -> bool:
        return self._taints.is_refused(node)

    @property
    def spare(self) -> int:
        """How many more nodes may be held for waiting pods: at most a quarter of them are, or one."""
        return max(self._nodes.count // 4, 1) - len(self._for_pods)

    def found(self, purpose: Purpose) -> list[str]:
        """The nodes that have our taint for that purpose, and no hold: an earlier leader's work."""
        nodes = (
            self._nodes.get(name) for name in self._states | self._stale if name not in self._held.by_node
        )
        return [node.key for node in nodes if node and node.hold is purpose]

    def tainted(self) -> Counter[Purpose]:
        nodes = map(self._nodes.get, self._states)
        return Counter(node.hold for node in nodes if node and node.hold)

    def stop_emptying(self, rows: Mask) -> bool:
        """Give back one of these nodes, which are being emptied. Returns whether it will soon take pods.

        It is one whose hold has ended already, or else the one with the most pods left.
        """
        slots = [self._nodes.slots[row] for row in rows.nonzero()[0].tolist()]
        slot = max(slots, key=lambda slot: (slot.name not in self._held.by_node, len(slot.pods)))
        self._end(slot.name, Purpose.EMPTYING)
        if self._alone or self.is_refused(slot.name):
            return slot.name not in self._held.emptying
        self._states.setdefault(slot.name, _HeldNode()).taint_stays_until = -math.inf
        self._touch(slot.name)
        return True

    def close(self) -> None:
        """The leader is stopping: take every taint off, whatever the holds."""
        self._closed = True
        self.queued.clear()
        self._stale.update(dict.fromkeys(self._states))

    @property
    def cleared(self) -> bool:
        """After `close`, whether every taint is off that we are allowed to take off."""
        return not self._stale and all(map(self._taints.is_idle, self._states))

    def next_due(self, now: float) -> float | None:
        if self._stale or (self._on_demand and self._rivals_version != self._rivals.version):
            return now
        return self._alarms[0][0] if self._alarms else None

    def refresh(self) -> bool:
        """Do what is due. Returns whether a hold may have ended or come into force."""
        while self._alarms and self._alarms[0][0] <= self._tasks.now:
            alarm, name = heapq.heappop(self._alarms)
            if (state := self._states.get(name)) and state.alarm == alarm:
                state.alarm = math.inf
                self._touch(name)
        if self._rivals_version != self._rivals.version:
            self._rivals_version = self._rivals.version
            self._stale.update(dict.fromkeys(self._on_demand))
        anything = bool(self._stale)
        while self._stale:
            names, self._stale = self._stale, {}
            for name in names:
                self._review(name)
            if self.queued and self.spare > 0:
                self._touch(max(self.queued, key=self._priority))
        return anything

    def _touch(self, name: str) -> None:
        self._stale[name] = None

    def _node_changed(self, name: str) -> None:
        node = self._nodes.get(name)
        if name in self._states and not has_hard_taint(node):
            self._states[name].settles_at = math.inf
        if name in self._states or (not self._alone and node and not shows(node, None)):
            self._touch(name)

    def _pod_counted(self, row: int, pod: Pod, sign: int) -> None:
        if sign > 0 and (state := self._states.get(pod.node_name)) and state.wanted is Purpose.EMPTIED:
            self._touch(pod.node_name)

    def _review(self, name: str) -> None:
        node, now = self._nodes.get(name), self._tasks.now
        self._on_demand.discard(name)
        if node is None:
            for owner in list(self._held.by_node.get(name, ())):
                self.release(name, owner)
            self._forget(name)
            return
        if name not in self._states and shows(node, None):
            return
        state = self._states.get(name) or self._take_over(node)
        self._end_what_is_over(name, state)
        wanted = None if self._closed or self._alone else self._wanted(name)
        if wanted is None and state.wanted in _FOR_ARRIVALS:
            state.taint_stays_until = now + _LINGERING
        elif wanted:
            state.taint_stays_until = -math.inf
        state.wanted = wanted
        stays_hard = has_hard_taint(node) and (_is_hard(wanted) or now < state.taint_stays_until)
        state.settles_at = min(state.settles_at, now + SETTLING) if stays_hard else math.inf
        if self._alone:
            again = None
        elif not self._closed and now < state.taint_stays_until and not shows(node, None):
            again = state.taint_stays_until
        else:
            again = self._taints.match(node, wanted)
        if wanted is Purpose.WAITING_POD and not self._is_limited(name):
            self._for_pods.discard(name)
        elif Purpose.WAITING_POD in (wanted, node.hold):
            self._for_pods.add(name)
        elif again is None:
            self._for_pods.discard(name)
        if again is None and (self._closed or not state.expiries):
            self._forget(name)
        else:
            self._set_alarm(name, state, again)

    def _take_over(self, node: Node) -> _HeldNode:
        state = self._states[node.key] = _HeldNode(taint_stays_until=self._tasks.now + _UNCLAIMED)
        if node.hold is Purpose.EMPTIED and not self._closed:
            self.put(node.key, _EARLIER_LEADER, Hold(Purpose.EMPTIED))
            state.taint_stays_until = -math.inf
        return state

    def _end_what_is_over(self, name: str, state: _HeldNode) -> None:
        for owner, expiry in list(state.expiries.items()):
            if expiry <= self._tasks.now:
                self.release(name, owner)
        pods = self._nodes.slots[self._nodes.rows[name]].pods.values()
        if not all(pod.terminating or pod.stays_with_node for pod in pods):
            self._end(name, Purpose.EMPTIED)

    def _end(self, name: str, purpose: Purpose) -> None:
        for owner, hold in list(self._held.by_node.get(name, {}).items()):
            if hold.purpose is purpose:
                self.release(name, owner)

    def _called_for(self, name: str) -> set[Purpose]:
        """The purposes of those of the node's holds that call for a taint now."""
        holds = self._held.by_node.get(name, {}).values()
        highest = math.inf
        if self._rivals and self._nodes.get(name) and any(hold.is_on_demand for hold in holds):
            rivals = self._rivals.waiting_for(self._nodes.rows[name], self._tasks.now)
            highest = max((group.example.priority for group in rivals), default=math.inf)
        return {hold.purpose for hold in holds if not hold.is_on_demand or highest <= hold.priority}

    def _wanted(self, name: str) -> Purpose | None:
        if any(hold.is_on_demand for hold in self._held.by_node.get(name, {}).values()):
            self._on_demand.add(name)
        purposes = self._called_for(name)
        wanted = next((purpose for purpose in Purpose if purpose in purposes), None)
        is_beyond_limit = name not in self._for_pods and self.spare <= 0
        if wanted is Purpose.WAITING_POD and is_beyond_limit and self._is_limited(name):
            self.queued[name] = None  # A node that is queued already keeps its place.
            return Purpose.EMPTIED if Purpose.EMPTIED in purposes else None
        self.queued.pop(name, None)
        return wanted

    def _is_limited(self, name: str) -> bool:
        return all(hold.is_limited for hold in self._held.by_node.get(name, {}).values())

    def _priority(self, name: str) -> float:
        holds = self._held.by_node.get(name, {}).values()
        return max((hold.priority for hold in holds if hold.purpose in _FOR_ARRIVALS), default=-math.inf)

    def _set_alarm(self, name: str, state: _HeldNode, again: float | None) -> None:
        times = (math.inf if again is None else again, state.settles_at, *state.expiries.values())
        alarm = min((time for time in times if time > self._tasks.now), default=math.inf)
        if alarm < state.alarm:
            state.alarm = alarm
            heapq.heappush(self._alarms, (alarm, name))

    def _forget(self, name: str) -> None:
        self._for_pods.discard(name)
        self.queued.pop(name, None)
        self._taints.forget(name)
        if name not in self._held.by_node:
            self._states.pop(name, None)
