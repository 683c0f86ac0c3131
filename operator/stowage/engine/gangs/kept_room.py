"""The room that is kept, in memory, for members that have not been placed yet.

It is not published as `status.nominatedNodeName`, because an autoscaler adds no node for a nominated pod.
"""

from collections import Counter

from msgspec.structs import replace

from stowage.engine.gangs.request import Places
from stowage.engine.sharing.holds import Holds
from stowage.model.gangs import GangId
from stowage.model.holds import Purpose
from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster
from stowage.state.holds import Hold
from stowage.state.supply import is_countable


class _LeavesDevices(Value, frozen=True):
    """Admits the pods that cannot take a gang's DRA devices, which a promise of room does not keep."""

    gang: GangId
    priority: int

    def __call__(self, pod: Pod) -> bool:
        is_member = pod.gang is not None and pod.gang.id == self.gang
        takes_devices = pod.claims or any(map(is_countable, pod.demand.requests))
        return is_member or pod.priority > self.priority or not takes_devices


class KeptRoom:
    def __init__(self, cluster: Cluster, holds: Holds) -> None:
        self._cluster, self._holds = cluster, holds
        self.by_gang: dict[GangId, Places] = {}
        cluster.feed.pending_changed.react(self._pending_changed)

    def keep(self, gang: GangId, places: Places, priority: int) -> None:
        """Keep these places, and no others of the gang's, from every pod of this priority or lower."""
        room, owner = self._cluster.gang_room, f"gang {gang.source} {gang.key} {gang.scope}"
        old, keys = self.by_gang.pop(gang, []), {member.key for member, _ in places}
        for member, _ in old:
            if member.key not in keys:
                room.clear(member.key)
        for node in {node for _, node in old} - {node for _, node in places}:
            self._holds.release(node, owner)
        holds: dict[str, Hold] = {}
        for member, node in places:
            if (promise := room.by_pod.get(member.key)) and promise.pod.priority != priority:
                room.clear(member.key)
            room.set(replace(member, priority=priority), node)
            if self._uses_devices(member, node):
                holds[node] = Hold(Purpose.WAITING_GANG, priority, _LeavesDevices(gang, priority))
            holds.setdefault(node, Hold(Purpose.WAITING_GANG, priority))
        for node, hold in holds.items():
            if self._cluster.held.get(node, owner) != hold:
                self._holds.put(node, owner, hold)
        if places:
            self.by_gang[gang] = places

    def release(self, gang: GangId) -> None:
        if gang in self.by_gang:
            self.keep(gang, [], 0)

    def idle(self) -> Counter[str]:
        """How much of each extended resource and device class is free, and kept for a gang's member."""
        cluster, wanted = self._cluster, Counter[tuple[int, str]]()
        for promise in (*cluster.gang_room.by_pod.values(), *cluster.nominations.by_pod.values()):
            if promise.pod.gang:
                wants = cluster.supply.with_devices(promise.pod, promise.pod.demand.requests)
                wanted.update({(promise.row, name): wants[name] for name in filter(is_countable, wants)})
        idle: Counter[str] = Counter()
        for (row, name), amount in (+wanted).items():
            counts = cluster.supply.counts(name)
            idle[name] += min(amount, max(int(counts.allocatable[row] - counts.requested[row]), 0))
        return idle

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.gang and (new is None or new.needs() != old.needs()):
            self._cluster.gang_room.clear(old.key)

    def _uses_devices(self, member: Pod, node: str) -> bool:
        slot = self._cluster.nodes.slots[self._cluster.nodes.rows[node]]
        by_class = (name for name in member.demand.requests if is_countable(name))
        return bool(member.claims) or any(not slot.allocatable(name) for name in by_class)
