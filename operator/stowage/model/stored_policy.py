"""A SchedulingPolicy as the cluster holds it, which may be one that this release cannot apply."""

import msgspec
from pydantic import ValidationError

from stowage.model.meta import Kind, Object, Record
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.policy import API_VERSION, KIND, PLURAL, PolicySpec
from stowage.model.schema import problems


class Policy(Record, frozen=True):
    spec: PolicySpec | None
    """`None` if the policy cannot be applied; `problem` then says why."""
    uid: str = ""
    generation: int = 0
    problem: str = ""


class _PolicyObject(Object, frozen=True):
    spec: dict[str, object] = msgspec.field(default_factory=dict)


def _read(wire: _PolicyObject) -> Policy:
    meta, spec, problem = wire.metadata, None, ""
    if meta.name == CLUSTER_SCHEDULER:
        problem = f"the name {CLUSTER_SCHEDULER} belongs to the cluster's own scheduler"
    else:
        try:
            spec = PolicySpec.model_validate(wire.spec)
        except ValidationError as error:
            problem = "; ".join(problems(error, "spec"))
    return Policy(meta.name, spec, meta.uid, meta.generation, problem)


POLICIES = Kind(KIND, API_VERSION, PLURAL, False, _PolicyObject, _read, optional=True)
