"""Which nodes can use which storage.

An area is the set of nodes that a volume, a StorageClass or a CSIStorageCapacity selects. Local storage
brings thousands of narrow areas, of one node each, and zonal storage a few wide ones, of thousands of nodes.
A narrow area is looked up in an index of label values, and a wide one is matched against whole columns. A
node that joins, leaves or is relabelled changes only its own entries.
"""

from collections.abc import Callable, Iterator

import numpy as np

from stowage.model.selectors import Requirement, Selector
from stowage.model.storage.areas import Area
from stowage.state.arrays import Ints, Mask
from stowage.state.change_log import ChangeLog
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes

_FEW = 64
"""The most nodes of a narrow area."""
NONE = np.iinfo(np.int64).max
"""Stands for "no item" in a column of positions. It is larger than any, so a minimum passes over it."""


class Topology:
    def __init__(self, nodes: Nodes, matching: NodeMatching, feed: Feed) -> None:
        self.nodes, self._matching = nodes, matching
        self.labels: dict[int, dict[str, str]] = {}
        """Of each row that has a node."""
        self.relabelled: ChangeLog[int] = ChangeLog()
        """The rows whose `labels` have changed."""
        self._rows_by_label: dict[str, dict[str, set[int]]] = {}
        self.mask = nodes.memo(self._mask)
        """The rows of an area."""
        feed.node_changed.follow(self._node_changed)

    def narrowing(self, selector: Selector) -> Requirement | None:
        """A requirement that only a few nodes meet, such as one on the host name."""
        for each in selector.requirements:
            if each.operator == "In":
                index = self._index(each.key)
                if sum(len(index.get(value, ())) for value in each.values) <= _FEW:
                    return each
        return None

    def rows(self, selector: Selector, narrowing: Requirement) -> list[int]:
        index = self._index(narrowing.key)
        near = (row for value in narrowing.values for row in index.get(value, ()))
        return [row for row in near if selector.matches(self.labels[row])]

    def _mask(self, area: Area) -> Mask:
        mask = np.zeros(len(self.nodes), dtype=np.bool_)
        for selector in area:
            if narrowing := self.narrowing(selector):
                mask[self.rows(selector, narrowing)] = True
            else:
                mask |= self._matching.labelled(selector)
        return mask

    def _index(self, key: str) -> dict[str, set[int]]:
        if key not in self._rows_by_label:
            if len(self._rows_by_label) >= _FEW:
                self._rows_by_label.clear()
            index = self._rows_by_label[key] = {}
            for row, labels in self.labels.items():
                if key in labels:
                    index.setdefault(labels[key], set()).add(row)
        return self._rows_by_label[key]

    def _node_changed(self, name: str) -> None:
        row, node = self.nodes.rows[name], self.nodes.get(name)
        old, new = self.labels.pop(row, None), node.labels if node else None
        if new is not None:
            self.labels[row] = new
        if old == new:
            return
        for key, index in self._rows_by_label.items():
            if old and key in old:
                ungroup(index, old[key], row)
            if new and key in new:
                index.setdefault(new[key], set()).add(row)
        self.relabelled.add(row)


class AccessIndex:
    """Which rows can use which of a list of items, such as volumes, that each have an area."""

    def __init__(self, topology: Topology, areas: list[Area]) -> None:
        self._topology, self._areas = topology, areas
        self._area_of_item: Ints
        """For each item, the number that `_area_numbers` gives its area."""
        self._build()

    def insert(self, item: int, area: Area) -> None:
        """Add an item, and move those from there on up by one."""
        self._catch_up()
        self._areas.insert(item, area)
        self._items += self._items >= item
        for items, _ in self._wide.values():
            items += items >= item
        number = self._area_numbers.setdefault(area, len(self._area_numbers))
        self._area_of_item = np.insert(self._area_of_item, item, number)
        if area in self._wide:
            items, rows = self._wide[area]
            self._wide[area] = np.insert(items, items.searchsorted(item), item), rows
        else:
            self._add({area: [item]})

    def first(self, usable: Mask, depth: int = 1, spent: Callable[[Ints, Ints], Mask] | None = None) -> Ints:
        """For each row, the first usable item that it can use, or `NONE`.

        `spent` is given pairs of an item and a row, and marks those that an earlier claim of the same pod has
        used up. It marks fewer than `depth` items on any row, so only that many of a wide area are looked at.
        """
        self._catch_up()
        best = np.full(len(self._topology.nodes), NONE)
        for items, rows in self._pairs(usable, depth):
            np.minimum.at(best, rows, np.where(spent(items, rows), NONE, items) if spent else items)
        return best

    def usable_from(self, row: int) -> list[int]:
        """The items that one row can use, in order."""
        self._catch_up()
        wide = (items for area, (items, _) in self._wide.items() if self._topology.mask(area)[row])
        return sorted(np.concatenate([self._items[self._rows == row], *wide]).tolist())

    def _pairs(self, usable: Mask, depth: int) -> Iterator[tuple[Ints, Ints]]:
        kept = usable.take(self._items)
        yield self._items[kept], self._rows[kept]
        for items, rows in self._wide.values():
            for item in items[usable.take(items)][:depth]:
                yield np.full(len(rows), item), rows

    def _build(self) -> None:
        self._version = self._topology.relabelled.version
        self._items: Ints = np.zeros(0, dtype=np.int64)
        self._rows: Ints = np.zeros(0, dtype=np.int64)
        """These two list the pairs of an item and a row, for the areas that have few rows."""
        self._narrow: dict[tuple[str, str], dict[Area, None]] = {}
        """Those areas, by a label that a node must have to be in them."""
        self._wide: dict[Area, tuple[Ints, Ints]] = {}
        """The items and the rows of each other area."""
        self._area_numbers: dict[Area, int] = {}
        numbers = [self._area_numbers.setdefault(area, len(self._area_numbers)) for area in self._areas]
        self._area_of_item = np.array(numbers, dtype=np.int64)
        members: dict[Area, list[int]] = {}
        for item, area in enumerate(self._areas):
            members.setdefault(area, []).append(item)
        self._add(members)

    def _add(self, members: dict[Area, list[int]]) -> None:
        topology, pairs = self._topology, list[tuple[int, int]]()
        for area, items in members.items():
            narrowed = [(each, found) for each in area if (found := topology.narrowing(each))]
            if len(narrowed) < len(area):
                self._wide[area] = np.array(items), topology.mask(area).nonzero()[0]
                continue
            for selector, narrowing in narrowed:
                pairs += [(item, row) for row in topology.rows(selector, narrowing) for item in items]
                for value in narrowing.values:
                    self._narrow.setdefault((narrowing.key, value), {})[area] = None
        self._append(pairs)

    def _append(self, pairs: list[tuple[int, int]]) -> None:
        added = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        self._items, self._rows = np.append(self._items, added[:, 0]), np.append(self._rows, added[:, 1])

    def _catch_up(self) -> None:
        topology = self._topology
        if self._version == topology.relabelled.version:
            return
        changed = list(topology.relabelled.since(self._version))
        self._version = topology.relabelled.version
        # An area that had few rows, such as a new zone, may have come to have many.
        if len(changed) > len(topology.labels) // 8 + _FEW or len(self._items) > 2 * _FEW * len(self._areas):
            self._build()
            return
        kept = ~np.isin(self._rows, changed)
        self._items, self._rows = self._items[kept], self._rows[kept]
        self._append([(item, row) for row in changed for item in self._narrow_items(row)])
        for area, (items, _) in self._wide.items():
            self._wide[area] = items, topology.mask(area).nonzero()[0]

    def _narrow_items(self, row: int) -> Iterator[int]:
        labels = self._topology.labels.get(row, {})
        for area in {area for label in labels.items() for area in self._narrow.get(label, ())}:
            if any(selector.matches(labels) for selector in area):
                yield from (self._area_of_item == self._area_numbers[area]).nonzero()[0].tolist()
