"""The claims, volumes and storage capacity that are kept for a nominated pod."""

from collections.abc import Iterator

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.changes import Subject
from stowage.state.storage import Storage


class VolumeEarmark(Value, frozen=True):
    storage: Storage
    claims: tuple[str, ...]
    """The claims that only one pod may use, and those whose volume or node is not yet decided."""
    volumes: tuple[str, ...]
    """The free volumes that they will get."""
    space: tuple[tuple[str, int], ...]
    """The CSIStorageCapacity objects from which the other volumes will be provisioned, with their sizes."""

    def subjects(self) -> Iterator[Subject]:
        return self.taken()

    def taken(self) -> Iterator[Subject]:
        yield from (("claim", key) for key in self.claims)
        yield from (("volume", name) for name in self.volumes)
        yield from (("capacity", report) for report, _ in self.space)

    def count(self, sign: int) -> None:
        self.storage.catalog.earmark(self.claims, self.volumes, sign)
        for report, size in self.space:
            self.storage.capacities.earmark(report, sign * size)

    def announce(self) -> None:
        self.storage.catalog.announce(self.claims, self.volumes)
        for report, _ in self.space:
            self.storage.capacities.announce(report)

    def charge(self, pod: Pod) -> Pod:
        return pod
