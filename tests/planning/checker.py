"""Checks the JSON of `stowage plan` against the manifests, using none of the planner's code.

Each move is replayed as the cluster would see it: a new pod is judged by the scheduler's filters while the
old one still runs, and only then does the old one go. Room and spreading are also counted here, from the
manifests.
"""

from collections import Counter, defaultdict
from copy import deepcopy

from kubernetes.utils import parse_quantity

from benchmarks import saving
from testbed.kubelets import requests
from tests.core.rig import Rig
from tests.offline.manifests import ZONE, meta


def key_of(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def moved(objects, moves):
    after = deepcopy(objects)
    pods = {key_of(pod): pod for pod in saving.of_kind(after, "Pod")}
    for move in moves:
        pods[move["pod"]]["spec"]["nodeName"] = move["to"]
    return after


def check(objects, result):
    """Returns the objects as they are after the moves."""
    _replay(objects, result["moves"])
    after = moved(objects, result["moves"])
    _check_room(after)
    _check_services(objects, after)
    _check_claims(objects, after, result)
    return after


def _replay(objects, moves):
    rig = Rig(*(each for each in objects if each["kind"] != "DaemonSet"))
    for move in moves:
        old = rig.objects["Pod", move["pod"]]
        assert old["spec"]["nodeName"] == move["from"] != move["to"], move
        new = meta(old, name=f"{old['metadata']['name']}-new", uid=f"new-{move['pod']}")
        feasible = rig.verdict(new | {"spec": old["spec"] | {"nodeName": "", "schedulerName": "stowage"}})
        assert isinstance(feasible, dict), (move, feasible)
        assert move["to"] in feasible, move
        rig.put(new | {"spec": old["spec"] | {"nodeName": move["to"]}})
        rig.drop("Pod", move["pod"])


def _check_room(objects):
    used = defaultdict(Counter)
    for pod in saving.of_kind(objects, "Pod"):
        used[pod["spec"]["nodeName"]].update(requests(pod))
    for node in saving.of_kind(objects, "Node"):
        for resource, amount in used[node["metadata"]["name"]].items():
            assert amount <= 1000 * parse_quantity(node["status"]["allocatable"].get(resource, 0)), node


def _services(objects):
    found = defaultdict(list)
    for pod in saving.of_kind(objects, "Pod"):
        if not saving.is_daemon(pod):
            found[pod["metadata"]["labels"]["app"]].append(pod["spec"])
    return found


def _check_services(before, after):
    """What held today must hold afterwards, and what did not must be no worse."""
    labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in saving.of_kind(before, "Node")}

    def count(specs, key):
        return Counter(labels[spec["nodeName"]].get(key) for spec in specs)

    def skew(specs, key):
        selector = specs[0].get("nodeSelector", {}).items()
        domains = {each[key] for each in labels.values() if key in each and selector <= each.items()}
        counts = [count(specs, key)[domain] for domain in domains]
        return max(counts) - min(counts)

    today = _services(before)
    for app, new in _services(after).items():
        old = today[app]
        assert len(count(new, ZONE)) >= min(len(count(old, ZONE)), 2), f"{app} is left in one zone"
        old_hosts = count(old, "kubernetes.io/hostname")
        for host, replicas in count(new, "kubernetes.io/hostname").items():
            assert replicas <= max(len(new) // 2, 1, old_hosts[host]), f"{app} crowds {host}"
        for each in new[0].get("topologySpreadConstraints", ()):
            if each["whenUnsatisfiable"] == "DoNotSchedule":
                key = each["topologyKey"]
                assert skew(new, key) <= max(each["maxSkew"], skew(old, key)), f"{app} is skewed"


def _check_claims(before, after, result):
    def in_use(objects):
        return {spec["nodeName"] for specs in _services(objects).values() for spec in specs}

    pods = [move["pod"] for move in result["moves"]]
    assert len(set(pods)) == len(pods)
    assert not set(pods) & set(map(key_of, saving.immovable(before)))
    assert (
        set(result["freed"]) == in_use(before) - in_use(after) == {move["from"] for move in result["moves"]}
    )
    assert set(result["started"]) == in_use(after) - in_use(before)
    assert set(result["staying"]) == in_use(before) & in_use(after)
    assert abs(result["saving"]["hourly"] - (saving.bill(before) - saving.bill(after))) < 1e-5
