"""The simulated cluster's objects. Each change is passed to the engine, as a watch would pass it."""

from collections.abc import Mapping
from itertools import count

import msgspec

from stowage.engine.engine import Engine
from stowage.model.meta import Kind, Record
from stowage.model.pod import PODS
from stowage.offline.admission.fields import Manifest, without_nulls
from stowage.offline.inventory import Inventory, Item
from stowage.offline.simulation.patches import merged

_FIRST_VERSION = 10**15  # Above any that the input can hold.
_encode = msgspec.json.Encoder(enc_hook=lambda clock: "2000-01-01T00:00:00Z").encode


class Store:
    """Lies over the inventory, which is never changed and so serves any number of runs."""

    def __init__(self, inventory: Inventory, engine: Engine) -> None:
        self.now, self.cluster = 0.0, engine.cluster
        self._inventory, self._engine = inventory, engine
        self._changed: dict[tuple[Kind[Record], str], Item | None] = {}
        self._versions = count(_FIRST_VERSION)

    def get(self, kind: Kind[Record], key: str) -> Item | None:
        return self._changed.get((kind, key), self._inventory.items[kind].get(key))

    def put(self, kind: Kind[Record], item: Item) -> None:
        self._changed[kind, item.record.key] = item
        self._engine.put(kind, item.record, self.now)

    def create(self, kind: Kind[Record], manifest: Manifest) -> Item:
        json = _encode(manifest)
        item = Item(kind.decode(json), json)
        self.put(kind, item)
        return item

    def delete(self, kind: Kind[Record], key: str) -> None:
        self._changed[kind, key] = None
        self._engine.drop(kind, key, self.now)

    def undo(self) -> None:
        """Return the engine to the input's objects."""
        while self._changed:
            (kind, key), _ = self._changed.popitem()
            if item := self.get(kind, key):
                self._engine.put(kind, item.record, self.now)
            else:
                self._engine.drop(kind, key, self.now)

    def patch(
        self, kind: Kind[Record], item: Item, patch: Mapping[str, object], *, strategic: bool = False
    ) -> Item:
        new = patched(kind, item, patch, strategic=strategic, version=next(self._versions))
        self.put(kind, new)
        return new


def patched(
    kind: Kind[Record], item: Item, patch: Mapping[str, object], *, strategic: bool = False, version: int = 0
) -> Item:
    """A pod's record, and not its JSON, says where the simulation has it and under which policy."""
    old = item.record
    manifest = merged(
        msgspec.json.decode(item.json), msgspec.json.decode(_encode(patch)), strategic=strategic
    )
    manifest["metadata"]["resourceVersion"] = str(version)
    if kind is PODS:
        manifest["spec"] |= {"nodeName": old.node_name, "schedulerName": old.scheduler_name}
        manifest["spec"] |= {} if old.may_preempt else {"preemptionPolicy": "Never"}
    json = _encode(without_nulls(manifest))
    return Item(kind.decode(json), json, item.position, item.served)
