"""Takes a gang's members from the queue, has them decided together, and acts on the decision.

Each member has its own entry in the queue. When any of them comes up, the whole gang is tried. If it must
wait, one member's entry carries the gang's wake-up triggers, and the others just wait with it.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from random import Random

from stowage.engine.conditions import Conditions
from stowage.engine.effects import Decided, Effect
from stowage.engine.gangs.binding import GangBinding
from stowage.engine.gangs.decision import Context, Decision, decide, places_in
from stowage.engine.gangs.kept_room import KeptRoom
from stowage.engine.gangs.line import Line
from stowage.engine.gangs.min_resources import MinResources
from stowage.engine.gangs.request import NotReady, request_of
from stowage.engine.gangs.shortfall import PLUGIN
from stowage.engine.gangs.status import PodGroupStatus
from stowage.engine.gangs.trial import Trial
from stowage.engine.gangs.waiting import WaitingGang
from stowage.engine.gangs.waking import NODE_CHANGES, changes_that_may_help, enough_free
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.preemption import Preemption
from stowage.engine.preemption.evaluator import remark
from stowage.engine.queue import MAX_WAIT, Entry, Queue, Stage
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Assumed, Conflict
from stowage.model.gangs import GangId, Topology
from stowage.model.pod import Condition, Pod
from stowage.plugins.base import Trigger
from stowage.plugins.steps import Observation, Permit, Task
from stowage.state.changes import Change, Changes
from stowage.state.cluster import Cluster
from stowage.state.gangs import Gang

_SETTLE = 2.0
"""Seconds after a member's arrival in which more are expected, and an incomplete gang is not reported."""
_KEEP_FAILED_FOR = 120.0
"""Seconds for which a member whose binding fails has its room kept. Admission may refuse it for ever."""
_ABOVE_EVERY_PRIORITY = 2**31 - 1
_REST_A_PASS = 5e-4
"""Seconds that a gang rests after a failed search, for each pass through the filters, to cap its CPU."""
_FREE_PASSES = 64


class GangScheduler:
    def __init__(
        self,
        cluster: Cluster,
        policies: Policies,
        queue: Queue,
        placements: Placements,
        conditions: Conditions,
        preemption: Preemption,
        sharing: Sharing,
        tasks: Tasks,
        outbox: list[Effect],
        lots: Random,
    ) -> None:
        self._cluster, self._profiles, self._queue = cluster, policies.profiles, queue
        self._placements, self._conditions, self._preemption = placements, conditions, preemption
        self._sharing, self._tasks, self._outbox, self._lots = sharing, tasks, outbox, lots
        self._is_staying = preemption.evaluator.victims.is_staying
        self.waiting: dict[GangId, WaitingGang] = {}
        self.kept = KeptRoom(cluster, sharing.holds)
        self._line = Line(self.waiting, self.kept)
        self._min_resources = MinResources(cluster)
        self._status = PodGroupStatus(cluster, tasks, policies.serves)
        self._changed: dict[GangId, None] = {}
        self._review_due = False
        cluster.feed.gang_changed.react(self._note_change)
        cluster.feed.pending_changed.react(self._pending_changed)
        cluster.feed.policies_changed.react(self._policies_changed)

    def attempt(self, entry: Entry) -> bool:
        """Try the gang of a member that has come up. Returns False if the member is to be judged alone."""
        gang, now = self._cluster.gangs.of(entry.pod), self._tasks.now
        assert gang
        waiting = self.waiting.get(gang.id)
        if waiting and (waiting.searching or (waiting.binding and waiting.binding.preparing)):
            waiting.look_again = True
            self._queue.wait(entry, [], now)
            return True
        if self.goes_alone(entry.pod):
            if waiting:
                self._dissolve(gang)
            return False
        if waiting is None:
            waiting = self.waiting[gang.id] = WaitingGang(
                entry.pod.scheduler_name, entry.arrived, entry.arrived
            )
        waiting.last_arrival = max(waiting.last_arrival, entry.arrived)
        settled = waiting.last_arrival + _SETTLE
        if now < waiting.not_before:
            self._queue.wait(entry, [], now, at_most=waiting.not_before - now)
        elif now < settled and self._is_still_arriving(gang, entry.pod):
            self._queue.wait(entry, [], now, at_most=settled - now)
        else:
            waiting.searching, waiting.look_again = True, False
            self._tasks.start(self._try(gang, waiting, entry), entry.pod, partial(self._broke, gang, waiting))
        return True

    def goes_alone(self, member: Pod) -> bool:
        """Whether the gang has its size without this member, which has no topology to keep to either."""
        gangs, gang = self._cluster.gangs, self._cluster.gangs.of(member)
        size = gangs.size(member)
        if not (gang and member.gang and size) or member.gang.problem or gangs.topology(member) != Topology():
            return False
        group = gangs.group(gang.id)
        if group and group.problem:
            return False
        if size == 1 and not (group and group.min_resources):
            return True
        staying = filter(self._is_staying, gang.placed.values())
        return len(gang.placed) >= size and len(list(islice(staying, size))) == size

    def consider(self, member: Pod) -> tuple[Trial, Decision] | NotReady:
        """What would be decided for a pending member's gang. Does none of it."""
        gang = self._cluster.gangs.of(member)
        assert gang
        try:
            request = request_of(self._cluster, gang, self._profiles, self._is_staying)
        except NotReady as not_ready:
            return not_ready
        if lacking := self._min_resources.lacking(request, self._tasks.now):
            return NotReady(lacking)
        nominated = places_in(self._cluster.nominations, request)
        trial = Trial(self._cluster, request, Random(0), may_pause=False)
        with trial.transaction:
            try:
                next(decide(trial, self._preemption.evaluator, Context(nominated, [])))
            except StopIteration as finished:
                return trial, finished.value
        raise AssertionError("a search that may not pause has paused")

    def _is_still_arriving(self, gang: Gang, member: Pod) -> bool:
        """A quick test, so that each arrival in a large gang does not cost a look at all of its members."""
        size = self._cluster.gangs.size(member)
        has_history = gang.placed or gang.finished or gang.id in self.kept.by_gang
        return not has_history and (size is None or len(gang.pending) - len(gang.gated) < size)

    def _try(self, gang: Gang, waiting: WaitingGang, entry: Entry) -> Task:
        for other in self._entries(gang.unplaced()):
            if other is not entry:
                self._queue.take(other, self._tasks.now)
        for may_pause in (True, True, False):
            try:
                yield from self._search(gang, waiting, may_pause=may_pause)
                break
            except Conflict:
                waiting.look_again = False
        waiting.searching = False
        self._finish(gang, waiting)

    def _search(self, gang: Gang, waiting: WaitingGang, *, may_pause: bool) -> Task:
        cluster, now = self._cluster, self._tasks.now
        if not self._entries(gang.unplaced()):
            return
        try:
            request = request_of(cluster, gang, self._profiles, self._is_staying)
        except NotReady as not_ready:
            self._not_ready(gang, waiting, not_ready)
            return
        if request.may_grow and now < waiting.last_arrival + _SETTLE:
            self._wait(request.members, [], waiting.last_arrival + _SETTLE)
            return
        if lacking := self._min_resources.lacking(request, now):
            self._give_up_room(gang, waiting)
            self._report(gang.id, request.members, "Unschedulable", lacking)
            self._wait(
                request.members, [(Change.ROOM | NODE_CHANGES, None)], self._min_resources.next_expiry()
            )
            return
        if waiting.keep_until is not None and now >= waiting.keep_until:
            self._line.leave(gang.id)
            self.kept.release(gang.id)
        elif waiting.keep_until is None:
            self._line.join(request, now)
        context = Context(
            places_in(cluster.nominations, request),
            places_in(cluster.gang_room, request),
            *self._preemption.gang_may_preempt(request.members),
            waiting.shortfall if now < waiting.describe_again else None,
            self._line.should_search(gang.id, now),
        )
        permits: dict[str, Permit | None] = {}
        # Whatever changes during a pause must not be missed. And a gang that has started goes before any
        # other pod.
        self._wait(request.members[:1], [(changes_that_may_help(request) | NODE_CHANGES, None)])
        trial = Trial(cluster, request, self._lots, may_pause=may_pause and not request.running)
        with trial.transaction:
            decision = yield from decide(trial, self._preemption.evaluator, context)
            if decision.shortfall is None and self._sharing.rivals:
                trial.place_anew(lambda pod, node: permits.update({pod.key: self._sharing.chosen(pod, node)}))
            assumed = trial.transaction.commit() if decision.shortfall is None else None
        if assumed:
            self._start(trial, waiting, assumed, permits)
        else:
            self._refuse(trial, waiting, decision, context)

    def _start(
        self, trial: Trial, waiting: WaitingGang, assumed: list[Assumed], permits: dict[str, Permit | None]
    ) -> None:
        request, now = trial.request, self._tasks.now
        choices = {member.key: choice for member, choice in trial.placed}
        self._line.leave(request.id)
        self.kept.release(request.id)
        self._min_resources.admit(request, now)
        if not request.anchors and not waiting.failures:
            self._outbox.append(Observation("stowage_gang_wait_seconds", now - waiting.since))
        waiting.reason, waiting.shortfall, waiting.describe_again = "", None, 0.0
        members = []
        for each in assumed:
            entry, choice = self._queue.entries[each.pod.key], choices[each.pod.key]
            if entry.stage is not Stage.TAKEN:
                self._queue.take(entry, now, is_attempt=False)
            entry.condition, entry.plugins = None, ()
            self._outbox.append(Decided(entry.pod, each.profile.name, choice))
            members.append((entry, each, choice, permits.get(each.pod.key)))
        # Members that were not needed and did not fit are tried again, and then told why.
        waiting.look_again |= len(assumed) < len(request.members)
        waiting.binding = GangBinding(
            self._placements,
            self._tasks,
            request.needed,
            partial(self._note_change, request.id),
            partial(self._binding_failed, request.id, waiting),
        )
        waiting.binding.begin(members)

    def _binding_failed(self, gang_id: GangId, waiting: WaitingGang, failed: list[Assumed]) -> None:
        gang, now = self._cluster.gangs.all.get(gang_id), self._tasks.now
        if gang is None or self.waiting.get(gang_id) is not waiting:
            return
        if now >= waiting.not_before:
            waiting.back_off(now)
        waiting.reason = "SchedulerError"
        if not any(map(self._is_staying, gang.placed.values())):
            self._give_up_room(gang, waiting)  # No member holds any room, so nothing is half done.
            return
        if waiting.keep_until is None:
            waiting.keep_until = now + _KEEP_FAILED_FOR
        if now < waiting.keep_until:
            self._line.leave(gang_id)
            places = [*self.kept.by_gang.get(gang_id, []), *((each.pod, each.node) for each in failed)]
            unplaced = {(pod.key, pod.uid) for pod in gang.unplaced()}
            places = [(pod, node) for pod, node in places if (pod.key, pod.uid) in unplaced]
            self.kept.keep(gang_id, places, _ABOVE_EVERY_PRIORITY)

    def _refuse(self, trial: Trial, waiting: WaitingGang, decision: Decision, asked: Context) -> None:
        request, shortfall, now = trial.request, decision.shortfall, self._tasks.now
        assert shortfall
        waiting.not_before = now + _REST_A_PASS * max(trial.passes - _FREE_PASSES, 0)
        for member in request.members if waiting.shortfall is None else ():
            self._cluster.shapes.tried(member)
        if shortfall is not asked.known_shortfall:
            waiting.described(shortfall, len(request.members), now)
        why, kinds = decision.preemption_remark, changes_that_may_help(request)
        preempting = False
        if decision.evictions:
            self._line.leave(request.id)
            self.kept.release(request.id)
            why = self._preemption.preempt_for_gang(*decision.evictions)
            preempting, why = not why, why or "waiting for pods of lower priority to leave."
        nominated = (
            {member.key for member, _ in decision.evictions.places}
            if decision.evictions and preempting
            else ()
        )
        self._preemption.withdraw_members(member for member in request.members if member.key not in nominated)
        if shortfall.unevaluable:
            self._line.leave(request.id)
        elif asked.should_reserve and not decision.evictions:
            self._line.searched(request, decision.reservation, now)
        reserving = self._line.holder == request.id
        next_look = self._line.next_look(request.id, now)
        if waiting.keep_until and now < waiting.keep_until:
            next_look = waiting.keep_until

        if shortfall.passing and now < waiting.last_arrival + _SETTLE:
            waiting.describe_again, next_look = 0.0, waiting.last_arrival + _SETTLE
        else:
            reserved = "Room is reserved for it as other jobs end." * reserving
            message = " ".join(filter(None, (shortfall.message, reserved, remark(why))))
            reason = "Preempting" if preempting else "Reserving" if reserving else "Unschedulable"
            reason = "SchedulerError" if shortfall.unevaluable else reason
            self._report(request.id, request.members, reason, message, shortfall.plugins)

        has_room = enough_free(self._cluster, request, decision.room) if decision.room else None

        def worth_a_look(changes: Changes) -> bool:
            return self._tasks.now >= waiting.describe_again or bool(has_room and has_room(changes))

        def nodes_changed(changes: Changes) -> bool:
            self._line.nodes_changed()
            waiting.describe_again = min(
                waiting.describe_again, waiting.not_before + len(request.members) / 100
            )
            return True

        triggers: list[Trigger] = [
            (NODE_CHANGES, nodes_changed),
            (kinds, None if decision.may_evict else worth_a_look),
        ]
        if preempting:
            triggers.append((Change.POD_PLACED, None))
        if shortfall is asked.known_shortfall:
            next_look = min(waiting.describe_again, next_look or waiting.describe_again)
        self._wait(request.members, triggers, next_look)

    def _not_ready(self, gang: Gang, waiting: WaitingGang, not_ready: NotReady) -> None:
        members = [entry.pod for entry in self._entries(gang.unplaced())]
        self._give_up_room(gang, waiting)
        settled = waiting.last_arrival + _SETTLE
        if not_ready.passing and self._tasks.now < settled:
            self._wait(members, [], settled)
            return
        self._report(
            gang.id, members, "SchedulerError" if not_ready.unreadable else "Incomplete", not_ready.message
        )
        self._wait(members, [(Change.WORKLOAD, None)])

    def _give_up_room(self, gang: Gang, waiting: WaitingGang) -> None:
        waiting.shortfall, waiting.describe_again = None, 0.0
        self._line.leave(gang.id)
        self.kept.release(gang.id)
        self._preemption.withdraw_members([entry.pod for entry in self._entries(gang.unplaced())])

    def _report(
        self,
        gang_id: GangId,
        members: list[Pod],
        reason: str,
        message: str,
        plugins: tuple[str, ...] = (PLUGIN,),
    ) -> None:
        """Give every member the condition. A repeat is counted, and has an Event, for one member only."""
        self.waiting[gang_id].reason = reason
        condition = Condition(
            "PodScheduled",
            "False",
            "SchedulerError" if reason == "SchedulerError" else "Unschedulable",
            message,
        )
        self._status.refused(gang_id, condition.reason, message)
        for number, entry in enumerate(self._entries(members)):
            pod = entry.pod
            stands = (entry.condition or pod.not_scheduled) == condition
            if number == 0 or not stands or self._cluster.nominations.node_of(pod.key) != pod.nominated_node:
                self._conditions.fail(
                    entry,
                    "SchedulerError" if reason == "SchedulerError" else "Unschedulable",
                    message,
                    plugins,
                )

    def _wait(self, members: Sequence[Pod], triggers: list[Trigger], until: float | None = None) -> None:
        now = self._tasks.now
        at_most = MAX_WAIT if until is None else min(max(until - now, 1e-3), MAX_WAIT)
        for number, entry in enumerate(self._entries(members)):
            self._queue.wait(entry, [] if number else triggers, now, at_most=MAX_WAIT if number else at_most)

    def _finish(self, gang: Gang, waiting: WaitingGang) -> None:
        """Leave no member outside the queue, and see to what happened during the search."""
        entries = self._entries(gang.unplaced())
        self._wait([entry.pod for entry in entries if entry.stage is Stage.TAKEN], [])
        if waiting.look_again or not entries:
            self._note_change(gang.id)
        self._offer_reservation()

    def _broke(self, gang: Gang, waiting: WaitingGang, error: str) -> None:
        """The search met a bug of ours."""
        waiting.searching, now = False, self._tasks.now
        if not self._cluster.damaged:
            waiting.back_off(now)
            members = [entry.pod for entry in self._entries(gang.unplaced())]
            self._give_up_room(gang, waiting)
            self._report(gang.id, members, "SchedulerError", error)
            self._wait(members, [], waiting.not_before)

    def _dissolve(self, gang: Gang) -> None:
        """The gang's waiting members are each to be judged alone from now on."""
        self._forget(gang.id)
        for entry in self._entries(gang.unplaced()):
            self._queue.wake(entry, self._tasks.now)

    def _forget(self, gang_id: GangId) -> None:
        self._line.leave(gang_id)
        self.kept.release(gang_id)
        del self.waiting[gang_id]
        self._offer_reservation()

    def _offer_reservation(self) -> None:
        """Wake the gang that is first in line, if it does not have the reservation."""
        first, now = self._line.first(self._tasks.now), self._tasks.now
        if first is not None and first != self._line.holder and self._line.should_search(first, now):
            self._note_change(first)

    def _entries(self, members: Iterable[Pod]) -> list[Entry]:
        """Those of the members that we may place now."""
        entries = (self._queue.entries.get(member.key) for member in members)
        return [
            entry
            for entry in entries
            if entry
            and not entry.pod.gates
            and entry.pod.scheduler_name in self._profiles
            and entry.pod.key not in self._placements
        ]

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.gang and (new is None or new.needs() != old.needs()):
            self._cluster.gang_room.clear(old.key)

    def _policies_changed(self) -> None:
        for gang_id, waiting in self.waiting.items():
            waiting.describe_again = waiting.reserve_again = 0.0
            self._note_change(gang_id)

    def _note_change(self, gang_id: GangId) -> None:
        """A standby runs no tasks, so there the changes gather until it leads."""
        if gang_id not in self.waiting:
            gang = self._cluster.gangs.all.get(gang_id)
            if not (gang and gang.pending and gang.placed):
                self._changed.pop(gang_id, None)
                return
        self._changed[gang_id] = None
        if not self._review_due:
            self._review_due = True
            self._tasks.call_later(0, self._review_changes)

    def _review_changes(self) -> None:
        changed, self._changed, self._review_due = self._changed, {}, False
        for gang_id in changed:
            self._review(gang_id)

    def _review(self, gang_id: GangId) -> None:
        gang, waiting = self._cluster.gangs.all.get(gang_id), self.waiting.get(gang_id)
        if waiting and waiting.searching:
            waiting.look_again = True
            return
        unplaced = (pod for pod in (gang.pending.values() if gang else ()) if pod.key not in self._placements)
        entry = next((entry for pod in unplaced for entry in self._entries([pod])), None)
        if gang is None or entry is None:
            if waiting and not (gang and any(key in self._placements for key in gang.pending)):
                self._forget(gang_id)
            return
        if waiting:
            waiting.describe_again = min(waiting.describe_again, waiting.not_before + len(gang.pending) / 100)
        if gang.placed and len(gang.placed) < (self._cluster.gangs.size(entry.pod) or 0):
            self._queue.put_first(entry)  # It is completed before anything else can take its room.
        elif waiting:
            self._queue.wake(entry, self._tasks.now)
