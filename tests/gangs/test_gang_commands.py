"""`explain` and `simulate` treat a gang as one thing."""

import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from stowage.cli.main import main
from testbed.gangs import RACK, gang, gpu_pod, group_member, member, pod_group
from tests.gangs.gang_rig import on_nodes, racks

WRONG_RACK = str(Path(__file__).with_name("wrong-rack.yaml"))


def run(*arguments, objects=None):
    files = ["-f", "-"] if objects else []
    result = CliRunner().invoke(main, [*arguments, *files], input=objects and yaml.safe_dump_all(objects))
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "json" in arguments else " ".join(result.stdout.split())


def job(name, count, **options):
    made = member("", **options)
    template = {"metadata": {"annotations": made["metadata"]["annotations"]}, "spec": made["spec"]}
    spec = {"parallelism": count, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def test_a_gang_starts_in_the_rack_that_holds_it():
    result = run("simulate", "-o", "json", "-f", WRONG_RACK)
    assert [node[0] for node in result["placements"].values()] == ["b"] * 8
    assert run("explain", "-o", "json", "-f", WRONG_RACK)["pods"]["default/train"]["node"][0] == "b"


def test_simulate_counts_gangs_and_says_where_each_went_or_why_it_waits():
    objects = [*racks(a=2, b=1), *gang("first", 2, required=RACK), pod_group("second", 2)]
    objects += [group_member(name, "second") for name in "xy"]
    first, second = run("simulate", "-o", "json", objects=objects)["gangs"]
    assert first == {"name": "default/first", "members": 2, "placed": 2, "domains": {RACK: {"a": 2}}}
    assert (second["placed"], "1 of 2 members fit" in second["message"]) == (0, True)
    assert "Gangs placed 1 Gangs left over 1" in run("simulate", objects=objects)


def test_a_repack_leaves_a_running_gang_where_it_is():
    running = on_nodes(gang("job", 2, gpus=1, restartPolicy="Always"), "a0", "a1")
    for each in running:
        each["metadata"]["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": True}
        ]
    assert (
        run("simulate", "--repack", "--compare", "-o", "json", objects=[*racks(a=2), *running])["runs"][-1][
            "moved"
        ]
        == []
    )


def test_explain_shows_a_gang_once_and_gives_each_member_its_own_node():
    objects = [*racks(a=1, b=3), *gang("job", 3, required=RACK)]
    text = run("explain", objects=objects)
    assert text.count("Gang default/job fits: 3 members would go to 3 nodes") == 1
    assert f"{RACK}: 3 in b" in text
    pods = run("explain", "-o", "json", objects=objects)["pods"]
    assert {each["node"] for each in pods.values()} == {"b0", "b1", "b2"}


def test_a_member_that_would_fit_alone_does_not_if_its_gang_does_not():
    found = run("explain", "job-0", "-o", "json", objects=[*racks(a=2), *gang("job", 3)])["pods"][
        "default/job-0"
    ]
    assert (found["node"], found["feasible"], found["reason"], found["gang"]["fits"]) == (
        None,
        [],
        "Unschedulable",
        False,
    )
    assert "2 of 3 members fit" in found["message"]


@pytest.mark.parametrize(("nodes", "outcome"), [(3, "fits: 4 members"), (2, "would wait")])
def test_explain_makes_the_pods_of_every_workload_in_the_gang(nodes, outcome):
    jobs = job("launcher", 1, gang="mpi", size=4, gpus=0), job("workers", 3, gang="mpi", size=4)
    assert f"Gang default/mpi {outcome}" in run("explain", "job/launcher", objects=[*racks(a=nodes), *jobs])


def test_explain_lists_the_victims_on_every_node():
    low = [gpu_pod(f"low-{number}", nodeName=f"a{number}") for number in range(2)]
    text = run("explain", objects=[*racks(a=2), *low, *gang("urgent", 2, priority=9)])
    assert "would preempt" in text
    assert "It would evict 2 pods from a0, a1" in text


def test_a_running_member_is_explained_in_its_gangs_rack():
    objects = [*racks(a=3, b=1), *on_nodes(gang("job", 2, required=RACK), "a0", "a1")]
    assert run("explain", "job-1", "-o", "json", objects=objects)["pods"]["default/job-1"]["node"] in (
        "a1",
        "a2",
    )
