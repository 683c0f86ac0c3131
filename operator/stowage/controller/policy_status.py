"""Each policy's status, which says whether the leader's engine has applied it.

Kopf watches the policies and calls `reconcile`. It runs while there are any, since it does not see a CRD come
or go. It is started again if it fails to report a policy that the engine has, whatever the cause.
"""

import asyncio
import importlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import structlog

from stowage.controller.caches import Caches
from stowage.controller.consolidation_status import ConsolidationStatuses
from stowage.controller.imports import hiding
from stowage.kube.client import Client, timestamp
from stowage.kube.gate import Gate
from stowage.model.policy import doubts
from stowage.model.stored_policy import POLICIES, Policy
from stowage.model.writes import Verb, Write
from stowage.plugins.settings import weights_in_force

_GIVE_WAY = 10.0
_PATIENCE = 10.0
_LONGEST_PAUSE = 10.0

log = structlog.get_logger()


def status_of(policy: Policy, old: Mapping[str, Any], now: str) -> dict[str, Any]:
    applied = ["Every later decision uses this generation.", *(doubts(policy.spec) if policy.spec else ())]
    ready = {
        "type": "Ready",
        "status": "True" if policy.spec else "False",
        "observedGeneration": policy.generation,
        "reason": "Applied" if policy.spec else "Invalid",
        "message": policy.problem or " ".join(applied),
        "lastTransitionTime": now,
    }
    others = []
    for condition in old.get("conditions", ()):
        if condition["type"] != "Ready":
            others.append(condition)
        elif condition["status"] == ready["status"]:
            ready["lastTransitionTime"] = condition["lastTransitionTime"]
    weights = {"weights": weights_in_force(policy.spec)} if policy.spec else {}
    return {"observedGeneration": policy.generation, "conditions": [ready, *others], **weights}


def _import_kopf() -> None:
    with hiding("kubernetes"):  # Kopf loads it if it can, for its types, which takes longer than Kopf itself.
        importlib.import_module("kopf")


class PolicyStatuses:
    def __init__(self, caches: Caches, client: Client, gate: Gate) -> None:
        self._caches, self._stored = caches, caches.engine.policies.stored
        self._client, self._gate = client, gate
        self._reported: dict[str, tuple[str, int]] = {}
        self.consolidation = ConsolidationStatuses(caches.engine, client, gate)
        self._news = asyncio.Event()
        caches.policy_changed = self._announce

    async def run(self, bindings_done: asyncio.Event) -> None:
        await self._until(lambda: bool(self._stored))
        # Importing Kopf takes as long as some hundreds of bindings, so the pods that are waiting go first.
        with suppress(TimeoutError):
            await asyncio.wait_for(bindings_done.wait(), _GIVE_WAY)
        await asyncio.to_thread(_import_kopf)
        from stowage.controller.kopf_thread import watching_policies

        while True:
            await self._until(lambda: bool(self._stored))
            self._reported.clear()
            async with watching_policies(self._client, self.reconcile):
                await self._supervise()

    async def reconcile(self, body: Mapping[str, Any]) -> None:
        self.consolidation.seen(body)
        meta = body["metadata"]
        name, version = meta["name"], (meta["uid"], meta["generation"])
        with suppress(TimeoutError):  # The engine has yet to see this generation, or has gone past it.
            async with asyncio.timeout(1):
                await self._until(lambda: self._applied(name) == version)
        pause = 0.2
        while self._applied(name) == version:
            self._reported = {key: each for key, each in self._reported.items() if key in self._stored}
            self._reported[name] = version
            self._announce()
            if await self._write(self._stored[name], body):
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _write(self, policy: Policy, body: Mapping[str, Any]) -> bool:
        """Returns whether this version of the object needs nothing more."""
        old = {name: part for name, part in (body.get("status") or {}).items() if name != "consolidation"}
        status = status_of(policy, old, timestamp(time.time()))
        if status == old:
            return True
        # A merge patch removes only what it sets to null.
        weights = dict.fromkeys(old.get("weights", ())) | status["weights"] if policy.spec else None
        preconditions = {"uid": policy.uid, "resourceVersion": body["metadata"]["resourceVersion"]}
        patch = {"metadata": preconditions, "status": status | {"weights": weights}}
        answer = await self._client.write(
            self._gate, Write(Verb.MERGE, POLICIES, policy.key, patch, "status")
        )
        if answer.ok and policy.spec:
            log.info("policy applied", policy=policy.key, generation=policy.generation)
        elif answer.ok:
            log.warning("policy cannot be applied", policy=policy.key, problem=policy.problem)
        await asyncio.sleep(answer.retry_after)
        return answer.ok or answer.stale

    async def _supervise(self) -> None:
        """Returns when the last policy has gone, or Kopf has fallen behind."""
        while self._stored:
            try:
                async with asyncio.timeout(_PATIENCE):
                    await self._until(self._all_reported)
            except TimeoutError:
                await self._caches.current.wait()
                log.warning("Kopf has not reported a policy; starting it again")
                return
            await self._until(lambda: not self._stored or not self._all_reported())

    def _all_reported(self) -> bool:
        return all(self._reported.get(name) == self._applied(name) for name in self._stored)

    def _applied(self, name: str) -> tuple[str, int] | None:
        policy = self._stored.get(name)
        return (policy.uid, policy.generation) if policy else None

    def _announce(self) -> None:
        self._news.set()
        self._news.clear()

    async def _until(self, test: Callable[[], bool]) -> None:
        while not test():
            await self._news.wait()
