"""What the topology plugins share: measuring an overlay by a match, and hints for waking pods."""

from collections.abc import Iterator
from typing import ClassVar

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.census import Census, Match, match_cost
from stowage.state.changes import Change, Changes, Subject

POD_MOVES = Change.POD_PLACED | Change.POD_LEFT


class Matching(Value, frozen=True):
    census: Census
    match: Match

    def __call__(self, pod: Pod) -> int:
        self.census.work.count(match_cost(self.match))
        return self.census.matches(self.match, pod)

    def rows(self) -> list[int]:
        rows: list[int] = self.census.count(self.match).rows.tolist()
        return rows


class MayRecount(Value, frozen=True):
    """The hint for a reason that rests on where the matching pods are."""

    match: Match
    other_kinds: ClassVar[int] = Change.NODE | Change.NAMESPACE | Change.WORKLOAD

    def __call__(self, changes: Changes) -> bool:
        return bool(changes.kinds & self.other_kinds) or all(
            changes.may_select(query.selector) for query in self.match.queries
        )

    def labels(self) -> Iterator[frozenset[Subject]]:
        """Sets of labels, such that every matching pod has a label from each."""
        for query in self.match.queries:
            for each in query.selector.requirements:
                if each.operator == "In":
                    yield frozenset(("label", (each.key, value)) for value in each.values)
