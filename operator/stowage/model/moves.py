"""The mark on a pod whose replacement is being started first.

A ReplicaSet counts only the pods that it controls. So we make the pod's Deployment its controller, and leave
the ReplicaSet as a plain owner. The ReplicaSet then starts another pod, and the old one is *detached*.

No label changes. Services, network policies, budgets, affinity and spreading see the pod as they did, even if
they select by `pod-template-hash`. No other ReplicaSet can adopt a pod that has a controller. The disruption
controller still finds the Deployment's scale, and the garbage collector deletes the pod with its owners.
"""

import msgspec

from stowage.model.gangs import GangAnnotations
from stowage.model.meta import Metadata, Owner, Value

MOVING_TO = "scheduling.stowage.io/moving-to"
MOVING_SINCE = "scheduling.stowage.io/moving-since"


class MoveAnnotations(GangAnnotations, frozen=True):
    moving_to: object = msgspec.field(default=None, name=MOVING_TO)
    moving_since: object = msgspec.field(default=None, name=MOVING_SINCE)


class MoveMark(Value, frozen=True):
    target: str
    since: str
    """As the annotation has it, which is a time in RFC 3339 if we wrote it."""
    replica_set: Owner | None
    """`None` once the garbage collector has found that it no longer exists."""
    deployment: Owner | None
    """`None` if the pod is not detached, as after the Deployment was deleted and its dependents orphaned."""

    @property
    def has_lost_its_replica_set(self) -> bool:
        """Then the pod would have been deleted had we not detached it, and that is how its move is undone."""
        return self.deployment is not None and self.replica_set is None

    def undoing(self) -> dict[str, object]:
        """The strategic merge patch of the pod's metadata that takes the mark off.

        The ReplicaSet then has a pod too many. It deletes first one that is pending or not Ready
        (`ActivePodsWithRanks`, pkg/controller/controller_utils.go).
        """
        patch: dict[str, object] = {"annotations": dict.fromkeys([MOVING_TO, MOVING_SINCE])}
        if self.replica_set and self.deployment:
            patch["ownerReferences"] = [
                {"uid": self.replica_set.uid, "controller": True},
                {"uid": self.deployment.uid, "$patch": "delete"},
            ]
        return patch


def mark_of(meta: Metadata, annotations: MoveAnnotations | None) -> MoveMark | None:
    if annotations is None or annotations.moving_to is None:
        return None
    owners = {each.kind: each for each in meta.owner_references if each.api_version == "apps/v1"}
    deployment = owners.get("Deployment")
    return MoveMark(
        str(annotations.moving_to),
        str(annotations.moving_since or ""),
        owners.get("ReplicaSet"),
        deployment if deployment and deployment.controller else None,
    )
