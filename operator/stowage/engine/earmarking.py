"""Chooses the volumes and devices that each of our preemptors will get on its nominated node."""

from stowage.engine.cycle import lifting_earmarks
from stowage.engine.effects import Fault
from stowage.engine.effort import TURN, in_one_turn
from stowage.engine.faults import FaultBoundary
from stowage.engine.policies import Policies
from stowage.engine.preemption import Preemption
from stowage.engine.queue import Queue
from stowage.plugins.base import Rejected, Unevaluable
from stowage.state.cluster import Cluster
from stowage.state.earmarks import Earmark
from stowage.state.promised_room import Promise


class Earmarking:
    def __init__(
        self,
        cluster: Cluster,
        policies: Policies,
        queue: Queue,
        preemption: Preemption,
        faults: FaultBoundary,
    ) -> None:
        self._preemption = preemption
        self._cluster, self._policies, self._queue, self._faults = cluster, policies, queue, faults

    def refresh(self, now: float) -> None:
        """Choose for each pod whose earmarks are stale. A higher priority chooses first."""
        cluster, stale = self._cluster, self._cluster.earmarks.stale
        while stale:
            for key in sorted(stale, key=stale.__getitem__, reverse=True):
                del stale[key]
                nomination = cluster.nominations.by_pod[key]
                pod = nomination.pod
                found = self._faults.confine(pod, self._find, nomination)
                if found is None and (entry := self._queue.entries.get(key)):
                    self._queue.wake(entry, now)  # Its next attempt withdraws the nomination, or moves it.
                earmarks = () if found is None or isinstance(found, Fault) else found
                cluster.earmarks.choose(pod, earmarks)
                for earmark in earmarks:
                    pod = earmark.charge(pod)
                cluster.nominations.charge(pod)

    def _find(self, nomination: Promise) -> tuple[Earmark, ...] | None:
        """All that the pod needs or else `None`, so that no two pods each keep what the other waits for."""
        cluster, pod, row = self._cluster, nomination.pod, nomination.row
        if not (cluster.nominations.is_our_preemptor(pod) and cluster.nodes.present[row]):
            return ()
        profile = self._policies.profiles[pod.scheduler_name]

        def find() -> tuple[Earmark, ...] | None:
            with lifting_earmarks(cluster, profile, pod):
                return tuple(filter(None, [each.earmark(pod, row) for each in profile.reservers(pod)]))

        try:
            # The pod has been judged lately, unless we have just become the leader. Its next attempt tells.
            return in_one_turn(cluster, find, otherwise=None, allowance=TURN)
        except (Rejected, Unevaluable):
            self._preemption.lost_earmarks(pod)
            return None
