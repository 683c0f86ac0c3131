"""The pods to explain: the one that is named, or else each that is pending or that a workload lacks."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from stowage.model.meta import BadObject
from stowage.model.pod import PODS
from stowage.offline.documents import InputError
from stowage.offline.explaining.causes.serving import creation_failure
from stowage.offline.inventory import Inventory, Item, is_pending
from stowage.offline.replicas import Made, Replicas, template_problem

_SHORT_NAMES = {
    "po": "Pod",
    "deploy": "Deployment",
    "sts": "StatefulSet",
    "ds": "DaemonSet",
    "rs": "ReplicaSet",
    "rc": "ReplicationController",
    "cj": "CronJob",
    "job": "Job",
}
_KINDS = _SHORT_NAMES | {kind.lower() + end: kind for kind in _SHORT_NAMES.values() for end in ("", "s")}


class Subject(NamedTuple):
    key: str
    """The pod's `namespace/name`, or that of the workload that stands for it."""
    kind: str
    pod: Item
    needs: Made
    """Objects that its controller would make along with it."""
    is_from_server: bool = False
    """The pod or its workload exists in a cluster, and is no hand-written manifest."""
    creation_failure: str = ""
    """Why the workload's controller cannot create the pod."""


def every(inventory: Inventory, namespace: str | None, *, with_workloads: bool) -> list[Subject]:
    """In input order. A workload whose template is faulty is added to the inventory's problems.

    Without `with_workloads`, the only workloads are those whose controller fails to create pods.
    """
    found = {
        key: (item.position, Subject(key, PODS.name, item, [], item.served))
        for key, item in inventory.items[PODS].items()
        if is_pending(item.record) and namespace in (None, item.record.namespace)
    }
    replicas = Replicas(inventory)
    failing = (item for item in replicas.leading() if creation_failure(inventory, replicas, item))
    for item in _workloads_in_question(replicas) if with_workloads else failing:
        workload = item.record
        if namespace not in (None, workload.namespace):
            continue
        try:
            subject = _of_workload(inventory, replicas, item)
        except InputError as error:
            inventory.problems.append(str(error))
            continue
        if subject.key in found:
            subject = subject._replace(key=f"{workload.namespace}/{workload.kind.lower()}/{workload.name}")
        found[subject.key] = item.position, subject
    return [subject for _, subject in sorted(found.values(), key=lambda each: each[0])]


def _workloads_in_question(replicas: Replicas) -> Iterator[Item]:
    """Those that no pending pod speaks for, and that are new or short of pods."""
    for item in replicas.leading():
        workload = item.record
        pods = replicas.pods(workload)
        is_new = not item.served and not workload.kind.startswith("Replica")
        if (is_new or workload.wanted > len(pods)) and not any(map(is_pending, pods)):
            yield item


def named(inventory: Inventory, name: str, namespace: str) -> Subject:
    """`name` is `[NAMESPACE/][KIND/]NAME`. Without a kind, a pod comes before a workload."""
    replicas = Replicas(inventory)
    readings = list(_readings(name, namespace))
    for key, kind in readings:
        if kind in (None, PODS.name) and (pod := inventory.items[PODS].get(key)):
            return Subject(key, PODS.name, pod, [], pod.served)
        for item in replicas.all:
            if item.record.key == key and kind in (None, item.record.kind):
                return _of_workload(inventory, replicas, item)
        if problem := inventory.unreadable.get(key):
            raise InputError(problem)
    key = readings[-1][0]
    keys = [*inventory.items[PODS], *(item.record.key for item in replicas.all)]
    same_name = [each for each in keys if each.rpartition("/")[2] == key.rpartition("/")[2] and each != key]
    near = same_name[:3] or get_close_matches(key, [each for each in keys if each != key][:5000], 3, 0.8)
    hint = f". Did you mean {' or '.join(near)}?" if near else ""
    raise InputError(f"there is no {readings[-1][1] or 'pod or workload'} {key}{hint}")


def _readings(name: str, namespace: str) -> Iterator[tuple[str, str | None]]:
    *scope, last = name.split("/")
    if len(scope) > 2 or not all((*scope, last)):
        raise InputError(f"{name} is not of the form NAME, NAMESPACE/NAME or KIND/NAME")
    if len(scope) < 2:
        yield f"{scope[0] if scope else namespace}/{last}", None
    if scope and (kind := _KINDS.get(scope[-1].lower().partition(".")[0])):
        yield f"{scope[0] if len(scope) == 2 else namespace}/{last}", kind
    elif len(scope) == 2:
        raise InputError(f"{scope[1]} is not a kind of pod or workload")


def _of_workload(inventory: Inventory, replicas: Replicas, item: Item) -> Subject:
    try:
        *needs, (_, pod) = replicas.sample(item)
    except BadObject as error:
        raise InputError(template_problem(item, error)) from None
    failure = creation_failure(inventory, replicas, item)
    return Subject(item.record.key, item.record.kind, pod, needs, item.served, failure)
