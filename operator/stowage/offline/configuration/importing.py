"""A kube-scheduler profile as the policy that decides as it does. What cannot be honoured is refused.

Scorers become `weights`: a disabled one gets 0, and an enabled one with no weight gets 1, as in
kube-scheduler. The arguments of each plugin become the fields of the policy that have the same meaning. The
old plugins for resources become `scoringStrategy`, with their weight as that of NodeResourcesFit.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from stowage.model import durations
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
        "weights": {name: running["score"].get(name, 0) for name in Weights.model_fields},
        "ignoredResources": fit.ignored_resources or None,
        "ignoredResourceGroups": fit.ignored_resource_groups or None,
        **profile.arguments("InterPodAffinity", arguments.OldInterPodAffinity).as_json(),
    }
    if configuration.api_version != arguments.V1:
        # These versions had no device claims, so the file says nothing of them and the default applies.
        del fields["weights"]["DynamicResources"]
    fields["scoringStrategy"], fields["weights"]["NodeResourcesFit"] = _scoring(profile, running["score"])
    fields["addedAffinity"] = _added_affinity(profile, running)
    if isinstance(configuration, OldConfiguration):
        fields |= _old_fields(configuration, profile, running)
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
    balanced = profile.arguments("NodeResourcesBalancedAllocation", arguments.Resources).resources
    spread = profile.arguments("PodTopologySpread", arguments.Spread)
    volumes = profile.arguments("VolumeBinding", arguments.VolumeBinding)
    if any(resource.weight != 1 for resource in balanced):
        raise Refused("NodeResourcesBalancedAllocation: a resource's weight must be 1")
    return {
        "balancedResources": [resource.name for resource in balanced],
        "defaultSpreading": _spreading(spread.defaulting_type or "System", spread),
        "preemption": {"enabled": "DefaultPreemption" in running["postFilter"]},
        "volumeBindTimeoutSeconds": volumes.bind_timeout_seconds,
        "volumeCapacityShape": [point.as_json() for point in volumes.shape or ()] or None,
        "deviceBindingTimeoutSeconds": _binding_timeout(profile),
    }


def _binding_timeout(profile: Profile) -> int | None:
    stated = profile.arguments("DynamicResources", arguments.DynamicResources).binding_timeout
    if stated is None:
        return None
    try:
        return durations.seconds(TypeAdapter(durations.Duration).validate_python(stated))
    except ValidationError as error:
        raise Refused(*problems(error, "DynamicResources: bindingTimeout")) from None


def _scoring(profile: Profile, scorers: dict[str, int]) -> tuple[Fields, int]:
    """The strategy and its weight. Up to v1beta1, each strategy was a plugin of its own."""
    enabled = [name for name in ("NodeResourcesFit", *OLD_STRATEGIES) if name in scorers]
    if len(enabled) > 1:
        both = " and ".join(enabled)
        raise Refused(f"{both} all score, and a policy has one strategy; leave only one enabled at score")
    plugin = enabled[0] if enabled else "NodeResourcesFit"
    if plugin == "NodeResourcesFit":
        stated = profile.arguments(plugin, arguments.Fit).scoring_strategy
        if stated.type not in OLD_STRATEGIES.values():
            raise Refused(f"NodeResourcesFit: kube-scheduler has no scoring strategy {stated.type!r}")
        strategy = _strategy(stated.type, stated.resources, stated.requested_to_capacity_ratio)
    elif plugin == "RequestedToCapacityRatio":
        ratio = profile.arguments(plugin, arguments.OldRatio)
        strategy = _strategy(plugin, ratio.resources or arguments.CPU_AND_MEMORY, ratio)
    else:
        resources = profile.arguments(plugin, arguments.Resources).resources
        strategy = _strategy(OLD_STRATEGIES[plugin], resources, None)
    return strategy, scorers.get(plugin, 0)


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


def _old_fields(old: OldConfiguration, profile: Profile, running: Running) -> Fields:
    scorers = running["score"]
    spread = profile.arguments("PodTopologySpread", arguments.OldSpread)
    implicit = OLD_SPREADING in scorers and not spread.default_constraints
    if implicit and scorers[OLD_SPREADING] != scorers.get("PodTopologySpread", 0):
        raise Refused(f"{OLD_SPREADING} and PodTopologySpread are one scorer now; give them the same weight")
    return {
        "balancedResources": [resource.name for resource in arguments.CPU_AND_MEMORY],
        "defaultSpreading": _spreading("System" if implicit else "List", spread),
        "preemption": {"enabled": not old.disable_preemption},
        "volumeBindTimeoutSeconds": old.bind_timeout_seconds,
    }


def _added_affinity(profile: Profile, running: Running) -> Fields | None:
    added = profile.arguments("NodeAffinity", arguments.NodeAffinity).added_affinity
    from_labels = _label_affinity(profile.arguments("NodeLabel", arguments.NodeLabel), running)
    if added and from_labels:
        raise Refused("NodeLabel and NodeAffinity both add affinity; state it all in addedAffinity")
    return from_labels or added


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


def _limits_the_search(args: object) -> bool:
    if isinstance(args, arguments.DynamicResources):
        return args.filter_timeout != arguments.DynamicResources().filter_timeout
    return isinstance(args, arguments.Preemption) and args != arguments.Preemption()


def _notes(configuration: Configuration, profile: Profile, running: Running) -> Iterator[str]:
    version = configuration.api_version
    enabled = {name for plugins in running.values() for name in plugins}
    for config in profile.plugin_config or ():
        if config.name not in enabled:
            yield f"{config.name} is configured but not enabled, so its arguments have no effect"
        elif config.name not in arguments.TYPES[version]:
            yield f"{config.name} takes no arguments, so those given have no effect"
        elif _limits_the_search(config.args):
            yield f"the arguments of {config.name} that bound kube-scheduler's own search are left out"
    if gang_plugins := [name for name in points.GANG_PLUGINS if name in enabled]:
        yield f"Stowage places gangs by its own rules, in place of {', '.join(gang_plugins)}"
    fit = profile.arguments("NodeResourcesFit", arguments.Fit)
    if (
        "NodeResourcesFit" not in running["score"]
        and fit.scoring_strategy != arguments.Fit().scoring_strategy
    ):
        yield "NodeResourcesFit is not enabled at score, so its scoringStrategy has no effect"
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
