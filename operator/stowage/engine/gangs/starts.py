"""Acts for a gang that fits: commits it, has it bound, and keeps the room of a member that fails."""

from collections.abc import Callable
from functools import partial

from stowage.engine.effects import Decided, Effect
from stowage.engine.gangs.binding import GangBinding
from stowage.engine.gangs.members import Members
from stowage.engine.gangs.request import Places
from stowage.engine.gangs.reservation.line import ReservationLine
from stowage.engine.gangs.trial import Trial
from stowage.engine.gangs.waiting import WaitingGang
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.engine.transaction import Assumed
from stowage.model.gangs import GangId
from stowage.plugins.steps import Observation, Permit

_KEEP_FAILED_FOR = 120.0
"""Seconds for which a member whose binding fails has its room kept. Admission may refuse it for ever."""
_ABOVE_EVERY_PRIORITY = 2**31 - 1


class Starts:
    def __init__(
        self,
        members: Members,
        line: ReservationLine,
        sharing: Sharing,
        tasks: Tasks,
        outbox: list[Effect],
        prepared: Callable[[GangId], None],
    ) -> None:
        """`prepared` is told when a gang's volumes and devices are ready, or it has been handed back."""
        self._members, self._line, self._sharing = members, line, sharing
        self._tasks, self._outbox, self._prepared = tasks, outbox, prepared

    def start(self, trial: Trial, waiting: WaitingGang) -> None:
        """Raises `Conflict` if the members that are placed in the trial no longer fit after a pause."""
        request, queue, now = trial.request, self._members.queue, self._tasks.now
        permits: dict[str, Permit | None] = {}
        if self._sharing.rivals:
            # Whether another scheduler goes first must be asked before a pod has taken its room.
            trial.replay(lambda pod, node: permits.update({pod.key: self._sharing.chosen(pod, node)}))
        assumed = trial.transaction.commit()

        self._line.leave(request.id)
        if not request.has_started and not waiting.failures:
            self._outbox.append(Observation("stowage_gang_wait_seconds", now - waiting.since))
        waiting.reason, waiting.shortfall, waiting.describe_again = "", None, 0.0
        # Members that were not needed and did not fit are tried again, and then told why.
        waiting.look_again |= len(assumed) < len(request.members)
        choices, placed = {member.key: choice for member, choice in trial.placed}, []
        for each in assumed:
            entry, choice = queue.entries[each.pod.key], choices[each.pod.key]
            queue.take(entry, now, is_attempt=False)
            entry.condition, entry.plugins = None, ()
            self._outbox.append(Decided(entry.pod, each.profile.name, choice))
            placed.append((entry, each, choice, permits.get(each.pod.key)))
        waiting.binding = GangBinding(
            self._members.placements,
            self._tasks,
            request.needed,
            partial(self._prepared, request.id),
            partial(self._failed, request.id, waiting),
        )
        waiting.binding.begin(placed)

    def _failed(self, gang_id: GangId, waiting: WaitingGang, failed: list[Assumed]) -> None:
        gang, now, kept = self._line.gangs.get(gang_id), self._tasks.now, self._line.kept
        if gang is None or self._line.waiting.get(gang_id) is not waiting:
            return
        if now >= waiting.not_before:
            waiting.back_off(now)
        waiting.reason = "SchedulerError"
        places: Places = [*kept.by_gang.get(gang_id, ()), *((each.pod, each.node) for each in failed)]
        self._line.leave(gang_id)
        if all(pod.terminating for pod in gang.placed.values()):
            return  # No member holds any room, so nothing is half done.
        if waiting.keep_failed_until is None:
            waiting.keep_failed_until = now + _KEEP_FAILED_FOR
        if now < waiting.keep_failed_until:
            unplaced = {(pod.key, pod.uid) for pod in gang.unplaced()}
            kept.keep(
                gang_id,
                [each for each in places if (each[0].key, each[0].uid) in unplaced],
                _ABOVE_EVERY_PRIORITY,
            )
