"""Which nodes hold each container image."""

import numpy as np

from stowage.model.node import Image
from stowage.state.arrays import Mask


def _sizes(images: tuple[Image, ...]) -> dict[str, int]:
    return {name: image.size_bytes for image in reversed(images) for name in image.names or ()}


class Images:
    def __init__(self) -> None:
        self._holders: dict[str, int] = {}
        """One bit for each row. A node lists a hundred names, so anything larger would outweigh the node."""
        self.sizes: dict[str, int] = {}
        """As in kube-scheduler, the size that the first node to hold the image reported."""

    def holders(self, name: str, rows: int) -> Mask:
        packed = np.frombuffer(self._holders[name].to_bytes(rows // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=rows, bitorder="little").view(np.bool_)

    def replace(self, row: int, old: tuple[Image, ...], new: tuple[Image, ...]) -> None:
        if old == new:
            return
        bit = 1 << row
        for name in _sizes(old):
            self._holders[name] ^= bit
            if not self._holders[name]:
                del self._holders[name], self.sizes[name]
        for name, size in _sizes(new).items():
            self._holders[name] = self._holders.get(name, 0) | bit
            self.sizes.setdefault(name, size)
