"""Builders of GPU nodes, gangs and PodGroups."""

from collections.abc import Mapping
from typing import Any

from testbed.client import Object
from testbed.objects import node, pod

GPU = "nvidia.com/gpu"
RACK, BLOCK = "example.com/rack", "example.com/block"
_PREFIX = "scheduling.stowage.io"


def gpu_node(name: str, rack: str = "", block: str = "", gpus: int = 8, **spec: Any) -> Object:
    labels = {label: value for label, value in ((RACK, rack), (BLOCK, block)) if value}
    return node(name, 96, "768Gi", resources={GPU: gpus}, labels=labels, **spec)


def gpu_pod(name: str, gpus: int = 8, cpu: str | int = 1, **spec: Any) -> Object:
    """A pod that ends by itself, unless it is given another `restartPolicy`."""
    return pod(name, cpu, resources={GPU: gpus} if gpus else {}, **{"restartPolicy": "Never", **spec})


def member(
    name: str, gang: str, size: int | str, required: str = "", preferred: str = "", **spec: Any
) -> Object:
    """A `gpu_pod` whose gang is declared by annotations. It has the gang's name as the label `gang`."""
    made = gpu_pod(name, **spec)
    stated = {
        "gang": gang,
        "gang-size": str(size),
        "required-topology": required,
        "preferred-topology": preferred,
    }
    made["metadata"]["annotations"] = {f"{_PREFIX}/{key}": value for key, value in stated.items() if value}
    made["metadata"]["labels"]["gang"] = gang
    return made


def gang(name: str, size: int, **options: Any) -> list[Object]:
    return [member(f"{name}-{number}", name, size, **options) for number in range(size)]


def pod_group(name: str, size: int, resources: Mapping[str, str | int] | None = None, **spec: Any) -> Object:
    """A PodGroup of scheduler-plugins."""
    return {
        "apiVersion": "scheduling.x-k8s.io/v1alpha1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"minMember": size, **({"minResources": dict(resources)} if resources else {}), **spec},
    }


def group_member(name: str, group: str, **spec: Any) -> Object:
    return gpu_pod(name, labels={"scheduling.x-k8s.io/pod-group": group}, **spec)
