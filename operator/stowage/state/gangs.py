"""Which pods each gang has: pending, on a node, or finished."""

from collections import Counter
from functools import partial

from msgspec.structs import replace

from stowage.model.gangs import GangId, Source, Topology
from stowage.model.meta import Kind, Record
from stowage.model.pod import FINISHED_PODS, Pod
from stowage.model.pod_groups import POD_GROUPS, PodGroup
from stowage.model.quantity import is_extended
from stowage.state.feed import Feed
from stowage.state.table import Store, Table

Level = tuple[str, str]
"""A topology label, and the extended resource that a gang wants within one domain of it, or an empty name."""


class Gang:
    """Lasts for as long as it has a member."""

    __slots__ = ("finished", "gated", "id", "level", "pending", "placed")

    def __init__(self, gang_id: GangId) -> None:
        self.id = gang_id
        self.pending: dict[str, Pod] = {}
        """Its unbound members. One whose room has been taken is in `placed` as well, until it is bound."""
        self.gated: set[str] = set()
        self.placed: dict[str, Pod] = {}
        self.finished: dict[str, Pod] = {}
        self.level: Level | None = None

    def unplaced(self) -> list[Pod]:
        return [pod for key, pod in self.pending.items() if key not in self.placed]


class Gangs:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.all: dict[GangId, Gang] = {}
        self.levels: Counter[Level] = Counter()
        """The nearest topology level of each gang that has one, waiting or running."""
        self._groups = {
            source: Table[PodGroup](partial(self._group_changed, source)) for source in POD_GROUPS
        }
        self.finished = _FinishedMembers(self._finished_changed)
        self.stores: dict[Kind[Record], Store] = {
            FINISHED_PODS: self.finished,
            **{kind: self._groups[source] for source, kind in POD_GROUPS.items()},
        }
        feed.pod_counted.follow(self._placed_changed)
        feed.pending_changed.follow(self._pending_changed)

    def of(self, pod: Pod) -> Gang | None:
        return self.all.get(pod.gang.id) if pod.gang else None

    def group(self, gang_id: GangId) -> PodGroup | None:
        groups = self._groups.get(gang_id.source)
        return groups.get(gang_id.key) if groups else None

    def size(self, member: Pod) -> int | None:
        """How many members the pod's gang needs, or `None` if its PodGroup or annotation cannot be read."""
        if member.gang is None:
            return 1
        group = self.group(member.gang.id)
        return group.size if group else member.gang.size or None

    def topology(self, member: Pod) -> Topology:
        """What the member's PodGroup asks for, or else what its own annotations do."""
        if member.gang is None:
            return Topology()
        own, group = member.gang.topology, self.group(member.gang.id)
        if group is None:
            return own
        return Topology(group.topology.required or own.required, group.topology.preferred or own.preferred)

    def _placed_changed(self, row: int, pod: Pod, sign: int) -> None:
        if pod.gang is None:
            return
        gang = self._gang(pod.gang.id)
        if sign > 0:
            gang.placed[pod.key] = pod
            self._note_level(gang, pod)
        else:
            del gang.placed[pod.key]
        self._changed(gang)

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.gang and not (new and new.gang and new.gang.id == old.gang.id):
            gang = self.all[old.gang.id]
            del gang.pending[old.key]
            gang.gated.discard(old.key)
            self._changed(gang)
        if new and new.gang:
            gang = self._gang(new.gang.id)
            gang.pending[new.key] = new
            (gang.gated.add if new.gates else gang.gated.discard)(new.key)
            self._note_level(gang, new)
            if old is None or old.gang != new.gang:
                self._changed(gang)

    def _finished_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.gang:
            del self.all[old.gang.id].finished[old.key]
            self._changed(self.all[old.gang.id])
        if new and new.gang:
            self._gang(new.gang.id).finished[new.key] = new
            self._changed(self.all[new.gang.id])

    def _group_changed(self, source: Source, old: PodGroup | None, new: PodGroup | None) -> None:
        group = new or old
        if group is None or (gang := self.all.get(GangId(source, group.key))) is None:
            return
        if old and new and replace(old, status=None) == replace(new, status=None):
            return
        self._set_level(gang, None)
        for member in (*gang.pending.values(), *gang.placed.values()):
            self._note_level(gang, member)
        self._changed(gang)

    def _gang(self, gang_id: GangId) -> Gang:
        gang = self.all.get(gang_id)
        if gang is None:
            gang = self.all[gang_id] = Gang(gang_id)
        return gang

    def _changed(self, gang: Gang) -> None:
        if not (gang.pending or gang.placed or gang.finished):
            self._set_level(gang, None)
            del self.all[gang.id]
        self._feed.gang_changed.publish(gang.id)

    def _note_level(self, gang: Gang, member: Pod) -> None:
        if gang.level and gang.level[1]:
            return
        topology = self.topology(member)
        if label := next(iter(topology.preferred), topology.required):
            self._set_level(gang, (label, min(filter(is_extended, member.demand.requests), default="")))

    def _set_level(self, gang: Gang, level: Level | None) -> None:
        if level == gang.level:
            return
        if gang.level:
            self.levels -= Counter([gang.level])
        if level:
            self.levels[level] += 1
        gang.level = level


class _FinishedMembers(Table[Pod]):
    def put(self, record: Pod) -> None:
        if record.gang:
            super().put(record)
        else:
            self.drop(record.key)
