"""The line of gangs that have waited long enough to have room reserved. One gang at a time has a reservation.

Two gangs that each collected part of what the other needs would wait longer than either does alone, and keep
more GPUs idle. The line goes by priority and then by age, after any gang that has started and lost members.
"""

from collections.abc import Mapping

from stowage.engine.gangs.kept_room import KeptRoom
from stowage.engine.gangs.request import Places, Request
from stowage.engine.gangs.waiting import Rank, WaitingGang
from stowage.model.gangs import GangId
from stowage.plugins.settings import reserve_after
from stowage.state.gangs import Gang

_RECONSIDER = 240.0
"""Seconds between searches for a better reservation, or for any at all, unless a node changes."""


class ReservationLine:
    def __init__(
        self, gangs: Mapping[GangId, Gang], waiting: Mapping[GangId, WaitingGang], kept: KeptRoom
    ) -> None:
        self.gangs, self.waiting, self.kept = gangs, waiting, kept
        self.holder: GangId | None = None
        self._hopeless: set[GangId] = set()
        """The gangs that would not fit even after every job had ended, when they last looked."""

    def join(self, request: Request, now: float) -> None:
        """The gang has all of its members, and does not fit."""
        gang = self.waiting[request.id]
        if request.is_surplus:
            self.leave(request.id)
            return
        joined = gang.rank.joined if gang.rank else now
        # A gang that has started holds GPUs that it cannot use, so it need not wait. But a member whose
        # binding failed may be refused for ever, and would then have room reserved again and again.
        is_urgent = request.has_started and gang.keep_failed_until is None
        gang.rank = Rank(not is_urgent, -request.priority, joined)
        gang.may_reserve_from = joined + (0 if is_urgent else reserve_after(request.profile.spec))

    def leave(self, gang_id: GangId) -> None:
        """The gang gives up its place in the line, and any room that is kept for it."""
        self._hopeless.discard(gang_id)
        if gang := self.waiting.get(gang_id):
            gang.rank, gang.reserve_again = None, 0.0
        self._release(gang_id)

    def _release(self, gang_id: GangId) -> None:
        if self.holder == gang_id:
            self.holder = None
        self.kept.release(gang_id)

    def should_search(self, gang_id: GangId, now: float) -> bool:
        gang = self.waiting[gang_id]
        if gang.rank is None or now < max(gang.may_reserve_from, gang.reserve_again):
            return False
        first = self.first(now)
        return first is None or gang.rank <= (self.waiting[first].rank or gang.rank)

    def first(self, now: float) -> GangId | None:
        """The gang that should have the reservation, as far as we know."""
        ranks = {
            gang_id: (gang.rank, gang_id != self.holder)
            for gang_id, gang in self.waiting.items()
            if gang.rank and gang.may_reserve_from <= now and gang_id not in self._hopeless
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    def searched(self, request: Request, places: Places | None, now: float) -> None:
        """Keep the places that a search has found, if there are any and the gang is still first in line."""
        gang = self.waiting[request.id]
        gang.reserve_again = now + _RECONSIDER
        if places is None:
            self._release(request.id)
            self._hopeless.add(request.id)
            return
        self._hopeless.discard(request.id)
        if self.first(now) != request.id:
            gang.reserve_again = 0.0
            return
        if self.holder is not None and self.holder != request.id:
            self.waiting[self.holder].reserve_again = 0.0
            self.kept.release(self.holder)
        self.holder = request.id
        self.kept.keep(request.id, places, request.priority)

    def reconsider(self, gang_id: GangId) -> None:
        """A node that was cordoned or deleted may spoil a reservation, and a new one may allow one."""
        if gang := self.waiting.get(gang_id):
            gang.reserve_again = 0.0
