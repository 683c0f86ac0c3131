"""The pods that workloads have, and those that their controllers would make next."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import msgspec

from stowage.model.meta import BadObject, Kind, Owner, Record
from stowage.model.pod import PODS, Pod
from stowage.model.selectors import Labels
from stowage.offline import workloads
from stowage.offline.admission.fields import Manifest, checked, without_nulls
from stowage.offline.admission.pod_shape import REQUIRED, check_pod
from stowage.offline.inventory import Inventory, Item
from stowage.offline.workloads import Workload

Made = list[tuple[Kind[Record], Item]]
"""New objects in the order of their making: a ReplicaSet and claims, if any are needed, and last the pod."""

_HASH = "pod-template-hash"
_NEXT_REVISION = "next"
_DAEMON_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect}
    for effect, keys in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for key in keys
]
_NAMING_ORDER = (
    "StatefulSet",
    "Deployment",
    "Job",
    "ReplicaSet",
    "ReplicationController",
    "CronJob",
    "DaemonSet",
)
_Family = tuple[str, Owner | None, Labels]


class _BadClaimTemplate(BadObject):
    pass


class _ClaimName(msgspec.Struct):
    name: str


class _ClaimTemplate(msgspec.Struct):
    metadata: _ClaimName
    spec: Manifest


class Replicas:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.all: list[Item] = [item for kind in workloads.KINDS for item in inventory.items[kind].values()]
        self._known = {(item.record.kind, item.record.key): item for item in self.all}
        self._families: dict[_Family, list[Pod]] = defaultdict(list)
        self._by_label: dict[tuple[str, str, str], list[_Family]] = defaultdict(list)
        self._by_owner: dict[tuple[str, str], list[_Family]] = defaultdict(list)
        self._revisions: dict[str, list[Workload]] = defaultdict(list)
        if self.all:
            self._index()

    def _index(self) -> None:
        for pod in self._inventory.records(PODS):
            if not pod.finished and not pod.terminating:
                self._families[pod.namespace, pod.controller, pod.labels].append(pod)
        for family in self._families:
            namespace, owner, labels = family
            if owner:
                self._by_owner[owner.kind, f"{namespace}/{owner.name}"].append(family)
            for key, value in labels.items():
                self._by_label[namespace, key, value].append(family)
        for item in self.all:
            if item.record.kind == "ReplicaSet" and (parent := self._parent(item.record)):
                self._revisions[parent.key].append(item.record)

    def leading(self) -> Iterator[Item]:
        """The workloads that decide how many pods they have: not a ReplicaSet whose Deployment does."""
        for item in sorted(self.all, key=lambda item: item.position):
            workload = item.record
            if not workload.terminating and not (workload.kind == "ReplicaSet" and self._parent(workload)):
                yield item

    def pods(self, workload: Workload) -> list[Pod]:
        """Its live pods: those that it owns, and those that it selects and no other workload owns."""
        owners = [workload, *self._revisions[workload.key] * (workload.kind == "Deployment")]
        owned = [family for each in owners for family in self._by_owner.get((each.kind, each.key), ())]
        options = [
            [
                family
                for value in each.values
                for family in self._by_label[workload.namespace, each.key, value]
            ]
            if len(each.values) > 1
            else self._by_label[workload.namespace, each.key, next(iter(each.values))]
            for each in workload.selector.requirements
            if each.operator == "In"
        ]
        selected = (
            family
            for family in min(options, key=len, default=[])
            if workload.selector.matches(family[2]) and self._may_adopt(workload, family[1])
        )
        found = (pod for family in dict.fromkeys((*owned, *selected)) for pod in self._families[family])
        return sorted(found, key=lambda pod: pod.key)

    def lacking(self, workload: Workload) -> int:
        return max(workload.wanted - len(self.pods(workload)), 0)

    def new_pods(self, item: Item, amount: int) -> Iterator[Made]:
        """Raises `BadObject` for a template that the API server would refuse."""
        workload: Workload = item.record
        template, made = self._template(item)
        stem = self._stem(workload)
        names = ((f"{stem}-{number}", number) for number in count(workload.first_ordinal))
        # A StatefulSet makes a finished pod again under its old name.
        reused = workload.kind == "StatefulSet"
        free = (each for each in names if self._is_free(f"{workload.namespace}/{each[0]}", reused))
        for name, number in islice(free, amount):
            yield made + self._pod(workload, template, name, number)
            made = []

    def sample(self, item: Item) -> Made:
        """The next pod that it would make."""
        return next(self.new_pods(item, 1))

    def daemon_pod(self, item: Item, node: str) -> Made:
        """A DaemonSet's pod for one node, tied to it as the controller ties it."""
        pod = msgspec.json.decode(self._template(item)[0])
        _node_affinity(pod)[REQUIRED] = {"nodeSelectorTerms": [{"matchFields": [_named(node)]}]}
        return self._pod(item.record, msgspec.json.encode(pod), f"{item.record.name}-{node}", 0)

    def _stem(self, workload: Workload) -> str:
        """Workloads of one name must not give their pods one name. Only a StatefulSet's are fixed."""
        first = next(kind for kind in _NAMING_ORDER if (kind, workload.key) in self._known)
        return workload.name if first == workload.kind else f"{workload.name}.{workload.kind.lower()}"

    def _is_free(self, key: str, reused: bool) -> bool:
        taken = self._inventory.items[PODS].get(key)
        return taken is None or (reused and (taken.record.finished or taken.record.terminating))

    def _parent(self, workload: Workload) -> Workload | None:
        owner = workload.controller
        item = self._known.get((owner.kind, f"{workload.namespace}/{owner.name}")) if owner else None
        return item.record if item else None

    def _may_adopt(self, workload: Workload, owner: Owner | None) -> bool:
        if owner is None:
            return workload.kind != "CronJob"
        if (workload.kind, owner.kind) != ("Deployment", "ReplicaSet"):
            return False
        known = self._known.get((owner.kind, f"{workload.namespace}/{owner.name}"))
        return known is None or known.record.controller is None

    def _template(self, item: Item) -> tuple[bytes, Made]:
        """The JSON that its pods share, and the ReplicaSet to go with it if that is new."""
        workload: Workload = item.record
        template = without_nulls(msgspec.json.decode(workload.template))
        pod: Manifest = {"kind": "Pod", "metadata": {}, **template}
        check_pod(pod)
        _pin_to_named_node(pod)
        labels = dict(workload.labels)
        made: Made = []
        owner = Owner(workload.api_version, workload.kind, workload.name, workload.uid, True)
        if workload.kind == "Deployment":
            owner, labels[_HASH], made = self._replica_set(item)
        elif workload.kind in ("Job", "CronJob"):
            owner = Owner(workload.api_version, "Job", workload.name, workload.uid, True)
            for prefix in ("", "batch.kubernetes.io/"):
                labels |= {f"{prefix}job-name": workload.name, f"{prefix}controller-uid": _NEXT_REVISION}
            labels |= workload.labels
        elif workload.kind in ("StatefulSet", "DaemonSet"):
            labels["controller-revision-hash"] = self._revision(item, "controller-revision-hash")
        if workload.kind == "DaemonSet":
            pod["spec"].setdefault("tolerations", []).extend(_DAEMON_TOLERATIONS)
        if pod["spec"].get("priorityClassName") not in (None, "", *self._inventory.classes.priorities):
            self._inventory.learn_priorities()
        pod["metadata"] = {
            "namespace": workload.namespace,
            "labels": labels,
            "annotations": pod["metadata"].get("annotations", {}),
            "ownerReferences": [owner],
        }
        return msgspec.json.encode(pod), made

    def _revision(self, item: Item, label: str) -> str:
        """A hand-written workload is taken to be a new revision. A served one goes on with its pods'."""
        pods = self.pods(item.record) if item.served else []
        return next((pod.labels[label] for pod in pods if label in pod.labels), _NEXT_REVISION)

    def _replica_set(self, item: Item) -> tuple[Owner, str, Made]:
        deployment: Workload = item.record
        if item.served and (revisions := self._revisions[deployment.key]):
            newest = max(revisions, key=lambda each: each.revision)
            owner = Owner("apps/v1", "ReplicaSet", newest.name, newest.uid, True)
            return owner, newest.labels.get(_HASH, _NEXT_REVISION), []
        revision = self._revision(item, _HASH)
        stated = deployment.stated_selector
        selector = msgspec.structs.replace(stated, match_labels=stated.match_labels | {_HASH: revision})
        name = f"{deployment.name}-{revision}"
        metadata = {"name": name, "namespace": deployment.namespace}
        spec = {"replicas": deployment.wanted, "selector": selector}
        made = self._inventory.create({"kind": "ReplicaSet", "metadata": metadata, "spec": spec})
        return Owner("apps/v1", "ReplicaSet", name, made[-1][1].record.uid, True), revision, made[:1]

    def _pod(self, workload: Workload, template: bytes, name: str, number: int) -> Made:
        pod = msgspec.json.decode(template)
        pod["metadata"]["name"] = name
        made: Made = []
        if workload.kind == "StatefulSet":
            pod["metadata"]["labels"] |= {
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": str(number),
            }
            for stated in workload.claim_templates:
                made += self._attach_claim(pod, without_nulls(stated))
        return made + self._inventory.create(pod)

    def _attach_claim(self, pod: Manifest, stated: Any) -> Made:
        try:
            volume = checked(stated, _ClaimTemplate).metadata.name
        except BadObject as error:
            raise _BadClaimTemplate(error) from None
        meta, spec = pod["metadata"], pod["spec"]
        name = f"{volume}-{meta['name']}"
        others = [each for each in spec.get("volumes", ()) if each.get("name") != volume]
        spec["volumes"] = [{"name": volume, "persistentVolumeClaim": {"claimName": name}}, *others]
        if f"{meta['namespace']}/{name}" in self._inventory.of("PersistentVolumeClaim"):
            return []
        metadata = stated["metadata"] | {"name": name, "namespace": meta["namespace"]}
        return self._inventory.create(
            {"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": stated["spec"]}
        )


def _named(node: str) -> Manifest:
    return {"key": "metadata.name", "operator": "In", "values": [node]}


def _node_affinity(pod: Manifest) -> Manifest:
    affinity: Manifest = pod["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
    return affinity


def _pin_to_named_node(pod: Manifest) -> None:
    """A template's `nodeName` passes the scheduler by, but the kubelet refuses a pod that lacks room."""
    if node := pod["spec"].pop("nodeName", None):
        required = _node_affinity(pod).setdefault(REQUIRED, {})
        for term in required.setdefault("nodeSelectorTerms", [{}]):
            term.setdefault("matchFields", []).append(_named(node))
        pod["spec"].setdefault("tolerations", []).append({"operator": "Exists", "effect": "NoSchedule"})
        pod["spec"]["preemptionPolicy"] = "Never"


def template_problem(item: Item, error: BadObject) -> str:
    """Names the file, the workload and the field, for a fault in the pod that a workload stands for."""
    root = "jobTemplate.spec.template" if item.record.kind == "CronJob" else "template"
    cause, _, path = str(error).partition(" - at `$")
    if isinstance(error, _BadClaimTemplate):
        root = "volumeClaimTemplates[...]"
    return f"{item.source}: {item.record.kind} {item.record.key}: {cause} - at `$.spec.{root}{path or '`'}"
