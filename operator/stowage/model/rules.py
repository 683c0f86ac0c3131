"""Where a pod may go and where it would rather go: its selectors, tolerations, affinity and spreading."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from stowage.model.meta import Value, Wire, share
from stowage.model.node_selection import NodeAffinity, NodeSelector, PreferredNodes
from stowage.model.selectors import Selector, equal_to
from stowage.model.taints import Toleration
from stowage.model.topology import PodAffinity, PodTerm, Spread, SpreadConstraint

MAX_POD_TERMS = 500
MAX_NODE_EXPRESSIONS = 10_000


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class StatedRules(Wire, frozen=True, array_like=True):
    """Every field of a pod that its rules follow from."""

    namespace: str
    node_selector: dict[str, str]
    affinity: Affinity
    tolerations: tuple[Toleration, ...]
    spreading: tuple[SpreadConstraint, ...]


class Rules(Value, frozen=True):
    node_selector: Selector
    required_nodes: NodeSelector | None
    preferred_nodes: tuple[PreferredNodes, ...]
    tolerations: tuple[Toleration, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    preferred_pods: tuple[PodTerm, ...]
    spreading: tuple[Spread, ...]
    problem: str
    """Why a pod with these rules cannot be judged. On a bound pod, the readable rules still hold."""


T = TypeVar("T")
U = TypeVar("U")


def rules_of(stated: StatedRules) -> Rules:
    problems: list[str] = []

    def readable(field: str, items: Iterable[T], read: Callable[[T], U]) -> tuple[U, ...]:
        results = []
        for item in items:
            try:
                results.append(read(item))
            except ValueError as error:
                problems.append(f"spec.{field}: {error}")
        return tuple(results)

    def terms(field: str, side: PodAffinity, sign: int) -> tuple[tuple[PodTerm, ...], tuple[PodTerm, ...]]:
        namespace = stated.namespace
        return (
            readable(field, side.required, lambda term: term.read(namespace)),
            readable(
                field, side.preferred, lambda it: it.pod_affinity_term.read(namespace, sign * it.weight)
            ),
        )

    affinity, near = terms("affinity.podAffinity", stated.affinity.pod_affinity, 1)
    anti_affinity, far = terms("affinity.podAntiAffinity", stated.affinity.pod_anti_affinity, -1)
    spreading = readable("topologySpreadConstraints", stated.spreading, SpreadConstraint.read)
    if sum(map(len, (affinity, anti_affinity, near, far, spreading))) > MAX_POD_TERMS:
        problems.append(f"it has more than {MAX_POD_TERMS} pod affinity terms and spreading constraints")
    nodes = stated.affinity.node_affinity
    if _expressions(nodes) + len(stated.node_selector) > MAX_NODE_EXPRESSIONS:
        problems.append(f"it has more than {MAX_NODE_EXPRESSIONS} node selector expressions")
    return Rules(
        node_selector=share(equal_to(stated.node_selector)),
        required_nodes=nodes.required,
        preferred_nodes=nodes.preferred,
        tolerations=share(stated.tolerations),
        affinity=affinity,
        anti_affinity=anti_affinity,
        preferred_pods=near + far,
        spreading=spreading,
        problem=problems[0] if problems else "",
    )


def _expressions(nodes: NodeAffinity) -> int:
    terms = (
        *(nodes.required.terms if nodes.required else ()),
        *(each.preference for each in nodes.preferred),
    )
    return sum(len(term.match_expressions) + len(term.match_fields) or 1 for term in terms)
