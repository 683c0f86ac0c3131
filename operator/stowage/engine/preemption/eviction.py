"""Carrying out one plan, so that it evicts either all of its victims or, as far as we can help it, none."""

from collections.abc import Callable, Generator
from typing import Any

from stowage.engine.placements import Placements
from stowage.engine.preemption import requests
from stowage.engine.preemption.rehearsals import Rehearsals
from stowage.engine.preemption.search import EvictionPlan
from stowage.engine.preemption.victims import Victims, identity
from stowage.model.pod import Pod
from stowage.model.writes import Reply, Verb, Write
from stowage.plugins.steps import WATCH_TIMEOUT, Note, Step, Task, Until, send
from stowage.state.cluster import Cluster

_BINDING_PATIENCE = 30.0
_UNMARK_ATTEMPTS = 20


class Refused(Exception):
    def __init__(self, victim: Pod, reply: Reply) -> None:
        super().__init__(reply.message)
        self.victim, self.reply = victim, reply


class Eviction:
    def __init__(
        self,
        cluster: Cluster,
        placements: Placements,
        victims: Victims,
        rehearsals: Rehearsals,
        pod: Pod,
        plan: EvictionPlan,
        wanted: Callable[[], bool],
    ) -> None:
        """`wanted` says whether the preemptor is still waiting for this room."""
        self._cluster, self._placements, self._victims = cluster, placements, victims
        self._rehearsals = rehearsals
        self._pod, self._plan, self._is_wanted = pod, plan, wanted
        self.left = list(plan.victims)
        """The victims that have not been dealt with. The least important goes first."""
        self.deleted = 0
        self._unrehearsed: list[Pod] = []
        """The victims whose dry runs have been skipped."""

    def run(self) -> Task:
        """Raises `Refused`."""
        for victim in self.left:
            yield from self._settle_binding(victim)
        yield from self._rehearse(self._rehearsals.in_doubt(self.left))
        while self.left and self._wanted() and (yield from self._evict(self.left[-1])):
            self.left.pop()

    def await_departure(self, deleted: tuple[Pod, ...]) -> Generator[Step, Any, bool]:
        """Wait for the watch to show the deleted victims leaving. Returns whether it has.

        Either the watch is slow, or the deletion was lost, as when etcd is restored from a backup. We cannot
        tell which. Deleting again cures the second case and does nothing in the first.
        """
        try:
            while not (yield Until(lambda: not any(map(self.stays, deleted)), WATCH_TIMEOUT)):
                for victim in filter(self.stays, deleted):
                    if not self._wanted():
                        return False
                    yield from self._ask(victim, requests.mark(victim, self._pod.scheduler_name))
                    if self._wanted() and self.stays(victim):
                        yield from self._ask(victim, requests.delete(victim))
        except Refused:
            return False
        return True

    def _wanted(self) -> bool:
        """A gang that has lost a member to us is evicted to the end, so that it is never left half alive."""
        done = self._plan.victims[len(self.left) : len(self.left) + 1]
        gangs = [pod.gang.id for pod in (*self.left[-1:], *done) if pod.gang]
        return (self.deleted > 0 and len(gangs) == 2 and gangs[0] == gangs[1]) or self._is_wanted()

    def _rehearse(self, victims: list[Pod]) -> Task:
        """No dry run is skipped where a gang takes part, since that may take longer than evidence lasts."""
        has_gang = any(pod.gang for pod in (self._pod, *self._plan.victims))
        self._unrehearsed = []
        for victim in victims:
            if not has_gang and self._rehearsals.is_sure_to_be_allowed(victim):
                self._unrehearsed.append(victim)
            elif self._wanted() and victim.key not in self._placements:
                yield from self._ask(victim, requests.delete(victim, dry_run=True))

    def _settle_binding(self, victim: Pod) -> Task:
        """Wait for a binding that is under way. If it fails, the room comes free and the pod need not die."""

        def is_settled() -> bool:
            return not (self._placements.is_sent(victim.key) and self.stays(victim) and self._wanted())

        if not is_settled() and not (yield Until(is_settled, _BINDING_PATIENCE)):
            raise Refused(victim, Reply(0, "it is not known whether its own binding has succeeded"))

    def _evict(self, victim: Pod) -> Generator[Step, Any, bool]:
        """Returns whether the victim is gone or going."""
        yield from self._settle_binding(victim)
        if not self._wanted():
            return False
        if self.stays(victim) and self._placements.recall(victim.key):
            self._victims.forget(victim)
            yield self._note(victim)
            return True
        if not self.stays(victim):
            self._victims.forget(victim)
            return True
        try:
            if not (yield from self._ask(victim, requests.mark(victim, self._pod.scheduler_name))):
                return True
            if self._unrehearsed and not self.deleted:  # The evidence may have run out by now.
                yield from self._rehearse([each for each in self.left[:-1] if each in self._unrehearsed])
            if not self._wanted():
                yield from self._unmark(victim)
                return False
            if self.stays(victim) and (yield from self._ask(victim, requests.delete(victim))):
                self.deleted += 1
                yield self._note(victim)
        except Refused:
            yield from self._unmark(victim)
            raise
        return True

    def _ask(self, victim: Pod, write: Write) -> Generator[Step, Any, bool]:
        """Returns whether the victim still existed. One that a restore of etcd has unbound is left alone."""

        def is_bound() -> bool:
            now = self._cluster.pending.get(victim.key)
            return now is None or now.uid != victim.uid

        reply = yield from send(write, wanted=is_bound)
        if write.verb is Verb.DELETE:
            self._rehearsals.deletion_answered(victim, reply)
        if not reply.ok and not requests.is_gone(reply) and is_bound():
            raise Refused(victim, reply)
        return reply.ok

    def _unmark(self, victim: Pod) -> Task:
        if self.stays(victim):  # A delete whose reply was lost may have been made after all.
            yield from send(requests.unmark(victim), _UNMARK_ATTEMPTS)

    def stays(self, victim: Pod) -> bool:
        """Whether the watch shows the victim still on its node, and not terminating."""
        now = self._cluster.pods.placed.get(victim.key)
        return bool(
            now
            and identity(now) == identity(victim)
            and now.node_name == victim.node_name
            and not now.terminating
        )

    def _note(self, victim: Pod) -> Note:
        if self._pod.gang:
            message = f"Preempted by gang {self._pod.gang.id.key}"
        else:
            message = f"Preempted by pod {self._pod.key} on node {self._plan.node}"
        return Note(victim, self._pod.scheduler_name, "Normal", "Preempted", "Preempting", message, self._pod)
