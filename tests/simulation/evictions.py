"""Checks each eviction against the objects that the leader had seen. No code of the product is used."""

from tests.simulation import rules
from tests.simulation.server import merged


def _priority(pod):
    return pod["spec"].get("priority", 0)


def _on(pod, node):
    return merged(pod, {"spec": {"nodeName": node}})


def wrong_choice(objects, preemptor, node, victims, assumed, nominated):
    """What is wrong with these victims, if anything. `assumed` and `nominated` give pods' nodes by name."""
    pods = objects["Pod"] | {name: _on(objects["Pod"][name], where) for name, where in assumed.items()}
    pod = pods[preemptor]
    for name in victims:
        if pods[name]["spec"].get("nodeName") != node:
            return f"victim {name} is not on {node}"
        if _priority(pods[name]) >= _priority(pod):
            return f"victim {name} does not rank below {preemptor}"
    # Terminating pods that it outranks will leave, and pods that it does not outrank will get their room.
    staying = {
        name: other
        for name, other in pods.items()
        if not (
            other["spec"].get("nodeName") == node
            and "deletionTimestamp" in other["metadata"]
            and _priority(other) < _priority(pod)
        )
    }
    coming = {
        name: _on(pods[name], where)
        for name, where in nominated.items()
        if name != preemptor and _priority(pods[name]) >= _priority(pod)
    }
    coming_here = {name: other for name, other in coming.items() if other["spec"]["nodeName"] == node}
    for name in victims:
        others_gone = {each: other for each, other in staying.items() if each == name or each not in victims}
        futures = others_gone, others_gone | coming_here, others_gone | coming
        if not any(rules.objection(objects | {"Pod": future}, pod, node) for future in futures):
            return f"victim {name} is not needed: {preemptor} fits {node} beside it"
    return None


def wrong_deletion(objects, name, uid, chosen):
    """What is wrong with deleting that pod, if anything. `chosen` has the UIDs of all victims so far."""
    if uid not in chosen:
        return f"{name} is deleted, and is nobody's victim"
    pod = objects["Pod"].get(name)
    if pod and pod["metadata"]["uid"] == uid and "nodeName" not in pod["spec"]:
        return f"victim {name} is deleted while it is not bound"
    return None
