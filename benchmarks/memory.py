"""The memory of the caches at Kubernetes' stated limits: 5,000 nodes and 150,000 pods.

A control plane on one machine cannot hold that many, so the objects are fed to an engine in a process that
has imported all that the operator does. The pods are as a real cluster has them: DaemonSets with a pod on
each node, Deployments of a few replicas, StatefulSets with claims, and Indexed Jobs.
"""

import gc
import importlib
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import count, islice
from random import Random
from uuid import UUID

import psutil

from benchmarks.in_process import load, schedule
from benchmarks.report import table
from benchmarks.workloads import HOST, NODES, PREFERRED, REQUIRED, ZONE, mixed_nodes, mixed_owner
from stowage.engine.engine import Engine
from stowage.engine.planning.snapshot import copy_of
from testbed import pod
from testbed.client import Object

PODS = 150_000
_DAEMON_SETS = 6
_NOT_READY = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
    for state in ("not-ready", "unreachable")
]


def _nodes() -> Iterator[Object]:
    rng = Random(0)
    for each in mixed_nodes():
        each["metadata"]["labels"] |= {
            f"cloud.example.com/fact-{k}": str(rng.randrange(4)) for k in range(15)
        }
        each["status"]["images"] = [
            {"names": [f"example.test/i{k}@sha256:{k:064}", f"example.test/i{k}:1"], "sizeBytes": k << 20}
            for k in rng.sample(range(2000), 50)
        ]
        yield each


def _pod(rng: Random, kind: str, owner: int, name: str, node: int, **own_labels: str) -> Object:
    template, app = Random(owner), f"app-{owner}"
    labels = {
        "app": app,
        "team": f"t{owner % 50}",
        "revision": f"{owner:x}",
        "managed-by": "helm",
        **own_labels,
    }
    cpu, memory = f"{template.randint(1, 40) * 10}m", f"{template.randint(1, 30) * 64}Mi"
    made = pod(name, cpu, memory, labels=labels, nodeName=f"n{node}", tolerations=_NOT_READY)
    reference = {
        "apiVersion": "apps/v1",
        "kind": kind,
        "name": app,
        "uid": str(UUID(int=owner)),
        "controller": True,
    }
    namespace = "default" if kind == "ReplicaSet" else f"team-{owner % 50}"
    made["metadata"] |= {
        "uid": str(UUID(int=rng.getrandbits(128))),
        "ownerReferences": [reference],
        "namespace": namespace,
    }
    containers = made["spec"]["containers"]
    containers[0]["image"] = f"example.test/i{owner % 2000}:1"
    containers.append(
        {"name": "proxy", "image": "example.test/i1:1", "resources": {"requests": {"cpu": "10m"}}}
    )
    made["status"] = {
        "phase": "Running",
        "startTime": time.strftime("%FT%TZ", time.gmtime(1_800_000_000 + rng.randrange(10**6))),
        "conditions": [{"type": each, "status": "True"} for each in ("Ready", "PodScheduled")],
        "containerStatuses": [{"name": each["name"], "resources": each["resources"]} for each in containers],
    }
    return made


def _daemon_pods(rng: Random) -> Iterator[Object]:
    for owner in range(_DAEMON_SETS):
        for node in range(NODES):
            made = _pod(rng, "DaemonSet", owner, f"agent-{owner}-{node}", node)
            field = {"key": "metadata.name", "operator": "In", "values": [f"n{node}"]}
            made["spec"]["affinity"] = {
                "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [field]}]}}
            }
            made["spec"]["tolerations"] = [
                {"key": f"node.kubernetes.io/t{k}", "operator": "Exists"} for k in range(8)
            ]
            yield made


def _workload_pods(rng: Random) -> Iterator[Object]:
    for owner in count(_DAEMON_SETS):
        kind = rng.choice(["ReplicaSet"] * 7 + ["StatefulSet", "Job", "Job"])
        own = {"labelSelector": {"matchLabels": {"app": f"app-{owner}"}}}
        for index in range(rng.choice([1, 2, 3, 3, 5, 10, 30])):
            name = f"app-{owner}-{rng.getrandbits(40):x}"
            labels = {} if kind == "ReplicaSet" else {"pod-name": name, "index": str(index)}
            made = _pod(rng, kind, owner, name, rng.randrange(NODES), **labels)
            if kind == "StatefulSet":
                made["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
            if owner % 3 == 0:
                term = {"weight": 100, "podAffinityTerm": {**own, "topologyKey": HOST}}
                made["spec"]["affinity"] = {"podAntiAffinity": {PREFERRED: [term]}}
            if owner % 4 == 0:
                spread = {**own, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
                made["spec"]["topologySpreadConstraints"] = [spread]
            yield made


def _with_owners_and_volumes(pods: Iterable[Object]) -> Iterator[Object]:
    last_owner = ""
    for made in pods:
        metadata = made["metadata"]
        (owner,), name = metadata["ownerReferences"], metadata["name"]
        if owner["kind"] == "ReplicaSet" and owner["name"] != last_owner:
            last_owner = owner["name"]
            yield mixed_owner(int(last_owner.removeprefix("app-")))
        if "volumes" in made["spec"]:
            claim, size = {"name": name, "namespace": metadata["namespace"]}, {"storage": "10Gi"}
            volume = {"capacity": size, "claimRef": claim, "csi": {"driver": "disk", "volumeHandle": name}}
            yield {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}
            wanted = {"resources": {"requests": size}, "volumeName": name}
            yield {"kind": "PersistentVolumeClaim", "metadata": claim, "spec": wanted}
        yield made


def objects() -> Iterator[Object]:
    rng = Random(0)
    yield from _nodes()
    yield from _daemon_pods(rng)
    yield from _with_owners_and_volumes(islice(_workload_pods(rng), PODS - _DAEMON_SETS * NODES))


def _resident() -> float:
    return psutil.Process().memory_info().rss / 2**20


def _measure() -> None:
    for module in "stowage.cli.run", "stowage.controller.replica", "kopf":
        importlib.import_module(module)
    gc.disable()
    engine, empty = Engine(), _resident()
    load(engine, objects())
    loaded, pending = _resident(), list(islice(_workload_pods(Random(1)), 1000))
    for made in pending:
        del made["spec"]["nodeName"], made["status"]
        made["spec"].pop("volumes", None)
    schedule(engine, pending)
    placed, copying = _resident(), copy_of(engine.cluster)
    with_copy = max(_resident() for _ in copying)
    header = "Empty", "Loaded", "After placing 1,000 more", "With the planner's copy"
    table(
        "Resident MiB with 5,000 nodes and 150,000 pods, in process",
        header,
        [[empty, loaded, placed, with_copy]],
    )


def memory() -> None:
    """In a new process, which earlier benchmarks have not grown."""
    subprocess.run([sys.executable, "-m", "benchmarks.memory"], check=True)


if __name__ == "__main__":
    _measure()
