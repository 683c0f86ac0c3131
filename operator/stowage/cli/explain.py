"""`stowage explain`: where a pod would go, and why."""

from collections.abc import Iterable, Iterator

import click
import msgspec

from stowage.cli.inputs import Sources, fail_on_problems, input_options
from stowage.cli.messages import plain_errors, show_notes
from stowage.model.node import NODES
from stowage.offline import gaps
from stowage.offline.documents import printable
from stowage.offline.explaining import subjects
from stowage.offline.explaining.explanation import Explainer, Explanation
from stowage.offline.policies import read_policies
from stowage.offline.policy_choice import PolicySet

_PODS_IN_FULL = 30


@click.command()
@click.argument("name", metavar="[NAMESPACE/POD]", required=False)
@input_options
@click.option(
    "-n",
    "--namespace",
    help="The namespace of POD and of manifests that name none. With no POD, only its pods are judged.",
)
@click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    multiple=True,
    help="A SchedulingPolicy or KubeSchedulerConfiguration to use instead of the input's policies.",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", default=10, show_default=True, help="Nodes to rank in text."
)
@plain_errors()
def explain(
    name: str | None,
    files: tuple[str, ...],
    live: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str,
    namespace: str | None,
    policy_files: tuple[str, ...],
    top: int,
) -> None:
    """Show where a pod would go and why, or why it fits nowhere.

    POD may also be a workload, such as deployment/web, which stands for its pod. With no POD, each pending
    pod is judged alone, or with its gang. Nothing is written to the cluster. "Fits nowhere" is a result, with
    exit status 0.
    """
    sources = Sources(files, live, kubeconfig, context)
    sources.check(policy_files)
    given = read_policies(*policy_files)
    inventory, default = sources.load(namespace, observing=True)
    if name:
        asked = [subjects.named(inventory, name, default)]
    else:
        asked = subjects.every(inventory, namespace, with_workloads=bool(files))
    show_notes(gaps.of_policies(inventory, given, (each.pod.record for each in asked)))
    explainer = Explainer(
        inventory, PolicySet(given, chosen=True) if given else PolicySet(inventory.policies)
    )
    explanations = map(explainer.explain, asked)
    nodes = len(inventory.items[NODES])
    if output == "json":
        _print_json(explanations, inventory.problems)
    elif asked:
        gangs_and_pods = {pod.gang.id if pod.gang else pod.key for pod in (each.pod.record for each in asked)}
        _print_text(explanations, len(gangs_and_pods), nodes, top)
    else:
        where = f" in the namespace {printable(namespace)}" if namespace else ""
        click.echo(f"No pod is pending{where}. Name a pod or a workload to see where it would go.")
    fail_on_problems(inventory)


def _print_json(explanations: Iterable[Explanation], problems: list[str]) -> None:
    """A line for each pod, written as it is judged: thousands of pods' scores would not fit in memory."""
    encode = msgspec.json.encode
    click.echo(b'{"pods": {', nl=False)
    for index, it in enumerate(explanations):
        click.echo(
            b"%s\n%s: %s" % (b"," * bool(index), encode(it.subject.key), encode(it.as_json())), nl=False
        )
    click.echo(b'\n}, "problems": %s}' % encode(problems))


def _print_text(explanations: Iterable[Explanation], amount: int, nodes: int, top: int) -> None:
    # Imported here so that JSON output does not wait for the terminal library to load.
    from stowage.cli import explain_text, terminal

    if amount > _PODS_IN_FULL:
        terminal.show(explain_text.in_brief(explanations, nodes))
    else:
        for index, explanation in enumerate(_each_gang_once(explanations)):
            terminal.show(
                [""] * bool(index) + [*explain_text.in_full(explanation, nodes, top, alone=amount == 1)]
            )


def _each_gang_once(explanations: Iterable[Explanation]) -> Iterator[Explanation]:
    shown = set()
    for explanation in explanations:
        membership = explanation.pod.gang if explanation.gang else None
        if membership is None or membership.id not in shown:
            shown.add(membership.id if membership else None)
            yield explanation
