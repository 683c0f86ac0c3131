"""The engine's rig with a server for claims, whose watch can lag and whose replies can be lost."""

import copy
from collections import deque

import msgspec

from e2e.differential import dra
from stowage.model.devices.claims import CLAIMS
from stowage.model.writes import Reply, Verb
from testbed import node
from tests.core.rig import Rig


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    old = target if isinstance(target, dict) else {}
    changed = old | {field: merged(old.get(field), value) for field, value in patch.items()}
    return {field: value for field, value in changed.items() if value is not None}


class DeviceRig(Rig):
    """It has the class `gpu`, and a node for each pool's `nodeName` unless given one."""

    def __init__(self, *objects):
        self.slow_watch, self.unseen = False, deque()
        named = {each["spec"].get("nodeName") for each in objects if each["kind"] == "ResourceSlice"}
        super().__init__(dra.device_class(), *map(node, sorted(named - {None})), *objects)

    def claim(self, name):
        return self.objects["ResourceClaim", f"default/{name}"]

    def given(self, name):
        return dra.given(self.claim(name))

    def message(self, name):
        return self.failures(name)[-1].message

    def store(self, claim):
        """Write a claim on the server. With `slow_watch`, the engine sees it only through `deliver`."""
        claim = copy.deepcopy(claim)
        claim["metadata"]["resourceVersion"] = str(next(self._versions))
        json = msgspec.json.encode(claim, enc_hook=lambda clock: "2030-01-01T00:00:00Z")
        self.objects["ResourceClaim", f"default/{claim['metadata']['name']}"] = msgspec.json.decode(json)
        self.unseen.append(CLAIMS.decode(json))
        if not self.slow_watch:
            self.deliver()
        return json

    def deliver(self, limit=None):
        for _ in range(len(self.unseen) if limit is None else min(limit, len(self.unseen))):
            self.engine.put(CLAIMS, self.unseen.popleft(), self.now)

    def apply(self, write):
        """Carry out a write to a claim, and return the reply without giving it to the engine."""
        claim, patch = self.objects.get(("ResourceClaim", write.key)), write.body
        if write.verb is Verb.CREATE:
            if ("ResourceClaim", write.key + patch["metadata"]["name"]) in self.objects:
                return Reply(409, "already exists")
            return Reply(201, body=self.store(merged(patch, {"metadata": {"uid": f"made-{self.now}"}})))
        if claim is None:
            return Reply(404, "not found")
        if write.verb is Verb.DELETE:
            assert not claim["metadata"].get("finalizers")
            self.drop("ResourceClaim", write.key)
            return Reply(200)
        if any(patch["metadata"].get(it, claim["metadata"][it]) != claim["metadata"][it] for it in _IDENTITY):
            return Reply(409, "the object has been modified")
        if write.verb is Verb.STRATEGIC_MERGE:
            if not dra.given(claim):
                return Reply(422, "reservedFor may not be specified when allocation is not set")
            consumers = claim["status"].get("reservedFor", []) + patch["status"]["reservedFor"]
            patch = {"status": {"reservedFor": list({each["uid"]: each for each in consumers}.values())}}
        return Reply(200, body=self.store(merged(claim, patch)))

    def accept(self, write):
        if write.kind is CLAIMS:
            self.engine.answer(write, self.apply(write), self.now)
        elif write.body.get("status", {}).keys() & _CLAIM_STATUSES:
            self.answer(write, 200)
            self.put(merged(self.objects["Pod", write.key], write.body))
        else:
            super().accept(write)

    def run_until(self, subresource):
        """Accept writes up to the first to this subresource of a pod or claim, and return that one."""
        for _ in range(100):
            for write in self.step(0.1):
                if write.subresource == subresource:
                    return write
                self.accept(write)
        raise AssertionError(f"no write to {subresource!r}")

    def ask(self, *requests, **devices):
        """What a new pod with one such claim gets, or its message."""
        name = f"p{next(self._versions)}"
        self.put(dra.claim(name, *requests, **devices), dra.user(name))
        if name in self.run():
            return self.given(name)
        self.drop("Pod", f"default/{name}")
        return self.message(name)


_CLAIM_STATUSES = {"nodeAllocatableResourceClaimStatuses", "extendedResourceClaimStatus"}
_IDENTITY = "uid", "resourceVersion"
