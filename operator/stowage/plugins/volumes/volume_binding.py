"""Keeps a pod where its bound volumes can be mounted, and where its other claims can get volumes."""

from collections.abc import Iterator
from functools import partial

from stowage.model.pod import Pod
from stowage.model.pod_volumes import Volume
from stowage.model.policy import PolicySpec
from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.volumes import PersistentVolume
from stowage.plugins.base import Assumption, Filter, Obstacle, Reason, Refusal, Rejected
from stowage.plugins.view import View
from stowage.plugins.volumes.assumption import VolumeAssumption
from stowage.plugins.volumes.capacity_score import CapacityScore
from stowage.plugins.volumes.claims import about_claims, about_own_claims, rejected
from stowage.plugins.volumes.earmark import VolumeEarmark
from stowage.plugins.volumes.pod_volumes import PodVolumes
from stowage.state.arrays import Floats, Ints, Mask
from stowage.state.changes import Change, interest
from stowage.state.cluster import Cluster
from stowage.state.storage import MIGRATION


def _reason(message: str) -> Reason:
    return Reason(message, Change.NODE | Change.STORAGE, cumulative=True)


AFFINITY_CONFLICT = _reason("node(s) didn't match PersistentVolume's node affinity")
NO_VOLUME = _reason("node(s) didn't find available persistent volumes to bind")
NO_SPACE = _reason("node(s) did not have enough free storage")
VOLUME_GONE = _reason("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")
UNBOUND = "pod has unbound immediate PersistentVolumeClaims"


class VolumeBinding(Filter):
    name = "VolumeBinding"

    def __init__(self, cluster: Cluster, spec: PolicySpec) -> None:
        self._cluster, self._catalog = cluster, cluster.storage.catalog
        self._timeout = spec.volume_bind_timeout_seconds or 0
        self._capacity_score = CapacityScore(spec.volume_capacity_shape or ())
        self._judged: tuple[Pod, PodVolumes] | None = None
        """What the filter last found, for the score: kube-scheduler's CycleState."""

    def applies(self, pod: Pod) -> bool:
        return bool(pod.volumes)

    def looks_beyond_node(self, pod: Pod) -> bool:
        return True

    def filter(self, pod: Pod, view: View) -> list[Refusal]:
        bound, unbound = self._claims(pod)
        self._judged = None
        refused = list(self._check_bound(bound))
        if unbound:
            found = PodVolumes(self._cluster, unbound)
            refused += (NO_VOLUME, found.no_volume), (NO_SPACE, found.no_space)
            self._judged = pod, found
        hint = about_claims(self._catalog, pod, Change.NODE, MIGRATION)
        return [Refusal(reason, rows, hint) for reason, rows in refused]

    def obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        keys = dict.fromkeys(volume.claim_key(pod.key) for volume in pod.volumes)
        claims = list(filter(None, map(self._catalog.claims.get, keys)))
        bound, unbound = [each for each in claims if each.bound], [each for each in claims if not each.bound]
        outdated_by = ((Change.STORAGE, about_own_claims(claims)),)
        if unbound and self._are_interchangeable(unbound):
            wanted = tuple((each.storage_class, each.size, each.traits, each.selector) for each in unbound)
            classes = interest((("class", each.storage_class) for each in unbound), 0)
            refusals = partial(self._without_volumes, unbound)
            yield Obstacle((NO_VOLUME, NO_SPACE), wanted, refusals, ((Change.STORAGE, classes),), outdated_by)
        if volumes := [found for claim in bound if (found := self._catalog.volumes.get(claim.volume))]:
            areas = frozenset((volume.area, volume.migrated) for volume in volumes)
            lifted_by = ((Change.STORAGE, interest([MIGRATION], 0)),)
            refusals = partial(self._unable_to_mount, volumes)
            yield Obstacle((AFFINITY_CONFLICT,), areas, refusals, lifted_by, outdated_by)

    def _are_interchangeable(self, unbound: list[PersistentVolumeClaim]) -> bool:
        """Whether the claims would get the same volumes as any others that ask the same."""
        catalog = self._catalog
        return all(
            claim.storage_class in catalog.classes
            and catalog.selected_node(claim) is None
            and not catalog.set_aside(claim)
            for claim in unbound
        )

    def _without_volumes(self, unbound: list[PersistentVolumeClaim], view: View) -> Iterator[Refusal]:
        if self._are_interchangeable(unbound):
            found = PodVolumes(self._cluster, unbound)
            yield from (Refusal(NO_VOLUME, found.no_volume), Refusal(NO_SPACE, found.no_space))

    def _unable_to_mount(self, volumes: list[PersistentVolume], view: View) -> Iterator[Refusal]:
        return (Refusal(AFFINITY_CONFLICT, ~self._cluster.storage.can_mount(volume)) for volume in volumes)

    def score(self, pod: Pod, rows: Ints) -> Floats | None:
        judged, self._judged = self._judged, None
        return self._capacity_score.score(judged[1], rows) if judged and judged[0] is pod else None

    def reserve(self, pod: Pod, row: int) -> Assumption | None:
        _, unbound = self._claims(pod)
        if not unbound:
            return None
        return VolumeAssumption(
            self._cluster, pod, row, PodVolumes(self._cluster, unbound).on(row), self._timeout
        )

    def earmark(self, pod: Pod, row: int) -> VolumeEarmark | None:
        bound, unbound = self._claims(pod)
        claims = [claim.key for claim in bound + unbound if "ReadWriteOncePod" in claim.traits.access_modes]
        volumes, space = [], []
        if unbound:
            found = PodVolumes(self._cluster, unbound)
            if found.no_volume[row] or found.no_space[row]:
                raise Rejected(NO_VOLUME)
            space = list(found.space_on(row))
            for claim, volume in found.on(row):
                decided = self._catalog.set_aside(claim) if volume else self._catalog.selected_node(claim)
                if not decided:
                    claims.append(claim.key)
                    volumes += [volume.key] if volume else []
        if not claims:
            return None
        return VolumeEarmark(self._cluster.storage, tuple(claims), tuple(volumes), tuple(space))

    def _check_bound(self, claims: list[PersistentVolumeClaim]) -> Iterator[tuple[Reason, Mask]]:
        if not claims:
            return
        usable = self._cluster.nodes.present
        for claim in claims:
            volume = self._catalog.volumes.get(claim.volume)
            if volume is None:
                yield VOLUME_GONE, usable
                break
            usable = usable & self._cluster.storage.can_mount(volume)
        yield AFFINITY_CONFLICT, ~usable

    def _claims(self, pod: Pod) -> tuple[list[PersistentVolumeClaim], list[PersistentVolumeClaim]]:
        """The pod's bound claims, and those that wait for it to have a node. Any other rejects the pod."""
        volumes = [(key, volume) for volume in pod.volumes if (key := volume.claim_key(pod.key))]
        for key, volume in volumes:
            claim = self._catalog.claims.get(key)
            if problem := _unusable(pod, volume, key, claim):
                raise rejected(self._catalog, pod, problem, passing=claim is None)
            if claim and key in self._catalog.earmarked:
                message = f'persistentvolumeclaim "{claim.name}" is kept for a nominated pod'
                raise rejected(self._catalog, pod, message)
        claims = [self._catalog.claims[key] for key in dict(volumes)]
        unbound = [claim for claim in claims if not claim.bound]
        for claim in unbound:
            storage_class = self._catalog.classes.get(claim.storage_class)
            if claim.volume or not (storage_class and storage_class.waits):
                raise rejected(self._catalog, pod, UNBOUND)
        return [claim for claim in claims if claim.bound], unbound


def _unusable(pod: Pod, volume: Volume, key: str, claim: PersistentVolumeClaim | None) -> str:
    if claim is None:  # VolumeRestrictions has rejected a pod whose named claim is missing.
        name = key.partition("/")[2]
        return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
    if claim.lost:
        return f'persistentvolumeclaim "{claim.name}" bound to non-existent persistentvolume "{claim.volume}"'
    if claim.deleting:
        return f'persistentvolumeclaim "{claim.name}" is being deleted'
    if volume.ephemeral and claim.owner_uid != pod.uid:
        return f"PVC {key} was not created for pod {pod.key} (pod is not owner)"
    return ""
