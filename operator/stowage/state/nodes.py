"""The nodes, one row each, with the pods on them and columns of what they offer.

A row belongs to a name, and lasts while a node, a pod or a nomination uses that name: a pod may arrive
before its node or outlive it. The rows' Python integers are the truth. A column is a copy, made when a
plugin first asks for it, kept in step from then on, and dropped when too many others have been made since.
"""

from collections.abc import Callable, Collection, Container, Hashable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any, TypeVar, cast
from weakref import WeakSet

import numpy as np

from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.quantity import Amounts
from stowage.state.arrays import Floats, Ints, Mask, clamp
from stowage.state.changes import Change, Changed
from stowage.state.feed import Feed
from stowage.state.images import Images
from stowage.state.interned import Interned
from stowage.state.work import Work

_MAX_COLUMNS = 128
_PLENTY = 2**20
_HANDLED_APART = ("key", "uid", "resource_version", "stated_taints", "allocatable", "images")
_traits = attrgetter(*(field for field in Node.__struct_fields__ if field not in _HANDLED_APART))
"""Any column or memo may rest on these. A new field of `Node` is among them unless it is listed above."""
F = TypeVar("F", bound=Callable[..., Any])
V = TypeVar("V", bound=Hashable)


class Slot:
    """One row."""

    __slots__ = ("_delegated", "name", "node", "pods", "references", "requested", "scored")

    def __init__(self, delegated: Container[str]) -> None:
        self._delegated = delegated
        self.name = ""
        self.node: Node | None = None
        self.pods: dict[str, Pod] = {}
        self.requested: Amounts = {}
        self.scored: Amounts = {}
        self.references = 0

    def allocatable(self, resource: str) -> int:
        return self.node.allocatable.get(resource, 0) if self.node else 0

    def free(self, resource: str) -> int:
        offered = self.allocatable(resource) or (_PLENTY if resource in self._delegated else 0)
        return offered - self.requested.get(resource, 0)


class Resource:
    """The columns of one resource. `free` is exact, for filters; the rest are for scores."""

    __slots__ = ("allocatable", "free", "name", "requested", "scored")

    def __init__(self, name: str, slots: list[Slot]) -> None:
        self.name = name
        allocatable = [slot.allocatable(name) for slot in slots]
        requested = [slot.requested.get(name, 0) for slot in slots]
        free = [
            clamp(offered - taken if offered else slot.free(name))
            for slot, offered, taken in zip(slots, allocatable, requested, strict=True)
        ]
        self.free: Ints = np.array(free, dtype=np.int64)
        self.allocatable: Floats = np.array(allocatable, dtype=np.float64)
        self.requested: Floats = np.array(requested, dtype=np.float64)
        scored = [slot.scored.get(name, amount) for slot, amount in zip(slots, requested, strict=True)]
        self.scored: Floats = np.array(scored, dtype=np.float64)

    def copy_row(self, row: int, slot: Slot) -> None:
        self.allocatable[row] = slot.allocatable(self.name)
        self.copy_use(row, slot)

    def copy_use(self, row: int, slot: Slot) -> None:
        allocatable, requested = slot.allocatable(self.name), slot.requested.get(self.name, 0)
        self.free[row] = clamp(allocatable - requested if allocatable else slot.free(self.name))
        self.requested[row] = requested
        self.scored[row] = slot.scored.get(self.name, requested)


class Nodes:
    def __init__(self, feed: Feed, work: Work) -> None:
        self.work = work
        self.slots: list[Slot] = []
        self.rows: dict[str, int] = {}
        self.present: Mask = np.zeros(0, dtype=np.bool_)
        """The rows that have a node."""
        self.count = 0
        self.images = Images()
        self._feed = feed
        self._spare: list[int] = []
        self._label_keys: dict[str, int] = {}
        self._resource_names: dict[str, int] = {}
        self._delegated: set[str] = set()
        self._resources: dict[str, Resource] = {}
        self._columns: dict[Hashable, tuple[Interned[Any], Callable[[Node], Any]]] = {}
        self._memos: WeakSet[Any] = WeakSet()
        self._memos_are_empty = True
        """Spares clearing them all again for each node of a list."""
        self._grow()

    def __len__(self) -> int:
        """The length of every column, spare rows included."""
        return len(self.slots)

    def get(self, name: str) -> Node | None:
        row = self.rows.get(name)
        return None if row is None else self.slots[row].node

    def resource(self, name: str) -> Resource:
        columns = self._resources.get(name)
        if columns is None:
            _make_room(self._resources)
            columns = self._resources[name] = Resource(name, self.slots)
            self.work.count(len(self.slots))
        return columns

    def column(self, name: Hashable, read: Callable[[Node], V | None]) -> Interned[V]:
        """The interned column of some trait of a node. One name always goes with the same `read`."""
        if name not in self._columns:
            _make_room(self._columns)
            self._columns[name] = (
                Interned(read(slot.node) if slot.node else None for slot in self.slots),
                read,
            )
            self.work.count(len(self.slots) / 3)
        return self._columns[name][0]

    def has_label(self, key: str) -> bool:
        return key in self._label_keys

    def offers(self, resource: str) -> bool:
        """Whether any node's allocatable names the resource, or it is delegated."""
        return resource in self._resource_names or resource in self._delegated

    def delegate(self, resources: Collection[str]) -> None:
        """These are the extended resources that a DeviceClass stands behind.

        Whether a node that lists none of one can give it is for DynamicResources to say. So such a node
        counts as having plenty `free`, though its `allocatable` stays 0: `shouldDelegateResourceToDRA` in
        fit.go.
        """
        changed = self._delegated.symmetric_difference(resources)
        self._delegated.symmetric_difference_update(changed)
        for name in changed:
            self._resources.pop(name, None)
        self.forget_memos()
        for row in self.present.nonzero()[0].tolist() if changed else ():
            self._feed.changed.publish(Changed(Change.ROOM, roomier=row))

    def label(self, key: str) -> Interned[str]:
        if key not in self._label_keys:
            return self.column("no label", lambda node: None)
        return self.column(("label", key), lambda node: node.labels.get(key))

    def memo(self, compute: F) -> F:
        """Cache a function of the nodes' traits and allocatable. Its results must not be written to."""

        def fill(*args: Any, **options: Any) -> Any:
            result = compute(*args, **options)
            self._memos_are_empty = False
            return result

        cached = lru_cache(256)(fill)
        self._memos.add(cached)
        return cast(F, cached)

    def put(self, node: Node) -> None:
        old = self.get(node.key)
        if old != node:
            self._replace(self.rows[node.key] if old else self.retain(node.key), old, node)

    def drop(self, name: str) -> None:
        if old := self.get(name):
            self._replace(self.rows[name], old, None)
            self.release(name)

    def retain(self, name: str) -> int:
        """The name's row, which stays its own until a matching `release`."""
        row = self.rows.get(name)
        if row is None:
            if not self._spare:
                self._grow()
            row = self.rows[name] = self._spare.pop()
            self.slots[row].name = name
        self.slots[row].references += 1
        return row

    def release(self, name: str) -> None:
        slot = self.slots[self.rows[name]]
        slot.references -= 1
        if not slot.references:
            self._spare.append(self.rows.pop(name))

    def charge(self, row: int, pod: Pod, sign: int) -> None:
        """Add a pod's demand to its row, or with a negative sign take it off."""
        slot, demand = self.slots[row], pod.demand
        for totals, amounts in (slot.requested, demand.requests), (slot.scored, demand.scored_placed):
            for name, amount in amounts.items():
                if total := totals.get(name, 0) + sign * amount:
                    totals[name] = total
                else:
                    totals.pop(name, None)
        for name in demand.requests | demand.scored_placed:
            if columns := self._resources.get(name):
                columns.copy_use(row, slot)

    def _replace(self, row: int, old: Node | None, new: Node | None) -> None:
        slot = self.slots[row]
        slot.node = new
        self.present[row] = new is not None
        self.count += (new is not None) - (old is not None)
        self.images.replace(row, old.images if old else (), new.images if new else ())
        retagged = not old or not new or _traits(old) != _traits(new)
        resized = not old or not new or old.allocatable != new.allocatable
        kinds = 0 if old else Change.NODE_ADDED
        if retagged:
            _recount(self._label_keys, old.labels if old else {}, new.labels if new else {})
            kinds |= Change.NODE
        if resized:
            _recount(self._resource_names, old.allocatable if old else {}, new.allocatable if new else {})
            for columns in self._resources.values():
                columns.copy_row(row, slot)
            kinds |= Change.ROOM
        if kinds:
            self._feed.changed.publish(Changed(kinds, roomier=row))
            for column, read in self._columns.values():
                column.set(row, read(new) if new else None)
            self.forget_memos()
        self._feed.node_changed.publish(slot.name)

    def _grow(self) -> None:
        size, extra = len(self.slots), len(self.slots) // 16 + 8
        self.slots.extend(Slot(self._delegated) for _ in range(extra))
        self._spare.extend(reversed(range(size, size + extra)))
        self.present = np.append(self.present, np.zeros(extra, dtype=np.bool_))
        self._resources.clear()
        self._columns.clear()
        self.forget_memos()

    def forget_memos(self) -> None:
        if not self._memos_are_empty:
            self._memos_are_empty = True
            for memo in self._memos:
                memo.cache_clear()


def _recount(names: dict[str, int], old: Mapping[str, object], new: Mapping[str, object]) -> None:
    for name in new:
        names[name] = names.get(name, 0) + 1
    for name in old:
        names[name] -= 1
        if not names[name]:
            del names[name]


def _make_room(columns: dict[Any, Any]) -> None:
    if len(columns) >= _MAX_COLUMNS:
        del columns[next(iter(columns))]
