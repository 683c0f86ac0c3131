"""Progress of a long command, on standard error: a bar on a terminal, and a few lines in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_PERCENT_A_LINE = 25


@contextmanager
def shown(label: str, *, wanted: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done, from 0 to 1."""
    on_terminal, done = sys.stderr.isatty(), 0
    with click.progressbar(
        length=100, label=label, file=sys.stderr, hidden=not (wanted and on_terminal)
    ) as bar:

        def advance(share: float) -> None:
            nonlocal done
            if (percent := int(100 * share)) > done:
                if wanted and not on_terminal and percent // _PERCENT_A_LINE > done // _PERCENT_A_LINE:
                    click.echo(f"{label}: {percent}%", err=True)
                bar.update(percent - done)
                done = percent

        yield advance
        advance(1)
