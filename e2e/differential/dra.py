"""Builders of device classes, slices and claims, by hand and at random."""

from e2e.differential.generate import ZONE, maybe
from testbed import objects

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"
FABRIC = "fabric.example.com"
BINDING_CONDITIONS = {"bindingConditions": ["attached"], "bindingFailureConditions": ["failed"]}
_GATED = (
    "DeviceTaints",
    "PartitionableDevices",
    "ConsumableCapacity",
    "DeviceBindingConditions",
    "ExtendedResource",
)
GATES = {f"DRA{feature}": True for feature in _GATED}
"""The features that are behind a gate in 1.34, and on by default from 1.36."""


def cel(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name="gpu", *expressions, driver=DRIVER, **spec):
    spec["selectors"] = cel(f'device.driver == "{driver}"', *expressions)
    return {"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}


def device(name, attributes=None, capacity=None, **fields):
    """Attributes and capacities are plain values, or in their wire form."""
    kinds = {bool: "bool", int: "int", str: "string"}
    typed = {k: v if isinstance(v, dict) else {kinds[type(v)]: v} for k, v in (attributes or {}).items()}
    sized = {k: v if isinstance(v, dict) else {"value": v} for k, v in (capacity or {}).items()}
    return {"name": name, "attributes": typed, "capacity": sized, **fields}


def counters(**amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def resource_slice(pool, devices, *, name=None, driver=DRIVER, generation=1, slices=1, **spec):
    """`devices` may be a number. Unless `spec` says otherwise, they are on the node named like the pool."""
    if isinstance(devices, int):
        devices = [device(f"d{index}") for index in range(devices)]
    if not spec.keys() & {"nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"}:
        spec["nodeName"] = pool
    spec |= {"driver": driver, "devices": devices}
    spec["pool"] = {"name": pool, "generation": generation, "resourceSliceCount": slices}
    return {"apiVersion": API, "kind": "ResourceSlice", "metadata": {"name": name or pool}, "spec": spec}


def option(count=1, *expressions, of="gpu", **fields):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, "selectors": cel(*expressions), **amount, **fields}


def claim(name, *requests, **devices):
    """Each request, `r0` and so on, is an option or a list of them, `s0` and so on. By default, one GPU."""
    devices["requests"] = [
        {"name": f"r{index}", "exactly": each}
        if isinstance(each, dict)
        else {"name": f"r{index}", "firstAvailable": [{"name": f"s{i}", **it} for i, it in enumerate(each)]}
        for index, each in enumerate(requests or [option()])
    ]
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": API, "kind": "ResourceClaim", "metadata": metadata, "spec": {"devices": devices}}


def template(name, *requests):
    made = claim(name, *requests)
    return made | {"kind": "ResourceClaimTemplate", "spec": {"spec": made["spec"]}}


def selecting(key, *values, field="matchExpressions"):
    return {"nodeSelectorTerms": [{field: [{"key": key, "operator": "In", "values": list(values)}]}]}


def only_on(node):
    return selecting("metadata.name", node, field="matchFields")


def held(node, *devices, by=(), driver=DRIVER):
    """The status of a claim that has devices of a node's pool, and is reserved for pods with these UIDs."""
    results = [{"request": "r0", "driver": driver, "pool": node, "device": name} for name in devices]
    return {
        "allocation": {"devices": {"results": results}, "nodeSelector": only_on(node)},
        "reservedFor": [{"resource": "pods", "name": uid, "uid": uid} for uid in by],
    }


def user(name, *claims, source="resourceClaimName", **fields):
    """A pod whose container uses the claims, by default the one named like the pod."""
    uses = [{"name": f"c{index}", source: each} for index, each in enumerate(claims or [name])]
    made = objects.pod(name, resourceClaims=uses, **fields)
    made["spec"]["containers"][0]["resources"]["claims"] = [{"name": each["name"]} for each in uses]
    return made


def given(claim):
    """The claim's devices, each as `pool/device`."""
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [f"{each['pool']}/{each['device']}" for each in results]


def opaque(**parameters):
    return {"opaque": {"driver": DRIVER, "parameters": parameters}}


CLASSES = [
    device_class("gpu", config=[opaque(mode="plain")]),
    device_class("large", f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'),
    device_class("link", driver=FABRIC),
]
_OWN = f'device.attributes["{DRIVER}"]'
_EXPRESSIONS = [
    f'{_OWN}.model == "a"',
    f'{_OWN}.model in ["b", "c"]',
    f"{_OWN}.numa < 1",
    f"has({_OWN}.fast) && {_OWN}.fast",
    f"{_OWN}.?fast.orValue(true)",
    f'{_OWN}.firmware.isGreaterThan(semver("1.9.0"))',
    f"{_OWN}.firmware.major() == 1",
    f'device.capacity["{DRIVER}"].memory.isLessThan(quantity("50G"))',
    f'device.capacity["{DRIVER}"].memory == quantity("40960Mi")',
    '"vendor.example.org" in device.attributes && device.attributes["vendor.example.org"].root != "x"',
    'cel.bind(v, device.attributes["vendor.example.org"], !has(v.root) || v.root == "x")',
]
_ATTRIBUTES = [f"{DRIVER}/numa", f"{DRIVER}/model", f"{DRIVER}/firmware", "vendor.example.org/root"]


def random_gpus(rng, node, *, gated=False):
    """With `gated`, some have taints and others consume counters.

    kube-scheduler 1.34 does not give counters back when it passes over a device for a taint or a constraint,
    and then misses allocations. So no device has both, and these claims have no constraints.
    """
    devices = []
    for index in range(rng.randint(1, 6)):
        attributes = {
            "model": rng.choice("aabc"),
            rng.choice(["numa", f"{DRIVER}/numa"]): rng.randint(0, 1),
            "firmware": {"version": rng.choice(["1.2.0", "1.10.0", "2.0.0-rc.1"])},
            **maybe(rng, 0.5, fast=rng.random() < 0.5),
            **maybe(rng, 0.7, **{"vendor.example.org/root": rng.choice("xy")}),
        }
        devices.append(device(f"d{index}", attributes, {"memory": rng.choice(["16Gi", "40Gi", "80Gi"])}))
        if gated:
            consumed = [{"counterSet": "board", "counters": counters(slots=rng.randint(1, 3))}]
            taints = [{"key": rng.choice("pq"), "effect": "NoSchedule"}]
            devices[-1] |= rng.choice([{"consumesCounters": consumed}] * 3 + [{"taints": taints}, {}])
    shared = {"sharedCounters": [{"name": "board", "counters": counters(slots=4)}]} if gated else {}
    return resource_slice(node, devices, **shared)


def random_shareable(rng, node):
    """One device that claims may share. kube-scheduler 1.34.3 tries no second one once the first is full."""
    policies = [
        {},
        {"requestPolicy": {"default": "2Gi", "validValues": ["1Gi", "2Gi", "6Gi"]}},
        {"requestPolicy": {"default": "2Gi", "validRange": {"min": "2Gi", "max": "6Gi", "step": "2Gi"}}},
        {"requestPolicy": {"default": "1Gi", "validRange": {"min": "1Gi"}}},
    ]
    capacity = {"memory": {"value": "8Gi"} | rng.choice(policies)}
    return resource_slice(node, [device("shared", {}, capacity, allowMultipleAllocations=True)])


def random_share(rng, name):
    size = {"requests": {"memory": rng.choice(["500Mi", "2Gi", "2500Mi", "5Gi", "7Gi"])}}
    return claim(name, option(**maybe(rng, 0.8, capacity=size)))


def random_links(rng, pool):
    reach = rng.choice([{"allNodes": True}, *[{"nodeSelector": selecting(ZONE, rng.choice("abc"))}] * 3])
    return resource_slice(pool, rng.randint(1, 2), driver=FABRIC, **reach)


def _random_option(rng, gated, first):
    """kube-scheduler 1.34 mixes a later subrequest for `All` up with the first, so only a first asks that."""
    if rng.random() < 0.15:
        return option(rng.randint(1, 2), of="link")
    made = option(
        rng.choice([1, 1, 1, 1, 2, 2, 3, *["All"] * first]),
        *rng.sample(_EXPRESSIONS, rng.choice([0, 0, 1])),
        of=rng.choice(["gpu"] * 30 + ["large"] * 9 + ["missing"]),
    )
    return made | maybe(rng, 0.5 * gated, tolerations=[{"key": rng.choice("pq"), "operator": "Exists"}])


def random_claim(rng, name, *, gated=False):
    requests, names, counted = [], [], []
    for index in range(rng.choice([1, 1, 2])):
        options = [_random_option(rng, gated, place == 0) for place in range(rng.choice([1, 1, 2]))]
        names += [f"r{index}"] + [f"r{index}/s0", f"r{index}/s1"] * (len(options) - 1)
        counted += [f"r{index}"] * all("count" in each for each in options)
        admin = maybe(rng, 0.1 * (not gated), adminAccess=True)
        requests.append(options if len(options) > 1 else options[0] | admin)
    # With `All`, kube-scheduler takes an unmet constraint for an error, where Stowage tries other nodes.
    constraint = {"matchAttribute": rng.choice(_ATTRIBUTES), "requests": counted}
    config = [opaque(n=1), opaque(n=2) | {"requests": [rng.choice(names)]}]
    extras = maybe(rng, 0.4 * bool(counted and not gated), constraints=[constraint]) | maybe(
        rng, 0.5, config=config
    )
    return claim(name, *requests, **extras)
