"""Consolidation on the mixed clusters, with the real controllers and kube-scheduler running beside it."""

import json
import time
from collections.abc import Iterable

from benchmarks import clusters, saving
from benchmarks.live_cluster import load, running
from benchmarks.report import note, table
from testbed import ROOT, Client, ControlPlane, Operator, apply_policy, policy, wait_for
from testbed.availability import Availability
from testbed.client import Object
from testbed.cluster import run
from testbed.operator import STOWAGE

_KINDS = "Node", "Pod", "PodDisruptionBudget"
_STILLNESS = 20
"""Seconds for which a settled cluster is watched."""
_HEADER = (
    "Cluster",
    "Of the possible saving",
    "Seconds",
    "Nodes emptied",
    "Moves",
    "Moves needed",
    "Services ever short",
    "Rejected pods",
    "Moves afterwards",
    "Moves in a fresh plan",
)


def _objects(api: Client) -> list[Object]:
    return [each for kind in _KINDS for each in api.list(kind)]


def _homes(objects: list[Object]) -> list[str]:
    return [pod["spec"]["nodeName"] for pod in saving.of_kind(objects, "Pod") if not saving.is_daemon(pod)]


def _is_settled(api: Client) -> bool:
    status = api.get("SchedulingPolicy", "stowage").get("status", {}).get("consolidation", {})
    return status.get("state") == "Settled"


def _moves_in_a_fresh_plan(cluster: ControlPlane) -> int:
    """`stowage plan` spares no pod for having just moved, so it shows what the leader would do later."""
    done = run(STOWAGE, "plan", "--kubeconfig", cluster.admin_kubeconfig, "-o", "json")
    return len(json.loads(done.stdout)["moves"])


def _measure(name: str) -> list[object]:
    with ControlPlane() as cluster:
        api = cluster.api
        cluster.install()
        cluster.kubectl("apply", "-k", ROOT / "manifests" / "consolidation")
        load(api, clusters.load(name))
        with running(cluster) as kubelets, cluster.start_scheduler(), Operator(cluster):
            before, availability, began = _objects(api), Availability(api), time.monotonic()
            settings = {"enabled": True, "consolidateAfter": "0s"}
            apply_policy(api, policy("stowage", "MostAllocated", consolidation=settings))
            wait_for(lambda: _is_settled(api), "consolidation to settle", timeout=600)
            took, moves = time.monotonic() - began, len(availability.created)
            time.sleep(_STILLNESS)
            after = _objects(api)
            emptied = set(_homes(before)) - set(_homes(after))
            return [
                name,
                f"{saving.share(before, after):.0%}",
                round(took),
                len(emptied),
                moves,
                sum(home in emptied for home in _homes(before)),
                len(availability.shortfalls()),
                len(kubelets.rejected),
                len(availability.created) - moves,
                _moves_in_a_fresh_plan(cluster),
            ]


def measure(names: Iterable[str] = clusters.NAMES) -> None:
    """The moves that were needed are one for each pod that was on a node which ends up empty."""
    rows = []
    for name in names:
        rows.append(_measure(name))
        note(", ".join(map(str, rows[-1])))
    table("Consolidation", _HEADER, rows)
