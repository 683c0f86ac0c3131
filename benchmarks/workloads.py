"""The clusters and backlogs that the schedulers drain. Each is the same on every run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from random import Random

from benchmarks import trace
from testbed import node, pod
from testbed.client import Object

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NODES, PENDING, SERVICES = 5000, 3000, 150
DRIVER = "bench.example.com"
_RACK, _JOB_KEY = "example.com/rack", "jobset.sigs.k8s.io/job-key"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Workload:
    title: str
    objects: Callable[[], Iterable[Iterable[Object]]]
    """Batches, each created whole before the next."""
    calls: str = "bind"
    """What the blind writer sends for a pod. With `preempt`, a pod is done once it is nominated."""
    strategy: str = "LeastAllocated"
    peer_profile: Object = field(default_factory=dict)


def _object(api_version: str, kind: str, name: str, namespaced: bool = False, **fields) -> Object:
    metadata = {"name": name, **({"namespace": "default"} if namespaced else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def nodes(count: int = NODES) -> list[Object]:
    rng = Random(0)
    sizes = [rng.choice([16, 32, 64]) for _ in range(count)]
    return [node(f"n{i}", cpus, f"{cpus * 4}Gi", labels={ZONE: "abc"[i % 3]}) for i, cpus in enumerate(sizes)]


def plain_pod(name: str, **spec) -> Object:
    return pod(name, "500m", "1Gi", labels={"app": "plain"}, **spec)


def distinct_pod(index: int) -> Object:
    cpu, memory = 100 + index * 7 % 1900, 128 + index * 13 % 4001
    return pod(f"p{index}", f"{cpu}m", f"{memory}Mi", labels={"job": f"j{index}"})


def service_pod(name: str, service: int, **spec) -> Object:
    labels = {"app": f"service-{service}"}
    own = {"labelSelector": {"matchLabels": labels}}
    return pod(
        name,
        f"{100 + 50 * (service % 9)}m",
        f"{256 * (1 + service % 5)}Mi",
        labels=labels,
        affinity={"podAntiAffinity": {REQUIRED: [{**own, "topologyKey": HOST}]}},
        topologySpreadConstraints=[
            {**own, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        ],
        **spec,
    )


def running_service_pods(count: int) -> Iterable[Object]:
    """Each service's replicas on consecutive nodes, which keeps its constraints."""
    zoned = NODES - NODES % 3
    for index in range(count):
        replica, service = divmod(index, SERVICES)
        yield service_pod(f"r{index}", service, nodeName=f"n{(service * 33 + replica) % zoned}")


def _template():
    return nodes(), (plain_pod(f"p{i}") for i in range(PENDING))


def _gangs():
    """kube-scheduler ignores the annotations, so it binds the same pods with no gangs."""
    pods = [plain_pod(f"p{i:04}") for i in range(PENDING)]
    for index, each in enumerate(pods):
        stated = {"gang": f"job-{index % SERVICES}", "gang-size": str(PENDING // SERVICES)}
        each["metadata"]["annotations"] = {
            f"scheduling.stowage.io/{key}": value for key, value in stated.items()
        }
    return nodes(), pods


def _distinct():
    return nodes(), map(distinct_pod, range(PENDING))


def _services(running: int):
    pending = (service_pod(f"p{i:04}", i % SERVICES) for i in range(PENDING))
    return nodes(), running_service_pods(running), pending


def mixed_nodes(count: int = NODES) -> list[Object]:
    rng, made = Random(1), nodes(count)
    for each in made:
        pool = rng.choice(["general", "general", "batch", "spot"])
        each["metadata"]["labels"] |= {"pool": pool, **{f"example.com/l{k}": "x" for k in range(12)}}
        effect = {"batch": "NoSchedule", "spot": "PreferNoSchedule"}.get(pool)
        each["spec"]["taints"] = [{"key": pool, "effect": effect}] if effect else []
        images = rng.sample(range(60), 15)
        each["status"]["images"] = [{"names": [f"example.test/i{k}:1"], "sizeBytes": k << 24} for k in images]
    return made


def mixed_owner(app: int) -> Object:
    selector = {"app": f"app-{app}"}
    template = {"metadata": {"labels": selector}, "spec": pod("")["spec"]}
    spec = {"selector": {"matchLabels": selector}, "template": template, "replicas": 10}
    return _object("apps/v1", "ReplicaSet", f"app-{app}", True, spec=spec)


def mixed_pod(index: int) -> Object:
    """A Deployment's pod as clusters have them: a sidecar, an environment, and soft rules of every kind."""
    app = index % 300
    rng, labels = Random(app), {"app": f"app-{app}", "team": f"t{app % 11}"}
    made = pod(f"p{index:04}", f"{rng.randint(1, 20)}00m", f"{rng.randint(1, 30)}00Mi", labels=labels)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"app-{app}", "uid": str(app)}
    made["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
    spec, main = made["spec"], made["spec"]["containers"][0]
    main |= {
        "image": f"example.test/i{app % 60}:1",
        "env": [{"name": f"E{k}", "value": "v"} for k in range(10)],
    }
    spec["containers"].append({"name": "proxy", "image": "example.test/i1:1"})
    apart = {"labelSelector": {"matchLabels": {"app": labels["app"]}}, "topologyKey": HOST}
    zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [rng.choice("abc")]}]}
    spec["affinity"] = {
        "podAntiAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": apart}] * (app % 2)},
        "nodeAffinity": {PREFERRED: [{"weight": 10, "preference": zone}] * (app % 3 == 0)},
    }
    if app % 5 == 0:
        spec |= {"nodeSelector": {"pool": "batch"}, "tolerations": [{"key": "batch", "operator": "Exists"}]}
    return made


def _mixed():
    return mixed_nodes(), map(mixed_owner, range(300)), map(mixed_pod, range(PENDING))


def _gpu_trace():
    """Five sixths of the GPUs are asked for, so that nearly every pod fits under either scheduler."""
    cluster = trace.gpu_nodes()
    return cluster, trace.gpu_pods(trace.tasks("default"), trace.gpus_of(cluster) * 5 // 6, seed=0)


def racked_nodes(count: int = NODES) -> list[Object]:
    made = nodes(count)
    for number, each in enumerate(made):
        each["metadata"]["labels"][_RACK] = f"rack-{number // 2}"
    return made


def job_pod(job: int, index: int = 0, **spec: object) -> Object:
    """The first pod of a job is its leader, and has the rules that JobSet's webhook adds."""

    def term(*expressions: Object) -> Object:
        selector = {"matchExpressions": [{"key": _JOB_KEY, **each} for each in expressions]}
        return {REQUIRED: [{"labelSelector": selector, "topologyKey": _RACK, "namespaceSelector": {}}]}

    own = [f"job-{job}"]
    if not index:
        spec["affinity"] = {
            "podAffinity": term({"operator": "In", "values": own}),
            "podAntiAffinity": term({"operator": "Exists"}, {"operator": "NotIn", "values": own}),
        }
    labels = {_JOB_KEY: own[0], "batch.kubernetes.io/job-completion-index": str(index)}
    return pod(f"job-{job}-{index}", "1", "1Gi", labels=labels, **spec)


def running_jobs(count: int, size: int) -> Iterable[Object]:
    return (job_pod(job, i, nodeName=f"n{2 * job + i % 2}") for job in range(count) for i in range(size))


def _exclusive_jobs():
    return racked_nodes(), running_jobs(500, 4), map(job_pod, range(500, 1000))


def _preemption():
    urgent = _object("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000)
    full = (pod(f"r{i}", "1", "1Gi", nodeName=f"n{i // 4}") for i in range(4000))
    preemptors = (pod(f"p{i}", "3", "1Gi", priorityClassName="urgent") for i in range(500))
    return [urgent, *(node(f"n{i}", 4) for i in range(1000))], full, preemptors


def _volumes():
    count, size = 2000, {"storage": "10Gi"}
    storage = []
    for i in range(NODES):
        drivers = [{"name": DRIVER, "nodeID": f"n{i}", "allocatable": {"count": 25}}]
        storage.append(_object("storage.k8s.io/v1", "CSINode", f"n{i}", spec={"drivers": drivers}))
    for i in range(count):
        zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["abc"[i % 3]]}]}
        volume = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": size,
            "csi": {"driver": DRIVER, "volumeHandle": f"v{i}"},
            "claimRef": {"namespace": "default", "name": f"c{i}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [zone]}},
        }
        wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": f"v{i}"}
        claim = _object("v1", "PersistentVolumeClaim", f"c{i}", True, spec=wanted)
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        storage += [_object("v1", "PersistentVolume", f"v{i}", spec=volume), claim]
    mounts = ([{"name": "data", "persistentVolumeClaim": {"claimName": f"c{i}"}}] for i in range(count))
    return nodes(), storage, (plain_pod(f"p{i}", volumes=volumes) for i, volumes in enumerate(mounts))


def _devices():
    count, version = 2000, "resource.k8s.io/v1"
    selectors = [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]
    made = [_object(version, "DeviceClass", "gpu", spec={"selectors": selectors})]
    for i in range(500):
        devices = [{"name": f"gpu-{k}", "attributes": {"index": {"int": k}}} for k in range(8)]
        pool = {"name": f"n{i}", "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": f"n{i}", "pool": pool, "devices": devices}
        made.append(_object(version, "ResourceSlice", f"n{i}", spec=spec))
    wanted = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    made += [_object(version, "ResourceClaim", f"p{i}", True, spec=wanted) for i in range(count)]
    claims = ([{"name": "gpu", "resourceClaimName": f"p{i}"}] for i in range(count))
    return nodes(500), made, (plain_pod(f"p{i}", resourceClaims=each) for i, each in enumerate(claims))


_MOST_ALLOCATED = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}

WORKLOADS = {
    "template": Workload("One pod template", _template),
    "gangs": Workload("150 interleaved gangs of 20", _gangs),
    "distinct": Workload("No two pods alike", _distinct),
    "services": Workload("150 services", partial(_services, 0)),
    "crowded": Workload("150 services, 50,000 pods running", partial(_services, 50_000)),
    "mixed": Workload("300 Deployments with soft rules", _mixed),
    "gpu": Workload(
        "GPU trace", _gpu_trace, strategy="LeastStranded", peer_profile={"pluginConfig": [_MOST_ALLOCATED]}
    ),
    "jobset": Workload("500 leaders of JobSet's exclusive jobs", _exclusive_jobs),
    "preemption": Workload("500 preemptors", _preemption, calls="preempt"),
    "volumes": Workload("2,000 pods with bound claims", _volumes),
    "devices": Workload("2,000 one-device pods", _devices, calls="allocate"),
}
