"""The holds that are wanted on each node, as far as the filters need to know them.

`engine/sharing/holds.py` turns them into taints. A hold binds our own pods from the moment that it is put
here.
"""

from collections.abc import Callable
from typing import NamedTuple

from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.state.changes import Change
from stowage.state.feed import Feed
from stowage.state.grouping import ungroup
from stowage.state.nodes import Nodes

Admits = Callable[[Pod], bool]


class Hold(NamedTuple):
    purpose: Purpose
    priority: int = 0
    """That of the pods which the node is held for."""
    admits: Admits | None = None
    """Which of our own pods may still land there, if not all. A gang's nodes should share one function."""
    only_against_rivals: bool = False
    """The node is tainted only while other schedulers' pods wait for it, and none has a higher priority."""
    is_limited: bool = True
    """A hold for a waiting pod counts against the limit of a quarter of the nodes, and may be queued."""

    @property
    def is_on_demand(self) -> bool:
        return self.only_against_rivals or self.purpose is Purpose.WAITING_GANG


class HeldNodes:
    def __init__(self, nodes: Nodes, feed: Feed) -> None:
        self._nodes, self._feed = nodes, feed
        self.by_node: dict[str, dict[str, Hold]] = {}
        """By the node's name, and then by the hold's owner."""
        self.emptying: set[str] = set()
        """The nodes that a hold or our taint says are being emptied. `explain` knows only of the taint."""
        self.reserved: dict[Admits, set[str]] = {}
        """The nodes that admit only some of our pods, by the test that they must pass."""
        feed.node_changed.follow(self._node_changed)

    def get(self, node: str, owner: str) -> Hold | None:
        holds = self.by_node.get(node)
        return holds.get(owner) if holds else None

    def put(self, node: str, owner: str, hold: Hold) -> None:
        self.release(node, owner)
        self.by_node.setdefault(node, {})[owner] = hold
        self._note_emptying(node)
        if hold.admits:
            self.reserved.setdefault(hold.admits, set()).add(node)
            self._feed.note(Change.NODE)

    def release(self, node: str, owner: str) -> None:
        hold = self.get(node, owner)
        if hold is None:
            return
        others = self.by_node[node]
        ungroup(self.by_node, node, owner)
        self._note_emptying(node)
        if hold.admits and all(other.admits != hold.admits for other in others.values()):
            ungroup(self.reserved, hold.admits, node)
            self._feed.note(Change.NODE)

    def _node_changed(self, name: str) -> None:
        node = self._nodes.get(name)
        if name in self.emptying or (node and node.stated_taints):
            self._note_emptying(name)

    def _note_emptying(self, name: str) -> None:
        node = self._nodes.get(name)
        purposes = [node and node.hold, *(hold.purpose for hold in self.by_node.get(name, {}).values())]
        if (Purpose.EMPTYING in purposes) != (name in self.emptying):
            self.emptying ^= {name}
            self._feed.note(Change.NODE)
