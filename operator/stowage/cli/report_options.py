"""The options that `plan` and `simulate` share."""

from pathlib import Path

import click

from stowage.model.selectors import BadSelector, Selector
from stowage.offline.documents import printable
from stowage.offline.selector_text import parse_selector


def selector_of(context: click.Context, option: click.Parameter, text: str | None) -> Selector:
    """A callback for an option in kubectl's syntax for labels. Left out, it selects everything."""
    try:
        return parse_selector(text or "")
    except BadSelector as error:
        raise click.BadParameter(printable(str(error))) from None


def _in_a_folder(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {printable(str(path.parent))}")
    return path


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_a_folder,
    help="Also write a self-contained page with a picture of the nodes.",
)
prices_option = click.option(
    "--prices",
    "prices_file",
    metavar="FILE",
    help="Hourly prices by instance type and capacity type. Without one, a node's cost is an estimate.",
)


def write_page(path: Path, html: str) -> None:
    try:
        path.write_text(html, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(printable(f"{path}: {error.strerror}")) from None
