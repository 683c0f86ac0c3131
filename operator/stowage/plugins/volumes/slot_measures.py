"""How many attach slots a pod accounts for, as measures that an overlay can sum over its pods.

The number depends on what else is mounted on the pod's node, so `feed.mounts_changed` tells overlays to
count again.
"""

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster


class _Slots(Value, frozen=True):
    cluster: Cluster
    driver: str

    def _users(self, pod: Pod) -> list[int]:
        """For each of the pod's volumes that no attachment holds, its uses on the pod's row."""
        if not pod.volumes:
            return []
        storage = self.cluster.storage
        slots = storage.usage.slots
        if pod.node_name:
            row, handles = self.cluster.nodes.rows[pod.node_name], tuple(storage.usage.handles(pod))
        else:
            row, _, handles = storage.promised.by_pod[pod.key]
        return [
            slots.mounted.on(handle, row) + (0 if pod.node_name else storage.promised.mounts.on(handle, row))
            for handle in handles
            if handle[0] == self.driver and not slots.attached.on(handle, row)
        ]


class OwnSlots(_Slots, frozen=True):
    """The attach slots that the pod alone uses on its node, which come free when it leaves."""

    def __call__(self, pod: Pod) -> int:
        return self._users(pod).count(1)


class SharedSlots(_Slots, frozen=True):
    """The attach slots that a pod shares with others. It counts either placed or nominated pods."""

    placed: bool

    def __call__(self, pod: Pod) -> int:
        return sum(users > 1 for users in self._users(pod)) if bool(pod.node_name) == self.placed else 0
