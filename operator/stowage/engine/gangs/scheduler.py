"""Takes a gang's members from the queue, and has them decided together.

When any member comes up in the queue, the whole gang is tried. The search is a task, so a long one pauses for
other pods. A change to the gang itself, such as a member that is deleted or a PodGroup that is created,
brings one of its members up again.
"""

from functools import partial
from itertools import islice
from random import Random

from stowage.engine.conditions import Conditions
from stowage.engine.effects import Effect
from stowage.engine.gangs.decision import Context, Decision, decide, places_in
from stowage.engine.gangs.kept_room import KeptRoom
from stowage.engine.gangs.members import Members
from stowage.engine.gangs.min_resources import MinResources
from stowage.engine.gangs.refusals import Refusals
from stowage.engine.gangs.request import NotReady, Request, request_of
from stowage.engine.gangs.reservation.line import ReservationLine
from stowage.engine.gangs.reservation.shifting import Shifting
from stowage.engine.gangs.starts import Starts
from stowage.engine.gangs.status import PodGroupStatus
from stowage.engine.gangs.trial import Trial
from stowage.engine.gangs.waiting import WaitingGang
from stowage.engine.gangs.waking import NODE_CHANGES, changes_that_may_help
from stowage.engine.placements import Placements
from stowage.engine.policies import Policies
from stowage.engine.preemption import Preemption
from stowage.engine.queue import Entry, Queue, Stage
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Conflict
from stowage.model.gangs import GangId, Topology
from stowage.model.pod import Pod
from stowage.plugins.steps import Task
from stowage.state.changes import Change
from stowage.state.cluster import Cluster
from stowage.state.gangs import Gang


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
        self._preemption, self._tasks, self._lots = preemption, tasks, lots
        self._is_staying = preemption.evaluator.victims.is_staying
        self.waiting: dict[GangId, WaitingGang] = {}
        self.kept = KeptRoom(cluster, sharing.holds)
        self._line = line = ReservationLine(cluster.gangs.all, self.waiting, self.kept)
        self._members = members = Members(cluster, policies.profiles, queue, placements, conditions, tasks)
        self._shifting = Shifting(cluster, policies.profiles, line, tasks)
        self._min_resources = MinResources(cluster)
        self._starts = Starts(members, line, sharing, tasks, outbox, self._note_change)
        status = PodGroupStatus(cluster, tasks, policies.serves)
        self._refusals = Refusals(cluster, members, line, preemption, sharing, status, tasks)
        self._changed: dict[GangId, None] = {}
        self._review_due = False
        cluster.feed.gang_changed.react(self._note_change)
        cluster.feed.policies_changed.react(self._policies_changed)

    def attempt(self, entry: Entry) -> bool:
        """Try the gang of a member that has come up. Returns False if the member is to be judged alone."""
        gang, now = self._cluster.gangs.of(entry.pod), self._tasks.now
        assert gang
        waiting = self.waiting.get(gang.id)
        if waiting and (waiting.searching or (waiting.binding and waiting.binding.preparing)):
            waiting.look_again = True
            self._members.wait([entry.pod], [])
            return True
        if self.goes_alone(entry.pod):
            if waiting and not waiting.has_its_size:
                self._judge_the_rest_alone(gang, waiting)
            return False
        if waiting is None:
            waiting = self.waiting[gang.id] = WaitingGang(
                entry.pod.scheduler_name, entry.arrived, entry.arrived
            )
        waiting.last_arrival, waiting.has_its_size = max(waiting.last_arrival, entry.arrived), False
        if now < waiting.not_before:
            self._members.wait([entry.pod], [], waiting.not_before)
        elif now < waiting.arrivals_end and self._is_still_arriving(gang, entry.pod):
            self._members.wait([entry.pod], [], waiting.arrivals_end)
        else:
            self._shifting.before_a_search()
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

    def consider(self, gang: Gang) -> tuple[Request, Decision]:
        """What would be decided for a gang that has a pending member. Does none of it. Raises `NotReady`."""
        request = self._request(gang)
        context = Context(places_in(self._cluster.nominations, request), [])
        trial = Trial(self._cluster, request, Random(0), may_pause=False)
        with trial.transaction:
            try:
                next(decide(trial, self._preemption.evaluator, context))
            except StopIteration as finished:
                return request, finished.value
        raise AssertionError("a search that may not pause has paused")

    def _is_still_arriving(self, gang: Gang, member: Pod) -> bool:
        """A quick test, so that each arrival in a large gang does not cost a look at all of its members."""
        size = self._cluster.gangs.size(member)
        has_history = gang.placed or gang.finished or gang.id in self.kept.by_gang
        return not has_history and (size is None or len(gang.pending) - len(gang.gated) < size)

    def _request(self, gang: Gang) -> Request:
        request = request_of(self._cluster, gang, self._profiles, self._is_staying)
        if lacking := self._min_resources.lacking(request, self._tasks.now):
            raise NotReady(lacking, "Unschedulable")
        return request

    def _try(self, gang: Gang, waiting: WaitingGang, entry: Entry) -> Task:
        for other in self._members.entries(gang.pending.values()):
            if other is not entry:
                self._queue.take(other, self._tasks.now)
        # If other pods keep spoiling the search while it pauses, the last try does not pause.
        for may_pause in (True, True, False):
            try:
                if self._members.placeable(gang):
                    yield from self._search(self._request(gang), waiting, may_pause=may_pause)
                break
            except NotReady as not_ready:
                self._not_ready(gang, waiting, not_ready)
                break
            except Conflict:
                waiting.look_again = False
        waiting.searching = False
        entries = self._members.entries(gang.pending.values())
        self._members.wait([each.pod for each in entries if each.stage is Stage.TAKEN], [])
        if waiting.look_again or not entries:
            self._note_change(gang.id)
        self._offer_reservation()

    def _search(self, request: Request, waiting: WaitingGang, *, may_pause: bool) -> Task:
        cluster, now = self._cluster, self._tasks.now
        if request.expects_more and now < waiting.arrivals_end:
            self._members.wait(request.members, [], waiting.arrivals_end)
            return
        if waiting.keep_failed_until is None or now >= waiting.keep_failed_until:
            self._line.join(request, now)
            if self._line.holder != request.id:
                self.kept.release(request.id)  # Whatever was kept for members whose binding failed.
        context = Context(
            places_in(cluster.nominations, request),
            places_in(cluster.gang_room, request),
            *self._preemption.gang_may_preempt(request.members),
            waiting.shortfall if now < waiting.describe_again else None,
            self._line.should_search(request.id, now),
        )
        # If this member is woken during a pause, the gang is tried again afterwards.
        self._members.wait(request.members[:1], [(changes_that_may_help(request) | NODE_CHANGES, None)])
        # A gang that has started and lacks members is completed before any other pod is judged.
        is_half_placed = 0 < len(request.running) < request.size
        trial = Trial(cluster, request, self._lots, may_pause=may_pause and not is_half_placed)
        with trial.transaction:
            decision = yield from decide(trial, self._preemption.evaluator, context)
            if decision.shortfall is None:
                self._starts.start(trial, waiting)
                self._min_resources.admit(request, self._tasks.now)
                return
        self._refusals.refuse(trial, waiting, decision, context)
        if decision.reservation:
            self._shifting.follow()

    def _not_ready(self, gang: Gang, waiting: WaitingGang, not_ready: NotReady) -> None:
        members = self._members.placeable(gang)
        self._refusals.give_up_room(gang.id, members)
        if not_ready.reason == "Incomplete" and self._tasks.now < waiting.arrivals_end:
            self._members.wait(members, [], waiting.arrivals_end)
            return
        self._refusals.report(gang.id, members, not_ready.reason, not_ready.message)
        if not_ready.reason == "Unschedulable":
            self._members.wait(
                members, [(Change.ROOM | NODE_CHANGES, None)], self._min_resources.next_expiry()
            )
        else:
            self._members.wait(members, [(Change.WORKLOAD, None)])

    def _broke(self, gang: Gang, waiting: WaitingGang, error: str) -> None:
        """The search met a bug of ours."""
        waiting.searching = False
        if not self._cluster.damaged:
            waiting.back_off(self._tasks.now)
            members = self._members.placeable(gang)
            self._refusals.give_up_room(gang.id, members)
            self._refusals.report(gang.id, members, "SchedulerError", error)
            self._members.wait(members, [], waiting.not_before)

    def _judge_the_rest_alone(self, gang: Gang, waiting: WaitingGang) -> None:
        """The gang has its size, so each member that still waits is judged alone from now on."""
        waiting.has_its_size, waiting.reason = True, ""
        self._line.leave(gang.id)
        self._offer_reservation()
        for entry in self._members.entries(gang.pending.values()):
            self._queue.wake(entry, self._tasks.now)

    def _offer_reservation(self) -> None:
        """Wake the gang that is first in line, if it does not have the reservation."""
        first, now = self._line.first(self._tasks.now), self._tasks.now
        if first is not None and first != self._line.holder and self._line.should_search(first, now):
            self._note_change(first)

    def _policies_changed(self) -> None:
        for gang_id in self.waiting:
            self._line.reconsider(gang_id)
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
        entry = next(filter(None, map(self._members.entry, gang.pending.values())), None) if gang else None
        if gang is None or entry is None:
            if waiting and not (gang and self._members.are_being_bound(gang)):
                self._line.leave(gang_id)
                del self.waiting[gang_id]
                self._offer_reservation()
            return
        if waiting:
            waiting.describe_soon(len(gang.pending))
        if gang.placed and len(gang.placed) < (self._cluster.gangs.size(entry.pod) or 0):
            self._queue.put_first(entry)  # It is completed before anything else can take its room.
        elif waiting and not (waiting.has_its_size and self.goes_alone(entry.pod)):
            self._queue.wake(entry, self._tasks.now)
