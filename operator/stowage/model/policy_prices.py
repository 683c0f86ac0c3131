"""The `prices` of a SchedulingPolicy. A price file holds the same list."""

from typing import Annotated, Literal

from pydantic import Field

from stowage.model.names import NAME_PART
from stowage.model.schema import Model, Rule, matching


class Price(Model):
    instance_type: Annotated[
        str, Field(max_length=63), matching(NAME_PART, "must be a label value, such as m7i.4xlarge")
    ] = Field(description="The value of the node's node.kubernetes.io/instance-type label.")
    capacity_type: Literal["on-demand", "spot", "reserved"] | None = Field(
        default=None,
        description="How the node is bought. Unset: every capacity type that has no entry of its own.",
    )
    hourly: Annotated[float, Field(strict=True, ge=0, le=1_000_000_000, allow_inf_nan=False)] = Field(
        description="What one such node costs for an hour. Use one currency throughout."
    )


# The rule compares every pair, and the API server's budget for a rule's cost sets the limit on the length.
Prices = Annotated[
    list[Price],
    Field(max_length=256),
    Rule(
        "each pair of instanceType and capacityType may appear once",
        "self.all(a, self.exists_one(b, a.instanceType == b.instanceType"
        " && has(a.capacityType) == has(b.capacityType)"
        " && (!has(a.capacityType) || a.capacityType == b.capacityType)))",
        lambda self: len({(price.instance_type, price.capacity_type) for price in self}) == len(self),
    ),
]
