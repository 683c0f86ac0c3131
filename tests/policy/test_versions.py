"""`stowage policy import` on the beta versions, on what newer releases write out, and inside AKS's kind."""

import pytest
import yaml

from stowage.offline.configuration.arguments import V1, V1BETA1, V1BETA2, V1BETA3
from tests.policy.test_commands import ZONE, configuration, imported, profile, run, switch

PACKING = {"NodeResourcesFit": {"scoringStrategy": {"type": "MostAllocated"}}}


@pytest.mark.parametrize(
    ("version", "weights"),
    [(V1BETA1, [1, 1, 1, 2, 1, 10000]), (V1BETA2, [1, 1, 1, 2, 1, 0]), (V1BETA3, [3, 2, 2, 2, 1, 0])],
)
def test_each_beta_version_keeps_its_own_default_weights(version, weights):
    found = imported(configuration(version=version))["weights"]
    scorers = "TaintToleration NodeAffinity InterPodAffinity PodTopologySpread NodeResourcesFit"
    assert [found[name] for name in [*scorers.split(), "NodePreferAvoidPods"]] == weights
    assert "DynamicResources" not in found


@pytest.mark.parametrize("version", [V1BETA2, V1BETA3])
def test_a_beta_packing_profile_packs(version):
    given = profile(PACKING, filter=switch(["EBSLimits"]), score=switch(NodeResourcesFit=5))
    spec = imported(configuration(given, version=version))
    assert (spec["scoringStrategy"]["type"], spec["weights"]["NodeResourcesFit"]) == ("MostAllocated", 5)


@pytest.mark.parametrize("plugin", ["NodeResourcesMostAllocated", "NodeResourcesFit"])
def test_v1beta1_packs_with_either_plugin(plugin):
    score = switch(disabled=["NodeResourcesLeastAllocated"], **{plugin: 3})
    given = profile({"PodTopologySpread": {"defaultConstraints": [ZONE]}, **PACKING}, score=score)
    spec = imported(configuration(given, version=V1BETA1, healthzBindAddress="0.0.0.0:10251"))
    assert (spec["scoringStrategy"]["type"], spec["weights"]["NodeResourcesFit"]) == ("MostAllocated", 3)
    assert spec["defaultSpreading"] == {"type": "List", "constraints": [ZONE]}


def test_in_v1beta1_a_strategy_that_never_scored_is_not_taken_up():
    result = run("import", "-", stdin=configuration(profile(PACKING), version=V1BETA1))
    assert yaml.safe_load(result.stdout)["spec"]["scoringStrategy"]["type"] == "LeastAllocated"
    assert "its scoringStrategy has no effect" in result.stderr


def written_out(*more):
    """As Kubernetes 1.37 writes its defaults: each plugin named, and each extension point present."""
    names = "SchedulingGates PrioritySort NodeName NodeUnschedulable NodePorts VolumeRestrictions VolumeZone"
    names += " NodeVolumeLimits VolumeBinding DefaultPreemption DefaultBinder NodeDeclaredFeatures"
    unweighted = dict.fromkeys([*names.split(), *more], 0)
    everywhere = switch(**unweighted, TaintToleration=3, NodeAffinity=2, DynamicResources=2)
    shape = [{"utilization": 0, "score": 10}, {"utilization": 100, "score": 0}]
    args = {
        "DynamicResources": {"filterTimeout": "10s", "bindingTimeout": "10m0s"},
        "VolumeBinding": {"apiVersion": V1, "kind": "VolumeBindingArgs", "shape": shape},
    }
    empty = {point: {} for point in ("score", "placementGenerate", "placementScore", "podGroupPostFilter")}
    return configuration(profile(args, multiPoint=everywhere, **empty)), shape


def test_a_configuration_that_a_newer_release_wrote_out_is_imported():
    document, shape = written_out()
    assert run("import", "-", stdin=document).stderr == ""
    expected = imported(configuration()) | {"volumeCapacityShape": shape, "deviceBindingTimeoutSeconds": 600}
    assert imported(document) == expected


def test_the_plugins_for_gangs_are_noted():
    result = run("import", "-", stdin=written_out("GangScheduling", "PodGroupPodsCount")[0])
    assert result.exit_code == 0
    assert "by its own rules, in place of GangScheduling, PodGroupPodsCount" in result.stderr


def test_a_configuration_is_found_inside_the_kind_that_aks_uses():
    inner = configuration(profile(PACKING))
    wrapper = {"apiVersion": "aks.azure.com/v1alpha1", "kind": "SchedulerConfiguration"}
    wrapper |= {"metadata": {"name": "upstream"}, "spec": {"rawConfig": yaml.dump(inner)}}
    assert imported(wrapper) == imported(inner)
