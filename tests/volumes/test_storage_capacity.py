"""Storage that is promised to claims, scores by free storage, and nodes that lack a driver."""

import pytest

from e2e.differential import storage
from e2e.differential.generate import HOST, ZONE
from e2e.differential.storage import capacity, claim, csi_driver, storage_class
from testbed import node, pod, policy
from tests.volumes.storage_rig import StorageRig, local, user, zoned_nodes

FULL = "did not have enough free storage"


def report(host, size, **fields):
    return capacity(host, "lvm", size, {HOST: host}, **fields)


def cluster(*objects):
    claims = [claim(name, "lvm", "40Gi") for name in "wxyz"]
    return StorageRig(*zoned_nodes(), csi_driver(), storage_class("lvm"), *claims, *objects)


def selected(rig):
    rig.run()
    return [rig.selected_node(name) for name in "wxyz"]


def test_the_claims_of_one_pod_add_up_and_may_use_several_pools():
    rig = cluster(report("a", "79Gi"), report("b", "80Gi"), report("c", "40Gi"))
    assert (rig.fits("x"), rig.fits("x", "y")) == ("abc", "b")
    rig.put(capacity("zone", "lvm", "50Gi", {ZONE: "c"}))
    assert rig.fits("x", "y") == "bc"
    assert FULL in rig.fits("x", "y", "z")


@pytest.mark.parametrize(("total", "fits"), [("100Gi", 2), ("1Gi", 1), (None, 3)])
def test_the_largest_volume_size_limits_each_claim_and_the_capacity_their_sum(total, fits):
    rig = cluster(report("a", total, maximumVolumeSize="40Gi"), claim("big", "lvm", "41Gi"))
    assert FULL in rig.fits("big")
    assert [rig.fits(*"xyz"[:count]) == "a" for count in (1, 2, 3)].count(True) == fits


def test_a_packed_burst_spills_over_and_a_refused_claim_gives_its_space_back():
    rig = cluster(policy(strategy="MostAllocated"), report("a", "100Gi"), report("b", "40Gi"))
    rig.put(pod("ballast", cpu="1", nodeName="a"), *(user(name, name) for name in "wxyz"))
    assert selected(rig) == ["a", "a", "b", None]
    rig.drop("Pod", "default/w")
    rig.refuse("w")
    rig.run(after=11)
    assert selected(rig) == [None, "a", "b", "a"]


def test_a_claim_that_another_scheduler_sent_to_the_node_counts():
    theirs = claim("theirs", "lvm", "70Gi")
    theirs["metadata"]["annotations"][storage.SELECTED_NODE] = "a"
    rig = cluster(theirs, report("a", "100Gi"))
    assert FULL in rig.fits("x")
    assert rig.fits("theirs") == "a"


def test_a_new_report_ends_only_the_promises_that_it_shows():
    rig = cluster(report("a", "100Gi"), user("w", "w"), user("x", "x"))
    assert selected(rig) == ["a", "a", None, None]
    rig.put(report("a", "60Gi"), claim("small", "lvm", "20Gi"))
    assert rig.fits("small") == "a"
    assert FULL in rig.fits("y")
    rig.provision("w")
    rig.provision("x")
    rig.put(report("a", "61Gi"))  # With thin provisioning, a volume may take no space at first.
    assert rig.fits("y") == "a"


def test_without_a_new_report_a_promise_ends_a_minute_after_provisioning():
    rig = cluster(report("a", "50Gi"), user("x", "x"), user("y", "y"))
    assert selected(rig) == [None, "a", None, None]
    rig.run(after=100)
    rig.provision("x")
    assert rig.run() == {"x": "a"}
    rig.run(after=50)
    assert selected(rig) == [None, "a", None, None]
    rig.run(after=11)
    assert selected(rig) == [None, "a", "a", None]


def test_free_storage_attracts_unless_the_policy_packs_or_has_another_shape():
    def scores(*sources):
        return {name: each.get("VolumeBinding") for name, each in rig.verdict(user("p", *sources)).items()}

    rig = cluster(report("a", "100Gi"), report("b", "400Gi"), storage_class("local", storage.STATIC))
    assert (scores("x"), scores("x", "y")) == ({"a": 60, "b": 90}, {"a": 20, "b": 80})
    rig.put(claim("s", "local"), local("tight", "a", "1Gi"), local("loose", "b", "4Gi"))
    assert scores("s", "x") == {"a": 0, "b": 75}
    rig.put(policy(volumeCapacityShape=[{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]))
    assert scores("x") == {"a": 40, "b": 10}
    rig.put(policy(strategy="MostAllocated"))
    assert scores("x") == {"a": None, "b": None}


def test_a_pod_waits_for_a_driver_that_must_be_installed():
    def csi_node(name, *drivers):
        made = storage.csi_node(name, {})
        return made | {"spec": {"drivers": [{"name": each, "nodeID": name} for each in drivers]}}

    driver = csi_driver(reports_capacity=False)
    rig = StorageRig(node("a"), node("b"), csi_node("a", "other"), driver, storage_class("fast"))
    rig.put(claim("x", "fast"))
    assert rig.fits("x") == "ab"
    driver["spec"]["preventPodSchedulingIfMissing"] = True
    rig.put(driver, user("p", "x"))
    rig.run()
    assert f"2 {storage.DRIVER} CSI driver is not installed on the node" in rig.failures("p")[0].message
    rig.put(csi_node("b", storage.DRIVER))
    rig.run()
    assert rig.selected_node("x") == "b"
