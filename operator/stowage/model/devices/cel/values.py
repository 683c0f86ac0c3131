"""Kubernetes' quantities and semantic versions as CEL values.

The CEL library has no custom types, so each is a byte string with a tag, spelled in one way only, which
makes `==` right. The functions raise `ValueError` for a value of the wrong type.
"""

import re
from collections.abc import Callable

from stowage.model.quantity import NANO, nanos

_QUANTITY, _VERSION = "quantity:", "semver:"
_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?)(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


def of_nanos(billionths: int) -> bytes:
    return f"{_QUANTITY}{billionths}".encode()


def quantity(text: str) -> bytes:
    if text != text.strip():
        raise ValueError(f"{text[:40]!r} is not a quantity")
    return of_nanos(nanos(text))


def semver(text: str, normalize: bool = False) -> bytes:
    form = _SEMVER.fullmatch(_normalized(text) if normalize else text)
    if form is None:
        raise ValueError(f"{text[:40]!r} is not a semantic version, such as 1.2.3")
    return f"{_VERSION}{form[1]}".encode()


def _normalized(text: str) -> str:
    """Without a leading `v` or leading zeros, and with all three numbers."""
    parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
    return ".".join(parts + ["0"] * (3 - len(parts)))


def _untagged(value: bytes, tag: str) -> str:
    text = value.decode(errors="replace")
    if not text.startswith(tag):
        raise ValueError(f"no such overload: a {tag.removesuffix(':')} is needed")
    return text.removeprefix(tag)


def to_nanos(value: bytes | int) -> int:
    return value * NANO if isinstance(value, int) else int(_untagged(value, _QUANTITY))


def plus(first: bytes, second: bytes | int, sign: int) -> bytes:
    return of_nanos(to_nanos(first) + sign * to_nanos(second))


def is_integer(value: bytes) -> bool:
    units, rest = divmod(to_nanos(value), NANO)
    return not rest and -(2**63) <= units < 2**63


def as_integer(value: bytes) -> int:
    if not is_integer(value):
        raise ValueError("cannot convert value to integer")
    return to_nanos(value) // NANO


def version_numbers(value: bytes) -> list[int]:
    return [int(part) for part in _untagged(value, _VERSION).partition("-")[0].split(".")]


def _precedence(value: bytes) -> tuple[object, ...]:
    labels = _untagged(value, _VERSION).partition("-")[2]
    ranks = [(0, int(each), "") if each.isdecimal() else (1, 0, each) for each in labels.split(".")]
    return version_numbers(value), not labels, ranks


def compare(first: bytes, second: bytes) -> int:
    if first.startswith(_VERSION.encode()):
        left, right = _precedence(first), _precedence(second)
        return (left > right) - (left < right)
    difference = to_nanos(first) - to_nanos(second)
    return (difference > 0) - (difference < 0)


def succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    """Turns a parser such as `quantity` into its test, `isQuantity`."""

    def test(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return test
