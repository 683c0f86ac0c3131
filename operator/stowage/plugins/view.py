"""The cluster as one pod must see it during one pass through the filters."""

from copy import copy

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.arrays import Ints, Mask
from stowage.state.cluster import Cluster
from stowage.state.nominations import Nominations
from stowage.state.overlay import Measure, Overlay, Without, both
from stowage.state.promised_room import ANY_PRIORITY


class _OfOurPreemptors(Value, frozen=True):
    nominations: Nominations
    measure: Measure

    def __call__(self, pod: Pod) -> int:
        return self.measure(pod) if self.nominations.is_our_preemptor(pod) else 0


class View:
    """All that a filter may know beyond the state itself. Most filters need only `overlay`, or nothing."""

    __slots__ = ("_cluster", "_nominated", "_pod", "open", "overlay", "preempting", "promised", "removed")

    def __init__(
        self,
        cluster: Cluster,
        pod: Pod,
        open_rows: Mask,
        removed: Overlay | None = None,
        *,
        preempting: bool = False,
        keeps_promises: bool = True,
    ) -> None:
        self._cluster, self._pod = cluster, pod
        self.open = open_rows
        """The rows that nothing has refused so far. A costly filter need look at no others."""
        self.removed = removed
        """The pods to take as gone, such as a preemptor's victims."""
        self.preempting = preempting
        """Whether we ask if the pod will fit after evictions, and not if it can be bound now."""
        self._nominated: Overlay | None = None
        self.promised: Overlay | None = None
        """The pending pods whose room this one must leave free."""
        if keeps_promises:
            self._nominated = cluster.nominations.ahead_of(pod, pod.priority)
            # A DaemonSet's room is kept from every pod, but nobody is evicted to keep it for a lower
            # priority.
            daemons = cluster.daemon_room.ahead_of(pod, pod.priority if preempting else ANY_PRIORITY)
            self.promised = both(self._nominated, daemons)
            if cluster.gang_room.by_pod:
                self.promised = both(self.promised, cluster.gang_room.ahead_of(pod, pod.priority))
        self.overlay = both(removed, self.promised)
        """Both together: what a filter adds to its counts on each node."""

    def without_promised_pods(self) -> "View":
        """The same view for a second pass, whose `overlay` adds no pod to any node."""
        second = copy(self)
        second.overlay = self.removed
        return second

    def our_preemptors(self, measure: Measure) -> Ints | None:
        """Per row, the measure of the promised pods that Stowage has nominated. `None` stands for zeros.

        An overlay changes each node alone. A rule over zones uses this to count these pods throughout their
        zones as well, so that the pod does not take the place that a preemptor's victims were evicted for.
        """
        nominated = self._nominated
        return nominated.total(_OfOurPreemptors(self._cluster.nominations, measure)) if nominated else None

    def without_equal_preemptors(self) -> Overlay | None:
        """`overlay`, less our other preemptors of this pod's priority that are nominated to the same node."""
        nominations, pod = self._cluster.nominations, self._pod
        own = nominations.by_pod.get(pod.key)
        if not (own and self._nominated and self.overlay and nominations.is_our_preemptor(pod)):
            return self.overlay
        equals = [
            other
            for _, other, _ in self._nominated.pods([own.row])
            if other.priority == pod.priority and nominations.is_our_preemptor(other)
        ]
        return both(self.overlay, Without(len(self.open), own.row, equals) if equals else None)
