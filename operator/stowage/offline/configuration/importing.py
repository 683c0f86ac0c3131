"""A kube-scheduler profile as the policy that decides as it does. What cannot be honoured is refused."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from stowage.model.policy import PolicySpec, Weights
from stowage.model.schema import problems
from stowage.offline.configuration import arguments
from stowage.offline.configuration import extension_points as points
from stowage.offline.configuration.codec import Configuration, OldConfiguration, Profile, Refused
from stowage.offline.configuration.extension_points import OLD_SPREADING, OLD_STRATEGIES, Running

Fields = dict[str, Any]


@dataclass(frozen=True)
class Imported:
    specs: dict[str, PolicySpec]
    """By the profile's own schedulerName."""
    notes: list[str]
    """Settings that have no effect, or not quite the same one."""


def import_configuration(configuration: Configuration) -> Imported:
    causes = [
        f"extenders[{index}]: Stowage calls no extender ({extender.get('urlPrefix', 'no urlPrefix')})"
        for index, extender in enumerate(configuration.extenders or ())
    ]
    imported = Imported({}, [])
    for profile in configuration.profiles:
        name = str(profile.scheduler_name)
        try:
            running = points.running(profile, configuration.api_version)
            imported.specs[name] = _spec(configuration, profile, running)
            imported.notes.extend(
                f"profile {name}: {note}" for note in _notes(configuration, profile, running)
            )
        except Refused as refusal:
            causes += [f"profile {name}: {cause}" for cause in refusal.args]
    if causes:
        raise Refused(*causes)
    return imported


def _spec(configuration: Configuration, profile: Profile, running: Running) -> PolicySpec:
    if causes := list(_unsupported(configuration.api_version, running)):
        raise Refused(*causes)
    fit = profile.arguments("NodeResourcesFit", arguments.OldFit)
    fields = {
        "weights": {name: running["score"].get(name, 0) for name in Weights.model_fields}
        | {"DynamicResources": running["score"].get("DynamicResources", 2)},
        "ignoredResources": fit.ignored_resources or None,
        "ignoredResourceGroups": fit.ignored_resource_groups or None,
        **profile.arguments("InterPodAffinity", arguments.OldInterPodAffinity).as_json(),
    }
    if isinstance(configuration, OldConfiguration):
        fields |= _old_fields(configuration, profile, running, fields["weights"])
    else:
        fields |= _fields(profile, running)
    try:
        return PolicySpec.model_validate(fields, by_alias=True, by_name=False)
    except ValidationError as error:
        raise Refused(*problems(error)) from None


def _unsupported(version: str, running: Running) -> Iterator[str]:
    """One cause for each plugin, however many extension points it is wrong at."""
    extra: dict[str, list[str]] = {name: [points.MULTI_POINT] for name in running[points.MULTI_POINT]}
    missing: dict[str, list[str]] = {}
    for point, defaults in points.DEFAULTS[version].items():
        for name in sorted(running[point].keys() - points.honoured(version, point)):
            extra.setdefault(name, []).append(point)
        for name in defaults:
            if (
                name not in running[point]
                and point not in ("preScore", "score")
                and name != "DefaultPreemption"
            ):
                missing.setdefault(name, []).append(point)
    for name, where in extra.items():
        yield f"{name} is enabled at {', '.join(where)}, where Stowage has no such plugin"
    for name, where in missing.items():
        yield f"{name} is disabled at {', '.join(where)}; Stowage can switch off only scorers and preemption"
    for name in points.NEED_PRE_SCORE.split():
        if name in running["score"] and name not in running["preScore"]:
            yield f"{name} is disabled at preScore, without which it cannot score; disable it at score too"


def _fields(profile: Profile, running: Running) -> Fields:
    strategy = profile.arguments("NodeResourcesFit", arguments.Fit).scoring_strategy
    balanced = profile.arguments("NodeResourcesBalancedAllocation", arguments.Resources).resources
    spread = profile.arguments("PodTopologySpread", arguments.Spread)
    volumes = profile.arguments("VolumeBinding", arguments.VolumeBinding)
    if strategy.type not in OLD_STRATEGIES.values():
        raise Refused(f"NodeResourcesFit: kube-scheduler has no scoring strategy {strategy.type!r}")
    if any(resource.weight != 1 for resource in balanced):
        raise Refused("NodeResourcesBalancedAllocation: a resource's weight must be 1")
    if volumes.shape:
        raise Refused("VolumeBinding: Stowage does not score storage capacity, so it cannot follow a shape")
    return {
        "scoringStrategy": _strategy(strategy.type, strategy.resources, strategy.requested_to_capacity_ratio),
        "balancedResources": [resource.name for resource in balanced],
        "addedAffinity": profile.arguments("NodeAffinity", arguments.NodeAffinity).added_affinity,
        "defaultSpreading": _spreading(spread.defaulting_type or "System", spread),
        "preemption": {"enabled": "DefaultPreemption" in running["postFilter"]},
        "volumeBindTimeoutSeconds": volumes.bind_timeout_seconds,
    }


def _strategy(kind: str, resources: list[arguments.Resource], ratio: arguments.Shape | None) -> Fields:
    # kube-scheduler counts a resource that is listed twice twice.
    weights = Counter[str]()
    for resource in resources:
        weights[resource.name] += resource.weight
    strategy: Fields = {"type": kind, "resources": [{"name": n, "weight": w} for n, w in weights.items()]}
    if ratio and kind == "RequestedToCapacityRatio":
        strategy["requestedToCapacityRatio"] = {"shape": [point.as_json() for point in ratio.shape or ()]}
    return strategy


def _spreading(kind: str, spread: arguments.OldSpread) -> Fields:
    # kube-scheduler replaces a default constraint's selector, so its matchLabelKeys never count.
    constraints = [
        constraint.model_dump(by_alias=True, exclude={"match_label_keys"})
        for constraint in spread.default_constraints or ()
    ]
    return {"type": kind, "constraints": constraints if constraints or kind == "List" else None}


def _old_fields(old: OldConfiguration, profile: Profile, running: Running, weights: Fields) -> Fields:
    scorers = running["score"]
    plugin, *others = [name for name in OLD_STRATEGIES if name in scorers] or ["NodeResourcesLeastAllocated"]
    if others:
        both = " and ".join([plugin, *others])
        raise Refused(f"{both} all score, and a policy has one strategy; leave only one enabled at score")
    if plugin == "RequestedToCapacityRatio":
        ratio = profile.arguments(plugin, arguments.OldRatio)
        strategy = _strategy(plugin, ratio.resources or arguments.CPU_AND_MEMORY, ratio)
    else:
        resources = profile.arguments(plugin, arguments.Resources).resources
        strategy = _strategy(OLD_STRATEGIES[plugin], resources, None)
    spread = profile.arguments("PodTopologySpread", arguments.OldSpread)
    implicit = OLD_SPREADING in scorers and not spread.default_constraints
    if implicit and scorers[OLD_SPREADING] != weights["PodTopologySpread"]:
        raise Refused(f"{OLD_SPREADING} and PodTopologySpread are one scorer now; give them the same weight")
    return {
        "scoringStrategy": strategy,
        "weights": weights | {"NodeResourcesFit": scorers.get(plugin, 0)},
        "balancedResources": [resource.name for resource in arguments.CPU_AND_MEMORY],
        "addedAffinity": _label_affinity(profile.arguments("NodeLabel", arguments.NodeLabel), running),
        "defaultSpreading": _spreading("System" if implicit else "List", spread),
        "preemption": {"enabled": not old.disable_preemption},
        "volumeBindTimeoutSeconds": old.bind_timeout_seconds,
    }


def _label_affinity(labels: arguments.NodeLabel, running: Running) -> Fields | None:
    affinity: Fields = {}
    required = _requirements(labels.present_labels, labels.absent_labels)
    if required and "NodeLabel" in running["filter"]:
        terms = [{"matchExpressions": required}]
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}
    preferred = _requirements(labels.present_labels_preference, labels.absent_labels_preference)
    if preferred and (weight := running["score"].get("NodeLabel")):
        if "NodeAffinity" not in running["score"]:
            raise Refused("NodeLabel's preferences are scored by NodeAffinity, which is disabled at score")
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [
            {"weight": min(weight, 100), "preference": {"matchExpressions": [one]}} for one in preferred
        ]
    return affinity or None


def _requirements(present: list[str] | None, absent: list[str] | None) -> list[Fields]:
    if both := set(present or ()) & set(absent or ()):
        raise Refused(f"NodeLabel: {', '.join(sorted(both))} cannot be both present and absent")
    return [
        {"key": key, "operator": operator}
        for operator, keys in (("Exists", present), ("DoesNotExist", absent))
        for key in keys or ()
    ]


def _notes(configuration: Configuration, profile: Profile, running: Running) -> Iterator[str]:
    version = configuration.api_version
    enabled = {name for plugins in running.values() for name in plugins}
    for config in profile.plugin_config or ():
        if config.name not in enabled:
            yield f"{config.name} is configured but not enabled, so its arguments have no effect"
        elif config.name not in arguments.TYPES[version]:
            yield f"{config.name} takes no arguments, so those given have no effect"
        elif config.args not in (arguments.Preemption(), arguments.DynamicResources()) and config.name in (
            "DefaultPreemption",
            "DynamicResources",
        ):
            yield f"the arguments of {config.name} bound kube-scheduler's own search, and are left out"
    disabled = {p.name for given in (profile.plugins or {}).values() if given for p in given.disabled or ()}
    for name in sorted(disabled - points.known(version) - {"*"}):
        yield f"{name} is not a default plugin of this version, so disabling it has no effect"
    sample = profile.percentage_of_nodes_to_score or configuration.percentage_of_nodes_to_score
    if sample and sample < 100:
        yield "percentageOfNodesToScore is left out: Stowage scores every node"
    if OLD_SPREADING in running["score"]:
        yield f"{OLD_SPREADING} becomes defaultSpreading, as it did in kube-scheduler; scores differ a little"
    if "NodeLabel" in running["score"]:
        yield "NodeLabel's preferences are scored with the pod's own, at the weight of NodeAffinity"
