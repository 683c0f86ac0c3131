"""Says why a gang does not fit: how many members do, where, and what the next one lacks."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stowage.engine.diagnosis import Diagnosis
from stowage.engine.gangs.domains import Area, required_domains
from stowage.engine.gangs.parts import parts_of
from stowage.engine.gangs.remarks import on_kept_room
from stowage.engine.gangs.request import Request
from stowage.engine.gangs.room import Room, how_many_fit
from stowage.engine.gangs.search import tied_domains
from stowage.engine.gangs.trial import Searching, Trial
from stowage.model.pod import Pod
from stowage.model.quantity import spell
from stowage.plugins.base import Reason, Refusal
from stowage.plugins.node_hold import BEING_EMPTIED
from stowage.plugins.node_resources_fit import insufficient
from stowage.state.arrays import Ints, Mask
from stowage.state.changes import Change

PLUGIN = "GangScheduling"


class Shortfall(NamedTuple):
    message: str
    plugins: tuple[str, ...] = (PLUGIN,)
    unevaluable: bool = False
    passing: bool = False
    """The cause usually goes away in a moment, as when a claim has yet to be created."""
    being_emptied: Mask | None = None
    """Nodes that are held for consolidation, if those would hold the members that lack room."""


def shortfall_of(trial: Trial, room: Room) -> Searching[Shortfall]:
    """That of the roomiest domain. The nodes that consolidation should give back may be in another."""
    request, nodes = trial.request, trial.cluster.nodes
    required = request.topology.required
    domains = required_domains(trial.cluster, request.topology, request.anchors)
    if required and nodes.count and not domains.any():
        return Shortfall(
            f"Gang {request.name} does not fit: no node has its required topology label {required}."
        )
    roomiest = _roomiest(room, domains)
    found = yield from _shortfall_in(trial, room, roomiest)
    if found.being_emptied is None and not found.unevaluable:
        for domain in _domains_being_emptied(trial, room, domains * ~roomiest):
            if (rows := (yield from _shortfall_in(trial, room, domain)).being_emptied) is not None:
                return found._replace(being_emptied=rows)
    return found


def _domains_being_emptied(trial: Trial, room: Room, domains: Ints) -> Iterator[Mask]:
    """Those that might hold the gang if they got back their nodes that are being emptied, roomiest first."""
    cluster = trial.cluster
    if not cluster.held.emptying:
        return
    emptying = cluster.matching.named(tuple(cluster.held.emptying))
    slots = sum(np.maximum(how_many_fit(cluster, shape.requests, emptying), 1) for shape in room.shapes)
    gained = np.bincount(domains[emptying], slots, int(domains.max()) + 1)
    numbers = np.flatnonzero(gained[1:]) + 1
    most = room.most(domains) + gained
    for number in numbers[np.argsort(-most[numbers], kind="stable")]:
        if most[number] >= trial.request.needed:
            yield domains == number


def _shortfall_in(trial: Trial, room: Room, domain: Mask) -> Searching[Shortfall]:
    """Fills the domain as far as it goes, and asks the filters about the first member left."""
    request, required = trial.request, trial.request.topology.required
    labels: tuple[str, ...]
    labels, area = (required,) if required else (), Area(domain)
    part, *others = parts_of(request.members, trial.cluster.namespaces)
    if part.labels and not others and (tied := tied_domains(trial, part, room, domain)).any():
        near = _roomiest(room, tied, confine_all=True)
        if all(member.rules.affinity for member in part.members):
            area = Area(domain, near)
        labels = tuple(dict.fromkeys((*labels, *part.labels)))
    left = yield from trial.fill(room.shapes, area, request.needed, keep_going=True)
    if len(trial.placed) >= request.needed:  # The cluster changed during a pause.
        trial.rollback(trial.start)
        return Shortfall(f"Gang {request.name} waits to be tried again.", passing=True)
    found = _describe(trial, room, left, labels, domain if area.near is None else area.near)
    trial.rollback(trial.start)
    return found


def _roomiest(room: Room, domains: Ints, *, confine_all: bool = False) -> Mask:
    most, capacity = room.most(domains, confine_all=confine_all), np.bincount(domains, room.footprint.slots)
    sizes = np.bincount(domains)
    most[sizes == 0] = most[0] = -1
    roomiest: Mask = domains == np.lexsort((sizes, capacity, most))[-1]
    return roomiest


def _describe(trial: Trial, room: Room, left: list[Pod], labels: tuple[str, ...], domain: Mask) -> Shortfall:
    request, cluster, member = trial.request, trial.cluster, left[0]
    confined = any(shape.confined and member in shape.members for shape in room.shapes)
    verdict = trial.judge(member, domain if confined else None)
    if verdict.error:
        cause = f"pod {member.name}: {verdict.error.message}"
        return Shortfall(f"Stowage cannot evaluate gang {request.name}: {cause}", unevaluable=True)
    node = cluster.nodes.slots[int(domain.argmax())].node
    place = ", ".join(f"{label}={node.labels.get(label)}" for label in labels) if node else ""
    if confined:
        outside = Reason(f"node(s) were outside {place}", Change.NODE)
        verdict.refusals.insert(0, (PLUGIN, Refusal(outside, ~domain)))
    diagnosis = Diagnosis(cluster, verdict)
    fitting, missing = len(trial.placed), left[: request.needed - len(trial.placed)]
    sentences = [
        _opening(request, fitting, labels, place),
        _what_is_short(diagnosis, fitting, missing),
        f"With those placed, for pod {member.name}:" if fitting else "",
        diagnosis.message(),
        f"{kept}." if (kept := on_kept_room(cluster, verdict)) else "",
    ]
    return Shortfall(
        " ".join(filter(None, sentences)),
        tuple(dict.fromkeys((PLUGIN, *(plugin for plugin, _ in diagnosis.blame)))),
        passing=bool(verdict.rejection and verdict.rejection.passing),
        being_emptied=_being_emptied(trial, diagnosis, missing),
    )


def _opening(request: Request, fitting: int, labels: tuple[str, ...], place: str) -> str:
    where = f" in its domain {place}" if place else ""
    if request.is_surplus:
        return f"Gang {request.name} has its size, and no further member fits{where}."
    if request.has_started:
        count = f"{fitting} of its {request.needed} waiting members fit"
        return f"Gang {request.name} has started, and {count}{where}."
    if place:
        return (
            f"Gang {request.name} does not fit in one domain of {' and '.join(labels)}:"
            f" {fitting} of {request.needed} members fit in the roomiest, {place}."
        )
    return f"Gang {request.name} does not fit: {fitting} of {request.needed} members fit."


def _what_is_short(diagnosis: Diagnosis, fitting: int, missing: list[Pod]) -> str:
    reasons = {refusal.reason for _, refusal in diagnosis.blame}
    wanted: Counter[str] = Counter()
    for each in missing:
        wanted.update(
            {name: amount for name, amount in each.demand.requests.items() if insufficient(name) in reasons}
        )
    amounts = ", ".join(f"{spell(name, amount)} {name}" for name, amount in wanted.items())
    if len(missing) == 1:
        who = "The other needs" if fitting else "It needs"
    else:
        who = f"The other {len(missing)} need" if fitting else "They need"
    return f"{who} {amounts}." if amounts else ""


def _being_emptied(trial: Trial, diagnosis: Diagnosis, missing: list[Pod]) -> Mask | None:
    """A gang that these nodes would not help must not stop their consolidation."""
    rows = next((each.rows for _, each in diagnosis.blame if each.reason is BEING_EMPTIED), None)
    if rows is None:
        return None
    slots = how_many_fit(trial.cluster, trial.profile(missing[0]).checked_requests(missing[0]), rows)
    return rows if np.maximum(slots, 1).sum() >= len(missing) else None
