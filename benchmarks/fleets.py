"""More clusters of the kinds in `benchmarks/clusters`, from a seed, so that packing is not tuned to four.

| Fleet | What sets it apart |
|---|---|
| `plain` | The same node types and services as the four |
| `shapes` | Compute, general and memory nodes, of which the kubelet reserves a part |
| `charts` | Services as Helm charts write them: a sidecar, preferred anti-affinity, soft spreading |
| `pools` | A tainted pool of memory nodes and a tainted pool of GPU nodes, each with its own services |
| `large` | 300 nodes and 600 services |
"""

from collections import Counter
from random import Random
from typing import NamedTuple

from benchmarks.saving import GPU, POOL
from testbed import node, pod
from testbed.client import Object

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_ZONES = ("z0", "z1", "z2")


class Size(NamedTuple):
    cpu: float
    gib: float
    gpus: int = 0


class Pool(NamedTuple):
    name: str
    types: tuple[Size, ...]
    nodes: int
    services: int


_GENERAL = (Size(8, 32), Size(16, 64), Size(16, 128), Size(32, 128))
_SHAPES = (Size(4, 16), Size(16, 32), Size(36, 72), Size(8, 64), Size(16, 64), Size(32, 256))
FLEETS = {
    "plain": [Pool("", _GENERAL, 60, 120)],
    "shapes": [Pool("", _SHAPES, 60, 120)],
    "charts": [Pool("", _GENERAL, 60, 120)],
    "pools": [
        Pool("", _GENERAL, 45, 90),
        Pool("memory", (Size(8, 64), Size(16, 128)), 15, 20),
        Pool("gpu", (Size(8, 32, 1), Size(48, 192, 4)), 15, 8),
    ],
    "large": [Pool("", _GENERAL[1:], 300, 600)],
}
_DAEMON = Size(0.2, 0.25)


class _Service(NamedTuple):
    name: str
    size: Size
    rule: str
    template: Object


def generate(fleet: str, seed: int) -> list[Object]:
    """An even seed gives a `spread` cluster, and an odd one a `night` cluster."""
    lots = Random(f"{fleet}-{seed}")
    objects = []
    for pool in FLEETS[fleet]:
        objects += _PoolBuilder(fleet, pool, lots).build(night=bool(seed % 2))
    return objects


class _PoolBuilder:
    def __init__(self, fleet: str, pool: Pool, lots: Random) -> None:
        self._fleet, self._pool, self._lots = fleet, pool, lots
        self._sizes = {f"n{pool.name}{i:04}": lots.choice(pool.types) for i in range(pool.nodes)}
        self._zones = {name: _ZONES[i % len(_ZONES)] for i, name in enumerate(self._sizes)}
        self._free = {name: _less(self._allocatable(size), _DAEMON) for name, size in self._sizes.items()}

    def build(self, night: bool) -> list[Object]:
        objects = [each for name in self._sizes for each in self._node(name)]
        services = [self._service(f"s{self._pool.name}{i:04}") for i in range(self._pool.services)]
        counts = self._replica_counts(services, 0.8 if night else 0.45)
        singles = [service for service in services if counts[service.name] == 1 and not self._pool.name]
        for service in self._lots.sample(services, len(services)):
            homes = self._place(service, counts[service.name], packed=night)
            if night and len(homes) > 3:
                homes = self._lots.sample(homes, max(3, len(homes) // 2))
            if service in singles[:3]:
                service.template["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
            if service in singles[3:6]:
                objects.append(_budget(service.name))
            objects += _deployment(service, homes)
        return objects

    def _allocatable(self, size: Size) -> Size:
        return _less(size, Size(0.1, 1 + size.gib / 20)) if self._fleet == "shapes" else size

    def _node(self, name: str) -> list[Object]:
        size, pool = self._sizes[name], self._pool.name
        labels = {ZONE: self._zones[name]} | ({POOL: pool} if pool else {})
        taints = [{"key": POOL, "value": pool, "effect": "NoSchedule"}] if pool else []
        made = node(name, labels=labels, taints=taints)
        made["status"]["capacity"] |= _quantities(size)
        made["status"]["allocatable"] |= _quantities(self._allocatable(size))
        daemon = pod(f"agent-{name}", resources=_quantities(_DAEMON), labels={"app": "agent"}, nodeName=name)
        daemon["metadata"]["ownerReferences"] = [_owner("DaemonSet", "agent")]
        return [made, daemon]

    def _service(self, name: str) -> _Service:
        lots, pool = self._lots, self._pool.name
        size = Size(
            lots.choice([0.1, 0.25, 0.25, 0.5, 0.5, 1, 1, 2]), lots.choice([0.25, 0.5, 1, 2, 2, 4, 8])
        )
        if pool == "memory":
            size = Size(size.cpu, lots.choice([2, 4, 8]))
        elif pool == "gpu":
            size = Size(lots.choice([2, 4, 6]), lots.choice([8, 16, 24]), 1)
        elif self._fleet == "charts":
            size = Size(lots.randint(5, 150) / 100 + 0.1, lots.randint(2, 80) / 16 + 0.125)
        soft = ["soft host", "soft host", "soft zone"] if self._fleet == "charts" else ["", "", ""]
        rule = lots.choice(["", "", "", "", "host", "zone", "zone", *soft])
        if pool == "gpu":
            rule = ""  # Its few nodes could leave a hard rule with nowhere to go.
        spec = _rule(rule, {"matchLabels": {"app": name}})
        if pool:
            spec |= {"nodeSelector": {POOL: pool}, "tolerations": [{"key": POOL, "value": pool}]}
        made = pod(name, resources=_quantities(size), **spec)
        return _Service(name, size, rule, {"metadata": {"labels": {"app": name}}, "spec": made["spec"]})

    def _replica_counts(self, services: list[_Service], load: float) -> dict[str, int]:
        """Most services are small, and the rest grow until the scarcest resource is at the load."""
        counts = {
            each.name: self._lots.choice([1, 1, 2, 3] if not each.rule else [2, 3]) for each in services
        }
        growing = [each for each in services if each.rule != "host"][::2]
        weights = [self._lots.expovariate(1) for _ in growing]
        left = Size(*(load * sum(amounts) for amounts in zip(*self._free.values(), strict=True)))
        for each in services:
            left = _less(left, each.size, counts[each.name])
        while min(left) >= 0:
            (each,) = self._lots.choices(growing, weights)
            counts[each.name] += 1
            left = _less(left, each.size)
        return counts

    def _place(self, service: _Service, count: int, packed: bool) -> list[str]:
        """On the fullest or the emptiest node that fits, in the zone that has the fewest replicas."""
        homes: list[str] = []
        in_zone = Counter[str]()

        def rank(name: str) -> tuple[int, float]:
            free = self._free[name].cpu / self._sizes[name].cpu
            return in_zone[self._zones[name]], free if packed else -free

        for _ in range(count):
            fitting = [
                name
                for name, free in self._free.items()
                if min(_less(free, service.size)) >= 0 and not (service.rule == "host" and name in homes)
            ]
            if fitting:
                homes.append(home := min(fitting, key=rank))
                in_zone[self._zones[home]] += 1
                self._free[home] = _less(self._free[home], service.size)
        return homes


def _less(size: Size, other: Size, times: int = 1) -> Size:
    return Size(*(a - times * b for a, b in zip(size, other, strict=True)))


def _quantities(size: Size) -> dict[str, str]:
    gpus = {GPU: str(size.gpus)} if size.gpus else {}
    return {"cpu": f"{round(size.cpu * 1000)}m", "memory": f"{round(size.gib * 1024)}Mi", **gpus}


def _rule(rule: str, selector: Object) -> Object:
    term = {"topologyKey": HOST, "labelSelector": selector}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": selector}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    return {
        "": {},
        "host": {"affinity": {"podAntiAffinity": required}},
        "soft host": {"affinity": {"podAntiAffinity": preferred}},
        "zone": {"topologySpreadConstraints": [spread | {"whenUnsatisfiable": "DoNotSchedule"}]},
        "soft zone": {"topologySpreadConstraints": [spread | {"whenUnsatisfiable": "ScheduleAnyway"}]},
    }[rule]


def _owner(kind: str, name: str) -> Object:
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}


def _budget(name: str) -> Object:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": name}}, "maxUnavailable": 0},
        "status": {"currentHealthy": 1, "desiredHealthy": 1, "disruptionsAllowed": 0, "expectedPods": 1},
    }


def _deployment(service: _Service, homes: list[str]) -> list[Object]:
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": service.name, "namespace": "default", "uid": service.name},
        "spec": {
            "replicas": len(homes),
            "selector": {"matchLabels": {"app": service.name}},
            "template": service.template,
        },
    }
    owner = replica_set(deployment, "h", 1, len(homes))
    pods = [replica(owner, index) for index in range(len(homes))]
    for each, home in zip(pods, homes, strict=True):
        each["spec"]["nodeName"] = home
    return [deployment, owner, *pods]


def replica_set(deployment: Object, template_hash: str, revision: int, replicas: int) -> Object:
    """As the Deployment controller would make it."""
    name, template = deployment["metadata"]["name"], deployment["spec"]["template"]
    labels = template["metadata"]["labels"] | {"pod-template-hash": template_hash}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "name": f"{name}-{template_hash}",
            "namespace": "default",
            "uid": f"{name}-{template_hash}",
            "labels": labels,
            "annotations": {"deployment.kubernetes.io/revision": str(revision)},
            "ownerReferences": [_owner("Deployment", name)],
        },
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": template["metadata"] | {"labels": labels}, "spec": template["spec"]},
        },
    }


def replica(owner: Object, index: int) -> Object:
    """A pending pod of a ReplicaSet."""
    template, name = owner["spec"]["template"], f"{owner['metadata']['name']}-{index}"
    identity = {"name": name, "namespace": "default", "uid": name}
    owners = {"ownerReferences": [_owner("ReplicaSet", owner["metadata"]["name"])]}
    metadata = template["metadata"] | identity | owners
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": dict(template["spec"])}
