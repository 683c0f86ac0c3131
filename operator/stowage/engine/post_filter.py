"""What is tried for a pod that fits nowhere, and the message that results. `run` and `explain` share this."""

from collections.abc import Callable

from stowage.engine.cycle import Verdict
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.gangs.remarks import on_kept_room
from stowage.plugins.base import PostFilterResult
from stowage.state.cluster import Cluster


def post_filter(
    cluster: Cluster, verdict: Verdict, preempt: Callable[[], PostFilterResult]
) -> list[PostFilterResult]:
    """The plugins' results, and then preemption's. Their tasks have not been started."""
    if verdict.error:
        return []
    results = [PostFilterResult(kept)] if (kept := on_kept_room(cluster, verdict)) else []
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
