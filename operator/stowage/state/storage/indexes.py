"""Two sparse indexes, small enough to have an entry for every volume in a cluster."""

from collections.abc import Hashable
from typing import TypeVar

from stowage.state.grouping import ungroup

K = TypeVar("K", bound=Hashable)


class Uses(dict[K, dict[int, int]]):
    """For each thing in use, how many uses it has on each row."""

    def add(self, key: K, row: int, count: int) -> None:
        rows = self.setdefault(key, {})
        if total := rows.get(row, 0) + count:
            rows[row] = total
        else:
            del rows[row]
            if not rows:
                del self[key]

    def on(self, key: K, row: int) -> int:
        rows = self.get(key)
        return rows.get(row, 0) if rows else 0


class Referrers(dict[str, set[str]]):
    """For each object, the keys of those that refer to it."""

    def move(self, referrer: str, old: str, new: str) -> None:
        """An empty key stands for no reference."""
        if old:
            ungroup(self, old, referrer)
        if new:
            self.setdefault(new, set()).add(referrer)
