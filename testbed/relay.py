"""A loopback TCP relay before a test's API server. Unlike `Proxy` it leaves TLS alone, so HTTP/2 passes."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from typing import Literal, Self
from urllib.parse import urlsplit

from testbed.control_plane import ControlPlane

_PIECE = 2**16


class Relay:
    """Runs inside a `with`. As a `proxy` it expects CONNECT, and still leads only to the API server."""

    def __init__(self, cluster: ControlPlane, *, proxy: Literal["http", "https"] | None = None) -> None:
        self._port, self._proxy = urlsplit(cluster.server).port, proxy
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(cluster.ca_file, cluster.key_file)
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._relay)
        self._server.daemon_threads = True
        self._server.socket.listen(100)
        self.url = f"{proxy or 'https'}://127.0.0.1:{self._server.server_address[1]}"
        self.connections: list[socket.socket] = []
        self.tunnels: list[str] = []
        """The address that each CONNECT asked for."""
        self._silenced: set[socket.socket] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def silence(self, *connections: socket.socket) -> None:
        """They stay open and carry nothing, as when a load balancer has forgotten them. New ones work."""
        self._silenced.update(connections)

    def _relay(self, client: socket.socket, *_: object) -> None:
        self.connections.append(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            if self._proxy == "https":
                client = self._tls.wrap_socket(client, server_side=True)
            with client:
                if self._proxy:
                    self.tunnels.append(client.recv(_PIECE).split()[1].decode())
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                self._copy(client, server)

    def _copy(self, client: socket.socket, server: socket.socket) -> None:
        while source := select.select([client, server], [], [])[0][0]:
            data = source.recv(_PIECE)
            if client in self._silenced:
                break
            if not data:
                return
            (server if source is client else client).sendall(data)
        while client.recv(_PIECE):
            pass
