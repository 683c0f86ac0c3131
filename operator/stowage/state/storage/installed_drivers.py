"""Which nodes have which CSI drivers, as their CSINodes say."""

import numpy as np

from stowage.state.arrays import Mask
from stowage.state.nodes import Nodes


class InstalledDrivers:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._rows: dict[str, Mask] = {}

    def replace(self, row: int, old: frozenset[str], new: frozenset[str]) -> None:
        for driver in old ^ new:
            rows = self._rows[driver] = self.rows(driver)
            rows[row] = driver in new
            if driver in old and not rows.any():
                del self._rows[driver]

    def rows(self, driver: str) -> Mask:
        rows = self._rows.get(driver, np.zeros(0, dtype=np.bool_))
        return rows if len(rows) == len(self._nodes) else np.pad(rows, (0, len(self._nodes) - len(rows)))
