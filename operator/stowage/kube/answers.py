"""What the API server answered, and what that means in words."""

from typing import NamedTuple

import msgspec

from stowage.kube.errors import KubeError
from stowage.kube.protobuf import MAGIC, status_message
from stowage.model.meta import Kind, Record
from stowage.model.writes import Reply

_LONGEST_PAUSE = 30


class Right(NamedTuple):
    """What a request needs from RBAC. It also names the request in logs and metrics."""

    verb: str
    resource: str

    @classmethod
    def to(cls, verb: str, kind: Kind[Record], subresource: str = "") -> "Right":
        resource = f"{kind.plural}.{kind.group}".rstrip(".")
        return cls(verb, f"{resource}/{subresource}" if subresource else resource)

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"


class Answer(Reply, frozen=True):
    retry_after: float = 0
    """Seconds for which the server asked to be left alone."""

    @property
    def cause(self) -> str:
        """The sort of failure, in words that hold nothing of the object."""
        if self.unauthenticated:
            return "the API server does not accept the credentials"
        if self.forbidden:
            return "a right is missing"
        if self.status >= 500:
            return "the API server is failing"
        return _CAUSES.get(self.status, "the API server refused a request")


_CAUSES = {
    0: "the API server does not answer",
    410: "the API server no longer has the version asked for",
    429: "the API server asks for fewer requests",
}


class Status(msgspec.Struct):
    code: int = 500
    message: str = ""


def refusal(status: int, body: bytes, retry_after: int = 0) -> Answer:
    try:
        is_protobuf = body.startswith(MAGIC)
        message = status_message(body) if is_protobuf else msgspec.json.decode(body, type=Status).message
    except ValueError:  # Not from Kubernetes itself: a proxy's page, say.
        message = body[:200].decode(errors="replace").strip()
    return Answer(status, message or f"HTTP {status}", body, min(retry_after, _LONGEST_PAUSE))


class ApiError(KubeError):
    def __init__(self, right: Right, answer: Answer) -> None:
        cause = f"the right to {right} is missing" if answer.forbidden else answer.cause
        super().__init__(f"cannot {right}: {cause} ({answer.message})")
        self.right, self.answer = right, answer
