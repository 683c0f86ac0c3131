"""The named string formats of CEL's `format` library (k8s.io/apiserver/pkg/cel/library/format.go).

A format's value is its name as a byte string.
"""

import re
from collections.abc import Callable
from datetime import date

from stowage.model.devices.cel import network
from stowage.model.devices.cel.values import succeeds

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_HEX = "[0-9A-Fa-f]"
_BASE64 = "[A-Za-z0-9+/]"
Check = Callable[[str], bool]


def _matching(pattern: str, longest: int = 2**31) -> Check:
    return lambda text: len(text) <= longest and re.fullmatch(pattern, text) is not None


def _as_prefix(check: Check) -> Check:
    """A prefix for generated names may end in a dash. Kubernetes then overlooks the character before too."""
    return lambda text: check(f"{text[:-2]}a" if len(text) > 1 and text.endswith("-") else text)


def _is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return _matching(_NAME, 63)(name) and (not slash or _matching(_SUBDOMAIN, 253)(prefix))


def _is_date(text: str) -> bool:
    return _matching(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")(text) and succeeds(date.fromisoformat)(text)


def _is_datetime(text: str) -> bool:
    day, _, time = text.lower().partition("t")
    clock = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:.[0-9]+)?(?:z|[+-][0-9]{2}:[0-9]{2})"
    return _is_date(day) and _matching(clock)(time)


_NAMES = {
    "dns1123Label": _matching(_LABEL, 63),
    "dns1123Subdomain": _matching(_SUBDOMAIN, 253),
    "dns1035Label": _matching(rf"(?=[a-z]){_LABEL}", 63),
}
FORMATS: dict[str, Check] = {
    **_NAMES,
    **{f"{name}Prefix": _as_prefix(check) for name, check in _NAMES.items()},
    "qualifiedName": _is_qualified_name,
    "labelValue": _matching(f"(?:{_NAME})?", 63),
    "uri": succeeds(network.url),
    "uuid": _matching(rf"{_HEX}{{8}}(?:-?{_HEX}{{4}}){{3}}-?{_HEX}{{12}}"),
    "byte": _matching(rf"(?:{_BASE64}{{4}})*{_BASE64}{{2}}(?:==|{_BASE64}=|{_BASE64}{{2}})"),
    "date": _is_date,
    "datetime": _is_datetime,
}

# Python cannot hand the library an optional value. These two return a list with one entry or none, and the
# translated selector takes its first entry as an optional.


def look_up(name: str) -> list[bytes]:
    return [name.encode()] if name in FORMATS else []


def violations(value: bytes, text: str) -> list[list[str]]:
    return [] if FORMATS[value.decode()](text) else [[f"does not match the format {value.decode()}"]]
