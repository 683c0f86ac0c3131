"""Write docs/commands.md from the commands' own help: `python -m tools.command_reference`."""

import inspect
from pathlib import Path

import click

from stowage.cli.main import main
from stowage.offline import documents, files, yaml_text
from tools.markdown import table

PATH = Path(__file__).parents[1] / "docs" / "commands.md"

INTRODUCTION = """\
<!-- Generated from operator/stowage/cli by `make generate`. Do not edit. -->
# Command reference
"""
FILES = """\
## Input files

Every command reads files in the same way, and `-` is standard input. A file is JSON or YAML, in UTF-8 or in
UTF-16 with a byte order mark, as PowerShell saves it. It may hold several documents, a `List` or a typed list
such as `PodList`, and it may be gzipped.

For a directory, the files that end in `.json`, `.yaml` or `.yml` are read, with or without `.gz`. As with
kubectl, its subdirectories need `-R`. The output of `kubectl cluster-info dump --all-namespaces` is read too,
as a file or as a directory. It has no disruption budgets, volumes or StatefulSets, so prefer `kubectl get`.

An empty file, a saved `kubectl get` table and input with no node, pod or workload in it are errors. So is
input past a limit. YAML is parsed a piece at a time, unless it uses aliases; it then takes about fifteen
times its size in memory.
"""
LIMITS = (
    ("Size of a JSON file", f"{files.MAX_BYTES >> 20:,} MiB"),
    ("Size of a YAML file", f"{yaml_text.MAX_YAML_BYTES >> 20} MiB"),
    ("Nesting", f"{documents.MAX_DEPTH} levels"),
    ("What YAML aliases may add", f"{yaml_text.MAX_ALIAS_GROWTH >> 20} MiB"),
)


def sections(group, parent):
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name, **command.context_settings)
        if isinstance(command, click.Group):
            yield from sections(command, context)
            continue
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        text = inspect.cleandoc(command.help).replace("\b\n", "")
        yield f"## {context.command_path}\n\n```\n{usage}\n```\n\n{text}\n"
        options = (option for option in command.params if isinstance(option, click.Option))
        records = filter(None, (option.get_help_record(context) for option in options))
        yield table(("Option", "Meaning"), [(f"`{flags}`", meaning) for flags, meaning in records])


def render():
    commands = sections(main, click.Context(main, info_name="stowage"))
    return "\n".join([INTRODUCTION, *commands, FILES, table(("Limit", "Value"), LIMITS)])


if __name__ == "__main__":
    PATH.write_text(render())
