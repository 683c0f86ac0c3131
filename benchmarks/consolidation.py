"""Consolidation on the mixed clusters, with the real controllers and kube-scheduler running beside it.

python -m benchmarks.consolidation [CLUSTER]...
"""

import time

import click

from benchmarks import clusters, saving
from benchmarks.live_cluster import load, running
from benchmarks.report import note, table
from testbed import ROOT, Client, ControlPlane, Operator, apply_policy, policy, wait_for
from testbed.availability import Availability
from testbed.client import Object

_KINDS = "Node", "Pod", "PodDisruptionBudget"
_HEADER = "Cluster", "Saving", "Seconds", "Nodes emptied", "Moves", "Moves needed", "Services ever short"
_HEADER += "Rejected pods", "Moves afterwards"


def _objects(api: Client) -> list[Object]:
    return [each for kind in _KINDS for each in api.list(kind)]


def _homes(objects: list[Object]) -> list[str]:
    return [pod["spec"]["nodeName"] for pod in saving.of_kind(objects, "Pod") if not saving.is_daemon(pod)]


def _is_settled(api: Client) -> bool:
    status = api.get("SchedulingPolicy", "stowage").get("status", {}).get("consolidation", {})
    return status.get("state") == "Settled"


def measure(name: str, stillness: float) -> list[object]:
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
            time.sleep(stillness)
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
            ]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(clusters.NAMES))
@click.option("--stillness", default=60.0, show_default=True, help="Seconds to watch a settled cluster for.")
def main(names: tuple[str, ...], stillness: float) -> None:
    rows = []
    for name in names or clusters.NAMES:
        rows.append(measure(name, stillness))
        note(", ".join(map(str, rows[-1])))
    table("Consolidation", _HEADER, rows)


if __name__ == "__main__":
    main()
