"""What the planner is asked, and what it answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from stowage.model.cost import PriceList
from stowage.model.node import Node
from stowage.model.pod import Pod
from stowage.model.policy import PolicySpec


class Method(StrEnum):
    SURGE = "surge"
    """The replacement is Ready before the old pod is evicted."""
    EVICT = "evict"
    """The old pod is evicted first, while another replica is Ready."""


class Move(msgspec.Struct, frozen=True, gc=False):
    """A plan may have tens of thousands, which the garbage collector need not walk."""

    pod: Pod
    source: str
    target: str
    method: Method


class Drain(NamedTuple):
    """The moves that empty one node, in the order in which they must be made."""

    node: str
    saving: float
    """For an hour: the node's cost, less that of the nodes in `starts`. It is always above zero."""
    moves: tuple[Move, ...]
    starts: tuple[str, ...] = ()
    """The empty nodes that these moves put into use."""


class Blocker(NamedTuple):
    """Why a pod or a node stays."""

    reason: str
    """A word for the kind of blocker, such as `budget`. docs/plan.md lists them."""
    subject: str
    """The object to look at, such as `PodDisruptionBudget shop/db`. Empty if no one object is the cause."""
    message: str
    """What is the matter, as words that follow the subject or, without one, the node's name."""

    def sentence(self, node: str = "The node") -> str:
        return f"{self.subject or node} {self.message}."


class RankedBlocker(NamedTuple):
    blocker: Blocker
    nodes: list[str]
    hourly: float
    """What those nodes cost."""


def _always(_: object) -> bool:
    return True


class Options(msgspec.Struct, frozen=True):
    policies: Mapping[str, PolicySpec]
    """By scheduler name. A pod that names any other scheduler stays."""
    prices: PriceList = msgspec.field(default_factory=PriceList)
    headroom: float = 0.0
    """The share of the CPUs, memory and GPUs of the nodes in use that must stay free."""
    may_empty: Callable[[Node], bool] = _always
    may_receive: Callable[[Node], bool] = _always
    may_move: Callable[[Pod], bool] = _always
    objection: Callable[[Pod], Blocker | None] = lambda pod: None
    """Why a pod that could move is to stay all the same, such as that it has only just been moved."""
    max_nodes: int | None = None
    """The most nodes to empty."""
    under_way: Sequence[Move] = ()
    """Moves of an earlier plan that are not finished. They are taken as made, and their targets stay."""


class Plan(msgspec.Struct, frozen=True):
    """No pod moves twice, and no node that receives a pod is emptied. Any first few drains are a plan too."""

    drains: list[Drain]
    blocked: dict[str, list[Blocker]]
    """For each node in use that stays, why."""
    hourly: dict[str, float]
    """What each node costs."""
    cost: float
    """What the nodes that are in use today cost for an hour."""
    pending_on_freed: dict[str, str] = msgspec.field(default_factory=dict)
    """The pending pods that would take a freed node, each with that node, which is then not removed."""

    @property
    def saving(self) -> float:
        return sum(drain.saving for drain in self.drains)

    @property
    def moves(self) -> list[Move]:
        return [move for drain in self.drains for move in drain.moves]

    def ranked_blockers(self) -> list[RankedBlocker]:
        """The blockers that name an object, dearest first. A node with several counts for each of them."""
        held: dict[tuple[str, str], tuple[Blocker, list[str]]] = {}
        for node, blockers in self.blocked.items():
            for each in blockers:
                if each.subject:
                    held.setdefault((each.reason, each.subject), (each, []))[1].append(node)
        ranked = (RankedBlocker(each, nodes, self.cost_of(nodes)) for each, nodes in held.values())
        return sorted(ranked, key=lambda each: (-each.hourly, each.blocker))

    def cost_of(self, nodes: Iterable[str]) -> float:
        return sum(self.hourly[node] for node in nodes)
