"""What is tried for a pod that fits nowhere, and the message that results. `run` and `explain` share this."""

from collections.abc import Callable

from stowage.engine.cycle import Verdict
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.promises import promises_in_the_way
from stowage.plugins.base import PostFilterResult
from stowage.state.cluster import Cluster

KEPT_FOR_GANG = "free room is kept for gang {} until it starts, leaves or can no longer fit"


def post_filter(
    cluster: Cluster, verdict: Verdict, preempt: Callable[[], PostFilterResult]
) -> list[PostFilterResult]:
    """The plugins' results, and then preemption's. Their tasks have not been started."""
    if verdict.error:
        return []
    results = _kept_for_gang(cluster, verdict)
    for plugin in verdict.profile.post_filters:
        if result := plugin.post_filter(verdict.pod):
            results.append(result)
            if result.tasks:
                return results
    preemption = preempt()
    # Once a node is nominated, kube-scheduler drops the other plugins' remarks.
    return [*results, preemption] if preemption.message else [preemption]


def refusal_message(diagnosis: Diagnosis, results: list[PostFilterResult]) -> str:
    remarks = ", ".join(result.message for result in results if result.message)
    return f"{diagnosis.message()} {remarks}".rstrip()


def _kept_for_gang(cluster: Cluster, verdict: Verdict) -> list[PostFilterResult]:
    """No object shows this room, so without the remark the pod would seem to wait beside free room."""
    promises = promises_in_the_way(cluster, verdict.profile, verdict.pod, cluster.gang_room)
    gangs = [promise.pod.gang.id.key for promise in promises if promise.pod.gang]
    if not gangs:
        return []
    return [PostFilterResult(KEPT_FOR_GANG.format(min(gangs)))]
