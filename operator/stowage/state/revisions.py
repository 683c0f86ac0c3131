"""The pods that a rollout is replacing: those of a Deployment's older ReplicaSets."""

from collections.abc import Iterator
from typing import NamedTuple

from stowage.model.pod import Pod
from stowage.state.nodes import Nodes
from stowage.state.replicas import Replicas
from stowage.state.tally import Tally
from stowage.state.workloads import Workloads


class OldRevision(NamedTuple):
    example: Pod
    """One of its pods. The others were made from the same template, and have its labels and rules."""
    pods: Tally
    """Where those of them are that are not yet terminating."""


class Revisions:
    def __init__(self, nodes: Nodes, workloads: Workloads, replicas: Replicas) -> None:
        self._nodes, self._workloads, self._replicas = nodes, workloads, replicas

    def older_than(self, pod: Pod) -> Iterator[OldRevision]:
        for name in self._workloads.older_replica_sets(pod):
            if pods := self._replicas.of_replica_set(pod.namespace, name):
                neighbours = self._nodes.slots[next(iter(pods))].pods.values()
                yield OldRevision(
                    next(each for each in neighbours if _is_of(each, pod.namespace, name)), pods
                )


def _is_of(pod: Pod, namespace: str, replica_set: str) -> bool:
    owner = pod.controller
    return owner is not None and (pod.namespace, owner.kind, owner.name) == (
        namespace,
        "ReplicaSet",
        replica_set,
    )
