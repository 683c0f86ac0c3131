"""Finds the fewest moves for the most money.

Packing exactly is too hard, so the planner guesses a cheap set of nodes to keep, and then tries to empty each
of the others into them with the real filters. A small cluster is cheap to search and sensitive to each
choice, so there it makes several guesses and returns the best.
"""

from collections.abc import Generator
from itertools import islice

import numpy as np

from stowage.engine.planning import snapshot
from stowage.engine.planning.attempt import Attempt
from stowage.engine.planning.commitments import keep_room_for_pending_pods
from stowage.engine.planning.movability import must_move
from stowage.engine.planning.nodes_to_keep import guesses, nodes_to_keep
from stowage.engine.planning.pausing import yielding
from stowage.engine.planning.plan import Drain, Options, Plan
from stowage.engine.planning.survey import Survey
from stowage.engine.transaction import Transaction
from stowage.state.cluster import Cluster

_MOST_ATTEMPTS = 8
_PODS_IN_ALL_ATTEMPTS = 8_000
_SHARE_BEFORE_SEARCH = 0.15
"""Of the time, roughly, for showing progress."""


def find_plan(cluster: Cluster, options: Options) -> Generator[float, None, Plan]:
    """Yields its progress, from 0 to 1, every few milliseconds. The same cluster gives the same plan.

    The plan is for the cluster as it was at the start. The cluster is never written to, so it may change at
    any yield, and the generator may be abandoned.
    """
    copy = yield from yielding(0.0, snapshot.copy_of(cluster))
    survey = Survey(copy, options)
    yield from yielding(_SHARE_BEFORE_SEARCH / 2, survey.take())
    best = yield from _best_attempt(survey)
    drains = best.drains if best else []
    pending_on_freed = yield from yielding(1.0, _pending_on_freed(survey, drains))
    names = [slot.name for slot in copy.nodes.slots]
    blocked = {row: [blocker] for row, blocker in (best.blocked.items() if best else ())} | survey.blocked
    in_use = np.flatnonzero(survey.in_use).tolist()
    plan = Plan(
        drains=drains,
        blocked=dict(sorted((names[row], blocked[row]) for row in in_use if row in blocked)),
        hourly={names[row]: float(survey.hourly[row]) for row in np.flatnonzero(copy.nodes.present)},
        cost=float(survey.hourly[survey.in_use].sum()),
        pending_on_freed=pending_on_freed,
    )
    yield from yielding(1.0, snapshot.discard(copy))
    return plan


def _best_attempt(survey: Survey) -> Generator[float, None, Attempt | None]:
    if not survey.candidates:
        return None
    count = min(max(_PODS_IN_ALL_ATTEMPTS // survey.demand.requests["pods"], 1), _MOST_ATTEMPTS)
    share, lots = (1 - _SHARE_BEFORE_SEARCH) / count, np.random.default_rng(0)
    transaction = Transaction(survey.cluster)
    attempts: list[Attempt] = []
    for index, guess in enumerate(islice(guesses(), count)):
        progress = _SHARE_BEFORE_SEARCH + index * share
        if attempts:
            yield from yielding(progress, attempts[-1].undo())
        kept = yield from yielding(progress, nodes_to_keep(survey, guess, lots))
        attempts.append(Attempt(survey, transaction, kept, last=index == count - 1))
        for tried in attempts[-1].run():
            yield progress + tried * share
    return max(attempts, key=Attempt.merit)


def _pending_on_freed(survey: Survey, drains: list[Drain]) -> Generator[None, None, dict[str, str]]:
    """The pending pods that would fit a freed node, and that no node which is empty today has room for."""
    cluster = survey.cluster
    if not drains or not cluster.pending:
        return {}
    for drain in drains:  # The copy holds the last attempt's moves, which may not be the best one's.
        yield
        for pod in list(filter(must_move, cluster.nodes.slots[cluster.nodes.rows[drain.node]].pods.values())):
            cluster.pods.drop(pod.key)
    freed = cluster.matching.named(tuple(drain.node for drain in drains))
    started = cluster.matching.named(tuple(node for drain in drains for node in drain.starts))
    still_empty = ~survey.in_use & ~started
    yield from keep_room_for_pending_pods(cluster, survey.profiles, survey.receivers & still_empty)
    return (yield from keep_room_for_pending_pods(cluster, survey.profiles, survey.receivers & freed))
