"""How a move can end, and why."""

from enum import Enum, StrEnum


class Result(StrEnum):
    MOVED = "moved"
    UNDONE = "undone"
    """The old pod still runs."""
    FAILED = "failed"
    """The old pod is gone, and we have stopped waiting for its replacement."""


class Cause(Enum):
    """Why a move was not made. It decides which cooldown follows."""

    CHANGE = "the cluster or the policy changed"
    REPLACEMENT = "the replacement failed"
    REFUSAL = "the API server refused a request"
    NO_RIGHT = "we lack the rights for consolidation"


class Stopped(Exception):
    """The move cannot go on. The message is a clause that can follow "because"."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
