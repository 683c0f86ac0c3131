"""`stowage doctor`: the health of an installation, and the way back to the cluster's own scheduler."""

import json

import click


@click.command()
@click.option("--kubeconfig", metavar="FILE", help="By default KUBECONFIG, then ~/.kube/config.")
@click.option("--context", metavar="NAME", help="The kubeconfig's context, if not its current one.")
@click.option(
    "--name",
    "names",
    metavar="NAME",
    multiple=True,
    help="Also hand back this schedulerName, whose policy has been deleted. Repeatable.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "script"]),
    default="text",
    show_default=True,
    help="script prints only the commands, for a shell.",
)
def doctor(kubeconfig: str | None, context: str | None, names: tuple[str, ...], output: str) -> None:
    """Check the installation, list what depends on Stowage, and print the commands that hand it back.

    It changes nothing, and works with the operator down. The exit status is 1 if a check fails; with
    `-o script`, only if the script may be incomplete.
    """
    # Imported here so that `stowage --help` stays quick.
    from stowage.kube.reader import KubeError
    from stowage.offline.doctor.report import examine
    from stowage.offline.documents import printable

    try:
        report = examine(kubeconfig, context, names)
    except KubeError as error:
        raise click.ClickException(printable(str(error))) from None
    if output == "script":
        click.echo("\n".join([printable(f"# For {report.cluster}."), *report.script]))
        if not report.complete:
            raise click.ClickException("the script may be incomplete; run without `-o script` to see why")
        return
    if output == "json":
        click.echo(json.dumps(report.as_json(), indent=2))
    else:
        click.echo("\n".join(map(printable, report.lines())))
    if any(check.status == "fail" for check in report.checks):
        raise SystemExit(1)
