"""What a pod's condition says of a reservation, and how `explain` reads that back.

A reservation is in the leader's memory alone (`kept_room.py` says why), so these words are all that the
cluster shows of it. They are written and read only here.
"""

import re

from stowage.engine.cycle import Verdict
from stowage.engine.preemption.evaluator import remark
from stowage.engine.promises import promises_in_the_way
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster

_RESERVED = "Room is reserved for it as other jobs end."
_KEPT_FOR = "free room is kept for gang {} until it starts, leaves or can no longer fit"
_KEPT_FOR_ANY = re.compile(_KEPT_FOR.format(r"\S+"))


def waiting_message(shortfall: str, on_preemption: str, *, has_reservation: bool) -> str:
    """The message of each member of a gang that does not fit."""
    return " ".join(filter(None, (shortfall, _RESERVED * has_reservation, remark(on_preemption))))


def reports_a_reservation(member: Pod) -> bool:
    """Whether the leader last said that the member's gang has the reservation."""
    return member.not_scheduled is not None and _RESERVED in member.not_scheduled.message


def on_kept_room(cluster: Cluster, verdict: Verdict) -> str:
    """For a pod that only a gang's kept room keeps off a node, and so seems to wait beside free room."""
    promises = promises_in_the_way(cluster, verdict.profile, verdict.pod, cluster.gang_room)
    gangs = [promise.pod.gang.id.key for promise in promises if promise.pod.gang]
    return _KEPT_FOR.format(min(gangs)) if gangs else ""


def reported_on_kept_room(pod: Pod) -> str:
    """The words of `on_kept_room`, if the pod's condition has them."""
    found = _KEPT_FOR_ANY.search(pod.not_scheduled.message) if pod.not_scheduled else None
    return found[0] if found else ""
