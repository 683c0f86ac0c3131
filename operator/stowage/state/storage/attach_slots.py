"""How many more volumes each CSI driver can attach to each node."""

from collections.abc import Mapping

import numpy as np

from stowage.model.storage.in_tree import Handle
from stowage.state.arrays import LIMIT, Ints, clamp
from stowage.state.feed import Feed
from stowage.state.nodes import Nodes
from stowage.state.storage.indexes import Uses


class AttachSlots:
    """A volume takes one slot on a node, however many pods mount it and whether or not it is attached yet."""

    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.mounted: Uses[Handle] = Uses()
        """The volumes that pods on each node use."""
        self.attached: Uses[Handle] = Uses()
        """The volumes that VolumeAttachments hold on each node. These can outlast the pods."""
        self._taken: Uses[str] = Uses()
        self._limits: dict[str, dict[int, int]] = {}
        self._free: dict[str, Ints] = {}

    def count(self, uses: Uses[Handle], handle: Handle, row: int, count: int) -> bool:
        """Add to `mounted` or to `attached`. True if that frees a slot."""
        before = self._takes_slot(handle, row)
        uses.add(handle, row, count)
        if change := self._takes_slot(handle, row) - before:
            self._taken.add(handle[0], row, change)
            self._update_column(handle[0], row)
        self._feed.mounts_changed.publish(row)
        return change < 0

    def set_limits(self, row: int, old: Mapping[str, int], new: Mapping[str, int]) -> None:
        for driver in old.keys() | new.keys():
            limits = self._limits.setdefault(driver, {})
            if driver in new:
                limits[row] = new[driver]
            else:
                del limits[row]
            self._update_column(driver, row)
            if not limits:
                del self._limits[driver]
                self._free.pop(driver, None)

    def free(self, driver: str) -> Ints | None:
        """How many more volumes each row can attach, or `None` if no node limits the driver."""
        if driver not in self._limits:
            return None
        if len(self._free.get(driver, ())) != len(self._nodes):
            self._free[driver] = np.full(len(self._nodes), LIMIT)
            for row in self._limits[driver]:
                self._update_column(driver, row)
        return self._free[driver]

    def _takes_slot(self, handle: Handle, row: int) -> bool:
        return bool(self.mounted.on(handle, row) or self.attached.on(handle, row))

    def _update_column(self, driver: str, row: int) -> None:
        column = self._free.get(driver)
        if column is not None and row < len(column):
            column[row] = clamp(self._limits[driver].get(row, LIMIT) - self._taken.on(driver, row))
