"""`dkde plot`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkde_node._cli import parsing
from dkde_node._cli.caveats import origin
from dkde_node._cli.figures import blank_figure, figure_option, save_figure
from dkde_node._cli.printing import figure, plain, print_json, remark
from dkde_node._cli.querying.asking import Asker, query_options
from dkde_node._cli.querying.splitting import BY, STEP

if TYPE_CHECKING:
    from dkde_node._cli.querying.pictures import Picture
    from dkde_node._cli.querying.timeline import Timeline
    from dkde_node._model.definition import Column

_LEVELS = [0.5, 0.9, 0.99]  # of a timeline; with --by, only the last
_FIGURE_POINTS = {1: 600, 2: 160}  # on each axis, by the number of columns
_TERMINAL_WIDTHS = range(40, 121)


@click.command(
    epilog="""\b
Examples:
  dkde plot
  dkde plot PM2.5 --stream air --upper 300
  dkde plot PM2.5 O3 --stream air -o air.png
  dkde plot --stream latency --last 2h --step 1m
  dkde plot --stream latency --last 2h --step 1m --by version -q 0.99 -o p99.png"""
)
@click.argument("names", metavar="[COLUMN [COLUMN]]", nargs=-1)
@click.option(
    "-c", "--column", "--columns", metavar="A,B", multiple=True, help="The same as the arguments."
)
@click.option("--lower", metavar="X[,Y]", help="Where the axes start.")
@click.option("--upper", metavar="X[,Y]", help="Where the axes end.")
@figure_option("-o", "--output", text="Draw to a PNG, SVG or PDF file instead.")
@STEP
@BY
@click.option(
    "-q",
    "--q",
    metavar="Q,Q",
    multiple=True,
    help="The quantiles of a timeline.  [default: 0.5,0.9,0.99; with --by, 0.99]",
)
@query_options
def plot(
    asker: Asker,
    names: tuple[str, ...],
    column: tuple[str, ...],
    lower: str | None,
    upper: str | None,
    output: Path | None,
    step: float | None,
    by: list[str],
    q: tuple[str, ...],
) -> None:
    """Draw a density, or quantiles over time, in the terminal or to a file.

    A density is of one or two columns, by default the stream's first; the others are integrated
    out. With --step it draws a timeline of one column, and with --by a line for each group.
    """
    if (by or q) and not step:
        raise click.UsageError("--by and -q are for a timeline; add --step, such as --step 1m")
    canvas = blank_figure() if output else None
    chosen = _chosen(asker, names + column, 1 if step else 2)
    limits = [None if text is None else parsing.numbers(text) for text in (lower, upper)]
    picture: Picture | Timeline
    if step:
        levels = parsing.all_numbers(q) or (_LEVELS[-1:] if by else _LEVELS)
        answer, picture = _timeline(asker, chosen, limits, q=levels, by=by, step=step)
    else:
        answer, picture = _density(asker, chosen, limits)
    width = min(max(shutil.get_terminal_size().columns, _TERMINAL_WIDTHS[0]), _TERMINAL_WIDTHS[-1])
    if asker.as_json:
        print_json(answer)
    elif not output:
        click.echo(picture.as_text(width))
    if canvas and output:
        picture.draw(canvas)
        save_figure(canvas, output)


def _chosen(asker: Asker, texts: tuple[str, ...], most: int) -> "dict[str, Column | None]":
    """A name that the stream lacks is left for the node to refuse."""
    columns = {found.name: found for found in asker.columns()}
    names = [name for text in texts for name in ([text] if text in columns else text.split(","))]
    if len(names) > most:
        takes = "a plot takes one or two" if most == 2 else "a timeline takes one"
        raise click.UsageError(f"{takes} of the columns {list(columns)}")
    if not names and len(columns) > most:
        these = "these are the first two" if most == 2 else "this is the first"
        remark(f"Note: {these} of the columns {list(columns)}.")
    return {name: columns.get(name) for name in names or list(columns)[:most]}


def _density(
    asker: Asker, chosen: "dict[str, Column | None]", limits: list[list[float] | None]
) -> tuple[Any, "Picture"]:
    from dkde_node._cli.querying.pictures import Picture

    size, (lower, upper) = _FIGURE_POINTS[len(chosen)], limits
    grid = asker.ask("grid", column=list(chosen), size=size, lower=lower, upper=upper)
    return grid, Picture.of(_title(asker, grid), grid, [*filter(None, chosen.values())])


def _timeline(
    asker: Asker,
    chosen: "dict[str, Column | None]",
    limits: list[list[float] | None],
    **fields: Any,
) -> tuple[Any, "Timeline"]:
    from dkde_node._cli.querying.timeline import Timeline

    ((name, column),) = chosen.items()
    if any(limit and len(limit) > 1 for limit in limits):
        raise click.UsageError("a timeline takes one number for --lower, and one for --upper")
    answer = asker.ask("quantiles", column=name, **fields)
    assert column is not None
    lower, upper = (limit[0] if limit else None for limit in limits)
    timeline = Timeline.of(_title(asker, answer), answer, column, lower, upper)
    if timeline.left_out:
        remark(f"Note: the {timeline.left_out:,} lines that peak lowest are left out; add --where.")
    return answer, timeline


def _title(asker: Asker, answer: Any) -> str:
    asked = asker.parameters
    given = [f"{name} = {figure(x)}" for name, x in asked.get("given", {}).items()]
    where = [f"{tag} = {' or '.join(values)}" for tag, values in asked.get("where", {}).items()]
    label = [asked["label"]] if "label" in asked else []
    return plain(f"{', '.join([asker.source.name, *label, *where, *given])}: {origin(answer)}")
