"""Policies as a v1 configuration that kube-scheduler starts with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from stowage.model.policy import PolicySpec, Weights
from stowage.offline.configuration.arguments import V1
from stowage.offline.configuration.codec import KIND, Configuration, decode
from stowage.offline.configuration.extension_points import DEFAULTS
from stowage.plugins.settings import packs, packs_by_cost, resolve

# Under kube-scheduler's default Lease, a second instance would wait for the cluster's own for ever.
LEASE = "second-scheduler"
_OURS_ALONE = {"consolidation", "gangs", "prices"}
_BEHIND_GATES = {
    "volumeCapacityShape": "the shape of VolumeBinding",
    "deviceBindingTimeoutSeconds": "the bindingTimeout of DynamicResources",
}


@dataclass(frozen=True)
class Exported:
    configuration: Configuration
    notes: list[str]
    """What kube-scheduler cannot express."""


def export_policies(specs: Mapping[str, PolicySpec]) -> Exported:
    in_force = {name: resolve(spec) for name, spec in specs.items()}
    document = {
        "apiVersion": V1,
        "kind": KIND,
        "leaderElection": {"resourceName": LEASE},
        "percentageOfNodesToScore": 100,
        "profiles": [_profile(name, spec.as_json()) for name, spec in in_force.items()],
    }
    notes = [f"policy {name}: {note}" for name, spec in specs.items() for note in _notes(spec)]
    return Exported(decode(document), notes)


def _profile(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    weights = {
        plugin: weight for plugin, weight in spec["weights"].items() if plugin in DEFAULTS[V1]["score"]
    }
    enabled = {plugin: {"name": plugin, "weight": weight} for plugin, weight in weights.items() if weight}
    disabled = [{"name": plugin} for plugin, weight in weights.items() if not weight]
    # Kubernetes 1.34 refuses DynamicResources at score, where it does not run yet. Every release takes it
    # here.
    devices = enabled.pop("DynamicResources", None)
    plugins: dict[str, Any] = {"multiPoint": {"enabled": [devices]}} if devices else {}
    plugins["score"] = {"enabled": list(enabled.values()) or None, "disabled": disabled or None}
    if not spec["preemption"]["enabled"]:
        plugins["postFilter"] = {"disabled": [{"name": "DefaultPreemption"}]}
    configs = [
        {"name": plugin, "args": args}
        for plugin, args in _arguments(spec).items()
        if any(value is not None for value in args.values())
    ]
    return {"schedulerName": name, "plugins": plugins, "pluginConfig": configs}


def _arguments(spec: dict[str, Any]) -> dict[str, dict[str, Any]]:
    strategy, spreading = spec["scoringStrategy"], spec["defaultSpreading"]
    if strategy["type"] != "RequestedToCapacityRatio":
        kind = "MostAllocated" if strategy["type"] == "LeastStranded" else strategy["type"]
        strategy = {"type": kind, "resources": strategy["resources"]}
    return {
        "NodeResourcesFit": {
            "scoringStrategy": strategy,
            "ignoredResources": spec.get("ignoredResources") or None,
            "ignoredResourceGroups": spec.get("ignoredResourceGroups") or None,
        },
        "NodeResourcesBalancedAllocation": {
            "resources": [{"name": name} for name in spec["balancedResources"]]
        },
        "NodeAffinity": {"addedAffinity": spec.get("addedAffinity") or None},
        "InterPodAffinity": {
            "hardPodAffinityWeight": spec["hardPodAffinityWeight"],
            "ignorePreferredTermsOfExistingPods": spec["ignorePreferredTermsOfExistingPods"],
        },
        "PodTopologySpread": {
            "defaultingType": spreading["type"],
            "defaultConstraints": spreading.get("constraints") if spreading["type"] == "List" else None,
        },
        "VolumeBinding": {"bindTimeoutSeconds": spec["volumeBindTimeoutSeconds"]},
    }


def _notes(spec: PolicySpec) -> Iterator[str]:
    weights = resolve(spec).weights or Weights()
    if spec.scoring_strategy.type == "LeastStranded":
        yield "kube-scheduler has no LeastStranded; MostAllocated, the nearest, stands in for it"
    if packs(spec.scoring_strategy) and not spec.default_spreading and weights.PodTopologySpread:
        yield "kube-scheduler's spreading over zones avoids nodes with no zone label, and Stowage's does not"
    if packs_by_cost(spec):
        yield "kube-scheduler ranks nodes by how full they are, and not by what they cost"
    if weights.ReplicaSpread:
        yield "kube-scheduler has no ReplicaSpread, so a service's replicas may all land on one node"
    if weights.NodePreferAvoidPods:
        yield "kube-scheduler has no NodePreferAvoidPods, so nodes' preferAvoidPods annotations are not read"
    stated = spec.as_json()
    for field in sorted(stated.keys() & _OURS_ALONE):
        yield f"kube-scheduler has nothing like {field}, so it is left out"
    for field in sorted(stated.keys() & _BEHIND_GATES.keys()):
        yield f"{field} is left out, since 1.34 refuses it by default. It is {_BEHIND_GATES[field]}"
