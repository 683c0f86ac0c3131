"""The pods that hold room on a node, bound or only assumed, and the indexes over them."""

from collections import Counter
from operator import attrgetter

from stowage.model.pod import Pod
from stowage.state.carried_terms import CarriedTerms
from stowage.state.census import Census
from stowage.state.changes import Change, Changed, pod_left
from stowage.state.feed import Feed
from stowage.state.namespaces import Namespaces
from stowage.state.nodes import Nodes
from stowage.state.tally import Tallies

SEEN_BY_OTHERS = ("uid", "node_name", "labels", "terminating", "rules", "volumes", "claims")
"""The fields of a placed pod, beside its demand, that can change another pod's verdict."""
_seen_by_others = attrgetter(*SEEN_BY_OTHERS)


class Pods:
    def __init__(self, nodes: Nodes, namespaces: Namespaces, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.placed: dict[str, Pod] = {}
        self.census = Census(namespaces, nodes.work)
        self.repelling = CarriedTerms(namespaces, feed, nodes.work)
        """Required anti-affinity terms."""
        self.attracting = CarriedTerms(namespaces, feed, nodes.work)
        """Required affinity terms."""
        self.preferring = CarriedTerms(namespaces, feed, nodes.work)
        self.ports: dict[tuple[str, int], Tallies[str]] = {}
        """By protocol and number, then by address."""
        self.priorities: Counter[int] = Counter()
        feed.namespaces_changed.follow(self.census.namespaces_changed)

    def put(self, pod: Pod) -> None:
        old = self.placed.get(pod.key)
        if old == pod:
            return
        row = self._nodes.retain(pod.node_name)
        if old:
            old_row = self._remove(old)
            if _seen_by_others(old) != _seen_by_others(pod):
                self._note_left(old_row, old)
            elif any(
                amount > pod.demand.requests.get(name, 0) for name, amount in old.demand.requests.items()
            ):
                self._feed.changed.publish(Changed(Change.ROOM, roomier=row))
        self.placed[pod.key] = self._nodes.slots[row].pods[pod.key] = pod
        self._account(row, pod, 1)
        if not old or _seen_by_others(old) != _seen_by_others(pod):
            self._feed.changed.publish(Changed(Change.POD_PLACED, ("row", row), None, pod.labels))

    def drop(self, key: str) -> None:
        if old := self.placed.get(key):
            self._note_left(self._remove(old), old)

    def outranks_any(self, pod: Pod) -> bool:
        return min(self.priorities, default=pod.priority) < pod.priority

    def _note_left(self, row: int, pod: Pod) -> None:
        self._feed.changed.publish(pod_left(pod, row))

    def _remove(self, pod: Pod) -> int:
        row = self._nodes.rows[pod.node_name]
        del self.placed[pod.key], self._nodes.slots[row].pods[pod.key]
        self._account(row, pod, -1)
        self._nodes.release(pod.node_name)
        return row

    def _account(self, row: int, pod: Pod, sign: int) -> None:
        self._nodes.charge(row, pod, sign)
        self.census.add(row, pod, sign)
        self.repelling.add(row, pod.rules.anti_affinity, sign)
        self.attracting.add(row, pod.rules.affinity, sign)
        self.preferring.add(row, pod.rules.preferred_pods, sign)
        self.priorities[pod.priority] += sign
        if not self.priorities[pod.priority]:
            del self.priorities[pod.priority]
        for port in pod.demand.ports:
            addresses = self.ports.setdefault((port.protocol, port.number), Tallies())
            addresses.add(port.address, row, sign)
            if not addresses:
                del self.ports[port.protocol, port.number]
        self._feed.pod_counted.publish(row, pod, sign)
