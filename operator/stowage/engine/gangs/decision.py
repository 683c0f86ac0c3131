"""One look at a gang: where it goes, or else why not, whom it would evict and where it would wait."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from stowage.engine.effects import Choice
from stowage.engine.effort import TooCostly
from stowage.engine.gangs.preemption import GangEvictions, VictimFinder
from stowage.engine.gangs.request import Places, Request
from stowage.engine.gangs.reservation.search import ReservationFinder
from stowage.engine.gangs.room import Room
from stowage.engine.gangs.search import find_nodes
from stowage.engine.gangs.shortfall import Shortfall, shortfall_of
from stowage.engine.gangs.trial import Searching, Trial
from stowage.engine.preemption.evaluator import NEVER, Evaluator
from stowage.engine.transaction import Conflict
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster
from stowage.state.promised_room import PromisedRoom


class Context(NamedTuple):
    """What the scheduler remembers of the gang from its earlier looks."""

    nominated: Places
    """The nodes that evictions are clearing for it."""
    kept: Places
    """The nodes on which room is kept for it."""
    why_not_evict: str = ""
    """Why it must evict nobody for now, if so."""
    spares_foreign: bool = False
    known_shortfall: Shortfall | None = None
    """Why it did not fit at an earlier look, if that is recent enough to be said again."""
    should_reserve: bool = False


class Decision(msgspec.Struct):
    room: Room | None
    shortfall: Shortfall | None = None
    """`None` if the gang fits. Its members are then still placed in the trial, for the caller to commit."""
    placed: Sequence[tuple[Pod, Choice]] = ()
    evictions: GangEvictions | None = None
    may_evict: bool = False
    preemption_remark: str = ""
    reservation: Places | None = None


def places_in(room: PromisedRoom, request: Request) -> Places:
    return [(member, node) for member in request.members if (node := room.node_of(member.key))]


def decide(trial: Trial, evaluator: Evaluator, context: Context) -> Searching[Decision]:
    """Raises `Conflict` if the cluster changed too much during a pause."""
    try:
        yield from trial.warm_up()
        return (yield from _decide(trial, evaluator, context))
    except TooCostly as error:
        trial.rollback(trial.start)
        message = f"Stowage cannot evaluate gang {trial.request.name}: for one member, {error}"
        return Decision(None, Shortfall(message, unevaluable=True))


def _decide(trial: Trial, evaluator: Evaluator, context: Context) -> Searching[Decision]:
    request = trial.request
    room = trial.room(request.members)
    decision = Decision(room)
    # The nodes that evictions have cleared come first, as a lone pod's nominated node does. Reserved nodes
    # come last: they are free for the search too, which may find the gang a place in fewer racks.
    if (
        (yield from _take_promised(trial, context.nominated))
        or (yield from find_nodes(trial, room))
        or (yield from _take_promised(trial, context.kept))
    ):
        if trial.has_paused and not trial.keeps_topology():
            raise Conflict("a node has changed its topology domain")
        decision.placed = trial.placed
        return decision
    decision.shortfall = context.known_shortfall or (yield from shortfall_of(trial, room))
    if decision.shortfall.unevaluable:
        return decision
    if _outranks_any(trial.cluster, request):
        decision.preemption_remark = _why_not_preempt(request) or context.why_not_evict
        if not decision.preemption_remark:
            decision.may_evict = True
            finder = VictimFinder(trial, evaluator, context.spares_foreign)
            decision.evictions = yield from finder.find(room, context.nominated)
            if decision.evictions is None:
                decision.preemption_remark = (
                    "evicting pods of lower priority would not make the whole gang fit."
                )
            elif decision.evictions.victims and context.known_shortfall and trial.cluster.held.emptying:
                # Nodes that are being emptied may do by now. A pause could spoil the choice of victims.
                trial.may_pause = False
                decision.shortfall = yield from shortfall_of(trial, room)
    if context.should_reserve and decision.evictions is None:
        decision.reservation = yield from ReservationFinder(trial).find(room, context.kept)
    return decision


def _outranks_any(cluster: Cluster, request: Request) -> bool:
    return min(cluster.pods.priorities, default=request.priority) < request.priority


def _take_promised(trial: Trial, places: Places) -> Searching[bool]:
    if len(places) < trial.request.needed:
        return False
    if (yield from trial.place_again(places)) and trial.keeps_topology():
        return True
    trial.rollback(trial.start)
    return False


def _why_not_preempt(request: Request) -> str:
    settings = request.profile.spec.preemption
    if settings and not settings.enabled:
        return f"switched off by SchedulingPolicy {request.profile.name}."
    if not all(each.may_preempt for each in (*request.members, request.group) if each):
        return NEVER
    return ""
