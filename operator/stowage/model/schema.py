"""What the policy is built from, so that pydantic and the API server refuse alike, in the same words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from stowage.model.names import DNS_SUBDOMAIN, NAME_PART


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )

    def as_json(self) -> dict[str, Any]:
        """As it is written in a manifest."""
        return self.model_dump(by_alias=True, exclude_none=True)


@dataclass(frozen=True)
class Rule:
    """An annotation that states one condition twice: in CEL for the CRD, and in Python for pydantic."""

    message: str
    cel: str
    holds: Callable[[Any], object]

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise PydanticCustomError("rule", self.message)
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(source))

    def __get_pydantic_json_schema__(
        self, core: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core)
        rules = [*schema.get("x-kubernetes-validations", ()), {"rule": self.cel, "message": self.message}]
        return {**schema, "x-kubernetes-validations": rules}


def matching(pattern: str, message: str) -> Rule:
    return Rule(message, f"self.matches(r'^{pattern}$')", lambda text: re.fullmatch(pattern, text))


def problems(error: ValidationError, under: str = "") -> list[str]:
    """Each of pydantic's findings as `spec.field[0].name: cause`."""
    found = []
    for finding in error.errors():
        path = under + "".join(
            f"[{part}]" if isinstance(part, int) else f".{part}" for part in finding["loc"]
        )
        cause = _CAUSES.get(finding["type"], finding["msg"].removeprefix("Input "))
        if finding["type"] not in _CAUSES and isinstance(finding["input"], str | int | float):
            cause += f" (found {finding['input']!r:.80})"
        found.append(f"{path.removeprefix('.')}: {cause}" if path else cause)
    return found


_CAUSES = {"extra_forbidden": "unknown field", "missing": "required", "model_type": "should be an object"}


class _Whole:
    """Take 5 and 5.0, and refuse "5" and true, as the API server does."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: int(value) if isinstance(value, float) and value.is_integer() else value,
            handler(source),
        )


WHOLE = _Whole()
INT32_MAX = 2**31 - 1

Flag = Annotated[bool, Field(strict=True)]
Percent = Annotated[int, Field(strict=True, ge=0, le=100), WHOLE]
Weight = Annotated[int, Field(strict=True, ge=1, le=100), WHOLE]
Positive = Annotated[int, Field(strict=True, ge=1, le=INT32_MAX), WHOLE]
QualifiedName = Annotated[
    str,
    Field(max_length=317),
    matching(f"({DNS_SUBDOMAIN}/)?{NAME_PART}", "must be a name such as cpu or example.com/name"),
]
