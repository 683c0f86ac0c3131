"""The affinity terms of placed pods, which bear on every later pod that they select.

Terms that differ only in the labels that they exclude are counted together, as one wider term. So a pod that
thousands of such terms select is judged against one count, less the few terms that exclude it.

A pod with very many terms is kept apart. Which of them select a pod is worked out once for each set of
labels.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from stowage.model.selectors import Labels, Trait, traits_of
from stowage.model.topology import PodTerm, without_exclusions
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.namespaces import Namespaces
from stowage.state.query_index import QueryIndex
from stowage.state.tally import Tallies, Tally
from stowage.state.work import Work

_MANY = 128
_FEW = 8
_Terms = tuple[PodTerm, ...]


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
                ungroup(self.excluding, trait, term)

    def sparing(self, labels: Labels) -> set[PodTerm]:
        """The terms that exclude a pod with these labels."""
        return {term for trait in traits_of(labels) for term in self.excluding.get(trait, ())}


class CarriedTerms:
    def __init__(self, namespaces: Namespaces, feed: Feed, work: Work) -> None:
        self._namespaces, self._work = namespaces, work
        self._long_lists: Tallies[_Terms] = Tallies()
        self._among = lru_cache(4096)(self._selecting_among)
        feed.namespaces_changed.follow(self._among.cache_clear)
        self._carriers: dict[PodTerm, _Carriers] = {}
        self._index: QueryIndex[PodTerm] = QueryIndex()

    def __bool__(self) -> bool:
        return bool(self._carriers or self._long_lists)

    def add(self, row: int, terms: tuple[PodTerm, ...], sign: int) -> None:
        if len(terms) > _MANY:
            self._long_lists.add(terms, row, sign)
            if terms not in self._long_lists:
                self._among.cache_clear()
            return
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
        for terms, rows in self._long_lists.items():
            yield from ((term, rows.times(number)) for term, number in self._among(terms, namespace, labels))
            self._work.spend(len(terms) / 100, "the affinity terms of a pod that is already bound")

    def each_selecting(self, namespace: str, labels: Labels) -> Iterator[tuple[PodTerm, Tally]]:
        """The same by the terms as they were stated, of which there may be thousands."""
        for wider, carriers in self._near(namespace, labels):
            sparing = carriers.sparing(labels)
            yield from (each for each in carriers.narrower.items() if each[0] not in sparing)
            if rest := carriers.all.less(carriers.narrower.values()):
                yield wider, rest
        for terms, rows in self._long_lists.items():
            yield from (
                (term, rows) for term in terms if self._namespaces.matches(term.query, namespace, labels)
            )

    def few_selecting(self, namespace: str, labels: Labels) -> frozenset[PodTerm] | None:
        """The terms as they were stated. `None` if there are many, or if it would be costly to find them."""
        if self._long_lists:
            return None
        terms = frozenset(term for term, _ in islice(self.each_selecting(namespace, labels), _FEW + 1))
        return terms if len(terms) <= _FEW else None

    def _selecting_among(self, terms: _Terms, namespace: str, labels: Labels) -> list[tuple[PodTerm, int]]:
        """Of the terms that select the pod, one for each topology key and weight, and their number."""
        alike: dict[tuple[str, int], list[PodTerm]] = {}
        for term in terms:
            if self._namespaces.matches(term.query, namespace, labels):
                alike.setdefault((term.topology_key, term.weight), []).append(term)
        self._work.count(2 * len(terms))
        return [(each[0], len(each)) for each in alike.values()]

    def _near(self, namespace: str, labels: Labels) -> list[tuple[PodTerm, _Carriers]]:
        terms = self._index.candidates(namespace, labels) if self._carriers else ()
        matches = self._namespaces.matches
        return [(term, self._carriers[term]) for term in terms if matches(term.query, namespace, labels)]
