"""The options, loading and error reporting that `explain` and `simulate` share."""

import gc
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import click

from stowage.cli.messages import show_notes
from stowage.offline import documents, gaps
from stowage.offline.documents import STDIN, Document, InputError
from stowage.offline.files import SAVE_OBJECTS
from stowage.offline.inventory import Inventory, Observed
from stowage.offline.words import counted

F = TypeVar("F", bound=Callable[..., None])
_PROBLEMS_SHOWN = 20

_RECURSIVE = "stowage.recursive"

_OPTIONS = (
    click.option(
        "-f",
        "--filename",
        "files",
        metavar="FILE",
        multiple=True,
        help="Read this JSON or YAML file, directory or gzipped file, or standard input for -, instead of the"
        " cluster. Repeatable.",
    ),
    click.option(
        "-R",
        "--recursive",
        is_flag=True,
        expose_value=False,
        callback=lambda context, _, value: context.meta.update({_RECURSIVE: value}),
        help="Also read the subdirectories of a directory given with -f.",
    ),
    click.option("--live", is_flag=True, help="Read the cluster as well, and add the files to it."),
    click.option("--kubeconfig", metavar="FILE", help="The kubeconfig, instead of KUBECONFIG's."),
    click.option("--context", metavar="NAME", help="The kubeconfig context, instead of the current one."),
    click.option(
        "-o",
        "--output",
        type=click.Choice(["text", "json"]),
        default="text",
        show_default=True,
        help="The format.",
    ),
)


def input_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class Sources(NamedTuple):
    files: Sequence[str]
    live: bool
    kubeconfig: str | None
    context: str | None

    def check(self, policy_files: Sequence[str]) -> None:
        if [*self.files, *policy_files].count(STDIN) > 1:
            raise click.UsageError("Standard input (-) can be read only once.")
        if self.files and not self.live and (self.kubeconfig or self.context):
            raise click.UsageError("With -f the cluster is not read. Add --live to read both.")

    def load(self, namespace: str | None = None, *, observing: bool = False) -> tuple[Inventory, str]:
        """The objects, and the namespace that a name without one is in. For `observing`, see `Observed`."""
        listed: Iterable[Document] = ()
        default, kubectl, observed = "default", ["kubectl"], Observed()
        if self.live or not self.files:
            # Imported here because the Kubernetes client takes longer to load than most files do.
            from stowage.offline.live import list_cluster

            listed, default, notes, kubectl, observed = list_cluster(
                self.kubeconfig, self.context, observing=observing
            )
            show_notes(notes)
        gc.disable()  # Loading makes no cycles, and collections would walk all that it has made so far.
        try:
            skipped: list[InputError] = []
            read = [document for path in self.files for document in _read(path, skipped)]
            inventory = Inventory(chain(listed, read), namespace or default)
            inventory.problems[:0] = map(str, skipped)
            inventory.kubectl, inventory.observed = kubectl, observed
        finally:
            gc.freeze()
            gc.enable()
        show_notes(inventory.notes)
        if self.files and not self.live:
            if not any(inventory.items.values()) and not inventory.unreadable:
                raise _nothing_to_read(read, inventory.problems)
            show_notes(gaps.of_files(inventory))
        return inventory, namespace or default


def _read(path: str, skipped: list[InputError]) -> list[Document]:
    recursive = click.get_current_context().meta.get(_RECURSIVE, False)
    found = documents.read(path, skipped.append, lambda note: show_notes([note]), recursive)
    if not found:
        show_notes([f"{documents.source_name(path)} holds no objects."])
    return found


def _nothing_to_read(read: list[Document], problems: list[str]) -> InputError:
    kinds = sorted({document.kind for document in read})[:_PROBLEMS_SHOWN]
    only = f", only objects of kind {', '.join(kinds)}" if kinds and not problems else ""
    cause = f"the input holds no nodes, pods or workloads that can be read{only}. {SAVE_OBJECTS}"
    return InputError("\n".join([cause, *problems[:_PROBLEMS_SHOWN]]))


def fail_on_problems(inventory: Inventory) -> None:
    """Called after the result, which then stands only for the objects that could be read."""
    problems = inventory.problems
    if problems:
        lines = problems[:_PROBLEMS_SHOWN]
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines):,} more, which -o json lists")
        objects = counted(len(problems), "object")
        raise click.ClickException(
            "\n".join([f"the result leaves out {objects} that cannot be used:", *lines])
        )
