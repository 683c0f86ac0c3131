"""Why nodes were refused, in kube-scheduler's words, and what might change that."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

import numpy as np

from stowage.engine.cycle import NO_NODES, Verdict
from stowage.engine.vacancy import Vacancy, obstacles_of
from stowage.plugins.base import Reason, Refusal, Trigger
from stowage.state.arrays import Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster


def summary(nodes: int, counts: Iterable[tuple[str, int]]) -> str:
    """kube-scheduler sorts these as text, counts and all."""
    return f"0/{nodes} nodes are available: {', '.join(sorted(f'{n} {why}' for why, n in counts if n))}."


def cannot_evaluate(reason: Reason) -> str:
    return f"Stowage cannot evaluate this pod: {reason.message}"


class Diagnosis:
    """Each node is put down to the first plugin that refused it."""

    def __init__(self, cluster: Cluster, verdict: Verdict) -> None:
        self._cluster, self._nodes, self._verdict = cluster, cluster.nodes, verdict
        self.blame: list[tuple[str, Refusal]] = []
        """The refusals that some node is reported under, cut down to those nodes."""
        if verdict.rejection or verdict.error:
            return
        unblamed = cluster.nodes.present.copy()
        for plugin, refusals in groupby(verdict.refusals, itemgetter(0)):
            reached = unblamed.copy()
            for _, refusal in refusals:
                rows = refusal.rows & (reached if refusal.reason.cumulative else unblamed)
                if rows.any():
                    self.blame.append((plugin, refusal._replace(rows=rows)))
                    unblamed &= ~rows

    @property
    def whole_pod(self) -> Reason | None:
        return self._verdict.error or self._verdict.rejection

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for _, refusal in self.blame:
            counts[refusal.reason.message] += int(np.count_nonzero(refusal.rows))
        return counts

    def message(self) -> str:
        error, rejection = self._verdict.error, self._verdict.rejection
        if error:
            return cannot_evaluate(error)
        if rejection is None:
            return summary(self._nodes.count, self.counts().items())
        if rejection is NO_NODES:
            return rejection.message
        return f"0/{self._nodes.count} nodes are available: {rejection.message}."

    def curable(self) -> Mask:
        """The refused nodes on which evicting pods might make this one fit."""
        if self.whole_pod:
            return self._nodes.present & self.whole_pod.curable
        curable, hopeless = np.zeros((2, len(self._nodes)), dtype=np.bool_)
        for _, refusal in self.blame:
            curable |= refusal.rows
            if not refusal.reason.curable:
                hopeless |= refusal.rows
            elif refusal.hopeless:
                hopeless |= refusal.rows & refusal.hopeless()
        result: Mask = curable & ~hopeless
        return result

    def triggers(self) -> list[Trigger]:
        """A pod can only come to fit through a new node, or a change that cures some node's first reason."""
        if self.whole_pod:
            return [(self.whole_pod.wakes, self.whole_pod.hint)]
        return self._cures(with_new_nodes=True)

    def cures(self) -> list[Trigger]:
        """The changes that may cure the reasons that are blamed, other than a node's labels and taints."""
        return self._cures(with_new_nodes=False)

    def _cures(self, *, with_new_nodes: bool) -> list[Trigger]:
        cluster, profile, pod = self._cluster, self._verdict.profile, self._verdict.pod
        obstacles = obstacles_of(cluster, profile, pod)
        checked = {reason for each in obstacles for reason in each.reasons}
        found: list[Trigger] = []
        waits_for_room = False
        for _, (reason, _, hint, _) in self.blame:
            if reason in checked or (reason.local and reason.wakes & Change.ROOM):
                waits_for_room = True
            elif not reason.local and reason.wakes:
                found.append((reason.wakes, hint))
        if waits_for_room:
            found.append(
                (Change.NODE | Change.ROOM, Vacancy.of(cluster, profile, pod, obstacles, needs_room=True))
            )
            found += (trigger for each in obstacles for trigger in each.outdated_by)
        elif with_new_nodes:
            found.append((Change.NODE, Vacancy.of(cluster, profile, pod, (), needs_room=False)))
        return list(dict.fromkeys(found))
