"""The pods that have a `status.nominatedNodeName`, whichever scheduler gave it to them.

As in kube-scheduler (`pkg/scheduler/backend/queue/nominator.go`), their room is kept from pods of equal or
lower priority.
"""

from collections.abc import Container

from stowage.model.pod import Pod
from stowage.state.changes import pod_left
from stowage.state.earmarks import Earmarks
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes
from stowage.state.promised_room import PromisedRoom


class Nominations(PromisedRoom):
    def __init__(
        self, nodes: Nodes, feed: Feed, earmarks: Earmarks, daemon_room: PromisedRoom, served: Container[str]
    ) -> None:
        super().__init__(nodes, feed)
        self._earmarks, self._daemon_room, self._served = earmarks, daemon_room, served
        feed.policies_changed.react(self._policies_changed)

    def is_our_preemptor(self, pod: Pod) -> bool:
        """Whether we withdraw this pod's nomination as soon as it cannot come true.

        Any other nomination may stay for ever, so it keeps room on its own node and nothing else: no volume,
        no device and no place in a zone.
        """
        return pod.may_preempt and not pod.gates and pod.scheduler_name in self._served

    def set(self, pod: Pod, node_name: str) -> None:
        if node_name:
            self._daemon_room.clear(pod.key)
        super().set(pod, node_name)
        if node_name:
            self._earmarks.choose_again(pod)

    def clear(self, key: str) -> None:
        if key in self.by_pod:
            super().clear(key)
            self._earmarks.drop(key)

    def _policies_changed(self) -> None:
        for nomination in self.by_pod.values():
            self._feed.changed.publish(pod_left(nomination.pod, None))
            self._earmarks.choose_again(nomination.pod)
