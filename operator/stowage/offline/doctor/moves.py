"""The pods that consolidation has detached from their ReplicaSets, and whether anyone will see to them."""

from collections.abc import Callable

from stowage.kube.reader import Right
from stowage.offline.doctor.finding import SHOWN, Finding
from stowage.offline.doctor.inventory import Inventory
from stowage.offline.words import some

RIGHTS = Right("patch", "pods"), Right("create", "pods/eviction")


def check_moves(
    inventory: Inventory,
    has_leader: Callable[[], bool],
    is_allowed: Callable[[Right], bool],
    *,
    is_absent: bool,
) -> Finding:
    moving = [
        f"{pod.key} (to {pod.move.target} since {pod.move.since or 'an unknown time'})"
        for pod in inventory.moving_pods
        if pod.move
    ]
    listed, cure = some(moving, SHOWN), "The commands below undo it"
    enabled = [policy.name for policy in inventory.policies if policy.spec.consolidation.moves_pods]
    if moving and not has_leader():
        return "fail", f"no leader is there to finish or undo the move of {listed}. {cure}"
    if (moving or (enabled and not is_absent)) and (
        missing := [str(right) for right in RIGHTS if not is_allowed(right)]
    ):
        lack = f"Stowage may not {' or '.join(missing)}"
        if moving:
            return "fail", f"{lack}, so it cannot finish or undo the move of {listed}. {cure}"
        return "warn", (
            f"{lack}, so the policy {', '.join(enabled)} cannot consolidate. Apply manifests/consolidation,"
            " or set the chart's consolidation.enabled"
        )
    return "ok", f"the leader is moving {listed}" if moving else "no pod is being moved"
