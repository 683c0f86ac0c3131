"""Reports a node that holds more than it offers just after we bound a pod there.

Two schedulers can give away the same room at the same moment, and the API server accepts both bindings.
"""

from collections.abc import Container
from typing import NamedTuple

from stowage.engine.effects import Effect
from stowage.model.pod import Pod
from stowage.model.quantity import spell
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Note, Observation
from stowage.state.cluster import Cluster
from stowage.state.nodes import Slot

METRIC = "stowage_node_overfills_total"
_RECENT = 60.0
"""Seconds after our binding within which another scheduler may not have known of it."""


class _Binding(NamedTuple):
    pod: Pod
    profile: Profile
    time: float


class Overfills:
    def __init__(self, cluster: Cluster, assumed: Container[str], outbox: list[Effect]) -> None:
        self._nodes, self._assumed, self._outbox = cluster.nodes, assumed, outbox
        self._latest: dict[str, _Binding] = {}
        """Our last binding to each node. A standby has none, and so reports nothing."""
        cluster.feed.node_changed.react(self._node_changed)

    def ours(self, pod: Pod, profile: Profile, now: float) -> None:
        """The watch shows that a binding of ours has landed."""
        if self._nodes.get(pod.node_name):
            self._latest[pod.node_name] = _Binding(pod, profile, now)

    def _node_changed(self, name: str) -> None:
        if not self._nodes.get(name):
            self._latest.pop(name, None)

    def arrived(self, pod: Pod, now: float) -> None:
        """A pod of any scheduler has just been counted as bound."""
        latest = self._latest.get(pod.node_name)
        if latest is None or now > latest.time + _RECENT:
            return
        slot = self._nodes.slots[self._nodes.rows[pod.node_name]]
        for resource in pod.demand.requests:
            if slot.free(resource) < 0 and (message := self._excess(slot, resource, latest)):
                rival = None if pod is latest.pod else pod
                note = Note(
                    latest.pod, latest.profile.name, "Warning", "NodeOverfilled", "Binding", message, rival
                )
                self._outbox.extend((note, Observation(METRIC)))
                return

    def _excess(self, slot: Slot, resource: str, latest: _Binding) -> str:
        bound = [pod for key, pod in slot.pods.items() if key not in self._assumed]
        used, offered = sum(pod.demand.requests.get(resource, 0) for pod in bound), slot.allocatable(resource)
        ours = latest.pod.key in slot.pods and resource in latest.profile.checked_requests(latest.pod)
        if used <= offered or not ours:
            return ""
        return (
            f"The pods bound to node {slot.name} request {spell(resource, used)} {resource}, and it offers "
            f"{spell(resource, offered)}. Another scheduler may have used the same room at the same moment. "
            "The kubelet will reject a pod that does not fit."
        )
