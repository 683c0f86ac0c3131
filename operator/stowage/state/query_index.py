"""Finds the queries that may match a pod without trying them all."""

from collections.abc import Collection, Hashable, Iterable
from functools import lru_cache
from typing import Generic, TypeVar

from stowage.model.selectors import Labels, Trait, traits_of
from stowage.model.topology import PodQuery
from stowage.state.grouping import ungroup

T = TypeVar("T", bound=Hashable)
_Shelf = tuple[str | None, Trait | None]
"""A namespace and a label that a matching pod must have; `None` where the query does not fix one."""


@lru_cache(256)
def _shelves_of(namespace: str, labels: Labels) -> list[_Shelf]:
    return [(scope, trait) for trait in (*traits_of(labels), None) for scope in (namespace, None)]


class QueryIndex(Generic[T]):
    def __init__(self) -> None:
        self._shelves: dict[_Shelf, dict[T, None]] = {}
        self._shelved: dict[T, list[_Shelf]] = {}

    def add(self, item: T, query: PodQuery, one_of: Collection[Trait] = ()) -> None:
        """File the item under whichever of its required labels the fewest others are filed under.

        With `one_of`, only pods that also have one of those traits matter to it.
        """
        fixed = query.namespace_selector is None and len(query.namespaces) == 1
        namespace = next(iter(query.namespaces)) if fixed else None
        required = [each.traits() for each in query.selector.requirements if not each.excludes]
        choices: list[list[_Shelf]] = [
            [(namespace, trait) for trait in traits]
            for traits in ([one_of, *required] if one_of else required)
        ]
        anywhere: list[_Shelf] = [(namespace, None)]
        shelves = self._shelved[item] = min(choices, key=self._crowding, default=anywhere)
        for shelf in shelves:
            self._shelves.setdefault(shelf, {})[item] = None

    def discard(self, item: T) -> None:
        for shelf in self._shelved.pop(item, ()):
            ungroup(self._shelves, shelf, item)

    def candidates(self, namespace: str, labels: Labels) -> Iterable[T]:
        """Each item whose query matches, once, among some whose query does not."""
        found: dict[T, None] = {}
        if shelves := self._shelves:
            for shelf in _shelves_of(namespace, labels):
                if shelf in shelves:
                    found |= shelves[shelf]
        return found

    def _crowding(self, shelves: list[_Shelf]) -> int:
        return sum(len(self._shelves.get(shelf, ())) for shelf in shelves)
