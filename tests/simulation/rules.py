"""Kubernetes' hard rules over plain objects, one pod and node at a time. No code of the product is used.

`objects` maps each kind to its objects by name. Only the forms that `world.py` makes are understood.
"""

from e2e.differential import dra
from e2e.differential.generate import HOST, REQUIRED, ZONE

HOLD = "status-taint.cluster-autoscaler.kubernetes.io/stowage-hold"


def claims(pod):
    for volume in pod["spec"].get("volumes", ()):
        yield "PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"]
    for claim in pod["spec"].get("resourceClaims", ()):
        yield "ResourceClaim", claim["resourceClaimName"]


def _terms(pod, field):
    return pod["spec"]["affinity"].get(field, {}).get(REQUIRED, ())


def _millicores(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].removesuffix("m"))


def _selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()


def _repelling(pod, other):
    """The topology keys by which the two must be kept apart."""
    pairs = (pod, other), (other, pod)
    return {
        term["topologyKey"] for a, b in pairs for term in _terms(a, "podAntiAffinity") if _selects(term, b)
    }


def _wanted(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()


def hold_of(node):
    """The value of Stowage's taint on the node, if it has that."""
    return next((each["value"] for each in node["spec"].get("taints", ()) if each["key"] == HOLD), None)


def _repels(node, pod):
    """Stowage's own pods pass the taint with which it keeps a node's room for them."""
    taints = [each for each in node["spec"].get("taints", ()) if each["effect"] == "NoSchedule"]
    if pod["spec"]["schedulerName"] != "rival":
        taints = [each for each in taints if each["key"] != HOLD or each["value"] == "emptying"]
    return bool(taints or node["spec"].get("unschedulable")) and "tolerations" not in pod["spec"]


def crowding(pod, cpus, neighbours):
    """What the pods on one node rule out. No lag of a watch excuses a lone scheduler from these."""
    if sum(map(_millicores, [pod, *neighbours])) > 1000 * cpus or len(neighbours) >= 4:
        return "overcommitted"
    if "ports" in pod["spec"]["containers"][0] and any(
        "ports" in other["spec"]["containers"][0] for other in neighbours
    ):
        return "host port taken"
    if any(HOST in _repelling(pod, other) for other in neighbours):
        return "anti-affinity"
    return None


def on_node(objects, name):
    return [pod for pod in objects["Pod"].values() if pod["spec"].get("nodeName") == name]


def objection(objects, pod, name):
    """Why the pod, its claims aside, may not go to that node, if there is a reason."""
    nodes = objects["Node"]
    if name not in nodes:
        return "no such node"
    node = nodes[name]
    if _repels(node, pod):
        return "tainted or cordoned"
    if not _wanted(pod, node):
        return "node selector"
    crowded = crowding(pod, int(node["status"]["allocatable"]["cpu"]), on_node(objects, name))
    return crowded or _topology(objects, pod, node["metadata"]["labels"][ZONE])


def _topology(objects, pod, zone):
    zones = {name: node["metadata"]["labels"][ZONE] for name, node in objects["Node"].items()}
    placed = [(other, name) for name in zones for other in on_node(objects, name)]
    if any(zones[name] == zone and ZONE in _repelling(pod, other) for other, name in placed):
        return "anti-affinity"
    for term in _terms(pod, "podAffinity"):
        homes = {zones[name] for other, name in placed if _selects(term, other)}
        if zone not in homes and (homes or not _selects(term, pod)):
            return "affinity"
    for term in pod["spec"].get("topologySpreadConstraints", ()):
        eligible = {name for name, node in objects["Node"].items() if _wanted(pod, node)}
        counts = {zones[name]: 0 for name in eligible}
        for other, name in placed:
            if name in eligible and _selects(term, other) and "deletionTimestamp" not in other["metadata"]:
                counts[zones[name]] += 1
        if counts[zone] + _selects(term, pod) - min(counts.values()) > term["maxSkew"]:
            return "skew"
    return None


def volumes_of(objects, claim):
    """The names of the volumes that have been given to the claim."""
    volumes, uid = objects["PersistentVolume"].items(), claim["metadata"]["uid"]
    return [name for name, volume in volumes if volume["spec"].get("claimRef", {}).get("uid") == uid]


def _reaches(volume, labels):
    (wanted,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"]
    return labels[wanted["key"]] in wanted["values"]


def devices_given(objects):
    return [device for claim in objects["ResourceClaim"].values() for device in dra.given(claim)]


def has(objects, pod, kind, claim, labels):
    """Whether the claim is ready for the pod on a node with these labels."""
    if kind == "PersistentVolumeClaim":
        volume = objects["PersistentVolume"].get(claim["spec"].get("volumeName"))
        return volume is not None and _reaches(volume, labels)
    users = [user["uid"] for user in claim.get("status", {}).get("reservedFor", ())]
    return pod["metadata"]["uid"] in users and _pools(claim) == {labels[HOST]}


def _pools(claim):
    return {device.partition("/")[0] for device in dra.given(claim)}


def _could_have(objects, pod, kind, claim, labels):
    name = labels[HOST]
    if kind == "ResourceClaim":
        if _pools(claim):
            return _pools(claim) == {name}
        taken = sum(device.startswith(f"{name}/") for device in devices_given(objects))
        count = claim["spec"]["devices"]["requests"][0]["exactly"]["count"]
        return name in objects["ResourceSlice"] and taken + count <= 2
    if "volumeName" in claim["spec"]:
        return has(objects, pod, kind, claim, labels)
    free = (volume for volume in objects["PersistentVolume"].values() if "claimRef" not in volume["spec"])
    return claim["spec"]["storageClassName"] == "made" or any(_reaches(volume, labels) for volume in free)


def fits(objects, pod, name):
    labels = objects["Node"][name]["metadata"]["labels"]
    return not objection(objects, pod, name) and all(
        _could_have(objects, pod, kind, objects[kind][claim], labels) for kind, claim in claims(pod)
    )
