"""Fields of a pod that no API server of a tested version has."""

import pytest

from testbed import node, pod
from tests.core.rig import Rig


def test_a_blocking_field_keeps_the_pod_pending_and_is_named():
    rig = Rig(node("a"), pod("member", workloadRef={"name": "w", "podGroup": "g"}), pod("web"))
    assert rig.run() == {"web": "a"}
    (condition,) = rig.pod("member")["status"]["conditions"]
    assert condition["reason"] == "SchedulerError"
    assert "spec.workloadRef" in condition["message"]


RESTARTING = {"name": "c", "restartPolicyRules": [{"action": "RestartAllContainers"}]}
MOUNTING = {"name": "c", "volumeMounts": [{"name": "v", "bindMountOptions": ["noexec"]}]}


@pytest.mark.parametrize(
    ("spec", "feature"),
    [
        ({"containers": [RESTARTING]}, "RestartAllContainersOnContainerExits"),
        ({"initContainers": [RESTARTING]}, "RestartAllContainersOnContainerExits"),
        ({"containers": [MOUNTING]}, "VolumeBindMountOptions"),
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport"),
    ],
)
def test_a_pod_that_needs_a_feature_waits_for_a_node_that_declares_it(spec, feature):
    rig = Rig(node("old"), node("new"), pod("needy", **spec))
    assert rig.run() == {}
    assert feature in rig.failures("needy")[0].message
    upgraded = node("new")
    upgraded["status"]["declaredFeatures"] = ["Another", feature]
    rig.put(upgraded)
    assert rig.run() == {"needy": "new"}


@pytest.mark.parametrize(
    "spec",
    [
        {"hostNetwork": True},
        {"hostUsers": False},
        {
            "containers": [
                {"name": "c", "restartPolicyRules": [{"action": "Restart"}], "volumeMounts": [{"name": "v"}]}
            ]
        },
    ],
)
def test_its_near_misses_need_no_feature(spec):
    assert Rig(node("old"), pod("web", **spec)).run() == {"web": "old"}


def test_a_node_that_has_the_image_of_an_image_volume_scores_for_it():
    holder = node("holder")
    holder["status"]["images"] = [{"names": ["example.com/model:latest"], "sizeBytes": 1023 * 2**20}]
    mounting = pod("web", volumes=[{"name": "weights", "image": {"reference": "example.com/model"}}])
    scores = Rig(holder, node("other")).verdict(mounting)
    assert {name: each["ImageLocality"] for name, each in scores.items()} == {"holder": 50, "other": 0}
