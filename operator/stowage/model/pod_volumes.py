"""The volumes of a pod that bear on where it can run, as ConfigMaps, Secrets and scratch space do not."""

from collections.abc import Iterator

import msgspec

from stowage.model.meta import Value, Wire
from stowage.model.storage.in_tree import InTreeSources


class Disk(Value, frozen=True):
    """A pod's use of a disk that one node cannot mount twice, unless both uses only read."""

    address: tuple[str, ...]
    read_only: bool


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class _Present(Wire, frozen=True):
    """A source of which we need to know only that it is there."""


class _Image(Wire, frozen=True):
    reference: str = ""


class _Iscsi(Wire, frozen=True):
    iqn: str = ""
    read_only: bool = False


class _Rbd(Wire, frozen=True):
    monitors: tuple[str, ...] | None = None
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Volume(InTreeSources, frozen=True):
    name: str = ""
    claim: _ClaimSource | None = msgspec.field(default=None, name="persistentVolumeClaim")
    ephemeral: _Present | None = None
    host_path: _Present | None = None
    image: _Image | None = None
    iscsi: _Iscsi | None = None
    rbd: _Rbd | None = None

    def claim_key(self, pod_key: str) -> str:
        """The key of the claim behind this volume of that pod, or an empty one if there is none."""
        if self.claim:
            return f"{pod_key.partition('/')[0]}/{self.claim.claim_name}"
        return f"{pod_key}-{self.name}" if self.ephemeral else ""

    def disks(self) -> Iterator[Disk]:
        if gce := self.gce_persistent_disk:
            yield Disk(("gce", gce.pd_name), gce.read_only)
        elif ebs := self.aws_elastic_block_store:
            yield Disk(("ebs", ebs.volume_id), read_only=False)  # It attaches once, in whichever mode.
        elif self.iscsi:
            yield Disk(("iscsi", self.iscsi.iqn), self.iscsi.read_only)
        elif rbd := self.rbd:
            for monitor in rbd.monitors or ():  # One monitor in common makes it the same Ceph cluster.
                yield Disk(("rbd", monitor, rbd.pool, rbd.image), rbd.read_only)


def placement_volumes(volumes: tuple[Volume, ...]) -> tuple[Volume, ...]:
    return tuple(
        each for each in volumes if each.claim or each.ephemeral or each.iscsi or each.rbd or each.plugin()
    )
