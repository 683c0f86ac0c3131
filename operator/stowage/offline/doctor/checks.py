"""Whether Stowage could schedule in this cluster, judged without asking the operator."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from stowage.kube.reader import ApiError, Reader, Right
from stowage.model.kinds import KINDS
from stowage.model.policy import GROUP, PLURAL
from stowage.offline.doctor.dependents import Dependents
from stowage.offline.doctor.finding import SHOWN, Finding
from stowage.offline.doctor.inventory import Inventory
from stowage.offline.doctor.lease import LEASES, NAME, NAMESPACE, leadership
from stowage.offline.doctor.moves import check_moves
from stowage.offline.doctor.objects import NODES, POLICIES, Item
from stowage.offline.words import some

INSTALLED = "installed"
"""The check that stands in for those of an installation where there is none."""
OLDEST, NEWEST = 33, 37
"""The minor versions of Kubernetes 1 whose rules Stowage follows. See docs/guarantees.md."""


class Check(NamedTuple):
    name: str
    status: str
    message: str


def _rights(verbs: str, *resources: str) -> list[Right]:
    return [Right(verb, resource) for resource in resources for verb in verbs.split()]


_CLAIMS = "resourceclaims.resource.k8s.io"
_TAINT_NODES = Right("patch", "nodes")
_OPTIONAL = {
    Right("delete", "pods"): "preempt",
    _TAINT_NODES: "hold a node against other schedulers",
}
"""The rights that can be left out, each with what Stowage cannot do without it."""
RIGHTS = (
    *_rights("create", "pods/binding"),
    *_rights("get create update", LEASES),
    *_rights("get", "pods"),
    *_rights("patch", "pods/status", f"{PLURAL}.{GROUP}/status"),
    *_rights("create patch", "events.events.k8s.io"),
    *(Right.to(verb, kind) for kind in KINDS for verb in ("list", "watch")),
    *_rights("get patch", "persistentvolumeclaims", "persistentvolumes"),
    *_rights("get update create delete", _CLAIMS),
    *_rights("patch", _CLAIMS, f"{_CLAIMS}/status", f"{_CLAIMS}/binding"),
    *_OPTIONAL,
)


def server_version(reader: Reader) -> str:
    return str((reader.request(Right("get", "the server's version"), "/version") or {}).get("gitVersion"))


def run_checks(
    reader: Reader, version: str, inventory: Inventory, dependents: list[Dependents]
) -> list[Check]:
    installation: dict[str, Callable[[], Finding]] = {
        "crd": lambda: _crd(inventory),
        "rights": lambda: _granted(reader),
        "leader": lambda: _leader(reader),
    }
    if is_absent := _is_absent(reader, inventory):
        left = (
            ", but its CRD and any policies are still there"
            if inventory.has_crd and inventory.knows_policies
            else ""
        )
        installation = {INSTALLED: lambda: ("fail", f"Stowage is not installed{left}")}
    checks: dict[str, Callable[[], Finding]] = {
        "server": lambda: _server(version),
        **installation,
        "holds": lambda: _holds(reader, inventory),
        "moves": lambda: check_moves(
            inventory, lambda: leadership(reader).has_leader, partial(_allowed, reader), is_absent=is_absent
        ),
        "inventory": lambda: _complete(inventory),
        "names": lambda: _names(inventory, dependents),
    }
    results = []
    for name, check in checks.items():
        try:
            results.append(Check(name, *check()))
        except ApiError as error:
            results.append(Check(name, "warn", f"not checked: {error}"))
    return results


def _is_absent(reader: Reader, inventory: Inventory) -> bool:
    """There is no Deployment of ours, and no `stowage run` leads from outside the cluster."""
    if any(kind.name == "Deployment" for kind in inventory.failures):
        return False
    if any((each.kind, each.key) == ("Deployment", f"{NAMESPACE}/{NAME}") for each in inventory.workloads):
        return False
    try:
        return not leadership(reader).has_leader
    except ApiError:
        return not inventory.has_crd


def _server(version: str) -> Finding:
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if release < (1, OLDEST):
        return "fail", f"Kubernetes {version} is older than 1.{OLDEST}, the oldest that Stowage supports"
    if release > (1, NEWEST):
        return "warn", f"Kubernetes {version} is newer than 1.{NEWEST}, and may have rules that Stowage lacks"
    return "ok", f"Kubernetes {version}"


def _crd(inventory: Inventory) -> Finding:
    if not inventory.has_crd:
        return "fail", "the SchedulingPolicy CRD is not installed"
    if POLICIES in inventory.failures:
        raise inventory.failures[POLICIES]
    if waiting := [policy.name for policy in inventory.policies if not _is_ready(policy)]:
        return "warn", f"installed, but these policies are not Ready: {', '.join(waiting)}"
    return "ok", f"installed; policies: {', '.join(policy.name for policy in inventory.policies) or 'none'}"


def _is_ready(policy: Item) -> bool:
    ready = policy.status.condition("Ready")
    return ready.status == "True" and ready.observed_generation == policy.metadata.generation


def _granted(reader: Reader) -> Finding:
    account = f"the ServiceAccount {NAMESPACE}/{NAME}"
    missing = [right for right in RIGHTS if not _allowed(reader, right)]
    if missing and _OPTIONAL.keys() >= set(missing):
        lacks = (f"may not {right}, so it cannot {_OPTIONAL[right]}" for right in missing)
        return "warn", f"{account} {'; it '.join(lacks)}"
    if missing:
        return "fail", f"{account} may not {some([str(right) for right in missing], SHOWN)}"
    return "ok", f"{account} has all that it needs"


def _allowed(reader: Reader, right: Right) -> bool:
    qualified, _, subresource = right.resource.partition("/")
    resource, _, group = qualified.partition(".")
    attributes = {"verb": right.verb, "group": group, "resource": resource, "subresource": subresource}
    if right.resource == LEASES:
        attributes |= {"namespace": NAMESPACE, "name": NAME}
    spec = {
        "user": f"system:serviceaccount:{NAMESPACE}:{NAME}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{NAMESPACE}"],
        "resourceAttributes": attributes,
    }
    needed = Right("create", "subjectaccessreviews.authorization.k8s.io")
    review = reader.request(needed, "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return bool(review["status"]["allowed"])


def _leader(reader: Reader) -> Finding:
    has_leader, summary = leadership(reader)
    return ("ok", summary) if has_leader else ("fail", f"nothing is being scheduled: {summary}")


def _holds(reader: Reader, inventory: Inventory) -> Finding:
    if NODES in inventory.failures:
        raise inventory.failures[NODES]
    held = [
        f"{node.name} ({node.hold.value} since {node.hold.time_added or 'an unknown time'})"
        for node in inventory.nodes
        if node.hold
    ]
    if not held:
        return "ok", "no node has Stowage's taint"
    listed, cure = some(held, SHOWN), "The commands below do that"
    if not leadership(reader).has_leader:
        return "fail", f"no leader is there to take Stowage's taint off {listed}. {cure}"
    if not _allowed(reader, _TAINT_NODES):
        return "fail", f"Stowage may not {_TAINT_NODES}, so it cannot take its taint off {listed}. {cure}"
    return "ok", f"the leader holds {listed}"


def _complete(inventory: Inventory) -> Finding:
    if gaps := inventory.gaps:
        kinds = ", ".join(gap.right.resource for gap in gaps)
        return "fail", f"the lists are incomplete: cannot list {kinds} ({gaps[0].answer.cause})"
    return "ok", "every node, namespace, workload and pod was listed"


def _names(inventory: Inventory, dependents: list[Dependents]) -> Finding:
    if not inventory.knows_policies:
        raise inventory.failures[POLICIES]
    if missing := [each.name for each in dependents if each.state == "missing"]:
        return "fail", f"these policies are named but do not exist: {', '.join(missing)}"
    return "ok", "nothing names a missing policy"
