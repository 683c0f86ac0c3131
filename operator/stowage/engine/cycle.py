"""One pod judged against every node: filter, score, choose. Nothing here changes the cluster."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from random import Random

import numpy as np

from stowage.model.pod import Pod
from stowage.plugins.base import Reason, Refusal, Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.plugins.view import View
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.overlay import Overlay
from stowage.state.undo_log import UndoLog
from stowage.state.work import TurnOver

NO_NODES = Reason("no nodes available to schedule pods", Change.NODE)
_NOTHING_TO_LIFT = nullcontext()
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


def lifting_earmarks(cluster: Cluster, profile: Profile, pod: Pod) -> AbstractContextManager[object]:
    """A transaction in which the pod may take what is earmarked for itself or for pods that it outranks.

    It is always rolled back, so the block must change nothing.
    """
    earmarks = cluster.earmarks
    keys = earmarks.yielding_to(pod) if earmarks.by_pod and profile.reservers(pod) else None
    if not keys:
        return _NOTHING_TO_LIFT
    log = UndoLog(cluster)
    log.do(partial(earmarks.lift, keys), partial(earmarks.reinstate, keys))
    return log


def feasible(
    cluster: Cluster,
    profile: Profile,
    pod: Pod,
    among: Mask | None = None,
    *,
    victims: Overlay | None = None,
    refusals: list[tuple[str, Refusal]] | None = None,
) -> Mask:
    """The rows that pass every filter. With `victims`, those that will once these pods have been evicted.

    Like kube-scheduler's `RunFilterPluginsWithNominatedPods`, this leaves room for nominated pods of equal or
    higher priority, and checks again without them, because they may never come.
    """
    if pod.problem:
        raise Unevaluable(pod.problem)
    rows = (cluster.nodes.present if among is None else among).copy()
    filters = profile.filters(pod)
    views = [View(cluster, pod, rows, victims, preempting=victims is not None)]
    if views[0].promised and any(each.may_rely_on_pods(pod) for each in filters):
        views.append(views[0].without_promised_pods())
    refusal_cost = 10 + len(rows) / 250  # Microseconds to make one, and later to report it.
    with lifting_earmarks(cluster, profile, pod):
        for view in views:
            for plugin in filters:
                try:
                    for refusal in plugin.filter(pod, view):
                        np.greater(rows, refusal.rows, out=rows)
                        if refusals is not None:
                            refusals.append((plugin.name, refusal))
                        cluster.work.spend(refusal_cost)
                except TurnOver as over:
                    over.cause = over.cause or plugin.name
                    raise
    return rows


def refusals_in(cluster: Cluster, profile: Profile, pod: Pod, view: View) -> list[Refusal]:
    """What every filter says in a view of the caller's own. Raises `Rejected` or `Unevaluable`."""
    with lifting_earmarks(cluster, profile, pod):
        return [refusal for plugin in profile.filters(pod) for refusal in plugin.filter(pod, view)]


def judge(cluster: Cluster, profile: Profile, pod: Pod, among: Mask | None = None) -> Verdict:
    verdict = Verdict(pod, profile)
    try:
        if not cluster.nodes.count and not pod.problem:
            raise Rejected(NO_NODES)
        verdict.rows = feasible(cluster, profile, pod, among, refusals=verdict.refusals).nonzero()[0]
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
        try:
            scores = scorer.score(verdict.pod, verdict.rows)
        except TurnOver as over:
            over.cause = over.cause or f"the scores of {scorer.name}"
            raise
        if scores is None:
            continue
        verdict.scores.append((scorer.name, weight, scores))
        if isinstance(scores, np.ndarray):
            totals += scores if weight == 1 else weight * scores
        else:
            flat += weight * scores
    totals += flat
    verdict.totals = totals


def choose(cluster: Cluster, verdict: Verdict, lots: Random, among: Mask | None = None) -> int:
    """The index in `verdict.rows` of the node to use: the pod's nominated node if it fits, or the best.

    With `among`, it is the best of those rows. One of them must be feasible.
    """
    if nomination := cluster.nominations.by_pod.get(verdict.pod.key):
        promised = (verdict.rows == nomination.row).nonzero()[0]
        if len(promised):
            return int(promised[0])
    totals = verdict.totals if among is None else np.where(among.take(verdict.rows), verdict.totals, -1)
    best = (totals == totals.max()).nonzero()[0]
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
