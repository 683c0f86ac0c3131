"""Disruption budgets, which preemption tries to keep."""

from stowage.model.meta import Kind, Object, Record, Wire
from stowage.model.selectors import NOTHING, BadSelector, LabelSelector, Selector, selector_of


class Budget(Record, frozen=True):
    selector: Selector
    allowed: int
    disrupted: frozenset[str]
    """Names of the pods that `allowed` has already been charged for."""
    strict: bool = False
    """It allows no disruption even when all of its pods are healthy."""

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]


class _Spec(Wire, frozen=True):
    selector: LabelSelector | None = None


class _Status(Wire, frozen=True):
    disruptions_allowed: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disrupted_pods: dict[str, str | None] | None = None


class _BudgetObject(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def _read(wire: _BudgetObject) -> Budget:
    try:
        selector = selector_of(wire.spec.selector)
    except BadSelector:
        selector = NOTHING
    status = wire.status
    strict = status.desired_healthy >= status.expected_pods > 0
    disrupted = frozenset(status.disrupted_pods or ())
    return Budget(wire.metadata.key, selector, status.disruptions_allowed, disrupted, strict)


BUDGETS = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", True, _BudgetObject, _read)
