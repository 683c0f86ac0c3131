"""The URL of a server or proxy as people write it, and in the strict form that libcurl needs."""

from typing import NamedTuple
from urllib.parse import quote, urlsplit

from stowage.kube.errors import KubeError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
"""Go's defaults. libcurl's for an HTTP proxy is 1080."""


def ascii_host(host: str) -> str:
    return host if host.isascii() else host.encode("idna").decode()


class Url(NamedTuple):
    """Every part is ASCII."""

    scheme: str
    user_info: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, text: str, what: str) -> "Url":
        """An error names `what` and never quotes the text, which may hold a password."""
        try:
            parts = urlsplit(text)
            default_port = _PORTS[parts.scheme]
            host, port = ascii_host(parts.hostname or ""), parts.port or default_port
        except (KeyError, ValueError):
            host = ""
        if not host:
            raise KubeError(f"{what} is not a URL such as https://10.0.0.1:6443")
        user_info = quote(parts.netloc.rpartition("@")[0], safe=":%")
        return cls(parts.scheme, user_info, host, port, quote(parts.path, safe="/:@%"))

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.user_info}{'@' * bool(self.user_info)}{self.address}{self.path}"
