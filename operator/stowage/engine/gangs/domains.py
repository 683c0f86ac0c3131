"""The parts of the cluster in which a gang is tried, best first.

A domain is the set of nodes that share one value of a topology label: a rack, a block or a zone. Where one
domain holds the gang, the tightest is chosen, so that roomier ones stay whole for larger gangs. Where none
does, the roomiest are taken first and the tightest for the remainder, which spans the fewest. Kueue's
topology-aware scheduling orders them in the same way (KEP-2724 of kubernetes-sigs/kueue).
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from stowage.engine.gangs.room import Room
from stowage.model.gangs import Topology
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.cluster import Cluster
from stowage.state.nodes import Nodes

_TRIALS_A_LEVEL = 4
"""How many domains of a preferred level are tried before the next level, if the estimate proves too high."""


class Area(NamedTuple):
    domain: Mask
    """Where the members that have a required topology must go."""
    near: Mask | None = None
    """The part of it to which the gang's preferred topology keeps the members that can use it."""


def required_domains(cluster: Cluster, topology: Topology, anchors: list[str]) -> Ints:
    """The domains that the gang may be confined to. With no required label, the cluster is the only one."""
    if not topology.required:
        return cluster.nodes.present.astype(np.int64)
    domains = cluster.domains.of(topology.required, topology.preferred)
    if started_in := _anchored(cluster.nodes, domains, anchors):
        return np.where(domains == started_in[0], 1, 0)
    return domains


def _anchored(nodes: Nodes, domains: Ints, anchors: list[str]) -> list[int]:
    """The domains of these nodes, from the one that has the most of them down."""
    counts = Counter(int(domains[nodes.rows[name]]) for name in anchors if name in nodes.rows)
    return [domain for domain, _ in counts.most_common() if domain]


def nearness(cluster: Cluster, topology: Topology, rows: list[int]) -> Ints:
    """For each node, how many of the preferred levels it shares with one of these rows."""
    shared = np.zeros(len(cluster.nodes), dtype=np.int64)
    for label in topology.preferred:
        level = cluster.domains.of(label, topology.preferred)
        shared += np.isin(level, level[rows]) & (level > 0)
    return shared


def rank(room: Room, domains: Ints, needed: int, *, confine_all: bool = False) -> list[int]:
    """The domains that might hold `needed` members: the tightest that hold all, then the roomiest others."""
    capacity = np.bincount(domains, room.footprint.slots_with_scraps)
    most = room.most(domains, confine_all=confine_all)
    possible = np.flatnonzero(most[1:] >= max(needed, 1)) + 1
    holds_all = (capacity[possible] >= room.footprint.size - 1e-9) & (most[possible] >= room.size)
    order = np.lexsort((np.where(holds_all, capacity[possible], -capacity[possible]), ~holds_all))
    ranked: list[int] = possible[order].tolist()
    return ranked


def areas(
    cluster: Cluster, room: Room, topology: Topology, anchors: list[str], domain: Mask
) -> Iterator[Area]:
    """Ever wider parts of one required domain, ending with the whole of it."""
    levels = [cluster.domains.of(label, topology.preferred) * domain for label in topology.preferred]
    seen: set[bytes] = {domain.tobytes()}
    for near in _near_parts(cluster.nodes, room, [level for level in levels if level.any()], anchors):
        if (fingerprint := near.tobytes()) not in seen:
            seen.add(fingerprint)
            yield Area(domain, near)
    yield Area(domain)


def _near_parts(nodes: Nodes, room: Room, levels: list[Ints], anchors: list[str]) -> Iterator[Mask]:
    """`levels` has the nodes' domains at each preferred level, nearest first."""
    if not levels:
        return
    slots, wanted = room.footprint.slots, room.footprint.whole_slots
    for level in levels:
        started_in = np.isin(level, _anchored(nodes, level, anchors))
        if slots[started_in].sum() >= wanted:
            yield _fewest(levels, slots * started_in, wanted)
    for depth, level in enumerate(levels):
        for domain in islice(_holding(level, levels[:depth], slots, wanted), _TRIALS_A_LEVEL):
            yield _fewest(levels[:depth], slots * domain, wanted) & domain if depth else domain
            yield domain
    slots = slots * (levels[0] > 0)
    for margin in (0, 1, wanted // 4, wanted):
        if slots.sum() >= wanted + margin:
            yield _fewest(levels, slots, wanted + margin)


def _holding(level: Ints, finer: list[Ints], slots: Ints, wanted: int) -> Iterator[Mask]:
    """The level's domains with enough slots: those that need the fewest finer ones, then the tightest."""
    capacity = np.bincount(level, slots)
    holding = np.flatnonzero(capacity[1:] >= wanted) + 1
    spans = [_spans(level, each, slots, wanted)[holding] for each in finer]
    for domain in holding[np.lexsort((capacity[holding], *spans))]:
        yield level == domain


def _spans(level: Ints, finer: Ints, slots: Ints, wanted: int) -> Floats:
    """For each domain of the level, how many of its finer domains it takes to have `wanted` slots."""
    capacity = np.bincount(finer, slots)[1:]
    parent = np.zeros(len(capacity) + 1, dtype=np.int64)
    parent[finer] = level
    order = np.lexsort((-capacity, parent[1:]))
    capacity, parent = capacity[order], parent[1:][order]
    before = np.cumsum(capacity) - capacity
    before -= before[np.searchsorted(parent, parent)]  # Now counted from the start of each parent.
    return np.bincount(parent, before < wanted, int(level.max()) + 1).astype(np.float64)


def _fewest(levels: list[Ints], slots: Ints, wanted: int) -> Mask:
    """The nodes of the fewest domains that have `wanted` slots, chosen level by level from the widest."""
    chosen = np.ones(len(slots), dtype=np.bool_)
    for level in reversed(levels):
        capacity = np.bincount(level, slots * chosen)
        capacity[0] = 0
        order = np.argsort(-capacity, kind="stable")
        reached = np.cumsum(capacity[order])
        if reached[-1] < wanted:
            continue  # Too many of the nodes lack this label.
        whole = int(np.searchsorted(reached, wanted))
        remainder = wanted - (reached[whole - 1] if whole else 0)
        enough = order[whole:][capacity[order[whole:]] >= remainder]
        # Above the nearest level the roomiest is taken, because it may need fewer of the nearer domains.
        last = enough[-1] if level is levels[0] else enough[0]
        chosen &= np.isin(level, [*order[:whole], last])
    return chosen
