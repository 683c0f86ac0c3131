"""Lengths of time in a policy, written as in Kubernetes' own objects: `90s`, `10m`, `1h30m`."""

import re
from typing import Annotated

from pydantic import Field

from stowage.model.schema import matching

_SECONDS = {"h": 3600, "m": 60, "s": 1}

Duration = Annotated[
    str, Field(max_length=24), matching("([0-9]{1,6}[hms])+", "must be a duration such as 0s, 10m or 1h30m")
]


def seconds(duration: str) -> int:
    return sum(int(number) * _SECONDS[unit] for number, unit in re.findall("([0-9]+)([hms])", duration))
