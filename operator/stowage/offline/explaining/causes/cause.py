"""One cause, as text and JSON show it."""

from typing import Literal

import msgspec

HoldUp = Literal[
    "NotServed",
    "OtherScheduler",
    "ControllerFailure",
    "SchedulingGates",
    "WaitingForClaim",
    "GivingWay",
    "RoomKept",
    "LastVerdict",
]
"""These keep a pod from a node whether or not it fits one."""
Obstacle = Literal["VolumeTopology", "PodAffinity", "PodAntiAffinity", "Spreading", "RoomKept"]
"""These are why it fits none."""


class Cause(msgspec.Struct):
    kind: HoldUp | Obstacle
    message: str
