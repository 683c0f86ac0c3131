"""What a nominated pod keeps of the storage."""

from collections.abc import Iterator

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.changes import Subject
from stowage.state.storage.catalog import Catalog


class VolumeEarmark(Value, frozen=True):
    catalog: Catalog
    claims: tuple[str, ...]
    """Those that only one pod may use, and those whose volume or node the pod is to decide."""
    volumes: tuple[str, ...]
    """The free volumes that they will get."""

    def subjects(self) -> Iterator[Subject]:
        return self.taken()

    def taken(self) -> Iterator[Subject]:
        yield from (("claim", key) for key in self.claims)
        yield from (("volume", name) for name in self.volumes)

    def count(self, sign: int) -> None:
        self.catalog.earmark(self.claims, self.volumes, sign)

    def announce(self) -> None:
        self.catalog.announce(self.claims, self.volumes)

    def charge(self, pod: Pod) -> Pod:
        return pod
