"""What the volume plugins share: a pod's claims, and the changes that a pod refused over them waits for."""

from collections.abc import Iterator

from stowage.model.pod import Pod
from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.plugins.base import Hint, Reason, Rejected
from stowage.plugins.view import View
from stowage.state.changes import Change, Subject, interest
from stowage.state.storage.catalog import Catalog


def _subjects(catalog: Catalog, pod: Pod) -> Iterator[Subject]:
    for volume in pod.volumes:
        key = volume.claim_key(pod.key)
        yield "claim", key
        if claim := catalog.claims.get(key):
            yield "volume", claim.volume
            if not claim.bound or claim.volume not in catalog.volumes:
                yield "class", claim.storage_class


def about_claims(catalog: Catalog, pod: Pod, other_kinds: int, *more: Subject) -> Hint:
    """Agrees when the pod's claims change, or the volumes or classes that they depend on."""
    return interest((*_subjects(catalog, pod), *more), other_kinds)


def about_own_claims(claims: list[PersistentVolumeClaim]) -> Hint:
    """Agrees when these claims or their volumes change, and not when their classes get other volumes."""
    subjects: list[Subject] = [("claim", claim.key) for claim in claims]
    return interest([*subjects, *(("volume", claim.volume) for claim in claims if claim.volume)], 0)


def rejected(catalog: Catalog, pod: Pod, message: str, *, passing: bool = False) -> Rejected:
    return Rejected(Reason(message, Change.STORAGE, hint=about_claims(catalog, pod, 0), passing=passing))


def changes_that_free_volumes(view: View) -> int:
    """The changes, other than of storage, that may help a pod whose volumes conflict with other pods'."""
    return Change.NODE_ADDED | Change.POD_LEFT if view.overlay else Change.NODE_ADDED
