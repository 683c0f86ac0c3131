"""The CEL library, set up with Kubernetes' functions. Imported only once a selector must be evaluated.

The list of functions is that of k8s.io/apiserver/pkg/cel/environment/base.go. Those for authorization are
left out, because a selector has no `authorizer` to call them on.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

from cel_expr_python import cel

from stowage.model.devices.cel import formats, network, syntax, values
from stowage.model.devices.cel.values import succeeds
from stowage.model.quantity import NANO

MAX_COST = 1_000_000
"""The limit for one selector on one device. Evaluating a token costs 1, which is near to Kubernetes' unit."""
_REGEX_COST = 1000
_BOOL, _INT, _TEXT, _LIST = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING, cel.Type.LIST
_ADDED, _ANY = cel.Type.BYTES, cel.Type.DYN
"""`_ADDED` stands for all the types that Kubernetes adds to CEL, such as quantities. See `values.py`."""
_SCALARS = [_BOOL, _INT, cel.Type.UINT, cel.Type.DOUBLE, _TEXT, _ADDED, cel.Type.DURATION, cel.Type.TIMESTAMP]
_VALUES = [*_SCALARS, _LIST, cel.Type.MAP]


class _Meter:
    """The cost of the evaluation that is under way."""

    def __init__(self) -> None:
        self.cost = 0

    def charge(self, cost: int) -> bool:
        self.cost += cost
        if self.cost > MAX_COST:
            raise ValueError("actual cost limit exceeded")
        return False


_meter = _Meter()


def _range(size: int) -> list[int]:
    _meter.charge(10 * max(size, 0))
    return list(range(size))


def _same(first: object, second: object) -> bool:
    """Equality as in CEL, where `true` is not 1."""
    return first == second and isinstance(first, bool) == isinstance(second, bool)


def _includes(target: object, wanted: object) -> bool:
    return any(_same(each, wanted) for each in (target if isinstance(target, list) else [target]))


def _position(target: str | list[object], wanted: Any, offset: int | None = None, *, last: bool) -> int:
    if isinstance(target, list):
        found = [position for position, each in enumerate(target) if _same(each, wanted)] or [-1]
        return found[-1 if last else 0]
    if offset is not None and not 0 <= offset <= len(target):
        raise ValueError(f"index out of range: {offset}")
    if last:
        return target.rfind(wanted, 0, None if offset is None else offset + len(wanted))
    return target.find(wanted, offset)


def _merge_entries(maps: list[dict[object, object]]) -> dict[object, object]:
    merged = {key: value for each in maps for key, value in each.items()}
    if len(merged) < sum(map(len, maps)):
        raise ValueError("insert failed: a key already exists")
    return merged


_MARK_MATCHES = cel.NewEnv(
    config=cel.NewEnvConfigFromYaml("extensions: [{name: optional}, {name: regex}]"),
    variables=dict.fromkeys(("text", "pattern", "marked"), _TEXT),
).compile("regex.replace(text, pattern, marked)")


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    """With the library's RE2, which has Go's syntax and, unlike Python's `re`, never backtracks."""
    _meter.charge(_REGEX_COST)
    mark = next(each for each in map(chr, count(0xE000)) if each not in text)
    result = _MARK_MATCHES.eval(data={"text": text, "pattern": pattern, "marked": rf"{mark}\0{mark}"})
    if result.type() == cel.Type.ERROR:
        raise ValueError(f"Illegal regex: {pattern[:60]}")
    return str(result.value()).split(mark)[1::2][: None if limit < 0 else limit]


_Function = tuple[cel.Type, Callable[..., Any], list[list[cel.Type]]]
"""The type of the result, the implementation, and the parameters of each overload."""
_ONE, _TWO, _STRING = [[_ADDED]], [[_ADDED, _ADDED]], [[_TEXT]]
_WITH_INT, _WITH_STRING = [*_TWO, [_ADDED, _INT]], [*_TWO, [_ADDED, _TEXT]]
_SEARCHES = [[_TEXT, _TEXT], [_TEXT, _TEXT, _INT], *([_LIST, each] for each in _VALUES)]

# A name that starts with a dot is a method of its first parameter.
_FUNCTIONS: dict[str, _Function] = {
    "quantity": (_ADDED, values.quantity, _STRING),
    "isQuantity": (_BOOL, succeeds(values.quantity), _STRING),
    "sign": (_INT, lambda value: values.compare(value, values.of_nanos(0)), _ONE),
    ".compareTo": (_INT, values.compare, _TWO),
    ".isGreaterThan": (_BOOL, lambda a, b: values.compare(a, b) > 0, _TWO),
    ".isLessThan": (_BOOL, lambda a, b: values.compare(a, b) < 0, _TWO),
    ".add": (_ADDED, lambda a, b: values.plus(a, b, 1), _WITH_INT),
    ".sub": (_ADDED, lambda a, b: values.plus(a, b, -1), _WITH_INT),
    ".isInteger": (_BOOL, values.is_integer, _ONE),
    # Untyped, because the library's checker lets only such values be compared across kinds of number.
    ".asInteger": (_ANY, values.as_integer, _ONE),
    ".asApproximateFloat": (_ANY, lambda value: values.to_nanos(value) / NANO, _ONE),
    "semver": (_ADDED, values.semver, [[_TEXT], [_TEXT, _BOOL]]),
    "isSemver": (_BOOL, succeeds(values.semver), [[_TEXT], [_TEXT, _BOOL]]),
    ".major": (_INT, lambda value: values.version_numbers(value)[0], _ONE),
    ".minor": (_INT, lambda value: values.version_numbers(value)[1], _ONE),
    ".patch": (_INT, lambda value: values.version_numbers(value)[2], _ONE),
    ".isSorted": (_BOOL, lambda items: items == sorted(items), [[_LIST]]),
    ".sum": (_ANY, sum, [[_LIST]]),
    ".includes": (_BOOL, _includes, [[target, each] for target in _VALUES for each in _VALUES]),
    ".find": (_TEXT, lambda text, pattern: "".join(_find_all(text, pattern, 1)), [[_TEXT, _TEXT]]),
    ".findAll": (_LIST, _find_all, [[_TEXT, _TEXT], [_TEXT, _TEXT, _INT]]),
    "ip": (_ADDED, network.ip, _STRING),
    "isIP": (_BOOL, succeeds(network.ip), _STRING),
    "ip.isCanonical": (_BOOL, lambda text: network.ip(text).decode() == text, _STRING),
    ".family": (_INT, network.family, _ONE),
    ".isUnspecified": (_BOOL, network.is_unspecified, _ONE),
    ".isLoopback": (_BOOL, network.is_loopback, _ONE),
    ".isLinkLocalMulticast": (_BOOL, network.is_link_local_multicast, _ONE),
    ".isLinkLocalUnicast": (_BOOL, network.is_link_local_unicast, _ONE),
    ".isGlobalUnicast": (_BOOL, network.is_global_unicast, _ONE),
    "cidr": (_ADDED, network.cidr, _STRING),
    "isCIDR": (_BOOL, succeeds(network.cidr), _STRING),
    ".containsIP": (_BOOL, network.contains_ip, _WITH_STRING),
    ".containsCIDR": (_BOOL, network.contains_cidr, _WITH_STRING),
    ".ip": (_ADDED, network.address_of, _ONE),
    ".masked": (_ADDED, network.masked, _ONE),
    ".prefixLength": (_INT, network.prefix_length, _ONE),
    "url": (_ADDED, network.url, _STRING),
    "isURL": (_BOOL, succeeds(network.url), _STRING),
    ".getScheme": (_TEXT, network.scheme, _ONE),
    ".getHost": (_TEXT, network.host, _ONE),
    ".getHostname": (_TEXT, network.hostname, _ONE),
    ".getPort": (_TEXT, network.port, _ONE),
    ".getEscapedPath": (_TEXT, network.escaped_path, _ONE),
    ".getQuery": (cel.Type.MAP, network.query, _ONE),
    **{f"format.{name}": (_ADDED, name.encode, [[]]) for name in formats.FORMATS},
    # The rest are called only by the translation that `syntax.translate` makes.
    ".firstPositionOf": (_INT, partial(_position, last=False), _SEARCHES),
    ".lastPositionOf": (_INT, partial(_position, last=True), _SEARCHES),
    ".mergeEntries": (cel.Type.MAP, _merge_entries, [[_LIST]]),
    ".violations": (_LIST, formats.violations, [[_ADDED, _TEXT]]),
    "format.lookUp": (_LIST, formats.look_up, _STRING),
    "iteration": (_BOOL, _meter.charge, [[_INT]]),
    "lists.meteredRange": (cel.Type.List(_INT), _range, [[_INT]]),
}
_PYTHON_FUNCTIONS = {name.rpartition(".")[2] for name in _FUNCTIONS} | {"indexOf", "lastIndexOf", "validate"}
_EXTENSIONS = "bindings", "lists", "optional", "sets", "strings", "two-var-comprehensions"


def _environment() -> cel.Env:
    overloads: dict[str, list[cel.Overload]] = {}
    for name, (result, run, forms) in _FUNCTIONS.items():
        overloads.setdefault(name.removeprefix("."), []).extend(
            cel.Overload(f"kubernetes_{name}_{number}", result, form, is_member=name[0] == ".", impl=run)
            for number, form in enumerate(forms)
        )
    extensions = ", ".join(f"{{name: {name}}}" for name in _EXTENSIONS)
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: [{extensions}]"),
        variables={"device": cel.Type.Map(_TEXT, _ANY)},
        functions=[cel.FunctionDecl(name, forms) for name, forms in overloads.items()],
    )


_ENVIRONMENT = _environment()


class Program:
    """A compiled selector. Compiling and evaluating both raise `ValueError` with the library's message."""

    def __init__(self, tokens: list[str]) -> None:
        text, self._least_cost = syntax.translate(tokens, _PYTHON_FUNCTIONS)
        self.last_cost = 0
        try:
            self._compiled = _ENVIRONMENT.compile(text)
        except RuntimeError as error:
            raise ValueError(error) from error

    def holds_for(self, device: Mapping[str, object]) -> bool:
        _meter.cost = self._least_cost
        try:
            result = self._compiled.eval(data={"device": device})
        except (RuntimeError, MemoryError) as error:
            raise ValueError(error) from error
        finally:
            self.last_cost = _meter.cost
        _meter.charge(0)  # An operator such as `||` may have absorbed the meter's error.
        if result.type() == cel.Type.ERROR:
            raise ValueError(result.value())
        if result.type() != _BOOL:
            raise ValueError(f"the result is of type {result.type().name().lower()}, not bool")
        return bool(result.value())
