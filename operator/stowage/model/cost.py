"""What a node costs for an hour: the user's price for it, or else an estimate from its size."""

from collections.abc import Iterable
from typing import NamedTuple

from stowage.model.meta import Value
from stowage.model.node import Node
from stowage.model.policy_prices import Price
from stowage.model.selectors import integer

# Near the large clouds' on-demand prices in US dollars. Real GPUs' prices vary widely around this one.
CPU_HOURLY = 0.032
GIB_HOURLY = 0.004
GPU_HOURLY = 1.5
HOURS_IN_A_MONTH = 730

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_OLD_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
_CAPACITY_TYPE_LABELS = (
    "karpenter.sh/capacity-type",
    "eks.amazonaws.com/capacityType",
    "kubernetes.azure.com/scalesetpriority",
    "cloud.google.com/gke-provisioning",
    "node.kubernetes.io/lifecycle",
)
_SPOT_FLAGS = ("cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible")
_GPU_COUNT = "nvidia.com/gpu.count"
_OTHER_ACCELERATORS = ("aws.amazon.com/neuron", "google.com/tpu", "habana.ai/gaudi", "gpu.intel.com/i915")


class Machine(Value, frozen=True):
    """All that a node's cost follows from. A large cluster has few distinct ones."""

    instance_type: str
    capacity_type: str
    millicores: int
    memory: int
    gpus: int


class Cost(NamedTuple):
    hourly: float
    estimated: bool
    """No price was given for the node."""


def instance_type(node: Node) -> str:
    return node.labels.get(INSTANCE_TYPE) or node.labels.get(_OLD_INSTANCE_TYPE, "")


def capacity_type(node: Node) -> str:
    """`spot`, `reserved` or `on-demand`, from the labels of Karpenter, EKS, AKS and GKE."""
    stated = {node.labels.get(key, "").lower() for key in _CAPACITY_TYPE_LABELS}
    if stated & {"spot", "preemptible"} or any(node.labels.get(key) == "true" for key in _SPOT_FLAGS):
        return "spot"
    return "reserved" if "reserved" in stated else "on-demand"


def is_gpu(resource: str) -> bool:
    """Whether one unit of the resource is a whole accelerator, such as `nvidia.com/gpu` or `amd.com/gpu`."""
    return resource.endswith("/gpu") or resource in _OTHER_ACCELERATORS


def gpus(node: Node) -> int:
    """NVIDIA's label counts physical GPUs, even those time-sliced, split by MIG or offered by DRA."""
    labelled = integer(node.labels.get(_GPU_COUNT, ""))
    if labelled is not None and labelled > 0:
        return labelled
    return sum(amount for name, amount in node.allocatable.items() if is_gpu(name))


def machine(node: Node) -> Machine | None:
    """`None` for a virtual node, which is billed by the pod and has no cost of its own."""
    if node.virtual:
        return None
    return Machine(
        instance_type(node),
        capacity_type(node),
        node.cpu_capacity or node.allocatable.get("cpu", 0),
        node.memory_capacity or node.allocatable.get("memory", 0),
        gpus(node),
    )


def estimate(machine: Machine) -> float:
    cpus, gibibytes = machine.millicores / 1000, machine.memory / 2**30
    return max(cpus * CPU_HOURLY + gibibytes * GIB_HOURLY + machine.gpus * GPU_HOURLY, 0)


class PriceList:
    """Of two prices for the same instance type and capacity type, the later one holds."""

    def __init__(self, prices: Iterable[Price] | None = None) -> None:
        self._hourly: dict[tuple[str, str | None], float] = {
            (each.instance_type, each.capacity_type): each.hourly for each in prices or ()
        }

    def of_machine(self, machine: Machine) -> Cost:
        for kind in (machine.capacity_type, None):
            if (hourly := self._hourly.get((machine.instance_type, kind))) is not None:
                return Cost(hourly, estimated=False)
        return Cost(estimate(machine), estimated=True)

    def of_node(self, node: Node) -> Cost:
        billed = machine(node)
        return self.of_machine(billed) if billed else Cost(0.0, estimated=False)
