"""A running scheduler with pods that cannot be placed: what they cost it, and how long other pods wait."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.busy_engine import full_gpu_cluster, waiting_pod
from benchmarks.contenders import CONTENDERS, PEER, STOWAGE, cpu_seconds, settle
from benchmarks.costly_pods import gpu_slices, looping_claim
from benchmarks.report import table
from benchmarks.stage import Sightings, is_bound, restored, seed
from benchmarks.workloads import WORKLOADS, nodes, plain_pod
from testbed import Client, ControlPlane, Process, node

_WAITING = 1000
_JOINING = 5
_FREED = 10
_NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


@contextmanager
def _started(snapshot: Path, contender: str) -> Iterator[tuple[ControlPlane, Process]]:
    with restored(snapshot) as cluster, CONTENDERS[contender](cluster, WORKLOADS["template"]) as process:
        yield cluster, process


def _wait_ms(api: Client, bound: Sightings, name: str, patience: float = 30) -> float:
    """From an ordinary pod's creation to its binding. It is `patience` if the pod is not bound by then."""
    began = time.monotonic()
    api.create(plain_pod(name))
    while name not in bound.times and time.monotonic() < began + patience:
        time.sleep(0.002)
    return 1000 * (bound.times.get(name, time.monotonic()) - began)


def _is_refused(pod: dict) -> bool:
    return any(each["status"] == "False" for each in pod["status"].get("conditions", ()))


def _count_changes(api: Client, kind: str, prefix: str, since: str) -> int:
    events = api.watch(kind, timeout=1, resourceVersion=since)
    return sum(event["object"]["metadata"].get("name", "").startswith(prefix) for event in events)


def waiting_pods(folder: Path) -> None:
    snapshot, rows = seed(folder, [full_gpu_cluster(50)]), []
    for contender in STOWAGE, PEER:
        with _started(snapshot, contender) as (cluster, process):
            api = cluster.api
            refused, bound = Sightings(api, "Pod", _is_refused), Sightings(api, "Pod", is_bound)
            api.create_all(map(waiting_pod, range(_WAITING)))
            refused.wait(_WAITING, patience=30)
            settle(process, cluster.apiserver)
            version = api.request("GET", api.path("Pod"), limit=1)["metadata"]["resourceVersion"]
            waits = []
            for number in range(_JOINING):
                api.create(node(f"cpu{number}", taints=[_NOT_READY]))
                api.patch("Node", f"cpu{number}", {"spec": {"taints": None}})
                waits.append(_wait_ms(api, bound, f"p{number}"))
                time.sleep(0.3)
            settle(process, cluster.apiserver)
            changes = [_count_changes(api, kind, "w", version) for kind in ("Pod", "Event")]
            before = cpu_seconds(process)
            for number in range(_FREED):
                api.delete("Pod", f"r{number * 9}")
                time.sleep(0.5)
            settle(process)
            rows.append([contender, *changes, max(waits), 1000 * (cpu_seconds(process) - before) / _FREED])
    header = "", "Status writes", "Events", "Another pod's longest wait, ms", "CPU ms a freed GPU"
    table(
        f"{_WAITING:,} pods wait for GPUs; {_JOINING} CPU nodes join, and {_FREED} GPUs come free",
        header,
        rows,
    )


def beside_a_costly_pod(folder: Path) -> None:
    snapshot, rows = seed(folder, [nodes(500), gpu_slices(500)]), []
    for contender in STOWAGE, PEER:
        with _started(snapshot, contender) as (cluster, _):
            api = cluster.api
            bound = Sightings(api, "Pod", is_bound)
            judged = Sightings(api, "Pod", lambda pod: _is_refused(pod) or is_bound(pod))
            _wait_ms(api, bound, "first")
            for each in looping_claim():
                api.create(each)
            began, waits = time.monotonic(), []
            while not waits or ("costly" not in judged.times and time.monotonic() < began + 20):
                time.sleep(0.05)
                waits.append(_wait_ms(api, bound, f"p{len(waits)}", patience=20))
            conditions = api.get("Pod", "costly")["status"].get("conditions", [{}])
            outcome = "Placed" if "costly" in bound.times else conditions[0].get("reason", "Not yet judged")
            rows.append([contender, median(waits), max(waits), outcome, time.monotonic() - began])
    header = "", "Other pods' median wait, ms", "Longest, ms", "The costly pod", "After, s"
    table("A claim with 32 looping CEL selectors on 500 GPU nodes", header, rows)
