"""Acts on an evaluation: nominates the pod or the gang, and starts the evictions."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from stowage.engine.cycle import Verdict
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.effects import Effect, Preempting
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.preemption.evaluator import SPARES_FOREIGN, Evaluation, Evaluator, remark
from stowage.engine.preemption.eviction import Eviction, Refused
from stowage.engine.preemption.holding import Holding
from stowage.engine.preemption.preemptor import Preemptor, Round
from stowage.engine.preemption.recovery import Recovery, failure
from stowage.engine.preemption.rehearsals import Rehearsals
from stowage.engine.preemption.search import EvictionPlan
from stowage.engine.preemption.slots import EvictionSlots
from stowage.engine.preemption.staleness import is_stale
from stowage.engine.preemption.victims import Fate, identity
from stowage.engine.queue import MAX_WAIT, Queue
from stowage.engine.sharing.holds import Holds
from stowage.engine.tasks import Tasks
from stowage.model.pod import SPARES_OTHER_SCHEDULERS, Condition, Pod
from stowage.plugins.base import Hint, PostFilterResult
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Observation, Task, Until
from stowage.state.changes import Change, Changes, on_row
from stowage.state.cluster import Cluster
from stowage.state.promised_room import Promise

_NODE_CHANGES = Change.NODE | Change.ROOM | Change.POD_PLACED
_PROMPT_ROUNDS = 3
"""After this many, the pause between a pod's rounds doubles each time: something keeps undoing them."""
_DISPLACE_PATIENCE = 30.0
_GANG_HOLD_PATIENCE = 10.0
"""Seconds for which a gang waits for the holds on its other nodes before it evicts."""
_SPARES_OTHER_SCHEDULERS = Condition(SPARES_OTHER_SCHEDULERS, "True", "RoomRefilled", SPARES_FOREIGN)
"""Tells a new leader what `Preemptor.spares_foreign` tells this one."""


def _observe(observations: list[Observation]) -> Task:
    yield from observations


class Preemption:
    def __init__(
        self,
        cluster: Cluster,
        policies: Policies,
        queue: Queue,
        placements: Placements,
        holds: Holds,
        tasks: Tasks,
        outbox: list[Effect],
    ) -> None:
        self._cluster, self._queue, self._placements, self._tasks = cluster, queue, placements, tasks
        self._holds, self._outbox, self._policies = holds, outbox, policies
        self._holding = Holding(cluster, placements, holds, tasks)
        self._slots = EvictionSlots()
        self.evaluator = Evaluator(cluster, policies)
        self._victims = self.evaluator.victims
        self._preemptors: dict[str, Preemptor] = {}
        self.rehearsals = Rehearsals(tasks)
        self._recovery = Recovery(self._victims, queue, self._wake)

    @property
    def has_backlog(self) -> bool:
        """Whether some preemptors are waiting for their turn to evict."""
        return self._slots.are_waited_for

    def consider(self, verdict: Verdict, diagnosis: Diagnosis) -> Evaluation:
        """What preemption would do for a pod that fits nowhere. Does none of it."""
        return self.evaluator.consider(
            verdict, diagnosis, self._preemptors.get(verdict.pod.key) or Preemptor()
        )

    def post_filter(self, verdict: Verdict, diagnosis: Diagnosis) -> PostFilterResult:
        pod = verdict.pod
        self._victims.expire(self._tasks.now)
        self._give_up_on_stuck(pod)
        evaluation = self.consider(verdict, diagnosis)
        observations = [Observation("scheduler_preemption_attempts_total")]
        if evaluation.spares_foreign and not self._preemptor(pod).spares_foreign:
            self._preemptor(pod).spares_foreign = True
            observations.append(failure("refilled"))
        result = self._cluster.work.unstopped(partial(self._act, pod, verdict.profile, evaluation))
        conditions = (_SPARES_OTHER_SCHEDULERS,) * evaluation.spares_foreign
        return result._replace(tasks=(_observe(observations), *result.tasks), conditions=conditions)

    def gang_may_preempt(self, members: list[Pod]) -> tuple[str, bool]:
        """Why the gang must evict nobody for now, if so, and whether it spares other schedulers' pods."""
        self._victims.expire(self._tasks.now)
        why, spares = "", False
        for member in members:
            if preemptor := self._preemptors.get(member.key):
                self._give_up_on_stuck(member)
                last = preemptor.round
                if (
                    last
                    and last.foreign
                    and not preemptor.is_unconfirmed
                    and self.evaluator.refilled(member, last)
                ):
                    preemptor.spares_foreign = True
                why, spares = why or preemptor.refusal * preemptor.resting, spares or preemptor.spares_foreign
        return why, spares

    def preempt_for_gang(
        self, places: list[tuple[Pod, str]], victims: Sequence[Pod], leaving: Sequence[Pod]
    ) -> str:
        """Nominate each member to its node, and evict the victims. Returns why not, if it may not for now.

        One member evicts them all, so that every deletion is rehearsed before any is made.
        """
        nominations = self._cluster.nominations
        going: dict[str, list[Pod]] = {}
        for pod in (*victims, *leaving):
            going.setdefault(pod.node_name, []).append(pod)
        (first, first_node), *others = sorted(places, key=lambda place: place[0].key)
        plan = EvictionPlan(first_node, tuple(victims), tuple(leaving), 0)
        self._outbox.append(Observation("scheduler_preemption_attempts_total"))
        if victims and (why := self._held_back(first, plan)):
            return why
        if victims or not all(
            nominations.node_of(member.key) == node and self._preemptor(member).round
            for member, node in places
        ):
            self._begin_round(first, plan)
            for member, node in others:
                self._begin_round(member, EvictionPlan(node, (), tuple(going.get(node, ())), 0))
                self._preemptor(member).is_unconfirmed = False
            for member, node in places:
                nominations.set(member, node)
            self._tasks.start(self._carry_out(first, plan, evicting=bool(victims), others=others), first)
        return ""

    def withdraw_members(self, members: Iterable[Pod]) -> None:
        """Take back the room that was promised to a gang's members."""
        for member in members:
            self._end_round(member.key)
            self._cluster.nominations.clear(member.key)

    def assumed(self, key: str, node: str) -> None:
        """The pod has got a node. If it preempted on another, that one need not be held any longer."""
        if (preemptor := self._preemptors.get(key)) and preemptor.round and preemptor.round.node != node:
            self._end_round(key)

    def lost_earmarks(self, pod: Pod) -> None:
        """The pod can no longer get its volumes or devices on its node, so nobody else is evicted for it.

        A gang goes on, because its members may be waiting for devices that its victims will give up.
        """
        if not pod.gang:
            self._end_round(pod.key)

    def forget(self, key: str) -> None:
        """The pod has been bound or deleted."""
        self._end_round(key)
        self._preemptors.pop(key, None)

    def _act(self, pod: Pod, profile: Profile, evaluation: Evaluation) -> PostFilterResult:
        plan = evaluation.plan
        if plan is None:
            self._end_round(pod.key)
            # As in kube-scheduler, a pod that may not preempt keeps a nomination that somebody else gave it.
            # But one with volumes or devices may have it from `nominate_if_slow`, and that is ours to clear.
            is_ours = pod.may_preempt or profile.reservers(pod)
            return PostFilterResult(
                evaluation.message, nominate="" if is_ours else None, triggers=evaluation.triggers
            )
        if plan.victims and (why := self._held_back(pod, plan)):
            self._end_round(pod.key)
            return PostFilterResult(remark(why, SPARES_FOREIGN * evaluation.spares_foreign), nominate="")
        tasks: tuple[Task, ...] = ()
        if not evaluation.waiting or self._preemptor(pod).round is None:
            self._begin_round(pod, plan)
            tasks = (self._carry_out(pod, plan, evicting=not evaluation.waiting),)
        elif not plan.leaving:
            self._holding.waits_for_others(pod.key)
        return PostFilterResult(
            evaluation.message, tasks, plan.node, ((_NODE_CHANGES, self._node_changed(plan.node)),)
        )

    def _preemptor(self, pod: Pod) -> Preemptor:
        return self._preemptors.setdefault(pod.key, Preemptor())

    def _held_back(self, pod: Pod, plan: EvictionPlan) -> str:
        """Why the pod may not evict for now, if so."""
        if why := self._recovery.missing_right(pod, plan.victims):
            return why
        preemptor = self._preemptor(pod)
        excess = preemptor.rounds - _PROMPT_ROUNDS
        if excess >= 0 and self._tasks.now < preemptor.last_round + MAX_WAIT * 2**excess:
            return f"paused, because {preemptor.rounds} rounds of evictions have not made this pod fit."
        return ""

    def _begin_round(self, pod: Pod, plan: EvictionPlan) -> None:
        preemptor, nodes, now = self._preemptor(pod), self._cluster.nodes, self._tasks.now
        if plan.victims:
            preemptor.rounds, preemptor.last_round = preemptor.rounds + 1, now
            self._outbox.append(Preempting(pod, plan.node, plan.victims))
        residents = frozenset(map(identity, nodes.slots[nodes.rows[plan.node]].pods.values()))
        foreign = any(map(self.evaluator.is_foreign, plan.victims + plan.leaving))
        self._end_round(pod.key)
        frees_room = bool(plan.victims or plan.leaving)
        violations = self._victims.violations(plan.victims)
        preemptor.round = Round(
            plan.node, now, residents, foreign, frees_room, bool(plan.victims), violations
        )
        preemptor.refusal = ""
        preemptor.is_unconfirmed = True
        self._holding.begin(pod, preemptor.round)
        for victim in plan.victims:
            self._victims.choose(victim)

    def _end_round(self, key: str) -> None:
        if (preemptor := self._preemptors.get(key)) and preemptor.round:
            self._holding.end(key)
            preemptor.round = None

    def _confirm(self, pod: Pod, victims: Sequence[Pod] = (), others: Iterable[Pod] = ()) -> bool:
        """Whether the pod's round still stands after its waits, and those of these other members of its gang.

        If we may not taint, it needs no hold.
        """
        this_round = self._preemptor(pod).round
        if this_round is None:
            return False
        node = this_round.node
        if (
            any(map(self._is_stale, (pod, *others)))
            or not (self._holds.is_safe(node) or self._holds.is_refused(node))
            or self._victims.confirm(victims, self._tasks.now) > this_round.violations
        ):
            self._withdraw(pod.key)
            return False
        self._holding.begin(pod, this_round)  # The victims get the whole of the time that a hold may last.
        self._preemptor(pod).is_unconfirmed = False
        return True

    def _is_stale(self, pod: Pod) -> bool:
        preemptor = self._preemptors.get(pod.key)
        this_round = preemptor.round if preemptor else None
        return is_stale(self._cluster, self._policies, pod, this_round, self._tasks.now)

    def _withdraw(self, key: str) -> None:
        """Take back a pod's promised room, and have it look again."""
        if (preemptor := self._preemptors.get(key)) and preemptor.round and preemptor.round.evicts:
            preemptor.rounds -= 1
        self._end_round(key)
        self._cluster.nominations.clear(key)
        self._wake([key])

    def _give_up_on_stuck(self, pod: Pod) -> None:
        """Stop counting on pods that somebody else deleted long ago: a finalizer may hold them for ever."""
        preemptor, nomination = self._preemptors.get(pod.key), self._cluster.nominations.by_pod.get(pod.key)
        if (
            preemptor
            and preemptor.round
            and nomination
            and self._tasks.now >= preemptor.round.since + MAX_WAIT
        ):
            for other in self._cluster.nodes.slots[nomination.row].pods.values():
                if self._victims.fate(nomination.row, other) is Fate.TERMINATING and not other.preempted:
                    self._victims.spare(other)

    def _node_changed(self, name: str) -> Hint:
        """Wakes a nominated pod when its node changes, a pod comes or goes, or one stops leaving."""
        row = self._cluster.nodes.rows[name]
        slot = self._cluster.nodes.slots[row]
        node, residents = slot.node, set(map(identity, slot.pods.values()))
        leaving = [key for key, pod in slot.pods.items() if self._victims.fate(row, pod) is not Fate.STAYING]

        def changed(changes: Changes) -> bool:
            return (
                slot.node != node
                or set(map(identity, slot.pods.values())) != residents
                or any(self._victims.fate(row, slot.pods[key]) is Fate.STAYING for key in leaving)
            )

        return on_row(row, changed)

    def _carry_out(
        self, pod: Pod, plan: EvictionPlan, *, evicting: bool, others: Sequence[tuple[Pod, str]] = ()
    ) -> Task:
        """`others` are the other members of the pod's gang, with their nodes."""
        preemptor, nominations = self._preemptor(pod), self._cluster.nominations
        this_round = preemptor.round

        def wanted() -> bool:
            return preemptor.round is this_round and nominations.node_of(pod.key) == plan.node

        yield from self._holds.wait(plan.node, MAX_WAIT, wanted)
        self._slots.hurry(pod.priority, plan.leaving)
        if not (evicting and wanted()):
            if not (wanted() and self._confirm(pod)):
                self._call_off(plan, list(plan.victims))
            return
        eviction = Eviction(
            self._cluster, self._placements, self._victims, self.rehearsals, pod, plan, wanted
        )
        try:
            yield from self._evict(pod, eviction, wanted, others)
        except Refused as refused:
            self._tasks.start(self._await_departure(plan, eviction), pod)
            if wanted():
                self._withdraw(pod.key)
            self._call_off(plan, eviction.left)
            self.rehearsals.plan_ended(went_through=False)
            yield from self._recovery.recover(pod, preemptor, refused)
            return
        self._tasks.start(self._await_departure(plan, eviction), pod)
        if eviction.deleted:
            self.rehearsals.plan_ended(went_through=True)
        if eviction.left:
            self._call_off(plan, eviction.left)
            return
        if plan.victims:
            yield Observation("scheduler_preemption_victims", len(plan.victims))
        if any(each.pod.priority < pod.priority for each in self._nominees(plan.node).values()):
            # To displace them sooner would call off the evictions that this pod counts on.
            yield Until(lambda: not (wanted() and any(map(eviction.stays, plan.leaving))), _DISPLACE_PATIENCE)
        if wanted():
            self._displace(pod, plan.node)

    def _evict(
        self, pod: Pod, eviction: Eviction, wanted: Callable[[], bool], others: Sequence[tuple[Pod, str]]
    ) -> Task:
        """Evicts nobody if the round no longer stands when a slot is free. Raises `Refused`."""
        has_waited = yield from self._slots.take(pod.priority, eviction.left)
        try:
            # Some pod is always leaving one of a large gang's nodes, so all are checked only after a wait.
            members = [member for member, _ in others] if has_waited else []
            if wanted() and self._confirm(pod, eviction.left, members):
                deadline = self._tasks.now + _GANG_HOLD_PATIENCE
                for node in {node for _, node in others}:
                    yield from self._holds.wait(node, max(deadline - self._tasks.now, 0), wanted)
                yield from eviction.run()
        finally:
            self._slots.give_back()

    def _await_departure(self, plan: EvictionPlan, eviction: Eviction) -> Task:
        deleted = plan.victims[len(eviction.left) :]
        left = yield from eviction.await_departure(deleted)
        for victim in deleted:
            self._victims.follow_watch(victim)
        if not left:
            self._wake(self._nominees(plan.node))

    def _call_off(self, plan: EvictionPlan, victims: list[Pod]) -> None:
        for victim in victims:
            self._victims.forget(victim)
        self._wake(self._nominees(plan.node))  # They may have counted on those victims.

    def _displace(self, pod: Pod, node: str) -> None:
        """Our pods of lower priority that were promised room on the node must look again."""
        for key, nomination in self._nominees(node).items():
            if nomination.pod.priority < pod.priority and key in self._queue.entries:
                self._withdraw(key)

    def _nominees(self, node: str) -> dict[str, Promise]:
        row = self._cluster.nodes.rows.get(node, -1)
        return dict(self._cluster.nominations.by_row.get(row, {}))

    def _wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            if entry := self._queue.entries.get(key):
                self._queue.wake(entry, self._tasks.now)
