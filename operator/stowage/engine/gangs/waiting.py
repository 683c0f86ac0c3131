"""What is remembered of a gang while it has members without a node."""

from dataclasses import dataclass

from stowage.engine.gangs.binding import GangBinding
from stowage.engine.gangs.shortfall import Shortfall
from stowage.engine.queue import FIRST_BACKOFF, MAX_BACKOFF, MAX_WAIT

WAITING_REASONS = ("Incomplete", "Unschedulable", "Reserving", "Preempting", "SchedulerError")
_SECONDS_A_MEMBER = 0.05


@dataclass(slots=True)
class WaitingGang:
    policy: str
    since: float
    """When its first member reached the queue."""
    last_arrival: float
    reason: str = ""
    """Why it waits, for the metrics. Empty until it has been reported, and again once it is being bound."""

    searching: bool = False
    look_again: bool = False
    """Something changed while it was being searched for."""
    not_before: float = 0.0
    binding: GangBinding | None = None
    failures: int = 0
    """How often a member could not be prepared or bound."""
    keep_until: float | None = None
    """Until when the room of members whose binding failed is kept from every other pod."""

    shortfall: Shortfall | None = None
    describe_again: float = 0.0
    """Until then `shortfall` stands, even if a few more members would fit by now."""

    rank: tuple[bool, int, float] | None = None
    """Its place in the line for a reservation, where less goes first. `None` if it is not in that line."""
    may_reserve_from: float = 0.0
    reserve_again: float = 0.0
    """Until then the last search for a reservation stands, whether or not it found one."""

    def described(self, shortfall: Shortfall, members: int, now: float) -> None:
        """A new message is a write to every member, so a large or old gang gets one less often."""
        pause = max(_SECONDS_A_MEMBER * members, (now - self.since) / 4)
        self.shortfall, self.describe_again = shortfall, now + min(pause, MAX_WAIT)

    def back_off(self, now: float) -> None:
        self.failures += 1
        self.not_before = now + min(FIRST_BACKOFF * 2.0 ** min(self.failures - 1, 10), MAX_BACKOFF)
