"""Finds the fewest moves for the most money.

Packing exactly is too hard, so the planner guesses a cheap set of nodes to keep, and then tries to empty each
of the others into them with the real filters. A small cluster is cheap to search and sensitive to each
choice, so there it makes several guesses and returns the best.
"""

from collections.abc import Generator, Iterator
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

import numpy as np

from stowage.engine.planning import snapshot
from stowage.engine.planning.attempt import MOST_TO_START, RECEIVES, Attempt, Setting
from stowage.engine.planning.candidates import Candidate, Workload, choose_nodes_to_keep, examine
from stowage.engine.planning.commitments import keep_room_for_pending_pods, make_moves_under_way
from stowage.engine.planning.movability import can_receive, must_move
from stowage.engine.planning.plan import Blocker, Drain, Options, Plan
from stowage.engine.planning.targets import Targets
from stowage.engine.transaction import Transaction
from stowage.plugins.profile import Profile
from stowage.state.arrays import Floats, Mask
from stowage.state.cluster import Cluster
from stowage.state.costs import Costs

_MOST_ATTEMPTS = 8
_PODS_IN_ALL_ATTEMPTS = 8_000
_SHARE_BEFORE_SEARCH = 0.15
"""Of the time, roughly, for showing progress."""

T = TypeVar("T")


class _Guess(NamedTuple):
    """How the nodes to keep are chosen."""

    fill: float
    """The share of a node that pods are expected to fill."""
    inertia: float
    """How much more a node is worth keeping for having many pods, which then need not move."""
    variety: float
    """How far the shape of a node's free room may be from that of the average pod, and still be filled."""
    noise: float = 0.0
    use_empty_nodes: bool = False


def _guesses() -> Iterator[_Guess]:
    """The first is the one that does best alone, which is all that a large cluster gets."""
    yield _Guess(fill=1.0, inertia=0.1, variety=3)
    fills, inertias, varieties = cycle((0.98, 1.0, 0.95)), cycle((0.2, 0.05)), cycle((4, 2.5, 6, 2, 3))
    for use_empty_nodes in cycle((True, False, False, False)):
        yield _Guess(next(fills), next(inertias), next(varieties), 0.05, use_empty_nodes)


def find_plan(cluster: Cluster, options: Options) -> Generator[float, None, Plan]:
    """Yields its progress, from 0 to 1, every few milliseconds. The same cluster gives the same plan.

    The plan is for the cluster as it was at the start. The cluster is never written to, so it may change at
    any yield, and the generator may be abandoned.
    """
    copy = yield from _reporting(snapshot.copy_of(cluster), 0.0)
    survey = _Survey(copy, options)
    yield from _reporting(survey.take(), _SHARE_BEFORE_SEARCH / 2)
    best = yield from _search(survey)
    awaited = yield from _reporting(_awaited(survey, best.drains if best else []), 1.0)
    names = [slot.name for slot in copy.nodes.slots]
    blocked = {row: [blocker] for row, blocker in (best.blocked.items() if best else ())} | survey.blocked
    in_use = np.flatnonzero(survey.in_use).tolist()
    plan = Plan(
        drains=best.drains if best else [],
        blocked=dict(sorted((names[row], blocked[row]) for row in in_use if row in blocked)),
        hourly={names[row]: float(survey.hourly[row]) for row in np.flatnonzero(copy.nodes.present)},
        cost=float(survey.hourly[survey.in_use].sum()),
        awaited=awaited,
    )
    yield from _reporting(snapshot.discard(copy), 1.0)
    return plan


def _awaited(survey: "_Survey", drains: list[Drain]) -> Generator[None, None, dict[str, str]]:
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
    yield from keep_room_for_pending_pods(
        cluster, survey.profiles, survey.receivers & ~survey.in_use & ~started
    )
    return (yield from keep_room_for_pending_pods(cluster, survey.profiles, survey.receivers & freed))


def _reporting(steps: Generator[None, None, T], progress: float) -> Generator[float, None, T]:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        yield progress


class _Survey:
    """The copy of the cluster, with its nodes sorted into candidates and nodes that are blocked."""

    def __init__(self, cluster: Cluster, options: Options) -> None:
        self.cluster, self.options = cluster, options
        self.hourly = Costs(cluster.nodes, options.prices).hourly()
        self.in_use: Mask = cluster.replicas.in_use() & cluster.nodes.present
        self.receivers: Mask = np.zeros(len(cluster.nodes), dtype=np.bool_)
        self.profiles: dict[str, Profile] = {}
        self.workload = Workload(cluster)
        self.candidates: list[Candidate] = []
        self.blocked: dict[int, list[Blocker]] = {}

    def take(self) -> Generator[None, None, None]:
        cluster, options = self.cluster, self.options
        for name, spec in options.policies.items():
            yield
            self.profiles[name] = Profile(name, spec, cluster)
        nodes = [(row, slot.node) for row, slot in enumerate(cluster.nodes.slots) if slot.node]
        for some in snapshot.in_slices(nodes):
            yield
            for row, node in some:
                self.receivers[row] = can_receive(node) and options.may_receive(node)
        sources, targets = yield from make_moves_under_way(cluster, options.under_way)
        self.receivers &= ~sources
        yield from keep_room_for_pending_pods(cluster, self.profiles, self.receivers & self.in_use)
        in_use = cluster.replicas.in_use()
        for row, node in nodes:
            if in_use[row]:
                yield
                found = [RECEIVES] if targets[row] else examine(cluster, options, node)
                if isinstance(found, Candidate):
                    self.candidates.append(found)
                    self.workload.add(found)
                else:
                    self.blocked[row] = found

    def setting(self) -> Generator[None, None, Setting]:
        targets, slots = Targets(self.cluster, self.workload.requests), self.cluster.nodes.slots
        for candidate in self.candidates:
            yield
            candidate.pods.sort(key=targets.difficulty)
        self.candidates.sort(key=lambda it: (len(it.pods) / self.hourly[it.row], slots[it.row].name))
        return Setting(
            self.cluster,
            self.options,
            self.profiles,
            targets,
            self.hourly,
            self.receivers,
            self.candidates,
            {},
        )

    def nodes_to_keep(self, guess: _Guess, lots: np.random.Generator) -> Generator[None, None, Mask]:
        pods = self.workload.on_rows("pods")
        in_use, candidates = self.cluster.replicas.in_use(), pods > 0
        choices = candidates
        if guess.use_empty_nodes:
            choices = choices | (~in_use & (self.hourly <= MOST_TO_START * self.hourly[candidates].max()))
        cost: Floats = np.maximum(self.hourly, 1e-9)
        crowding = pods / cost / (pods.sum() / cost[candidates].sum())
        worth = (1 + guess.inertia * crowding.clip(max=3) + guess.noise * lots.random(len(cost))) / cost
        staying = self.receivers & in_use & ~candidates
        room = self.workload.room(guess.fill * (1 - self.options.headroom), guess.variety)
        return choose_nodes_to_keep(
            self.cluster, self.workload, staying, choices & self.receivers, worth, room
        )


def _search(survey: _Survey) -> Generator[float, None, Attempt | None]:
    if not survey.candidates:
        return None
    setting = yield from _reporting(survey.setting(), _SHARE_BEFORE_SEARCH)
    attempts = min(max(_PODS_IN_ALL_ATTEMPTS // survey.workload.requests["pods"], 1), _MOST_ATTEMPTS)
    share, lots = (1 - _SHARE_BEFORE_SEARCH) / attempts, np.random.default_rng(0)
    transaction = Transaction(survey.cluster)
    made: list[Attempt] = []
    for index, guess in enumerate(islice(_guesses(), attempts)):
        progress = _SHARE_BEFORE_SEARCH + index * share
        if made:
            yield from _reporting(made[-1].undo(), progress)
        kept = yield from _reporting(survey.nodes_to_keep(guess, lots), progress)
        made.append(Attempt(setting, transaction, kept, last=index == attempts - 1))
        for tried in made[-1].run():
            yield progress + tried * share
    return max(made, key=Attempt.merit)
