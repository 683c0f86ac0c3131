"""Many histories: `python -m tests.simulation FIRST COUNT` prints each failing seed, and a tally."""

from collections import Counter

import click

from tests.simulation.gang_history import GangHistory
from tests.simulation.history import Broken, History
from tests.simulation.moving_history import MovingHistory
from tests.simulation.shared_history import SharedHistory


@click.command()
@click.argument("first", type=int)
@click.argument("count", type=int)
@click.option("--shared", is_flag=True, help="Another scheduler keeps pods waiting.")
@click.option("--gangs", is_flag=True, help="Some of the pods belong to gangs.")
@click.option("--moves", is_flag=True, help="Consolidation moves the pods of a few workloads.")
def main(first, count, shared, gangs, moves):
    seen = Counter()
    history = MovingHistory if moves else GangHistory if gangs else SharedHistory if shared else History
    for seed in range(first, first + count):
        try:
            seen += history(seed).run()
        except Broken as broken:
            seen["failures"] += 1
            click.echo(f"seed {seed}: {broken}")
    click.echo(dict(sorted(seen.items())))
    raise SystemExit(bool(seen["failures"]))


if __name__ == "__main__":
    main()
