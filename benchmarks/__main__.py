"""`python -m benchmarks [NAME...]`: run this project beside its peers, or beside a release."""

import dataclasses
import importlib
import json
from collections.abc import Sequence
from functools import partial

import click

from benchmarks.against.comparing import Comparison, compare
from benchmarks.against.sides import CHECKOUT, release_tree
from benchmarks.measuring import Row
from benchmarks.printing import print_comparisons, print_rows
from tests.support.releases import RELEASES

# Each is a module of this package with `run() -> list[Row]`.
NAMES = [
    *(
        "evaluation",
        "summarising",
        "reduction",
        "quantiles",
        "heavy_tails",
        "bandwidth",
        "adaptive",
        "sparse_model",
        "gathering",
    ),
    *("stations", "serving", "footprint", "gossip", "fleet"),
    *("history_accuracy", "history_week", "tables", "intervals", "culprits"),
    *("gateways", "sites", "otlp", "files"),
]
_MOST_RUNS = 5


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option(
    "--against",
    "release",
    type=click.Choice(RELEASES),
    help="Compare with this release, and exit with 1 if a row is over a tenth worse.",
)
@click.option(
    "--most-runs",
    type=click.IntRange(1, 99),
    help=f"With --against: the most runs of a benchmark on each side.  [default: {_MOST_RUNS}]",
)
@click.option("--short", is_flag=True, help="With --against: shorter runs, alike on both sides.")
def main(
    names: tuple[str, ...], as_json: bool, release: str | None, most_runs: int | None, short: bool
) -> None:
    """Run the named benchmarks, or all. Exits with 1 if a target is missed."""
    if release:
        passed = _beside_release(names or NAMES, release, most_runs or _MOST_RUNS, short, as_json)
    elif most_runs or short:
        raise click.UsageError("--most-runs and --short need --against")
    else:
        passed = _beside_peers(names or NAMES, as_json)
    raise SystemExit(not passed)


def _beside_peers(names: Sequence[str], as_json: bool) -> bool:
    rows: list[Row] = []
    for name in names:
        click.echo(f"Running {name}", err=True)
        rows += importlib.import_module(f"benchmarks.{name}").run()
    if as_json:
        records = [dataclasses.asdict(row) | {"met": row.met} for row in rows]
        click.echo(json.dumps(records, indent=2))
    else:
        print_rows(rows)
    return not any(row.met is False for row in rows)


def _beside_release(
    names: Sequence[str], release: str, most_runs: int, short: bool, as_json: bool
) -> bool:
    comparisons: list[Comparison] = []
    with release_tree(release) as released:
        for name in names:
            if not released.has(name):
                click.echo(f"Skipped {name}, which {release} does not have", err=True)
                continue
            sides = (partial(tree.run, name, short) for tree in (released, CHECKOUT))
            compared = compare(*sides, most_runs)
            comparisons += compared
            if compared and not as_json:
                print_comparisons(release, compared)  # at once, since the next may take minutes
    if not comparisons:
        raise click.ClickException("no row could be compared")
    if as_json:
        records = [
            dataclasses.asdict(one) | {"cost": one.cost, "passed": one.passed}
            for one in comparisons
        ]
        click.echo(json.dumps(records, indent=2))
    worse = sum(not one.passed for one in comparisons)
    click.echo(f"{worse} of {len(comparisons)} rows are over a tenth worse, or missing", err=True)
    return not worse


if __name__ == "__main__":
    main()
