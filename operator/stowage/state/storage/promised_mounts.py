"""The volumes of pods that have room promised on a node and are not there yet, such as nominated pods."""

from stowage.model.pod import Pod
from stowage.model.storage.in_tree import Handle
from stowage.state.feed import Feed
from stowage.state.storage.indexes import Referrers, Uses
from stowage.state.storage.usage import Usage


class PromisedMounts:
    def __init__(self, usage: Usage, feed: Feed) -> None:
        self._usage, self._feed = usage, feed
        self.mounts: Uses[Handle] = Uses()
        self.by_pod: dict[str, tuple[int, Pod, tuple[Handle, ...]]] = {}
        self._users = Referrers()
        feed.promise_counted.follow(self._promise_counted)
        feed.handle_changed.follow(self._recount)

    def _promise_counted(self, row: int, pod: Pod, sign: int) -> None:
        if pod.volumes:
            self._account(row, pod, sign)
            self._feed.mounts_changed.publish(row)

    def _account(self, row: int, pod: Pod, sign: int) -> None:
        if sign > 0:
            self.by_pod[pod.key] = row, pod, tuple(self._usage.handles(pod))
        for handle in self.by_pod[pod.key][2]:
            self.mounts.add(handle, row, sign)
        for key in {volume.claim_key(pod.key) for volume in pod.volumes}:
            self._users.move(pod.key, *(("", key) if sign > 0 else (key, "")))
        if sign < 0:
            del self.by_pod[pod.key]

    def _recount(self, claim_key: str) -> None:
        for key in list(self._users.get(claim_key, ())):
            row, pod, _ = self.by_pod[key]
            self._account(row, pod, -1)
            self._account(row, pod, 1)
            self._feed.mounts_changed.publish(row)
