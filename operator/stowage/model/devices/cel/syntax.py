"""What can be learned from, and changed in, the text of a selector.

The CEL library gives us no syntax tree, no cost meter and no way to add a macro. So we split the text into
tokens, and hand the library a translation that differs only where Kubernetes' CEL and the library's do.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

_TOKEN = re.compile(
    r"""[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')"""
    r"""|[bB]?(?:\"\"\"(?:\\.|.)*?\"\"\"|'''(?:\\.|.)*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|//[^\n]*|\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+|\w+|[=!<>]=|&&|\|\||\S",
    re.DOTALL,
)
_PLAIN_STRING = re.compile(r"""(["'])([^"'\\]*)\1""")
_NOT_AN_INT = re.compile(r"\d*\.\d+.*|\d+[eE][+-]?\d+|\d\w*[uU]")
_DEVICE_ALIAS = re.compile(r"cel\.bind\((\w+),device,")
_LOOPS_OF_ONE_VARIABLE = {"map", "filter", "sortBy"}
_MAP_LOOPS = {"transformMap", "transformMapEntry"}
_LOOPS = {"all", "exists", "exists_one", "existsOne", "transformList", *_MAP_LOOPS, *_LOOPS_OF_ONE_VARIABLE}
_UNWRAP = ".filter(it, it.hasValue()).map(it, it.value())"
_CALLS = {
    # The call as written: what opens it in the translation, and what closes it.
    ".indexOf": (".firstPositionOf(", ")"),
    ".lastIndexOf": (".lastPositionOf(", ")"),
    ".max": (".sort().last().value(", ")"),
    ".min": (".sort().first().value(", ")"),
    ".transformMap": (".transformList(", "}).mergeEntries()"),
    ".transformMapEntry": (".transformList(", ").mergeEntries()"),
    ".unwrapOpt": (_UNWRAP, ""),
    ".validate": (".violations(", ")[?0]"),
    "double": ("dyn(double(", "))"),
    "format.named": ("format.lookUp(", ")[?0]"),
    "lists.range": ("lists.meteredRange(", ")"),
    "optional.unwrap": ("(", f"){_UNWRAP}"),
    "uint": ("dyn(uint(", "))"),
}
_CALL_COST = 100
"""The cost of calling a function that is written in Python, where evaluating a token costs 1."""
_ITERATION_COST = 20


def tokens_of(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("//")]


def _string(token: str) -> str | None:
    """The value of a string literal that has no escapes."""
    found = _PLAIN_STRING.fullmatch(token)
    return found[2] if found else None


def _strings_in(tokens: Iterable[str]) -> set[str]:
    return {value for value in map(_string, tokens) if value is not None}


class Reads(NamedTuple):
    """All that some selectors can learn about a device's attributes, by their full names."""

    values: tuple[str, ...] = ()
    """The attributes whose values may matter in any way."""
    compared: tuple[str, ...] = ()
    """The attributes that are only compared with `strings`, so that all other values are alike."""
    strings: frozenset[str] = frozenset()


def reads_of(tokens: list[str]) -> Reads | None:
    """`None` if the text does not show it, as when a selector loops over the attributes."""
    padded = ["", "", "", "", *tokens, *[""] * 10]
    values: dict[str, None] = {}
    compared: dict[str, None] = {}
    aliases: dict[str, str] = {}
    """The domain that each variable of `cel.bind(variable, device.attributes["domain"], ...)` stands for."""
    for start, token in enumerate(padded):
        if padded[start - 1] == "." and token != "device":
            continue
        if token == "device":
            if padded[start + 1] == "." and padded[start + 2] in _OTHER_FIELDS:
                continue
            domain, end = _string(padded[start + 4]), start + 6
            if padded[start + 1 : start + 4] != [".", "attributes", "["] or padded[start + 5] != "]":
                return None
            if padded[start - 4 : start - 2] == ["bind", "("] and padded[end] == ",":
                if domain is None or aliases.setdefault(padded[start - 2], domain) != domain:
                    return None
                continue
        elif token in aliases:
            domain, end = aliases[token], start + 1
        else:
            continue
        name, end = _selected_name(padded, end)
        if domain is None or name is None:
            return None
        plain = padded[start - 1] in _BEFORE_OPERAND and _is_compared_with_strings(padded, end)
        (compared if plain else values)[f"{domain}/{name}"] = None
    only_compared = tuple(name for name in compared if name not in values)
    return Reads(tuple(values), only_compared, frozenset(_strings_in(tokens) if only_compared else ()))


_OTHER_FIELDS = {"driver", "capacity", "allowMultipleAllocations"}
_BEFORE_OPERAND = {"", "(", ",", "&&", "||"}
_AFTER_OPERAND = {"", ")", ",", "&&", "||", "?"}


def _selected_name(tokens: list[str], at: int) -> tuple[str | None, int]:
    """The name in `.name`, `.?name` or `["name"]`, and the position after it."""
    opener, at = tokens[at], at + 1 + (tokens[at + 1] == "?")
    if opener == "." and tokens[at + 1] != "(":
        return tokens[at], at + 1
    return _string(tokens[at]) if opener == "[" and tokens[at + 1] == "]" else None, at + 2


def _is_compared_with_strings(tokens: list[str], at: int) -> bool:
    """Whether `== "a"`, `!= "a"` or `in ["a", "b"]` follows, with nothing that binds more tightly."""
    if tokens[at] in ("==", "!="):
        return _string(tokens[at + 1]) is not None and tokens[at + 2] in _AFTER_OPERAND
    if tokens[at : at + 2] != ["in", "["]:
        return False
    at += 2
    while _string(tokens[at]) is not None and tokens[at + 1] in (",", "]"):
        at += 2
    return tokens[at - 1] == "]" and tokens[at] in _AFTER_OPERAND


class _Bracket(msgspec.Struct):
    """A bracket that has been opened and not yet closed."""

    call: str = ""
    closer: str | None = None
    """What closes it in the translation, if that is not the bracket as written."""
    cost_before: int = 0
    key: str = ""
    """The first variable of a loop."""
    meter: int | None = None
    """Where in the translation a loop's meter is."""
    last_argument: int = 0


def translate(tokens: list[str], python_functions: Collection[str]) -> tuple[str, int]:
    """The text for the library, and what it costs to evaluate if each loop runs once.

    Each further iteration is paid for by a call of `iteration(cost)` at the head of the loop's body.
    """
    out: list[str] = []
    brackets, cost = [_Bracket()], 0
    padded = ["", "", "", *tokens, *[""] * 4]
    devices = "device", *_DEVICE_ALIAS.findall("".join(tokens))
    domain_maps = [[device, ".", field] for device in devices for field in ("attributes", "capacity")]
    for at in range(3, 3 + len(tokens)):
        token, inner = padded[at], brackets[-1]
        cost += _CALL_COST if token in python_functions and padded[at + 1] == "(" else 1
        if token == "(":
            brackets.append(_open_call(padded, at, out, cost))
        elif token == "[" and padded[at - 3 : at] in domain_maps:
            # In Kubernetes, a domain that the device does not have reads as an empty map.
            is_optional = padded[at + 1] == "?"
            default = ".or(optional.of(dyn({})))" if is_optional else ".orValue(dyn({}))"
            brackets.append(_Bracket(closer=f"]{default}"))
            out.append("[" if is_optional else "[?")
        elif token in "[{":
            brackets.append(_Bracket())
            out.append(token)
        elif token in ")]}" and len(brackets) > 1:
            brackets.pop()
            if inner.meter is not None:
                out[inner.meter] = f", iteration({_ITERATION_COST + cost - inner.cost_before}) ? dyn(0) :"
            if inner.call == ".transformMap":
                out[inner.last_argument] += f" {{{inner.key}:"
            out.append(token if inner.closer is None else inner.closer)
        elif token == ",":
            loop = inner.call[1:] if inner.call.startswith(".") else ""
            if loop in _LOOPS and inner.meter is None:
                second_variable = padded[at + 1].isidentifier() and padded[at + 2] == ","
                if loop in _LOOPS_OF_ONE_VARIABLE or not second_variable or padded[at - 2] != "(":
                    inner.meter = len(out)
            inner.last_argument = len(out)
            out.append(token)
        else:
            # Kubernetes compares numbers of different types, which the library allows only if one is dynamic.
            out.append(f"dyn({token})" if _NOT_AN_INT.fullmatch(token) else token)
    return " ".join(out), cost


def _open_call(tokens: list[str], at: int, out: list[str], cost: int) -> _Bracket:
    """Translate the parenthesis at this position, and the name before it."""
    length = 1 if tokens[at - 2] != "." else 3 if "".join(tokens[at - 3 : at]) in _CALLS else 2
    call = "".join(tokens[at - length : at])
    opener, closer = _CALLS.get(call, ("(", None))
    if call in _CALLS:
        del out[-length:]
    out.append(opener)
    return _Bracket(call, closer, cost, tokens[at + 1])
