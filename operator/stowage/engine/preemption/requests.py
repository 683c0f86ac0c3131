"""The writes that evict a pod. Each names its UID, so that none can hit a successor of the same name."""

from stowage.model.pod import PODS, Pod
from stowage.model.writes import NOW, Reply, Verb, Write


def mark(victim: Pod, scheduler: str) -> Write:
    return _disruption_target(
        victim,
        {
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": f"{scheduler}: preempting to accommodate a higher priority pod",
            "lastTransitionTime": NOW,
        },
    )


def unmark(victim: Pod) -> Write:
    return _disruption_target(victim, {"$patch": "delete"})


def _disruption_target(victim: Pod, fields: dict[str, object]) -> Write:
    body = {
        "metadata": {"uid": victim.uid},
        "status": {"conditions": [{"type": "DisruptionTarget", **fields}]},
    }
    return Write(Verb.STRATEGIC_MERGE, PODS, victim.key, body, "status")


def delete(victim: Pod, *, dry_run: bool = False) -> Write:
    body: dict[str, object] = {
        "apiVersion": "v1",
        "kind": "DeleteOptions",
        "preconditions": {"uid": victim.uid},
    }
    if dry_run:
        body["dryRun"] = ["All"]
    return Write(Verb.DELETE, PODS, victim.key, body)


def is_gone(reply: Reply) -> bool:
    """The victim no longer exists. A patch that meets its successor is refused as a change of UID."""
    return reply.stale or (reply.status == 422 and "metadata.uid" in reply.message)


def lacks_right(reply: Reply) -> bool:
    """We may not delete pods in that namespace at all. The API server says which right only in words."""
    return reply.forbidden and 'cannot delete resource "pods"' in reply.message
