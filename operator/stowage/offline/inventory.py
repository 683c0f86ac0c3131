"""The input of an offline command: every object as the API server would hold it, and what could not be read.

What a server has returned is decoded straight from its bytes. Only a hand-written object, known by its lack
of a UID and a creation time, is turned into dictionaries to be defaulted.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar
from unicodedata import normalize

import msgspec

from stowage.engine.engine import Engine
from stowage.model import kinds
from stowage.model.meta import BadObject, Kind, Record
from stowage.model.names import DNS_SUBDOMAIN
from stowage.model.node import NODES
from stowage.model.pod import FINISHED_PODS, PODS, Pod
from stowage.model.policy import DEFAULT_NAME, PolicySpec
from stowage.model.stored_policy import POLICIES
from stowage.model.workloads import NAMESPACES, Namespace
from stowage.offline import policies, workloads
from stowage.offline.admission import classes
from stowage.offline.admission.fields import Manifest, find_bad_quantity, find_bad_text, without_nulls
from stowage.offline.admission.objects import NAMESPACE_NAME, admit, claims_of
from stowage.offline.documents import Document, InputError, printable
from stowage.offline.notes import Notes

R = TypeVar("R", bound=Record)

_READ = (*classes.KINDS, *(kind for kind in kinds.KINDS if kind is not POLICIES), *workloads.KINDS)
_BY_NAME = {kind.name: [each for each in _READ if each.name == kind.name] for kind in _READ}
"""In the order of admission. A ReplicaSet, say, is read both for the engine and as a workload, and two API
groups may each have a kind of one name."""
_SPELLINGS = {name.lower(): name for name in _BY_NAME}
_POD_TEMPLATE = re.compile(rb'"containers"\s*:\s*\[')


class Item(msgspec.Struct, gc=False):
    record: Any
    json: bytes | msgspec.Raw
    position: int = 0
    """Its place in the input."""
    served: bool = False
    source: str = ""


class Observed(msgspec.Struct):
    """What only a live cluster tells. See `observed.py`."""

    no_leader: str = ""
    """Why no replica of Stowage leads, if none does."""
    creation_failures: dict[str, str] = msgspec.field(default_factory=dict)
    """By a workload's UID, the latest message of a `FailedCreate` Event."""


class _Stamps(msgspec.Struct, rename="camel", gc=False):
    uid: Any = None
    creation_timestamp: Any = None
    generate_name: Any = None


class _Head(msgspec.Struct, gc=False):
    metadata: _Stamps | None = None


class _PodClasses(msgspec.Struct, rename="camel", gc=False):
    priority_class_name: Any = None
    node_name: Any = None


class _PodHead(msgspec.Struct, gc=False):
    spec: _PodClasses


_head = msgspec.json.Decoder(_Head).decode
_pod_head = msgspec.json.Decoder(_PodHead).decode


class Inventory:
    def __init__(self, documents: Iterable[Document], namespace: str = "default") -> None:
        """`namespace` is for objects that name none. Of two objects with one name, the later stands."""
        self.items: dict[Kind[Record], dict[str, Item]] = {kind: {} for kind in _READ}
        self.classes = classes.Classes()
        self.policies: dict[str, PolicySpec | None] = {}
        self.problems: list[str] = []
        """Each names a file, an object and a cause, and is safe to print."""
        self.unreadable: dict[str, str] = {}
        """The problem of each pod or workload that has one."""
        self.notes = Notes()
        self.replaced: set[tuple[str, str]] = set()
        """The kind and key of each object that stands in for one from an earlier source."""
        self.kubectl = ["kubectl"]
        """How a printed command starts. It names the cluster, if one was read."""
        self.observed = Observed()
        self._namespace = namespace
        self._priorities_learnt = False
        for name, group in self._sorted(documents).items():
            stamped = [(self._is_served(document), position, document) for position, document in group]
            for served, position, document in sorted(stamped, key=lambda each: not each[0]):
                self._read(name, document, position, served)
        self._imply_namespaces()

    def records(self, kind: Kind[R]) -> Iterator[R]:
        return (item.record for item in self.items[kind].values())

    def of(self, kind_name: str) -> dict[str, Item]:
        return self.items[_BY_NAME[kind_name][0]]

    def engine(self, without: Iterable[Kind[Record]] = ()) -> Engine:
        """A new engine that knows the input, but for its policies and the kinds left to the caller."""
        engine, skipped = Engine(alone=True), {POLICIES, *without}
        for kind in kinds.KINDS:
            for record in () if kind in skipped else self.records(kind):
                engine.put(kind, record, 0.0)
        for pod in self.records(PODS):
            if pod.finished:
                engine.put(FINISHED_PODS, pod, 0.0)
        return engine

    def create(self, manifest: Manifest) -> list[tuple[Kind[Record], Item]]:
        """Admit an object that a controller would make, without adding it. Any new claims come before it."""
        name, meta = manifest["kind"], manifest["metadata"]
        meta["uid"] = meta.get("uid") or f"{name}:{meta.get('namespace', '')}/{meta['name']}"
        admit(name, manifest, self.classes)
        made = []
        for claim in list(claims_of(manifest, self.classes)) if name == PODS.name else ():
            if f"{meta['namespace']}/{claim['metadata']['name']}" not in self.of(claim["kind"]):
                made += self.create(claim)
        json = msgspec.json.encode(manifest)
        readers = _readers(name, manifest.get("apiVersion") or "")
        return made + [(kind, Item(kind.decode(json), json)) for kind in readers]

    def command(self, *arguments: str) -> str:
        """A kubectl command to print."""
        return shlex.join([*self.kubectl, *arguments])

    def add_problem(self, problem: str) -> None:
        self.problems.append(printable(problem))

    def learn_priorities(self) -> None:
        """A dump without PriorityClasses still shows their values, on its pods."""
        if not self._priorities_learnt:
            self._priorities_learnt = True
            for item in self.items[PODS].values():
                if name := _pod_head(item.json).spec.priority_class_name:
                    policy = "PreemptLowerPriority" if item.record.may_preempt else "Never"
                    seen = classes.PriorityClass(str(name), item.record.priority, preemption_policy=policy)
                    self.classes.priorities.setdefault(seen.key, seen)

    def _sorted(self, documents: Iterable[Document]) -> dict[str, list[tuple[int, Document]]]:
        groups: dict[str, dict[object, tuple[int, Document]]] = {name: {} for name in _BY_NAME}
        for position, document in enumerate(documents):
            if document.kind in policies.KINDS:
                self._read_policy(document)
            elif self._is_ours(document):
                kind = _readers(document.kind, document.api_version)[0]
                scope = (document.namespace or self._namespace) * kind.namespaced
                key = (kind, scope, document.name) if document.name else position
                _, earlier = groups[document.kind].get(key, (0, document))
                if earlier.source == document.source and earlier.raw != document.raw:
                    self.notes.add(document.where, "{} appears twice; the later one is used.")
                elif earlier.source != document.source:
                    self.replaced.add((document.kind, f"{scope}/{document.name}"))
                groups[document.kind][key] = position, document
            elif _POD_TEMPLATE.search(document.raw) and not self._is_served(document):
                self.notes.add(document.where, "{} is not a workload that Stowage reads, so it has no pods.")
        return {name: list(group.values()) for name, group in groups.items()}

    def _is_ours(self, document: Document) -> bool:
        """Other kinds bear on no placement, and nor does another API group's kind of the same name."""
        name = _meant(document.kind)
        if name is None:
            return False
        if document.kind == name and _readers(name, document.api_version):
            return True
        group = document.api_version.rpartition("/")[0]
        if meant := [kind for kind in _BY_NAME[name] if "." not in group or group == kind.group]:
            versions = " or ".join(dict.fromkeys(version for kind in meant for version in kind.api_versions))
            self.problems.append(str(document.error(f"only kind {name} of apiVersion {versions} is read")))
        return False

    def _read_policy(self, document: Document) -> None:
        try:
            if document.kind == POLICIES.name:
                self.policies[document.name] = policies.decode_policy(document)
            else:
                self.policies |= policies.import_document(document).specs
        except InputError as error:
            self.problems.append(str(error))
            self.policies[document.name or DEFAULT_NAME] = None

    @staticmethod
    def _is_served(document: Document) -> bool:
        stamps = _head(document.raw).metadata
        return bool(stamps and stamps.uid and stamps.creation_timestamp)

    def _read(self, name: str, document: Document, position: int, served: bool) -> None:
        try:
            try:
                made = self._decode(name, document, position, served, document.raw)
            except BadObject:
                made = self._decode_tidied(name, document, position, served)
            if name == "StorageClass":
                self.classes.learn_storage_class(made[-1][1].json)
        except BadObject as error:
            self._leave_out(document, str(error))
            return
        for kind, item in made:
            item.position, item.served, item.source = position, served, document.source
            self.items[kind][item.record.key] = item
            if kind in classes.KINDS:
                self.classes.learn(item.record)

    def _decode_tidied(
        self, name: str, document: Document, position: int, served: bool
    ) -> list[tuple[Kind[Record], Item]]:
        """The slow path, for an object that has nulls or faults, or names a class that we have not seen."""
        manifest = without_nulls(_loaded(document.raw))
        if name == PODS.name and not served:
            self.learn_priorities()
        try:
            return self._decode(name, document, position, served, msgspec.json.encode(manifest))
        except BadObject as error:
            if "quantity" in str(error):
                find_bad_quantity(manifest)
            find_bad_text(manifest, error)
            raise

    def _decode(
        self, name: str, document: Document, position: int, served: bool, json: bytes | msgspec.Raw
    ) -> list[tuple[Kind[Record], Item]]:
        readers = _readers(name, document.api_version)
        if served and document.name and readers[0].namespaced == bool(document.namespace):
            return [(kind, Item(kind.decode(json), json)) for kind in readers]
        manifest = _loaded(json)
        manifest |= {"kind": name, "apiVersion": readers[0].api_version}
        meta = manifest.get("metadata") or {}
        if not document.name and not meta.get("generateName"):
            raise BadObject("it has no name - at `$.metadata.name`")
        meta["name"] = document.name or f"{meta['generateName']}{position}"
        meta["namespace"] = (document.namespace or self._namespace) * readers[0].namespaced
        if "/" in meta["name"]:
            raise BadObject("it may not contain a slash - at `$.metadata.name`")
        # A slip here would part a pod from its owner and its disruption budget, and so change the answer.
        if meta["namespace"] and not re.fullmatch(DNS_SUBDOMAIN, meta["namespace"]):
            raise BadObject("it must be lower-case letters, digits and dashes - at `$.metadata.namespace`")
        if not served:
            return self.create(manifest)
        json = msgspec.json.encode(manifest)
        return [(kind, Item(kind.decode(json), json)) for kind in readers]

    def _leave_out(self, document: Document, cause: str) -> None:
        if document.kind == PODS.name:
            with suppress(msgspec.ValidationError):
                node = str(_pod_head(document.raw).spec.node_name)
                if self.items[NODES].pop(node, None):
                    cause += f". Its node {node} is left out with it, because the room there is unknown"
        self.problems.append(str(document.error(cause)))
        if document.kind == PODS.name or _BY_NAME[document.kind][-1] in workloads.KINDS:
            self.unreadable[f"{document.namespace or self._namespace}/{document.name}"] = self.problems[-1]

    def _imply_namespaces(self) -> None:
        """A namespace that is used exists, and has at least the label that selects it by name."""
        users = (key for kind in (PODS, *workloads.KINDS) for key in self.items[kind])
        for name in dict.fromkeys(key.partition("/")[0] for key in users):
            self.items[NAMESPACES].setdefault(name, Item(Namespace(name, {NAMESPACE_NAME: name}), b"{}"))


@lru_cache(256)
def _readers(name: str, api_version: str) -> list[Kind[Record]]:
    """The kinds that read such an object. With no `apiVersion`, it is the first kind of its name."""
    api_version = api_version or _BY_NAME[name][0].api_version
    return [kind for kind in _BY_NAME[name] if api_version in kind.api_versions]


@lru_cache(256)
def _meant(kind: str) -> str | None:
    """The kind that this is, or is a slip of the keyboard away from."""
    near = get_close_matches(normalize("NFKC", kind[:80]).strip().lower(), _SPELLINGS, 1, 0.85)
    return _SPELLINGS[near[0]] if near else None


def is_pending(pod: Pod) -> bool:
    return not (pod.node_name or pod.finished or pod.terminating)


def _loaded(json: bytes | msgspec.Raw) -> Manifest:
    try:
        return msgspec.json.decode(json, type=Manifest)
    except msgspec.DecodeError as error:
        raise BadObject(str(error)) from None
