"""A loopback TCP relay before a test's API server. Unlike `Proxy` it leaves TLS alone, so HTTP/2 passes."""

import socket
import socketserver
import threading
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

from testbed.control_plane import ControlPlane


class Relay:
    """Runs inside a `with`. As an `http_proxy` it expects CONNECT, and still leads only to the API server."""

    def __init__(self, cluster: ControlPlane, *, http_proxy: bool = False) -> None:
        self._port, self._is_http_proxy = urlsplit(cluster.server).port, http_proxy
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._relay)
        self._server.daemon_threads = True
        self._server.socket.listen(100)
        self.url = f"{'http' if http_proxy else 'https'}://127.0.0.1:{self._server.server_address[1]}"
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

    def silence_open_connections(self) -> None:
        """They stay open and carry nothing, as when a load balancer has forgotten them. New ones work."""
        self._silenced.update(self.connections)

    def _relay(self, client: socket.socket, *_: object) -> None:
        self.connections.append(client)
        if self._is_http_proxy:
            self.tunnels.append(client.recv(65536).split()[1].decode())
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")

        def copy(source: socket.socket, sink: socket.socket) -> None:
            with suppress(OSError):
                while data := source.recv(65536):
                    if client not in self._silenced:
                        sink.sendall(data)
                if client not in self._silenced:
                    sink.shutdown(socket.SHUT_RDWR)

        with socket.create_connection(("127.0.0.1", self._port)) as server:
            threading.Thread(target=copy, args=(server, client), daemon=True).start()
            copy(client, server)
