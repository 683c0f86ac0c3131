"""Areas as rows.

Local storage brings thousands of areas of one node each, and zonal storage a few areas of thousands of nodes.
The first sort is looked up in an index of label values, and the second matched as a column.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stowage.model.selectors import Selector
from stowage.model.storage.areas import Area
from stowage.state.arrays import Ints, Mask
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes

_FEW = 64
NONE = np.iinfo(np.int64).max
"""In place of an item's position."""


class Topology:
    def __init__(self, nodes: Nodes, matching: NodeMatching) -> None:
        self._nodes, self._matching = nodes, matching
        self._rows_by_value = nodes.memo(self._index)
        self.mask = nodes.memo(self._mask)
        self.labels = nodes.memo(self._labels)
        """All that decides which rows an area has."""

    def few(self, area: Area) -> list[int] | None:
        """The area's rows, if it is plain that they are few. A row may come twice."""
        rows: list[int] = []
        for selector in area:
            if (found := self._few(selector)) is None:
                return None
            rows += found
        return rows

    def _labels(self) -> list[dict[str, str] | None]:
        return [slot.node.labels if slot.node else None for slot in self._nodes.slots]

    def _mask(self, area: Area) -> Mask:
        mask = np.zeros(len(self._nodes), dtype=np.bool_)
        for selector in area:
            if (rows := self._few(selector)) is None:
                mask |= self._matching.labelled(selector)
            else:
                mask[rows] = True
        return mask

    def _few(self, selector: Selector) -> list[int] | None:
        for each in selector.requirements:
            if each.operator == "In":
                index = self._rows_by_value(each.key)
                lists = [index[value] for value in each.values if value in index]
                if sum(map(len, lists)) <= _FEW:
                    return [row for rows in lists for row, labels in rows if selector.matches(labels)]
        return None

    def _index(self, key: str) -> dict[str, list[tuple[int, dict[str, str]]]]:
        index: dict[str, list[tuple[int, dict[str, str]]]] = {}
        for row, slot in enumerate(self._nodes.slots):
            if slot.node and key in slot.node.labels:
                index.setdefault(slot.node.labels[key], []).append((row, slot.node.labels))
        return index


class AccessIndex:
    """Which rows reach which of a list of items, such as volumes."""

    def __init__(self, reach: Topology, areas: list[Area]) -> None:
        self._topology, self._areas = reach, areas
        self._labels: list[dict[str, str] | None] = []
        self._lay_out()

    def insert(self, item: int, area: Area) -> None:
        """Add an item, and move those from there on up by one."""
        self._areas.insert(item, area)
        if not self._is_current():
            return
        for items in self._items, *(items for items, _ in self._wide.values()):
            items += items >= item
        if area in self._wide:
            items, rows = self._wide[area]
            self._wide[area] = np.insert(items, items.searchsorted(item), item), rows
        else:
            self._add({area: [item]})

    def first(self, usable: Mask, taken: Sequence[Ints] = ()) -> Ints:
        """For each row, the first usable item that it reaches and that is not its entry in any of `taken`."""
        if not self._is_current():
            self._lay_out()
        best = np.full(len(self._labels), NONE)
        for items, rows in self._candidates(usable, len(taken) + 1):
            for column in taken:
                items = np.where(column.take(rows) == items, NONE, items)
            np.minimum.at(best, rows, items)
        return best

    def _is_current(self) -> bool:
        """Most changes to a node, such as taints and cordons, leave it so. Once stale, it stays stale."""
        labels = self._topology.labels()
        self._labels = labels if labels is self._labels or labels == self._labels else []
        return self._labels is labels

    def _lay_out(self) -> None:
        self._labels = self._topology.labels()
        self._items: Ints = np.zeros(0, dtype=np.int64)
        self._rows: Ints = np.zeros(0, dtype=np.int64)
        self._wide: dict[Area, tuple[Ints, Ints]] = {}
        members: dict[Area, list[int]] = {}
        for item, area in enumerate(self._areas):
            members.setdefault(area, []).append(item)
        self._add(members)

    def _add(self, members: dict[Area, list[int]]) -> None:
        pairs: list[tuple[int, int]] = []
        for area, items in members.items():
            if (rows := self._topology.few(area)) is None:
                self._wide[area] = np.array(items), self._topology.mask(area).nonzero()[0]
            else:
                pairs += [(item, row) for item in items for row in rows]
        added = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        self._items, self._rows = np.append(self._items, added[:, 0]), np.append(self._rows, added[:, 1])

    def _candidates(self, usable: Mask, depth: int) -> Iterator[tuple[Ints, Ints]]:
        yield np.where(usable.take(self._items), self._items, NONE), self._rows
        for items, rows in self._wide.values():
            for item in items[usable.take(items)][:depth]:
                yield np.full(len(rows), item), rows
