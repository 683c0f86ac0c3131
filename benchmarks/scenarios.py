"""What happens to a mixed cluster in the packing benchmarks, whether it is modelled or live."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from benchmarks import saving
from testbed.client import Object

WAVE = 6
"""How many Deployments change at one time. Each wave is waited for."""


class Edit(NamedTuple):
    deployment: str
    replicas: int
    new_template: bool


Waves = Iterator[list[Edit]]


def _sizes(objects: list[Object]) -> dict[str, int]:
    """The replicas of each Deployment whose pods may move."""
    fixed = {pod["metadata"]["labels"]["app"] for pod in saving.immovable(objects)}
    sizes = {
        each["metadata"]["name"]: each["spec"]["replicas"] for each in saving.of_kind(objects, "Deployment")
    }
    return {name: replicas for name, replicas in sizes.items() if name not in fixed}


def _in_waves(edits: list[Edit], lots: Random) -> Waves:
    shuffled = lots.sample(edits, len(edits))
    for start in range(0, len(shuffled), WAVE):
        yield shuffled[start : start + WAVE]


def rollout(objects: list[Object], lots: Random) -> Waves:
    """Every Deployment is rolled out once."""
    return _in_waves([Edit(name, replicas, True) for name, replicas in _sizes(objects).items()], lots)


def half(objects: list[Object], lots: Random) -> Waves:
    """Only every second Deployment is rolled out."""
    return _in_waves([Edit(name, replicas, True) for name, replicas in _sizes(objects).items()][::2], lots)


def peak(objects: list[Object], lots: Random) -> Waves:
    """Each Deployment of more than three replicas grows by half, and then they all shrink again."""
    sizes = {name: replicas for name, replicas in _sizes(objects).items() if replicas > 3}
    yield from _in_waves([Edit(name, replicas * 3 // 2, False) for name, replicas in sizes.items()], lots)
    yield [Edit(name, replicas, False) for name, replicas in sizes.items()]


Step = Callable[[list[Object], Random], Waves]
STEPS: dict[str, Step] = {"rollout": rollout, "half": half, "peak": peak}
