"""What is remembered of a preemptor from one attempt to the next."""

from typing import NamedTuple

import msgspec

from stowage.engine.preemption.victims import Identity


class Round(NamedTuple):
    """One choice of a node and victims for a preemptor."""

    node: str
    since: float
    residents: frozenset[Identity]
    """The pods that were on the node when it was chosen."""
    foreign: bool
    """Whether any pod that is making way is another scheduler's."""
    frees_room: bool
    """False if no pod has to leave, and the preemptor only waits for others to be bound in their zones."""
    evicts: bool
    """It has victims of its own, and so counts in `Preemptor.rounds`."""
    violations: int
    """By how many disruptions those victims exceeded their budgets when they were chosen."""


class Preemptor(msgspec.Struct):
    round: Round | None = None
    """The one whose room it is waiting for."""
    is_unconfirmed: bool = False
    """The round waits for the hold on its node or for a slot, and so nobody has been evicted."""
    rounds: int = 0
    """How often it has evicted, leaving out the times that it was refused or gave way to a higher pod."""
    last_round: float = 0.0
    spares_foreign: bool = False
    """It evicts no pod of another scheduler, because that scheduler refilled the room once."""
    refusal: str = ""
    """Why its last eviction failed."""
    refusals: int = 0
    resting: bool = False
    """It evicts nobody for a while, after a refusal."""
