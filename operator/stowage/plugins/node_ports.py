"""Gives each host port on a node to one pod."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from stowage.model.demand import HostPort
from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.plugins.base import Filter, Obstacle, Reason, Refusal
from stowage.plugins.view import View
from stowage.state.changes import Change
from stowage.state.cluster import Cluster

TAKEN = Reason("node(s) didn't have free ports for the requested pod ports", Change.POD_LEFT, curable=True)


class _Clashes(Value, frozen=True):
    wanted: HostPort

    def __call__(self, pod: Pod) -> int:
        return sum(map(self.wanted.clashes, pod.demand.ports))


class NodePorts(Filter):
    name = "NodePorts"

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def applies(self, pod: Pod) -> bool:
        return bool(pod.demand.ports)

    def obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        yield Obstacle((TAKEN,), pod.demand.ports, partial(self.filter, pod))

    def filter(self, pod: Pod, view: View) -> Iterator[Refusal]:
        clashes = np.zeros(len(self._cluster.nodes))
        for wanted in pod.demand.ports:
            addresses = self._cluster.pods.ports.get((wanted.protocol, wanted.number))
            for address, users in addresses.items() if addresses else ():
                if wanted.clashes(HostPort(wanted.protocol, wanted.number, address)):
                    clashes[users.rows] += users.counts
            if view.overlay and (change := view.overlay.total(_Clashes(wanted))) is not None:
                clashes += change
        yield Refusal(TAKEN, clashes > 0)
