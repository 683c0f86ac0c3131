"""The claims and devices that are kept for a nominated pod."""

from collections.abc import Iterator

from stowage.model.devices.claims import Allocation
from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.model.pod_claims import ClaimCost
from stowage.state.changes import Subject
from stowage.state.devices import Devices


class DeviceEarmark(Value, frozen=True):
    devices: Devices
    claims: tuple[str, ...]
    """The keys of all the pod's claims."""
    kept: tuple[tuple[str, Allocation | None], ...]
    """The unallocated claims with the devices that they will get, and claims that only one pod may use."""
    costs: tuple[ClaimCost, ...]

    def subjects(self) -> Iterator[Subject]:
        yield from (("resource claim", key) for key in self.claims)
        for _, allocation in self.kept:
            for result in allocation.results if allocation else ():
                yield from self.devices.subjects(result.device)

    def taken(self) -> Iterator[Subject]:
        for key, allocation in self.kept:
            yield "resource claim", key
            for result in allocation.results if allocation else ():
                yield from self.devices.taken_with(result.device)

    def count(self, sign: int) -> None:
        for key, allocation in self.kept:
            self.devices.tracker.earmark(key, allocation, sign)

    def announce(self) -> None:
        """Nothing comes free when the pod is placed with what was kept for it."""
        tracker = self.devices.tracker
        if not all(allocation and tracker.assumed(key) == allocation for key, allocation in self.kept):
            tracker.announce()

    def charge(self, pod: Pod) -> Pod:
        return pod.paying(self.costs)
