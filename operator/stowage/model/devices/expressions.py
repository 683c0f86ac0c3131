"""Evaluates CEL selectors. One runs once for all the devices that agree in whatever it reads."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat

from stowage.model.devices.cel import syntax, values
from stowage.model.devices.cel.syntax import Reads
from stowage.model.devices.device import Attribute, Device

MAX_LENGTH = 10 * 1024
"""The API's limit."""
_MAX_VERDICTS = 100_000
_INPUT_MICROSECONDS = 30
_MICROSECONDS_A_COST = 0.05
"""Estimates of handing a device to the library, and of one unit of `cel.environment.MAX_COST`."""
_COMPILE_MICROSECONDS_A_CHARACTER = 5
_LIBRARY_NOISE = re.compile(r"^[A-Z_]+: (ERROR: )?(<input>:\d+:\d+: )?| \[[A-Z_]+\]$")
_ANY_OTHER_VALUE = Attribute()


class Failure(str):
    """Why an expression gave no answer."""


class BadExpression(Failure):
    """The expression does not compile, so it gives no answer for any device."""


Verdict = bool | Failure


def _brief(error: ValueError) -> str:
    return _LIBRARY_NOISE.sub("", str(error).partition("\n")[0])[:200]


def _value(attribute: Attribute) -> object:
    if attribute.version is not None:
        return values.semver(attribute.version)
    if attribute.versions is not None:
        return list(map(values.semver, attribute.versions))
    value = attribute.value()
    return list(value) if isinstance(value, tuple) else value


def _by_domain(driver: str, named: Iterable[tuple[str, object]]) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified, value in named:
        domain, _, name = qualified.rpartition("/")
        domains.setdefault(domain or driver, {})[name] = value
    return domains


def _input(device: Device) -> dict[str, object]:
    """The value of the variable `device`."""
    driver = device.driver
    attributes = _by_domain(driver, ((name, _value(each)) for name, each in device.attributes.items()))
    capacity = _by_domain(
        driver, ((name, values.of_nanos(each.value)) for name, each in device.capacities.items())
    )
    return {
        "driver": driver,
        "allowMultipleAllocations": device.shareable,
        "attributes": attributes,
        "capacity": capacity,
    }


def attribute_columns(devices: Sequence[Device], reads: Reads | None) -> Hashable:
    """Equal for two lists of devices if selectors that read only this see the same attributes in both."""
    if reads is None:
        return tuple(devices)
    tables, strings = [device.attributes for device in devices], reads.strings
    columns = [tuple(map(dict.get, tables, repeat(name))) for name in reads.values]
    for name in reads.compared:
        found = map(dict.get, tables, repeat(name))
        columns.append(
            tuple([it if it is None or it.string in strings else _ANY_OTHER_VALUE for it in found])
        )
    return tuple(columns)


class _Expression:
    def __init__(self, text: str) -> None:
        from stowage.model.devices.cel.environment import Program  # Large, and most clusters never need it.

        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH} characters")
        tokens = syntax.tokens_of(text)
        self._program = Program(tokens)
        self.reads = syntax.reads_of(tokens)
        self._verdicts: dict[Hashable, Verdict] = {}

    def verdict(self, device: Device, spent: Callable[[float], None] | None) -> Verdict:
        key = device.hardware, attribute_columns((device,), self.reads)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            try:
                verdict = self._program.holds_for(_input(device))
            except ValueError as error:
                verdict = Failure(f"CEL runtime error: {_brief(error)}")
            self._verdicts[key] = verdict
            if spent:
                spent(_INPUT_MICROSECONDS + _MICROSECONDS_A_COST * self._program.last_cost)
        return verdict


@lru_cache(4096)
def _compiled(text: str) -> _Expression | BadExpression:
    try:
        return _Expression(text)
    except ValueError as error:
        return BadExpression(f"CEL compile error: {_brief(error)}")
    except ModuleNotFoundError:
        return BadExpression("the CEL library is missing; it needs Python 3.11 to 3.14, and x64 on Windows")


def attributes_read(expressions: Iterable[str], spent: Callable[[float], None]) -> Reads | None:
    """What the expressions read together, or `None` if that may be any attribute.

    This compiles them. `spent` is as for `selects`.
    """
    read: dict[str, None] = {}
    compared: dict[str, None] = {}
    strings: set[str] = set()
    is_known = True
    for text in expressions:
        misses, compiled = _compiled.cache_info().misses, _compiled(text)
        if _compiled.cache_info().misses > misses:
            spent(_COMPILE_MICROSECONDS_A_CHARACTER * len(text))
        if isinstance(compiled, _Expression) and compiled.reads is None:
            is_known = False
        elif isinstance(compiled, _Expression) and compiled.reads:
            read |= dict.fromkeys(compiled.reads.values)
            compared |= dict.fromkeys(compiled.reads.compared)
            strings |= compiled.reads.strings
    if not is_known:
        return None
    return Reads(tuple(read), tuple(name for name in compared if name not in read), frozenset(strings))


def selects(
    expressions: Iterable[str], device: Device, spent: Callable[[float], None] | None = None
) -> Verdict:
    """Whether all the expressions hold, taken in order up to the first that does not.

    `spent` is told each evaluation's microseconds. If it raises, the verdicts so far are kept.
    """
    for number, text in enumerate(expressions):
        compiled = _compiled(text)
        verdict = compiled if isinstance(compiled, Failure) else compiled.verdict(device, spent)
        if isinstance(verdict, Failure):
            return type(verdict)(f"selector #{number}: {verdict}")
        if not verdict:
            return False
    return True
