"""An area: the nodes that can use some storage.

The API says this in three ways: a volume's `nodeAffinity`, a class's `allowedTopologies`, and the
`nodeTopology` of a CSIStorageCapacity.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from stowage.model.node_selection import NodeSelector
from stowage.model.selectors import EVERYTHING, BadSelector, Expression, Selector, requirement

Area = tuple[Selector, ...]
"""The nodes whose labels match any of these."""

EVERYWHERE: Area = (EVERYTHING,)


def area_of(terms: Iterable[Iterable[Expression]]) -> Area:
    """A term that cannot be parsed matches no node."""
    selectors = []
    for term in terms:
        with suppress(BadSelector):
            selectors.append(Selector(frozenset(requirement(each, ordered=True) for each in term)))
    return tuple(selectors)


@lru_cache(8192)
def affinity_area(affinity: NodeSelector | None) -> Area:
    """Kubernetes holds a volume's affinity against a node's labels alone, so `matchFields` always pass."""
    if affinity is None:
        return EVERYWHERE
    return area_of(
        term.match_expressions for term in affinity.terms if term.match_expressions or term.match_fields
    )
