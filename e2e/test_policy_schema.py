"""The CRD on a real API server refuses what pydantic refuses, in the same words."""

import json

import pytest
import yaml

from tests.policy.tables import ACCEPTED, REFUSED, STORED


def dry_run(cluster, policy):
    return cluster.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(policy), check=False)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(shared_cluster, case):
    result = dry_run(shared_cluster, ACCEPTED[case])
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("case", REFUSED)
def test_refused(shared_cluster, case):
    policy, *words = REFUSED[case]
    result = dry_run(shared_cluster, policy)
    assert result.returncode == 1
    assert [word for word in words if word not in result.stderr] == [], result.stderr


def test_every_field_is_stored_and_kubectl_shows_strategy_and_readiness(private_cluster):
    stored = yaml.safe_load(STORED.read_text())
    private_cluster.kubectl("apply", "-f", STORED)
    status = {"status": stored["status"]}
    found = private_cluster.api.patch("SchedulingPolicy", "everything", status, subresource="status")
    assert (found["spec"], found["status"]) == (stored["spec"], stored["status"])
    header, row = private_cluster.kubectl("get", "schedulingpolicies").stdout.splitlines()
    assert header.split() == ["NAME", "STRATEGY", "READY", "CONSOLIDATION", "AGE"]
    assert row.split()[:3] == ["everything", "RequestedToCapacityRatio", "True"]
