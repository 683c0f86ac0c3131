"""Policies from files, whether written as SchedulingPolicy objects or as kube-scheduler's configuration."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from stowage.model.policy import GROUP, KIND, PolicySpec, SchedulingPolicy
from stowage.model.schema import problems
from stowage.offline import documents
from stowage.offline.configuration import codec
from stowage.offline.configuration.importing import Imported, import_configuration
from stowage.offline.documents import Document, InputError

KINDS = (KIND, codec.KIND)
_WRAPPERS = {"ConfigMap": "data", "SchedulerConfiguration": "spec"}
"""Kinds that hold a configuration as text, and the field under which they hold it."""


def read_policies(*paths: str) -> dict[str, PolicySpec]:
    """Scheduler name to spec. A profile keeps its own name, even `default-scheduler`."""
    specs: dict[str, PolicySpec] = {}
    for document in of_kinds(paths, KINDS):
        is_policy = document.kind == KIND
        found = {document.name: decode_policy(document)} if is_policy else import_document(document).specs
        for name, spec in found.items():
            if specs.setdefault(name, spec) != spec:
                raise document.error(f"an earlier, different policy is also called {name}")
    return specs


def of_kinds(paths: Iterable[str], kinds: tuple[str, ...]) -> Iterator[Document]:
    """Each file's objects of these kinds; it must have one. A wrapper stands for those that it holds."""
    for path in paths:
        everything = [inner for outer in documents.read(path) for inner in _unwrapped(outer)]
        for document in everything:
            if document.api_version.startswith(f"{GROUP}/") and document.kind != KIND:
                raise document.error(f"kind: {GROUP} has only {KIND}")
        found = [document for document in everything if document.kind in kinds]
        if not found:
            raise InputError(f"{documents.source_name(path)}: holds no {' or '.join(kinds)}")
        yield from found


def _unwrapped(document: Document) -> Iterator[Document]:
    """kube-scheduler's configuration is often text in another object: a ConfigMap, or AKS's own kind."""
    if document.kind not in _WRAPPERS:
        yield document
        return
    data = document.decode(dict[str, Any]).get(_WRAPPERS[document.kind])
    for key, text in data.items() if isinstance(data, dict) else ():
        if isinstance(text, str) and codec.KIND in text:
            yield from documents.parse(
                text.encode(), f"{document.source}: {document.kind} {document.name}: {key}"
            )


def decode_policy(document: Document) -> PolicySpec:
    """The spec of a SchedulingPolicy, checked as the API server checks it."""
    fields = document.decode(dict[str, Any]) | {"apiVersion": document.api_version, "kind": document.kind}
    try:
        return SchedulingPolicy.model_validate(fields, by_alias=True, by_name=False).spec
    except ValidationError as error:
        raise document.error(*problems(error)) from None


def decode_configuration(document: Document) -> codec.Configuration:
    with _refusals_of(document):
        return codec.decode(document.decode(dict[str, Any]))


def import_document(document: Document) -> Imported:
    with _refusals_of(document):
        return import_configuration(decode_configuration(document))


@contextmanager
def _refusals_of(document: Document) -> Iterator[None]:
    try:
        yield
    except codec.Refused as refusal:
        raise document.error(*refusal.args) from None
