"""What the doctor's script leaves to the user. e2e/test_doctor.py runs the rest on a cluster."""

import json
import shlex

import pytest

from stowage.offline.doctor.dependents import find_dependents
from stowage.offline.doctor.handback import Handback
from stowage.offline.doctor.inventory import Inventory
from stowage.offline.doctor.objects import PODS, WORKLOADS

KINDS = {kind.name: kind for kind in (PODS, *WORKLOADS)}


def item(kind, name, owner=None, scheduler="stowage", status=None, **spec):
    """`owner` is `Kind/name`, and an object's UID is its name."""
    metadata = {"name": name, "namespace": "shop", "uid": name}
    if owner:
        owner_kind, owner_name = owner.split("/")
        reference = {"kind": owner_kind, "name": owner_name, "uid": owner_name, "controller": True}
        metadata["ownerReferences"] = [reference]
    named = {"schedulerName": scheduler}
    spec |= named if kind == "Pod" else {"template": {"spec": named}}
    return KINDS[kind].decode(
        json.dumps({"metadata": metadata, "spec": spec, "status": status or {}}).encode()
    )


def inventory(*items):
    return Inventory(
        pods=[i for i in items if i.kind == "Pod"], workloads=[i for i in items if i.kind != "Pod"]
    )


def script(*items, kubectl=("kubectl",)):
    listed = inventory(*items)
    lines = "\n".join(Handback(listed, find_dependents(listed), kubectl, ()).script()).splitlines()
    return [line for line in lines if not line.startswith("#")], "\n".join(lines)


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([item("StatefulSet", "s", "Prometheus/p"), item("Pod", "s-0", "StatefulSet/s")], "Prometheus p"),
        ([item("Job", "j", "JobSet/all"), item("Pod", "j-0", "Job/j")], "JobSet all"),
        ([item("Pod", "driver", "SparkApplication/etl")], "SparkApplication etl"),
        ([item("Job", "j", status={"succeeded": 3}), item("Pod", "j-4", "Job/j")], "has started"),
        ([item("Job", "j"), item("Pod", "j-0", "Job/j", nodeName="a")], "has started"),
        ([item("Pod", "p", "Custom/a\necho b")], r"a\necho b"),
    ],
)
def test_what_could_be_undone_or_lose_work_is_only_a_comment(items, words):
    commands, text = script(*items)
    assert commands == []
    assert words in text


def test_finished_jobs_and_running_pods_need_nothing():
    done = {"conditions": [{"type": "Complete", "status": "True"}]}
    assert script(item("Job", "j", status=done), item("Pod", "p", nodeName="a")) == ([], "")


def test_a_context_stays_one_word():
    (command,), _ = script(item("Deployment", "web"), kubectl=["kubectl", "--context=my $(prod)"])
    assert shlex.split(command)[:3] == ["kubectl", "--context=my $(prod)", "patch"]


def test_a_name_that_some_scheduler_answers_is_not_taken_for_a_missing_policy():
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    gated = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}
    listed = inventory(
        item("Pod", "a", scheduler="answered", status=refused),
        item("Pod", "queued", scheduler="idle", status=gated),
        item("Deployment", "b", scheduler="idle"),
        item("Pod", "c", scheduler="ignored"),
    )
    assert [each.state for each in find_dependents(listed)] == ["unknown", "unknown", "missing"]
    assert [each.state for each in find_dependents(listed, ["idle"])] == ["unknown", "missing", "missing"]
