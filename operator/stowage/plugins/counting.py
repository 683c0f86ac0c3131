"""What the topology plugins share: measuring an overlay by a match, and hints for waking pods."""

from stowage.model.meta import Value
from stowage.model.pod import Pod
from stowage.state.census import Census, Match, match_cost
from stowage.state.changes import Change, Changes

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

    def __call__(self, changes: Changes) -> bool:
        return bool(changes.kinds & (Change.NODE | Change.NAMESPACE | Change.WORKLOAD)) or all(
            changes.may_select(query.selector) for query in self.match.queries
        )
