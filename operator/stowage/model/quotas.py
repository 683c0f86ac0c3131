"""ResourceQuotas, which may refuse the extra pod of a move that starts the replacement first.

The names that a pod is charged under, and the scopes, are those of pkg/quota/v1/evaluator/core/pods.go.
"""

from stowage.model.meta import Kind, Object, Record, Wire
from stowage.model.pod import Pod
from stowage.model.quantity import Amounts, Quantity, is_hugepages, nanos, whole

_SHORT_NAMES = {
    "pods": "requests.pods",
    "count/pods": "requests.pods",
    "cpu": "requests.cpu",
    "memory": "requests.memory",
    "ephemeral-storage": "requests.ephemeral-storage",
}


class Scope(Wire, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def covers(self, pod: Pod) -> bool:
        """For a replica, which can have no deadline. A scope that we do not know is taken to cover it."""
        if self.scope_name == "PriorityClass":
            listed = self.operator in ("In", "NotIn")
            found = pod.priority_class in self.values if listed else bool(pod.priority_class)
            return found == (self.operator in ("In", "Exists"))
        if self.scope_name in ("BestEffort", "NotBestEffort"):
            best_effort = not pod.demand.requests.keys() & {"cpu", "memory"}
            return best_effort == (self.scope_name == "BestEffort")
        if self.scope_name == "CrossNamespacePodAffinity":
            terms = pod.rules.affinity + pod.rules.anti_affinity + pod.rules.preferred_pods
            own = {pod.namespace}
            return any(term.query.namespace_selector or term.query.namespaces != own for term in terms)
        return self.scope_name != "Terminating"


class Quota(Record, frozen=True):
    scopes: tuple[Scope, ...]
    requests_left: Amounts
    """By resource, what may still be requested. It is negative where the quota is exceeded."""
    limits_left: Amounts

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    def admits(self, pod: Pod, extra: int) -> bool:
        """Whether there is room for `extra` more pods like this running one. With 0, for its replacement."""
        if not all(scope.covers(pod) for scope in self.scopes):
            return True
        charges = (self.requests_left, pod.demand.requests), (self.limits_left, pod.demand.limits)
        return all(
            extra * amount <= left[resource]
            for left, amounts in charges
            for resource, amount in amounts.items()
            if resource in left
        )


class _ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class _Spec(Wire, frozen=True):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _Status(Wire, frozen=True):
    used: dict[str, Quantity] = {}


class _QuotaObject(Object, frozen=True):
    spec: _Spec | None = None
    status: _Status | None = None


def _read(wire: _QuotaObject) -> Quota:
    spec, used = wire.spec or _Spec(), (wire.status or _Status()).used
    left: dict[str, Amounts] = {"requests": {}, "limits": {}}
    for name, hard in spec.hard.items():
        full_name = f"requests.{name}" if is_hugepages(name) else _SHORT_NAMES.get(name, name)
        side, _, resource = full_name.partition(".")
        if side in left:
            # Until its controller has counted a quota's use, the quota is taken to be full.
            amount = whole(resource, nanos(hard) - nanos(used.get(name, hard)))
            left[side][resource] = min(amount, left[side].get(resource, amount))
    scopes = (*map(Scope, spec.scopes), *spec.scope_selector.match_expressions)
    return Quota(wire.metadata.key, scopes, left["requests"], left["limits"])


QUOTAS = Kind("ResourceQuota", "v1", "resourcequotas", True, _QuotaObject, _read)
