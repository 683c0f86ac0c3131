"""A cluster of 5,000 nodes and 100,000 running pods, at about half of its CPUs, for timing `stowage plan`.

It has four general node types, a tainted pool and a GPU pool, in three zones, and a DaemonSet. Services have
1 to 300 replicas. Some have hard or soft anti-affinity or zone spreading, a disruption budget, or a zonal
volume for each replica. About one node in twenty has a Job's pod.
"""

from collections.abc import Iterator
from itertools import count
from random import Random

from testbed import node, pod
from testbed.client import Object

ZONE, HOST, POOL = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "karpenter.sh/nodepool"
GPU = "nvidia.com/gpu"
_ZONES = ("a", "b", "c")
_TYPES = {
    "general": [(8, 32, 0), (16, 64, 0), (16, 128, 0), (32, 128, 0), (48, 96, 0)],
    "batch": [(16, 64, 0), (32, 128, 0)],
    "gpu": [(96, 768, 8)],
}
_NODE_SHARES, _SERVICE_SHARES = (87, 10, 3), (89.5, 10, 0.5)
_RULES = ("", "", "", "", "host", "zone", "zone", "soft host", "soft zone", "volume")


def generate(nodes: int = 5000, pods: int = 100_000, seed: int = 0) -> Iterator[Object]:
    fleet = _Fleet(Random(seed))
    for index in range(nodes):
        yield from fleet.add_node(f"n{index}", _ZONES[index % len(_ZONES)])
    for index in count():
        if fleet.pods >= pods:
            return
        yield from fleet.add_service(f"s{index}", pods - fleet.pods)


def _served(kind: str, api_version: str, name: str, owner: Object | None = None, **fields: object) -> Object:
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": "2026-01-01T00:00:00Z"}
    metadata |= {} if kind in ("Node", "PersistentVolume") else {"namespace": "default"}
    if owner:
        stated = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        metadata["ownerReferences"] = [stated | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


class _Fleet:
    def __init__(self, lots: Random) -> None:
        self._lots, self.pods = lots, 0
        self._free: dict[str, list[float]] = {}
        self._nodes: dict[tuple[str, str], list[str]] = {}
        """By pool and zone, each node once for every 8 CPUs, so that a larger one gets more pods."""

    def add_node(self, name: str, zone: str) -> Iterator[Object]:
        (pool,) = self._lots.choices(list(_TYPES), _NODE_SHARES)
        cpu, gib, gpus = self._lots.choice(_TYPES[pool])
        labels = {ZONE: zone, POOL: pool, "node.kubernetes.io/instance-type": f"c{cpu}-m{gib}"}
        taints = [{"key": pool, "effect": "NoSchedule"}] * (pool != "general")
        made = node(
            name, cpu, f"{gib}Gi", resources={GPU: gpus} if gpus else {}, labels=labels, taints=taints
        )
        made["metadata"] |= _served("Node", "v1", name)["metadata"]
        yield made
        self._free[name] = [cpu - 0.7, gib - 1.25, gpus]
        self._nodes.setdefault((pool, zone), []).extend([name] * (cpu // 8))
        yield self._pod(
            f"agent-{name}", _served("DaemonSet", "apps/v1", "agent"), pod("", "200m", "256Mi"), name
        )
        if self._lots.random() < 0.05:
            yield self._pod(
                f"job-{name}", _served("Job", "batch/v1", f"job-{name}"), pod("", "500m", "1Gi"), name
            )

    def add_service(self, name: str, most: int) -> Iterator[Object]:
        lots = self._lots
        (pool,), rule = lots.choices(list(_TYPES), _SERVICE_SHARES), lots.choice(_RULES)
        size = lots.choice([0.1, 0.25, 0.25, 0.5, 0.5, 1, 1.5]), lots.choice([0.25, 0.5, 1, 2, 2, 4, 6]), 0
        size = (8, 48, 1) if pool == "gpu" else size
        wanted = lots.choice([1, 1, 1, 2, 3, 3, 6, 12, 30, 60]) * (5 if lots.random() < 0.05 else 1)
        homes = self._place(pool, size, min(max(wanted, 3 * (rule == "volume")), most), apart=rule == "host")
        selector = {"matchLabels": {"app": name}}
        spec = _rule(rule, selector) | {"tolerations": [{"key": pool, "operator": "Exists"}]}
        spec |= {"nodeSelector": {POOL: pool}} if pool != "general" else {}
        gpus = {GPU: 1} if pool == "gpu" else {}
        template = pod("", f"{size[0] * 1000:.0f}m", f"{size[1] * 1024:.0f}Mi", resources=gpus, **spec)
        stated = {"replicas": len(homes), "selector": selector}
        stated["template"] = {"metadata": {"labels": {"app": name}}, "spec": template["spec"]}
        yield (
            owner := _served(
                "StatefulSet" if rule == "volume" else "Deployment", "apps/v1", name, spec=stated
            )
        )
        if rule != "volume":
            yield (owner := _served("ReplicaSet", "apps/v1", name, owner, spec=stated))
        if len(homes) > 1 and lots.random() < 0.4:
            status = {"disruptionsAllowed": 1}
            yield _served(
                "PodDisruptionBudget", "policy/v1", name, spec={"selector": selector}, status=status
            )
        for index, (home, zone) in enumerate(homes):
            made = self._pod(f"{name}-{index}", owner, template, home)
            if rule == "volume":
                yield from _volume(f"{name}-{index}", zone)
                claim = {"claimName": f"{name}-{index}"}
                made["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": claim}]
            yield made

    def _place(self, pool: str, size: tuple[float, ...], replicas: int, apart: bool) -> list[tuple[str, str]]:
        """In each zone in turn, on a random node with room. A full zone ends the service."""
        homes: list[tuple[str, str]] = []
        first = self._lots.randrange(len(_ZONES))
        for index in range(replicas):
            zone = _ZONES[(first + index) % len(_ZONES)]
            for name in self._lots.choices(choices := self._nodes.get((pool, zone), []), k=8 * bool(choices)):
                left = [free - wanted for free, wanted in zip(self._free[name], size, strict=True)]
                if min(left) >= 0 and not (apart and (name, zone) in homes):
                    self._free[name] = left
                    homes.append((name, zone))
                    break
            else:
                break
        return homes

    def _pod(self, name: str, owner: Object, template: Object, home: str) -> Object:
        self.pods += 1
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        made = _served("Pod", "v1", name, owner, spec=template["spec"] | {"nodeName": home}, status=status)
        made["metadata"]["labels"] = {"app": owner["metadata"]["name"]}
        return made


def _rule(rule: str, selector: Object) -> Object:
    term = {"topologyKey": HOST, "labelSelector": selector}
    if rule.endswith("zone"):
        when = "DoNotSchedule" if rule == "zone" else "ScheduleAnyway"
        spread = {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": selector, "whenUnsatisfiable": when}
        return {"topologySpreadConstraints": [spread]}
    terms = {
        "host": {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
        "soft host": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]
        },
    }
    return {"affinity": {"podAntiAffinity": terms[rule]}} if rule in terms else {}


def _volume(name: str, zone: str) -> Iterator[Object]:
    size, modes = {"storage": "10Gi"}, ["ReadWriteOnce"]
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    offered = {
        "accessModes": modes,
        "capacity": size,
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    yield _served("PersistentVolume", "v1", name, spec=offered)
    asked = {"accessModes": modes, "resources": {"requests": size}, "volumeName": name}
    claim = _served("PersistentVolumeClaim", "v1", name, spec=asked)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    yield claim
