"""The record of a transaction's changes to the state, with the way to take each one back.

While the log has an entry, the feed withholds its reactions. Logs may nest if the inner one is rolled back
first.
"""

from collections.abc import Callable
from types import TracebackType
from typing import Self

from stowage.state.cluster import Cluster

Action = Callable[[], object]


class UndoLog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._feed = cluster, cluster.feed
        self._entries: list[tuple[Action, int]] = []
        """Each change's undoing, and how many reactions were withheld before the change."""

    def __len__(self) -> int:
        return len(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.rollback()

    def do(self, change: Action, undo: Action) -> None:
        if not self._entries:
            self._feed.open_transactions += 1
        self._entries.append((undo, len(self._feed.withheld)))
        self._cluster.update(change)

    def rollback(self, keep: int = 0) -> None:
        """Undo all but the first `keep` changes."""
        while len(self._entries) > keep:
            undo, withheld = self._entries[-1]
            if not self._cluster.damaged:
                self._cluster.update(undo)
            del self._entries[-1], self._feed.withheld[withheld:]
            if not self._entries:
                self._feed.open_transactions -= 1

    def commit(self) -> None:
        if not self._entries:
            return
        if self._feed.open_transactions > 1:
            raise RuntimeError("a transaction cannot commit inside another")
        self._entries.clear()
        self._feed.open_transactions = 0
        self._cluster.update(self._feed.deliver_withheld)
