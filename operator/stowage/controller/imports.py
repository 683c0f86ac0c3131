"""Keeps libraries from loading optional packages that the operator never uses. Pods would wait meanwhile."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hiding(package: str) -> Iterator[None]:
    """Within the block the package seems not to be installed, unless it has been imported already."""
    sys.modules.setdefault(package, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[package] is None:
            del sys.modules[package]
