"""The `consolidation` of a SchedulingPolicy, and what its status says of that."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field

from stowage.model.durations import Duration, seconds
from stowage.model.policy_placement import CheckedLabelRequirement, LabelValue
from stowage.model.schema import WHOLE, Flag, Model, Positive, Rule, Weight, matching
from stowage.model.selectors import EVERYTHING, Expression, Selector, equal_to, requirement

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
TimeOfDay = Annotated[
    str, Field(max_length=5), matching("([01][0-9]|2[0-3]):[0-5][0-9]", "must be a time such as 06:30")
]
TimeZone = Annotated[
    str,
    Field(max_length=64),
    # CEL can only look a zone up, which fails for an unknown one. It also takes offsets and `Local`.
    Rule(
        "must be UTC or a time zone such as Europe/Berlin",
        "(self == 'UTC' || self.matches('^[A-Z][A-Za-z]+/'))"
        " && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
        lambda self: self == "UTC" or ("/" in self and self in available_timezones()),
    ),
]


class Window(Model):
    days: Annotated[list[Day], Field(min_length=1, max_length=7)] | None = Field(
        default=None, description="The days on which the window opens. Unset: every day."
    )
    start: TimeOfDay = Field(description="When the window opens.")
    end: TimeOfDay = Field(description="When it closes. If this is not after start, it is on the next day.")
    time_zone: TimeZone | None = Field(default=None, description="Whose clock counts. Unset: UTC.")

    def is_open(self, moment: datetime) -> bool:
        local = moment.astimezone(ZoneInfo(self.time_zone)) if self.time_zone else moment
        time, overnight = f"{local:%H:%M}", self.end <= self.start
        if time >= self.start and (overnight or time < self.end):
            return self._opens_on(local)
        return overnight and time < self.end and self._opens_on(local - timedelta(days=1))

    def _opens_on(self, day: datetime) -> bool:
        return self.days is None or get_args(Day)[day.weekday()] in self.days


class NodeLabelSelector(Model):
    match_labels: Annotated[dict[str, LabelValue], Field(max_length=32)] | None = Field(
        default=None, description="Labels that the node must have."
    )
    match_expressions: Annotated[list[CheckedLabelRequirement], Field(max_length=32)] | None = Field(
        default=None, description="Requirements on the node's labels. All must hold."
    )

    def selector(self) -> Selector:
        stated = (
            Expression(it.key, it.operator, tuple(it.values or ())) for it in self.match_expressions or ()
        )
        requirements = frozenset(requirement(each, ordered=True) for each in stated)
        return equal_to(self.match_labels or {}) & Selector(requirements)


class Consolidation(Model):
    enabled: Flag | None = Field(
        default=None, description="Whether this policy's pods are moved to free up nodes. Unset: false."
    )
    dry_run: Flag | None = Field(
        default=None,
        description="Say in Events and in the status which nodes would be emptied, and move nothing."
        " Unset: false.",
    )
    consolidate_after: Duration | None = Field(
        default=None, description="How long a node must have been worth emptying. Unset: 10m."
    )
    max_nodes_percent: Weight | None = Field(
        default=None,
        description="The share of the selected nodes that may be being emptied at once."
        " One node always may. Unset: 10.",
    )
    max_nodes: Positive | None = Field(
        default=None, description="The most nodes that may be being emptied at once. Unset: no further limit."
    )
    headroom_percent: Annotated[int, Field(strict=True, ge=0, le=90), WHOLE] | None = Field(
        default=None,
        description="The share of the CPUs, memory and GPUs of the nodes in use that must stay free."
        " Unset: 0.",
    )
    node_selector: NodeLabelSelector | None = Field(
        default=None, description="The nodes that may be emptied. Any node may receive pods. Unset: all."
    )
    windows: Annotated[list[Window], Field(min_length=1, max_length=32)] | None = Field(
        default=None, description="When the emptying of a node may begin. Unset: at any time."
    )

    @property
    def moves_pods(self) -> bool:
        return bool(self.enabled and not self.dry_run)

    @property
    def seconds_before_emptying(self) -> int:
        return seconds(self.consolidate_after or "10m")

    def selector(self) -> Selector:
        """Selects the nodes that may be emptied."""
        return self.node_selector.selector() if self.node_selector else EVERYTHING

    def most_at_once(self, selected_nodes: int) -> int:
        share = max(selected_nodes * (self.max_nodes_percent or 10) // 100, 1)
        return min(share, self.max_nodes or share)

    def is_open(self, moment: datetime) -> bool:
        """`moment` is in UTC."""
        return self.windows is None or any(window.is_open(moment) for window in self.windows)


class Totals(Model):
    nodes: int = Field(description="Nodes emptied.")
    moves: int = Field(description="Pods moved.")
    hourly_saving: float = Field(description="What that saves for an hour, once the nodes are removed.")

    def __add__(self, other: "Totals") -> "Totals":
        saving = round(self.hourly_saving + other.hourly_saving, 4)
        return Totals(nodes=self.nodes + other.nodes, moves=self.moves + other.moves, hourly_saving=saving)


class BlockerStatus(Model):
    reason: str = Field(description="The kind of blocker, in one word.")
    message: str = Field(description="The object that keeps nodes in use, and why.")
    nodes: int = Field(description="How many nodes it keeps.")
    hourly_cost: float = Field(description="What those nodes cost for an hour.")


State = Literal["Off", "DryRun", "Planning", "Waiting", "Moving", "Settled", "Forbidden"]


class ConsolidationStatus(Model):
    state: State = Field(description="What consolidation is doing.")
    message: str = Field(description="The same, for a person.")
    emptying: list[str] = Field(description="The nodes that are being emptied now, at most 20.")
    next: list[str] = Field(description="The nodes that the plan empties next, at most 20.")
    freed: Totals = Field(description="What has been done since the policy was created.")
    possible: Totals = Field(description="What could still be done, also while consolidation is off.")
    blockers: list[BlockerStatus] = Field(description="The ten objects that keep the dearest nodes in use.")
