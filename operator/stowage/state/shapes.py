"""The shapes of the workload: what the pods that want an extended resource ask for, and how many there are.

Shapes follow from the pods that are placed or have been refused, and from nothing else, so a restart finds
the same ones. Near shapes are merged into their mean. That keeps the table short where no two pods are alike,
and leaves room in it for the rare large shapes, which are the first to lose their last node.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from stowage.model.pod import Pod
from stowage.state.arrays import Floats
from stowage.state.feed import Feed
from stowage.state.pods import Pods
from stowage.state.supply import Supply, is_countable

_MAX_RESOURCES = 32
_Kind = tuple[tuple[str, int], ...]
"""A pod's requests, each rounded down to its leading bits."""


@lru_cache(4096)
def _kind(needs: tuple[tuple[str, int], ...]) -> _Kind:
    """Empty for a pod that wants nothing countable, or more resources than any real workload."""

    def rounded(resource: str, amount: int) -> int:
        dropped = max(amount.bit_length() - (4 if is_countable(resource) else 2), 0)
        return amount >> dropped << dropped

    if len(needs) > _MAX_RESOURCES or not any(is_countable(resource) for resource, _ in needs):
        return ()
    return tuple(sorted((resource, rounded(resource, amount)) for resource, amount in needs))


class Table:
    """The shapes that want one resource. Exact sums are the truth, and `totals` is their copy."""

    def __init__(self) -> None:
        self._sums: dict[_Kind, dict[str, int]] = {}
        self._columns: dict[_Kind, int] = {}
        self._offered: list[str] = []
        self._copy: tuple[list[str], Floats] | None = None

    def __len__(self) -> int:
        return len(self._sums)

    def add(self, kind: _Kind, needs: Mapping[str, int], sign: int) -> None:
        sums = self._sums.setdefault(kind, dict.fromkeys(needs, 0))
        for resource, amount in needs.items():
            sums[resource] += sign * amount
        if not sums["pods"]:
            del self._sums[kind]
        if self._copy and sums["pods"] and kind in self._columns:
            resources, totals = self._copy
            totals[:, self._columns[kind]] = [sums.get(resource, 0) for resource in resources]
        else:
            self._copy = None

    def totals(self, offered: list[str]) -> tuple[list[str], Floats]:
        """The resources, `pods` first, and what each shape's pods ask of them in all: a column a shape.

        A shape that wants a countable resource which is not offered can run nowhere, and is left out.
        """
        if self._copy is None or offered != self._offered:
            kinds = sorted(
                kind for kind in self._sums if all(name in offered for name, _ in kind if is_countable(name))
            )
            resources = ["pods", *sorted({resource for kind in kinds for resource, _ in kind} - {"pods"})]
            totals = [[self._sums[kind].get(resource, 0) for kind in kinds] for resource in resources]
            self._columns = {kind: column for column, kind in enumerate(kinds)}
            self._offered, self._copy = offered, (resources, np.array(totals, dtype=np.float64))
        return self._copy


class Shapes:
    def __init__(self, pods: Pods, supply: Supply, feed: Feed) -> None:
        self._pods, self._supply = pods, supply
        self._tables: dict[str, Table] = {}
        self.changes = 0
        """Rises whenever a table changes."""
        self._counted: dict[str, Mapping[str, int]] = {}
        self._unread: dict[str, Pod] = {}
        """Pods with claims, which are read only when needed because a claim may arrive after its pod."""
        self._unresolved: dict[str, Pod] = {}
        """Those whose claims then named no device. One is read again each time."""
        feed.pod_counted.react(self._placed)
        feed.pending_changed.react(self._pending_changed)

    def tables(self) -> Mapping[str, Table]:
        """By the extended resource or device class that the shapes want."""
        if self._unresolved:
            key = next(iter(self._unresolved))
            self._unread[key] = self._unresolved[key]
        for pod in list(self._unread.values()):
            self._forget(pod.key)
            needs = self._supply.with_devices(pod, pod.demand.requests)
            self._count(pod.key, needs)
            if len(needs) == len(pod.demand.requests):
                self._unresolved[pod.key] = pod
        return self._tables

    def tried(self, pod: Pod) -> None:
        """Count the pod, once however often this is called."""
        self._forget(pod.key)
        if pod.claims:
            self._unread[pod.key] = pod
        else:
            self._count(pod.key, pod.demand.requests)

    def _pending_changed(self, old: Pod | None, new: Pod | None) -> None:
        """An unbound pod counts only if its status shows that some scheduler has tried it."""
        if new and new.not_scheduled and new.not_scheduled.reason == "Unschedulable":
            self.tried(new)
        elif old and not new and old.key not in self._pods.placed:
            self._forget(old.key)

    def _placed(self, row: int, pod: Pod, sign: int) -> None:
        if sign > 0:
            self.tried(pod)
        else:
            self._forget(pod.key)

    def _count(self, key: str, needs: Mapping[str, int]) -> None:
        if self._add(needs, 1):
            self._counted[key] = needs

    def _forget(self, key: str) -> None:
        self._unread.pop(key, None)
        self._unresolved.pop(key, None)
        if needs := self._counted.pop(key, None):
            self._add(needs, -1)

    def _add(self, needs: Mapping[str, int], sign: int) -> bool:
        kind = _kind(tuple(needs.items()))
        for resource, amount in kind:
            if amount and is_countable(resource):
                table = self._tables.get(resource) or self._tables.setdefault(resource, Table())
                table.add(kind, needs, sign)
                if not table:
                    del self._tables[resource]
        self.changes += bool(kind)
        return bool(kind)
