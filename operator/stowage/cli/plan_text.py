"""A plan for a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from stowage.cli.plan_summary import PlanSummary, Section
from stowage.cli.terminal import table, text
from stowage.offline.documents import printable
from stowage.offline.savings import Savings

_LONGEST_TABLE = 500
"""Rows. Rich takes a millisecond to lay out each, so longer ones are plain lines."""


def render(savings: Savings, show_all: bool) -> Iterator[RenderableType]:
    summary = PlanSummary(savings, all_names=show_all)
    yield text(summary.headline(), "bold")
    yield from map(text, summary.facts())
    for section in summary.sections():
        yield from ("", text(section.title, "bold"))
        yield from _rows(section, len(section.rows) if show_all else section.brief)
    yield ""
    yield from map(text, summary.notes())


def _rows(section: Section, shown: int) -> Iterator[RenderableType]:
    left = [index for index in range(len(section.headers)) if index not in section.figures]
    rows = section.rows[:shown]
    if len(rows) <= _LONGEST_TABLE:
        yield table(section.headers, ([*map(_cell, row)] for row in rows), left=left)
    else:
        lines = ("  " + "  ".join(map(printable, row)) + "\n" for row in (section.headers, *rows))
        yield Segments(map(Segment, lines))
    if len(section.rows) > shown:
        yield text(f"  and {len(section.rows) - shown:,} more, which --all and -o json list", "dim")


def _cell(words: str) -> Text:
    """Each name of a list by itself, since `text` cuts what is too long to be one name."""
    return Text(", ").join(map(text, words.split(", ")))
