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


class _Carriers:
    """The pods that carry any of the terms behind one wider term."""

    __slots__ = ("all", "excluding", "narrower")

    def __init__(self) -> None:
        self.all = Tally()
        self.narrower: Tallies[PodTerm] = Tallies()
        """The terms that exclude something."""
        self.excluding: dict[Trait, set[PodTerm]] = {}
        """Those terms, by each trait that they exclude."""

    def add(self, row: int, term: PodTerm, excluded: frozenset[Trait], sign: int) -> None:
        self.all.add(row, sign)
        if not excluded:
            return
        if term not in self.narrower:
            for trait in excluded:
                self.excluding.setdefault(trait, set()).add(term)
        self.narrower.add(term, row, sign)
        if term not in self.narrower:
            for trait in excluded:
                self.excluding[trait].remove(term)
                if not self.excluding[trait]:
                    del self.excluding[trait]

    def sparing(self, labels: Labels) -> set[PodTerm]:
        """The terms that exclude a pod with these labels."""
        return {term for trait in traits_of(labels) for term in self.excluding.get(trait, ())}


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
            carriers.add(row, term, excluded, sign)
            if not carriers.all:
                del self._carriers[wider]
                self._index.discard(wider)

    def selecting(self, namespace: str, labels: Labels) -> Iterator[tuple[PodTerm, Tally]]:
        """How many terms that select such a pod each row carries, by the wider term that stands for them."""
        for wider, carriers in self._near(namespace, labels):
            sparing = carriers.sparing(labels) if carriers.excluding else ()
            if not sparing:
                yield wider, carriers.all
            elif rest := carriers.all.less(carriers.narrower[term] for term in sparing):
                yield wider, rest

    def each_selecting(self, namespace: str, labels: Labels) -> Iterator[tuple[PodTerm, Tally]]:
        """The same by the terms as they were stated, of which there may be thousands."""
        for wider, carriers in self._near(namespace, labels):
            sparing = carriers.sparing(labels)
            yield from (each for each in carriers.narrower.items() if each[0] not in sparing)
            if rest := carriers.all.less(carriers.narrower.values()):
                yield wider, rest

    def _near(self, namespace: str, labels: Labels) -> list[tuple[PodTerm, _Carriers]]:
        terms = self._index.candidates(namespace, labels) if self._carriers else ()
        matches = self._namespaces.matches
        return [(term, self._carriers[term]) for term in terms if matches(term.query, namespace, labels)]
