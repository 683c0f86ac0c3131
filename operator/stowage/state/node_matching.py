"""Node selectors and tolerations as masks over the rows, cached until a node changes."""

from collections.abc import Callable, Collection, Iterator
from operator import attrgetter
from typing import TypeVar

import numpy as np

from stowage.model.node_selection import NodeSelector, NodeTerm
from stowage.model.selectors import BadSelector, Expression, Requirement, Selector, integer, requirement
from stowage.model.taints import Taint, Toleration, tolerated
from stowage.state.arrays import Ints, Mask
from stowage.state.interned import Interned
from stowage.state.nodes import Nodes

Part = TypeVar("Part")
_FEW = 8
"""A selector spends work only beyond this many terms or expressions. An ordinary pod may need one small
selector for each node, as with local volumes, and that must not count against it."""


class NodeMatching:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.labelled = nodes.memo(self._labelled)
        self.selected = nodes.memo(self._selected)
        self.required = nodes.memo(self._required)
        self.repelled = nodes.memo(self._repelled)
        self._numbers = nodes.memo(self._read_numbers)

    def taints(self) -> Interned[tuple[Taint, ...]]:
        return self._nodes.column("taints", attrgetter("taints"))

    def named(self, names: frozenset[str] | tuple[str, ...]) -> Mask:
        mask = np.zeros(len(self._nodes), dtype=np.bool_)
        mask[[self._nodes.rows[name] for name in names if name in self._nodes.rows]] = True
        return mask

    def term(self, term: NodeTerm) -> Mask:
        mask = self._nodes.present & bool(term.match_expressions or term.match_fields)
        try:
            for expression in self.counted(term.match_expressions):
                mask &= self._meeting(requirement(expression, ordered=True))
                if len(expression.values) > _FEW:
                    self._nodes.work.count(len(expression.values) / 2)
            for expression in self.counted(term.match_fields):
                mask &= self._field(expression)
        except BadSelector:
            mask[:] = False
        return mask

    def counted(self, parts: Collection[Part]) -> Iterator[Part]:
        """The parts of a selector, for each of which a mask is made."""
        cost = 10 + len(self._nodes) / 500
        for number, part in enumerate(parts):
            if number >= _FEW:
                self._nodes.work.spend(cost)
            yield part

    def untolerated(self, tolerations: tuple[Toleration, ...]) -> Callable[[tuple[Taint, ...]], list[Taint]]:
        """A function that picks, of a node's taints, those which none of the tolerations covers."""
        by_key: dict[str, list[Toleration]] = {"": []}
        for toleration in dict.fromkeys(tolerations):
            by_key.setdefault(toleration.key, []).append(toleration)

        def is_tolerated(taint: Taint) -> bool:
            near = by_key[""] + by_key.get(taint.key, [])
            if len(near) > _FEW:
                self._nodes.work.spend(len(near) / 4)
            return tolerated(taint, near)

        return lambda taints: [taint for taint in taints if not is_tolerated(taint)]

    def _labelled(self, selector: Selector) -> Mask:
        """The nodes whose labels match."""
        mask = self._nodes.present.copy()
        for each in self.counted(selector.requirements):
            mask &= self._meeting(each)
        return mask

    def _selected(self, selector: NodeSelector) -> Mask:
        """The nodes that match any of the terms."""
        mask = np.zeros(len(self._nodes), dtype=np.bool_)
        for term in self.counted(selector.terms):
            mask |= self.term(term)
        return mask

    def _required(self, labels: Selector, affinity: NodeSelector | None) -> Mask:
        """The nodes that a pod's `nodeSelector` and required node affinity both admit."""
        return self.labelled(labels) & self.selected(affinity) if affinity else self.labelled(labels)

    def _repelled(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """The nodes with a taint that keeps off such a pod. An unknown effect may be a hard one."""
        untolerated = self.untolerated(tolerations)
        return self.taints().where(
            lambda taints: any(each.effect != "PreferNoSchedule" for each in untolerated(taints))
        )

    def _meeting(self, wanted: Requirement) -> Mask:
        column = self._nodes.label(wanted.key)
        if wanted.operator in ("In", "NotIn"):
            listed = column.among(wanted.values)
            return listed if wanted.operator == "In" else ~listed
        if wanted.operator in ("Exists", "DoesNotExist"):
            labelled = column.ids > 0
            return labelled if wanted.operator == "Exists" else ~labelled
        numeric, numbers = self._numbers(wanted.key)
        bound = int(next(iter(wanted.values)))
        return numeric & (numbers > bound if wanted.operator == "Gt" else numbers < bound)

    def _read_numbers(self, key: str) -> tuple[Mask, Ints]:
        """The rows whose label is an integer, and those integers."""
        found = [integer(slot.node.labels.get(key, "")) if slot.node else None for slot in self._nodes.slots]
        self._nodes.work.count(len(found))
        numbers = np.array([each or 0 for each in found], dtype=np.int64)
        return np.array([each is not None for each in found]), numbers

    def _field(self, expression: Expression) -> Mask:
        if expression.key != "metadata.name" or expression.operator not in ("In", "NotIn"):
            raise BadSelector("matchFields compares only metadata.name, with In or NotIn")
        if len(expression.values) != 1:
            raise BadSelector("matchFields takes one value")
        named = self.named(expression.values)
        return named if expression.operator == "In" else ~named
