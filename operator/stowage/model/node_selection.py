"""Node selectors and node affinity, as pods, policies, volumes and devices state them."""

from functools import lru_cache

from stowage.model.meta import Wire
from stowage.model.selectors import Expression


class NodeTerm(Wire, frozen=True):
    """Expressions that must all hold. An empty or invalid term matches no node."""

    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelector(Wire, frozen=True, cache_hash=True):
    """Terms of which one must hold."""

    node_selector_terms: tuple[NodeTerm, ...] | None = None

    @property
    def terms(self) -> tuple[NodeTerm, ...]:
        return self.node_selector_terms or ()


class PreferredNodes(Wire, frozen=True, cache_hash=True):
    weight: int
    preference: NodeTerm = NodeTerm()


class NodeAffinity(
    Wire,
    frozen=True,
    rename={
        "required": "requiredDuringSchedulingIgnoredDuringExecution",
        "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
    },
):
    required: NodeSelector | None = None
    preferred: tuple[PreferredNodes, ...] = ()


@lru_cache(256)
def named_nodes(required: NodeSelector) -> frozenset[str] | None:
    """The only nodes that the selector can match, if each of its terms names some."""
    if not required.terms:
        return None
    names: set[str] = set()
    for term in required.terms:
        lists = [set(f.values) for f in term.match_fields if (f.key, f.operator) == ("metadata.name", "In")]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return frozenset(names)
