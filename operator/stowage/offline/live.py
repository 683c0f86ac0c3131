"""One read-only listing of a cluster, as the documents that a dump of it would hold."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from stowage.kube.reader import ApiError, KubeError, Reader
from stowage.model import kinds
from stowage.model.meta import Identity, Kind, Record
from stowage.model.pod import FINISHED_PODS
from stowage.model.pod_groups import POD_GROUPS
from stowage.offline import workloads
from stowage.offline.admission import classes
from stowage.offline.documents import Document, InputError
from stowage.offline.inventory import Observed
from stowage.offline.observed import observe

SOURCE = "the cluster"


class Listing(NamedTuple):
    documents: list[Document]
    namespace: str
    """The context's default."""
    notes: list[str]
    kubectl: list[str]
    """How a printed command starts, so that it runs against this cluster."""
    observed: Observed


class _Head(msgspec.Struct, gc=False):
    metadata: Identity


_head = msgspec.json.Decoder(_Head).decode


def list_cluster(kubeconfig: str | None, context: str | None, *, observing: bool) -> Listing:
    """What the scheduler reads must be readable. Other kinds are done without if they are denied."""
    for_gangs = (*POD_GROUPS.values(), FINISHED_PODS)
    needed = {
        (kind.api_version, kind.name): kind
        for kind in kinds.KINDS
        if kind not in (*kinds.FOR_MOVES, *for_gangs)
    }
    others = {
        (kind.api_version, kind.name): kind for kind in (*kinds.FOR_MOVES, *workloads.KINDS, *classes.KINDS)
    }
    extras = [kind for name, kind in others.items() if name not in needed]
    where = ""
    try:
        with Reader(kubeconfig=kubeconfig, context=context) as reader:
            where = f"{reader.cluster}: "
            documents = [document for kind in needed.values() for document in _list(reader, kind)]
            denied = []
            for kind in (*for_gangs, *extras):
                try:
                    documents += _list(reader, kind)
                except ApiError as error:
                    if not error.answer.forbidden:
                        raise
                    denied.append(kind.plural)
            notes = [f"Read {reader.cluster}."]
            if denied:
                notes.append(
                    f"Not read, for lack of the right to list them: {', '.join(dict.fromkeys(denied))}."
                )
            observed = observe(reader) if observing else Observed()
            return Listing(documents, reader.namespace, notes, reader.kubectl, observed)
    except KubeError as error:
        raise InputError(f"{where}{error}\nTo read files instead of a cluster, use -f FILE.") from None


def _list(reader: Reader, kind: Kind[Record]) -> Iterable[Document]:
    for raw in reader.list(kind):
        meta = _head(raw).metadata
        yield Document(kind.api_version, kind.name, meta.name, meta.namespace, SOURCE, raw)
