"""What the parts of this package share, and the validation that comes before each move."""

from functools import partial
from typing import NamedTuple

from stowage.engine.consolidation.cooldowns import Cooldowns
from stowage.engine.consolidation.rights import Rights
from stowage.engine.consolidation.under_way import UnderWay
from stowage.engine.effort import Pacer, TooCostly
from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.plan import Blocker, Move
from stowage.engine.planning.validation import validate
from stowage.engine.policies import Policies
from stowage.engine.sharing.holds import Holds
from stowage.engine.tasks import Tasks
from stowage.model.cost import HOURS_IN_A_MONTH
from stowage.model.pod import Pod
from stowage.model.policy_consolidation import Consolidation
from stowage.plugins.steps import Pause, Steps
from stowage.state.cluster import Cluster

_OFF = Consolidation()


class Context(NamedTuple):
    cluster: Cluster
    policies: Policies
    tasks: Tasks
    holds: Holds
    under_way: UnderWay
    cooldowns: Cooldowns
    rights: Rights

    def settings(self, policy: str) -> Consolidation:
        profile = self.policies.profiles.get(policy)
        return (profile and profile.spec.consolidation) or _OFF

    def requests(self, pod: Pod) -> dict[str, int]:
        profile = self.policies.profiles.get(pod.scheduler_name)
        return dict(profile.fit.requests(pod)) if profile else {}

    def in_words(self, policy: str, hourly: float) -> str:
        """An hourly cost as `stowage plan` gives it. A policy's own prices may be in any currency."""
        currency = "" if self.policies.profiles[policy].spec.prices else "an estimated $"
        return f"{currency}{hourly * HOURS_IN_A_MONTH:,.0f} a month"

    def validate(self, move: Move) -> Steps[Blocker | None]:
        """Why the move cannot start now. Pods that are ready to be scheduled go first."""
        yield Pause()
        cluster, check = self.cluster, partial(validate, self.cluster, self.policies.profiles, [move])
        try:
            blocker = yield from Pacer(cluster).run(check)
        except TooCostly as error:
            return Blocker("unreadable", f"Pod {move.pod.key}", f"cannot be evaluated: {error}")
        return blocker or self.cooldowns.blocker(move.pod, move.method) or not_all_ready(cluster, move.pod)


def not_all_ready(cluster: Cluster, pod: Pod) -> Blocker | None:
    """A workload is touched only while it has just the pods that it wants, and all are Ready."""
    controller, placed = cluster.workloads.controller(pod), cluster.replicas.of(pod)
    if controller and placed and controller.replicas == cluster.replicas.ready(pod) == placed.counts.sum():
        return None
    return Blocker("not-ready", workload_name(cluster, pod), "does not have all its pods Ready")
