"""Who holds each device: the claims as the watch shows them, and our allocations still on their way."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from stowage.model.devices.claims import Allocation, ResourceClaim, Result
from stowage.model.devices.device import DeviceId
from stowage.model.pod import Pod
from stowage.state.changes import Change, Subject
from stowage.state.earmarks import Holders
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.table import Table

FREED: Subject = ("freed devices", None)


class DeviceUse:
    """How many claims hold one device outright, how many share it, and what those consume.

    A claim with admin access does not count.
    """

    __slots__ = ("consumed", "owners", "shares")

    def __init__(self) -> None:
        self.owners = 0
        self.shares = 0
        self.consumed: dict[str, int] = {}

    @property
    def contested(self) -> bool:
        """Whether one claim has the device outright and another has it too."""
        return self.owners > 0 and self.owners + self.shares > 1

    def __add__(self, other: "DeviceUse") -> "DeviceUse":
        both = DeviceUse()
        both.owners, both.shares = self.owners + other.owners, self.shares + other.shares
        both.consumed = Counter(self.consumed) + Counter(other.consumed)
        return both


def _add(uses: dict[DeviceId, DeviceUse], result: Result, sign: int) -> DeviceUse:
    use = uses.get(result.device) or uses.setdefault(result.device, DeviceUse())
    if result.share_id:
        use.shares += sign
        for name, amount in result.consumed:
            use.consumed[name] = use.consumed.get(name, 0) + sign * amount
    else:
        use.owners += sign
    if not use.owners + use.shares:
        del uses[result.device]
    return use


class ClaimTracker:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.claims: Table[ResourceClaim] = Table(self._claim_changed)
        self.use: dict[DeviceId, DeviceUse] = {}
        self.earmarked_use: dict[DeviceId, DeviceUse] = {}
        """What nominated pods will add to `use`. It counts when devices are chosen, and nowhere else."""
        self.earmarked = Holders()
        """The claims that are kept for nominated pods."""
        self.contested: set[DeviceId] = set()
        """The devices that have been given away twice."""
        self._assumed: dict[str, Allocation] = {}
        self._locks: Counter[str] = Counter()
        self._joining: dict[str, set[str]] = {}

    def assume(self, key: str, allocation: Allocation) -> None:
        """Take devices for a claim, until the watch shows them as its own or `forget` is called."""
        self._assumed[key] = allocation
        self._count(allocation, 1)
        self._feed.note(subject=("resource claim", key))

    def assumed(self, key: str) -> Allocation | None:
        return self._assumed.get(key)

    def is_assumed(self, key: str, allocation: Allocation) -> bool:
        return self._assumed.get(key) is allocation

    def forget(self, key: str, allocation: Allocation) -> None:
        if self.is_assumed(key, allocation):
            self._count(self._assumed.pop(key), -1)
            self.announce()

    def earmark(self, key: str, allocation: Allocation | None, sign: int) -> None:
        self.earmarked.add(key, sign)
        for result in allocation.results if allocation else ():
            if not result.admin:
                _add(self.earmarked_use, result, sign)
                self._feed.device_use_changed.publish(result.device)

    def announce(self) -> None:
        """Wake the pods that wait for a device or a claim, since one has come free."""
        self._feed.note(Change.DEVICES, FREED)

    def lock(self, key: str) -> None:
        """No pod may rely on the claim until `unlock`, for a write of ours may take away what it shows."""
        self._locks[key] += 1

    def unlock(self, key: str) -> None:
        self._locks[key] -= 1
        if not self._locks[key]:
            del self._locks[key]
        self.announce()

    def unsettled(self, key: str) -> bool:
        """Whether we are allocating or releasing the claim, so what the watch shows is about to change."""
        return key in self._assumed or key in self._locks

    def join(self, key: str, pod_uid: str) -> None:
        """Count a pod among the claim's consumers until `leave`, before the claim itself does."""
        self._joining.setdefault(key, set()).add(pod_uid)

    def leave(self, key: str, pod_uid: str) -> None:
        ungroup(self._joining, key, pod_uid)

    def other_consumers(self, claim: ResourceClaim, pod_uid: str) -> int:
        listed = {consumer.uid for consumer in claim.consumers}
        return len(listed.union(self._joining.get(claim.key, ())) - {pod_uid})

    def claims_without(self, pod: Pod) -> Iterator[ResourceClaim]:
        """The pod's claims as the resource claim controller will leave them once the pod has gone."""
        for claim in map(self.claims.get, pod.claim_keys()):
            if claim and claim.reserved_for(pod.uid):
                others = tuple(each for each in claim.consumers if each.uid != pod.uid)
                still_used = self.other_consumers(claim, pod.uid)
                yield replace(claim, consumers=others, allocation=claim.allocation if still_used else None)

    def _claim_changed(self, old: ResourceClaim | None, new: ResourceClaim | None) -> None:
        if changed := new or old:
            self._feed.note(Change.DEVICES, ("resource claim", changed.key))
        before, after = old.allocation if old else None, new.allocation if new else None
        if before == after:
            return
        if before:
            self._count(before, -1)
            self.announce()
        if new and after:
            if new.key in self._assumed and after.same_devices(self._assumed[new.key]):
                self._count(self._assumed.pop(new.key), -1)
            self._count(after, 1)

    def _count(self, allocation: Allocation, sign: int) -> None:
        for result in allocation.results:
            if result.admin:
                continue
            device, use = result.device, _add(self.use, result, sign)
            if use.contested:
                self.contested.add(device)
            else:
                self.contested.discard(device)
            self._feed.device_use_changed.publish(device)
            if sign > 0:
                self._feed.note(subject=("device", device))
                self._feed.note(subject=("counters", (device.driver, device.pool)))
