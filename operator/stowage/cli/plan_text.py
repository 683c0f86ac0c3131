"""A plan for a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from stowage.cli.plan_summary import PlanSummary, Section
from stowage.cli.terminal import table, text
from stowage.offline.savings import Savings

_ROWS_SHOWN = 15


def render(savings: Savings, show_all: bool) -> Iterator[RenderableType]:
    summary = PlanSummary(savings, all_names=show_all)
    yield text(summary.headline(), "bold")
    yield from map(text, summary.facts())
    for section in summary.sections():
        yield from ("", text(section.title, "bold"))
        yield from _rows(section, len(section.rows) if show_all else _ROWS_SHOWN)
    yield ""
    yield from map(text, summary.notes())


def _rows(section: Section, shown: int) -> Iterator[RenderableType]:
    left = [index for index in range(len(section.headers)) if index not in section.figures]
    yield table(section.headers, ([*map(text, row)] for row in section.rows[:shown]), left=left)
    if len(section.rows) > shown:
        yield text(f"  and {len(section.rows) - shown:,} more, which --all and -o json list", "dim")
