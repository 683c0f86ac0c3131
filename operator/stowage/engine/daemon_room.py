"""Keeps room on a node for its pending DaemonSet pods.

A packing strategy fills a new node within moments, while the node's DaemonSet pods wait for the cluster's own
scheduler, and they can go nowhere else. So each one that fits its node is promised room there, which is kept
from pods of every priority. It gives way only to a preemptor that outranks it and is nominated to that node.

A new DaemonSet has a pod for each of thousands of nodes, and one pod may be costly to judge. What cannot be
checked in a short turn has its room kept on trust, and is checked later, between other pods.
"""

from functools import partial

from msgspec.structs import replace

from stowage.engine.cycle import feasible
from stowage.engine.effort import SHORT_TURN, Effort
from stowage.engine.faults import FaultBoundary
from stowage.model.meta import Owner
from stowage.model.node_selection import named_nodes
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_SPEC
from stowage.plugins.base import Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster
from stowage.state.work import TurnOver

_SWEEP_PAUSE_A_POD = 0.02
"""Seconds between looks at the pods whose fit depends on more than their node, for each such pod."""


def _own_node(pod: Pod) -> str:
    """The one node that a DaemonSet's pod is meant for. Empty for any other pod."""
    if pod.controller and pod.controller.kind == "DaemonSet" and pod.rules.required_nodes:
        names = named_nodes(pod.rules.required_nodes) or ()
        if len(names) == 1:
            return next(iter(names))
    return ""


class DaemonRoom:
    def __init__(self, cluster: Cluster, profiles: dict[str, Profile], faults: FaultBoundary) -> None:
        self._cluster, self._profiles, self._faults = cluster, profiles, faults
        self._default_profile = Profile("", DEFAULT_SPEC, cluster)
        self._waiting: dict[str, dict[str, Pod]] = {}
        """By node, and then by key."""
        self._nodes: dict[str, str] = {}
        """Each waiting pod's node."""
        self._swept: set[str] = set()
        """The waiting pods whose fit depends on more than their node."""
        self._next_sweep = float("-inf")
        self.stale: set[str] = set()
        """The nodes that `refresh` must look at."""
        self.unchecked: dict[str, None] = {}
        """The nodes that `check_some` must look at."""
        self._efforts: dict[Owner | None, Effort] = {}
        """By DaemonSet, while its pods are waiting. One that has passed the limit gets no room kept."""
        feed = cluster.feed
        feed.pending_changed.react(self._pending_changed)
        feed.node_changed.react(self._node_changed)
        feed.pod_counted.react(self._room_changed)
        feed.promise_counted.react(self._room_changed)

    def expect(self, pod: Pod) -> None:
        """Keep room for an unbound pod, if it is a DaemonSet's."""
        if node := _own_node(pod):
            self._nodes[pod.key] = node
            self._waiting.setdefault(node, {})[pod.key] = pod
            self.stale.add(node)
            if any(each.looks_beyond_node(pod) for each in self._profile(pod).filters(pod)):
                self._swept.add(pod.key)

    def refresh(self, now: float) -> None:
        if self._swept and now >= self._next_sweep:
            self.unchecked.update((self._nodes[key], None) for key in self._swept)
            self._next_sweep = now + _SWEEP_PAUSE_A_POD * len(self._swept)
        ends = self._cluster.work.spent + SHORT_TURN
        while self.stale:
            node = self.stale.pop()
            if self._cluster.work.spent >= ends or not self._check(node):
                self._keep_on_trust(node)

    def check_some(self) -> None:
        """One short turn of checking."""
        ends = self._cluster.work.spent + SHORT_TURN
        while self.unchecked and self._cluster.work.spent < ends:
            self._check(self.unchecked.popitem()[0])

    def _check(self, node: str) -> bool:
        """Returns whether the node has been dealt with."""
        self.unchecked.pop(node, None)
        self._cluster.work.count(20)
        try:
            self._share_out(node)
        except TurnOver:
            self.unchecked[node] = None
        self.stale.discard(node)  # Its own changes need no second look.
        return node not in self.unchecked

    def _keep_on_trust(self, node: str) -> None:
        cluster = self._cluster
        for key, pod in self._waiting.get(node, {}).items() if cluster.nodes.get(node) else ():
            is_too_costly = (effort := self._efforts.get(pod.controller)) and effort.problem
            if not (
                pod.gates or is_too_costly or key in cluster.pods.placed or key in cluster.nominations.by_pod
            ):
                cluster.daemon_room.set(pod, node)
        self.unchecked[node] = None
        self.stale.discard(node)

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new:
            self.expect(new)
        elif old and (node := self._nodes.pop(old.key, "")):
            self._cluster.daemon_room.clear(old.key)
            self._swept.discard(old.key)
            del self._waiting[node][old.key]
            if not self._waiting[node]:
                del self._waiting[node]
            if not self._waiting:
                self._efforts.clear()
            self._node_changed(node)

    def _room_changed(self, row: int, pod: Pod, sign: int) -> None:
        self._node_changed(self._cluster.nodes.slots[row].name)

    def _node_changed(self, name: str) -> None:
        if name in self._waiting:
            self.stale.add(name)

    def _share_out(self, node: str) -> None:
        """Give up the room of the pods that no longer fit, lowest priority first, and then keep what fits."""
        cluster, room = self._cluster, self._cluster.daemon_room
        waiting = (pod for pod in self._waiting.get(node, {}).values() if pod.key not in cluster.pods.placed)
        pods = sorted(waiting, key=lambda pod: (-pod.priority, pod.key))
        for pod in reversed(pods):
            # A preemptor of its own priority has allowed for it, and must not push it out.
            if pod.key in room.by_pod and not self._fits(replace(pod, priority=pod.priority + 1), node):
                room.clear(pod.key)
                cluster.nominations.set(pod, pod.nominated_node)
        for pod in pods:
            if pod.key in room.by_pod or self._fits(pod, node):
                cluster.nominations.clear(pod.key)
                room.set(pod, node)

    def _fits(self, pod: Pod, node: str) -> bool:
        if pod.gates or not self._cluster.nodes.get(node):
            return False
        return self._faults.confine(pod, self._passes_filters, pod, node) is True

    def _passes_filters(self, pod: Pod, node: str) -> bool:
        cluster = self._cluster
        effort = self._efforts.get(pod.controller) or Effort(cluster)
        passing = partial(feasible, cluster, self._profile(pod), pod, cluster.matching.named((node,)))
        try:
            return bool(effort.take_turn(passing, SHORT_TURN).any())
        except (Rejected, Unevaluable):
            return False
        finally:
            if effort.spent:
                self._efforts[pod.controller] = effort

    def _profile(self, pod: Pod) -> Profile:
        return self._profiles.get(pod.scheduler_name, self._default_profile)
