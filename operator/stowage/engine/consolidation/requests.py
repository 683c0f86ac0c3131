"""The writes of a move. Each names the pod's UID, so that none can hit a successor of the same name."""

from stowage.model.meta import Owner
from stowage.model.moves import MOVING_SINCE, MOVING_TO, MoveMark
from stowage.model.pod import PODS, Pod
from stowage.model.writes import NOW, Verb, Write


def detach(pod: Pod, target: str, replica_set: Owner, deployment: Owner) -> Write:
    """Owner references merge by UID. One that is given in part is refused if the pod no longer has it."""
    new_controller = {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name}
    owners = [
        {"uid": replica_set.uid, "controller": False},
        {"uid": deployment.uid, "controller": True, **new_controller},
    ]
    return _patch(pod, annotations={MOVING_TO: target, MOVING_SINCE: NOW}, ownerReferences=owners)


def attach(pod: Pod, mark: MoveMark) -> Write:
    return _patch(pod, **mark.undoing())


def _patch(pod: Pod, **metadata: object) -> Write:
    return Write(Verb.STRATEGIC_MERGE, PODS, pod.key, {"metadata": {"uid": pod.uid, **metadata}})


def evict(pod: Pod, *, dry_run: bool = False) -> Write:
    """A detached pod's version is named too, so that an eviction which lands after `attach` is refused."""
    version = {"resourceVersion": pod.resource_version} if pod.move else {}
    options: dict[str, object] = {"preconditions": {"uid": pod.uid, **version}}
    if dry_run:
        options["dryRun"] = ["All"]
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name},
        "deleteOptions": options,
    }
    return Write(Verb.CREATE, PODS, pod.key, body, "eviction")
