"""The taint with which Stowage holds a node against other schedulers, which see nothing else of our plans."""

from enum import StrEnum

from stowage.model.meta import Wire
from stowage.model.taints import Taint

HOLD_KEY = "status-taint.cluster-autoscaler.kubernetes.io/stowage-hold"
"""Cluster Autoscaler takes a taint with this prefix for a passing state of one node. Any other taint it would
copy into its idea of every new node of the group, and then stop growing that group."""


class Purpose(StrEnum):
    """Why a node is held, which is the taint's value. Of several holds on one node, the first here shows."""

    EMPTYING = "emptying"
    """Its pods are being moved away, and no scheduler may add one."""
    WAITING_GANG = "waiting-gang"
    """Its room is being collected for a gang."""
    WAITING_POD = "waiting-pod"
    """The room that comes free on it is for our pods."""
    EMPTIED = "emptied"
    """It is left empty for an autoscaler to remove, unless a pod fits nowhere else."""

    @property
    def effect(self) -> str:
        return "PreferNoSchedule" if self is Purpose.EMPTIED else "NoSchedule"

    @property
    def taint(self) -> Taint:
        return Taint(HOLD_KEY, self.effect, self.value)


class NodeTaint(Wire, frozen=True):
    """A taint with all its fields, so that it can be written back unchanged."""

    key: str
    effect: str = ""
    value: str = ""
    time_added: str | None = None


_PURPOSES = {(purpose.value, purpose.effect): purpose for purpose in Purpose}


def purpose_of(taint: NodeTaint) -> Purpose | None:
    """None if the taint is not one that this version of Stowage writes."""
    return _PURPOSES.get((taint.value, taint.effect)) if taint.key == HOLD_KEY else None


def applies_to_our_pods(taint: NodeTaint) -> bool:
    """Whether our own pods are judged by the taint. The filter NodeHold decides for the hard holds."""
    return purpose_of(taint) in (None, Purpose.EMPTIED)
