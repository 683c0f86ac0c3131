"""Which policy judges a pod, given that users ask about pods before they move them to Stowage."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from stowage.engine.engine import Engine
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_NAME, PolicySpec
from stowage.model.stored_policy import POLICIES, Policy


class PolicySet(NamedTuple):
    specs: Mapping[str, PolicySpec | None]
    """`None` for a policy that cannot be applied. Its pods are then judged by no other."""
    chosen: bool = False
    """Given on the command line, and not merely found among the objects."""

    def name_for(self, scheduler_name: str) -> str:
        """`stowage` exists even where no policy has that name, with kube-scheduler's defaults."""
        if scheduler_name in self.specs:
            return scheduler_name
        if len(self.specs) == 1 and (self.chosen or scheduler_name != DEFAULT_NAME):
            return next(iter(self.specs))
        if DEFAULT_NAME not in self.specs and CLUSTER_SCHEDULER in self.specs:
            return CLUSTER_SCHEDULER
        return DEFAULT_NAME

    def label(self, pods: Iterable[Pod]) -> str:
        return "+".join(sorted({self.name_for(pod.scheduler_name) for pod in pods})) or DEFAULT_NAME

    def install(self, engine: Engine) -> None:
        for name, spec in self.specs.items():
            problem = "" if spec else "it is not valid"
            engine.put(POLICIES, Policy(_served_as(name), spec, problem=problem), 0.0)

    def adopted(self, pod: Pod) -> Pod:
        """The pod as if it named its policy, for an engine on which these are installed."""
        return msgspec.structs.replace(pod, scheduler_name=_served_as(self.name_for(pod.scheduler_name)))


def _served_as(name: str) -> str:
    """An engine never serves the name of the cluster's own scheduler, which a profile may have."""
    return f"{name} profile" if name == CLUSTER_SCHEDULER else name
