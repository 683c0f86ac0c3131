"""What is remembered of a gang while it has members without a node."""

from typing import Literal, NamedTuple

import msgspec

from stowage.engine.gangs.binding import GangBinding
from stowage.engine.gangs.request import WaitingReason
from stowage.engine.gangs.shortfall import Shortfall
from stowage.engine.queue import FIRST_BACKOFF, MAX_BACKOFF, MAX_WAIT

_ARRIVAL_GAP = 2.0
"""Seconds after a member's arrival in which more are expected, and an incomplete gang is not reported."""
_SECONDS_A_MEMBER = 0.05
"""Between two messages of a gang."""


class Rank(NamedTuple):
    """A gang's place in the line for a reservation. Less goes first."""

    can_wait: bool
    minus_priority: int
    joined: float


class WaitingGang(msgspec.Struct):
    policy: str
    since: float
    """When its first member reached the queue."""
    last_arrival: float
    reason: WaitingReason | Literal[""] = ""
    """Why it waits, for the metrics. Empty until it has been reported, and again once it is being bound."""

    has_its_size: bool = False
    """Enough members are placed, and the others are judged alone."""
    searching: bool = False
    look_again: bool = False
    """Something changed while it was being searched for."""
    not_before: float = 0.0
    """It is not searched for again until then, after a long search or an error."""
    binding: GangBinding | None = None
    failures: int = 0
    """How often a member could not be prepared or bound."""
    keep_failed_until: float | None = None
    """Until when the room of members whose binding failed is kept from every other pod."""

    shortfall: Shortfall | None = None
    describe_again: float = 0.0
    """Until then `shortfall` stands, even if a few more members would fit by now."""

    rank: Rank | None = None
    """`None` if it is not in the line for a reservation."""
    may_reserve_from: float = 0.0
    reserve_again: float = 0.0
    """Until then the last search for a reservation stands, whether or not it found one."""

    @property
    def arrivals_end(self) -> float:
        """Until then more members are expected."""
        return self.last_arrival + _ARRIVAL_GAP

    def describe_soon(self, members: int) -> None:
        """The nodes or the gang itself have changed, which users expect its message to follow."""
        self.describe_again = min(self.describe_again, self.not_before + members / 100)

    def described(self, shortfall: Shortfall, members: int, now: float) -> None:
        """A new message is a write to every member, so a large or old gang gets one less often."""
        pause = max(1.0, _SECONDS_A_MEMBER * members, (now - self.since) / 2)
        self.shortfall, self.describe_again = shortfall, now + min(pause, MAX_WAIT)

    def back_off(self, now: float) -> None:
        self.failures += 1
        self.not_before = now + min(FIRST_BACKOFF * 2.0 ** min(self.failures - 1, 10), MAX_BACKOFF)
