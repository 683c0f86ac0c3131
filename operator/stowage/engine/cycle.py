"""One pod judged against every node: filter, score, choose. Nothing here changes the cluster."""

from random import Random

import numpy as np

from stowage.engine.fellows import without_fellows
from stowage.model.pod import Pod
from stowage.plugins.base import Reason, Refusal, Rejected, Unevaluable, View
from stowage.plugins.profile import Profile
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.overlay import Both, Overlay

NO_NODES = "no nodes available to schedule pods"
_NO_ROWS: Ints = np.zeros(0, dtype=np.int64)


class Verdict:
    """Good until the cluster next changes."""

    __slots__ = ("error", "pod", "profile", "refusals", "rejection", "rows", "scores", "totals")

    def __init__(self, pod: Pod, profile: Profile) -> None:
        self.pod, self.profile = pod, profile
        self.rows: Ints = _NO_ROWS
        """The feasible rows, which `scores` and `totals` line up with."""
        self.scores: list[tuple[str, int, Floats | float]] = []
        """Each scorer that had a say: its name, its weight and its unweighted scores."""
        self.totals: Floats = np.zeros(0)
        self.refusals: list[tuple[str, Refusal]] = []
        """In the filters' order, each with its plugin's name."""
        self.rejection: Reason | None = None
        """Why no node will do, where that is not down to the nodes."""
        self.error: Reason | None = None
        """Why the pod could not be judged."""

    def scores_at(self, index: int) -> dict[str, int]:
        """The unweighted scores of `rows[index]`."""
        return {
            name: int(each[index] if isinstance(each, np.ndarray) else each) for name, _, each in self.scores
        }


def feasible(
    cluster: Cluster,
    profile: Profile,
    pod: Pod,
    what_if: Overlay | None = None,
    among: Mask | None = None,
    refusals: list[tuple[str, Refusal]] | None = None,
) -> Mask:
    """The rows that pass every filter, leaving room for nominated pods that rank with or above this one.

    Room that is kept for a DaemonSet's pod of lower priority is worth no eviction, so a what-if ignores it.
    """
    rows = (cluster.nodes.present if among is None else among).copy()
    if pod.volumes or pod.claims:
        cluster.nominations.earmarks.show(pod)
    overlays = [what_if]
    if nominated := cluster.nominations.ahead_of(pod, by_rank=what_if is not None):
        overlays = [
            Both(what_if, nominated) if what_if else without_fellows(cluster.nominations, pod, nominated)
        ]
        # A nominated pod may never come, so this one cannot count on staying near it or sharing its volumes.
        if pod.rules.affinity or pod.volumes:
            overlays.append(what_if)
    for overlay in overlays:
        view = View(rows, overlay, nominated)
        for plugin in profile.filters(pod):
            for refusal in plugin.filter(pod, view):
                np.greater(rows, refusal.rows, out=rows)
                if refusals is not None:
                    refusals.append((plugin.name, refusal))
    return rows


def judge(cluster: Cluster, profile: Profile, pod: Pod) -> Verdict:
    verdict = Verdict(pod, profile)
    try:
        if pod.problem:
            raise Unevaluable(pod.problem)
        if not cluster.nodes.count:
            raise Rejected(Reason(NO_NODES, Change.NODE))
        verdict.rows = feasible(cluster, profile, pod, refusals=verdict.refusals).nonzero()[0]
    except Rejected as rejected:
        verdict.rejection = rejected.reason
    except Unevaluable as error:
        verdict.error = error.reason
    if len(verdict.rows):
        _score(verdict)
    return verdict


def _score(verdict: Verdict) -> None:
    totals, flat = np.zeros(len(verdict.rows)), 0.0
    for scorer, weight in verdict.profile.scorers:
        scores = scorer.score(verdict.pod, verdict.rows)
        if scores is None:
            continue
        verdict.scores.append((scorer.name, weight, scores))
        if isinstance(scores, np.ndarray):
            totals += scores if weight == 1 else weight * scores
        else:
            flat += weight * scores
    totals += flat
    verdict.totals = totals


def choose(cluster: Cluster, verdict: Verdict, lots: Random) -> int:
    """The index in `verdict.rows` of the node to use: the one promised to the pod if it fits, or the best."""
    if nomination := cluster.nominations.by_pod.get(verdict.pod.key):
        promised = (verdict.rows == nomination.row).nonzero()[0]
        if len(promised):
            return int(promised[0])
    best = (verdict.totals == verdict.totals.max()).nonzero()[0]
    if len(best) > 1 and verdict.profile.tie_breaker:
        ranks = verdict.profile.tie_breaker.score(verdict.pod, verdict.rows.take(best))
        if isinstance(ranks, np.ndarray):
            best = best[ranks == ranks.max()]
    return int(best[int(lots.random() * len(best))])


def runner_up(verdict: Verdict, chosen: int) -> int | None:
    """The index of the best node other than the chosen one."""
    totals = verdict.totals
    if len(totals) < 2:
        return None
    kept, totals[chosen] = totals[chosen], -1
    index = int(totals.argmax())
    totals[chosen] = kept
    return index
