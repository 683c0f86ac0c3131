"""Room that is spoken for before any new move: by moves under way, and by pending pods.

Both are written into the planner's copy of the cluster, as pods that are already there.
"""

from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec.structs import replace

from stowage.engine.effort import TooCostly
from stowage.engine.planning.movability import must_move
from stowage.engine.planning.pausing import in_slices, in_turns
from stowage.engine.planning.plan import Move
from stowage.engine.transaction import Transaction
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_SPEC
from stowage.model.selectors import labels_of
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster


def make_moves_under_way(cluster: Cluster, moves: Sequence[Move]) -> Generator[None, None, tuple[Mask, Mask]]:
    """Returns the rows that these moves empty, and those that they fill."""
    for some in in_slices(moves):
        yield
        for move in some:
            pod = cluster.pods.placed.get(move.pod.key)
            if pod and pod.uid == move.pod.uid and must_move(pod) and cluster.nodes.get(move.target):
                cluster.pods.put(pod.on(move.target))
    sources, targets = (frozenset(move.source for move in moves), frozenset(move.target for move in moves))
    return cluster.matching.named(sources), cluster.matching.named(targets)


def keep_promised_room(cluster: Cluster) -> Generator[None, None, None]:
    """A pod that is nominated to a node in use gets its room there, even if its victims have yet to leave."""
    in_use = cluster.replicas.in_use().copy()
    for some in in_slices(cluster.pending.values()):
        yield
        for pod in filter(must_move, some):
            if cluster.nodes.get(pod.nominated_node) and in_use[cluster.nodes.rows[pod.nominated_node]]:
                cluster.pods.put(_only_its_room(pod).on(pod.nominated_node))


def keep_room_for_pending_pods(
    cluster: Cluster, profiles: Mapping[str, Profile], among: Mask
) -> Generator[None, None, dict[str, str]]:
    """Give each pending pod that fits one of these rows some room there. Returns each such pod's node.

    It gets the node with the most pods, which is the likeliest to stay anyway.
    """
    stock, transaction = Profile("", DEFAULT_SPEC, cluster), Transaction(cluster)
    refused: set[object] = set()
    homes: dict[str, str] = {}
    for some in in_slices(cluster.pending.values()):
        yield
        for pod in some:
            needs = id(pod.demand), pod.rules, pod.controller or pod.labels, pod.volumes, pod.claims
            if pod.gates or not must_move(pod) or pod.key in cluster.pods.placed or needs in refused:
                continue
            profile = profiles.get(pod.scheduler_name, stock)
            work = partial(_keep_room, cluster, transaction, pod, profile, among)
            with suppress(TooCostly):
                if node := (yield from in_turns(cluster, transaction, work)):
                    homes[pod.key] = node
            if pod.key not in homes:
                refused.add(needs)
            transaction.commit()
    return homes


def _keep_room(
    cluster: Cluster, transaction: Transaction, pod: Pod, profile: Profile, among: Mask
) -> str | None:
    rows = np.flatnonzero(transaction.feasible(pod, profile, among))
    if not len(rows):
        return None
    pods = cluster.nodes.resource("pods").requested.take(rows)
    return transaction.place(_only_its_room(pod), profile, int(rows[pods.argmax()])).node


def _only_its_room(pod: Pod) -> Pod:
    """Where the pod will really land is a guess, so no move's spreading or affinity may rest on it."""
    rules = replace(pod.rules, affinity=(), anti_affinity=(), preferred_pods=())
    return replace(pod, labels=labels_of({}), controller=None, rules=rules)
