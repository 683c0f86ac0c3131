"""A web page with pictures of the nodes. It needs no script and fetches nothing."""

from itertools import groupby
from typing import NamedTuple

import jinja2
import numpy as np

from stowage.cli.simulate_summary import amount
from stowage.offline.documents import printable
from stowage.offline.simulation.figures import BASIC, Columns, Figures
from stowage.offline.words import counted

_MAX_BARS = 4
_TILE_SIZES = ((40, 56), (150, 36), (600, 22), (2500, 14))
"""Up to so many nodes, a tile is so many pixels high."""


class Tile(NamedTuple):
    in_use: bool
    fills: list[int | None]
    """Percent requested of each resource, or `None` where the node has none of it."""
    caption: str


class Skyline(NamedTuple):
    """One resource over the nodes that have it, from the fullest to the emptiest."""

    nodes: int
    path: str
    """An SVG outline, one unit wide for each node and 100 high."""


class Picture(NamedTuple):
    label: str
    nodes_used: int
    skylines: list[Skyline]
    tiles: list[Tile]


def render(template: str, columns: list[tuple[str, Figures]], problems: list[str], **values: object) -> str:
    """`columns` are the states of the cluster to draw, each with its heading."""
    first = columns[0][1]
    requested = (name for name in first.resources if any(it.resources[name].requested for _, it in columns))
    resources = list(dict.fromkeys((*BASIC, *requested)))[:_MAX_BARS]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stowage.cli"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        problems=problems,
        resources=resources,
        pictures=[_picture(label, figures, resources) for label, figures in columns],
        tile=next((size for most, size in _TILE_SIZES if len(first.nodes) <= most), 9),
        **values,
    )


def _picture(label: str, figures: Figures, resources: list[str]) -> Picture:
    fills = [_fills(figures.columns[name]) for name in resources]
    tiles = [
        Tile(
            bool(figures.in_use[index]), [each[index] for each in fills], _caption(figures, index, resources)
        )
        for index in range(len(figures.nodes))
    ]
    return Picture(label, figures.nodes_used, list(map(_skyline, fills)), sorted(tiles, key=_tile_order))


def _fills(columns: Columns) -> list[int | None]:
    percents = (100 * columns.requested / np.maximum(columns.allocatable, 1)).clip(0, 100).round()
    return [
        int(each) if offered > 0 else None
        for each, offered in zip(percents, columns.allocatable, strict=True)
    ]


def _skyline(fills: list[int | None]) -> Skyline:
    heights = sorted((fill for fill in fills if fill is not None), reverse=True)
    steps = "".join(f"V{100 - height}h{len(list(run))}" for height, run in groupby(heights))
    return Skyline(len(heights), f"M0 100{steps}V100z")


def _tile_order(tile: Tile) -> tuple[object, ...]:
    """Nodes in use first, those with the same resources together, and the fullest of them first."""
    scarcest_first = (*tile.fills[len(BASIC) :], *tile.fills[: len(BASIC)])
    return not tile.in_use, [fill is None for fill in tile.fills], [-(fill or 0) for fill in scarcest_first]


def _caption(figures: Figures, index: int, resources: list[str]) -> str:
    lines = [f"{figures.nodes[index]}: {counted(figures.pods[index], 'pod')}"]
    for name in resources:
        offered, taken, stranded = (amount(name, column[index]) for column in figures.columns[name])
        if figures.columns[name].allocatable[index]:
            lines.append(
                f"{name} {taken} of {offered}" + f", {stranded} stranded" * (stranded != amount(name, 0))
            )
    return "\n".join(map(printable, lines))
