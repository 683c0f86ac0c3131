"""The changes that may let a waiting gang fit."""

from typing import cast

import numpy as np

from stowage.engine.gangs.domains import required_domains
from stowage.engine.gangs.request import Request
from stowage.engine.gangs.room import Room, free_for
from stowage.model.gangs import Topology
from stowage.plugins.base import Hint
from stowage.state.arrays import LIMIT
from stowage.state.changes import Change, Changes
from stowage.state.cluster import Cluster

NODE_CHANGES = Change.NODE | Change.NODE_ADDED


def changes_that_may_help(request: Request) -> int:
    """Beside changes to nodes. Any pod may be kept off a node by the anti-affinity of one that is there."""
    kinds = Change.ROOM | Change.POD_LEFT | Change.NAMESPACE | Change.WORKLOAD
    spreads = request.profile.hard_default_spreading
    if spreads or any(member.rules.affinity or member.rules.spreading for member in request.members):
        kinds |= Change.POD_PLACED
    if any(
        member.volumes or request.profiles[member.scheduler_name].reservers(member)
        for member in request.members
    ):
        kinds |= Change.STORAGE | Change.DEVICES
    return kinds


def enough_free(cluster: Cluster, request: Request, room: Room) -> Hint:
    """A queueing hint: whether the nodes' free resources alone would do for the gang's hardest members.

    On a busy cluster some pod ends every moment. This keeps that from costing a search for each waiting gang,
    since gangs of one shape share the answer.
    """
    shape = room.shapes[0]
    sample = shape.sample
    wanted = len(shape) - (room.size - request.needed)
    requests = tuple(each for each in shape.requests.items() if room.is_exact(each[0]))
    topology = request.topology if shape.confined else Topology()
    # What is promised to the gang's own members is free for it, and is not told apart from other promises.
    promised = any(
        each.key in kept.by_pod
        for kept in (cluster.gang_room, cluster.nominations)
        for each in request.members
    )
    key = "most members in a domain", requests, None if promised else sample.priority, topology

    def hint(changes: Changes) -> bool:
        if key not in changes.memo:
            slots = cluster.nodes.present * (LIMIT // len(cluster.nodes))
            for name, amount in requests:
                free = cluster.nodes.resource(name).free if promised else free_for(cluster, sample, name)
                slots = np.minimum(slots, np.maximum(free, 0) // min(amount, LIMIT))
            changes.memo[key] = np.bincount(required_domains(cluster, topology, []), slots)[1:].max(initial=0)
        return cast(float, changes.memo[key]) >= wanted

    return hint
