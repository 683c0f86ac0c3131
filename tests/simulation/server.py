"""A model API server: versions, preconditions, patches, and a log of changes for each kind."""

from collections import defaultdict
from itertools import count

import msgspec

from stowage.model.kinds import KINDS
from stowage.model.writes import NOW, Reply, Verb, Write

BY_NAME = {kind.name: kind for kind in KINDS}
_TIME = "2030-01-01T00:00:00Z"
_MERGE_KEYS = {"conditions": "type", "reservedFor": "uid", "ownerReferences": "uid"}


def merged(target, patch, strategic=False):
    """A patched copy. Stored objects are never changed in place, so views may share them."""
    if isinstance(patch, list):
        return [merged(None, item) for item in patch]
    if not isinstance(patch, dict):
        return _TIME if patch is NOW else patch
    result = dict(target or {})
    for field, value in patch.items():
        if value is None:
            result.pop(field, None)
        elif strategic and field in _MERGE_KEYS:
            result[field] = _merged_list(result.get(field, []), value, _MERGE_KEYS[field])
        else:
            result[field] = merged(result.get(field), value, strategic)
    return result


def _merged_list(old, patches, key):
    items = {item[key]: item for item in old}
    for patch in patches:
        if patch.get("$patch") == "delete":
            items.pop(patch[key], None)
        else:
            items[patch[key]] = merged(items.get(patch[key]), patch)
    return list(items.values())


class Server:
    def __init__(self, check):
        """`check(kind, old, new)` sees each change that a scheduler's write is about to make."""
        self.objects = defaultdict(dict)
        """By kind and name. All that has a namespace is in `default`."""
        self.log = defaultdict(list)
        self._check, self._versions = check, count(1)

    def store(self, obj):
        version = str(next(self._versions))
        meta = {"uid": f"uid-{version}", **obj["metadata"], "resourceVersion": version}
        obj = self.objects[obj["kind"]][meta["name"]] = obj | {"metadata": meta}
        self.log[obj["kind"]].append((meta["name"], obj))
        return obj

    def patch(self, obj, patch):
        return self.store(merged(obj, patch))

    def remove(self, obj):
        del self.objects[obj["kind"]][obj["metadata"]["name"]]
        self.log[obj["kind"]].append((obj["metadata"]["name"], None))

    def delete_gracefully(self, pod):
        if "nodeName" not in pod["spec"]:
            self.remove(pod)
        elif "deletionTimestamp" not in pod["metadata"]:
            self.patch(pod, {"metadata": {"deletionTimestamp": _TIME}})

    def carry_out(self, write):
        old, body = self.objects[write.kind.name].get(write.key.rpartition("/")[2]), write.body
        if old is None:
            return Reply(404, "not found")
        if write.subresource == "eviction":
            return self.carry_out(Write(Verb.DELETE, write.kind, write.key, body["deleteOptions"]))
        named = body.get("preconditions") or body.get("metadata", {})
        if any(named[it] != old["metadata"][it] for it in ("uid", "resourceVersion") if it in named):
            return Reply(409, "the object has been modified")
        if write.verb is Verb.DELETE:
            if "dryRun" not in body:
                self.delete_gracefully(old)
            return Reply(200)
        if write.subresource == "binding":
            if "nodeName" in old["spec"]:
                return Reply(409, "already assigned")
            status = {"nominatedNodeName": None, "conditions": [{"type": "PodScheduled", "status": "True"}]}
            body = {"spec": {"nodeName": body["target"]["name"]}, "status": status}
        new = merged(old, body, write.verb is Verb.STRATEGIC_MERGE)
        if new.get("status", {}).get("reservedFor") and "allocation" not in new["status"]:
            return Reply(422, "reservedFor may not be specified when allocation is not set")
        if not all("kind" in owner for owner in new["metadata"].get("ownerReferences", ())):
            return Reply(422, "ownerReferences.kind must not be empty")
        if new != old:
            self._check(write.kind.name, old, new)
            new = self.store(new)
        return Reply(200, body=msgspec.json.encode({"metadata": new["metadata"]}))
