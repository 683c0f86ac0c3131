"""`stowage policy`, as a user runs it."""

import json

import pytest
import yaml
from click.testing import CliRunner

from stowage.cli.main import main
from stowage.model.policy import PolicySpec
from stowage.offline.configuration.arguments import V1, V1ALPHA2
from stowage.plugins.settings import resolve
from testbed import ROOT, policy
from tests.policy.tables import STORED

CPU_AND_MEMORY = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]


def run(*args, stdin=None):
    text = stdin if isinstance(stdin, str | None) else json.dumps(stdin)
    return CliRunner().invoke(main, ["policy", *map(str, args)], input=text, catch_exceptions=False)


def printed(*args, stdin=None):
    result = run(*args, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


def configuration(*profiles, version=V1, **fields):
    return {"apiVersion": version, "kind": "KubeSchedulerConfiguration", "profiles": list(profiles), **fields}


def old(*profiles, **fields):
    return configuration(*profiles, version=V1ALPHA2, **fields)


def switch(enabled=(), disabled=(), **weights):
    return {
        "enabled": [{"name": name} for name in enabled]
        + [{"name": n, "weight": w} for n, w in weights.items()],
        "disabled": [{"name": name} for name in disabled],
    }


def profile(args=None, **plugins):
    return {"plugins": plugins, "pluginConfig": [{"name": n, "args": a} for n, a in (args or {}).items()]}


def imported(document):
    (only,) = printed("import", "-", stdin=document)
    return only["spec"]


def test_a_packing_profile_keeps_kube_schedulers_weights_and_spreading():
    spec = imported(
        configuration(profile({"NodeResourcesFit": {"scoringStrategy": {"type": "MostAllocated"}}}))
    )
    assert spec["scoringStrategy"] == {"type": "MostAllocated", "resources": CPU_AND_MEMORY}
    assert spec["defaultSpreading"] == {"type": "System"}
    assert spec["weights"] == {
        "TaintToleration": 3,
        "NodeAffinity": 2,
        "NodeResourcesFit": 1,
        "PodTopologySpread": 2,
        "InterPodAffinity": 2,
        "NodeResourcesBalancedAllocation": 1,
        "ImageLocality": 1,
        "DynamicResources": 2,
        "VolumeBinding": 1,
        "NodePreferAvoidPods": 0,
        "ReplicaSpread": 0,
        "WholeRacks": 0,
    }
    in_force = resolve(PolicySpec.model_validate(spec)).as_json()
    assert (in_force["weights"], in_force["scoringStrategy"]) == (spec["weights"], spec["scoringStrategy"])


def test_a_resource_listed_twice_counts_twice_and_weight_zero_is_one():
    resources = [{"name": "cpu", "weight": 2}, {"name": "memory", "weight": 0}, {"name": "cpu"}]
    strategy = {"type": "MostAllocated", "resources": resources}
    spec = imported(configuration(profile({"NodeResourcesFit": {"scoringStrategy": strategy}})))
    assert spec["scoringStrategy"]["resources"] == [
        {"name": "cpu", "weight": 3},
        {"name": "memory", "weight": 1},
    ]


def test_v1alpha2_has_its_own_defaults():
    spec = imported(old(disablePreemption=True, bindTimeoutSeconds=30))
    assert spec["scoringStrategy"] == {"type": "LeastAllocated", "resources": CPU_AND_MEMORY}
    assert spec["weights"] == dict.fromkeys(spec["weights"], 1) | {
        "VolumeBinding": 0,
        "NodePreferAvoidPods": 10000,
        "ReplicaSpread": 0,
        "WholeRacks": 0,
    }
    assert (spec["preemption"], spec["volumeBindTimeoutSeconds"]) == ({"enabled": False}, 30)


def test_an_old_scoring_plugin_becomes_the_strategy():
    args = {
        "Shape": [{"Utilization": 0}, {"utilization": 100, "SCORE": 10}],
        "resources": [{"Name": "a.io/b"}],
    }
    score = switch(disabled=["NodeResourcesLeastAllocated"], RequestedToCapacityRatio=4)
    spec = imported(old(profile({"RequestedToCapacityRatio": args}, score=score)))
    assert spec["weights"]["NodeResourcesFit"] == 4
    assert spec["scoringStrategy"] == {
        "type": "RequestedToCapacityRatio",
        "resources": [{"name": "a.io/b", "weight": 1}],
        "requestedToCapacityRatio": {
            "shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]
        },
    }


def test_node_label_becomes_added_affinity_only_where_it_is_enabled():
    args = {"NodeLabel": {"presentLabels": ["a"], "absentLabels": ["b"], "absentLabelsPreference": ["c"]}}
    expressions = [{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "DoesNotExist"}]
    assert imported(old(profile(args, filter=switch(["NodeLabel"]))))["addedAffinity"] == {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": expressions}]
        }
    }
    assert imported(old(profile(args, score=switch(NodeLabel=3))))["addedAffinity"] == {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 3, "preference": {"matchExpressions": [{"key": "c", "operator": "DoesNotExist"}]}}
        ]
    }
    assert "addedAffinity" not in imported(old(profile(args)))


ZONE = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
REFUSED = {
    "extender": (configuration(extenders=[{"urlPrefix": "http://gpushare"}]), "extenders[0]", "gpushare"),
    "out of tree": (configuration(profile(multiPoint=switch(["Coscheduling"]))), "Coscheduling is enabled"),
    "service affinity": (
        old(profile(filter=switch(["ServiceAffinity"]))),
        "ServiceAffinity is enabled at filter",
    ),
    "removed plugin": (configuration(profile(filter=switch(["NodeLabel"]))), "NodeLabel is enabled"),
    "wrong point": (configuration(profile(score=switch(["NodePorts"]))), "NodePorts is enabled at score"),
    "filter off": (
        configuration(profile(filter=switch(disabled=["NodePorts"]))),
        "NodePorts is disabled at filter",
    ),
    "off everywhere": (
        configuration(profile(multiPoint=switch(disabled=["TaintToleration"]))),
        "TaintToleration",
    ),
    "gates off": (configuration(profile(preEnqueue=switch(disabled=["*"]))), "SchedulingGates is disabled"),
    "no preScore": (configuration(profile(preScore=switch(disabled=["*"]))), "InterPodAffinity is disabled"),
    "twice": (configuration(profile(score=switch(["ImageLocality"] * 2))), "ImageLocality is enabled twice"),
    "unknown point": (configuration(profile(scores=switch())), "plugins.scores: unknown field"),
    "two strategies": (
        old(profile(score=switch(["NodeResourcesMostAllocated"]))),
        "NodeResourcesLeastAllocated and NodeResourcesMostAllocated",
    ),
    "storage shape": (
        configuration(profile({"VolumeBinding": {"shape": [{"score": 11}]}})),
        "volumeCapacityShape[0].score",
    ),
    "timeout": (configuration(profile({"DynamicResources": {"bindingTimeout": "soon"}})), "bindingTimeout"),
    "our strategy": (
        configuration(profile({"NodeResourcesFit": {"scoringStrategy": {"type": "LeastStranded"}}})),
        "no scoring strategy 'LeastStranded'",
    ),
    "system and list": (
        configuration(profile({"PodTopologySpread": {"defaultConstraints": [ZONE]}})),
        "type List",
    ),
    "range": (
        configuration(profile({"InterPodAffinity": {"hardPodAffinityWeight": 101}})),
        "hardPodAffinityWeight",
    ),
    "version": (configuration(version="kubescheduler.config.k8s.io/v9"), "v9", V1),
    "misspelt": (configuration(profile=[]), "profile: unknown field"),
    "unnamed": (configuration({}, {"schedulerName": "a"}), "profiles[0].schedulerName"),
    "bad name": (configuration({"schedulerName": "My_Own"}), "profile My_Own", "lower-case"),
    "clash": (configuration({"schedulerName": "default-scheduler"}, {"schedulerName": "stowage"}), "--name"),
    "not a configuration": (policy(), "holds no KubeSchedulerConfiguration"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_by_name(case):
    document, *words = REFUSED[case]
    result = run("import", "-", stdin=document)
    assert (result.exit_code, result.stdout) == (1, "")
    assert [word for word in ("standard input", *words) if word not in result.stderr] == []


def test_what_has_no_effect_is_noted():
    given = profile({"OutOfTree": {"a": 1}}, score=switch(disabled=["ImageLocalty"]))
    result = run("import", "-", stdin=configuration(given, percentageOfNodesToScore=30))
    assert result.exit_code == 0
    for word in ("OutOfTree is configured but not enabled", "ImageLocalty", "percentageOfNodesToScore"):
        assert word in result.stderr


@pytest.mark.parametrize(
    ("profiles", "options", "names"),
    [
        ([], [], ["stowage"]),
        (["default-scheduler", "b"], [], ["stowage", "b"]),
        (["b", "default-scheduler"], ["--name", "a"], ["b", "a"]),
        (["My_Own"], ["--name", "a"], ["a"]),
    ],
)
def test_names(profiles, options, names):
    document = configuration(*({"schedulerName": name} for name in profiles))
    assert [p["metadata"]["name"] for p in printed("import", "-f", "-", *options, stdin=document)] == names


def test_nothing_is_imported_under_the_cluster_schedulers_name():
    result = run("import", "-", "--name", "default-scheduler", stdin=configuration())
    assert result.exit_code == 1
    assert "belongs to the cluster's own scheduler" in result.stderr


def test_a_configuration_is_found_inside_a_config_map():
    data = {"config.yaml": yaml.dump(configuration()), "other": "{"}
    assert imported({"kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}) == imported(
        configuration()
    )


NOT_EXPORTED = {"NodePreferAvoidPods": 0, "ReplicaSpread": 0, "WholeRacks": 0}
FIELDS_NOT_EXPORTED = "prices", "gangs", "consolidation", "volumeCapacityShape", "deviceBindingTimeoutSeconds"


def test_export_then_import_keeps_all_that_kube_scheduler_can_express():
    result = run("export", STORED)
    expected = yaml.safe_load(STORED.read_text())["spec"]
    expected["weights"] |= NOT_EXPORTED
    expected = {field: value for field, value in expected.items() if field not in FIELDS_NOT_EXPORTED}
    assert imported(result.stdout) == expected
    assert "no ReplicaSpread" in result.stderr
    assert "no NodePreferAvoidPods" in result.stderr


@pytest.mark.parametrize("strategy", ["LeastAllocated", "MostAllocated", "LeastStranded"])
def test_export_writes_the_weights_in_force(strategy):
    given = policy(strategy=strategy)
    result = run("export", "-", stdin=given)
    in_force = resolve(PolicySpec.model_validate(given["spec"])).as_json()
    again = imported(result.stdout)
    assert again["weights"] == in_force["weights"] | NOT_EXPORTED
    assert again["defaultSpreading"]["type"] == in_force["defaultSpreading"]["type"]
    assert ("no zone label" in result.stderr) == (strategy != "LeastAllocated")
    assert ("no LeastStranded" in result.stderr) == (strategy == "LeastStranded")


def test_validate_goes_on_after_a_fault():
    bad = yaml.dump_all([policy("a", "Tightest"), policy("b"), policy("c", hardPodAffinityWeight=-1)])
    result = run("validate", "absent.yaml", "-", ROOT / "examples/node-pool.yaml", stdin=bad)
    assert result.exit_code == 1
    assert [line.split()[-3] for line in result.stdout.splitlines()] == ["b", "batch"]
    for word in (
        "absent.yaml: No such file",
        "a: spec.scoringStrategy.type",
        "c: spec.hardPodAffinityWeight",
    ):
        assert word in result.stderr


def test_validate_points_out_a_resource_that_no_pod_can_request():
    resources = [{"name": name} for name in ("CPU", "memory", "hugepages-2Mi", "nvidia.com/gpu")]
    result = run(
        "validate", "-", stdin=yaml.dump(policy(strategy={"type": "MostAllocated", "resources": resources}))
    )
    assert result.exit_code == 0
    (note,) = result.stderr.splitlines()
    assert "No pod can request a resource called CPU" in note


def test_validate_prints_a_configuration_as_it_was_understood():
    (understood,) = printed("validate", "-", "-o", "json", stdin=old(profile({"InterPodAffinity": None})))
    assert understood["profiles"][0]["pluginConfig"][0]["args"] == {
        "apiVersion": V1ALPHA2,
        "kind": "InterPodAffinityArgs",
        "hardPodAffinityWeight": 1,
    }


def test_a_misspelt_kind_is_not_passed_over():
    result = run("validate", "-", stdin=[policy("a"), policy("b") | {"kind": "SchedulerPolicy"}])
    assert result.exit_code == 1
    assert "SchedulerPolicy b: kind" in result.stderr
