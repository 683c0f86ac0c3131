"""Labels, and the selectors that match them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from stowage.model.meta import Value, Wire, share

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Labels(dict[str, str]):
    """A label set that is never changed, so that it can be shared and used as a key."""

    __slots__ = ("_hash",)

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        super().__init__((share(key), share(value)) for key, value in pairs)
        self._hash = hash(frozenset(self.items()))

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash


_labels = lru_cache(4096)(Labels)


def labels_of(labels: Mapping[str, str]) -> Labels:
    return _labels(tuple(labels.items()))


Trait = tuple[str, str | None]
"""A label with its value, or with `None` a label of any value."""


def traits_of(labels: Mapping[str, str]) -> list[Trait]:
    return [*labels.items(), *((key, None) for key in labels)]


class Expression(Wire, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Wire, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class BadSelector(ValueError):
    """A selector that Kubernetes would not parse. API servers have admitted such, and still hold them."""


def integer(text: str) -> int | None:
    """The text as a 64-bit integer, if it is one."""
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    @property
    def excludes(self) -> bool:
        """Whether it is met by having none of its traits. Otherwise it is met by having one."""
        return self.operator in ("NotIn", "DoesNotExist")

    def traits(self) -> list[Trait]:
        """Not for `Gt` and `Lt`, which only node selectors have."""
        if self.operator in ("In", "NotIn"):
            return [(self.key, value) for value in self.values]
        return [(self.key, None)]

    def accepts(self, value: str | None) -> bool:
        """Whether the label's value, or `None` for a label that is absent, meets the requirement."""
        if self.operator == "In":
            return value in self.values
        if self.operator == "NotIn":
            return value not in self.values
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        number = None if value is None else integer(value)
        bound = int(next(iter(self.values)))
        return number is not None and (number > bound if self.operator == "Gt" else number < bound)


def requirement(expression: Expression, *, ordered: bool = False) -> Requirement:
    """Check an expression. `ordered` admits `Gt` and `Lt`, which only node selectors have."""
    key, operator, values = expression.key, expression.operator, expression.values
    if operator in ("In", "NotIn"):
        valid = bool(values)
    elif operator in ("Exists", "DoesNotExist"):
        valid = not values
    elif ordered and operator in ("Gt", "Lt"):
        valid = len(values) == 1 and integer(values[0]) is not None
    else:
        raise BadSelector(f"{operator[:40]!r} is not a known selector operator")
    if not valid or not all(map(_LABEL_VALUE.fullmatch, values)):
        raise BadSelector(f"the values of {key[:80]!r} are not valid labels for the operator {operator}")
    return Requirement(key, operator, frozenset(values))


class Selector(Value, frozen=True):
    """Requirements that must all hold. With none it matches everything."""

    requirements: frozenset[Requirement] = frozenset()

    def matches(self, labels: Mapping[str, str]) -> bool:
        for each in self.requirements:  # noqa: SIM110 (a generator costs more than the test)
            if not each.accepts(labels.get(each.key)):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(self.requirements | other.requirements)


EVERYTHING = Selector()
NOTHING = Selector(frozenset([Requirement("", "In")]))


def equal_to(labels: Mapping[str, str]) -> Selector:
    requirements = (Requirement(key, "In", frozenset([value])) for key, value in labels.items())
    return Selector(frozenset(map(share, requirements)))


def selector_of(wire: LabelSelector | None) -> Selector:
    """An absent selector matches nothing, and an empty one everything."""
    if wire is None:
        return NOTHING
    return share(equal_to(wire.match_labels) & Selector(frozenset(map(requirement, wire.match_expressions))))
