"""The admission policy lets the ServiceAccount change its own taint on a node, and nothing else."""

import pytest

from stowage.model.holds import HOLD_KEY
from testbed import ApiError, node, wait_for

THEIRS = {"key": "dedicated", "value": "db", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}
OURS = {"key": HOLD_KEY, "value": "waiting-pod", "effect": "NoSchedule", "timeAdded": "2026-01-02T00:00:00Z"}
REFUSED = {
    "removing a taint": {"spec": {"taints": [OURS]}},
    "removing every taint": {"spec": {"taints": None}},
    "adding another taint": {"spec": {"taints": [THEIRS, {"key": "other", "effect": "NoSchedule"}]}},
    "changing a taint": {"spec": {"taints": [THEIRS | {"value": "web"}]}},
    "evicting": {"spec": {"taints": [THEIRS, OURS | {"effect": "NoExecute"}]}},
    "uncordoning": {"spec": {"unschedulable": None}},
    "setting a provider": {"spec": {"providerID": "cloud://other"}},
    "labelling": {"metadata": {"labels": {"pool": "blue"}}},
    "unlabelling": {"metadata": {"labels": None}},
    "annotating": {"metadata": {"annotations": {"note": "hello"}}},
    "adding a finalizer": {"metadata": {"finalizers": ["example.com/keep"]}},
}


def refusal(client, patch, name="a"):
    try:
        client.request(
            "PATCH", client.path("Node", name), patch, "application/merge-patch+json", dryRun="All"
        )
    except ApiError as error:
        return error.message
    return ""


@pytest.fixture
def stowage(cluster, api):
    client = cluster.client(cluster.token())
    api.create_all([node("a", taints=[THEIRS], unschedulable=True), node("plain")])
    wait_for(lambda: refusal(client, REFUSED["labelling"]), "the admission policy to be in force")
    return client


def test_only_our_own_taint_can_be_changed(stowage, api):
    for what, patch in REFUSED.items():
        assert "ValidatingAdmissionPolicy 'stowage-holds'" in refusal(stowage, patch), what
        assert "denied request: Stowage" in refusal(stowage, patch), what
        assert not refusal(api, patch), what
    for name, others in ("a", [THEIRS]), ("plain", []):
        for taints in [*others, OURS], others:
            patched = stowage.patch("Node", name, {"spec": {"taints": taints or None}})
            assert patched["spec"].get("taints", []) == taints
