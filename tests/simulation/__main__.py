"""Many histories: `python -m tests.simulation FIRST COUNT` prints each failing seed, and a tally."""

from collections import Counter

import click

from tests.simulation.gang_history import GangHistory
from tests.simulation.history import Broken, History
from tests.simulation.shared_history import SharedHistory


@click.command()
@click.argument("first", type=int)
@click.argument("count", type=int)
@click.option("--shared", is_flag=True, help="Another scheduler keeps pods waiting.")
@click.option("--gangs", is_flag=True, help="Some of the pods belong to gangs.")
def main(first, count, shared, gangs):
    seen = Counter()
    for seed in range(first, first + count):
        try:
            seen += (GangHistory if gangs else SharedHistory if shared else History)(seed).run()
        except Broken as broken:
            seen["failures"] += 1
            click.echo(f"seed {seed}: {broken}")
    click.echo(dict(sorted(seen.items())))
    raise SystemExit(bool(seen["failures"]))


if __name__ == "__main__":
    main()
