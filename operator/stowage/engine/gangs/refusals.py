"""Acts for a gang that must wait: preempts or reserves room, tells the members, and sets its triggers."""

from stowage.engine.gangs.decision import Context, Decision
from stowage.engine.gangs.members import Members
from stowage.engine.gangs.remarks import waiting_message
from stowage.engine.gangs.request import Request, WaitingReason, reason_on_pods
from stowage.engine.gangs.reservation.line import ReservationLine
from stowage.engine.gangs.shortfall import PLUGIN
from stowage.engine.gangs.status import PodGroupStatus
from stowage.engine.gangs.trial import Trial
from stowage.engine.gangs.waiting import WaitingGang
from stowage.engine.gangs.waking import NODE_CHANGES, changes_that_may_help, enough_free
from stowage.engine.preemption import Preemption
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.model.gangs import GangId
from stowage.model.pod import Pod
from stowage.plugins.base import Trigger
from stowage.state.changes import Change, Changes
from stowage.state.cluster import Cluster

_REST_A_PASS = 5e-4
"""Seconds that a gang rests after a failed search, for each pass through the filters, to cap its CPU."""
_FREE_PASSES = 64
"""A search of no more passes than this is followed by no rest."""
_WAIT_FOR_A_NODE = 5.0
"""Seconds after which a gang looks again, if the node that consolidation gave back has not woken it."""


class Refusals:
    def __init__(
        self,
        cluster: Cluster,
        members: Members,
        line: ReservationLine,
        preemption: Preemption,
        sharing: Sharing,
        status: PodGroupStatus,
        tasks: Tasks,
    ) -> None:
        self._cluster, self._members, self._line = cluster, members, line
        self._preemption, self._sharing, self._status, self._tasks = preemption, sharing, status, tasks

    def refuse(self, trial: Trial, waiting: WaitingGang, decision: Decision, context: Context) -> None:
        request, shortfall, now = trial.request, decision.shortfall, self._tasks.now
        assert shortfall
        waiting.not_before = now + _REST_A_PASS * max(trial.passes - _FREE_PASSES, 0)
        if waiting.shortfall is None:
            for member in request.members:
                self._cluster.shapes.tried(member)
        gets_a_node_back = False
        if shortfall is not context.known_shortfall:
            waiting.described(shortfall, len(request.members), now)
            if shortfall.being_emptied is not None:
                gets_a_node_back = self._sharing.holds.stop_emptying(shortfall.being_emptied)
        is_preempting, preemption_remark = self._preempt(request, decision, gets_a_node_back)
        if shortfall.unevaluable:
            self._line.leave(request.id)
        elif context.should_reserve and not decision.evictions:
            self._line.searched(request, decision.reservation, now)

        looks = [waiting.may_reserve_from, waiting.keep_failed_until, waiting.describe_again]
        if gets_a_node_back:  # An autoscaler would add a node for members that are called unschedulable.
            waiting.describe_again = 0.0
            looks.append(now + _WAIT_FOR_A_NODE)
        elif shortfall.passing and now < waiting.arrivals_end:
            waiting.describe_again = 0.0
            looks.append(waiting.arrivals_end)
        else:
            is_reserving = self._line.holder == request.id
            message = waiting_message(shortfall.message, preemption_remark, has_reservation=is_reserving)
            reason: WaitingReason = "Unschedulable"
            if shortfall.unevaluable:
                reason = "SchedulerError"
            elif is_preempting:
                reason = "Preempting"
            elif is_reserving:
                reason = "Reserving"
            self.report(request.id, request.members, reason, message, shortfall.plugins)
        triggers = self._triggers(request, waiting, decision)
        if is_preempting:  # Another pod may have taken the room that is being freed.
            triggers.append((Change.POD_PLACED, None))
        next_look = min((each for each in looks if each is not None and each > now), default=None)
        self._members.wait(request.members, triggers, next_look)

    def give_up_room(self, gang_id: GangId, members: list[Pod]) -> None:
        """For a gang that cannot be searched for, and so must keep nothing from other pods."""
        waiting = self._line.waiting[gang_id]
        waiting.shortfall, waiting.describe_again = None, 0.0
        self._line.leave(gang_id)
        self._preemption.withdraw_members(members)

    def report(
        self,
        gang_id: GangId,
        members: list[Pod],
        reason: WaitingReason,
        message: str,
        plugins: tuple[str, ...] = (PLUGIN,),
    ) -> None:
        self._line.waiting[gang_id].reason = reason
        self._status.refused(gang_id, reason_on_pods(reason), message)
        self._members.report(members, reason_on_pods(reason), message, plugins)

    def _preempt(self, request: Request, decision: Decision, gets_a_node_back: bool) -> tuple[bool, str]:
        """Returns whether the gang now waits for victims, and the remark on preemption for its message."""
        nominated, why_not = set[str](), decision.preemption_remark
        if decision.evictions:
            self._line.leave(request.id)
            if gets_a_node_back and decision.evictions.victims:
                why_not = "not needed, as consolidation is giving a node back."
            else:
                why_not = self._preemption.preempt_for_gang(*decision.evictions)
            if not why_not:
                nominated = {member.key for member, _ in decision.evictions.places}
        self._preemption.withdraw_members(member for member in request.members if member.key not in nominated)
        return bool(nominated), "waiting for pods of lower priority to leave." if nominated else why_not

    def _triggers(self, request: Request, waiting: WaitingGang, decision: Decision) -> list[Trigger]:
        has_room = enough_free(self._cluster, request, decision.room) if decision.room else None

        def nodes_changed(changes: Changes) -> bool:
            self._line.reconsider(request.id)
            waiting.describe_soon(len(request.members))
            return True

        return [
            (NODE_CHANGES, nodes_changed),
            (changes_that_may_help(request), None if decision.may_evict else has_room),
        ]
