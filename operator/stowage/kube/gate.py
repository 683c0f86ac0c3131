"""The one gate that every write passes, and which closes by itself before the Lease can expire."""

import math
import time

CLOSED = "the Lease was not renewed in time"


class Gate:
    """Times are on the monotonic clock. A new gate never closes."""

    def __init__(self, closes: float = math.inf, expires: float = math.inf) -> None:
        self.closes = closes
        """Nothing is sent from then on."""
        self.expires = expires
        """Another replica may lead from then on, so the API server is told to give up on a write by then."""

    @property
    def open(self) -> bool:
        return time.monotonic() < self.closes
