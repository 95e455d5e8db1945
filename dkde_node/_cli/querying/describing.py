"""`dkde summary`, `quantiles`, `cdf` and `drift`: questions about a stream as a whole."""

import math
from typing import Any

import click

from dkde_node._cli import parsing
from dkde_node._cli.caveats import origin
from dkde_node._cli.connecting import stream_argument
from dkde_node._cli.operating.streams import column_text
from dkde_node._cli.printing import Cell, amount, counted, duration, figure, print_json, print_table
from dkde_node._cli.querying.asking import Asker, query_options
from dkde_node._cli.querying.splitting import Split, split_options

_SHOWN_VALUES = 6  # of a tag

_column = click.option(
    "-c", "--column", metavar="NAME", help="The column.  [default: each in turn]"
)
_smooth = click.option(
    "--smooth", is_flag=True, help="Put the bandwidth in: describe the density, not the data."
)
_interval = click.option(
    "--interval",
    metavar="LEVEL",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Add a confidence interval, such as 0.95.",
)


@click.command(
    epilog="""\b
Examples:
  dkde summary
  dkde summary latency --by route --last 1h
  dkde summary air --given O3=60 --json"""
)
@stream_argument
@split_options
@query_options
def summary(asker: Asker, split: Split) -> None:
    """Describe a stream: count, mean, extremes, correlations, classes, tags."""
    found = asker.ask("summary", **split.fields)
    if asker.as_json:
        print_json(found)
        return
    if split:
        split.print({"": found})
        return
    click.echo(f"{found.name}: {origin(found)}, in {counted(found.kernels, 'kernel')}\n")
    nothing = [None] * len(found.columns)
    parts = found.min, found.mean, found.max, found.bandwidth, found.median
    figures = (part or nothing for part in parts)
    rows = zip(map(column_text, found.columns), *figures, strict=True)
    print_table(
        [("column", "min", "mean", "max", f"bandwidth ({found.bandwidth_rule})", "median"), *rows]
    )
    if found.correlation and found.columns[1:]:
        names = [column.name for column in found.columns]
        click.echo()
        cells = ([None if r is None else f"{r:z.2f}" for r in row] for row in found.correlation)
        print_table(
            [("correlation", *names), *((n, *r) for n, r in zip(names, cells, strict=True))]
        )
    if found.classes:
        click.echo()
        counts = [(label, amount(count)) for label, count in found.class_counts.items()]
        print_table([("class", "rows"), *counts])
    if found.tags:
        click.echo()
        print_table(
            [("tag", "rows by value"), *((t, _commonest(n)) for t, n in found.tags.items())]
        )


def _commonest(counts: dict[str, float]) -> str:
    texts = [f"{value} ({amount(count)})" for value, count in counts.items()]
    rest = f", and {len(texts) - _SHOWN_VALUES:,} more" if texts[_SHOWN_VALUES:] else ""
    return ", ".join(texts[:_SHOWN_VALUES]) + rest


@click.command(
    context_settings=parsing.SIGNED_ARGUMENTS,
    epilog="""\b
Examples:
  dkde quantiles
  dkde quantiles 0.5 0.99 --stream latency --label /checkout
  dkde quantiles 0.99 --stream latency --by route,version --last 15m
  dkde quantiles 0.99 --stream latency --where route=/cart --last 2h --step 5m
  dkde quantiles 0.99 --stream latency --interval 0.95
  dkde quantiles -q 0.1,0.9 --column PM2.5 --given O3=60""",
)
@click.argument("levels", metavar="[Q]...", nargs=-1)
@click.option("-q", "--q", metavar="Q,Q", multiple=True, help="The same as the arguments.")
@_column
@_smooth
@_interval
@split_options
@query_options
def quantiles(asker: Asker, levels: tuple[str, ...], q: tuple[str, ...], **fields: Any) -> None:
    """Print quantiles, at levels from 0 to 1.

    The default levels are 0.5, 0.9, 0.99 and 0.999.
    """
    wanted = parsing.all_numbers(levels + q)
    if wrong := [level for level in wanted if not 0 <= level <= 1]:
        raise click.UsageError(f"a level runs from 0 to 1, such as 0.99, and {wrong[0]:g} does not")
    if answers := _by_column(asker, "quantiles", q=wanted, **fields):
        _print_figures("q", next(iter(answers.values())).q, answers, "values")


@click.command(
    context_settings=parsing.SIGNED_ARGUMENTS,
    epilog="""\b
Examples:
  dkde cdf 100 250 --stream latency
  dkde cdf 250 --stream latency --by route --last 1d --step 1h --csv
  dkde cdf --at -5,0 --column temp""",
)
@click.argument("values", metavar="VALUE...", nargs=-1)
@click.option("--at", metavar="X,X", multiple=True, help="The same as the arguments.")
@_column
@_smooth
@_interval
@split_options
@query_options
def cdf(asker: Asker, values: tuple[str, ...], at: tuple[str, ...], **fields: Any) -> None:
    """Print the share of rows at or below each value."""
    if not (wanted := parsing.all_numbers(values + at)):
        raise click.UsageError("give one value or more, as in `dkde cdf 100 250`")
    if answers := _by_column(asker, "cdf", at=wanted, **fields):
        _print_figures("at", wanted, answers, "cdf")


def _print_figures(heading: str, asked: list[float], answers: dict[str, Any], field: str) -> None:
    columns: list[list[Cell]] = [[heading, *asked]]
    for name, answer in answers.items():
        columns.append([name, *getattr(answer, field)])
        if answer.lower is not None:
            columns.append(["lower", *(-math.inf if end is None else end for end in answer.lower)])
            columns.append(["upper", *(math.inf if end is None else end for end in answer.upper)])
    print_table(zip(*columns, strict=True))


def _by_column(
    asker: Asker, route: str, column: str | None, split: Split, **fields: Any
) -> dict[str, Any]:
    """The answers that are left to tabulate. --json prints the route's own, of one column."""
    fields |= split.fields
    if asker.as_json:
        print_json(asker.ask(route, column=column, **fields))
        return {}
    names = [column] if column else [found.name for found in asker.columns()]
    answers = {name: asker.ask(route, column=name, **fields) for name in names}
    if split:
        split.print(answers, fields.get("at", ()))
    return {} if split else answers


@click.command(
    epilog="""\b
Examples:
  dkde drift --node node7:7420
  dkde drift latency --against past --ago 1d --last 1h
  dkde drift latency --against baseline --json"""
)
@stream_argument
@click.option(
    "--against",
    type=click.Choice(["cluster", "baseline", "past"]),
    default="cluster",
    help="Compare this node with the cluster (the default), the estimate with the baseline, or "
    "the present with the span that ended --ago.",
)
@query_options
def drift(asker: Asker, against: str) -> None:
    """Measure how unlike the cluster a node is, or the present the past.

    Both distances run from 0, the same, to 1, nothing in common.
    """
    if against == "past" and "ago" not in asker.parameters:
        raise click.UsageError("--against past needs --ago, such as --ago 1d")
    found = asker.ask("drift", against=against)
    if asker.as_json:
        print_json(found)
        return
    other = f"this node's {amount(found.local_count)}" if against == "cluster" else "the baseline"
    if against == "past":
        other = f"the same span {duration(asker.parameters['ago'])} earlier"
    click.echo(f"Hellinger distance {figure(round(found.distance, 3))}: {origin(found)}", nl=False)
    click.echo(f", against {other}\n")
    ranked = sorted(found.by_column.items(), key=lambda pair: -pair[1])
    print_table([("column", "Kolmogorov-Smirnov"), *((name, round(d, 3)) for name, d in ranked)])
