"""How a pod says that it belongs to a gang: a set of pods that are placed together or not at all.

There are three ways, and each is read into one `Membership`:

- `spec.schedulingGroup.podGroupName` names a PodGroup of `scheduling.k8s.io` (KEP-4671).
- The label `scheduling.x-k8s.io/pod-group` names a PodGroup of scheduler-plugins.
- Stowage's own annotations state the gang's size, and need no other object.

Where a pod has several, the first in this list counts. The topology annotations go with any of them.
"""

import re
from enum import StrEnum
from functools import lru_cache

import msgspec

from stowage.model.meta import Metadata, Value, Wire, share
from stowage.model.names import DNS_SUBDOMAIN, NAME_PART
from stowage.model.protection import PodProtection

GANG = "scheduling.stowage.io/gang"
GANG_SIZE = "scheduling.stowage.io/gang-size"
REQUIRED_TOPOLOGY = "scheduling.stowage.io/required-topology"
PREFERRED_TOPOLOGY = "scheduling.stowage.io/preferred-topology"
POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
LEADER_WORKER_SET = "leaderworkerset.sigs.k8s.io"
LEADER_WORKER_GROUP = f"{LEADER_WORKER_SET}/group-key"

MAX_SIZE = 50_000
MAX_LEVELS = 8
_MAX_NAME = 253
_LABEL_KEY = re.compile(f"({DNS_SUBDOMAIN}/)?{NAME_PART}")
_NUMBER = re.compile(r"\+?([0-9]{1,9})(\.0*)?")


class Source(StrEnum):
    """What declares a gang. The value of a PodGroup's is its API group."""

    ANNOTATIONS = "annotations"
    SCHEDULER_PLUGINS = "scheduling.x-k8s.io"
    KUBERNETES = "scheduling.k8s.io"


class GangId(Value, frozen=True):
    source: Source
    key: str
    """`namespace/name`, as users know the gang. For a PodGroup it is that object's key."""
    scope: str = ""
    """The UID of the controller, or the LeaderWorkerSet's group key, where the user gave the gang no name."""


class Topology(Value, frozen=True):
    required: str = ""
    """A node label. The members must be on nodes that have one value of it."""
    preferred: tuple[str, ...] = ()
    """Node labels, nearest first. The members should span as few values of each as they can."""


class Membership(Value, frozen=True):
    id: GangId
    size: int = 0
    """Zero where a PodGroup states the size."""
    topology: Topology = Topology()
    problem: str = ""
    """Why the declaration cannot be read, if so."""


class GangAnnotations(PodProtection, frozen=True):
    """Extends the pod's other annotations, because a struct cannot have two bases with fields."""

    gang: str | None = msgspec.field(default=None, name=GANG)
    gang_size: str | None = msgspec.field(default=None, name=GANG_SIZE)
    required_topology: str | None = msgspec.field(default=None, name=REQUIRED_TOPOLOGY)
    preferred_topology: str | None = msgspec.field(default=None, name=PREFERRED_TOPOLOGY)


class SchedulingGroup(Wire, frozen=True):
    pod_group_name: str = ""


def membership_of(
    meta: Metadata, stated: GangAnnotations | None, group: SchedulingGroup | None
) -> Membership | None:
    """A pod's gang, or `None` for a lone pod."""
    if group is None and not meta.labels.get(POD_GROUP_LABEL) and not _declares_gang(stated):
        return None
    stated = stated or GangAnnotations()
    namespace = meta.namespace
    if group is not None:
        gang = GangId(Source.KUBERNETES, f"{namespace}/{group.pod_group_name}")
    elif name := meta.labels.get(POD_GROUP_LABEL):
        gang = GangId(Source.SCHEDULER_PLUGINS, f"{namespace}/{name}")
    else:
        gang = _annotated_gang(meta, stated)
    try:
        if group is not None and not group.pod_group_name:
            raise ValueError("spec.schedulingGroup has no podGroupName")
        size = _size(stated.gang_size) if gang.source is Source.ANNOTATIONS else 0
        if size > 1 and gang.scope == meta.key:
            raise ValueError(f"it has {GANG_SIZE} but no controller, so it also needs the annotation {GANG}")
        return share(Membership(gang, size, topology_of(stated.required_topology, stated.preferred_topology)))
    except ValueError as error:
        return Membership(gang, problem=str(error))


def _declares_gang(stated: GangAnnotations | None) -> bool:
    """A required topology counts too, so that it is refused without a size, and never silently ignored."""
    return stated is not None and bool(
        stated.gang_size is not None or stated.gang or stated.required_topology
    )


def _annotated_gang(meta: Metadata, stated: GangAnnotations) -> GangId:
    namespace, labels, controller = meta.namespace, meta.labels, meta.controller
    if name := (stated.gang or "").strip():
        return GangId(Source.ANNOTATIONS, f"{namespace}/{name[:_MAX_NAME]}")
    if group_key := labels.get(LEADER_WORKER_GROUP):
        # One StatefulSet owns the leaders of all groups, and one more for each group owns its workers.
        name, index = (labels.get(f"{LEADER_WORKER_SET}/{part}", "") for part in ("name", "group-index"))
        return GangId(Source.ANNOTATIONS, f"{namespace}/{name}-{index}", group_key)
    if controller:
        return GangId(Source.ANNOTATIONS, f"{namespace}/{controller.name}", controller.uid or controller.kind)
    return GangId(Source.ANNOTATIONS, meta.key, meta.key)


def _size(text: str | None) -> int:
    if text is None:
        raise ValueError(f"it has a gang's annotations, but not {GANG_SIZE}")
    number = _NUMBER.fullmatch(text.strip())
    if number is None or not 1 <= int(number[1]) <= MAX_SIZE:
        raise ValueError(f"{GANG_SIZE} is {text[:40]!r}, and must be a whole number from 1 to {MAX_SIZE}")
    return int(number[1])


@lru_cache(256)
def topology_of(required: str | None, preferred: str | None) -> Topology:
    """Raises `ValueError` for annotations that name no node labels."""
    levels = tuple(dict.fromkeys(filter(None, (each.strip() for each in (preferred or "").split(",")))))
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"{PREFERRED_TOPOLOGY} has more than {MAX_LEVELS} labels")
    required = (required or "").strip()
    for annotation, labels in (REQUIRED_TOPOLOGY, filter(None, [required])), (PREFERRED_TOPOLOGY, levels):
        for label in labels:
            if len(label) > _MAX_NAME + 64 or not _LABEL_KEY.fullmatch(label):
                raise ValueError(f"{annotation} has {label[:80]!r}, which is not the key of one node label")
    return Topology(required, levels)
