"""The few fields of workloads and pods that say which scheduler they need."""

from stowage.model.holds import HOLD_KEY, NodeTaint
from stowage.model.meta import Kind, Metadata, Object, Record, Wire
from stowage.model.moves import MoveAnnotations, MoveMark, mark_of
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.policy import API_VERSION, KIND, PLURAL
from stowage.offline import workloads

OPT_IN_LABEL = "scheduling.stowage.io/policy"


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    observed_generation: int = 0


class Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    succeeded: int = 0
    failed: int = 0

    def condition(self, kind: str) -> Condition:
        return next((condition for condition in self.conditions if condition.type == kind), Condition())


class Consolidation(Wire, frozen=True):
    enabled: bool = False
    dry_run: bool = False

    @property
    def moves_pods(self) -> bool:
        return self.enabled and not self.dry_run


class Spec(Wire, frozen=True):
    """Of a node, of a policy, of a pod, or of anything that holds the template of a pod."""

    scheduler_name: str = CLUSTER_SCHEDULER
    node_name: str = ""
    paused: bool = False
    manual_selector: bool = False
    template: "Template | None" = None
    job_template: "Template | None" = None
    taints: tuple[NodeTaint, ...] = ()
    consolidation: Consolidation = Consolidation()

    @property
    def scheduler(self) -> str:
        template = self.job_template or self.template
        return template.spec.scheduler if template else self.scheduler_name


class Template(Wire, frozen=True):
    spec: Spec = Spec()


class _Metadata(Metadata, frozen=True):
    annotations: MoveAnnotations | None = None


class _Object(Object, frozen=True):
    metadata: _Metadata
    spec: Spec = Spec()
    status: Status = Status()


class Item(Record, frozen=True):
    kind: str
    metadata: _Metadata
    spec: Spec
    status: Status

    @property
    def scheduler(self) -> str:
        return self.spec.scheduler

    @property
    def hold(self) -> NodeTaint | None:
        """Stowage's taint, if this is a node that has it."""
        return next((taint for taint in self.spec.taints if taint.key == HOLD_KEY), None)

    @property
    def move(self) -> MoveMark | None:
        return mark_of(self.metadata, self.metadata.annotations)

    @property
    def over(self) -> bool:
        """It will never need a scheduler again."""
        ended = any(self.status.condition(kind).status == "True" for kind in ("Complete", "Failed"))
        return ended or self.metadata.deletion_timestamp is not None

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


def _kind(
    name: str, api_version: str, plural: str = "", namespaced: bool = True, only: str = ""
) -> Kind[Item]:
    def read(wire: _Object) -> Item:
        return Item(wire.metadata.key, name, wire.metadata, wire.spec, wire.status)

    return Kind(
        name, api_version, plural or f"{name.lower()}s", namespaced, _Object, read, field_selector=only
    )


POLICIES = _kind(KIND, API_VERSION, PLURAL, namespaced=False)
NAMESPACES = _kind("Namespace", "v1", namespaced=False)
NODES = _kind("Node", "v1", namespaced=False)
PODS = _kind(
    "Pod", "v1", only=f"spec.schedulerName!={CLUSTER_SCHEDULER},status.phase!=Succeeded,status.phase!=Failed"
)
WORKLOADS = tuple(_kind(each.name, each.api_version) for each in workloads.KINDS)
