"""The client on the wire, against servers that only listen or only sometimes answer."""

import asyncio
import json
from contextlib import asynccontextmanager

from stowage.kube.answers import Right
from stowage.kube.client import Client
from stowage.kube.credentials import Source
from stowage.kube.gate import Gate

RIGHT = Right("create", "pods")


@asynccontextmanager
async def client_of(serve, folder):
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        cluster = {"server": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        (folder / "config").write_text(json.dumps(config))
        async with Client(Source(str(folder / "config"))) as client, asyncio.timeout(30):
            yield client


def test_a_write_stays_unsent_if_the_gate_closes_while_it_waits_for_a_connection(tmp_path):
    async def attempt():
        received = asyncio.Future()

        async def listen(reader, writer):
            received.set_result(await reader.read(1))
            writer.close()

        async with client_of(listen, tmp_path) as client:
            gate = Gate()
            write = asyncio.create_task(client.send(gate, RIGHT, "POST", "/pods", {}))
            await asyncio.sleep(0)
            gate.closes = 0
            return (await write).status, await received

    assert asyncio.run(attempt()) == (0, b"")


class Unreliable:
    """Answers `/quick`, hangs up on `/broken`, and ignores any other request."""

    def __init__(self):
        self.open, self.hang_ups = set(), 0

    async def serve(self, reader, writer):
        self.open.add(writer)
        while request := await reader.read(1000):
            if b"/quick" in request:
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            elif b"/broken" in request:
                self.hang_ups += 1
                break
        self.open.remove(writer)
        writer.close()


def test_a_write_is_not_repeated_when_a_reused_connection_breaks(tmp_path):
    async def attempt():
        async with client_of(server.serve, tmp_path) as client:
            assert (await client.send(Gate(), RIGHT, "POST", "/quick", {})).ok
            return await client.send(Gate(), RIGHT, "POST", "/broken", {})

    server = Unreliable()
    assert asyncio.run(attempt()).unknown
    assert server.hang_ups == 1


def test_a_timeout_has_the_idle_connections_closed(tmp_path):
    async def attempt():
        async with client_of(server.serve, tmp_path) as client:
            await client.get(RIGHT, "/quick", {})
            assert server.open
            assert (await client.request(RIGHT, "GET", "/slow", timeout=0.05)).message == "timed out"
            while server.open:
                await asyncio.sleep(0.01)

    server = Unreliable()
    asyncio.run(attempt())
