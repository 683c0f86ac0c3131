"""A plan as `stowage plan -o json` prints it. docs/plan.md describes the keys."""

from stowage.engine.planning.plan import Blocker, Method
from stowage.offline.savings import Savings, machine_type, monthly, node_pool


def render(savings: Savings, problems: list[str]) -> dict[str, object]:
    plan, opt_in = savings.plan, savings.opt_in()
    return {
        "saving": _money(plan.saving),
        "costToday": _money(plan.cost),
        "costAfter": _money(plan.cost - plan.saving),
        "estimated": bool(savings.estimated),
        "nodes": len(savings.nodes),
        "nodesUsedToday": len(savings.used),
        "nodesUsedAfter": len(savings.used) - len(savings.freed) + len(savings.started),
        "freed": savings.freed,
        "started": savings.started,
        "alreadyEmpty": savings.empty,
        "pendingOnFreed": plan.pending_on_freed,
        "gpusFreed": savings.gpus_freed()[1],
        "moves": [{"pod": move.pod.key, "from": move.source, "to": move.target} for move in plan.moves],
        "evictedFirst": [move.pod.key for move in plan.moves if move.method is Method.EVICT],
        "byNodePool": savings.by(node_pool),
        "byInstanceType": savings.by(machine_type),
        "staying": {node: list(map(_blocker, blockers)) for node, blockers in plan.blocked.items()},
        "blockers": [
            _blocker(each.blocker) | {"nodes": each.nodes, "monthlyCost": monthly(each.hourly)}
            for each in plan.ranked_blockers()
        ],
        "pods": opt_in.pods,
        "notOptedIn": opt_in.not_opted_in,
        "problems": problems,
    }


def _money(hourly: float) -> dict[str, float]:
    return {"hourly": round(hourly, 6), "monthly": monthly(hourly)}


def _blocker(blocker: Blocker) -> dict[str, object]:
    return {"reason": blocker.reason, "object": blocker.subject or None, "message": blocker.sentence()}
