"""A price file: the `prices` list of a SchedulingPolicy, on its own or under the key `prices`."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from pydantic import ValidationError

from stowage.model.policy import PolicySpec
from stowage.model.policy_prices import Price
from stowage.model.schema import problems
from stowage.offline import documents
from stowage.offline.documents import InputError

_EXPECTED = "expected a list of prices, each with instanceType and hourly"


def all_prices(specs: list[PolicySpec], from_file: list[Price]) -> list[Price]:
    """One list for a whole report. The file wins over the policies, and a later policy over an earlier."""
    return [*(price for spec in specs for price in spec.prices or ()), *from_file]


def read_prices(path: str) -> list[Price]:
    source = documents.source_name(path)
    prices: dict[tuple[str, str | None], Price] = {}
    for index, entry in enumerate(_entries(path)):
        try:
            price = Price.model_validate(_respelt(entry), by_alias=True, by_name=False)
        except ValidationError as error:
            lines = problems(error, under=f"prices[{index}]")
            raise InputError("\n".join(f"{source}: {line}" for line in lines)) from None
        earlier = prices.setdefault((price.instance_type, price.capacity_type), price)
        if earlier != price:
            both = f"{earlier.hourly:g} and {price.hourly:g}"
            raise InputError(f"{source}: prices[{index}]: {price.instance_type} has two prices, {both}")
    if not prices:
        raise InputError(f"{source}: holds no prices; {_EXPECTED}")
    return list(prices.values())


def _entries(path: str) -> Iterator[object]:
    for raw in documents.read_values(path):
        try:
            value = msgspec.json.decode(raw)
        except msgspec.DecodeError as error:
            raise InputError(f"{documents.source_name(path)}: {error}") from None
        if isinstance(value, dict) and "kind" in value:
            raise InputError(f"{documents.source_name(path)}: {_EXPECTED}. Give a policy with --policy")
        if isinstance(value, dict) and "prices" in value:
            value = value["prices"]
        if not isinstance(value, list | None):
            raise InputError(f"{documents.source_name(path)}: {_EXPECTED}")
        yield from value or ()


def _respelt(entry: object) -> object:
    """Clouds write amounts as strings, and capacity types as `ON_DEMAND`. All else is left to be refused."""
    if isinstance(entry, dict):
        if isinstance(bought := entry.get("capacityType"), str):
            entry["capacityType"] = bought.lower().replace("_", "-")
        if isinstance(hourly := entry.get("hourly"), str):
            with suppress(ValueError):
                entry["hourly"] = float(hourly)
    return entry
