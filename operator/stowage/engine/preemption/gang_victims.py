"""What it means to evict a member of a gang.

A gang that falls below its size cannot work, and would hold the rest of its room for nothing. So such a
victim takes its whole gang along, the whole gang counts as the cost, and the preemptor must outrank every
member.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from stowage.engine.preemption.victims import Fate, Victims, start_seconds
from stowage.model.gangs import GangId
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster


class Standing(NamedTuple):
    """A gang's standing as a victim."""

    priority: int
    weight: int
    """How many pods go if the gang does."""
    spare: int
    """How many members it can lose and still have its size."""
    protected: bool
    """Evicting it would exceed a disruption budget."""
    spared: bool
    """One of its members cannot be made to leave, so none is evicted."""


class GangVictims:
    def __init__(self, cluster: Cluster, victims: Victims, touch: Callable[[Iterable[int]], None]) -> None:
        """`touch` is told the rows of each gang whose standing has changed."""
        self._cluster, self._victims, self._touch = cluster, victims, touch
        self._standings: dict[GangId, Standing] = {}
        self._stale: set[GangId] = set()
        cluster.feed.gang_changed.follow(self._changed)
        cluster.feed.budget_changed.follow(lambda old, new: self._stale.update(self._standings))

    def refresh(self) -> None:
        while self._stale:
            gang_id = self._stale.pop()
            old, gang = self._standings.pop(gang_id, None), self._cluster.gangs.all.get(gang_id)
            if gang and gang.placed and self.standing(next(iter(gang.placed.values()))) != old:
                self._touch(self._cluster.nodes.rows[pod.node_name] for pod in gang.placed.values())

    def importance(self, pod: Pod) -> tuple[int, int, str, float, str]:
        """Less goes first. It is upstream's `MoreImportantPod`, with two more steps among equal priorities.

        Lone pods go before ever larger gangs. A DaemonSet's pod goes after other lone pods, because it can
        run nowhere else (kubernetes/kubernetes#141227).
        """
        youth = -start_seconds(pod.start_time)
        if pod.gang is None:
            return pod.priority, int(pod.stays_with_node), "", youth, pod.key
        standing = self.standing(pod)
        return standing.priority, standing.weight, f"{pod.gang.id.key} {pod.gang.id.scope}", youth, pod.key

    def in_order(self, victims: Iterable[Pod], nodes: Container[str]) -> tuple[Pod, ...]:
        """The most important first, which is the last to be evicted.

        A gang's members on the preemptor's nodes go after its others. So should the leader change half way,
        the preemptor still lacks its room, and the next leader finishes the gang's eviction.
        """

        def rank(pod: Pod) -> tuple[object, ...]:
            importance = self.importance(pod)
            return *importance[:3], pod.node_name in nodes, *importance[3:]

        return tuple(sorted(victims, key=rank, reverse=True))

    def priority(self, pod: Pod) -> int:
        """The priority that a preemptor must be above."""
        return self.standing(pod).priority if pod.gang else pod.priority

    def standing(self, member: Pod) -> Standing:
        """That of the gang of a pod which has one."""
        assert member.gang
        known = self._standings.get(member.gang.id)
        if known is None:
            known = self._assess(member)
            if member.gang.id in self._cluster.gangs.all:
                self._standings[member.gang.id] = known
        return known

    def with_gangs(self, victims: Sequence[Pod]) -> list[Pod]:
        """The victims, followed by the other members of each gang that they would leave below its size."""
        self.refresh()
        keys, others = {victim.key for victim in victims}, []
        samples = {victim.gang.id: victim for victim in victims if victim.gang}
        for gang_id, count in Counter(victim.gang.id for victim in victims if victim.gang).items():
            if count > self.standing(samples[gang_id]).spare:
                others += [pod for pod in self._staying(samples[gang_id]) if pod.key not in keys]
        return [*victims, *others]

    def _changed(self, gang_id: GangId) -> None:
        if gang_id not in self._standings:
            return
        if gang_id in self._cluster.gangs.all:
            self._stale.add(gang_id)
        else:
            del self._standings[gang_id]

    def _staying(self, member: Pod) -> list[Pod]:
        gang = self._cluster.gangs.of(member)
        return list(filter(self._victims.is_staying, gang.placed.values())) if gang else []

    def _own_priority(self, member: Pod) -> int:
        group = self._cluster.gangs.group(member.gang.id) if member.gang else None
        return member.priority if group is None or group.priority is None else group.priority

    def _assess(self, member: Pod) -> Standing:
        assert member.gang
        gangs, rows, staying = self._cluster.gangs, self._cluster.nodes.rows, self._staying(member)
        size, group = gangs.size(member), gangs.group(member.gang.id)
        whole = size is None or (group is not None and group.evicted_whole)
        return Standing(
            max(map(self._own_priority, staying or [member])),
            max(len(staying), size or 0),
            0 if whole else max(len(staying) - (size or 0), 0),
            self._victims.violations(staying) > 0,
            any(self._victims.fate(rows[pod.node_name], pod) is Fate.SPARED for pod in staying),
        )
