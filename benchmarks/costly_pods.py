"""Legal pods that are very costly to judge, and how long each keeps the engine from other pods."""

import gc
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from benchmarks.in_process import KINDS_BY_NAME, load
from benchmarks.report import note, table
from benchmarks.workloads import DRIVER, HOST, NODES, PREFERRED, REQUIRED, ZONE, nodes, plain_pod
from e2e.differential import dra, storage
from stowage.engine.effects import Decided, Fault, Unplaced
from stowage.engine.engine import Engine
from testbed import pod
from testbed.client import Object
from testbed.gangs import member


def numbered_nodes(count: int) -> list[Object]:
    made = nodes(count)
    for number, each in enumerate(made):
        each["metadata"]["labels"]["number"] = str(number)
        each["spec"]["taints"] = [{"key": "rack", "value": str(number % 500), "effect": "PreferNoSchedule"}]
    return made


def running_pods(count: int, node_count: int) -> Iterable[Object]:
    """Each has a label of its own, as those of StatefulSets and Indexed Jobs do."""
    for i in range(count):
        yield pod(f"r{i}", "1", labels={"app": f"a{i % 100}", "own": str(i)}, nodeName=f"n{i % node_count}")


def _term(key: str, operator: str, *values: str, topology: str = HOST, **scope: object) -> Object:
    expression = {"key": key, "operator": operator, **({"values": list(values)} if values else {})}
    selector = {"matchExpressions": [expression]}
    return {"labelSelector": selector, "topologyKey": topology, "namespaceSelector": {}, **scope}


def _terms(kind: str, terms: Iterable[Object], name: str = "costly", **spec: object) -> list[Object]:
    return [pod(name, "1", labels={"app": "costly"}, affinity={kind: {REQUIRED: list(terms)}}, **spec)]


def _not_in(count: int) -> Iterable[Object]:
    return (_term("app", "NotIn", f"x{i}") for i in range(count))


def other_namespaces(count: int) -> Iterable[Object]:
    for i in range(count):
        scope = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": [f"x{i}"]}]}
        yield _term("app", "Exists", namespaceSelector=scope)


def _node_rules(count: int, **spec: object) -> list[Object]:
    greater = [{"key": "number", "operator": "Gt", "values": [str(i % 1000)]} for i in range(count)]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": greater}]}}}
    return [pod("costly", "1", affinity=affinity, **spec)]


def _resources(count: int, **spec: object) -> list[Object]:
    return [pod("costly", resources={f"example.com/r{i}": 1 for i in range(count)}, **spec)]


def _spreading(count: int) -> list[Object]:
    constraints = [
        {"topologyKey": f"k{i}", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        | {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [f"x{i}"]}]}}
        for i in range(count)
    ]
    return [pod("costly", "1", topologySpreadConstraints=constraints)]


def _preferred(count: int, **spec: object) -> list[Object]:
    terms = [
        {"weight": 1 + i % 100, "podAffinityTerm": _term("app", "In", "plain", f"a{i}", topology=ZONE)}
        for i in range(count)
    ]
    return [pod("costly", "1", affinity={"podAffinity": {PREFERRED: terms}}, **spec)]


def daemon_pods(count: int, terms: int) -> Iterable[Object]:
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
    for i in range(count):
        made = pod(f"agent-{i}", "100m", scheduler="default-scheduler")
        made["metadata"]["ownerReferences"] = [owner]
        made["spec"]["affinity"] = {
            "nodeAffinity": {REQUIRED: dra.only_on(f"n{i}")},
            "podAntiAffinity": {REQUIRED: list(other_namespaces(terms))},
        }
        yield made


def gpu_slices(count: int) -> list[Object]:
    def gpus(name: str) -> list[Object]:
        return [dra.device(f"gpu-{k}", {"uuid": f"{name}-{k}"}) for k in range(8)]

    slices = (dra.resource_slice(f"n{i}", gpus(f"n{i}"), driver=DRIVER) for i in range(count))
    return [dra.device_class(driver=DRIVER), *slices]


def looping_claim(name: str = "costly") -> list[Object]:
    ten, uuid = list(range(10)), f'device.attributes["{DRIVER}"].uuid'
    loops = [f'{ten}.all(a, {ten}.all(b, {ten}.all(c, {uuid} + "{i}" != "")))' for i in range(32)]
    return [dra.claim(name, dra.option(1, *loops)), dra.user(name)]


def local_claims(count: int, node_count: int) -> Iterable[Object]:
    yield storage.storage_class("local", storage.STATIC)
    yield from (storage.volume(f"v{i}", "local", at={HOST: [f"n{i // 2}"]}) for i in range(2 * node_count))
    yield from (storage.claim(f"c{i}", "local") for i in range(count))
    yield pod("costly", volumes=storage.mounts(*(f"c{i}" for i in range(count))))


def _gang(size: int, **spec: object) -> list[Object]:
    return [member(f"m{i}" if i else "costly", "gang", size, gpus=0, **spec) for i in range(size)]


CASES: dict[str, Callable[[], Iterable[Object]]] = {
    "32 looping CEL selectors, 500 GPU nodes": lambda: [*gpu_slices(500), *looping_claim()],
    "500 `NotIn` affinity terms": lambda: _terms("podAffinity", _not_in(500)),
    "500 `NotIn` anti-affinity terms": lambda: _terms("podAntiAffinity", _not_in(500)),
    "The same on a preemptor": lambda: _terms("podAntiAffinity", _not_in(500), priority=9),
    "500 terms that select other namespaces": lambda: _terms("podAntiAffinity", other_namespaces(500)),
    "500 preferred terms": lambda: _preferred(500),
    "500 spreading constraints": lambda: _spreading(500),
    "2,000 extended resources": lambda: _resources(2000),
    "The same on a bound pod": lambda: _resources(2000, nodeName="n0"),
    "The same on another scheduler's pod": lambda: _resources(2000, scheduler="other"),
    "1,000 `Gt` expressions": lambda: _node_rules(1000),
    "10,000 on another scheduler's pod": lambda: _node_rules(10_000, scheduler="other"),
    "10,000 tolerations": lambda: [
        pod("costly", tolerations=[{"key": f"k{i}", "operator": "Exists"} for i in range(10_000)])
    ],
    "10,000 host ports": lambda: [
        pod("costly", containers=[{"name": "c", "ports": [{"hostPort": 1 + i} for i in range(10_000)]}])
    ],
    "A bound pod with 5,000 `NotIn` terms": lambda: _terms("podAntiAffinity", _not_in(5000), nodeName="n0"),
    "A bound pod with 5,000 preferred terms": lambda: _preferred(5000, nodeName="n0"),
    "A term with 100,000 values": lambda: _terms(
        "podAntiAffinity", [_term("own", "NotIn", *map(str, range(100_000)))]
    ),
    "2,000 claims for local volumes": lambda: local_claims(2000, NODES),
    "A gang of 5,000": lambda: _gang(5000),
    "A gang of 500 that preempts": lambda: _gang(500, cpu=64, priority=9),
    "A gang with 2,000 extended resources": lambda: _gang(
        4, containers=_resources(2000)[0]["spec"]["containers"]
    ),
    "A DaemonSet's 5,000 pending pods": lambda: daemon_pods(NODES, 0),
    "A DaemonSet's 50 pods with 500 terms": lambda: daemon_pods(50, 500),
}


class Outcome(NamedTuple):
    longest_ms: float
    """The most CPU that one call of the engine took."""
    seconds: float
    result: str
    others_ms: float
    """CPU for an ordinary pod afterwards."""


def measure(engine: Engine, objects: Iterable[Object]) -> Outcome:
    times, result = [], ""

    def timed(call: Callable, *arguments: object) -> object:
        began = time.process_time()
        returned = call(*arguments)
        times.append(time.process_time() - began)
        return returned

    def settle(objects: Iterable[Object]) -> None:
        nonlocal result
        for obj in objects:
            kind, text = KINDS_BY_NAME[obj["kind"]], msgspec.json.encode(obj)
            timed(lambda: engine.put(kind, kind.decode(text), 0))  # noqa: B023
        while engine.next_due(0) == 0:
            for effect in timed(engine.step, 0):
                if isinstance(effect, Fault):
                    raise effect.error
                if isinstance(effect, Decided | Unplaced) and effect.pod.name == "costly":
                    result = effect.reason if isinstance(effect, Unplaced) else "Placed"

    settle(objects)
    settle([plain_pod("first")])
    seconds = sum(times)
    settle(plain_pod(f"p{i}") for i in range(10))
    return Outcome(1000 * max(times), seconds, result, 100 * (sum(times) - seconds))


def costly_pods(cases: Iterable[str] = CASES) -> None:
    cluster, rows = [*numbered_nodes(NODES), *running_pods(20_000, NODES)], []
    for title in cases:
        engine = Engine()
        load(engine, cluster)
        objects = list(CASES[title]())
        gc.freeze()  # As the operator does once it has listed the cluster.
        rows.append([title, *measure(engine, objects)])
        note(str(rows[-1]))
        gc.unfreeze()
    header = "", "Longest step, ms", "CPU in all, s", "Outcome", "An ordinary pod afterwards, ms"
    table("Costly pods beside 5,000 nodes and 20,000 pods, in process", header, rows)
