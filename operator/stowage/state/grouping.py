"""For a dict that groups items by a key. An empty group is dropped, so that keys cannot pile up."""

from typing import Any, TypeVar

K = TypeVar("K")
T = TypeVar("T")


def ungroup(groups: dict[K, set[T]] | dict[K, list[T]] | dict[K, dict[T, Any]], key: K, item: T) -> None:
    """Take the item out of its group. A list loses one occurrence of it."""
    group = groups[key]
    if isinstance(group, dict):
        del group[item]
    else:
        group.remove(item)
    if not group:
        del groups[key]
