"""How many placed pods match a query on each row.

Pods with the same namespace and labels form a cohort, and a selector is tried once a cohort. A count is
made from an index of the cohorts when it is first asked for, and kept in step until it falls out of use.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from functools import lru_cache

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.model.selectors import Labels, Trait, traits_of
from stowage.model.topology import PodQuery, without_exclusions
from stowage.state.namespaces import Namespaces
from stowage.state.query_index import QueryIndex
from stowage.state.tally import Tally
from stowage.state.work import Work

_MAX_COUNTS = 2048
_MAX_LINKS = 500_000
_LINKS_A_COHORT = 4
"""Rows and cohorts over all counts, each reckoned at its size when last used. A large cluster gets more."""


class Match(Value, frozen=True):
    """The pods that all the queries take in."""

    queries: tuple[PodQuery, ...]
    with_terminating: bool
    one_of: frozenset[Trait] = frozenset()
    """If there are any, only the pods that have one of these traits."""


@lru_cache(4096)
def _parts(match: Match) -> tuple[Match, Match | None]:
    """A match that excludes nothing, and the pods that must be taken off it. See `without_exclusions`."""
    wider, excluded = zip(*map(without_exclusions, match.queries), strict=True)
    queries, traits = tuple(dict.fromkeys(wider)), frozenset[Trait]().union(*excluded)
    too_many = Match(queries, match.with_terminating, traits) if traits else None
    return Match(queries, match.with_terminating), too_many


class _Cohort:
    __slots__ = ("counts", "labels", "namespace", "rows", "terminating")

    def __init__(self, namespace: str, labels: Labels, terminating: bool) -> None:
        self.namespace, self.labels, self.terminating = namespace, labels, terminating
        self.rows: dict[int, int] = {}
        self.counts: list[_Count] = []


class _Count:
    __slots__ = ("cohorts", "links", "match", "tally", "untried")

    def __init__(self, match: Match, untried: list[_Cohort]) -> None:
        self.match = match
        self.untried = untried
        """The cohorts that may match and have yet to be tried. A long list takes several turns."""
        self.tally = Tally()
        self.cohorts: set[_Cohort] = set()
        self.links = 0


_NAMESPACE = ""
"""The key under which cohorts are indexed by namespace. No label has it."""
_Cohorts = _Cohort | set[_Cohort]
"""Many labels are one pod's own, such as its name. A set for each would take more memory than the pod."""


class _Index:
    """Cohorts by label."""

    def __init__(self) -> None:
        self._having: dict[str, dict[str, _Cohorts]] = {}

    def add(self, cohort: _Cohort) -> None:
        for key, value in ((_NAMESPACE, cohort.namespace), *cohort.labels.items()):
            values = self._having.setdefault(key, {})
            others = values.setdefault(value, cohort)
            if isinstance(others, set):
                others.add(cohort)
            elif others is not cohort:
                values[value] = {others, cohort}

    def remove(self, cohort: _Cohort) -> None:
        for key, value in ((_NAMESPACE, cohort.namespace), *cohort.labels.items()):
            values = self._having[key]
            cohorts = values[value]
            if isinstance(cohorts, set) and len(cohorts) > 1:
                cohorts.remove(cohort)
            elif len(values) > 1:
                del values[value]
            else:
                del self._having[key]

    def having(self, traits: Iterable[Trait]) -> list[Collection[_Cohort]]:
        found: list[_Cohorts] = []
        for key, value in traits:
            values = self._having.get(key, {})
            if value is None:
                found += values.values()
            elif value in values:
                found.append(values[value])
        return [each if isinstance(each, set) else (each,) for each in found]


class Census:
    def __init__(self, namespaces: Namespaces, work: Work) -> None:
        self._namespaces, self.work = namespaces, work
        self._cohorts: dict[tuple[str, Labels, bool], _Cohort] = {}
        self._cohort_index = _Index()
        self._counts: OrderedDict[Match, _Count] = OrderedDict()
        self._count_index: QueryIndex[_Count] = QueryIndex()
        self._links = 0

    def matches(self, match: Match, pod: Pod | _Cohort) -> bool:
        if pod.terminating and not match.with_terminating:
            return False
        if match.one_of and match.one_of.isdisjoint(traits_of(pod.labels)):
            return False
        return all(self._namespaces.matches(query, pod.namespace, pod.labels) for query in match.queries)

    def count(self, match: Match) -> Tally:
        """Good until the cluster next changes: ask again, and do not keep it."""
        wider, too_many = _parts(match)
        tally = self._kept(wider)
        if too_many and tally and (excluded := self._kept(too_many)):
            self.work.spend(len(tally) / 100 + len(excluded) / 2)
            return tally.less([excluded])
        return tally

    def add(self, row: int, pod: Pod, sign: int) -> None:
        key = pod.namespace, pod.labels, pod.terminating
        cohort = self._cohorts.get(key) or self._found(key)
        if total := cohort.rows.get(row, 0) + sign:
            cohort.rows[row] = total
        else:
            del cohort.rows[row]
        for count in cohort.counts:
            count.tally.add(row, sign)
        if not cohort.rows:
            self._dissolve(self._cohorts.pop(key))

    def namespaces_changed(self) -> None:
        for count in list(self._counts.values()):
            scopes = (query.namespace_selector for query in count.match.queries)
            if any(scope and scope.requirements for scope in scopes):
                self._stop(count)

    def _kept(self, match: Match) -> Tally:
        count = self._counts.get(match)
        if count is None:
            count = self._start(match)
        else:
            self._counts.move_to_end(match)
        if count.untried:
            self._complete(count)
        links = len(count.tally) + len(count.cohorts)
        self._links += links - count.links
        count.links = links
        most = _MAX_LINKS + _LINKS_A_COHORT * len(self._cohorts)
        while len(self._counts) > _MAX_COUNTS or (self._links > most and len(self._counts) > 1):
            self._stop(next(iter(self._counts.values())))
        return count.tally

    def _found(self, key: tuple[str, Labels, bool]) -> _Cohort:
        cohort = self._cohorts[key] = _Cohort(*key)
        self._cohort_index.add(cohort)
        for count in self._count_index.candidates(cohort.namespace, cohort.labels):
            self._link(count, cohort)
        return cohort

    def _dissolve(self, cohort: _Cohort) -> None:
        self._cohort_index.remove(cohort)
        for count in cohort.counts:
            count.cohorts.remove(cohort)

    def _link(self, count: _Count, cohort: _Cohort) -> None:
        if self.matches(count.match, cohort):
            count.cohorts.add(cohort)
            cohort.counts.append(count)
            for row, pods in cohort.rows.items():
                count.tally.add(row, pods)

    def _start(self, match: Match) -> _Count:
        count = self._counts[match] = _Count(match, self._candidates(match))
        self._count_index.add(count, match.queries[0], match.one_of)
        self.work.count(20 + len(count.untried) / 10 + len(match.one_of))
        return count

    def _complete(self, count: _Count) -> None:
        cost = 1 + match_cost(count.match)
        while count.untried:
            cohort = count.untried.pop()
            if cohort.rows:  # Or else it has been dissolved since the count was started.
                self._link(count, cohort)
                self.work.spend(cost + len(cohort.rows) / 3)

    def _stop(self, count: _Count) -> None:
        del self._counts[count.match]
        self._count_index.discard(count)
        self._links -= count.links
        for cohort in count.cohorts:
            cohort.counts.remove(count)
        self.work.count(len(count.cohorts) / 5)

    def _candidates(self, match: Match) -> list[_Cohort]:
        """A small group of cohorts that holds all those which match."""
        query = match.queries[0]
        choices: list[Collection[Trait]] = [match.one_of] if match.one_of else []
        choices += (each.traits() for each in query.selector.requirements if each.operator == "In")
        if not choices:  # To list the cohorts that have a key with any value takes longer.
            choices += (each.traits() for each in query.selector.requirements)
        if query.namespace_selector is None:
            choices.append([(_NAMESPACE, namespace) for namespace in query.namespaces])
        groups = min(
            map(self._cohort_index.having, choices),
            key=lambda sets: sum(map(len, sets)),
            default=[self._cohorts.values()],
        )
        return list({cohort: None for group in groups for cohort in group})


@lru_cache(256)
def match_cost(match: Match) -> float:
    """Microseconds to try the match on one pod."""
    return sum(map(_query_cost, match.queries))


def _query_cost(query: PodQuery) -> float:
    scope = query.namespace_selector.requirements if query.namespace_selector else ()
    return 1.5 + (len(query.selector.requirements) + 3 * len(scope)) / 3
