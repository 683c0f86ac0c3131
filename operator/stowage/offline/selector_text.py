"""A label selector as it is typed on a command line."""

import re

from stowage.model.selectors import NOTHING, BadSelector, Expression, Requirement, Selector, requirement

_KEY = r"\s*([\w./-]+)\s*"
_REQUIREMENT = re.compile(
    rf"(?:\s*!{_KEY}|{_KEY}(?:(==|=|!=)\s*([\w.-]*)\s*|(?<=\s)(in|notin)\s*\(([^()]*)\)\s*)?)(?:,(?!\s*$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", "in": "In", "notin": "NotIn", None: "Exists"}
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


def parse_selector(text: str) -> Selector:
    """kubectl's syntax: `a=b,c!=d,e in (f,g),h,!i`. Raises `BadSelector`."""
    requirements, at = [], 0
    while at < len(text.rstrip()):
        found = _REQUIREMENT.match(text, at)
        if not found:
            raise BadSelector(f"cannot read {text[at:][:60]!r}; write key=value, key!=value or key in (a,b)")
        absent, key, sign, value, word, listed = found.groups()
        values = [value] if sign else [each.strip() for each in listed.split(",")] if word else []
        operator = "DoesNotExist" if absent else _OPERATORS[sign or word]
        requirements.append(requirement(Expression(absent or key, operator, tuple(values))))
        at = found.end()
    return Selector(frozenset(requirements))


def spell_selector(selector: Selector) -> str:
    """The reverse of `parse_selector`. A selector that matches everything gives an empty text."""
    if selector == NOTHING:
        return "an absent selector, which matches none"
    return ",".join(sorted(map(_spell, selector.requirements)))


def _spell(wanted: Requirement) -> str:
    key, values = wanted.key, sorted(wanted.values)
    if wanted.operator in ("Exists", "DoesNotExist"):
        return f"!{key}" if wanted.excludes else key
    if len(values) == 1:
        return f"{key}{_SIGNS[wanted.operator]}{values[0]}"
    return f"{key} {wanted.operator.lower()} ({','.join(values)})"
