"""Leader election on a Lease. Clocks are never compared: each replica times what it sees on its own."""

import asyncio
import math
import socket
import time
import uuid
from contextlib import suppress
from typing import Any

import msgspec

from stowage.kube.answers import Answer, ApiError, Right
from stowage.kube.client import Client, timestamp
from stowage.kube.gate import Gate

NAMESPACE, NAME = "stowage-system", "stowage"
PATH = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{NAME}"
_GET, _UPDATE = (Right(verb, "leases.coordination.k8s.io") for verb in ("get", "update"))
_ABSENT = {"metadata": {"name": NAME, "namespace": NAMESPACE}, "spec": {}}

# As parts of the Lease's duration.
_WRITING, _REQUEST, _RENEWAL, _LOOK = 2 / 3, 1 / 3, 2 / 15, 1 / 30


def new_identity() -> str:
    return f"{socket.gethostname()[:63]}_{uuid.uuid4()}"


class Election:
    """With no rivals: this replica leads from the start, and for ever."""

    def __init__(self) -> None:
        self.gate = Gate()
        self.since = -math.inf
        """When this replica last became the leader."""
        self.problem = ""

    async def try_to_lead(self) -> bool:
        return True

    async def campaign(self) -> None:
        """Return as the leader."""

    async def hold(self) -> None:
        """Return when no longer the leader, with the gate closed."""
        await asyncio.Future()

    async def release(self) -> bool:
        return False


class LeaseElection(Election):
    def __init__(self, client: Client, identity: str, duration: int) -> None:
        super().__init__()
        self._client, self._identity, self._duration = client, identity, duration
        self.gate = Gate(-math.inf, -math.inf)
        self._lease: dict[str, Any] = _ABSENT
        self._taken_until = -math.inf
        """Until then, another replica may believe that it leads."""
        self._paused_until = -math.inf

    async def try_to_lead(self) -> bool:
        # Our own earlier term must run out too: its last writes may still be under way.
        if not await self._read() or time.monotonic() < max(self._taken_until, self.gate.expires):
            return False
        transitions = self._lease["spec"].get("leaseTransitions", -1) + 1
        gate = Gate()
        if not await self._claim(gate, acquireTime=_now(), leaseTransitions=transitions):
            return False
        self.gate, self.since = gate, time.monotonic()
        return True

    async def campaign(self) -> None:
        while not await self.try_to_lead():
            await self._pause(_LOOK, since=time.monotonic())

    async def hold(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.gate.closes - time.monotonic()) as deadline:
                while await self._renew():
                    left = self.gate.closes - time.monotonic()
                    deadline.reschedule(asyncio.get_running_loop().time() + left)
        self.gate.closes = -math.inf

    async def release(self) -> bool:
        for _ in range(3):  # A renewal that was cut short may still land.
            if not await self._read() or self._holder != self._identity:
                break
            if await self._write(holderIdentity="", leaseDurationSeconds=1, renewTime=_now()):
                return True
        return False

    async def _renew(self) -> bool:
        await self._pause(_RENEWAL, since=self.gate.expires - self._duration)
        while self.gate.open:
            if await self._claim(self.gate):
                return True
            if await self._read() and self._holder != self._identity and self._lease is not _ABSENT:
                break
            await self._pause(_LOOK, since=time.monotonic())
        return False

    @property
    def _holder(self) -> str:
        return str(self._lease["spec"].get("holderIdentity") or "")

    async def _claim(self, gate: Gate, **spec: object) -> bool:
        sent = time.monotonic()
        spec.update(holderIdentity=self._identity, leaseDurationSeconds=self._duration, renewTime=_now())
        if not await self._write(**spec) or not gate.open:  # A gate that has closed never opens again.
            return False
        gate.closes, gate.expires = sent + _WRITING * self._duration, sent + self._duration
        return True

    async def _read(self) -> bool:
        answer = await self._request(_GET, "GET")
        if answer.status == 404:
            if self._holder not in ("", self._identity):  # It may have been renewed just before it went.
                self._taken_until = time.monotonic() + self._duration
            self._lease = _ABSENT
        elif answer.ok:
            before, self._lease = self._lease["spec"], {"spec": {}} | msgspec.json.decode(answer.body)
            if self._holder in ("", self._identity):
                self._taken_until = -math.inf
            elif (spec := self._lease["spec"]) != before:
                self._taken_until = time.monotonic() + spec.get("leaseDurationSeconds", self._duration)
        return answer.ok or answer.status == 404

    async def _write(self, **spec: object) -> bool:
        """Holds only for the version last seen. With none it creates the Lease, if there still is none."""
        answer = await self._request(_UPDATE, "PUT", self._lease | {"spec": self._lease["spec"] | spec})
        if answer.ok:
            self._lease = msgspec.json.decode(answer.body)
        elif answer.status == 404:
            self.problem = f"the Lease cannot be created: {answer.message}"
        return answer.ok

    async def _request(self, right: Right, method: str, body: object = None) -> Answer:
        answer = await self._client.request(right, method, PATH, body, _REQUEST * self._duration)
        self._paused_until = time.monotonic() + answer.retry_after
        if not (answer.ok or answer.stale):
            self.problem = str(ApiError(right, answer))
        elif answer.ok and (method == "PUT" or self._holder):
            self.problem = ""
        return answer

    async def _pause(self, part: float, since: float) -> None:
        await asyncio.sleep(max(since + part * self._duration, self._paused_until) - time.monotonic())


def _now() -> str:
    return timestamp(time.time(), "microseconds")
