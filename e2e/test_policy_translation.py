"""Import and export, judged by the real kube-scheduler."""

import json
import random

import yaml
from click.testing import CliRunner

from e2e.versions import parity
from stowage.cli.main import main
from stowage.offline.configuration import codec, extension_points
from stowage.offline.configuration.arguments import V1
from testbed import ROOT, node, pod, wait_bound
from tests.policy.tables import STORED

SCORERS = [name for name in extension_points.DEFAULTS[V1]["score"] if name != "DynamicResources"]
LATER_POINTS = {"placementGenerate", "placementScore", "podGroupPostFilter"}


def random_profile(seed):
    draw = random.Random(seed)

    def plugin_set(*extra):
        enabled = [{"name": name, "weight": draw.choice([None, 0, 4, 9])} for name in draw.sample(SCORERS, 3)]
        disabled = [{"name": name} for name in draw.sample([*SCORERS, *extra], 2)]
        return {"enabled": enabled[: draw.randrange(4)], "disabled": disabled[: draw.randrange(3)]}

    everywhere = plugin_set("DefaultPreemption", "NodePorts", "*")
    everywhere["enabled"] += [{"name": "PrioritySort"}, {"name": "DefaultBinder"}]
    plugins = {"multiPoint": everywhere, "score": plugin_set("*", "*"), "preScore": plugin_set("*")}
    plugins["preScore"]["enabled"] = []
    plugins["filter"] = {"disabled": plugin_set("*")["disabled"]}
    return {"schedulerName": f"p{seed}", "plugins": plugins}


@parity
def test_plugins_and_weights_merge_as_in_kube_scheduler(private_cluster):
    profiles = [random_profile(seed) for seed in range(200)]
    flags = ["-v=2", "--logging-format=json", f"--write-config-to={private_cluster.new_file('written.yaml')}"]
    scheduler = private_cluster.start_scheduler({"profiles": profiles}, flags)
    assert scheduler.wait() == 0, scheduler.log()[-2000:]
    lines = [line for line in scheduler.log().splitlines() if "starts to work with those plugins" in line]
    decoded = codec.decode({"apiVersion": V1, "profiles": profiles}).profiles
    for profile, line in zip(decoded, lines, strict=True):
        theirs = {
            point[0].lower() + point[1:]: {
                plugin["Name"]: plugin["Weight"] for plugin in found["Enabled"] or ()
            }
            for point, found in json.loads(line)["Plugins"].items()
        }
        ours = extension_points.running(profile, V1)
        ours["score"].pop("DynamicResources", None)  # It scores from 1.35.
        ours = {point: plugins for point, plugins in ours.items() if point not in LATER_POINTS}
        assert ours["score"] == theirs["score"], profile
        assert {point: set(ours[point]) for point in ours} == {point: set(theirs[point]) for point in theirs}


def test_kube_scheduler_starts_with_an_export_and_follows_it(private_cluster):
    api = private_cluster.api
    files = [str(path) for path in (STORED, *sorted((ROOT / "examples").glob("*.yaml")))]
    exported = yaml.safe_load(CliRunner().invoke(main, ["policy", "export", *files]).stdout)
    api.create_all([node("busy"), node("empty"), pod("ballast", cpu="2", memory="8Gi", nodeName="busy")])
    with private_cluster.start_scheduler(exported):
        for name, expected in (("pack", "busy"), ("gpu", "busy"), ("spread", "empty")):
            api.create(pod(name, cpu="100m", memory="400Mi", scheduler=name))
            assert wait_bound(api, name) == expected
        assert api.find("Lease", "second-scheduler", "kube-system")
        assert not api.find("Lease", "kube-scheduler", "kube-system")


@parity
def test_what_kube_scheduler_writes_out_imports_as_its_defaults_do(private_cluster):
    written = private_cluster.new_file("written.yaml")
    gates = "StorageCapacityScoring=true,DRADeviceBindingConditions=true,DRAResourceClaimDeviceStatus=true"
    scheduler = private_cluster.start_scheduler(
        {}, [f"--write-config-to={written}", f"--feature-gates={gates}"]
    )
    assert scheduler.wait() == 0, scheduler.log()[-2000:]
    result = CliRunner().invoke(main, ["policy", "import", str(written)])
    assert (result.exit_code, result.stderr) == (0, "")
    spec = yaml.safe_load(result.stdout)["spec"]
    assert spec["volumeCapacityShape"] == [{"utilization": 0, "score": 10}, {"utilization": 100, "score": 0}]
    assert (spec["scoringStrategy"]["type"], spec["weights"]["TaintToleration"]) == ("LeastAllocated", 3)
