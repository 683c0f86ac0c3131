"""The search for a gang whose members get in each other's way, as small ones can take a large one's node.

Each step either puts one member of a shape on a node, or, after that has led nowhere, bars the shape from the
node. That reaches every arrangement once, whatever the members' order. Bin packing is NP-hard, so the search
has a budget. It tries first the node on which a member costs the other shapes the least room, so it seldom
has to go back at all.
"""

from typing import NamedTuple

import numpy as np

from stowage.engine.cycle import Verdict
from stowage.engine.gangs.domains import Area
from stowage.engine.gangs.room import Room, Shape
from stowage.engine.gangs.trial import Mark, Searching, Trial
from stowage.state.arrays import LIMIT, Floats, Ints, Mask

_SPARE_STEPS_IN_AN_AREA = 400
_SPARE_STEPS = 1200
"""Beyond those that it takes to place each member once."""
_MOST_SHAPES_TO_SEARCH = 64


class _Step(NamedTuple):
    mark: Mark
    shape: int
    row: int
    allowed: list[Mask]


class Backtracking:
    def __init__(self, trial: Trial, room: Room) -> None:
        self._trial, self._room, self._shapes = trial, room, room.shapes
        self._budget = 3 * room.size + _SPARE_STEPS
        members = trial.request.members
        spread_or_repelled = any(each.rules.anti_affinity or each.rules.spreading for each in members)
        # Filling one node after another is already exact for members of one shape that ignore each other.
        self._can_help = len(self._shapes) <= _MOST_SHAPES_TO_SEARCH and (
            len(self._shapes) > 1 or spread_or_repelled
        )
        self._only_resources = not spread_or_repelled and not any(
            each.rules.affinity or each.volumes or each.demand.ports or trial.profile(each).reservers(each)
            for each in (members if self._can_help else ())
        )
        self._resources = list(dict.fromkeys(name for shape in self._shapes for name in shape.requests))

    def search(self, area: Area, goal: int) -> Searching[bool]:
        """Place at least `goal` members, or none."""
        if not self._can_help:
            return False
        trial, start = self._trial, self._trial.mark()
        allowed = [shape.rows & trial.choices_of_nodes(shape, area)[-1] for shape in self._shapes]
        left = [len(shape) for shape in self._shapes]
        steps: list[_Step] = []
        for _ in range(min(self._budget, self._room.size + _SPARE_STEPS_IN_AN_AREA)):
            self._budget -= 1
            yield from trial.spend(2)
            if move := self._best_move(allowed, left, goal - len(steps)):
                shape, verdict, index = move
                steps.append(_Step(trial.mark(), shape, int(verdict.rows[index]), allowed))
                trial.place(verdict.pod, steps[-1].row, verdict, index)
                left[shape] -= 1
                if len(steps) == goal:
                    return True
            elif steps:
                step = steps.pop()
                trial.rollback(step.mark)
                left[step.shape] += 1
                allowed = step.allowed.copy()
                allowed[step.shape] = allowed[step.shape] & ~self._equivalent(step.row, allowed)
            else:
                break
        trial.rollback(start)
        return False

    def _best_move(
        self, allowed: list[Mask], left: list[int], missing: int
    ) -> tuple[int, Verdict, int] | None:
        """A shape, the verdict on its next member, and the index in it of the node to try."""
        slots = [
            self._room.slots_now(shape) * rows for shape, rows in zip(self._shapes, allowed, strict=True)
        ]
        totals = [int(each.sum()) for each in slots]
        if sum(map(min, totals, left)) < missing or (missing == sum(left) and self._too_little(slots, left)):
            return None
        open_shapes = [number for number, count in enumerate(left) if count and totals[number]]
        for number in sorted(open_shapes, key=lambda number: totals[number] / left[number]):
            shape = self._shapes[number]
            verdict = self._trial.judge(shape.members[len(shape) - left[number]], allowed[number])
            if len(verdict.rows):
                harm = np.zeros(len(verdict.rows))
                for other in open_shapes:
                    if other != number:
                        lost = self._slots_lost(shape, self._shapes[other], slots[other], verdict.rows)
                        harm += lost * left[other] / totals[other]
                return number, verdict, int(np.lexsort((-verdict.totals, harm))[0])
        return None

    def _too_little(self, slots: list[Ints], left: list[int]) -> bool:
        """Whether the nodes that could take any member lack some resource for all members together."""
        usable = np.logical_or.reduce([each > 0 for each, count in zip(slots, left, strict=True) if count])
        for resource in self._resources:
            wanting = [
                (shape, count)
                for shape, count in zip(self._shapes, left, strict=True)
                if resource in shape.requests
            ]
            wanted = sum(count * shape.requests[resource] for shape, count in wanting)
            free = np.maximum.reduce([self._room.free(resource, shape) for shape, _ in wanting])
            total = np.maximum(free[usable], 0).sum(dtype=np.float64)  # As a float, it cannot overflow.
            if self._room.is_exact(resource) and total < wanted * (1 - 1e-9):
                return True
        return False

    def _slots_lost(self, shape: Shape, other: Shape, slots: Ints, rows: Ints) -> Floats:
        """On each row, how many fewer members of the other shape would fit beside one of this shape."""
        after = slots[rows]
        for resource, amount in other.requests.items():
            if taken := shape.requests.get(resource):
                free = self._room.free(resource, other)[rows] - min(taken, LIMIT)
                after = np.minimum(after, np.maximum(free, 0) // min(amount, LIMIT))
        return (slots[rows] - after).astype(np.float64)

    def _equivalent(self, row: int, allowed: list[Mask]) -> Mask:
        """The nodes that could be swapped for this one, so that a failure here would be a failure there."""
        if not self._only_resources:
            return np.equal(np.arange(len(allowed[0])), row)
        free = [self._room.free(resource, shape) for shape in self._shapes for resource in shape.requests]
        same: Mask = np.logical_and.reduce([column == column[row] for column in (*allowed, *free)])
        return same
