"""`stowage plan`: which pods to move, which nodes that frees, and what it saves."""

import math
from pathlib import Path

import click
import msgspec

from stowage.cli import plan_json, progress
from stowage.cli.inputs import Sources, fail_on_problems, input_options
from stowage.cli.messages import plain_errors, show_notes
from stowage.cli.plan_summary import PlanSummary
from stowage.cli.report_options import html_option, prices_option, selector_of, write_page
from stowage.engine.planning.plan import Options
from stowage.model.cost import PriceList
from stowage.model.selectors import Selector
from stowage.offline import gaps
from stowage.offline.policies import read_policies
from stowage.offline.policy_choice import PolicySet
from stowage.offline.prices import all_prices, read_prices
from stowage.offline.savings import Savings, make_plan, policies_by_scheduler
from stowage.offline.simulation.repack import Scope

_LONG_PLAN = 5000
"""Running pods from which progress is shown."""


def _percent(context: click.Context, option: click.Parameter, text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < 100:
        raise click.BadParameter("it must be a percentage from 0 to below 100, such as 10%")
    if 0 < percent < 1 and "%" not in text:
        raise click.BadParameter(f"it is a percentage, so write {100 * percent:g}% or {percent:g}%")
    return percent / 100


@click.command()
@input_options
@click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
    help="A SchedulingPolicy or KubeSchedulerConfiguration to use instead of the input's.",
)
@prices_option
@click.option(
    "--headroom",
    metavar="PERCENT",
    default="0%",
    show_default=True,
    callback=_percent,
    help="Keep this share of the CPUs, memory and GPUs free on the nodes that stay, taken together.",
)
@click.option(
    "-n", "--namespace", "namespaces", multiple=True, help="Move only this namespace's pods. Repeatable."
)
@click.option(
    "-l", "--selector", metavar="LABELS", callback=selector_of, help="Move only pods with these labels."
)
@click.option(
    "--node-selector", metavar="LABELS", callback=selector_of, help="Free only nodes with these labels."
)
@click.option(
    "--max-nodes", metavar="COUNT", type=click.IntRange(min=1), help="Free at most this many nodes."
)
@click.option("--all", "show_all", is_flag=True, help="List every move, node and blocker, however many.")
@html_option
@plain_errors()
def plan(
    files: tuple[str, ...],
    live: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str,
    policy_file: str | None,
    prices_file: str | None,
    headroom: float,
    namespaces: tuple[str, ...],
    selector: Selector,
    node_selector: Selector,
    max_nodes: int | None,
    show_all: bool,
    html: Path | None,
) -> None:
    """Show which pods to move, which nodes that frees, and how much it saves a month.

    Every pod is treated as if it named Stowage, and only pods that can move safely are moved. For each node
    that stays, the reason is given. Nothing is written to the cluster.
    """
    sources = Sources(files, live, kubeconfig, context)
    sources.check([path for path in (policy_file, prices_file) if path])
    given = read_policies(policy_file) if policy_file else {}
    prices = read_prices(prices_file) if prices_file else []
    inventory, _ = sources.load()
    prices = all_prices([spec for spec in (inventory.policies | given).values() if spec], prices)
    show_notes([*gaps.of_moves(inventory), *gaps.of_prices(inventory, prices)])
    policies = PolicySet(given, chosen=True) if given else PolicySet(inventory.policies)
    cluster = inventory.engine().cluster
    options = Options(
        policies=policies_by_scheduler(cluster, policies),
        prices=PriceList(prices),
        headroom=headroom,
        may_empty=lambda node: node_selector.matches(node.labels),
        may_move=Scope(namespaces, selector).holds,
        max_nodes=max_nodes,
    )
    with progress.shown("Planning moves", wanted=len(cluster.pods.placed) >= _LONG_PLAN) as on_progress:
        found = make_plan(cluster, options, on_progress)
    savings = Savings(cluster, options, found, PolicySet({**inventory.policies, **given}))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(plan_json.render(savings, inventory.problems))))
    else:
        # Imported here, like the page, so that a run pays only for the library that it uses.
        from stowage.cli import plan_text, terminal

        terminal.show(plan_text.render(savings, show_all))
    if html:
        write_page(html, _page(savings, inventory.problems))
    fail_on_problems(inventory)


def _page(savings: Savings, problems: list[str]) -> str:
    from stowage.cli import page

    summary, pictures = PlanSummary(savings, all_names=True), savings.before_and_after()
    return page.render("plan.html", pictures, problems, summary=summary, saves=bool(savings.freed))
