"""`dkde draw`: made-up rows, as a table."""

import click

from dkde_node import _limits as limits
from dkde_node._cli.printing import csv_text, print_json
from dkde_node._cli.querying.asking import Asker, query_options


@click.command(
    epilog="""\b
Examples:
  dkde draw 1000 --stream weather > synthetic.csv
  dkde draw 50 --given sky=2 --seed 1"""
)
@click.argument("n", metavar="[ROWS]", type=click.IntRange(1, limits.MAX_DRAWS), default=100)
@click.option(
    "--seed", type=click.IntRange(0), help="The same seed and estimate give the same rows."
)
@click.option("--smooth", is_flag=True, help="Draw from the density, whose values never repeat.")
@query_options
def draw(asker: Asker, n: int, seed: int | None, smooth: bool) -> None:
    """Print random rows that look like the data, as CSV."""
    answer = asker.ask("draw", n=n, seed=seed, smooth=None if smooth else False)
    if asker.as_json:
        print_json(answer)
    else:
        names = [column.name for column in asker.columns()]
        click.echo(csv_text([names, *answer.samples]), nl=False)
