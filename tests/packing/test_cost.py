"""What a node costs, and which nodes and pods are protected or virtual."""

import json

import pytest
from pydantic import TypeAdapter, ValidationError

from stowage.model.cost import PriceList
from stowage.model.node import NODES
from stowage.model.pod import PODS
from stowage.model.policy_prices import Prices
from stowage.state.cluster import Cluster
from stowage.state.costs import Costs

read_prices = TypeAdapter(Prices).validate_python
LARGE = {"node.kubernetes.io/instance-type": "large"}
KEEP = "karpenter.sh/do-not-disrupt"
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def node(labels=None, annotations=None, taints=(), extended=None):
    status = {
        "capacity": {"cpu": "16", "memory": "64Gi", **(extended or {})},
        "allocatable": {"cpu": "15", "memory": "60Gi", **(extended or {})},
    }
    metadata = {"name": "a", "labels": labels or {}, "annotations": annotations or {}}
    return NODES.decode(json.dumps({"metadata": metadata, "spec": {"taints": taints}, "status": status}))


@pytest.mark.parametrize(
    ("machine", "hourly"),
    [
        (node(), 0.768),
        (node(extended={"nvidia.com/gpu": "2", "example.com/nic": "9"}), 3.768),
        (node({"nvidia.com/gpu.count": "2"}, extended={"nvidia.com/gpu": "20"}), 3.768),
    ],
)
def test_the_estimate_follows_capacity_and_physical_gpus(machine, hourly):
    assert PriceList().of_node(machine) == (pytest.approx(hourly), True)


@pytest.mark.parametrize(
    ("labels", "hourly"),
    [
        ({}, 2),
        ({"karpenter.sh/capacity-type": "reserved"}, 2),
        ({"karpenter.sh/capacity-type": "spot"}, 0.5),
        ({"eks.amazonaws.com/capacityType": "SPOT"}, 0.5),
        ({"cloud.google.com/gke-spot": "true"}, 0.5),
        ({"kubernetes.azure.com/scalesetpriority": "spot"}, 0.5),
    ],
)
def test_a_price_for_the_capacity_type_comes_before_the_general_one(labels, hourly):
    prices = read_prices(
        [
            {"instanceType": "large", "capacityType": "spot", "hourly": 0.5},
            {"instanceType": "large", "hourly": 2},
        ]
    )
    assert PriceList(prices).of_node(node(LARGE | labels)) == (hourly, False)


def test_two_prices_for_one_machine_are_refused():
    with pytest.raises(ValidationError, match="may appear once"):
        read_prices([{"instanceType": "large", "hourly": 1}, {"instanceType": "large", "hourly": 2}])


def test_the_column_follows_the_node():
    nodes = Cluster().nodes
    costs = Costs(nodes, PriceList(read_prices([{"instanceType": "large", "hourly": 2}])))
    for version, hourly in (node(), 0.768), (node(LARGE), 2), (node({"type": "virtual-kubelet"}), 0):
        nodes.put(version)
        assert costs.hourly()[nodes.rows["a"]] == pytest.approx(hourly)


def test_virtual_and_protected_nodes_are_recognised():
    assert node({"eks.amazonaws.com/compute-type": "fargate"}).virtual
    assert node(taints=[{"key": "virtual-kubelet.io/provider", "effect": "NoSchedule"}]).virtual
    assert not node({"eks.amazonaws.com/compute-type": "auto"}).virtual
    for key in KEEP, "cluster-autoscaler.kubernetes.io/scale-down-disabled":
        assert node(annotations={key: "true"}).protected_by == key
        assert not node(annotations={key: "false"}).protected_by


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [({KEEP: "true"}, KEEP), ({KEEP: "5m"}, KEEP), ({SAFE: "false"}, SAFE), ({SAFE: "true"}, ""), (None, "")],
)
def test_a_pod_names_what_protects_it(annotations, expected):
    spec = {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}
    pod = PODS.decode(json.dumps({"metadata": {"name": "p", "annotations": annotations}, "spec": spec}))
    assert (pod.protected_by, pod.uses_host_path, pod.volumes) == (expected, True, ())
