"""One gang's transaction: the members that have been placed on trial, and the pods taken off to make room."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import groupby, islice
from random import Random
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from stowage.engine.cycle import Verdict, choose
from stowage.engine.effects import Choice
from stowage.engine.effort import Pacer
from stowage.engine.gangs.alike import has_rules_about_pods, sharing_a_verdict
from stowage.engine.gangs.domains import Area, required_domains
from stowage.engine.gangs.request import Places, Request
from stowage.engine.gangs.room import Freed, Room, Shape, how_many_fit
from stowage.engine.transaction import Conflict, Transaction
from stowage.model.pod import Pod
from stowage.plugins.profile import Profile
from stowage.plugins.settings import packs
from stowage.plugins.steps import Step
from stowage.state.arrays import Ints, Mask
from stowage.state.cluster import Cluster

T = TypeVar("T")
Searching = Generator[Step, Any, T]
"""Part of a task. It may pause for other pods, and then raises `Conflict` if they have spoiled its work."""

_PASSES_A_TURN = 64
"""Passes through the filters between two pauses. A pause undoes and replays the trial, so longer trials take
longer turns."""
_MOST_AT_ONCE = 256
"""Members that are placed again on one verdict."""
_MOST_REFUSALS_IN_A_ROW = 32
"""After this many members of one shape have found no node, the rest of the shape is not tried."""


class Mark(NamedTuple):
    savepoint: int
    placed: int
    removed: int


class RoomMaker(Protocol):
    def make_room(self, shape: Shape, member: Pod, among: Mask, missing: int) -> Searching[int | None]:
        """Take pods off one of these nodes, in the trial, until the member fits. Returns that node's row.

        `missing` is how many members, this one included, have yet to be placed.
        """


class Trial:
    def __init__(self, cluster: Cluster, request: Request, lots: Random, *, may_pause: bool) -> None:
        self.cluster, self.request = cluster, request
        self.transaction = Transaction(cluster)
        self.placed: list[tuple[Pod, Choice]] = []
        self.removed: list[Pod] = []
        self.room_maker: RoomMaker | None = None
        self.passes = 0
        """How often the filters have run."""
        self.has_paused = False
        self.may_pause, self._lots = may_pause, lots
        self._pause_at, self._pacer = _PASSES_A_TURN, Pacer(cluster)
        self._profiles = {
            member.scheduler_name: request.profiles[member.scheduler_name] for member in request.members
        }
        # What is promised to one member must not keep another off that node.
        for member in request.members:
            self.transaction.withdraw(member)
        self.start = self.mark()

    def profile(self, member: Pod) -> Profile:
        return self._profiles[member.scheduler_name]

    def room(self, members: list[Pod], freed: Freed | None = None) -> Room:
        return Room(self.cluster, self.request.profiles, members, freed)

    def mark(self) -> Mark:
        return Mark(self.transaction.savepoint(), len(self.placed), len(self.removed))

    def rollback(self, mark: Mark) -> None:
        self.transaction.rollback(mark.savepoint)
        del self.placed[mark.placed :], self.removed[mark.removed :]

    def spend(self, passes: int = 1) -> Searching[None]:
        """Count some work, and let other pods go first if this search has had its turn."""
        self.passes += passes
        if self.passes >= self._pause_at:
            yield from self._pause()

    def warm_up(self) -> Searching[None]:
        """Do in turns what is costly about the members' rules, which is then cached. Raises `TooCostly`."""
        for member in {member.rules: member for member in self.request.members}.values():
            if has_rules_about_pods(member) or self.profile(member).reservers(member):
                check = partial(self.transaction.feasible, member, self.profile(member))
                yield from self._pacer.run(check, self._pause)

    def _pause(self) -> Searching[None]:
        if not self.may_pause:
            return
        rows, self.has_paused = len(self.cluster.nodes), True
        yield from self.transaction.let_pods_go_first()
        if rows != len(self.cluster.nodes):
            raise Conflict("the table of nodes has grown, so no mask fits it any longer")
        if not self._is_current():
            raise Conflict("a member or its policy has changed")
        replay = self.transaction.savepoint() // 2  # Undoing and redoing a step costs about half a pass.
        self.passes += replay
        self._pause_at = self.passes + _PASSES_A_TURN + replay

    def _is_current(self) -> bool:
        pending, profiles = self.cluster.pending, self.request.profiles
        return all(profiles.get(name) is profile for name, profile in self._profiles.items()) and all(
            (now := pending.get(member.key)) and (now.uid, now.needs()) == (member.uid, member.needs())
            for member in self.request.members
        )

    def keeps_topology(self) -> bool:
        """Whether the placed members are in one required domain, by the labels that the nodes have now."""
        request, cluster = self.request, self.cluster
        if not request.topology.required:
            return True
        domains = required_domains(cluster, request.topology, request.anchors)
        used = {
            int(domains[cluster.nodes.rows[choice.node]])
            for member, choice in self.placed
            if cluster.gangs.topology(member).required
        }
        return len(used) <= 1 and 0 not in used

    def judge(self, member: Pod, among: Mask | None) -> Verdict:
        return self.transaction.judge(member, self.profile(member), among)

    def place(self, member: Pod, row: int, verdict: Verdict | None = None, index: int = 0) -> None:
        """`verdict` has the scores to report, at `index`."""
        node = self.transaction.place(member, self.profile(member), row).node
        total, scores = (int(verdict.totals[index]), verdict.scores_at(index)) if verdict else (0, {})
        self.placed.append((member, Choice(node, total, scores, None)))

    def replay(self, before: Callable[[Pod, str], object]) -> None:
        """Make the same placements once more, and call `before` ahead of each."""
        placed, rows = self.placed.copy(), self.cluster.nodes.rows
        self.rollback(self.start)
        for member, choice in placed:
            before(member, choice.node)
            self.transaction.place(member, self.profile(member), rows[choice.node])
        self.placed = placed

    def remove(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            placed = self.cluster.pods.placed.get(pod.key)
            if placed and placed.uid == pod.uid:
                self.transaction.remove(placed)
                self.removed.append(placed)

    def place_again(self, places: Iterable[tuple[Pod, str]]) -> Searching[bool]:
        """Put each member on the node that goes with it, and stop at the first that the filters refuse."""
        for _, run in groupby(
            places, lambda each: (each[0].demand, each[0].scheduler_name, each[0].priority)
        ):
            left = deque(run)
            while left:
                count = self._judged_together([member for member, _ in islice(left, _MOST_AT_ONCE)])
                if not (yield from self._place_alike([left.popleft() for _ in range(count)])):
                    return False
        return True

    def _judged_together(self, members: list[Pod]) -> int:
        """How many of the first members, which have equal requests, one verdict can serve."""
        first = members[0]
        follows_its_like = self.placed and self.placed[-1][0].rules == first.rules
        if first.rules.affinity and not follows_its_like:
            return 1  # With affinity to its own kind it may go anywhere, but the rest only near it.
        return max(sharing_a_verdict(self.cluster, self.profile(first), members), 1)

    def _place_alike(self, places: Places) -> Searching[bool]:
        """One verdict serves one member on each of their nodes."""
        nodes = self.cluster.nodes
        while places:
            yield from self.spend()
            firsts = {node: member for member, node in reversed(places)}
            verdict = self.judge(places[0][0], self.cluster.matching.named(tuple(firsts)) & nodes.present)
            if len(verdict.rows) < len(firsts):
                return False
            for index, row in enumerate(verdict.rows.tolist()):
                self.place(firsts[nodes.slots[row].name], row, verdict, index)
            places = [(member, node) for member, node in places if firsts[node] is not member]
        return True

    def fill(
        self, shapes: list[Shape], area: Area, enough: int, *, keep_going: bool = False
    ) -> Searching[list[Pod]]:
        """Place the shapes' members in order, each on its best node. Returns those that found none.

        Unless told to keep going, it stops as soon as fewer than `enough` can be placed.
        """
        waiting = [(shape, deque(shape.members)) for shape in shapes]
        spare, goal = sum(map(len, shapes)) - enough, len(self.placed) + enough
        while True:
            before, refused = len(self.placed), 0
            for shape, members in waiting:
                for among in self.choices_of_nodes(shape, area):
                    yield from self._fill_shape(shape, members, among, goal)
                refused += 0 if _may_wait_for_others(shape) else len(members)
                if refused > spare and not keep_going:
                    return [member for _, members in waiting for member in members]
            left = [member for _, members in waiting for member in members]
            again = any(members and _may_wait_for_others(shape) for shape, members in waiting)
            if not again or len(self.placed) == before or len(shapes) == 1:
                return left

    def choices_of_nodes(self, shape: Shape, area: Area) -> list[Mask]:
        """Where the shape's members may go, from the nearest nodes outwards."""
        choices = [] if area.near is None else [area.near]
        if area.near is None or not shape.in_footprint:
            choices.append(area.domain)
            if self.request.topology.required and not shape.confined:
                choices.append(self.cluster.nodes.present.copy())
        return choices

    def _fill_shape(self, shape: Shape, members: deque[Pod], among: Mask, goal: int) -> Searching[None]:
        """Leaves in `members` those that found no node."""
        refused: list[Pod] = []
        in_a_row = alike = 0
        while members and in_a_row < _MOST_REFUSALS_IN_A_ROW:
            yield from self.spend()
            member, waiting = members[0], len(members)
            verdict = yield from self._pacer.run(partial(self.judge, member, among), self._pause)
            alike = alike or max(sharing_a_verdict(self.cluster, shape.profile, members), 1)
            if len(verdict.rows):
                in_a_row = 0
                # The first of a group with affinity to itself may go anywhere, and the rest only near it.
                if alike > 1 and (len(members) < len(shape) or not member.rules.affinity):
                    self._place_many(shape, members, alike, verdict)
                else:
                    index = choose(self.cluster, verdict, self._lots)
                    self.place(members.popleft(), int(verdict.rows[index]), verdict, index)
            elif (row := (yield from self._make_room(shape, verdict, among, goal))) is not None:
                self.place(members.popleft(), row)
            else:
                refused += [members.popleft() for _ in range(alike)]
                in_a_row += 1
            alike -= waiting - len(members)
        members.extendleft(reversed(refused))

    def _make_room(self, shape: Shape, refusal: Verdict, among: Mask, goal: int) -> Searching[int | None]:
        missing = goal - len(self.placed)
        if self.room_maker is None or missing <= 0 or refusal.error:
            return None
        return (yield from self.room_maker.make_room(shape, refusal.pod, among, missing))

    def _place_many(self, shape: Shape, members: deque[Pod], count: int, verdict: Verdict) -> None:
        """Use one verdict for up to `count` members.

        A strategy that packs fills the best nodes, and any other puts one member on each. The filters run
        again before a node gets another member.
        """
        profile, rows = verdict.profile, verdict.rows
        ranks = profile.tie_breaker.score(verdict.pod, rows) if profile.tie_breaker else None
        by_score = (ranks, verdict.totals) if isinstance(ranks, np.ndarray) else (verdict.totals,)
        best: Ints = np.lexsort([-each for each in by_score])[:count]
        quotas = np.ones(len(best), dtype=np.int64)
        if packs(profile.spec.scoring_strategy):
            slots = np.minimum(how_many_fit(self.cluster, shape.requests, rows[best]), shape.most_on_a_node)
            quotas = np.diff(np.minimum(np.cumsum(np.maximum(slots, 1)), count), prepend=0)
        while len(best := best[quotas > 0]):
            quotas = quotas[quotas > 0] - 1
            for index, row in zip(best.tolist(), rows[best].tolist(), strict=True):
                self.place(members.popleft(), row, verdict, index)
            if quotas.any():
                among = np.zeros_like(self.cluster.nodes.present)
                among[rows[best]] = True
                quotas *= self.transaction.feasible(members[0], profile, among)[rows[best]]
                self.passes += 1


def _may_wait_for_others(shape: Shape) -> bool:
    """Whether members that find no node now may find one once other members have been placed."""
    return any(member.rules.affinity or member.rules.spreading for member in shape.members)
