"""Keeps `status.consolidation` of each policy in line with the engine's report.

The engine counts what it has freed itself. What earlier leaders freed is read from the status, once.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from stowage.engine.engine import Engine
from stowage.kube.client import Client
from stowage.kube.gate import Gate
from stowage.model.policy_consolidation import ConsolidationStatus, Totals
from stowage.model.stored_policy import POLICIES, Policy
from stowage.model.writes import Verb, Write

_INTERVAL = 1.0
_PAUSE_AFTER_A_FAILURE = 10.0


class _Stored:
    def __init__(self, uid: str, status: object) -> None:
        self.uid = uid
        try:
            self.status: ConsolidationStatus | None = ConsolidationStatus.model_validate(status)
        except ValidationError:
            self.status = None
        self.freed_earlier = self.status.freed if self.status else Totals(nodes=0, moves=0, hourly_saving=0)


class ConsolidationStatuses:
    def __init__(self, engine: Engine, client: Client, gate: Gate) -> None:
        self._engine, self._client, self._gate = engine, client, gate
        self._stored: dict[str, _Stored] = {}

    def seen(self, body: Mapping[str, Any]) -> None:
        name, uid = body["metadata"]["name"], body["metadata"]["uid"]
        if name not in self._stored or self._stored[name].uid != uid:
            self._stored[name] = _Stored(uid, (body.get("status") or {}).get("consolidation"))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            for policy in list(self._engine.policies.stored.values()):
                if not await self._write(policy):
                    await asyncio.sleep(_PAUSE_AFTER_A_FAILURE)

    async def _write(self, policy: Policy) -> bool:
        stored, status = self._stored.get(policy.key), self._engine.consolidation.status(policy.key)
        if stored is None or stored.uid != policy.uid or status is None:
            return True
        status = status.model_copy(update={"freed": stored.freed_earlier + status.freed})
        if status == stored.status:
            return True
        patch = {"metadata": {"uid": policy.uid}, "status": {"consolidation": status.as_json()}}
        answer = await self._client.write(
            self._gate, Write(Verb.MERGE, POLICIES, policy.key, patch, "status")
        )
        if answer.ok:
            stored.status = status
        return answer.ok or answer.stale
