"""The parts of a policy that are shaped like a pod's own fields: node affinity and spreading constraints."""

import re
from typing import Annotated, Literal

from pydantic import Field

from stowage.model.names import NAME_PART
from stowage.model.schema import Model, Positive, QualifiedName, Rule, Weight

LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({NAME_PART})?$")]


class LabelRequirement(Model):
    key: QualifiedName = Field(description="The node label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = Field(
        description="How the label is compared with the values."
    )
    values: Annotated[list[LabelValue], Field(max_length=1000)] | None = Field(
        default=None, description="The values to compare with."
    )


CheckedLabelRequirement = Annotated[
    LabelRequirement,
    Rule(
        "In and NotIn need at least one value",
        "!(self.operator in ['In', 'NotIn']) || (has(self.values) && size(self.values) > 0)",
        lambda self: self.operator not in ("In", "NotIn") or self.values,
    ),
    Rule(
        "Exists and DoesNotExist take no values",
        "!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || size(self.values) == 0",
        lambda self: self.operator not in ("Exists", "DoesNotExist") or not self.values,
    ),
    Rule(
        "Gt and Lt need one value, a whole number",
        "!(self.operator in ['Gt', 'Lt'])"
        " || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))",
        lambda self: (
            self.operator not in ("Gt", "Lt") or re.fullmatch("[0-9]{1,18}", ",".join(self.values or ()))
        ),
    ),
]


class FieldRequirement(Model):
    key: Literal["metadata.name"] = Field(description="The node field.")
    operator: Literal["In", "NotIn"] = Field(description="How the field is compared with the value.")
    values: list[Annotated[str, Field(max_length=253)]] = Field(
        min_length=1, max_length=1, description="One node name."
    )


class NodeSelectorTerm(Model):
    match_expressions: Annotated[list[CheckedLabelRequirement], Field(max_length=32)] | None = Field(
        default=None, description="Requirements on the node's labels. All must hold."
    )
    match_fields: Annotated[list[FieldRequirement], Field(max_length=32)] | None = Field(
        default=None, description="Requirements on the node's name. All must hold."
    )


class NodeSelector(Model):
    node_selector_terms: list[NodeSelectorTerm] = Field(
        min_length=1, max_length=32, description="A node must match at least one term."
    )


class PreferredTerm(Model):
    weight: Weight = Field(description="What a matching node gains.")
    preference: NodeSelectorTerm = Field(description="The nodes to prefer.")


class NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = Field(
        default=None, description="The only nodes that this policy's pods may use."
    )
    preferred_during_scheduling_ignored_during_execution: (
        Annotated[list[PreferredTerm], Field(max_length=32)] | None
    ) = Field(default=None, description="Nodes to prefer, scored together with the pod's own preferences.")


class SpreadConstraint(Model):
    max_skew: Positive = Field(description="How far the counts of pods in two domains may differ.")
    topology_key: QualifiedName = Field(description="The node label whose values are the domains.")
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = Field(
        description="Whether the constraint refuses nodes or only scores them."
    )
    min_domains: Positive | None = Field(
        default=None, description="With fewer eligible domains than this, the emptiest counts as 0. Unset: 1."
    )
    node_affinity_policy: Literal["Honor", "Ignore"] | None = Field(
        default=None, description="Whether only nodes that match the pod's node affinity count. Unset: Honor."
    )
    node_taints_policy: Literal["Honor", "Ignore"] | None = Field(
        default=None, description="Whether only nodes whose taints the pod tolerates count. Unset: Ignore."
    )


SpreadConstraints = Annotated[
    list[SpreadConstraint],
    Field(max_length=16),
    Rule(
        "each pair of topologyKey and whenUnsatisfiable may appear once",
        "self.all(a, self.exists_one(b,"
        " a.topologyKey == b.topologyKey && a.whenUnsatisfiable == b.whenUnsatisfiable))",
        lambda self: len({(c.topology_key, c.when_unsatisfiable) for c in self}) == len(self),
    ),
]


class DefaultSpreading(Model):
    type: Literal["System", "List"] = Field(
        description="System is kube-scheduler's soft spreading over hosts (skew 3) and zones (skew 5)."
        " List uses the constraints; with none, nothing is spread."
    )
    constraints: SpreadConstraints | None = Field(
        default=None,
        description="As in a pod, without a selector: that comes from the pod's Services and controller.",
    )


CheckedDefaultSpreading = Annotated[
    DefaultSpreading,
    Rule(
        "constraints need type List",
        "self.type == 'List' || !has(self.constraints) || size(self.constraints) == 0",
        lambda self: self.type == "List" or not self.constraints,
    ),
]
