"""The writes that the engine makes to a pending pod. Each holds only for the version of it that we judged."""

from msgspec import to_builtins

from stowage.model.pod import PODS, Condition, Pod
from stowage.model.writes import NOW, Verb, Write


def _preconditions(pod: Pod) -> dict[str, str]:
    return {"uid": pod.uid, "resourceVersion": pod.resource_version}


def binding(pod: Pod, node: str) -> Write:
    body = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, **_preconditions(pod)},
        "target": {"kind": "Node", "name": node},
    }
    return Write(Verb.CREATE, PODS, pod.key, body, "binding")


def not_scheduled(
    pod: Pod, condition: Condition, nominated: str, others: tuple[Condition, ...] = (), *, fence: str = ""
) -> Write:
    """With a `fence`, which must be new, the pod is sure to change, and every earlier binding to be void."""
    fields: dict[str, object] = {
        "type": "PodScheduled",
        "status": "False",
        "reason": condition.reason,
        "message": condition.message + fence,
    }
    if pod.not_scheduled is None:
        fields["lastTransitionTime"] = NOW
    status = {"conditions": [fields, *to_builtins(others)], "nominatedNodeName": nominated or None}
    return Write(
        Verb.STRATEGIC_MERGE, PODS, pod.key, {"metadata": _preconditions(pod), "status": status}, "status"
    )


def nominated(pod: Pod, node: str | None) -> Write:
    body = {"metadata": _preconditions(pod), "status": {"nominatedNodeName": node}}
    return Write(Verb.STRATEGIC_MERGE, PODS, pod.key, body, "status")
