"""Which plugins a profile runs at each extension point, merged with the defaults as kube-scheduler does.

The defaults are those of default_plugins.go, in each version's folder under pkg/scheduler/apis/config.
"""

from collections import Counter

from stowage.offline.configuration.arguments import V1, V1ALPHA2, V1BETA1, V1BETA2, V1BETA3
from stowage.offline.configuration.codec import PluginSet, Profile, Refused

Running = dict[str, dict[str, int]]
"""Extension point to plugin to weight."""

MULTI_POINT = "multiPoint"
OLD_SPREADING = "DefaultPodTopologySpread"
OLD_VOLUME_LIMITS = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
GANG_PLUGINS = ("GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount")
"""Kubernetes 1.35 and later add these behind feature gates. Stowage always schedules PodGroups."""
OLD_STRATEGIES = {
    "NodeResourcesLeastAllocated": "LeastAllocated",
    "NodeResourcesMostAllocated": "MostAllocated",
    "RequestedToCapacityRatio": "RequestedToCapacityRatio",
}


def _plugins(names: str = "", **weights: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), 1) | weights


_STATEFUL = "NodeResourcesFit NodePorts PodTopologySpread InterPodAffinity"
_VOLUMES = "VolumeRestrictions NodeVolumeLimits VolumeBinding VolumeZone"
_FILTERS = f"NodeUnschedulable NodeName TaintToleration NodeAffinity {_STATEFUL} {_VOLUMES}"
NEED_PRE_SCORE = "TaintToleration PodTopologySpread InterPodAffinity"

_BETA_SCORERS = f"{NEED_PRE_SCORE} NodeAffinity ImageLocality NodeResourcesBalancedAllocation"
_BETA: Running = {
    "preEnqueue": {},
    "queueSort": _plugins("PrioritySort"),
    "preFilter": _plugins(f"NodeAffinity {_STATEFUL} VolumeBinding"),
    "filter": _plugins(_FILTERS),
    "postFilter": _plugins("DefaultPreemption"),
    "preScore": _plugins(f"{NEED_PRE_SCORE} NodeAffinity"),
    "reserve": _plugins("VolumeBinding"),
    "permit": {},
    "preBind": _plugins("VolumeBinding"),
    "bind": _plugins("DefaultBinder"),
    "postBind": {},
}
"""All that the three beta versions share, which is everything but their scorers."""

DEFAULTS: dict[str, Running] = {
    V1: {
        "preEnqueue": _plugins("SchedulingGates DynamicResources DefaultPreemption"),
        "queueSort": _plugins("PrioritySort"),
        "preFilter": _plugins(f"NodeAffinity {_STATEFUL} {_VOLUMES} DynamicResources"),
        "filter": _plugins(f"{_FILTERS} DynamicResources"),
        "postFilter": _plugins("DynamicResources DefaultPreemption"),
        "preScore": _plugins(
            f"{NEED_PRE_SCORE} NodeAffinity NodeResourcesFit NodeResourcesBalancedAllocation VolumeBinding"
        ),
        "score": _plugins(
            "NodeResourcesFit NodeResourcesBalancedAllocation ImageLocality VolumeBinding",
            TaintToleration=3,
            NodeAffinity=2,
            PodTopologySpread=2,
            InterPodAffinity=2,
            DynamicResources=2,  # It scores from Kubernetes 1.35.
        ),
        "reserve": _plugins("VolumeBinding DynamicResources"),
        "permit": {},
        "preBind": _plugins("VolumeBinding DynamicResources"),
        "bind": _plugins("DefaultBinder"),
        "postBind": {},
        "placementGenerate": {},
        "placementScore": {},
        "podGroupPostFilter": {},
    },
    V1BETA3: {
        **_BETA,
        "score": _plugins(
            f"{_BETA_SCORERS} NodeResourcesFit",
            TaintToleration=3,
            NodeAffinity=2,
            PodTopologySpread=2,
            InterPodAffinity=2,
        ),
    },
    V1BETA2: {**_BETA, "score": _plugins(f"{_BETA_SCORERS} NodeResourcesFit", PodTopologySpread=2)},
    V1BETA1: {
        **_BETA,
        "score": _plugins(
            f"{_BETA_SCORERS} NodeResourcesLeastAllocated", PodTopologySpread=2, NodePreferAvoidPods=10000
        ),
    },
    V1ALPHA2: {
        "queueSort": _plugins("PrioritySort"),
        "preFilter": _plugins(_STATEFUL),
        "filter": _plugins(_FILTERS),
        "preScore": _plugins(f"{NEED_PRE_SCORE} {OLD_SPREADING}"),
        "score": _plugins(
            f"{NEED_PRE_SCORE} {OLD_SPREADING} NodeAffinity ImageLocality"
            " NodeResourcesLeastAllocated NodeResourcesBalancedAllocation",
            NodePreferAvoidPods=10000,
        ),
        "reserve": {},
        "permit": {},
        "preBind": {},
        "bind": _plugins("DefaultBinder"),
        "postBind": {},
        "unreserve": {},
    },
}

_BETA_OPTIONAL = {
    "preEnqueue": ("SchedulingGates",),
    "preFilter": (*_VOLUMES.split(), *OLD_VOLUME_LIMITS),
    "filter": OLD_VOLUME_LIMITS,
    "preScore": ("NodeResourcesFit", "NodeResourcesBalancedAllocation"),
    "score": ("VolumeBinding",),
}

# What a profile may enable beyond the defaults and still be honoured. That includes the defaults of
# earlier and later releases, because a configuration that kube-scheduler has written out lists them all.
OPTIONAL: dict[str, dict[str, tuple[str, ...]]] = {
    V1: {
        "preEnqueue": ("GangScheduling",),
        "preFilter": ("NodeDeclaredFeatures", *OLD_VOLUME_LIMITS),
        "filter": ("NodeDeclaredFeatures", *OLD_VOLUME_LIMITS),
        "score": ("NodePreferAvoidPods",),
        "permit": ("GangScheduling",),
        "placementGenerate": ("TopologyPlacementGenerator",),
        "placementScore": ("PodGroupPodsCount", "NodeResourcesFit"),
        "podGroupPostFilter": ("DefaultPreemption", "DynamicResources"),
    },
    V1BETA3: _BETA_OPTIONAL,
    V1BETA2: _BETA_OPTIONAL,
    V1BETA1: {
        **_BETA_OPTIONAL,
        "filter": ("NodeLabel", *OLD_VOLUME_LIMITS),
        "score": ("NodeLabel", "NodeResourcesFit", "VolumeBinding", *OLD_STRATEGIES),
    },
    V1ALPHA2: {
        "filter": ("NodeLabel", *OLD_VOLUME_LIMITS),
        "score": ("NodeLabel", *OLD_STRATEGIES),
    },
}


def honoured(version: str, point: str) -> set[str]:
    return {*DEFAULTS[version][point], *OPTIONAL[version].get(point, ())}


def known(version: str) -> set[str]:
    return {name for point in DEFAULTS[version] for name in honoured(version, point)}


def running(profile: Profile, version: str) -> Running:
    """A plugin that we do not know, enabled at every point, is listed under MULTI_POINT."""
    defaults = DEFAULTS[version]
    sets = {point: given for point, given in (profile.plugins or {}).items() if given}
    has_multi_point = version not in (V1ALPHA2, V1BETA1)
    if unknown := sets.keys() - defaults.keys() - ({MULTI_POINT} if has_multi_point else set()):
        raise Refused(*(f"plugins.{point}: unknown field" for point in sorted(unknown)))
    # From v1beta3 the default plugins are enabled at multiPoint. Before that, each point lists its own.
    by_point = version not in (V1, V1BETA3)
    usual = {name: 1 for plugins in defaults.values() for name in plugins} | defaults["score"]
    everywhere = _merged({} if by_point else usual, sets, MULTI_POINT)
    found = {MULTI_POINT: {name: 1 for name in everywhere if name not in known(version)}}
    for point in defaults:
        inherited = {name: weight for name, weight in everywhere.items() if name in honoured(version, point)}
        found[point] = _merged(inherited | defaults[point] if by_point else inherited, sets, point)
    return found


def _merged(inherited: dict[str, int], sets: dict[str, PluginSet], point: str) -> dict[str, int]:
    """`disabled` removes only what is inherited. An enabled plugin with no weight gets 1, not its default."""
    given = sets.get(point, PluginSet())
    enabled, disabled = given.enabled or [], {plugin.name for plugin in given.disabled or ()}
    if twice := [name for name, count in Counter(plugin.name for plugin in enabled).items() if count > 1]:
        raise Refused(*(f"plugins.{point}: {name} is enabled twice" for name in twice))
    kept = {name: weight for name, weight in inherited.items() if disabled.isdisjoint((name, "*"))}
    return kept | {plugin.name: plugin.weight or 1 for plugin in enabled}
