"""`stowage policy`: check policies, and translate them from and to kube-scheduler's configuration."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from stowage.cli.messages import plain_errors, show_notes
from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.policy import API_VERSION, DEFAULT_NAME, KIND, Metadata, PolicySpec, doubts
from stowage.model.schema import problems
from stowage.offline import policies, yaml_text
from stowage.offline.configuration import codec
from stowage.offline.documents import Document, InputError, printable

F = TypeVar("F", bound=Callable[..., None])
FORMATS = click.Choice(["yaml", "json"])


@click.group()
def policy() -> None:
    """Check policies, and translate them from and to kube-scheduler's configuration.

    These commands read files, JSON or YAML, and never the cluster. `-` is standard input.
    """


def _takes_files(command: F) -> F:
    option = click.option(
        "-f", "--filename", "more", metavar="FILE", multiple=True, help="The same as FILE, as in kubectl."
    )
    return click.argument("files", metavar="FILE...", nargs=-1)(option(command))


def _paths(files: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    if not files + more:
        raise click.UsageError("Name a FILE, or - for standard input.")
    return files + more


_output = click.option("-o", "--output", type=FORMATS, default="yaml", show_default=True, help="The format.")


@policy.command("import")
@_takes_files
@click.option(
    "--name",
    help=f"A new name for the only profile, or for {CLUSTER_SCHEDULER}, which is otherwise {DEFAULT_NAME}.",
)
@_output
@plain_errors()
def import_(files: tuple[str, ...], more: tuple[str, ...], name: str | None, output: str) -> None:
    """Print a SchedulingPolicy for each profile of a KubeSchedulerConfiguration.

    Reads every version from v1alpha2 to v1, on its own or inside a ConfigMap or an AKS
    SchedulerConfiguration. Whatever Stowage cannot honour is refused by name, and then nothing is printed.
    """
    specs: dict[str, PolicySpec] = {}
    notes = []
    for document in policies.of_kinds(_paths(files, more), (codec.KIND,)):
        imported = policies.import_document(document)
        notes += imported.notes
        for profile, policy_name in _names(document, list(imported.specs), name).items():
            if policy_name in specs:
                raise document.error(f"two profiles would be called {policy_name}; choose a name with --name")
            specs[policy_name] = imported.specs[profile]
    _print([_manifest(*item) for item in specs.items()], output, notes)


def _names(document: Document, profiles: list[str], chosen: str | None) -> dict[str, str]:
    names = {profile: DEFAULT_NAME if profile == CLUSTER_SCHEDULER else profile for profile in profiles}
    if chosen is not None:
        if len(profiles) > 1 and CLUSTER_SCHEDULER not in profiles:
            raise document.error(f"--name needs a single profile, or one called {CLUSTER_SCHEDULER}")
        names[CLUSTER_SCHEDULER if CLUSTER_SCHEDULER in profiles else profiles[0]] = chosen
    for profile, name in names.items():
        try:
            Metadata(name=name)
        except ValidationError as error:
            raise document.error(
                *(f"profile {profile}: policy {cause}" for cause in problems(error))
            ) from None
    return names


@policy.command()
@_takes_files
@_output
@plain_errors()
def export(files: tuple[str, ...], more: tuple[str, ...], output: str) -> None:
    """Print a v1 KubeSchedulerConfiguration with a profile for each policy.

    It has the weights, resources and spreading that are in force, set or not. What kube-scheduler cannot
    express is listed on standard error.
    """
    # Imported here because it loads the scheduler's plugins, which the other commands do without.
    from stowage.offline.configuration.exporting import export_policies

    exported = export_policies(policies.read_policies(*_paths(files, more)))
    _print([codec.encode(exported.configuration)], output, exported.notes)


@policy.command()
@_takes_files
@click.option("-o", "--output", type=FORMATS, help="Print each object as it was understood, in this format.")
@plain_errors()
def validate(files: tuple[str, ...], more: tuple[str, ...], output: str | None) -> None:
    """Check each SchedulingPolicy as the API server would, and that each KubeSchedulerConfiguration imports.

    Every fault is listed, and the exit status is 1 if there is one.
    """
    understood, faults = [], []
    for path in _paths(files, more):
        found: list[Document] = []
        try:
            found += policies.of_kinds([path], policies.KINDS)
        except InputError as error:
            faults.append(str(error))
        for document in found:
            try:
                understood.append(_understood(document))
            except InputError as error:
                faults.append(str(error))
                continue
            if not output:
                click.echo(printable(f"{document.where} is valid"))
    if faults:
        raise InputError("\n".join(faults))
    if output:
        _print(understood, output, ())


def _understood(document: Document) -> dict[str, Any]:
    if document.kind == KIND:
        spec = policies.decode_policy(document)
        show_notes(f"{document.where}: {doubt}" for doubt in doubts(spec))
        return _manifest(document.name, spec)
    show_notes(policies.import_document(document).notes)
    return codec.encode(policies.decode_configuration(document))


def _manifest(name: str, spec: PolicySpec) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec.as_json()}


def _print(objects: list[dict[str, Any]], output: str, notes: Iterable[str]) -> None:
    show_notes(notes)
    if output == "yaml":
        click.echo(yaml_text.dump(objects), nl=False)
    else:
        whole = objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
        click.echo(json.dumps(whole, indent=2))
