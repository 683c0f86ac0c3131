"""`stowage simulate`: what policies would make of a cluster's pods, side by side."""

from itertools import count
from pathlib import Path

import click
import msgspec

from stowage.cli import progress
from stowage.cli.inputs import Sources, fail_on_problems, input_options
from stowage.cli.messages import plain_errors, show_notes
from stowage.cli.report_options import html_option, prices_option, selector_of, write_page
from stowage.cli.simulate_summary import Summary
from stowage.model.cost import PriceList
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_NAME, PolicySpec
from stowage.model.policy_prices import Price
from stowage.model.selectors import Selector
from stowage.offline import gaps
from stowage.offline.documents import source_name
from stowage.offline.policies import read_policies
from stowage.offline.policy_choice import PolicySet
from stowage.offline.prices import all_prices, read_prices
from stowage.offline.savings import monthly
from stowage.offline.simulation import peers, rounds
from stowage.offline.simulation.figures import Figures
from stowage.offline.simulation.gangs import gangs_of
from stowage.offline.simulation.repack import Scope
from stowage.offline.simulation.run import Outcome, Scenario
from stowage.offline.words import counted

Specs = dict[str, PolicySpec]

_RISING = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}
_BUILT_IN = (
    {"type": "LeastAllocated"},
    {"type": "MostAllocated"},
    {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": _RISING},
    {"type": "LeastStranded"},
)
_PEERS = {"kube-scheduler's MostAllocated": peers.MOST_ALLOCATED, "kube-scheduler, tuned": peers.TUNED}
_LONG_RUN = 10_000
"""Placements from which progress is shown."""


@click.command()
@input_options
@click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    multiple=True,
    help="A SchedulingPolicy or KubeSchedulerConfiguration to run instead of the input's. Repeatable.",
)
@click.option(
    "--compare",
    is_flag=True,
    help="Run every built-in strategy and two settings of kube-scheduler, beside any --policy.",
)
@click.option("--repack", is_flag=True, help="Place the running pods anew as well.")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="With --repack, move only the pods of this namespace. Repeatable.",
)
@click.option(
    "-l",
    "--selector",
    metavar="LABELS",
    callback=selector_of,
    help="With --repack, move only the pods with these labels.",
)
@prices_option
@html_option
@plain_errors()
def simulate(
    files: tuple[str, ...],
    live: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str,
    policy_files: tuple[str, ...],
    compare: bool,
    repack: bool,
    namespaces: tuple[str, ...],
    selector: Selector,
    prices_file: str | None,
    html: Path | None,
) -> None:
    """Place the pending pods in memory, and show how full the nodes would be.

    Replicas that workloads lack are added. `--repack --compare` shows what each strategy would save as pods
    turn over. Nothing is written to the cluster, and the same input gives the same output.
    """
    sources = Sources(files, live, kubeconfig, context)
    sources.check([*policy_files, prices_file or ""])
    if not repack and (namespaces or selector.requirements):
        raise click.UsageError("--namespace and --selector limit what --repack moves, so they need --repack.")
    prices = read_prices(prices_file) if prices_file else []
    read = {path: read_policies(path) for path in policy_files}
    inventory, _ = sources.load()
    show_notes(gaps.of_workloads(inventory))
    show_notes(gaps.of_moves(inventory) if repack else ())
    scenario = Scenario.of(inventory, Scope(namespaces, selector) if repack else None)
    pods, own = [each.pod.record for each in scenario.arrivals], PolicySet(inventory.policies)
    candidates = _candidates(read, compare, pods) or {own.label(pods): own}
    given = {name: spec for specs in read.values() for name, spec in specs.items()}
    show_notes(gaps.of_policies(inventory, given, pods[len(scenario.moving) :]))
    prices = all_prices([spec for spec in (*own.specs.values(), *given.values()) if spec], prices)
    show_notes(gaps.of_prices(inventory, prices))
    outcomes = _play(scenario, {label: _with_prices(each, prices) for label, each in candidates.items()})
    summary = Summary(scenario, outcomes, PriceList(prices))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(_as_json(summary))))
    else:
        # Imported here, like the page, so that a run pays only for the library that it uses.
        from stowage.cli import simulate_text, terminal

        terminal.show(simulate_text.render(summary))
    if html:
        from stowage.cli import page

        write_page(html, page.render("simulation.html", summary.columns, inventory.problems, summary=summary))
    fail_on_problems(inventory)


def _candidates(read: dict[str, Specs], compare: bool, pods: list[Pod]) -> dict[str, PolicySet]:
    """One for each file, under its policy's name, or the file's if that would not tell them apart."""
    names = [name for specs in read.values() for name in specs]
    labelled: dict[str, Specs] = {}
    for path, specs in read.items():
        source, whole = source_name(path), PolicySet(specs, chosen=True)
        unserved = sum(whole.name_for(pod.scheduler_name) not in specs for pod in pods)
        if unserved and unserved == len(pods):  # No pod names any of them, so they are alternatives.
            for name, spec in specs.items():
                labelled[name if names.count(name) == 1 else f"{source}: {name}"] = {name: spec}
            continue
        if unserved:
            show_notes(
                [f"{source} has no policy for {counted(unserved, 'pod')}, so the defaults apply there."]
            )
        name = next(iter(specs))
        labelled[name if len(specs) == names.count(name) == 1 else source] = specs
    for label, profile in _PEERS.items() if compare else ():
        labelled[label] = {DEFAULT_NAME: peers.as_policy(profile)}
    for strategy in _BUILT_IN if compare else ():
        labelled[str(strategy["type"])] = {
            DEFAULT_NAME: PolicySpec.model_validate({"scoringStrategy": strategy})
        }
    return {label: PolicySet(specs, chosen=True) for label, specs in labelled.items()}


def _with_prices(policies: PolicySet, prices: list[Price]) -> PolicySet:
    """Every policy packs by the prices that its result is measured in."""
    specs = {
        name: spec and spec.model_copy(update={"prices": prices}) for name, spec in policies.specs.items()
    }
    return policies._replace(specs=specs) if prices else policies


def _play(scenario: Scenario, candidates: dict[str, PolicySet]) -> list[Outcome]:
    total, arrived = len(scenario.arrivals) * len(candidates), count(1)
    with progress.shown("Placing pods", wanted=total >= _LONG_RUN) as on_progress:
        return [
            rounds.play(scenario, policies, label, lambda: on_progress(next(arrived) / total))
            for label, policies in candidates.items()
        ]


def _as_json(summary: Summary) -> dict[str, object]:
    def figures(of: Figures) -> dict[str, object]:
        return of.as_json() | {"monthlyCost": monthly(summary.cost(of))}

    repack = summary.scenario.repack
    runs = [
        {"policy": it.label, **figures(it.figures), "placements": it.placements, "unplaced": it.unplaced}
        | {"evicted": it.evicted}
        | ({"gangs": gangs} if (gangs := gangs_of(summary.scenario, it)) else {})
        | ({"moved": it.moved, "stayed": it.stayed} if repack else {})
        for it in summary.outcomes
    ]
    return {
        **(runs[0] if len(runs) == 1 else {"runs": runs}),
        "today": figures(summary.today),
        "estimated": summary.estimated,
        **({"staying": repack.staying} if repack else {}),
        "problems": summary.scenario.inventory.problems,
    }
