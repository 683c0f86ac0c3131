"""Skips what libraries do on import and the operator never needs. Pods would wait meanwhile."""

import gc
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


@contextmanager
def quick_imports() -> Iterator[None]:
    gc.disable()  # Modules last, so a collection would find nothing to free.
    try:
        with hiding("rich"):  # structlog loads it if it can, for coloured output.
            yield
    finally:
        gc.freeze()
        gc.enable()
