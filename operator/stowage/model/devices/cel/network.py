"""IP addresses, CIDRs and URLs as CEL values, as in k8s.io/apiserver/pkg/cel/library.

Each is its canonical text as a byte string, which makes `==` and `string()` right.
"""

import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import SplitResult, parse_qs, quote, unquote_to_bytes, urlsplit

_Address = IPv4Address | IPv6Address
_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_HOST = re.compile(r"""(\[[0-9A-Fa-f:.]+(?:%25[^\]]+)?\]|[^\[\] /\\^`{|}:]*)(?::([0-9]*))?""")
_ESCAPED_PATH = re.compile(r"[A-Za-z0-9._~!$&'()*+,;=:@\[\]%/-]*")


def _address(value: str | bytes) -> _Address:
    text = value if isinstance(value, str) else value.decode()
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.scope_id or address.ipv4_mapped):
        raise ValueError(f"IP address {text!r} has a zone or is IPv4-mapped, which is not allowed")
    return address


def ip(text: str) -> bytes:
    return str(_address(text)).encode()


def family(value: bytes) -> int:
    return _address(value).version


def is_unspecified(value: bytes) -> bool:
    return _address(value).is_unspecified


def is_loopback(value: bytes) -> bool:
    return _address(value).is_loopback


def is_link_local_unicast(value: bytes) -> bool:
    return _address(value).is_link_local


def is_link_local_multicast(value: bytes) -> bool:
    packed = _address(value).packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else packed[0] == 0xFF and packed[1] & 0xF == 2


def is_global_unicast(value: bytes) -> bool:
    """As in Go, private addresses are global too."""
    it = _address(value)
    special = it.is_unspecified or it.is_loopback or it.is_multicast or it.is_link_local
    return not special and str(it) != "255.255.255.255"


def cidr(text: str) -> bytes:
    address, _, length = text.rpartition("/")
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > _address(address).max_prefixlen:
        raise ValueError(f"{text[:60]!r} is not a CIDR, such as 10.0.0.0/8")
    return f"{_address(address)}/{length}".encode()


def _network(value: str | bytes) -> IPv4Network | IPv6Network:
    return ip_network(cidr(value if isinstance(value, str) else value.decode()).decode(), strict=False)


def contains_ip(value: bytes, other: str | bytes) -> bool:
    return _address(other) in _network(value)


def contains_cidr(value: bytes, other: str | bytes) -> bool:
    outer, inner = _network(value), _network(other)
    return inner.network_address in outer and outer.prefixlen <= inner.prefixlen


def prefix_length(value: bytes) -> int:
    return _network(value).prefixlen


def masked(value: bytes) -> bytes:
    return str(_network(value)).encode()


def address_of(value: bytes) -> bytes:
    return ip(value.decode().rpartition("/")[0])


def url(text: str) -> bytes:
    """An absolute URL or an absolute path, as Go's `url.ParseRequestURI` takes them."""
    parts = urlsplit(text)
    if (
        not (text.startswith("/") or text == "*" or (parts.scheme and not text.startswith(" ")))
        or _CONTROL_CHARACTER.search(text)
        or _BAD_ESCAPE.search(parts.path + parts.netloc)
        or not _HOST.fullmatch(_host(parts))
    ):
        raise ValueError(f"{text[:60]!r} is not an absolute URL or an absolute path")
    return text.encode()


def _host(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]


def scheme(value: bytes) -> str:
    return urlsplit(value.decode()).scheme


def host(value: bytes) -> str:
    return _host(urlsplit(value.decode()))


def hostname(value: bytes) -> str:
    found = _HOST.fullmatch(host(value))
    return found[1].strip("[]") if found else ""


def port(value: bytes) -> str:
    found = _HOST.fullmatch(host(value))
    return (found and found[2]) or ""


def escaped_path(value: bytes) -> str:
    path = urlsplit(value.decode()).path
    if not path.startswith(("/", "*")):  # As in mailto:someone, which has no path.
        return ""
    return path if _ESCAPED_PATH.fullmatch(path) else quote(unquote_to_bytes(path), safe="$&+,/:;=@")


def query(value: bytes) -> dict[str, list[str]]:
    """Go leaves out the pairs that it cannot parse."""
    pairs = urlsplit(value.decode()).query.split("&")
    valid = (pair for pair in pairs if ";" not in pair and not _BAD_ESCAPE.search(pair))
    return parse_qs("&".join(valid), keep_blank_values=True)
