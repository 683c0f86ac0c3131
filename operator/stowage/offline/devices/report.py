"""A pod on a node, for `explain`: its devices, its footprint line by line, and what the node will enforce."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from stowage.model.demand import Containers, container_requests
from stowage.model.pod import Pod, PodObject
from stowage.model.pod_claims import ClaimCost
from stowage.model.quantity import Amounts, amounts, spell, whole
from stowage.offline.devices.enforcement import Cgroup, Enforcement, PodWithLimits
from stowage.plugins.devices.grants import Grant, claims_on, costs_of_grants, grants_on
from stowage.plugins.devices.writes import COSTS_FIELD, result_json
from stowage.state.cluster import Cluster

Json = dict[str, Any]


class Report(NamedTuple):
    data: Json
    lines: list[str]


def report(cluster: Cluster, pod: Pod, pod_json: bytes | msgspec.Raw, node_name: str) -> Report:
    """The pod is bound to the node, or is pending and has passed the filters there."""
    if pod.node_name:
        grants = _held(cluster, pod)
    else:
        row = cluster.nodes.rows[node_name]
        grants = grants_on(cluster, claims_on(cluster, pod, row), row)
        pod = pod.paying(costs_of_grants(cluster.devices, grants))
    costs, node = pod.claims.costs if pod.claims else (), cluster.nodes.get(node_name)
    limits = msgspec.json.decode(pod_json, type=PodWithLimits)
    data = {
        "devices": [
            {"claim": grant.claim.name, **result_json(result)}
            for grant in grants
            for result in grant.allocation.results
        ],
        "footprint": _footprint(pod, msgspec.json.decode(pod_json, type=PodObject), costs),
        COSTS_FIELD: [cost.as_json() for cost in costs],
        "enforcement": _enforcement(Enforcement(limits, costs, node.memory_capacity if node else 0)),
    }
    return Report(data, list(_lines(data, node_name)))


def _held(cluster: Cluster, pod: Pod) -> list[Grant]:
    claims = map(cluster.devices.tracker.claims.get, pod.claim_keys())
    return [Grant(claim, (), claim.allocation) for claim in claims if claim and claim.allocation]


def _spelled(values: Mapping[str, int | None]) -> dict[str, str | None]:
    return {name: None if amount is None else spell(name, amount) for name, amount in sorted(values.items())}


def _parts(wire: PodObject, costs: tuple[ClaimCost, ...]) -> Iterator[tuple[Json, Amounts]]:
    spec = wire.spec
    containers = Containers(spec.containers, spec.init_containers, None, {}, (), resize_infeasible=False)
    yield {"source": "containers"}, container_requests(containers)
    for claim, users, takes in costs:
        shares = {
            "mapping": {it.resource: it.mapped for it in takes},
            "overheadPerPod": {it.resource: it.per_pod for it in takes},
            "overheadPerContainer": {it.resource: it.per_container * len(users) for it in takes},
        }
        for source, share in shares.items():
            label = {"source": source, "claim": claim, "containers": list(users)}
            yield label, {name: whole(name, amount) for name, amount in share.items()}


def _footprint(pod: Pod, wire: PodObject, costs: tuple[ClaimCost, ...]) -> Json:
    """The lines add up to the total."""
    parts = list(_parts(wire, costs))

    def short_of(target: Amounts) -> Amounts:
        return {name: amount - sum(part.get(name, 0) for _, part in parts) for name, amount in target.items()}

    total = {name: amount for name, amount in pod.demand.requests.items() if name != "pods"}
    parts.append(
        (
            {"source": "podLevelRequest"},
            short_of(amounts(wire.spec.resources.requests if wire.spec.resources else {})),
        )
    )
    parts.append(({"source": "podOverhead"}, amounts(wire.spec.overhead)))
    parts.append(({"source": "resize"}, short_of(total)))
    kept = [(label, {name: amount for name, amount in part.items() if amount}) for label, part in parts]
    return {
        "lines": [label | {"amounts": _spelled(part)} for label, part in kept if part],
        "total": _spelled(total),
    }


def _cgroup(cgroup: Cgroup) -> Json:
    return {"requests": _spelled({"cpu": cgroup.cpu_request}), "limits": _spelled(cgroup.limits)}


def _enforcement(figures: Enforcement) -> Json:
    return {
        "qosClass": figures.qos_class,
        "allocatedResources": _spelled(figures.allocated()),
        "podCgroup": _cgroup(figures.pod_cgroup()),
        "containers": [
            {
                "name": each.name,
                **_cgroup(each.cgroup),
                "allocatedResources": _spelled(each.allocated),
                "oomMemoryRequest": _spelled({"memory": each.oom_memory_request})["memory"],
                "oomScoreAdj": each.oom_score_adj,
            }
            for each in figures.containers()
        ],
    }


_SOURCES = {
    "containers": "containers",
    "mapping": "claim {claim}, mapped",
    "overheadPerPod": "claim {claim}, overhead for the pod",
    "overheadPerContainer": "claim {claim}, overhead for {users}",
    "podLevelRequest": "rest of the pod-level request",
    "podOverhead": "pod overhead",
    "resize": "resize under way",
}


def _listed(values: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name} {amount or 'unlimited'}" for name, amount in values.items()) or "nothing"


def _aligned(heading: str, rows: list[tuple[str, str]]) -> Iterator[str]:
    yield heading
    width = max(len(label) for label, _ in rows)
    yield from (f"  {label:<{width}}  {text}" for label, text in rows)


def _device_line(device: Json) -> tuple[str, str]:
    text = "{driver}/{pool}/{device}".format_map(device)
    if "consumedCapacity" in device:
        text += f" ({_listed(device['consumedCapacity'])})"
    return "claim {claim}, request {request}".format_map(device), text + " (admin access)" * (
        "adminAccess" in device
    )


def _cgroup_text(cgroup: Json) -> str:
    return f"cpu request {cgroup['requests']['cpu'] or 'minimum'}; limits {_listed(cgroup['limits'])}"


def _lines(data: Json, node_name: str) -> Iterator[str]:
    footprint, enforced = data["footprint"], data["enforcement"]
    if data["devices"]:
        yield from _aligned("Devices:", [_device_line(device) for device in data["devices"]])
    rows = [
        (
            _SOURCES[it["source"]].format(users=", ".join(it.get("containers", ())), **it),
            _listed(it["amounts"]),
        )
        for it in footprint["lines"]
    ]
    yield from _aligned(f"Footprint on {node_name}:", [*rows, ("total", _listed(footprint["total"]))])
    rows = [("QoS class", enforced["qosClass"]), ("pod", _cgroup_text(enforced["podCgroup"]))]
    for each in enforced["containers"]:
        rows.append((f"container {each['name']}", f"{_cgroup_text(each)}; OOM score {each['oomScoreAdj']}"))
    yield from _aligned("The node will enforce:", rows)
