"""The affinity terms of placed pods, which bear on every later pod that they select.

Terms that differ only in the labels that they exclude are counted together, as one wider term. So a pod that
thousands of such terms select is judged against one count, less the few terms that exclude it.
"""

from collections.abc import Iterator

from stowage.model.selectors import Labels, Trait, traits_of
from stowage.model.topology import PodTerm, without_exclusions
from stowage.state.namespaces import Namespaces
from stowage.state.query_index import QueryIndex
from stowage.state.tally import Tallies, Tally

_Excluded = frozenset[Trait]


class _Carriers:
    """The pods that carry any of the terms behind one wider term."""

    __slots__ = ("all", "by_excluded", "excluding")

    def __init__(self) -> None:
        self.all = Tally()
        self.by_excluded: Tallies[_Excluded] = Tallies()
        self.excluding: dict[Trait, set[_Excluded]] = {}
        """The keys of `by_excluded`, by each trait in them."""

    def add(self, row: int, excluded: _Excluded, sign: int) -> None:
        self.all.add(row, sign)
        if not excluded:
            return
        if excluded not in self.by_excluded:
            for trait in excluded:
                self.excluding.setdefault(trait, set()).add(excluded)
        self.by_excluded.add(excluded, row, sign)
        if excluded not in self.by_excluded:
            for trait in excluded:
                self.excluding[trait].remove(excluded)
                if not self.excluding[trait]:
                    del self.excluding[trait]

    def selecting(self, labels: Labels) -> Tally:
        if not self.excluding:
            return self.all
        sparing = {each for trait in traits_of(labels) for each in self.excluding.get(trait, ())}
        return self.all.less(self.by_excluded[each] for each in sparing) if sparing else self.all


class CarriedTerms:
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        self._carriers: dict[PodTerm, _Carriers] = {}
        self._index: QueryIndex[PodTerm] = QueryIndex()

    def add(self, row: int, terms: tuple[PodTerm, ...], sign: int) -> None:
        for term in terms:
            query, excluded = without_exclusions(term.query)
            wider = PodTerm(query, term.topology_key, term.weight) if excluded else term
            carriers = self._carriers.get(wider)
            if carriers is None:
                carriers = self._carriers[wider] = _Carriers()
                self._index.add(wider, query)
            carriers.add(row, excluded, sign)
            if not carriers.all:
                del self._carriers[wider]
                self._index.discard(wider)

    def selecting(self, namespace: str, labels: Labels) -> Iterator[tuple[PodTerm, Tally]]:
        """The terms that select such a pod, without their exclusions, and how many each row carries."""
        if self._carriers:
            for term in self._index.candidates(namespace, labels):
                if self._namespaces.matches(term.query, namespace, labels) and (
                    carriers := self._carriers[term].selecting(labels)
                ):
                    yield term, carriers
