"""A private copy of the cluster for the planner to work on.

A plan for a large cluster is tens of thousands of moves, too many to roll back and replay whenever a real pod
needs the scheduler. So the search runs on a copy. Records are immutable and are shared with the real cluster.
"""

from collections.abc import Generator

from msgspec.structs import replace

from stowage.engine.planning.pausing import in_slices
from stowage.model.meta import Kind, Record
from stowage.model.node import NODES
from stowage.state.cluster import Cluster
from stowage.state.table import Table


def copy_of(cluster: Cluster) -> Generator[None, None, Cluster]:
    """The cluster as it is when the generator is first run.

    The copy has no promises of room, so a gang's member for which room is kept shows as nominated.
    """
    records: dict[Kind[Record], list[Record]] = {
        NODES: [slot.node for slot in cluster.nodes.slots if slot.node],
        **{kind: list(store.values()) for kind, store in cluster.stores.items() if isinstance(store, Table)},
    }
    placed, pending = list(cluster.pods.placed.values()), dict(cluster.pending)
    for key in cluster.gang_room.by_pod.keys() & pending.keys():
        pending[key] = replace(pending[key], nominated_node=cluster.gang_room.node_of(key))
    copy = Cluster()
    for kind, listed in records.items():
        for some in in_slices(listed):
            yield
            for record in some:
                copy.stores[kind].put(record)
    for pods in in_slices(placed):
        yield
        for pod in pods:
            copy.pods.put(pod)
            pending.pop(pod.key, None)  # It is being bound.
    copy.pending.update(pending)
    return copy


def discard(copy: Cluster) -> Generator[None, None, None]:
    """Free most of a copy in slices. The garbage collector would free it in one long pause, and late."""
    for keys in in_slices(list(copy.pods.placed)):
        yield
        for key in keys:
            copy.pods.drop(key)
    for store in copy.stores.values():
        for keys in in_slices(list(store) if isinstance(store, Table) else ()):
            yield
            for key in keys:
                store.drop(key)
